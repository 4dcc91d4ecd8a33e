"""Reading a file as blocks of whole lines, whatever its compression, encoding and line ends."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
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

_TALL_LINES, _MOST_TALL_BYTES = 256, 32 << 20
_IN_PYTHON = "(in Python, encoding= of clcentroid.load)"
_GZIP_MAGIC = b"\x1f\x8b"
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive, a spreadsheet or a model; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel file; save it as CSV",
    b"\xfd7zXZ": "compressed with xz; unpack it, or use gzip",
    b"BZh91AY": "compressed with bzip2; unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it, or use gzip",
}
# UTF-32's come first, as one of them begins with one of UTF-16's.
_UNICODE = "UTF-32-LE", "UTF-32-BE", "UTF-16-LE", "UTF-16-BE", "UTF-8"
_BYTE_ORDER_MARKS = {"\ufeff".encode(encoding): encoding for encoding in _UNICODE}
# What cannot be decoded stays invalid, as a lone surrogate, until its line and place are known.
codecs.register_error("clcentroid-invalid", lambda error: ("\ud800", cast(Any, error).end))


class Block(NamedTuple):
    """Whole lines in UTF-8, ending in "\\n" unless the file ends without one."""

    text: bytes
    line: int  # the number of the first
    lines: int  # how many line ends it has

    def from_line(self, line: int) -> "Block":
        skipped = line - self.line
        rest = b"".join(self.text.split(b"\n", skipped)[skipped:])
        return Block(rest, line, max(self.lines - skipped, 0))


def source_name(path: PathLike) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def open_input(path: PathLike) -> AbstractContextManager[io.BufferedReader]:
    if path != STANDARD_INPUT:
        with _reporting(str(path)):
            return Path(path).open("rb")
    if sys.stdin is None or sys.stdin.isatty():
        raise ClcentroidError("no data is piped to standard input")
    return nullcontext(cast(io.BufferedReader, sys.stdin.buffer))


def read_text(path: PathLike) -> str:
    """A file of numbers and comments, in which no encoding matters."""
    with open_input(path) as file:
        return "".join(TextFile(file, source_name(path)).chunks())


class TextFile(io.TextIOWrapper):
    """In the encoding of its byte-order mark, or else in `encoding`, or else in UTF-8."""

    def __init__(self, file: io.BufferedReader, source: str, encoding: str | None = None) -> None:
        with _reporting(source):
            stream = _BoundedGzip(file, source) if file.peek(2).startswith(_GZIP_MAGIC) else file
            head = stream.peek(8)
            if magic := next(filter(head.startswith, _OTHER_FORMATS), None):
                raise ClcentroidError(f"{source} is {_OTHER_FORMATS[magic]}")
            mark = stream.read(len(next(filter(head.startswith, _BYTE_ORDER_MARKS), b"")))
            encoding = _BYTE_ORDER_MARKS.get(mark) or encoding or "UTF-8"
            if head[:4].count(0) >= 2 and not codecs.lookup(encoding).name.endswith(("le", "be")):
                raise ClcentroidError(
                    f"{source} is not text, or is UTF-16 without a byte-order mark; "
                    f"if so, give --encoding utf-16-le or utf-16-be {_IN_PYTHON}"
                )
            super().__init__(stream, encoding, "clcentroid-invalid")
            self.source, self._has_mark, self.start = source, bool(mark), self.read(BLOCK_BYTES)

    def close(self) -> None:
        """That is left to whoever opened the file, as it may be standard input."""

    def chunks(self) -> Iterator[str]:
        chunk = self.start
        with _reporting(self.source):
            while chunk:
                yield chunk
                chunk = self.read(BLOCK_BYTES)

    def blocks(self, commented: re.Pattern[str] | None = None) -> Iterator[Block]:
        """`commented` matches a line with a comment, and its group what must be valid of that."""
        rest, line = "", 1
        for chunk in self.chunks():
            if end := chunk.rfind("\n") + 1:
                yield (block := self._block(rest + chunk[:end], line, commented))
                rest, line = "", line + block.lines
            rest += chunk[end:]
            if len(rest) > limits.LINE_BYTES:
                cause = f"the line is longer than the limit of {limits.LINE_BYTES >> 20} MiB"
                raise located(self.source, line, cause)
        if rest:
            yield self._block(rest, line, commented)

    def _block(self, text: str, line: int, commented: re.Pattern[str] | None) -> Block:
        try:
            data = text.encode()
        except UnicodeEncodeError as error:
            if commented:
                return self._block(commented.sub(r"\1", text), line, None)
            remedy = f"give the file's encoding, such as --encoding windows-1252 {_IN_PYTHON}"
            if self._has_mark:
                remedy = "the file's byte-order mark declares that, and overrules --encoding"
            cause = f"the text is not valid {self.encoding}; {remedy}"
            raise located(self.source, line + text.count("\n", 0, error.start), cause) from None
        is_end = np.frombuffer(data, np.uint8) == ord("\n")  # faster than bytes.count
        return Block(data, line, int(np.count_nonzero(is_end)))


def tall_blocks(blocks: Iterator[Block], columns: int, reader_bytes: float) -> Iterator[Block]:
    """Joined where rows are long. Each column of each block has a fixed cost, so with blocks of
    one size the time would grow with the square of the columns.
    """
    lines = min(columns // 8, _TALL_LINES)
    most_bytes = min(reader_bytes / 8, _MOST_TALL_BYTES)  # several are parsed at once
    for block in blocks:
        texts, count, size = [block.text], block.lines, len(block.text)
        while count < lines and size < most_bytes and (more := next(blocks, None)):
            texts.append(more.text)
            count, size = count + more.lines, size + len(more.text)
        yield Block(b"".join(texts), block.line, count)


def split_columns(text: bytes, types: Sequence[Any], **dialect: Any) -> list[Any] | None:
    """With pyarrow's reader; None if that refuses the text. A number written as ? is null."""
    if text.startswith(codecs.BOM_UTF8):  # pyarrow would drop it
        return None
    csv, schema = pyarrow.csv, {str(index): kind for index, kind in enumerate(types)}
    reading = csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=[*schema])
    converting = csv.ConvertOptions(column_types=schema, null_values=["?", " ?"], check_utf8=False)
    try:
        table = csv.read_csv(pa.py_buffer(text), reading, csv.ParseOptions(**dialect), converting)
    except pa.ArrowException:
        return None
    return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]


class _BoundedGzip(gzip.GzipFile):
    def __init__(self, file: io.BufferedReader, source: str) -> None:
        self._source, self._packed_bytes = source, 0

        def counted(size: int) -> bytes:  # a pipe cannot tell its position
            self._packed_bytes += len(data := file.read(size))
            return data

        super().__init__(fileobj=SimpleNamespace(read=counted), mode="rb")

    def read1(self, size: int = -1) -> bytes:
        data = self.read(size)
        if self.tell() > max(limits.FREE_EXPANSION_BYTES, limits.EXPANSION * self._packed_bytes):
            cause = f"{self._source} expands over {limits.EXPANSION} times, which is the limit"
            raise ClcentroidError(f"{cause}; if it is sound, unpack it first")
        return data


@contextmanager
def _reporting(source: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ClcentroidError(f"{source}: the compressed data is damaged or cut off") from error
    except (OSError, ValueError) as error:
        raise ClcentroidError(f"cannot read {source}: {describe(error)}") from error
