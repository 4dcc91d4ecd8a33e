"""Classifiers into model files and back. docs/reference/stored-files.md has the format."""

from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcentroid.classifiers.contract import registry
from clcentroid.classifiers.contract.base import Classifier
from clcentroid.classifiers.contract.capabilities import is_usable, require_nominal_class
from clcentroid.classifiers.persistence.model_archive import (
    MOST_ARRAY_BYTES,
    Json,
    archive_bytes,
    damaged,
    read_archive,
)
from clcentroid.classifiers.persistence.state import State
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.dates import date_pattern
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, quoted
from clcentroid.files import PathLike, atomic_write

_NUMBER_KINDS = "biuf"


def save_model(model: Classifier, path: PathLike) -> None:
    content = model_bytes(model)
    with atomic_write(path) as stream:
        stream.write(content)


def model_bytes(model: Classifier) -> bytes:
    check_savable(model)
    packer = _Packer()
    root = packer.pack(model)
    return archive_bytes({"headers": packer.headers, "model": root}, packer.arrays, model.name)


def is_savable(model: Classifier) -> bool:
    try:
        check_savable(model)
    except ClcentroidError:
        return False
    return True


def gives_state(model: Classifier) -> bool:
    """Whether it and its bases implement saving, registered or not."""
    bases = [value for value in model.options.values() if isinstance(value, Classifier)]
    return type(model)._get_state is not Classifier._get_state and all(map(gives_state, bases))


def check_savable(model: Classifier) -> None:
    """Refuse, even before training, a classifier that could not be saved or loaded again."""
    if type(model)._get_state is Classifier._get_state:
        raise ClcentroidError(f"{model.name} can be trained, but not saved: it gives no state")
    if model._registered_as is None and registry.name_of(type(model)) is None:
        raise ClcentroidError(f"{model.name} must be registered before it can be saved")
    for value in model.options.values():
        if isinstance(value, Classifier):
            check_savable(value)


def load_model(path: PathLike) -> Classifier:
    """Read a saved model. This needs no OpenCL device, and runs no code from the file."""
    document, arrays = read_archive(path)
    try:
        with np.errstate(all="ignore"):  # a trial prediction shows what wrong numbers lead to
            return _Unpacker(document["headers"], arrays).unpack(document["model"])
    except _UnsupportedError as error:
        raise ClcentroidError(f"{path} {error}") from None
    except Exception as error:  # whatever a classifier makes of a state that it did not write
        raise damaged(path, error) from error


def specification(model: Classifier) -> Json:
    """The name and all options, so that a later change of defaults alters no saved model."""
    options = {
        name: specification(value) if isinstance(value, Classifier) else value
        for name, value in model.options.items()
    }
    return {"name": model.name, "package": registry.provider(model.name), "options": options}


class _UnsupportedError(Exception):
    """The file is sound, but this installation cannot use it."""


class _Packer:
    def __init__(self) -> None:
        self.headers: list[Json] = []  # each once, as hundreds of children may share one
        self.arrays = bytearray()

    def pack(self, model: Classifier) -> Json:
        header = _header_json(model.header)
        if header not in self.headers:
            self.headers.append(header)
        state = model._get_state()
        return specification(model) | {
            "header": self.headers.index(header),
            "state_version": state.version,
            "values": state.values,
            "arrays": {name: self._array(name, array) for name, array in state.arrays.items()},
            "children": {name: self.pack(child) for name, child in state.children.items()},
        }

    def _array(self, name: str, values: NDArray[Any]) -> Json:
        array = np.asarray(values)
        if array.dtype.kind not in _NUMBER_KINDS:
            raise ClcentroidError(
                f"the state's array {quoted(name)} must hold numbers, not {array.dtype}"
            )
        array = array.astype(array.dtype.newbyteorder("<"))
        entry = {"type": array.dtype.str, "shape": array.shape, "offset": len(self.arrays)}
        self.arrays += array.tobytes()
        return entry


class _Unpacker:
    def __init__(self, headers: list[Json], arrays: bytes) -> None:
        self._headers = list(map(_header, headers))
        self._arrays, self._bytes_left = arrays, len(arrays)

    def unpack(self, entry: Json) -> Classifier:
        model = self._create(entry)
        if entry["state_version"] > model.state_version:
            raise _UnsupportedError(
                f"was saved by a newer {model.name}; upgrade {entry['package'] or 'it'}"
            )
        model._header = dict(enumerate(self._headers))[entry["header"]]
        arrays = {name: self._array(array) for name, array in entry["arrays"].items()}
        children = {name: self.unpack(child) for name, child in entry["children"].items()}
        model._set_state(State(entry["values"], arrays, children, entry["state_version"]))
        _try_predicting(model)
        return model

    def _create(self, entry: Json) -> Classifier:
        name, package = entry["name"], entry["package"]
        if name not in registry.known_names():
            remedy = f"install or upgrade {package}" if package else "register it first"
            raise _UnsupportedError(f"needs the classifier {quoted(name)}; {remedy}")
        options = {
            key: self._create(value) if isinstance(value, dict) else value
            for key, value in entry["options"].items()
        }
        try:
            return registry.create(name, **options)
        except ClcentroidError as error:
            raise _UnsupportedError(f"cannot be used with this installation: {error}") from error

    def _array(self, entry: Json) -> NDArray[Any]:
        dtype = np.dtype(entry["type"])
        if dtype.kind not in _NUMBER_KINDS:
            raise ValueError(f"an array of {dtype}")
        if entry["offset"] < 0 or not all(0 <= n <= MOST_ARRAY_BYTES for n in entry["shape"]):
            raise ValueError("an array lies outside the file")
        array = np.ndarray(entry["shape"], dtype, self._arrays, entry["offset"])
        self._bytes_left -= array.nbytes
        if self._bytes_left < 0:
            raise ValueError("its arrays overlap")
        return array.copy()


def _try_predicting(model: Classifier) -> None:
    """A state whose parts do not fit together should fail now, not on the user's data."""
    header = model.header
    columns = [
        [0 if attribute.is_numeric or attribute.values else -1] for attribute in header.attributes
    ]
    row = Instances(header.attributes, columns, class_index=header.class_index)
    shares = model.distributions_for_instances(row)
    if shares.shape != (1, header.num_classes) or not ((shares >= 0) & (shares <= 1.001)).all():
        raise ValueError("its state does not fit its header")


def _header_json(header: Instances) -> Json:
    plain = asdict(Attribute(""))
    attributes = [
        {
            key: value
            for key, value in asdict(attribute).items()
            if key == "name" or value != plain[key]
        }
        for attribute in header.attributes
    ]
    return {"relation": header.relationname, "attributes": attributes, "class": header.class_index}


def _header(entry: Json) -> Instances:
    attributes = [Attribute(**fields) for fields in entry["attributes"]]
    header = Instances(attributes, class_index=entry["class"], relationname=str(entry["relation"]))
    require_nominal_class(header)
    if not all(map(is_usable, attributes)):
        raise ValueError("an attribute is neither numeric nor nominal")
    for attribute in attributes:
        date_pattern(attribute.date_format)
    return header
