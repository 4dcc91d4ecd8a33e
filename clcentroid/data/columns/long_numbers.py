"""Whole numbers with more digits than a double holds, such as 64-bit identifiers.

A numeric column has the nearest doubles. What those lack is kept beside it, as remainders, for the
uses in which two numbers must never merge: labels, groups and times.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.columns.values import TextArray, format_column

LONG = 2.0**53

_LAST_DIGITS = r"^\s*[-+]?\d+(?P<last>\d{15})(?:\.0*)?\s*$"
_MODULUS = 1e15


def has_long_numbers(attribute: Attribute, column: Column) -> bool:
    return attribute.type == "numeric" and bool((np.abs(column) >= LONG).any())


def remainders_of(column: Column, values: Any) -> Column:
    """How much each of an Arrow array's numbers, or texts, exceeds its double in `column`."""
    last = pc.struct_field(pc.extract_regex(values.cast(pa.string()), _LAST_DIGITS), "last")
    digits = np.copysign(last.cast(pa.float64()).to_numpy(zero_copy_only=False), column)
    with np.errstate(invalid="ignore"):  # for infinity
        differences = np.nan_to_num(digits - np.fmod(column, _MODULUS))
    remainders: Column = differences - _MODULUS * np.round(differences / _MODULUS)
    return remainders


def exact_texts(attribute: Attribute, column: Column, remainders: Column | None) -> TextArray:
    """As `format_column`, but whole numbers have all their digits, and no exponent."""
    texts = format_column(attribute, column)
    if attribute.type != "numeric":
        return texts
    is_long = np.isfinite(column) & (np.abs(column) >= LONG)
    is_short = (column == np.floor(column)) & (np.abs(column) < LONG)
    texts = pc.if_else(
        is_short, pa.array(np.where(is_short, column, 0).astype(np.int64)).cast(pa.string()), texts
    )
    if remainders is None or not is_long.any():
        return texts
    pairs, places = np.unique((column + 1j * remainders)[is_long], return_inverse=True)
    distinct = pa.array([str(int(pair.real) + int(pair.imag)) for pair in pairs.tolist()])
    return pc.replace_with_mask(texts, pa.array(is_long), distinct.take(places))
