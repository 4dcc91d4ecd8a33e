"""Converting the text of a CSV column to its type."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.arrays import Ints
from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.columns.dates import MILLISECOND_FORMAT
from clcentroid.data.columns.numbers import as_floats, plain_numbers, with_point, without_unit
from clcentroid.data.columns.spelled_dates import DateError, are_mostly_dates, parse_dates
from clcentroid.data.columns.spellings import number_in
from clcentroid.data.columns.values import (
    BLANK,
    MISSING,
    NO_NUMBER,
    TextArray,
    map_distinct,
    nulled,
    spread,
    to_number,
)
from clcentroid.data.interop.frames import nominal_column
from clcentroid.data.io.csv.cells import Cells, Stack
from clcentroid.data.io.csv.writer import without_guards
from clcentroid.errors import listed, located, log, quoted

_PERCENT_NAME = re.compile("%|pct|percent", re.IGNORECASE)
_AMBIGUOUS = r"^[^\d.]*[1-9]\d{0,2}\.\d{3}\D*$"

Kind = Literal["numeric", "nominal", "date", "string", "undecided"]


@dataclass
class ColumnReader:
    name: str
    source: str
    is_class: bool = False
    kind: Kind = "undecided"  # until a value shows
    missing: frozenset[str] = MISSING  # in a nominal column
    known: Attribute | None = None  # the model's
    is_guessed: bool = False  # whether its values decided the kind
    decimal: str | None = None
    point_is_ambiguous: bool = False  # whether "1.250" needs proof, as "1,250" always does
    date_order: str | None = None
    unit: str | None = None  # once a value has shown one
    is_plain: bool = True  # whether its numbers have had nothing but digits and a decimal mark

    def read(self, texts: TextArray, lines: Ints) -> tuple[Attribute, Column]:
        """Numbers or dates."""
        texts = nulled(texts, NO_NUMBER)
        if self.kind == "date":
            return self._dates(texts, lines)
        numbers = self._numbers(texts, lines)
        return Attribute(self.name, spelling=self.unit), numbers

    def take_as_labels(self, codes: list[str]) -> None:
        self.kind = "nominal"
        log.warning(
            "%s: %s has %s among its numbers, so all its values are taken for labels",
            *(self.source, quoted(self.name), listed(codes, 3)),
        )

    def _dates(self, texts: TextArray, lines: Ints) -> tuple[Attribute, Column]:
        own = Attribute(self.name, "date", (), MILLISECOND_FORMAT, spelling=self.date_order)
        attribute = replace(self.known, name=self.name) if self.known else own
        try:
            return attribute, parse_dates(texts, attribute, self.date_order)
        except DateError as error:
            cause = f"{quoted(self.name)}: {error}"
            if self.is_guessed and "--date-order" not in cause:
                cause += "; correct it, or give --nominal or --ignore for this column"
            raise located(self.source, lines[error.row], cause) from None

    def _numbers(self, texts: TextArray, lines: Ints) -> Column:
        if self.decimal is None and self.point_is_ambiguous:
            ambiguous = pc.match_substring_regex(texts, _AMBIGUOUS)
            if (row := pc.index(ambiguous, True).as_py()) >= 0:
                raise located(self.source, lines[row], self._refusal(texts[row].as_py()))
        if self.is_plain and (numbers := as_floats(with_point(texts, self.decimal))) is not None:
            return numbers
        self.is_plain = False  # a cast that fails is slow
        bare, unit = without_unit(texts)
        if unit not in (None, self.unit):
            row = pc.index(pc.not_equal(texts, "0"), True).as_py()
            self._take_unit(str(unit), texts[row].as_py(), lines[row])
        plain = plain_numbers(bare, self.decimal)
        if (numbers := as_floats(plain)) is not None:
            return numbers
        encoded = plain.dictionary_encode()
        # In CSV, "3d" is a code and not Java's way to write a double.
        number = number_in if self.known else to_number
        values = [
            None if re.fullmatch(r".*[\d.][dDfF]", text) else number(text)
            for text in encoded.dictionary.to_pylist()
        ]
        if None in values:
            row = pc.index(encoded.indices, values.index(None)).as_py()
            raise located(self.source, lines[row], self._refusal(texts[row].as_py()))
        return spread(np.array([*values, np.nan]), encoded)

    def _take_unit(self, unit: str, text: str, line: int) -> None:
        name, expected = quoted(self.name), self.unit or (self.known and self.known.spelling)
        if expected not in (None, unit):
            raise located(self.source, line, f"{name} is in {expected}, but has {quoted(text)}")
        if self.known and not expected:
            if unit == "%" and not _PERCENT_NAME.search(self.name):
                cause = (
                    f"{name} had no % in training, so {quoted(text)} may mean that number or a "
                    "hundredth of it; write it as in training"
                )
                raise located(self.source, line, cause)
            log.warning(
                "%s: %s had no unit in training, so the %s in %s is passed over",
                *(self.source, name, unit, quoted(text)),
            )
        self.unit = unit

    def _refusal(self, text: str) -> str:
        cause = f"{quoted(self.name)} needs a number, not {quoted(text)}"
        bare, unit = without_unit(pa.array([text]))
        if unit != self.unit and unit and not self.point_is_ambiguous:
            return f"{cause}; a unit must be the same on every value of a column"
        if re.fullmatch(r"[-+(]?\d*([.,]\d+)+[-)]?", bare[0].as_py()):
            return f"{cause}; say which mark is the decimal one, with --decimal . or --decimal ,"
        if self.known and are_mostly_dates(pa.array([text])):
            return f"{cause}; the model was trained on numbers in this column, and not on dates"
        if self.known:
            return cause
        return f"{cause}; correct it, or give --nominal or --ignore for this column"


def read_alike(
    readers: Mapping[int, ColumnReader], cells: Cells
) -> Iterator[tuple[int, tuple[Attribute, Column]]]:
    """Labels, strings and plain numbers, many columns at once. The rest are left to `read`."""
    groups = defaultdict(list)
    for index, own in readers.items():
        if own.kind in ("nominal", "string") or (own.kind != "date" and own.is_plain):
            groups[own.kind, own.missing, own.decimal, own.point_is_ambiguous].append(index)
    for (kind, missing, decimal, point_is_ambiguous), indices in groups.items():
        stack = Stack([cells.columns[index] for index in indices])
        names = [readers[index].name for index in indices]
        if kind == "nominal":
            labels = stack.split(_labels(nulled(stack.texts, missing)))
            yield from zip(indices, map(nominal_column, names, labels), strict=True)
            continue
        if kind == "string":
            values = _labels(nulled(stack.texts, BLANK)).to_numpy(zero_copy_only=False)
        elif decimal is None and point_is_ambiguous and stack.has(_AMBIGUOUS).any():
            continue
        else:
            values = as_floats(with_point(nulled(stack.texts, NO_NUMBER), decimal))
        if values is not None:
            attributes = (Attribute(n, "string" if kind == "string" else "numeric") for n in names)
            yield from zip(indices, zip(attributes, stack.split(values), strict=True), strict=True)


def _labels(texts: TextArray) -> TextArray:
    """Accents can be written in two ways that look the same."""
    texts = without_guards(texts)
    if pc.all(pc.string_is_ascii(texts)).as_py() in (True, None):
        return texts
    return map_distinct(partial(unicodedata.normalize, "NFC"), texts)
