"""The type of a class column that nobody has declared."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.arrays import Ints
from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.columns.gaps import bare_values
from clcentroid.data.columns.likeness import number_in
from clcentroid.data.columns.spelled_numbers import (
    as_floats,
    decimal_mark,
    plain_numbers,
    without_unit,
)
from clcentroid.data.columns.targets import MOST_NUMBER_LABELS, Verdict, has_many_values, judged
from clcentroid.data.columns.values import having, to_number
from clcentroid.data.interop.arrow import is_text
from clcentroid.data.interop.frames import (
    as_labels,
    convert,
    is_whole,
    nominal_column,
    plain_array,
    remainders_in,
)
from clcentroid.errors import ClcentroidError, quoted


def class_column(name: str, values: Any, numeric: bool | None) -> tuple[Attribute, Column]:
    """If `numeric`, whatever can be a number is one; if not, whole numbers are labels. With None,
    the values decide, unless they are categories.
    """
    array = plain_array(name, values)
    attribute, column = convert(name, array)
    if not numeric:
        if numeric is None and is_text(array):  # so that it is labels, unless that is plainly wrong
            return replace(attribute, is_guessed=bool(quantity_of(attribute, column))), column
        is_other = pa.types.is_null(array.type) or pa.types.is_duration(array.type)
        if is_other or attribute.type != "numeric" or not is_whole(column):
            return attribute, column
        remainders = remainders_in([(attribute, column)], lambda _: array).get(name)
        if numeric is None:
            return guessed_class(attribute, column, remainders)
        return as_labels(attribute, column, remainders)
    if attribute.is_nominal:  # numbers as text, or as categories
        numbers = list(map(number_in, attribute.values))
        if None in numbers:
            if quantity := quantity_of(attribute, column):
                return quantity
            label = quoted(attribute.values[numbers.index(None)])
            raise ClcentroidError(f"{quoted(name)} cannot be numeric: {label} is not a number")
        column = np.array([*numbers, np.nan]).take(column)
    return Attribute(name), column


def guessed_class(
    attribute: Attribute,
    column: Column,
    remainders: Column | None = None,
    repeats: Ints | None = None,
) -> tuple[Attribute, Column]:
    """With the type that the values suggest. `repeats` has the number of rows that each stands for.

    It `is_guessed` as numbers that could be labels too, and as labels that may well be numbers.
    """
    if attribute.type == "numeric":
        values, counts = _tally(column, repeats)
        if len(values) > MOST_NUMBER_LABELS and not is_whole(values):
            return attribute, column
        if judged(attribute.name, values, counts) == "quantity":
            return replace(attribute, is_guessed=True), column
        attribute, column = as_labels(attribute, column, remainders)
    if not attribute.is_nominal:
        return attribute, column
    plain = [to_number(label) for label in attribute.values]
    if None in plain:  # with a unit, with thousands marks, or among a few words
        return replace(
            attribute, is_guessed=_verdict(attribute, column, repeats) != "labels"
        ), column
    numbers = np.array([*plain, np.nan])
    if len(plain) > MOST_NUMBER_LABELS and not is_whole(numbers):
        return Attribute(attribute.name), numbers.take(column)
    if (verdict := _verdict(attribute, column, repeats)) == "quantity":
        return Attribute(attribute.name, is_guessed=True), numbers.take(column)
    # 1 and 1.0 are one class, but 1 and 01 may be two codes.
    short = [re.sub(r"(?<=\d)\.0+$", "", label) for label in attribute.values]
    if short != list(attribute.values) and is_whole(numbers):
        labels = pa.array(short).take(pa.array(column, mask=column < 0))
        attribute, column = nominal_column(attribute.name, labels)
    return replace(attribute, is_guessed=verdict == "unclear"), column


def quantity_of(attribute: Attribute, column: Column) -> tuple[Attribute, Column] | None:
    """Labels as numbers, if they all spell numbers and are plainly a quantity."""
    if _verdict(attribute, column, None) != "quantity":
        return None
    bare, unit = without_unit(bare_values(pa.array(attribute.values, pa.string())))
    if (numbers := as_floats(plain_numbers(bare, decimal_mark(bare)))) is None:
        return None
    return Attribute(attribute.name, spelling=unit), np.append(numbers, np.nan).take(column)


def _verdict(attribute: Attribute, column: Column, repeats: Ints | None) -> Verdict:
    """On the numbers that most of the labels spell."""
    codes, counts = _tally(np.where(column < 0, np.nan, column), repeats)
    if not has_many_values(len(codes), counts.sum()):
        return "labels"
    labels = pa.array(attribute.values, pa.string()).take(codes.astype(np.intp))
    bare = without_unit(bare_values(labels))[0]
    texts = plain_numbers(bare, decimal_mark(bare) or ".")
    if len(having(texts, r"^0\d")):
        return "labels"
    is_number = pc.match_substring_regex(texts, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
    numbers = pc.if_else(is_number, texts, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    if 2 * np.isnan(numbers).sum() > len(numbers):
        return "labels"
    return judged(attribute.name, *_tally(numbers, counts))


def _tally(numbers: Column, repeats: Ints | None) -> tuple[Column, Ints]:
    is_known = ~np.isnan(numbers)
    if repeats is None:
        return np.unique(numbers[is_known], return_counts=True)
    values, places = np.unique(numbers[is_known], return_inverse=True)
    return values, np.bincount(places, repeats[is_known], len(values)).astype(np.intp)
