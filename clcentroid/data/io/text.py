"""Reading a file as blocks of whole lines, whatever its compression, encoding and line ends."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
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
_BYTE_ORDER_MARKS = {  # UTF-32's first, as one of them begins with one of UTF-16's
    codecs.BOM_UTF32_LE: "UTF-32-LE",
    codecs.BOM_UTF32_BE: "UTF-32-BE",
    codecs.BOM_UTF16_LE: "UTF-16-LE",
    codecs.BOM_UTF16_BE: "UTF-16-BE",
    codecs.BOM_UTF8: "UTF-8",
}
# What cannot be decoded stays invalid, as a lone surrogate, until its line and place are known.
codecs.register_error("clcentroid-invalid", lambda error: ("\ud800", cast(Any, error).end))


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
    """A file of numbers and comments, in which no encoding matters. Invalid bytes become U+FFFD."""
    with open_input(path) as file:
        blocks = TextFile(file, source_name(path)).blocks()
        return "".join(block.text.decode(errors="replace") for block in blocks)


class TextFile:
    """In the encoding of its byte-order mark, or else in `encoding`, or else in UTF-8."""

    def __init__(self, file: io.BufferedReader, source: str, encoding: str | None = None) -> None:
        self._source = source
        with _reporting(source):
            stream = _BoundedGzip(file, source) if file.peek(2)[:2] == _GZIP_MAGIC else file
            start = stream.read(BLOCK_BYTES)
        for magic, kind in _OTHER_FORMATS.items():
            if start.startswith(magic):
                raise ClcentroidError(f"{source} is {kind}")
        self._mark = next(filter(start.startswith, _BYTE_ORDER_MARKS), b"")
        self._encoding = _BYTE_ORDER_MARKS.get(self._mark) or encoding or "UTF-8"
        codec = codecs.lookup(self._encoding).name
        if codec in ("utf-16", "utf-32"):
            raise ClcentroidError(
                f"{source} has no byte-order mark; give the encoding {codec}-le or {codec}-be"
            )
        if start[:4].count(0) >= 2 and not codec.startswith(("utf-16", "utf-32")):
            raise ClcentroidError(
                f"{source} is not text, or is UTF-16 without a byte-order mark; "
                f"if so, give --encoding utf-16-le or utf-16-be {_IN_PYTHON}"
            )
        rest = iter(partial(stream.read, BLOCK_BYTES), b"")
        self._chunks: Iterator[bytes] = chain([start.removeprefix(self._mark)], rest)
        if codec != "utf-8":
            texts = codecs.iterdecode(self._chunks, codec, "clcentroid-invalid")
            self._chunks = (text.encode(errors="surrogatepass") for text in texts)

    def blocks(self) -> Iterator[Block]:
        """They may hold invalid bytes until they are `checked`."""
        rest, line = b"", 1
        with _reporting(self._source):
            for more in self._chunks:
                # A last \r may be half of a line end.
                end = max(more.rfind(b"\n"), more.rfind(b"\r", 0, -1)) + 1
                if end:
                    yield (block := _block(b"".join([rest, memoryview(more)[:end]]), line))
                    rest, line = b"", line + block.lines
                rest += more[end:]
                if len(rest) > limits.LINE_BYTES:
                    cause = f"the line is longer than the limit of {limits.LINE_BYTES >> 20} MiB"
                    raise located(self._source, line, cause)
        if rest:
            yield _block(rest, line)

    def checked(self, block: Block, commented: re.Pattern[bytes] | None = None) -> Block:
        """`commented` matches a line with a comment, and its group what must be valid of that."""
        try:
            if not block.text.isascii():
                block.text.decode()
        except UnicodeDecodeError as error:
            if commented:
                return self.checked(block._replace(text=commented.sub(rb"\1", block.text)))
            line = block.line + block.text.count(b"\n", 0, error.start)
            remedy = f"give the file's encoding, such as --encoding windows-1252 {_IN_PYTHON}"
            if self._mark:
                remedy = "the file's byte-order mark declares that, and overrules --encoding"
            cause = f"the text is not valid {self._encoding}; {remedy}"
            raise located(self._source, line, cause) from None
        return block


def tall_blocks(blocks: Iterable[Block], columns: int, reader_bytes: float) -> Iterator[Block]:
    """Joined where rows are long. Each column of each block has a fixed cost, so with blocks of
    one size the time would grow with the square of the columns.
    """
    lines = min(columns // 8, _TALL_LINES)
    most_bytes = min(reader_bytes / 8, _MOST_TALL_BYTES)  # several are parsed at once
    blocks = iter(blocks)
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


def _block(text: bytes, line: int) -> Block:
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
