"""The type of a class column that nobody has declared."""

import re
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.arrays import Floats, Ints
from clcentroid.data.columns.attribute import Attribute, Column, Pair
from clcentroid.data.columns.conversion import number_in
from clcentroid.data.columns.numbers import (
    LONG,
    decimal_mark,
    plain_numbers,
    spelled_numbers,
    without_unit,
)
from clcentroid.data.columns.values import bare_values, having, to_number
from clcentroid.data.interop import frames
from clcentroid.data.interop.frames import MOST_NUMBER_LABELS, as_labels, is_whole
from clcentroid.errors import ClcentroidError, quoted

Verdict = Literal["labels", "quantity", "unclear"]

_FEW = 5  # values are classes even in a table so short that most of them occur once
_MOST_GRADES = 10  # values that repeat are classes whatever their name, as an income of 0 or 1 is
_MOST_NUMBERED = 40  # classes numbered from 0 or 1; more such values could as well be a score
_MANY = 100  # more values, with few gaps, are seldom classes
_REPEATED = 3  # rows that even the rarest of a set of codes has
_CODE_WORDS = re.compile(
    "id|code|zip|zipcode|postcode|sku|class|label|category|species|type|group|region|center|centre"
)
_QUANTITY_WORDS = re.compile(
    "price|cost|amount|salary|income|sales|age|count|score|size|years|months|days|hours|minutes"
)


def _has_many_values(counts: Ints, most: int = MOST_NUMBER_LABELS) -> bool:
    return len(counts) > min(most, max(_FEW, counts.sum() / 2))


def _judged(name: str, values: Floats, counts: Ints) -> Verdict:
    """From the distinct `values`, in rising order, and the number of rows that have each."""
    named = _by_name(name)
    if not _has_many_values(counts, _MOST_GRADES if named == "quantity" else MOST_NUMBER_LABELS):
        return "labels"
    is_few = len(values) <= MOST_NUMBER_LABELS
    if not is_whole(values):
        is_ratings = is_few and is_whole(2 * values) and np.ptp(values) < len(values)
        return "labels" if is_ratings and named != "quantity" else "quantity"
    if named == "labels" or np.abs(values).max() >= LONG:
        return "labels" if counts.mean() >= 2 else "unclear"
    is_narrow = is_few and np.ptp(values) < MOST_NUMBER_LABELS
    if named == "quantity" and not (is_narrow and len(values) <= _MOST_GRADES):
        return "quantity"
    if is_narrow:
        return "labels"
    if values[0] < 0 <= values[1]:  # such as -9 for "no answer"
        values, counts = values[1:], counts[1:]
    return _by_histogram(values.astype(np.int64), counts)


def _by_name(name: str) -> Verdict:
    """The last known word decides, as in age_group, or the last before "of", "in" or "per"."""
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()
    for phrase in re.split(" (?:of|in|per) ", words):
        for word in reversed(phrase.split()):
            if _CODE_WORDS.fullmatch(word):
                return "labels"
            if _QUANTITY_WORDS.fullmatch(word):
                return "quantity"
    return "unclear"


def _by_histogram(values: Ints, counts: Ints) -> Verdict:
    """Codes repeat, and how common one is says nothing about the next."""
    distinct, span = len(values), values[-1] - values[0]
    step = np.gcd.reduce(np.diff(values))
    is_dense, is_round = 2 * distinct > span / step, step % 5 == 0
    is_numbering = values[0] in (0, 1) and distinct > 0.95 * span
    singles = np.count_nonzero(counts == 1)
    # The commonest value has no say, since an amount is often 0.
    if counts.sum() - counts.max() < 2 * (distinct - 1) or (is_dense and values[0] < 0):
        return "quantity"
    if distinct > _MANY and singles > distinct / (5 if is_dense or is_round else 2):
        return "quantity"
    if distinct > 10 * _MANY and singles:
        return "quantity"
    # Von Neumann's ratio is 1, give or take 1/√n, unless neighbours are alike.
    heights = np.sqrt(counts)
    ratio = np.mean(np.diff(heights) ** 2) / (2 * heights.var()) if np.ptp(counts) else 1
    is_smooth = ratio < 1 - 2.5 / np.sqrt(distinct)
    # Codes that are numbered by frequency fall smoothly too, but have no thin tail.
    is_hill = distinct / 10 < counts.argmax() < distinct * 9 / 10
    if is_smooth and ((is_hill and (is_dense or ratio < 0.5)) or (is_dense and singles)):
        return "quantity"
    most = _MANY * (10 if is_numbering else 0.5 if is_round else 1)
    if is_dense and span > values[0] and distinct > most:
        return "quantity"
    if counts.min() < _REPEATED or is_round or (is_smooth and is_dense):
        return "unclear"
    is_balanced = not np.ptp(counts)
    is_codes = step > 1 or not is_dense or (is_numbering and distinct <= _MOST_NUMBERED)
    return "labels" if is_codes or is_balanced else "unclear"


