"""Model files: a zip archive of JSON and raw arrays. See docs/reference/stored-files.md."""

import io
import json
import os
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, describe, quoted, require
from clcentroid.files import PathLike
from clcentroid.scoring.state import State

FORMAT = "clcentroid model"
VERSION = 3
MOST_ARRAY_BYTES = 1 << 30

_MOST_DOCUMENT_BYTES = 256 << 20
_DOCUMENT = "model.json"
_ARRAYS = "arrays.bin"

Json = dict[str, Any]

_NUMBER_KINDS = "biuf"


def archive_bytes(content: Json, arrays: bytearray, name: str) -> bytes:
    document = {"format": FORMAT, "version": VERSION} | content
    try:
        text = json.dumps(document, allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError) as error:
        raise ClcentroidError(f"the state of {name} is not JSON: {error}") from error
    _check_size(f"the model of {name}", len(text), len(arrays))
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        # ZipInfo's fixed date makes equal models equal files.
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text, zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo(_ARRAYS), arrays, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def read_archive(path: PathLike) -> tuple[Json, bytes]:
    require(path, str | os.PathLike, "the model file")
    try:
        with Path(path).open("rb") as file:
            if file.read(2) != b"PK":
                raise ClcentroidError(f"{path} is not a clcentroid model file")
            try:
                with zipfile.ZipFile(file) as archive:
                    return _members(archive, str(path))
            except ClcentroidError:
                raise
            except Exception as error:  # zipfile has one for each way that an archive can break
                raise damaged(path, error) from error
    except OSError as error:
        raise ClcentroidError(f"cannot read {path}: {describe(error)}") from error


def _members(archive: zipfile.ZipFile, path: str) -> tuple[Json, bytes]:
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    _check_size(path, sizes.get(_DOCUMENT, 0), sizes.get(_ARRAYS, 0))

    def read(name: str) -> bytes:
        if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("an unknown compression")
        with archive.open(name) as member:
            return member.read(sizes[name] + 1)  # bounded, even if the stated size is false

    document = json.loads(read(_DOCUMENT)) if _DOCUMENT in sizes else None
    if not (isinstance(document, dict) and document.get("format") == FORMAT):
        raise ClcentroidError(f"{path} is not a clcentroid model file")
    if document["version"] > VERSION:
        raise ClcentroidError(
            f"{path} has format version {document['version']}; upgrade clcentroid to read it"
        )
    return document, read(_ARRAYS)


def _check_size(subject: str, document_bytes: int, array_bytes: int) -> None:
    for what, size, most in (
        ("text", document_bytes, _MOST_DOCUMENT_BYTES),
        ("numbers", array_bytes, MOST_ARRAY_BYTES),
    ):
        if size > most:
            raise ClcentroidError(
                f"{subject} holds {size >> 20} MiB of {what}; a model file's limit is {most >> 20}"
            )


def damaged(path: PathLike, error: Exception) -> ClcentroidError:
    return ClcentroidError(f"{path} is a damaged model file ({describe(error)})")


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
