"""Converting the text of a CSV column to its type."""

import contextlib
import unicodedata
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.arrays import Ints
from clcentroid.data.columns.attribute import Attribute, Column, missing_column
from clcentroid.data.columns.dates import MILLISECOND_FORMAT
from clcentroid.data.columns.values import TextArray, map_distinct, parse_value, spread, to_number
from clcentroid.data.formats.csv.writer import without_guards
from clcentroid.data.interop.frames import nominal_column
from clcentroid.errors import ClcentroidError, located, quoted

BLANK = ("", "?")
MISSING = (*BLANK, "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N")
# These could be labels, but not numbers.
NO_NUMBER = (
    *MISSING,
    *("-", "--", "–", "—", ".", "na", "n.a.", "N.A.", "NaT", "None", "none", "nil", "missing"),
    *("Missing", "unknown", "Unknown", "#DIV/0!", "#VALUE!", "#NUM!", "#NULL!"),
)
THOUSANDS = {".": r"[,'’\pZ]", ",": r"[.'’\pZ]"}

Kind = Literal["numeric", "nominal", "date", "string", "undecided"]


@dataclass
class ColumnReader:
    name: str
    source: str
    kind: Kind = "undecided"  # until a value shows
    missing: tuple[str, ...] = MISSING  # in a nominal column
    known: Attribute | None = None  # the model's
    decimal: str | None = None
    point_is_ambiguous: bool = False  # whether "1.250" needs proof, as "1,250" always does

    def read(self, texts: TextArray, lines: Ints) -> tuple[Attribute, Column]:
        if self.kind == "nominal":
            return nominal_column(self.name, _labels(nulled(texts, self.missing)))
        if self.kind == "string":
            labels = _labels(nulled(texts, BLANK))
            return Attribute(self.name, "string"), labels.to_numpy(zero_copy_only=False)
        texts = nulled(texts, NO_NUMBER)
        if self.kind == "date":
            attribute = self.known or Attribute(self.name, "date", date_format=MILLISECOND_FORMAT)
            return attribute, self._dates(attribute, texts, lines)
        return Attribute(self.name), self._numbers(texts, lines)

    def _numbers(self, texts: TextArray, lines: Ints) -> Column:
        if self.decimal is None and self.point_is_ambiguous:
            ambiguous = pc.match_substring_regex(texts, r"^[-+]?[1-9]\d{0,2}\.\d{3}$")
            if (row := pc.index(ambiguous, True).as_py()) >= 0:
                raise located(self.source, lines[row], self._refusal(texts[row].as_py()))
        if self.decimal != "," and (numbers := as_floats(texts)) is not None:
            return numbers
        plain = _plain_numbers(texts, self.decimal)
        if (numbers := as_floats(plain)) is not None:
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
        is_iso = attribute.date_format == MILLISECOND_FORMAT
        if is_iso and (moments := _as_moments(texts)) is not None:
            return moments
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


def nulled(texts: TextArray, missing: tuple[str, ...]) -> TextArray:
    is_missing = pc.is_in(texts, pa.array(missing, pa.string()))
    return pc.if_else(is_missing, None, texts) if is_missing.true_count else texts


def _labels(texts: TextArray) -> TextArray:
    """Accents can be written in two ways that look the same."""
    texts = without_guards(texts)
    if pc.all(pc.string_is_ascii(texts)).as_py() in (True, None):
        return texts
    return map_distinct(partial(unicodedata.normalize, "NFC"), texts)


def _plain_numbers(texts: TextArray, decimal: str | None) -> TextArray:
    """Without thousands marks, and with a decimal point. Whatever is not a number stays wrong."""
    texts = pc.replace_substring(texts, "−", "-")
    marks = THOUSANDS[decimal] if decimal else r"['’\pZ]"
    is_grouped = pc.match_substring_regex(
        texts, rf"^[-+]?[1-9]\d{{0,2}}({marks}\d{{3}})+(\{decimal or '.'}\d*)?$"
    )
    if pc.any(is_grouped).as_py():
        texts = pc.if_else(is_grouped, pc.replace_substring_regex(texts, marks, ""), texts)
    if decimal != ",":
        return texts
    wrong = pa.scalar("not a number")
    return pc.if_else(pc.match_substring(texts, "."), wrong, pc.replace_substring(texts, ",", "."))


def as_floats(texts: TextArray) -> Column | None:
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
