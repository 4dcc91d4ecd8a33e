"""Cutting the rows of a CSV file into columns of text."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from clcentroid.arrays import Ints
from clcentroid.data import limits
from clcentroid.data.columns.values import TextArray
from clcentroid.data.formats.csv.layout import Layout, records
from clcentroid.data.text import Block
from clcentroid.errors import located, log, quoted

_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_FENCE = re.compile(rb"(?<![^\n])```\s*\Z")  # ends a table that was copied from Markdown


class Cells(NamedTuple):
    columns: list[TextArray]  # without padding
    lines: Ints  # of each row

    def without(self, rows: Ints) -> "Cells":
        if not len(rows):
            return self
        kept = np.delete(np.arange(len(self.lines)), rows)
        return Cells([column.take(kept) for column in self.columns], self.lines[kept])


class Piece(NamedTuple):
    """Whole rows, which may be more than whole lines, as a quoted cell can hold line ends."""

    block: Block
    is_last: bool


def pieces(blocks: Iterator[Block], layout: Layout, source: str) -> Iterator[Piece]:
    open_quote = _patterns(layout.separator)[1]
    held = next(blocks)
    held = held.from_line(layout.header_line + 1)
    for block in chain(blocks, [None]):
        if b'"' in held.text and _matches(held.text, open_quote):
            if block is None or len(held.text) > limits.LINE_BYTES:
                *_, last = records(held.text.decode() + "x", layout.separator, source, held.line)
                raise located(source, last.line, "a quote is opened and never closed")
            held = Block(held.text + block.text, held.line, held.lines + block.lines)
        elif block is None:
            text = _FENCE.sub(b"", held.text) if b"```" in held.text else held.text
            yield Piece(held._replace(text=text), True)
        else:
            yield Piece(held, False)
            held = block


def cut(piece: Piece, layout: Layout, source: str) -> Cells:
    """Empty rows, repeats of the header and a last row of totals are left out."""
    cells = _cut_regular(piece.block, layout) or _cut_any(piece.block, layout, source)
    for idle in {("",) * len(layout.names), tuple(layout.names)}:
        rows = np.flatnonzero(pc.equal(cells.columns[0], idle[0]))
        for column, text in zip(cells.columns[1:], idle[1:], strict=True):
            if len(rows):
                rows = rows[np.asarray(pc.equal(column.take(rows), text))]
        cells = cells.without(rows if layout.header_line or not any(idle) else rows[:0])
    if piece.is_last and len(cells.lines) > 1:
        last = [column[-1].as_py() for column in cells.columns]
        is_alone = pc.sum(pc.equal(cells.columns[0], last[0])).as_py() == 1
        if _TOTAL.fullmatch(last[0]) and is_alone and "" in last:
            log.warning("%s, line %d: this row of totals is left out", source, cells.lines[-1])
            return cells.without(np.array([-1]))
    return cells


def _cut_regular(block: Block, layout: Layout) -> Cells | None:
    """With pyarrow, if each line is one row and quotes stand only around whole cells."""
    text, keys = block.text, list(map(str, range(len(layout.names))))
    if layout.separator == " " or text.startswith("\ufeff".encode()):
        return None
    if b'"' in text and not _matches(text, _patterns(layout.separator)[0]):
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text),
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=len(text) + 1),
            pyarrow.csv.ParseOptions(delimiter=layout.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    columns = [pc.utf8_trim_whitespace(column.combine_chunks()) for column in table.columns]
    return Cells(columns, block.line + np.arange(table.num_rows))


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
    regular = rf'(?:"(?:[^"\n]|"")*"|{bare})'
    padded = rf'(?: *"{inside}" *|{bare})'
    any_cell = rf'(?: *"{inside}"(?:[^"{mark}\n][^{mark}\n]*)?|{bare})'
    return (
        rf"\A(?:{regular}{end})*{regular}\z",
        rf'\A(?:{any_cell}{end})* *"{inside}\z',
        rf"\A(?:{padded}{end})*{padded}\z",
    )


def _matches(text: bytes, pattern: str) -> bool:
    return bool(pc.match_substring_regex(pa.array([text], pa.binary()), pattern)[0].as_py())
