"""Finding the table in a CSV file: its separator, its header, and the rows that are data."""

import re
from collections import Counter
from dataclasses import replace
from itertools import dropwhile, islice, pairwise

import numpy as np
import pyarrow as pa

from clcentroid.data import limits
from clcentroid.data.columns.values import MISSING, NO_NUMBER
from clcentroid.data.io.csv.cells import Cells, Layout, Record, records
from clcentroid.data.io.csv.writer import without_guards
from clcentroid.data.io.options import LoadOptions
from clcentroid.errors import ClcentroidError, located, log, quoted

_SEPARATORS = "\t;|,"  # between equals the comma loses, as it may be a decimal mark
_SAMPLE_ROWS, _HEAD_ROWS = 100, 10
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_VALUE = re.compile(r"\W*\d")  # how a number or a date begins
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum):?")
_NOTE = re.compile(r"(?s)#\s.*|#|sep=.?|```\w*")
_LEFT_OUT = (
    "%s, line %d: this row of types or units is left out; for a header, give --header-line %d"
)
_ANNOTATION = re.compile(
    r"(?i)discrete|continuous|nominal|categorical|numeric|number|real|double|str(ing)?|text|factor"
    r"|(int|float)(eger|\d*)|bool(ean)?|date|time|object|class|label|target|meta|ignore|[<(\[]\D*[>)\]]"
)


def guess_layout(text: str, source: str, options: LoadOptions) -> Layout:
    """From the first block of a file."""
    marks = options.separator or _SEPARATORS
    samples = {mark: list(islice(records(text, mark, source), _SAMPLE_ROWS)) for mark in marks}
    separator = max(marks, key=lambda mark: _fit(samples[mark]))
    if not (sample := samples[separator]):
        raise ClcentroidError(f"{source} is empty")
    if options.separator is None and _usual_width(sample) == 1 and _has_blanks_between(text):
        return guess_layout(text, source, replace(options, separator=" "))
    if options.header_line == 0:
        return Layout(separator, [f"x{n + 1}" for n in range(len(sample[0].cells))], 0)

    line = options.header_line or _guess_header(sample, source).line
    rows = dropwhile(lambda row: row.line < line, records(text, separator, source))
    if (header := next(rows, None)) is None or header.line != line:
        raise located(source, line, "there is no header here")
    last, below = header, list(islice(rows, _SAMPLE_ROWS))
    while len(below) > 1 and _is_annotation(below[0].cells, below[1:]):
        last = below.pop(0)
        log.warning(_LEFT_OUT, source, last.line, last.line)
    names, firsts = _checked_names(header, below, source), {row.cells[0] for row in below}
    has_row_names = not names[0] and any(firsts) and len(firsts) == len(below)
    return Layout(separator, names, last.last_line, has_row_names)


def data_rows(cells: Cells, layout: Layout, source: str, is_last: bool) -> Cells:
    """Without empty rows, repeats of the header and a last row of totals."""
    cells = cells.without(cells.rows_equal_to([""] * len(layout.names)))
    if layout.last_line:
        cells = cells.without(cells.rows_equal_to(layout.names))
    if is_last and len(cells.lines) > 1:
        label, *others = (column[-1].as_py() for column in cells.columns)
        is_alone = _TOTAL.fullmatch(label) and cells.columns[0][:-1].index(label).as_py() < 0
        if is_alone and others and ("" in others or all(map(_VALUE.match, others))):
            log.warning("%s, line %d: this row of totals is left out", source, cells.lines[-1])
            return cells.without(np.array([-1]))
    return cells


def _usual_width(sample: list[Record]) -> int:
    widths = Counter(len(record.cells) for record in sample)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _fit(sample: list[Record]) -> tuple[int, int]:
    """The rows of the usual width; and few stray quotes, which a cut in the wrong place leaves."""
    width, quotes = _usual_width(sample), sum("".join(row.cells).count('"') for row in sample)
    return sum(len(row.cells) == width > 1 for row in sample), -quotes


def _has_blanks_between(text: str) -> bool:
    """Whether every row is the same several words, and those below the first hold numbers."""
    rows = [line.split() for line in text.split("\n", _SAMPLE_ROWS)[:_SAMPLE_ROWS] if line.strip()]
    is_regular = len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
    return is_regular and any(_NUMBER.fullmatch(word) for row in rows[1:] for word in row)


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
        if _NUMBER.fullmatch(cell) and (is_typed or not values):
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
            cause = f"column {index + 1} needs a name of its own, as {quoted(name)} is taken"
            raise located(source, header.line, cause)
    return names
