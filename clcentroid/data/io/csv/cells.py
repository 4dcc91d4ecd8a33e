"""Cutting the rows of a CSV file into columns of text."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.arrays import Ints, Mask, offsets
from clcentroid.data import limits
from clcentroid.data.columns.values import TextArray
from clcentroid.data.io.text import Block, split_columns
from clcentroid.errors import located, quoted

_FENCE = re.compile(rb"(?<![^\n])```\s*\Z")  # ends a table that was copied from Markdown


class Record(NamedTuple):
    line: int  # on which it begins
    last_line: int
    cells: list[str]


class Layout(NamedTuple):
    separator: str
    names: list[str]  # empty for a column without one
    last_line: int  # before the rows; 0 without a header
    has_row_names: bool = False  # in a first column without a name


class Stack:
    """Columns of one length, end to end. A call to pyarrow costs as much as hundreds of cells."""

    def __init__(self, columns: Sequence[TextArray]) -> None:
        self.texts = pa.concat_arrays(columns) if columns else pa.array([], pa.string())
        self._shape = len(columns), len(columns[0]) if columns else 0

    def split(self, values: Any) -> list[Any]:
        """One value for each cell, as columns."""
        count, rows = self._shape
        return [values[place * rows : (place + 1) * rows] for place in range(count)]

    def any(self, cells: Any) -> Mask:
        """For each column, whether one of its cells is true. A null is not."""
        return cast(Mask, np.asarray(cells.fill_null(False)).reshape(self._shape).any(axis=1))

    def has(self, pattern: str) -> Mask:
        return self.any(pc.match_substring_regex(self.texts, pattern))


class Cells(NamedTuple):
    columns: list[TextArray]  # without padding
    lines: Ints  # of each row

    def rows_equal_to(self, texts: list[str]) -> Ints:
        rows = np.flatnonzero(pc.equal(self.columns[0], texts[0]))
        for column, text in zip(self.columns[1:], texts[1:], strict=True):
            if len(rows):
                rows = rows[np.asarray(pc.equal(column.take(rows), text))]
        return rows

    def without(self, rows: Ints) -> "Cells":
        if not len(rows):
            return self
        kept = np.delete(np.arange(len(self.lines)), rows)
        return Cells([column.take(kept) for column in self.columns], self.lines[kept])


def records(text: str, separator: str, source: str, first_line: int = 1) -> Iterator[Record]:
    """The rows that are not empty. Slow, so not for the bulk of a regular file."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield Record(line, first_line + reader.line_num - 1, [c.strip() for c in cells])
            line = first_line + reader.line_num
    except csv.Error as error:
        raise located(source, line, error) from None


def whole_rows(blocks: Iterator[Block], layout: Layout, source: str) -> Iterator[Block]:
    """The blocks, joined where a quoted cell spans two."""
    open_quote = _patterns(layout.separator)[1]
    held = next(blocks).from_line(layout.last_line + 1)
    for block in chain(blocks, [None]):
        if b'"' in held.text and _matches(held.text, open_quote):
            if block is None or len(held.text) > limits.LINE_BYTES:
                *_, last = records(held.text.decode() + "x", layout.separator, source, held.line)
                raise located(source, last.line, "a quote is opened and never closed")
            held = Block(held.text + block.text, held.line, held.lines + block.lines)
        elif block is None:
            text = _FENCE.sub(b"", held.text) if b"```" in held.text else held.text
            yield held._replace(text=text)
        else:
            yield held
            held = block


def cut(block: Block, layout: Layout, source: str) -> Cells:
    return _cut_regular(block, layout) or _cut_any(block, layout, source)


def _cut_regular(block: Block, layout: Layout) -> Cells | None:
    """With pyarrow, if every row has all its cells and quotes stand only around whole ones."""
    text, separator = block.text, layout.separator
    if separator == " " or (b'"' in text and not _matches(text, _patterns(separator)[0])):
        return None
    dialect = {"delimiter": separator, "newlines_in_values": True, "ignore_empty_lines": False}
    if (columns := split_columns(text, [pa.string()] * len(layout.names), **dialect)) is None:
        return None
    stack = Stack(columns)
    heights = np.ones(len(columns[0]), np.intp)  # the lines that each row takes
    if len(heights) < block.lines + (not text.endswith(b"\n")):
        heights += sum(stack.split(pc.count_substring(stack.texts, "\n").to_numpy()))
    return Cells(stack.split(pc.utf8_trim_whitespace(stack.texts)), block.line + offsets(heights))


def _cut_any(block: Block, layout: Layout, source: str) -> Cells:
    text, width = block.text.decode(), len(layout.names)
    rows, lines = list(records(text, layout.separator, source, block.line)), text.split("\n")
    for line, last_line, cells in rows:
        if last_line > line:
            whole = "\n".join(lines[line - block.line : last_line - block.line + 1])
            if not _matches(whole.encode(), _patterns(layout.separator)[2]):
                raise located(source, line, "a quote is opened and not closed in its cell")
        while len(cells) > width and not cells[-1]:
            cells.pop()
        if len(cells) < width and not any(layout.names[len(cells) :]):
            cells += [""] * (width - len(cells))
        if len(cells) != width:
            hint = "; if that is not the separator, give --separator"
            if len(cells) > width:
                hint = "; a value that holds the separator needs double quotes"
            raise located(
                source,
                line,
                f"the row has {len(cells)} values for {width} columns, "
                f"split at {quoted(layout.separator)}{hint}",
            )
    columns = [pa.array([row.cells[index] for row in rows], pa.string()) for index in range(width)]
    return Cells(columns, np.array([row.line for row in rows], np.intp))


def _patterns(separator: str) -> tuple[str, str, str]:
    """Of text that is regular; that ends within quotes; and that has only padding beside quotes."""
    mark = rf"\x{ord(separator):02x}"
    end, bare = rf"[{mark}\n]", rf'(?: *[^ "{mark}\n][^{mark}\n]*| *)'
    inside = '(?:[^"]|"")*'
    regular = rf'(?:"{inside}"|{bare})'
    padded = rf'(?: *"{inside}" *|{bare})'
    any_cell = rf'(?: *"{inside}"(?:[^"{mark}\n][^{mark}\n]*)?|{bare})'
    return (
        rf"\A(?:{regular}{end})*{regular}\z",
        rf'\A(?:{any_cell}{end})* *"{inside}\z',
        rf"\A(?:{padded}{end})*{padded}\z",
    )


def _matches(text: bytes, pattern: str) -> bool:
    return bool(pc.match_substring_regex(pa.array([text], pa.binary()), pattern)[0].as_py())
