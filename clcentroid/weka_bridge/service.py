"""Answering Weka's requests."""

import re
import traceback
from collections.abc import Sequence

from clcentroid.classifiers.contract import catalogue
from clcentroid.classifiers.contract.base import check_savable
from clcentroid.classifiers.flags import create_classifier, flags_of
from clcentroid.errors import ClcentroidError, describe
from clcentroid.weka_bridge.models import Models, UnknownModelError
from clcentroid.weka_bridge.protocol import Field, Message
from clcentroid.weka_bridge.tables import read_table, row_blocks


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
        model = model.make_copy(device=device or None, jobs=jobs)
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
