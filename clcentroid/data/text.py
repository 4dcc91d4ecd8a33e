"""Reading a file as blocks of whole lines, whatever its compression, encoding and line ends."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.csv

from clcentroid.data import limits
from clcentroid.errors import ClcentroidError, describe, located
from clcentroid.files import PathLike

BLOCK_BYTES = 1 << 20
STANDARD_INPUT = "-"

_GZIP_MAGIC = b"\x1f\x8b"
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive, a spreadsheet or a model; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel file; save it as CSV",
    b"\xfd7zXZ": "compressed with xz; unpack it, or use gzip",
    b"BZh91AY": "compressed with bzip2; unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it, or use gzip",
}


class Block(NamedTuple):
    """Whole lines in UTF-8, ending in "\\n" unless the file ends without one."""

    text: bytes
    line: int  # the number of the first
    lines: int  # how many line ends it has

    def from_line(self, line: int) -> "Block":
        skipped = min(line - self.line, self.lines)
        rest = self.text.split(b"\n", skipped)[-1] if line - self.line == skipped else b""
        return Block(rest, line, self.lines - skipped)


def source_name(path: PathLike) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


@contextmanager
def open_input(path: PathLike) -> Iterator[io.BufferedReader]:
    if path == STANDARD_INPUT:
        if sys.stdin is None or sys.stdin.isatty():
            raise ClcentroidError("no data is piped to standard input")
        yield cast(io.BufferedReader, sys.stdin.buffer)
        return
    with _reporting(str(path)):
        file = Path(path).open("rb")  # noqa: SIM115 - the caller's errors are not about this file
    with file:
        yield file


def read_text(path: PathLike) -> str:
    with open_input(path) as file:
        return "".join(block.text.decode() for block in line_blocks(file, source_name(path)))


def line_blocks(file: io.BufferedReader, source: str) -> Iterator[Block]:
    """UTF-8, or UTF-16 after its byte-order mark. Bytes that are not UTF-8 are Windows-1252."""
    with _reporting(source):
        read, rest, line = _byte_reader(file, source), b"", 1
        while more := read():
            # A last \r may be half of a line end.
            end = max(more.rfind(b"\n"), more.rfind(b"\r", 0, -1)) + 1
            if end:
                yield (block := _block(b"".join([rest, memoryview(more)[:end]]), line))
                rest, line = b"", line + block.lines
            rest += more[end:]
            if len(rest) > limits.LINE_BYTES:
                cause = f"the line is longer than the limit of {limits.LINE_BYTES >> 20} MiB"
                raise located(source, line, cause)
        if rest:
            yield _block(rest, line)


def split_columns(text: bytes, types: Sequence[Any], **dialect: Any) -> list[Any] | None:
    """With pyarrow's reader; None if that refuses the text. A number written as ? is null."""
    if text.startswith(codecs.BOM_UTF8):  # pyarrow would drop it
        return None
    schema = {str(index): kind for index, kind in enumerate(types)}
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(text) + 1, column_names=list(schema)
            ),
            pyarrow.csv.ParseOptions(**dialect),
            pyarrow.csv.ConvertOptions(
                column_types=schema, null_values=["?", " ?"], check_utf8=False
            ),
        )
    except pa.ArrowException:
        return None
    return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]


def _byte_reader(file: io.BufferedReader, source: str) -> Callable[[], bytes]:
    stream: io.BufferedReader | gzip.GzipFile = file
    if file.peek(2)[:2] == _GZIP_MAGIC:
        stream = _BoundedGzip(file, source)
    start = stream.peek(8)
    for magic, kind in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise ClcentroidError(f"{source} is {kind}")
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = codecs.getreader("utf-16")(stream)
        return lambda: text.read(BLOCK_BYTES).encode()
    if start[:4].count(0) >= 2:
        raise ClcentroidError(f"{source} is not text, or is UTF-16 without a byte-order mark")
    return lambda: stream.read(BLOCK_BYTES)


def _block(text: bytes, line: int) -> Block:
    if not text.isascii():
        text = text.decode("utf-8-sig" if line == 1 else "utf-8", "clcentroid-cp1252").encode()
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # Faster than bytes.count, and in parts so that no fresh memory is touched.
    codes, step = np.frombuffer(text, np.uint8), 1 << 16
    parts = (codes[at : at + step] for at in range(0, len(text), step))
    return Block(text, line, sum(int(np.count_nonzero(part == ord("\n"))) for part in parts))


class _BoundedGzip(gzip.GzipFile):
    def __init__(self, file: io.BufferedReader, source: str) -> None:
        self._source, self._packed_bytes = source, 0

        def counted(size: int) -> bytes:  # a pipe cannot tell its position
            self._packed_bytes += len(data := file.read(size))
            return data

        super().__init__(fileobj=SimpleNamespace(read=counted), mode="rb")

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        if self.tell() > max(limits.FREE_EXPANSION_BYTES, limits.EXPANSION * self._packed_bytes):
            raise ClcentroidError(
                f"{self._source} expands over {limits.EXPANSION} times, which is the limit; "
                "if it is sound, unpack it first"
            )
        return data


@contextmanager
def _reporting(source: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ClcentroidError(f"{source}: the compressed data is damaged or cut off") from error
    except (OSError, ValueError) as error:
        raise ClcentroidError(f"cannot read {source}: {describe(error)}") from error


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("clcentroid-cp1252", _as_windows_1252)
