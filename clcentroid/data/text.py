"""Opening a data file as text, whatever its compression, encoding and line ends."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from clcentroid.errors import ClcentroidError, describe
from clcentroid.files import PathLike

_GZIP_MAGIC = b"\x1f\x8b"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("clcentroid-cp1252", _as_windows_1252)


@contextmanager
def open_text(path: PathLike) -> Iterator[TextIO]:
    """UTF-8, or UTF-16 after its byte-order mark. Bytes that are not UTF-8 are Windows-1252."""
    try:
        with Path(path).open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == _GZIP_MAGIC else file
            if stream.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
                yield io.TextIOWrapper(stream, "utf-16")
            else:
                yield io.TextIOWrapper(stream, "utf-8-sig", "clcentroid-cp1252")
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ClcentroidError(f"{path}: the compressed data is damaged or cut off") from error
    except (OSError, UnicodeError) as error:
        raise ClcentroidError(f"cannot read {path}: {describe(error)}") from error
