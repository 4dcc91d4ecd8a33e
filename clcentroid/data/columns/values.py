"""Values to text and back, the same for every file format."""

import math
import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.data.columns.attribute import Attribute, Column, is_missing, labels_of
from clcentroid.data.columns.dates import date_pattern
from clcentroid.errors import ClcentroidError, listed, quoted, suggestion

TextArray = Any  # a pyarrow array of strings, null where a value is missing

# Narrower than float(), which takes "1_000" and other scripts' digits. Java may append d or f.
_NUMBER = re.compile(
    r"\s*(?:([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?)[df]?|([+-]?(?:inf|infinity|nan)))\s*",
    re.ASCII | re.IGNORECASE,
)
_NEEDS_QUOTES = re.compile(r"""[\x00-\x20,{}%'"\\]|^\??$""")
_ESCAPED = str.maketrans(
    {"\n": r"\n", "\r": r"\r", "\t": r"\t", "\\": r"\\", "'": r"\'", '"': r"\"", "%": r"\%"}
)

BLANK = frozenset({"", "?"})
MISSING = BLANK | {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N"}
_ALSO_LABELS = (
    *("-", "--", "–", "—", ".", "n.a.", "NaT", "none", "nil", "missing", "unknown", "#DIV/0!"),
    *("#VALUE!", "#NUM!", "#NULL!", "#REF!", "#NAME?", "0000-00-00", "0000-00-00 00:00:00"),
)
NO_NUMBER = frozenset(
    case(word)
    for word in (*MISSING, *_ALSO_LABELS)
    for case in (str, str.lower, str.upper, str.capitalize)
)
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)


def to_number(text: str) -> float | None:
    """The number that `text` spells, or None."""
    return float(match[1] or match[2]) if (match := _NUMBER.fullmatch(text)) else None


def parse_value(attribute: Attribute, text: str) -> float | int | str:
    """The stored form of one value that is not missing."""
    if attribute.is_nominal:
        if text not in attribute.codes:
            cause = f"{quoted(text)} is not a declared label of {quoted(attribute.name)}"
            hint, labels = suggestion(text, attribute.values), listed(attribute.values) or "none"
            raise ClcentroidError(f"{cause}{hint}; declared: {labels}")
        return attribute.codes[text]
    if attribute.type == "date":
        return date_pattern(attribute.date_format).parse(text)
    if attribute.type != "numeric":
        return text
    if (number := to_number(text)) is None:
        raise ClcentroidError(f"{quoted(attribute.name)} needs a number, not {quoted(text)}")
    return number


def spread(values: Column, encoded: Any) -> Column:
    """For each row of a dictionary array, its entry in `values`; for a null, the last."""
    if (indices := encoded.indices).null_count:
        indices = indices.cast(pa.int32()).fill_null(-1)
    return values.take(np.asarray(indices))


def map_distinct(function: Callable[[str], str], texts: TextArray) -> TextArray:
    """`function` of every text, called once for each distinct one."""
    distinct = (encoded := texts.dictionary_encode()).dictionary.to_pylist()
    return pa.array(map(function, distinct), pa.string()).take(encoded.indices)


def having(texts: TextArray, pattern: str) -> TextArray:
    """Those in which the regular expression is found."""
    return texts.filter(pc.match_substring_regex(texts, pattern))


def format_column(attribute: Attribute, column: Column) -> TextArray:
    """Plain text for each value; numbers get the shortest form that reads back exactly."""
    if attribute.type == "numeric":
        return pa.array(column, from_pandas=True).cast(pa.string())
    if attribute.is_nominal:
        return pa.array(labels_of(attribute, column), pa.string())
    if attribute.type == "date":
        moments, positions = np.unique(np.nan_to_num(column), return_inverse=True)
        texts = np.array(list(map(date_pattern(attribute.date_format).format, moments)), object)
        return pa.array(texts[positions], pa.string(), mask=is_missing(column))
    if attribute.type == "relational":
        return pa.array(map(_bag_text, column), pa.string())
    return pa.array(column, pa.string())


def quote(text: str) -> str:
    """`text` as one ARFF token, quoted where Weka would quote it."""
    return f"'{escape(text)}'" if _NEEDS_QUOTES.search(text) else text


def escape(text: str) -> str:
    return text.translate(_ESCAPED)


def arff_rows(fields: list[TextArray], weights: Column) -> TextArray:
    """Each row's fields joined by commas, and then its weight unless that is 1."""
    if (weights != 1).any():
        texts = pa.array(weights, mask=weights == 1).cast(pa.string())
        fields = [*fields, pc.binary_join_element_wise("{", texts, "}", "")]
    return pc.binary_join_element_wise(*fields, ",", null_handling="skip")


def arff_fields(attribute: Attribute, column: Column) -> TextArray:
    texts = format_column(attribute, column)
    if attribute.type != "numeric":
        texts = map_distinct(quote, texts)
    elif np.isinf(column).any():
        texts = pc.replace_substring(texts, "inf", "Infinity")  # the only spelling Java reads
    return texts.fill_null("?")


def _bag_text(bag: Any) -> str | None:
    """A relational value is a table, which is written as ARFF rows in any file."""
    if bag is None:
        return None
    fields = list(map(arff_fields, bag.attributes, bag.columns))
    return "\n".join(arff_rows(fields, bag.weights).to_pylist())


def nulled(texts: TextArray, missing: frozenset[str]) -> TextArray:
    is_null = pc.is_in(texts, _as_array(missing))
    return pc.if_else(is_null, None, texts) if is_null.true_count else texts


def bare_values(texts: TextArray) -> TextArray:
    """Text that should be numbers or dates, without padding, and null where it has no value."""
    return nulled(pc.utf8_trim_whitespace(texts.cast(pa.string())), NO_NUMBER)


@lru_cache(maxsize=64)
def _as_array(words: frozenset[str]) -> TextArray:
    return pa.array(words, pa.string())


def trimmed(value: float, decimals: int) -> str:
    """At most `decimals` places, without trailing zeros."""
    if not math.isfinite(value):
        return java_text(value)
    text = f"{_rounded(Decimal(value), decimals):f}"
    return text.rstrip("0").removesuffix(".") if decimals else text


def aligned(value: float, width: int, decimals: int) -> str:
    """`trimmed`, padded so that the points of a column line up."""
    whole, point, fraction = (text := trimmed(value, decimals)).partition(".")
    after = decimals + 1 if decimals else 0
    if len(whole) > width - after:
        return text
    return whole.rjust(width - after) + (point + fraction).ljust(after)


def fixed(value: float, decimals: int) -> str:
    """Exactly `decimals` places, rounded from the shortest decimal form; `?` if undefined."""
    return "?" if math.isnan(value) else f"{_rounded(Decimal(repr(float(value))), decimals):f}"


def java_text(value: float) -> str:
    """What Java's Double.toString gives."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(float(value))
    digits, _, exponent = f"{Decimal(repr(float(value))).normalize():E}".partition("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"


def _rounded(value: Decimal, decimals: int) -> Decimal:
    return _EXACT.quantize(value, Decimal(1).scaleb(-decimals))
