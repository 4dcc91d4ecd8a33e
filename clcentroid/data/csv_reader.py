"""Reading CSV and TSV files: from a sheet's text to typed columns."""

from collections.abc import Mapping
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.data.attribute import Attribute, Column, missing_column
from clcentroid.data.frames import is_whole, nominal_column
from clcentroid.data.instances import Instances, find_attribute
from clcentroid.data.sheet import Sheet
from clcentroid.data.values import TextArray, parse_value
from clcentroid.errors import ClcentroidError, located

_MISSING = ["", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
# Also near misses, such as "1,250", "$4" or "3.5 mm", which must not pass silently as labels.
_NUMBER_LIKE = r"^[-+$€£]?\s?[\d.,']*\d[\d.,']*([eE][-+]?\d+|\s?%)?$|^-?\d+[.,]\d+\s?\pL{1,3}$"
_SURE_DECIMAL_COMMA = r"^[-+]?(\d+,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+)$"


def read_csv(
    stream: TextIO, source: str, class_attribute: str | int | None, known: Mapping[str, Attribute]
) -> Instances:
    """Types are inferred unless a model's attributes are `known`; then other columns stay text."""
    sheet = Sheet(stream.read(), source)
    class_index = (
        None if class_attribute is None else find_attribute(sheet.names, class_attribute, source)
    )
    pairs = [
        _column(
            sheet,
            index,
            known.get(name, Attribute(name, "nominal")) if known else None,
            is_class=index == class_index,
        )
        for index, name in enumerate(sheet.names)
    ]
    return Instances(*zip(*pairs, strict=True), class_index=class_index)


def _column(
    sheet: Sheet, index: int, known: Attribute | None, is_class: bool
) -> tuple[Attribute, Column]:
    name, texts = sheet.names[index], sheet.columns[index]
    missing = [word for word in _MISSING if not (known and word in known.codes)]
    texts = pc.if_else(pc.is_in(texts, pa.array(missing)), None, texts)
    if known:
        return (
            (known, _numbers(sheet, known, texts))
            if known.is_numeric
            else nominal_column(name, texts)
        )

    share = pc.mean(pc.match_substring_regex(texts, _NUMBER_LIKE)).as_py()
    if share is None or share > 0.5:
        try:
            numbers = _numbers(sheet, Attribute(name), texts)
            if not (is_class and is_whole(numbers)):
                return Attribute(name), numbers
        except ClcentroidError:
            if not is_class:  # classes such as 1, 2 and "other" are plain labels
                raise
    return nominal_column(name, texts)


def _numbers(sheet: Sheet, attribute: Attribute, texts: TextArray) -> Column:
    if attribute.type == "numeric":
        if _has_decimal_commas(texts):
            texts = pc.replace_substring(texts, ",", ".")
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
            raise located(sheet.source, sheet.line_of(texts.index(text).as_py()), error) from None
    column: Column = values[encoded.indices.fill_null(-1).to_numpy()]
    return column


def _has_decimal_commas(texts: TextArray) -> bool:
    """Only if some value's comma cannot be a thousands mark, and no value has a point."""
    return bool(
        pc.any(pc.match_substring(texts, ",")).as_py()
        and pc.any(pc.match_substring_regex(texts, _SURE_DECIMAL_COMMA)).as_py()
        and not pc.any(pc.match_substring(texts, ".")).as_py()
    )
