"""Giving a CSV column its type, and converting its text."""

import contextlib
import unicodedata
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.arrays import Ints
from clcentroid.data.columns.attribute import Attribute, Column, missing_column
from clcentroid.data.columns.dates import ISO_DATE, MILLISECOND_FORMAT
from clcentroid.data.columns.values import TextArray, parse_value, spread, to_number
from clcentroid.data.formats.csv.numbers import number_share, plain_numbers, shown_marks
from clcentroid.data.formats.csv.writer import without_guards
from clcentroid.data.interop.frames import nominal_column
from clcentroid.errors import ClcentroidError, located, quoted

BLANK = ("", "?")
MISSING = (*BLANK, "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N")
# These could be labels, but not numbers.
_NO_NUMBER = (
    *MISSING,
    *("-", "--", "–", "—", ".", "na", "n.a.", "N.A.", "NaT", "None", "none", "nil", "missing"),
    *("Missing", "unknown", "Unknown", "#DIV/0!", "#VALUE!", "#NUM!", "#NULL!"),
)
_SAMPLE = 200  # rows that nearly always show the decimal mark

Kind = Literal["numeric", "nominal", "date", "string", "undecided"]


@dataclass
class ColumnReader:
    name: str
    source: str
    kind: Kind = "undecided"  # until a value shows
    missing: tuple[str, ...] = MISSING  # in a nominal column
    known: Attribute | None = None  # the model's
    decimal: str | None = None
    doubts_points: bool = False  # whether "1.250" needs proof, as "1,250" always does

    def decide(self, texts: TextArray) -> None:
        """Settle what these values settle of the type and the decimal mark."""
        if self.kind == "undecided" and len(present := _present(texts)):
            is_date = pc.all(pc.match_substring_regex(present, ISO_DATE)).as_py()
            is_number = _as_floats(present) is not None or number_share(present) > 0.5
            self.kind = "date" if is_date else "numeric" if is_number else "nominal"
        elif self.kind == "undecided" and len(_without(texts, MISSING).drop_null()):
            self.kind = "nominal"
        if self.kind == "numeric" and self.decimal is None:
            marks = shown_marks(texts[:_SAMPLE]) or shown_marks(texts)
            self.decimal = marks.pop() if len(marks) == 1 else None

    def read(self, texts: TextArray, lines: Ints) -> tuple[Attribute, Column]:
        if self.kind == "nominal":
            return nominal_column(self.name, _labels(_without(texts, self.missing)))
        if self.kind == "string":
            labels = _labels(_without(texts, BLANK))
            return Attribute(self.name, "string"), labels.to_numpy(zero_copy_only=False)
        texts = _without(texts, _NO_NUMBER)
        if self.kind == "date":
            attribute = self.known or Attribute(self.name, "date", date_format=MILLISECOND_FORMAT)
            return attribute, self._dates(attribute, texts, lines)
        return Attribute(self.name), self._numbers(texts, lines)

    def _numbers(self, texts: TextArray, lines: Ints) -> Column:
        if self.decimal is None and self.doubts_points:
            doubtful = pc.match_substring_regex(texts, r"^[-+]?[1-9]\d{0,2}\.\d{3}$")
            if (row := pc.index(doubtful, True).as_py()) >= 0:
                raise located(self.source, lines[row], self._refusal(texts[row].as_py()))
        if self.decimal != "," and (numbers := _as_floats(texts)) is not None:
            return numbers
        plain = plain_numbers(texts, self.decimal)
        if (numbers := _as_floats(plain)) is not None:
            return numbers
        encoded = plain.dictionary_encode()
        values = [to_number(text) for text in encoded.dictionary.to_pylist()]
        if None in values:
            row = pc.index(encoded.indices, values.index(None)).as_py()
            raise located(self.source, lines[row], self._refusal(texts[row].as_py()))
        return spread(np.array([*values, np.nan]), encoded)

    def _refusal(self, text: str) -> str:
        cause = f"{quoted(self.name)} needs a number, not {quoted(text)}"
        if to_number(text.replace(",", "").replace(".", "")) is not None:
            return f"{cause}; say which mark is the decimal one, with --decimal . or --decimal ,"
        if self.known:
            return cause
        return f"{cause}; correct it, or give --nominal or --ignore for this column"

    def _dates(self, attribute: Attribute, texts: TextArray, lines: Ints) -> Column:
        """In the model's format, or else in ISO 8601."""
        if (
            attribute.date_format == MILLISECOND_FORMAT
            and (all_iso := _as_moments(texts)) is not None
        ):
            return all_iso
        encoded = texts.dictionary_encode()
        values = missing_column(attribute, len(encoded.dictionary) + 1)
        for position, text in enumerate(encoded.dictionary.to_pylist()):
            try:
                values[position] = parse_value(attribute, text)
            except ClcentroidError as error:
                if (moment := _as_moments(pa.array([text]))) is None:
                    line = lines[texts.index(text).as_py()]
                    raise located(self.source, line, f"{quoted(self.name)}: {error}") from None
                values[position] = moment[0]
        return spread(values, encoded)


def _without(texts: TextArray, missing: tuple[str, ...]) -> TextArray:
    is_missing = pc.is_in(texts, pa.array(missing, pa.string()))
    return pc.if_else(is_missing, None, texts) if is_missing.true_count else texts


def _present(texts: TextArray) -> TextArray:
    return _without(texts, _NO_NUMBER).drop_null()


def _labels(texts: TextArray) -> TextArray:
    """Accents can be written in two ways that look the same."""
    texts = without_guards(texts)
    if pc.all(pc.string_is_ascii(texts)).as_py() in (True, None):
        return texts
    encoded = texts.dictionary_encode()
    composed = [unicodedata.normalize("NFC", text) for text in encoded.dictionary.to_pylist()]
    return pa.array(composed, pa.string()).take(encoded.indices)


def _as_floats(texts: TextArray) -> Column | None:
    try:
        return np.asarray(texts.cast(pa.float64()).to_numpy(zero_copy_only=False))
    except pa.ArrowInvalid:
        return None


def _as_moments(texts: TextArray) -> Column | None:
    for zone in (None, "UTC"):
        with contextlib.suppress(pa.ArrowInvalid):
            ticks = texts.cast(pa.timestamp("us", zone)).cast(pa.int64())
            micro: Column = ticks.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            return micro // 1000
    return None
