"""Model files: a zip archive of JSON and raw arrays. See docs/reference/stored-files.md."""

import io
import json
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray

from clcentroid.core.options import specification
from clcentroid.core.training import Model
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, quoted
from clcentroid.scoring.state import State

FORMAT, VERSION = "clcentroid model", 3
MOST_ARRAY_BYTES, _MOST_DOCUMENT_BYTES = 1 << 30, 256 << 20
_DOCUMENT, _ARRAYS = "model.json", "arrays.bin"
_NUMBER_KINDS = "biuf"

Json = dict[str, Any]


class UnusableFileError(Exception):
    """The file need not be damaged. The message goes on from the file's name."""


def file_bytes(model: Model, state_of: Callable[[Model], State]) -> bytes:
    headers: list[Json] = []  # each once, as hundreds of children may share one
    content = bytearray()

    def array_entry(name: str, values: NDArray[Any]) -> Json:
        if (array := np.asarray(values)).dtype.kind not in _NUMBER_KINDS:
            raise ClcentroidError(f"the array {quoted(name)} must hold numbers, not {array.dtype}")
        array, offset = array.astype(array.dtype.newbyteorder("<")), len(content)
        content.extend(array.tobytes())
        return {"type": array.dtype.str, "shape": array.shape, "offset": offset}

    def entry(part: Model, state: State) -> Json:
        if (header := header_to_json(part.header)) not in headers:
            headers.append(header)
        return specification(part) | {
            "header": headers.index(header),
            "state_version": state.version,
            "values": state.values,
            "arrays": {name: array_entry(name, one) for name, one in state.arrays.items()},
            "children": {name: entry(one, state_of(one)) for name, one in state.children.items()},
        }

    document = {"format": FORMAT, "version": VERSION, "headers": headers}
    document["model"] = entry(model, state_of(model))
    try:
        text = json.dumps(document, allow_nan=False, separators=(",", ":"))
        _check_size(len(text), len(content))
    except (TypeError, ValueError) as error:
        raise ClcentroidError(f"the state of {model.name} is not JSON: {error}") from error
    except UnusableFileError as error:
        raise ClcentroidError(f"the model of {model.name} {error}") from None
    with ZipFile(stream := io.BytesIO(), "w") as archive:
        # ZipInfo's fixed date makes equal models equal files.
        archive.writestr(ZipInfo(_DOCUMENT), text, ZIP_DEFLATED)
        archive.writestr(ZipInfo(_ARRAYS), content, ZIP_DEFLATED)
    return stream.getvalue()


def read(file: BinaryIO, restored: Callable[[Json, Instances, State], Model]) -> Model:
    """`restored` makes a classifier of its entry. A damaged file may raise any exception."""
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

    def model(entry: Json) -> Model:
        arrays = {name: array(one) for name, one in entry["arrays"].items()}
        children = {name: model(child) for name, child in entry["children"].items()}
        state = State(entry["values"], arrays, children, entry["state_version"])
        return restored(entry, headers[entry["header"]], state)

    return model(document["model"])


def _members(file: BinaryIO) -> tuple[Json, bytes]:
    if file.read(2) != b"PK":
        raise UnusableFileError("is not a clcentroid model file")
    with ZipFile(file) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
        _check_size(sizes.get(_DOCUMENT, 0), sizes.get(_ARRAYS, 0))
        document = json.loads(_member(archive, _DOCUMENT)) if _DOCUMENT in sizes else None
        if not (isinstance(document, dict) and document.get("format") == FORMAT):
            raise UnusableFileError("is not a clcentroid model file")
        if (version := document["version"]) > VERSION:
            raise UnusableFileError(f"has format version {version}; upgrade clcentroid to read it")
        return document, _member(archive, _ARRAYS)


def _member(archive: ZipFile, name: str) -> bytes:
    if (info := archive.getinfo(name)).compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise ValueError("an unknown compression")
    with archive.open(name) as member:
        return member.read(info.file_size + 1)  # bounded, even if the stated size is false


def _check_size(text: int, numbers: int) -> None:
    sizes = {"text": (text, _MOST_DOCUMENT_BYTES), "numbers": (numbers, MOST_ARRAY_BYTES)}
    for what, (size, most) in sizes.items():
        if size > most:
            limit = f"a model file's limit is {most >> 20}"
            raise UnusableFileError(f"holds {size >> 20} MiB of {what}; {limit}")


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
