"""Finding the table in a CSV file, and cutting its rows into columns of text."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress, dropwhile, islice, pairwise
from statistics import multimode
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.arrays import Ints, Mask, offsets
from clcentroid.data import limits
from clcentroid.data.columns.values import MISSING, NO_NUMBER, TextArray
from clcentroid.data.io.options import LoadOptions
from clcentroid.data.io.saving import without_guards
from clcentroid.data.io.text import Block, split_columns
from clcentroid.errors import ClcentroidError, located, log, quoted
from clcentroid.threads import map_ahead

_SEPARATORS = "\t;|,"  # between equals the comma loses, as it may be a decimal mark
_SAMPLE_ROWS, _HEAD_ROWS = 100, 10
PLAIN_NUMBER = re.compile(r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$")
_VALUE = re.compile(r"\W*\d")  # how a number or a date begins
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum):?")
_NOTE = re.compile(r"(?s)#\s.*|#|sep=.?|```\w*")
_ANNOTATION = re.compile(
    r"(?i)discrete|continuous|nominal|categorical|numeric|number|real|double|str(ing)?|text|factor"
    r"|(int|float)(eger|\d*)|bool(ean)?|date|time|object|class|label|target|meta|ignore|[<(\[]\D*[>)\]]"
)
_UNNAMED = "column {} needs a name of its own"
# The byte-order marks of files that were joined, and the fence below a table copied from Markdown.
_DEBRIS = re.compile(rb"\n(?:\xef\xbb\xbf|```\s*\Z)")

# Patterns of rows, in which a comma stands for the separator. Quotes stand only around whole
# cells; or have only padding beside them; or are still open at the end.
_OPENED, _BARE = '"(?:[^"]|"")*', r' *(?:[^ ",\n][^,\n]*)?'
_REGULAR = rf'\A(?:(?:{_OPENED}"|{_BARE})[,\n])*(?:{_OPENED}"|{_BARE})\z'
_PADDED = rf'\A(?:(?: *{_OPENED}" *|{_BARE})(?:[,\n]|\z))*\z'
_UNCLOSED = rf'\A(?:(?: *{_OPENED}"(?:[^",\n][^,\n]*)?|{_BARE})[,\n])* *{_OPENED}\z'


class Record(NamedTuple):
    line: int  # on which it begins
    last_line: int
    cells: list[str]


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

    def without_rows_like(self, texts: list[str]) -> "Cells":
        rows = np.flatnonzero(pc.equal(self.columns[0], texts[0]))
        for column, text in zip(self.columns[1:], texts[1:], strict=True):
            if len(rows):
                rows = rows[np.asarray(pc.equal(column.take(rows), text))]
        if not len(rows):
            return self
        kept = np.delete(np.arange(len(self.lines)), rows)
        return Cells([column.take(kept) for column in self.columns], self.lines[kept])


class Layout(NamedTuple):
    source: str
    separator: str
    names: list[str]  # empty for a column without one
    last_line: int  # before the rows; 0 without a header
    has_row_names: bool = False  # in a first column without a name

    def attribute_names(self) -> list[str]:
        """Empty for a column that is left out."""
        return ["row name", *self.names[1:]] if self.has_row_names else self.names

    def whole_rows(self, first: Block, blocks: Iterator[Block]) -> Iterator[Block]:
        """The blocks below the header, joined where a quoted cell spans two."""
        for block in chain([first.from_line(self.last_line + 1)], blocks):
            while b'"' in block.text and self._matches(block.text, _UNCLOSED):
                if len(block.text) > limits.LINE_BYTES or (more := next(blocks, None)) is None:
                    text = block.text.decode() + "x"  # so that the open cell is not empty
                    *_, last = _records(text, self.separator, self.source, block.line)
                    raise located(self.source, last.line, "a quote is opened and never closed")
                block = Block(block.text + more.text, block.line, block.lines + more.lines)
            yield block

    def cells(self, blocks: Iterator[Block]) -> Iterator[Cells]:
        """The named columns, without empty rows, repeats of the header and a last row of totals."""
        unread = map_ahead(self._cut, blocks)
        last, earlier_rows = next(unread), 0
        for cells in filter(lambda cells: len(cells.lines), unread):
            yield self._named(*last)
            last, earlier_rows = cells, earlier_rows + len(last.lines)
        columns, lines = last
        if earlier_rows + len(lines) > 1:
            label, *others = (column[-1].as_py() for column in columns)
            is_alone = _TOTAL.fullmatch(label) and columns[0][:-1].index(label).as_py() < 0
            if is_alone and others and ("" in others or all(map(_VALUE.match, others))):
                log.warning("%s, line %d: this row of totals is left out", self.source, lines[-1])
                columns, lines = [column[:-1] for column in columns], lines[:-1]
        yield self._named(columns, lines)

    def _named(self, columns: list[TextArray], lines: Ints) -> Cells:
        for index, name in enumerate(names := self.attribute_names()):
            if not name and (row := pc.index(pc.not_equal(columns[index], ""), True).as_py()) >= 0:
                raise located(self.source, lines[row], _UNNAMED.format(index + 1))
        return Cells(list(compress(columns, names)), lines)

    def _cut(self, block: Block) -> Cells:
        if any(byte in block.text for byte in b"\xef\x1a`"):  # much faster than the expression
            text = block.text.removesuffix(b"\x1a")  # Ctrl-Z, which Windows' `copy` appends
            block = block._replace(text=_DEBRIS.sub(b"\n", b"\n" + text)[1:])
        cells = self.cut_regular(block) or self.cut_any(block)
        cells = cells.without_rows_like([""] * len(self.names))
        return cells.without_rows_like(self.names) if self.last_line else cells

    def cut_regular(self, block: Block) -> Cells | None:
        """With pyarrow, if every row has all its cells and quotes stand only around whole ones."""
        text, separator = block.text, self.separator
        if separator == " " or (b'"' in text and not self._matches(text, _REGULAR)):
            return None
        dialect = {"delimiter": separator, "newlines_in_values": True, "ignore_empty_lines": False}
        if (columns := split_columns(text, [pa.string()] * len(self.names), **dialect)) is None:
            return None
        stack, heights = Stack(columns), np.ones(len(columns[0]), np.intp)  # of the rows, in lines
        if len(heights) < block.lines + (not text.endswith(b"\n")):
            heights += sum(stack.split(pc.count_substring(stack.texts, "\n").to_numpy()))
        columns = stack.split(pc.utf8_trim_whitespace(stack.texts))
        return Cells(columns, block.line + offsets(heights))

    def cut_any(self, block: Block) -> Cells:
        text, width = block.text.decode(), len(self.names)
        rows, lines = [*_records(text, self.separator, self.source, block.line)], text.split("\n")
        for line, last_line, cells in rows:
            whole = lines[line - block.line : last_line - block.line + 1]
            if len(whole) > 1 and not self._matches("\n".join(whole).encode(), _PADDED):
                raise located(self.source, line, "a quote is opened and not closed in its cell")
            while len(cells) > width and not cells[-1]:
                cells.pop()
            if len(cells) > width or any(self.names[len(cells) :]):
                hint = "if that is not the separator, give --separator"
                if len(cells) > width:
                    hint = "a value that holds the separator needs double quotes"
                cause = f"the row has {len(cells)} values for {width} columns"
                raise located(self.source, line, f"{cause}, split at {self.separator!r}; {hint}")
            cells += [""] * (width - len(cells))
        columns = [pa.array([row.cells[i] for row in rows], pa.string()) for i in range(width)]
        return Cells(columns, np.array([row.line for row in rows], np.intp))

    def _matches(self, text: bytes, pattern: str) -> bool:
        pattern = pattern.replace(",", rf"\x{ord(self.separator):02x}")
        return bool(pc.match_substring_regex(pa.array([text], pa.binary()), pattern)[0].as_py())


def guess_layout(text: str, source: str, options: LoadOptions) -> Layout:
    """From the first block of a file."""
    marks = options.separator or _SEPARATORS
    samples = {mark: list(islice(_records(text, mark, source), _SAMPLE_ROWS)) for mark in marks}
    separator = max(marks, key=lambda mark: _fit(samples[mark]))
    if not (sample := samples[separator]):
        raise ClcentroidError(f"{source} is empty")
    if options.separator is None and _usual_width(sample) == 1 and _has_blanks_between(text):
        return guess_layout(text, source, replace(options, separator=" "))
    if options.header_line == 0:
        return Layout(source, separator, [f"x{n + 1}" for n in range(len(sample[0].cells))], 0)

    line = options.header_line or _guess_header(sample, source).line
    rows = dropwhile(lambda row: row.line < line, _records(text, separator, source))
    if (header := next(rows, None)) is None or header.line != line:
        raise located(source, line, "there is no header here")
    last, below = header, list(islice(rows, _SAMPLE_ROWS))
    while len(below) > 1 and _is_annotation(below[0].cells, below[1:]):
        last = below.pop(0)
        notice = "this row of types or units is left out; for a header, give --header-line"
        log.warning("%s, line %d: %s %d", source, last.line, notice, last.line)
    names, firsts = _checked_names(header, below, source), {row.cells[0] for row in below}
    has_row_names = not names[0] and any(firsts) and len(firsts) == len(below)
    return Layout(source, separator, names, last.last_line, has_row_names)


def _usual_width(sample: list[Record]) -> int:
    return max(multimode(len(record.cells) for record in sample), default=1)


def _fit(sample: list[Record]) -> tuple[int, int]:
    """The rows of the usual width; and few stray quotes, which a cut in the wrong place leaves."""
    width, quotes = _usual_width(sample), sum("".join(row.cells).count('"') for row in sample)
    return sum(len(row.cells) == width > 1 for row in sample), -quotes


def _has_blanks_between(text: str) -> bool:
    """Whether every row is the same several words, and those below the first hold numbers."""
    rows = [line.split() for line in text.split("\n", _SAMPLE_ROWS)[:_SAMPLE_ROWS] if line.strip()]
    is_regular = len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
    return is_regular and any(PLAIN_NUMBER.fullmatch(word) for row in rows[1:] for word in row)


def _guess_header(sample: list[Record], source: str) -> Record:
    """The first row that is no title, unless it has gaps and a later one names every column."""
    width = _usual_width(sample)
    rows = [row for row in sample if len(row.cells) == width or not _NOTE.fullmatch(row.cells[0])]
    rows = list(dropwhile(lambda row: width > 1 and not any(row.cells[1:]), rows)) or sample
    filled = [sum(map(bool, row.cells[1:width])) for row in rows]
    if 0 < (full := filled.index(max(filled))) < _HEAD_ROWS:
        kinds = set(_kinds(rows[full].cells, rows[full + 1 :]))
        if ("name" in kinds or 2 * filled[0] < filled[full]) and not kinds & {"number", "label"}:
            return rows[full]
    if _holds_values(rows[0].cells, _kinds(rows[0].cells, rows[1:])):
        cause = "the first row must name the columns, but looks like data; give --header-line"
        raise located(source, rows[0].line, f"{cause} N, or 0 if there is no header")
    return rows[0]


def _kinds(cells: list[str], below: list[Record]) -> list[str]:
    """Of each cell: a "number" or a "name" above values, a "label" that recurs, "other" or ""."""
    rows = [row.cells for row in below if len(row.cells) >= len(cells) and row.cells != cells]

    def kind(index: int, cell: str) -> str:
        values = [row[index] for row in rows if row[index] not in MISSING]
        are_values = [bool(_VALUE.match(value)) for value in values[:30] if value not in NO_NUMBER]
        is_typed = 2 * sum(are_values) >= len(are_values) > 0
        if PLAIN_NUMBER.fullmatch(cell) and (is_typed or not values):
            return "number"
        if cell in NO_NUMBER and (is_typed or cell not in values):
            return ""
        is_name = is_typed and not _VALUE.match(cell)
        return "label" if cell in values else "name" if is_name else "other"

    return [kind(index, cell) for index, cell in enumerate(cells)]


def _holds_values(cells: list[str], kinds: list[str]) -> bool:
    """Numbers may name columns, as years do, but then they are whole and rise in equal steps."""
    numbers = [cell for cell, kind in zip(cells, kinds, strict=True) if kind == "number"]
    steps = {int(b) - int(a) if (a + b).isdecimal() else 0 for a, b in pairwise(numbers)}
    is_series = numbers == ["0"] or (len(steps) == 1 and min(steps) > 0)
    is_typical = "label" in kinds and not {"name", "other"} & {*kinds} and len(cells) > 1
    return is_typical or (len(numbers) > kinds.count("name") and not is_series)


def _is_annotation(cells: list[str], below: list[Record]) -> bool:
    """Whether a row under the header holds types, roles or units, or only dashes."""
    kinds = _kinds(cells, below)
    letters = [*"cdsmi"] * (len(below) >= _HEAD_ROWS)  # Orange's, which could also be labels
    notes = kinds.count("name") + sum(
        kind == "other" and bool(cell in letters or _ANNOTATION.fullmatch(cell))
        for cell, kind in zip(cells, kinds, strict=True)
    )
    is_notes = 2 * notes > sum(map(bool, kinds)) or kinds.count("name") > 1
    return (is_notes or not "".join(cells).strip("-–—:")) and not {"number", "label"} & {*kinds}


def _checked_names(header: Record, below: list[Record], source: str) -> list[str]:
    names: list[str] = without_guards(pa.array(header.cells, pa.string())).to_pylist()
    if len(below) > 1 and all(len(row.cells) == len(names) + 1 for row in below):
        if not any(row.cells[-1] for row in below):  # every row ends in a separator
            names = [*names, ""]
        elif all(row.cells[0] == str(number) for number, row in enumerate(below, 1)):
            names = ["", *names]  # R leaves out the name of its row numbers
    limits.check_attributes(len(names), f"{source}, line {header.line}: ")
    first_places: dict[str, int] = {}
    for index, name in enumerate(names):
        if name and first_places.setdefault(name, index) != index:
            cause = f"{_UNNAMED.format(index + 1)}, as {quoted(name)} is taken"
            raise located(source, header.line, cause)
    return names


def _records(text: str, separator: str, source: str, first_line: int = 1) -> Iterator[Record]:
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
