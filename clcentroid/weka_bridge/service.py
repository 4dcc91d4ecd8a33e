"""Answering Weka's requests."""

import hashlib
import io
import re
import traceback
from collections import OrderedDict
from collections.abc import Sequence

from clcentroid.core import catalogue
from clcentroid.core.classifier import Classifier, check_savable, model_bytes
from clcentroid.core.flags import create_classifier, flags_of
from clcentroid.core.registry import read_model
from clcentroid.errors import ClcentroidError, describe
from clcentroid.weka_bridge.protocol import Field, Message, read_table, row_blocks

# Enough for an ensemble that asks its members in turn, row by row.
_MOST_MODELS = 1000
_MOST_FILE_BYTES = 32 << 20


class UnknownModelError(Exception):
    pass


class Models:
    """A model's key is the hash of its file, so it holds in every process."""

    def __init__(self) -> None:
        self._recent: OrderedDict[str, tuple[Classifier, int]] = OrderedDict()

    def add(self, model: Classifier) -> tuple[str, bytes]:
        """Returns the model's key and its file."""
        file = model_bytes(model)
        return self._remember(model, file), file

    def load(self, file: bytes) -> None:
        self._remember(read_model(io.BytesIO(file), "the model that Weka saved"), file)

    def get(self, key: str) -> Classifier:
        if key not in self._recent:
            raise UnknownModelError
        self._recent.move_to_end(key)
        return self._recent[key][0]

    def _remember(self, model: Classifier, file: bytes) -> str:
        key = hashlib.sha256(file).hexdigest()
        self._recent[key] = model, len(file)
        self._recent.move_to_end(key)
        while len(self._recent) > 1 and self._is_full():
            self._recent.popitem(last=False)
        return key

    def _is_full(self) -> bool:
        size = sum(size for _, size in self._recent.values())
        return len(self._recent) > _MOST_MODELS or size > _MOST_FILE_BYTES


class Service:
    def __init__(self) -> None:
        self._models = Models()

    def answer(self, request: Message) -> Sequence[Field]:
        try:
            return ["ok", *self._reply(request)]
        except UnknownModelError:
            return ["unknown"]
        except ClcentroidError as error:
            return ["error", str(error)]
        except MemoryError:
            return ["error", "there is not enough memory for this data and these options"]
        except Exception as error:  # a fault of ours or of a plugin: the trace is for its report
            traceback.print_exc()
            return ["error", describe(error)]

    def _reply(self, request: Message) -> Sequence[Field]:
        match request.text():
            case "train":
                return self._train(request)
            case "load":
                self._models.load(request.raw())
                return []
            case "predict":
                model = self._models.get(request.text())
                return row_blocks(model.distributions_for_instances(read_table(request)))
            case "intervals":
                model, coverage = self._models.get(request.text()), float(request.text())
                return row_blocks(model.predict_interval(read_table(request), coverage))
            case "graph":
                return [self._models.get(request.text()).graph]
            case other:
                raise KeyError(other)

    def _train(self, request: Message) -> Sequence[Field]:
        name, device, jobs = request.text(), request.text(), request.number()
        model = create_classifier(name, _with_our_dashes(name, request.words()))
        model = model.make_copy(device=device or None, jobs=None if jobs == 1 else jobs)
        check_savable(model)
        model.build_classifier(read_table(request))
        measures = [text for k, v in model.measures().items() for text in (k, _java_number(v))]
        return [*self._models.add(model), str(model), *measures]


def _with_our_dashes(name: str, words: Sequence[str]) -> list[str]:
    """Weka's long flags have one dash. Those that a classifier declares that way stay so."""
    named = {word.lower() for word in (name, *words)}.intersection(catalogue.known_names())
    declared = {s for name in named for flag in flags_of(name) for s in flag.spellings.split()}
    return [
        "-" + word if re.fullmatch(r"-[a-zA-Z][\w-]+", word) and word not in declared else word
        for word in words
    ]


def _java_number(value: float) -> str:
    return repr(float(value)).replace("inf", "Infinity").replace("nan", "NaN")
