"""Model files: a zip archive of JSON and raw arrays. See docs/reference/stored-files.md."""

import io
import json
import zipfile
from dataclasses import asdict
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, quoted
from clcentroid.scoring.state import State

FORMAT = "clcentroid model"
VERSION = 3
MOST_ARRAY_BYTES = 1 << 30

_MOST_DOCUMENT_BYTES = 256 << 20
_DOCUMENT = "model.json"
_ARRAYS = "arrays.bin"
_COMPRESSIONS = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED
_NUMBER_KINDS = "biuf"

Json = dict[str, Any]


class SavedModel(NamedTuple):
    specification: Json  # name, package and options
    header: Instances
    state: State  # whose children are SavedModels too


class UnusableFileError(Exception):
    """The file need not be damaged. The message goes on from the file's name."""


def file_bytes(model: SavedModel) -> bytes:
    headers: list[Json] = []  # each once, as hundreds of children may share one
    arrays = bytearray()

    def entry(saved: SavedModel) -> Json:
        header, state = header_to_json(saved.header), saved.state
        if header not in headers:
            headers.append(header)
        return saved.specification | {
            "header": headers.index(header),
            "state_version": state.version,
            "values": state.values,
            "arrays": {name: _append(arrays, name, one) for name, one in state.arrays.items()},
            "children": {name: entry(child) for name, child in state.children.items()},
        }

    name = model.specification["name"]
    document = {"format": FORMAT, "version": VERSION, "headers": headers, "model": entry(model)}
    try:
        text = json.dumps(document, allow_nan=False, separators=(",", ":"))
        _check_size(len(text), len(arrays))
    except (TypeError, ValueError) as error:
        raise ClcentroidError(f"the state of {name} is not JSON: {error}") from error
    except UnusableFileError as error:
        raise ClcentroidError(f"the model of {name} {error}") from None
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        # ZipInfo's fixed date makes equal models equal files.
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text, zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo(_ARRAYS), arrays, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def _append(arrays: bytearray, name: str, values: NDArray[Any]) -> Json:
    array = np.asarray(values)
    if array.dtype.kind not in _NUMBER_KINDS:
        raise ClcentroidError(
            f"the state's array {quoted(name)} must hold numbers, not {array.dtype}"
        )
    array = array.astype(array.dtype.newbyteorder("<"))
    entry = {"type": array.dtype.str, "shape": array.shape, "offset": len(arrays)}
    arrays += array.tobytes()
    return entry


def read(file: BinaryIO) -> SavedModel:
    """A damaged file may raise any exception."""
    document, content = _members(file)
    headers = dict(enumerate(map(header_from_json, document["headers"])))
    bytes_left = len(content)

    def array(entry: Json) -> NDArray[Any]:
        nonlocal bytes_left
        if (dtype := np.dtype(entry["type"])).kind not in _NUMBER_KINDS:
            raise ValueError(f"an array of {dtype}")
        if entry["offset"] < 0 or not all(0 <= n <= MOST_ARRAY_BYTES for n in entry["shape"]):
            raise ValueError("an array lies outside the file")
        view = np.ndarray(entry["shape"], dtype, content, entry["offset"])
        if (bytes_left := bytes_left - view.nbytes) < 0:
            raise ValueError("its arrays overlap")
        return view.copy()

    def model(entry: Json) -> SavedModel:
        arrays = {name: array(one) for name, one in entry["arrays"].items()}
        children = {name: model(child) for name, child in entry["children"].items()}
        return SavedModel(
            {key: entry[key] for key in ("name", "package", "options")},
            headers[entry["header"]],
            State(entry["values"], arrays, children, entry["state_version"]),
        )

    return model(document["model"])


def _members(file: BinaryIO) -> tuple[Json, bytes]:
    if file.read(2) != b"PK":
        raise UnusableFileError("is not a clcentroid model file")
    with zipfile.ZipFile(file) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
        _check_size(sizes.get(_DOCUMENT, 0), sizes.get(_ARRAYS, 0))
        document = json.loads(_member(archive, _DOCUMENT)) if _DOCUMENT in sizes else None
        if not (isinstance(document, dict) and document.get("format") == FORMAT):
            raise UnusableFileError("is not a clcentroid model file")
        if (version := document["version"]) > VERSION:
            raise UnusableFileError(f"has format version {version}; upgrade clcentroid to read it")
        return document, _member(archive, _ARRAYS)


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if (info := archive.getinfo(name)).compress_type not in _COMPRESSIONS:
        raise ValueError("an unknown compression")
    with archive.open(name) as member:
        return member.read(info.file_size + 1)  # bounded, even if the stated size is false


def _check_size(document_bytes: int, array_bytes: int) -> None:
    for what, size, most in (
        ("text", document_bytes, _MOST_DOCUMENT_BYTES),
        ("numbers", array_bytes, MOST_ARRAY_BYTES),
    ):
        if size > most:
            raise UnusableFileError(
                f"holds {size >> 20} MiB of {what}; a model file's limit is {most >> 20}"
            )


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
