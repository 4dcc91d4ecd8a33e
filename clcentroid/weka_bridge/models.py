"""The models that Weka has used lately. Weka holds every model's file, so any may be forgotten."""

import hashlib
from collections import OrderedDict
from pathlib import Path
from tempfile import TemporaryDirectory

from clcentroid.classifiers.contract import Classifier
from clcentroid.classifiers.contract.base import model_bytes
from clcentroid.classifiers.contract.loading import load_model
from clcentroid.files import writing_temporary_files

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
        with writing_temporary_files(), TemporaryDirectory() as folder:
            path = Path(folder, "weka.model")
            path.write_bytes(file)
            self._remember(load_model(path), file)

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
