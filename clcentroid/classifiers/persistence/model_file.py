"""The content of a model file. docs/reference/stored-files.md has the format."""

from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcentroid.classifiers.persistence.archive import (
    MOST_ARRAY_BYTES,
    Json,
    archive_bytes,
    damaged,
    read_archive,
)
from clcentroid.classifiers.persistence.state import State
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, quoted
from clcentroid.files import PathLike

_NUMBER_KINDS = "biuf"


class SavedModel(NamedTuple):
    specification: Json  # name, package and options
    header: Instances
    state: State  # whose children are SavedModels too


def file_bytes(saved: SavedModel) -> bytes:
    packer = _Packer()
    content = {"headers": packer.headers, "model": packer.pack(saved)}
    return archive_bytes(content, packer.arrays, saved.specification["name"])


def read_model_file(path: PathLike) -> SavedModel:
    document, arrays = read_archive(path)
    try:
        return _Unpacker(document["headers"], arrays).unpack(document["model"])
    except Exception as error:  # a document of any other shape
        raise damaged(path, error) from error


class _Packer:
    def __init__(self) -> None:
        self.headers: list[Json] = []  # each once, as hundreds of children may share one
        self.arrays = bytearray()

    def pack(self, saved: SavedModel) -> Json:
        header, state = header_to_json(saved.header), saved.state
        if header not in self.headers:
            self.headers.append(header)
        return saved.specification | {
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
        self._headers = dict(enumerate(map(header_from_json, headers)))
        self._arrays, self._bytes_left = arrays, len(arrays)

    def unpack(self, entry: Json) -> SavedModel:
        arrays = {name: self._array(array) for name, array in entry["arrays"].items()}
        children = {name: self.unpack(child) for name, child in entry["children"].items()}
        return SavedModel(
            {key: entry[key] for key in ("name", "package", "options")},
            self._headers[entry["header"]],
            State(entry["values"], arrays, children, entry["state_version"]),
        )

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


def header_to_json(header: Instances) -> Json:
    defaults = asdict(Attribute("")) | {"name": None}
    attributes = [
        {key: value for key, usual in defaults.items() if (value := getattr(one, key)) != usual}
        for one in header.attributes
    ]
    return {"relation": header.relationname, "attributes": attributes, "class": header.class_index}


def header_from_json(entry: Json) -> Instances:
    attributes = [Attribute(**fields) for fields in entry["attributes"]]
    return Instances(attributes, class_index=entry["class"], relationname=str(entry["relation"]))
