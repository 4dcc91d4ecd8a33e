"""Reading CSV and TSV files that have a header row."""

import csv
import io
from collections.abc import Iterator, Mapping
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from clcentroid.data.attribute import Attribute, Column, missing_column
from clcentroid.data.frames import is_whole, nominal_column
from clcentroid.data.instances import Instances, find_attribute
from clcentroid.data.values import parse_value, to_number
from clcentroid.errors import ClcentroidError, located, quoted

_SEPARATORS = "\t;,|"
_MISSING = ["", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
_NUMBER_LIKE = r"^[^\pL\d]*\d[^\pL]*$"


def read_csv(
    stream: TextIO, source: str, class_attribute: str | int | None, known: Mapping[str, Attribute]
) -> Instances:
    """Columns named in `known` are read as those attributes; the others' types are inferred."""
    sheet = _Sheet(stream.read(), source)
    names = sheet.names
    class_index = (
        None if class_attribute is None else find_attribute(names, class_attribute, source)
    )
    pairs = [
        sheet.column(index, known.get(name), is_class=index == class_index)
        for index, name in enumerate(names)
    ]
    return Instances(*zip(*pairs, strict=True), class_index=class_index)


class _Sheet:
    def __init__(self, text: str, source: str) -> None:
        self.text, self.source = text, source
        if not text.strip():
            raise ClcentroidError(f"{source} is empty")
        self.separator = max(_SEPARATORS, key=text.lstrip("\n").partition("\n")[0].count)
        line, cells = next(self._records())
        self.names = [cell.strip() for cell in cells]
        if any("." in name and to_number(name) is not None for name in self.names):
            raise located(source, line, "the first row must name the columns, but holds numbers")
        for index, name in enumerate(self.names):
            if not name or name in self.names[:index]:
                raise located(source, line, f"column {index + 1} needs a name of its own")
        self.cells = self._cells()

    def column(
        self, index: int, known: Attribute | None, is_class: bool
    ) -> tuple[Attribute, Column]:
        name = self.names[index]
        texts = pc.utf8_trim_whitespace(self.cells[index].combine_chunks())
        missing = [word for word in _MISSING if not (known and word in known.codes)]
        texts = pc.if_else(pc.is_in(texts, pa.array(missing)), None, texts)
        if known is None:
            numeric = pc.mean(pc.match_substring_regex(texts, _NUMBER_LIKE)).as_py()
            known = Attribute(name, "numeric" if numeric is None or numeric > 0.5 else "nominal")
        if known.is_numeric:
            numbers = self._numbers(known, texts)
            if not (is_class and is_whole(numbers)):
                return known, numbers
        return nominal_column(name, texts)

    def _numbers(self, attribute: Attribute, texts: Any) -> Column:
        if attribute.type == "numeric":
            try:
                return np.asarray(texts.cast(pa.float64()).to_numpy(zero_copy_only=False))
            except pa.ArrowInvalid:
                pass
        encoded = texts.dictionary_encode()
        values = missing_column(attribute, len(encoded.dictionary) + 1)
        for position, text in enumerate(encoded.dictionary.to_pylist()):
            try:
                values[position] = parse_value(attribute, text)
            except ClcentroidError as error:
                line = list(self._records())[texts.index(text).as_py() + 1][0]
                raise located(self.source, line, error) from None
        column: Column = values[encoded.indices.fill_null(-1).to_numpy()]
        return column

    def _cells(self) -> Any:
        keys = [str(index) for index in range(len(self.names))]
        try:
            return pyarrow.csv.read_csv(
                pa.py_buffer(self.text.encode()),
                pyarrow.csv.ReadOptions(column_names=keys),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
            )[1:]
        except pa.ArrowInvalid as error:
            for line, cells in self._records():
                if len(cells) != len(keys):
                    cause = f"the row has {len(cells)} values for {len(keys)} columns"
                    raise located(self.source, line, cause) from None
            raise ClcentroidError(f"{self.source}: {quoted(str(error))}") from error

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each row with its line: slow, so only for the header and for placing an error."""
        reader = csv.reader(io.StringIO(self.text), delimiter=self.separator)
        try:
            yield from ((reader.line_num, cells) for cells in reader if cells)
        except csv.Error as error:
            raise located(self.source, reader.line_num, error) from None