def class_column(name: str, values: Any, numeric: bool | None) -> Pair:
    """If `numeric`, whatever can be a number is one; if not, whole numbers are labels. With None,
    the values decide, unless they are categories.
    """
    array = frames.plain_array(name, values)
    attribute, column = frames.convert(name, array)
    if numeric:
        return _as_numbers(attribute, column)
    if numeric is None and frames.is_text(array):  # labels, unless that is plainly wrong
        is_quantity = _verdict(name, attribute, column) == "quantity"
        is_guessed = is_quantity and quantity_of(attribute, column) is not None
        return replace(attribute, is_guessed=is_guessed), column
    is_other = pa.types.is_null(array.type) or pa.types.is_duration(array.type)
    if is_other or attribute.type != "numeric" or not is_whole(column):
        return attribute, column
    remainders = frames.remainders_in([(attribute, column)], lambda _: array).get(name)
    return (guessed_class if numeric is None else as_labels)(attribute, column, remainders)


def _as_numbers(attribute: Attribute, column: Column) -> Pair:
    if not attribute.is_nominal:
        return Attribute(attribute.name), column
    numbers = list(map(number_in, attribute.values))
    if None not in numbers:
        return Attribute(attribute.name), np.array([*numbers, np.nan]).take(column)
    if quantity := quantity_of(attribute, column):
        return quantity
    label = quoted(attribute.values[numbers.index(None)])
    raise ClcentroidError(f"{quoted(attribute.name)} cannot be numeric: {label} is not a number")


def guessed_class(
    attribute: Attribute,
    column: Column,
    remainders: Column | None = None,
    repeats: Ints | None = None,
) -> Pair:
    """With the type that the values suggest. `repeats` has the number of rows that each stands for.

    It `is_guessed` as numbers that could be labels too, and as labels that may well be numbers.
    """
    if attribute.type == "numeric":
        values, counts = _tally(column, repeats)
        if len(values) > MOST_NUMBER_LABELS and not is_whole(values):
            return attribute, column
        if _judged(attribute.name, values, counts) == "quantity":
            return replace(attribute, is_guessed=True), column
        attribute, column = as_labels(attribute, column, remainders)
    if not attribute.is_nominal:
        return attribute, column
    name, plain = attribute.name, list(map(to_number, attribute.values))
    verdict = _verdict(name, attribute, column, repeats)
    if None in plain:  # with a unit, with thousands marks, or among a few words
        return replace(attribute, is_guessed=verdict != "labels"), column
    numbers = np.array([*plain, np.nan])
    has_fractions = len(plain) > MOST_NUMBER_LABELS and not is_whole(numbers)
    if has_fractions or verdict == "quantity":
        return Attribute(name, is_guessed=not has_fractions), numbers.take(column)
    # 1 and 1.0 are one class, but 1 and 01 may be two codes.
    short = [re.sub(r"(?<=\d)\.0+$", "", label) for label in attribute.values]
    if short != list(attribute.values) and is_whole(numbers):
        labels = pa.array(short).take(pa.array(column, mask=column < 0))
        attribute, column = frames.nominal_column(name, labels)
    return replace(attribute, is_guessed=verdict == "unclear"), column


def quantity_of(attribute: Attribute, column: Column) -> Pair | None:
    """Labels as numbers, if they all spell numbers and are plainly a quantity."""
    name = attribute.name.removeprefix("class")  # which is also what a bare y is called
    if _verdict(name, attribute, column) != "quantity":
        return None
    bare, unit = without_unit(bare_values(pa.array(attribute.values, pa.string())))
    if (numbers := spelled_numbers(bare)) is None:
        return None
    return Attribute(attribute.name, spelling=unit), np.append(numbers, np.nan).take(column)


def _verdict(
    name: str, attribute: Attribute, column: Column, repeats: Ints | None = None
) -> Verdict:
    """On the numbers that most of the labels spell."""
    codes, counts = _tally(np.where(column < 0, np.nan, column), repeats)
    if not _has_many_values(counts, _MOST_GRADES):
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
    return _judged(name, *_tally(numbers, counts))


def _tally(numbers: Column, repeats: Ints | None) -> tuple[Column, Ints]:
    is_known = ~np.isnan(numbers)
    if repeats is None:
        return np.unique(numbers[is_known], return_counts=True)
    values, places = np.unique(numbers[is_known], return_inverse=True)
    return values, np.bincount(places, repeats[is_known], len(values)).astype(np.intp)
