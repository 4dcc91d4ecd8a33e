"""Values to text and back, the same for every file format."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from clcentroid.data.table.attribute import Attribute, Column, is_missing, labels_of
from clcentroid.data.table.dates import date_pattern
from clcentroid.errors import ClcentroidError, listed, quoted, suggestion

TextArray = Any  # a pyarrow array of strings, null where a value is missing

# Narrower than float(), which takes "1_000" and other scripts' digits. Java may append d or f.
_NUMBER = re.compile(
    r"\s*(?:([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?)[df]?|([+-]?(?:inf|infinity|nan)))\s*",
    re.ASCII | re.IGNORECASE,
)


def to_number(text: str) -> float | None:
    """The number that `text` spells, or None."""
    match = _NUMBER.fullmatch(text)
    return float(match[1] or match[2]) if match else None


def parse_value(attribute: Attribute, text: str) -> float | int | str:
    """The stored form of one value that is not missing."""
    if attribute.is_nominal:
        if text not in attribute.codes:
            raise ClcentroidError(
                f"{quoted(text)} is not a declared label of {quoted(attribute.name)}"
                f"{suggestion(text, attribute.values)}; "
                f"declared: {listed(attribute.values) or 'none'}"
            )
        return attribute.codes[text]
    if attribute.type == "date":
        return date_pattern(attribute.date_format).parse(text)
    if attribute.type == "numeric":
        number = to_number(text)
        if number is None:
            raise ClcentroidError(f"{quoted(attribute.name)} needs a number, not {quoted(text)}")
        return number
    return text


def spread(values: Column, encoded: Any) -> Column:
    """For each row of a dictionary array, its entry in `values`; for a null, the last."""
    indices = encoded.indices
    if indices.null_count:
        indices = indices.cast(pa.int32()).fill_null(-1)
    column: Column = values.take(indices.to_numpy())
    return column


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
        from clcentroid.data.formats.arff.writer import (
            format_rows,  # a bag's text is ARFF in any file
        )

        bags = [bag if bag is None else "\n".join(format_rows(bag).to_pylist()) for bag in column]
        return pa.array(bags, pa.string())
    return pa.array(column, pa.string())
