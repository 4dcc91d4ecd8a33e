"""Finding the table in a CSV file: its separator, its header row and its cells as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from clcentroid.data.values import TextArray, to_number
from clcentroid.errors import ClcentroidError, located, quoted

Record = tuple[int, list[str]]  # the line on which a row ends, and its cells

_SEPARATORS = "\t;|,"  # between equals the comma loses, as it may be a decimal mark
_SAMPLE_ROWS = 100
_NOT_A_HEADER = re.compile(r"#\s.*|sep=.?|```\w*")


class Sheet:
    """Titles above the header, empty rows and empty unnamed columns are left out."""

    def __init__(self, text: str, source: str) -> None:
        self.source = source
        self._text = text.removesuffix("```\n") if text.startswith("```") else text
        shapes = {separator: self._shape(separator) for separator in _SEPARATORS}
        self.separator = max(shapes, key=lambda separator: shapes[separator][0])
        self._width = shapes[self.separator][1]
        self._header_line, header = self._find_header()

        names = [cell.strip() for cell in header]
        cells = self._cells()
        kept = [
            i for i, name in enumerate(names) if name or pc.any(pc.not_equal(cells[i], "")).as_py()
        ]
        self.names, self.columns = [names[i] for i in kept], [cells[i] for i in kept]
        if any("." in name and to_number(name) is not None for name in self.names):
            raise located(
                source, self._header_line, "the first row must name the columns, but holds numbers"
            )
        counts = Counter(self.names)
        for index in reversed(kept):
            if not names[index] or counts[names[index]] > 1:
                raise located(
                    source, self._header_line, f"column {index + 1} needs a name of its own"
                )

    def line_of(self, row: int) -> int:
        return next(islice(self._body(), row, None))[0]

    def _shape(self, separator: str) -> tuple[int, int]:
        """How many of the first rows share their commonest number of cells, and that number."""
        try:
            widths = Counter(
                len(cells) for _, cells in islice(self._records(separator), _SAMPLE_ROWS)
            )
        except ClcentroidError:
            return -1, 1
        if not widths:
            raise ClcentroidError(f"{self.source} is empty")
        width, count = widths.most_common(1)[0]
        return count * (width > 1), width

    def _find_header(self) -> Record:
        for line, cells in self._records(self.separator):
            is_title = self._width > 1 and not "".join(cells[1:]).strip()
            is_note = _NOT_A_HEADER.fullmatch(cells[0].strip()) and len(cells) != self._width
            if not (is_title or is_note):
                self._width = len(cells)
                return line, cells
        raise ClcentroidError(f"{self.source} has no row that names the columns")

    def _cells(self) -> list[TextArray]:
        keys = [str(index) for index in range(self._width)]

        def skip_if_blank(row: Any) -> str:
            return "error" if row.text.strip(f" \t{self.separator}") else "skip"

        body = "".join(self._text.split("\n", self._header_line)[self._header_line :])
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(f"{body}\n".encode()),
                pyarrow.csv.ReadOptions(column_names=keys, use_threads=False),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=True,
                    invalid_row_handler=skip_if_blank,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
            )
        except pa.ArrowInvalid as error:
            for line, cells in self._body():
                if len(cells) != self._width:
                    cause = f"the row has {len(cells)} values for {self._width} columns"
                    raise located(self.source, line, cause) from None
            raise ClcentroidError(f"{self.source}: {quoted(str(error))}") from error
        columns = [pc.utf8_trim_whitespace(column.combine_chunks()) for column in table.columns]
        is_filled = pc.not_equal(pc.binary_join_element_wise(*columns, ""), "")
        return [column.filter(is_filled) for column in columns]

    def _body(self) -> Iterator[Record]:
        return (record for record in self._records(self.separator) if record[0] > self._header_line)

    def _records(self, separator: str) -> Iterator[Record]:
        """The rows that are not empty. Slow, so only for the first few and for placing an error."""
        reader = csv.reader(io.StringIO(self._text), delimiter=separator)
        try:
            yield from ((reader.line_num, cells) for cells in reader if "".join(cells).strip())
        except csv.Error as error:
            raise located(self.source, reader.line_num, error) from None
