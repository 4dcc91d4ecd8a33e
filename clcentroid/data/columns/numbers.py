"""Numbers as spreadsheets format them, and those with more digits than a double holds.

A numeric column has the nearest doubles. What those lack is kept beside it, as remainders, for the
uses in which two numbers must never merge: labels, groups and times.
"""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.columns.values import TextArray, format_column, having, map_distinct

LONG = 2.0**53  # from here on, doubles skip whole numbers
CURRENCY = "[$€£¥₹]"
# A list, as other letters may change the number, like the k in "3.5k", or make it a code.
UNIT = (
    rf"{CURRENCY}|%|°[CF]?|USD|EUR|GBP|CHF|[mkµ]?[gm]|cm|m[lLs]|[lLshVW]|min|lbs?|oz|ft|in|mi|mph"
    "|km/h|k?Hz|kWh?|[kKMGT]B|mmHg|h?Pa|k?cal"
)

_THOUSANDS = {".": r"[,'’\pZ]", ",": r"[.'’\pZ]"}
# Numbers that show their decimal mark: by the digits after it, by those before it, or by having
# the other mark twice.
DECIMAL_PROOFS = {
    mark: rf"^[^\d.,]*(\d*\{mark}(\d\d?|\d{{4,}}|\d+[eE][-+]?\d+)"
    rf"|(0?|\d{{4,}}|\d{{1,3}}({_THOUSANDS[mark]}\d{{3}})+)\{mark}\d+"
    rf"|\d{{1,3}}(\{other}\d{{3}}){{2,}})[^\d.,]*$"
    for mark, other in (".,", ",.")
}
_SAMPLE = 200  # values that nearly always show the decimal mark
_WITH_UNIT = re.compile(rf"[-+(]?({CURRENCY}).*|.*[\d)-]\s?({UNIT})[-)]?")
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {ord("−"): ord("-")}
_LAST_DIGITS = r"^\s*[-+]?\d+(?P<last>\d{15})(?:\.0*)?\s*$"
_MODULUS = 1e15


def parsed_floats(texts: TextArray) -> Column | None:
    try:
        return np.asarray(texts.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def spelled_numbers(texts: TextArray) -> Column | None:
    """With the decimal mark that the texts prove. None unless all of them are numbers."""
    return parsed_floats(plain_numbers(texts, decimal_mark(texts)))


def without_unit(texts: TextArray) -> tuple[TextArray, str | None]:
    """In ASCII digits, and without the unit that all of them but a zero have, if there is one."""
    if pc.string_is_ascii(texts).false_count and len(having(texts, "[！-～−]")):
        texts = map_distinct(lambda text: text.translate(_NARROW), texts)
    if pc.ends_with(texts, "-").true_count:  # as an accountant writes 0
        texts = pc.replace_substring_regex(texts, rf"^{CURRENCY}\pZ*-$", "0")
    others = texts.filter(pc.not_equal(texts, "0"))
    if not (len(others) and (found := _WITH_UNIT.fullmatch(others[0].as_py()))):
        return texts, None
    unit = found[1] or found[2]
    beside = rf"^([-+(]?)\Q{unit}\E\pZ*|([\d)-])\pZ?\Q{unit}\E([-)]?)$"
    if pc.match_substring_regex(others, beside).false_count:
        return texts, None
    return pc.replace_substring_regex(texts, beside, r"\1\2\3", max_replacements=1), unit


def decimal_mark(texts: TextArray) -> str | None:
    """The one that some value proves. "1,250" proves nothing."""
    if len(texts) > _SAMPLE and (early := decimal_mark(texts[:_SAMPLE])):
        return early
    marked = having(texts, "[.,]")
    marks = [mark for mark, proof in DECIMAL_PROOFS.items() if marked and having(marked, proof)]
    return marks[0] if len(marks) == 1 else None


def plain_numbers(texts: TextArray, decimal: str | None) -> TextArray:
    """With a minus in front, no thousands marks and a decimal point. A non-number stays wrong."""
    if pc.ends_with(texts, ")").true_count or pc.ends_with(texts, "-").true_count:
        texts = pc.replace_substring_regex(texts, r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")
    marks = _THOUSANDS[decimal] if decimal else r"['’\pZ]"
    grouped = rf"^[-+]?[1-9]\d{{0,2}}({marks}\d{{3}})+(\{decimal or '.'}\d*)?$"
    if (is_grouped := pc.match_substring_regex(texts, grouped)).true_count:
        texts = pc.if_else(is_grouped, pc.replace_substring_regex(texts, marks, ""), texts)
    return with_point(texts, decimal)


def with_point(texts: TextArray, decimal: str | None) -> TextArray:
    """Beside decimal commas, a point must not pass for one."""
    if decimal != ",":
        return texts
    if (has_point := pc.match_substring(texts, ".")).true_count:
        texts = pc.if_else(has_point, "not a number", texts)
    return pc.replace_substring(texts, ",", ".")


def remainders_of(column: Column, values: Any) -> Column:
    """How much each of an Arrow array's numbers, or texts, exceeds its double in `column`."""
    last = pc.struct_field(pc.extract_regex(values.cast(pa.string()), _LAST_DIGITS), "last")
    digits = np.copysign(np.asarray(last.cast(pa.float64())), column)
    with np.errstate(invalid="ignore"):  # for infinity
        differences = np.nan_to_num(digits - np.fmod(column, _MODULUS))
    return np.asarray(differences - _MODULUS * np.round(differences / _MODULUS))


def exact_texts(attribute: Attribute, column: Column, remainders: Column | None) -> TextArray:
    """As `format_column`, but whole numbers have all their digits, and no exponent."""
    texts = format_column(attribute, column)
    if attribute.type != "numeric":
        return texts
    is_long = np.isfinite(column) & (np.abs(column) >= LONG)
    is_short = (column == np.floor(column)) & (np.abs(column) < LONG)
    wholes = pa.array(np.where(is_short, column, 0).astype(np.int64))
    texts = pc.if_else(is_short, wholes.cast(pa.string()), texts)
    if remainders is None or not is_long.any():
        return texts
    pairs, places = np.unique((column + 1j * remainders)[is_long], return_inverse=True)
    distinct = pa.array([str(int(pair.real) + int(pair.imag)) for pair in pairs.tolist()])
    return pc.replace_with_mask(texts, pa.array(is_long), distinct.take(places))
