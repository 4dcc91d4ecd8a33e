"""The text of the columns that a command copies to its output.

A table holds values, and so forgets that 7 was written 007, or 1.5 was 1,50. While a reader makes
the table, it leaves those texts here.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.data.columns.attribute import Attribute, Column, Pair, is_missing
from clcentroid.data.columns.dates import MILLISECOND_FORMAT, date_pattern
from clcentroid.data.columns.values import TextArray, format_column, having, spread
from clcentroid.data.interop.frames import nominal_column
from clcentroid.data.table.instances import Instances, Rows
from clcentroid.data.table.names import attribute_range
from clcentroid.data.table.sparse import is_sparse, replaced
from clcentroid.errors import ClcentroidError

PLAIN_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_IDENTIFIER = r"^(0\d+|-?\d{16,})$"  # which would not read back from a numeric attribute
_DAYS = "yyyy-MM-dd", "yyyy/MM/dd", "d/M/yyyy", "M/d/yyyy", "d.M.yyyy", "d-M-yyyy", "M-d-yyyy"
_NAMED_DAYS = "d MMM yyyy", "d-MMM-yyyy", "MMM d, yyyy"
_CLOCKS = "", " H:mm", " H:mm:ss", " H:mm:ss.SSS", "'T'HH:mm:ss", " h:mm a", " h:mm:ss a"
_DATE_FORMATS = *map("".join, product(_DAYS + _NAMED_DAYS, _CLOCKS)), MILLISECOND_FORMAT
_FEW_SPARSE = 64  # more columns of text would undo what sparse rows save


@dataclass(frozen=True)
class Verbatim(Attribute):
    """A string that is written just as it was read. ARFF may declare it as another type."""

    declared: Attribute | None = None


class CopiedColumns:
    """Of the attributes in the range `wanted`.

    With `ignored`, the output is to be trained on, so all but that range must keep their types.
    """

    def __init__(self, wanted: str, ignored: str | None = None) -> None:
        self._wanted, self._untyped = wanted, wanted if ignored is None else ignored
        self.is_of_arff = False
        self.blocks: list[tuple[int, Mapping[int, TextArray]]] = []  # with their numbers of rows
        self._declared: dict[int, Attribute] = {}  # in ARFF, by the rows so far

    def places(self, table: Instances) -> list[int]:
        """The columns whose texts a reader must `add`."""
        wanted, most = (self._untyped, _FEW_SPARSE) if is_sparse(table) else (self._wanted, None)
        return attribute_range(wanted, table.attribute_names(), table.source)[:most]

    def add(self, rows: int, texts: Mapping[int, TextArray]) -> None:
        """Where a text is null or absent, the table's value stands."""
        # Copies, as a slice would keep the text of all the columns.
        self.blocks.append((rows, {i: pa.concat_arrays([own]) for i, own in texts.items()}))

    def as_csv(self, data: Instances, rows: Rows = slice(None)) -> Instances:
        """`data`, the rows read since the last call, with their texts in place of their values."""
        data, texts = self._taken(data, rows)
        return replaced(data, {i: _verbatim(data.attributes[i], texts[i]) for i in texts})

    def as_arff(self, data: Instances, rows: Rows = slice(None)) -> Instances:
        """Likewise, but each keeps its type if ARFF can read its texts as that."""
        data, texts = self._taken(data, rows)
        free = set(attribute_range(self._untyped, data.attribute_names(), data.source))
        return replaced(data, {i: self._in_arff(data, i, texts[i], i in free) for i in texts})

    def as_listed(self, data: Instances) -> Instances:
        """For Weka's listing, which shows ARFF's values as Weka does, apart from identifiers."""
        table = self.as_arff(data)
        declared = (own.declared if isinstance(own, Verbatim) else None for own in table.attributes)
        places = [i for i, own in enumerate(declared) if self.is_of_arff and own and own.is_numeric]
        return replaced(table, {i: (data.attributes[i], data.columns[i]) for i in places})

    def _taken(self, data: Instances, rows: Rows) -> tuple[Instances, dict[int, TextArray]]:
        blocks, self.blocks = self.blocks, []
        positions, data, taken = np.arange(len(data))[rows], data[rows], {}
        for place in sorted({place for _, texts in blocks for place in texts}):
            pieces = [texts.get(place, pa.nulls(count, pa.string())) for count, texts in blocks]
            own = pa.chunked_array(pieces, pa.string()).take(positions).combine_chunks()
            if own.null_count:
                own = pc.coalesce(own, format_column(data.attributes[place], data.columns[place]))
            taken[place] = own
        return data, taken

    def _in_arff(self, data: Instances, place: int, texts: TextArray, may_be_string: bool) -> Pair:
        attribute, column = unchanged = data.attributes[place], data.columns[place]
        texts = pc.if_else(is_missing(column), None, texts)
        if attribute.is_nominal:
            is_same = {*texts.unique().to_pylist()} <= {*attribute.values, None}
            is_kept = is_same or place == data.class_index
            return unchanged if is_kept else nominal_column(attribute.name, texts)
        if texts.null_count == len(texts) or not attribute.is_numeric:
            return unchanged if attribute.is_numeric else _verbatim(attribute, texts)
        declared = _declaration(attribute, column, texts)
        if not may_be_string:
            return _verbatim(attribute, texts, declared) if declared else unchanged
        is_identifier = len(having(texts, _IDENTIFIER)) > 0
        if not declared or is_identifier or self._declared.setdefault(place, declared) != declared:
            self._declared[place] = Attribute(attribute.name, "string")
        return _verbatim(attribute, texts, self._declared[place])


def _declaration(attribute: Attribute, column: Column, texts: TextArray) -> Attribute | None:
    """Under which ARFF reads the texts as the values in `column`."""
    if attribute.type == "numeric":
        is_plain = not pc.match_substring_regex(texts, f"^{PLAIN_NUMBER}$").false_count
        # With a decimal comma, 1.250 is not what ARFF takes it for.
        is_same = is_plain and np.allclose(texts.cast(pa.float64()), column, 1e-6, 0, True)
        return Attribute(attribute.name) if is_same else None
    distinct = (encoded := texts.dictionary_encode()).dictionary.to_pylist()
    for form in *_DATE_FORMATS, attribute.date_format:
        with suppress(ClcentroidError):
            moments = np.array([*map(date_pattern(form).parse, distinct), np.nan])
            if np.array_equal(spread(moments, encoded), column, equal_nan=True):
                return replace(attribute, date_format=form)
    return None


def _verbatim(attribute: Attribute, texts: TextArray, declared: Attribute | None = None) -> Pair:
    return Verbatim(attribute.name, "string", declared=declared), np.asarray(texts)
