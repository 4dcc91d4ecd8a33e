"""Finding the table in a CSV file: its separator, its header, and the rows that are data."""

import math
import re
from collections import Counter
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.data import limits
from clcentroid.data.columns.values import to_number
from clcentroid.data.formats.csv.cells import Cells, Layout, Record, records
from clcentroid.data.formats.csv.writer import without_guards
from clcentroid.data.formats.options import LoadOptions
from clcentroid.errors import ClcentroidError, located, log, quoted

_SEPARATORS = "\t;|,"  # between equals the comma loses, as it may be a decimal mark
_SAMPLE_ROWS = 100
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_NOTE = re.compile(r"#\s.*|#|sep=.?|```\w*", re.DOTALL)


def guess_layout(text: str, source: str, options: LoadOptions) -> Layout:
    """From the first block of a file."""
    samples = {
        separator: list(islice(records(text, separator, source), _SAMPLE_ROWS))
        for separator in options.separator or _SEPARATORS
    }
    separator = max(samples, key=lambda separator: _fit(samples[separator]))
    sample = samples[separator]
    if not sample:
        raise ClcentroidError(f"{source} is empty")
    if options.separator is None and _usual_width(sample) == 1 and _has_blanks_between(text):
        return guess_layout(text, source, replace(options, separator=" "))

    if options.header_line == 0:
        names = [f"x{number}" for number in range(1, len(sample[0].cells) + 1)]
        return Layout(separator, names, 0)
    if options.header_line is None:
        header = _guess_header(sample, source)
    else:
        rows = records(text, separator, source)
        header = next((row for row in rows if row.line >= options.header_line), sample[0])
        if header.line != options.header_line:
            raise located(source, options.header_line, "there is no header here")
    return Layout(separator, _checked_names(header, sample, source), header.last_line)


def data_rows(cells: Cells, layout: Layout, source: str, is_last: bool) -> Cells:
    """Without empty rows, repeats of the header and a last row of totals."""
    cells = cells.without(cells.rows_equal_to([""] * len(layout.names)))
    if layout.header_line:
        cells = cells.without(cells.rows_equal_to(layout.names))
    if is_last and len(cells.lines) > 1:
        last = [column[-1].as_py() for column in cells.columns]
        is_alone = pc.equal(cells.columns[0], last[0]).true_count == 1
        if _TOTAL.fullmatch(last[0]) and is_alone and "" in last:
            log.warning("%s, line %d: this row of totals is left out", source, cells.lines[-1])
            return cells.without(np.array([-1]))
    return cells


def _usual_width(sample: list[Record]) -> int:
    widths = Counter(len(record.cells) for record in sample)
    return max(widths, key=lambda width: (widths[width], width))


def _fit(sample: list[Record]) -> tuple[int, int]:
    """How many rows share their commonest number of cells, if that is more than one; and how few
    quotes are left in the cells, as they are when a cell is cut in the wrong place.
    """
    width = _usual_width(sample) if sample else 1
    quotes = sum("".join(record.cells).count('"') for record in sample)
    return sum(len(record.cells) == width > 1 for record in sample), -quotes


def _has_blanks_between(text: str) -> bool:
    """Whether every row is the same several words, and those below the first hold numbers."""
    rows = [line.split() for line in text.split("\n", _SAMPLE_ROWS)[:_SAMPLE_ROWS] if line.strip()]
    is_regular = len(rows) > 1 and len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
    return is_regular and any(to_number(word) is not None for row in rows[1:] for word in row)


def _guess_header(sample: list[Record], source: str) -> Record:
    width = _usual_width(sample)
    for index, record in enumerate(sample):
        first, *others = record.cells
        is_title = width > 1 and not any(others)
        is_note = _NOTE.fullmatch(first) and len(record.cells) != width
        is_short = sum(map(bool, record.cells)) < width - 1 and _is_all_words(
            sample[index + 1 :], width
        )
        if not (is_title or is_note or is_short):
            if _holds_values(record.cells, sample[index + 1 :]):
                raise located(
                    source,
                    record.line,
                    "the first row must name the columns, but looks like data; "
                    "give --header-line 0 if there is no header, or else the header's line",
                )
            return record
    raise ClcentroidError(f"{source} has no row that names the columns")


def _is_all_words(sample: list[Record], width: int) -> bool:
    """Whether one of the first rows has a name for every column, and numbers follow it."""
    return any(
        len(row.cells) == width
        and all(cell and to_number(cell) is None for cell in row.cells)
        and any(to_number(cell) is not None for cell in after.cells)
        for row, after in pairwise(sample[:10])
    )


def _holds_values(cells: list[str], below: list[Record]) -> bool:
    """Whether a first row is like the rows below it, rather than their names."""
    rows = [row.cells for row in below if len(row.cells) == len(cells) and row.cells != cells]
    numbers, numeric_columns, repeats = [], 0, []
    for index, cell in enumerate(cells):
        values = [row[index] for row in rows]
        if not rows or 2 * sum(_number(value) is not None for value in values) > len(values):
            numeric_columns += 1
            if (number := _number(cell)) is not None:
                numbers.append(number)
        elif cell:
            repeats.append(cell in values)
    if repeats and all(repeats) and len(numbers) == numeric_columns and len(cells) > 1:
        return True
    # Numbers may name columns, as years do, but then they are whole and rise in equal steps.
    steps = np.unique(np.diff(numbers))
    is_series = len(steps) == 1 and steps[0] > 0 and not np.any(np.mod(numbers, 1))
    return 2 * len(numbers) > numeric_columns and not is_series and numbers != [0]


def _number(cell: str) -> float | None:
    number = to_number(cell.replace(",", "."))
    return number if number is not None and math.isfinite(number) else None


def _checked_names(header: Record, sample: list[Record], source: str) -> list[str]:
    names: list[str] = without_guards(pa.array(header.cells, pa.string())).to_pylist()
    rows = [row.cells for row in sample if row.line > header.line]
    if len(rows) > 1 and all(len(row) == len(names) + 1 for row in rows):
        if not any(row[-1] for row in rows):  # every row ends in a separator
            names = [*names, ""]
        elif [row[0] for row in rows] == [str(n) for n in range(1, len(rows) + 1)]:
            names = ["", *names]  # R leaves out the name of its row numbers
    try:
        limits.check_attributes(len(names))
    except ClcentroidError as error:
        raise located(source, header.line, error) from None
    first_places: dict[str, int] = {}
    for index, name in enumerate(names):
        if name and first_places.setdefault(name, index) != index:
            cause = f"column {index + 1} needs a name of its own, as {quoted(name)} is taken"
            raise located(source, header.line, cause)
    return names
