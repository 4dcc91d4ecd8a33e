"""The text of the columns that a command copies to its output.

A table holds values, and so forgets that 7 was written 007, or 1.5 was 1,50. While a reader makes
the table, it leaves those texts here.
"""

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.data.columns.attribute import Attribute, Column, Verbatim, is_missing
from clcentroid.data.columns.dates import MILLISECOND_FORMAT, date_pattern
from clcentroid.data.columns.values import TextArray, format_column, having, spread
from clcentroid.data.interop.frames import nominal_column
from clcentroid.data.table.instances import Instances, Rows
from clcentroid.data.table.names import attribute_range
from clcentroid.data.table.sparse import is_sparse, rebuilt
from clcentroid.errors import ClcentroidError

_PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_IDENTIFIER = r"^(0\d+|-?\d{16,})$"  # which would not read back from a numeric attribute
_DAYS = (
    "yyyy-MM-dd", "yyyy/MM/dd", "d/M/yyyy", "M/d/yyyy", "d.M.yyyy", "d-M-yyyy", "M-d-yyyy",
    "d MMM yyyy", "d-MMM-yyyy", "MMM d, yyyy",
)  # fmt: skip
_CLOCKS = ("", " H:mm", " H:mm:ss", " H:mm:ss.SSS", "'T'HH:mm:ss", " h:mm a", " h:mm:ss a")
_FEW_SPARSE = 64  # more columns of text would undo what sparse rows save


class CopiedColumns:
    """Of the attributes in the range `wanted`.

    With `ignored`, the output is to be trained on, so all but that range must keep their types.
    """

    def __init__(self, wanted: str, ignored: str | None = None) -> None:
        self._wanted, self._untyped = wanted, wanted if ignored is None else ignored
        self.is_of_arff = False
        self.clear()

    def clear(self) -> None:
        self._blocks: list[tuple[int, Mapping[int, TextArray]]] = []
        self._declared: dict[int, Attribute] = {}  # in ARFF, by the rows so far

    def places(self, table: Instances, source: str) -> list[int]:
        """The columns whose texts a reader must `add`."""
        if is_sparse(table):
            return attribute_range(self._untyped, table.attribute_names(), source)[:_FEW_SPARSE]
        return attribute_range(self._wanted, table.attribute_names(), source)

    def add(self, rows: int, texts: Mapping[int, TextArray]) -> None:
        """Where a text is null or absent, the table's value stands."""
        # Copies, as a slice would keep the text of all the columns.
        self._blocks.append((rows, {i: pa.concat_arrays([own]) for i, own in texts.items()}))

    def as_csv(self, data: Instances, rows: Rows = slice(None)) -> Instances:
        """`data`, the rows read since the last call, with their texts in place of their values."""
        data, texts = self._taken(data, rows)
        return _replaced(data, {i: _verbatim(data.attributes[i], texts[i]) for i in texts})

    def as_arff(self, data: Instances, rows: Rows = slice(None)) -> Instances:
        """Likewise, but each keeps its type if ARFF can read its texts as that."""
        data, texts = self._taken(data, rows)
        free = set(attribute_range(self._untyped, data.attribute_names(), data.source))
        return _replaced(data, {i: self._in_arff(data, i, texts[i], i in free) for i in texts})

    def as_listed(self, data: Instances) -> Instances:
        """For Weka's listing, which shows ARFF's values as Weka does, apart from identifiers."""
        table = self.as_arff(data)
        if not self.is_of_arff:
            return table
        declared = (own.declared if isinstance(own, Verbatim) else None for own in table.attributes)
        places = [i for i, own in enumerate(declared) if own and own.is_numeric]
        return _replaced(table, {i: (data.attributes[i], data.columns[i]) for i in places})

    def _taken(self, data: Instances, rows: Rows) -> tuple[Instances, dict[int, TextArray]]:
        blocks, self._blocks = self._blocks, []
        positions, data, taken = np.arange(len(data))[rows], data[rows], {}
        for place in sorted({place for _, texts in blocks for place in texts}):
            pieces = [texts.get(place, pa.nulls(count, pa.string())) for count, texts in blocks]
            texts = pa.chunked_array(pieces, pa.string()).take(positions).combine_chunks()
            if texts.null_count:
                values = format_column(data.attributes[place], data.columns[place])
                texts = pc.coalesce(texts, values)
            taken[place] = texts
        return data, taken

    def _in_arff(
        self, data: Instances, place: int, texts: TextArray, may_be_string: bool
    ) -> tuple[Attribute, Column]:
        attribute, column = data.attributes[place], data.columns[place]
        texts = pc.if_else(is_missing(column), None, texts)
        if attribute.is_nominal:
            is_same = {*texts.unique().to_pylist()} <= {*attribute.values, None}
            is_kept = is_same or place == data.class_index
            return (attribute, column) if is_kept else nominal_column(attribute.name, texts)
        if texts.null_count == len(texts) or not attribute.is_numeric:
            return (attribute, column) if attribute.is_numeric else _verbatim(attribute, texts)
        declared = _declaration(attribute, column, texts)
        if not may_be_string:
            return _verbatim(attribute, texts, declared) if declared else (attribute, column)
        string = Attribute(attribute.name, "string")
        if not declared or len(having(texts, _IDENTIFIER)):
            declared = string
        if self._declared.setdefault(place, declared) != declared:
            self._declared[place] = string
        return _verbatim(attribute, texts, self._declared[place])


def _declaration(attribute: Attribute, column: Column, texts: TextArray) -> Attribute | None:
    """Under which ARFF reads the texts as the values in `column`."""
    if attribute.type == "numeric":
        is_plain = len(having(texts, _PLAIN_NUMBER)) == len(texts) - texts.null_count
        # With a decimal comma, 1.250 is not what ARFF takes it for.
        is_same = is_plain and np.allclose(texts.cast(pa.float64()), column, 1e-6, 0, True)
        return Attribute(attribute.name) if is_same else None
    encoded = texts.dictionary_encode()
    distinct = encoded.dictionary.to_pylist()
    for form in (*map("".join, product(_DAYS, _CLOCKS)), MILLISECOND_FORMAT, attribute.date_format):
        with contextlib.suppress(ClcentroidError):
            moments = np.array([*map(date_pattern(form).parse, distinct), np.nan])
            if np.array_equal(spread(moments, encoded), column, equal_nan=True):
                return replace(attribute, date_format=form)
    return None


def _verbatim(
    attribute: Attribute, texts: TextArray, declared: Attribute | None = None
) -> tuple[Attribute, Column]:
    verbatim = Verbatim(attribute.name, "string", declared=declared)
    return verbatim, texts.to_numpy(zero_copy_only=False)


def _replaced(data: Instances, pairs: Mapping[int, tuple[Attribute, Column]]) -> Instances:
    parts = (pairs.get(index, (own, index)) for index, own in enumerate(data.attributes))
    return rebuilt(data, parts, data.class_index) if pairs else data
