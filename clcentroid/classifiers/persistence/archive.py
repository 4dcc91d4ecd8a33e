"""A model file as a container: a zip archive of one JSON document and raw arrays."""

import io
import json
import os
import zipfile
from pathlib import Path
from typing import Any

from clcentroid.errors import ClcentroidError, describe, require
from clcentroid.files import PathLike

FORMAT = "clcentroid model"
VERSION = 3
MOST_ARRAY_BYTES = 1 << 30

_MOST_DOCUMENT_BYTES = 256 << 20
_DOCUMENT = "model.json"
_ARRAYS = "arrays.bin"

Json = dict[str, Any]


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
