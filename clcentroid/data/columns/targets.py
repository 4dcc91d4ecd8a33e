"""Whether a target of numbers, whose type nobody has declared, is a quantity or a set of codes."""

import re
from typing import Literal

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.data.columns.long_numbers import LONG

Verdict = Literal["labels", "quantity", "unclear"]

MOST_NUMBER_LABELS = 20  # ratings such as 3.5 are classes, but prices are not

_FEW = 5  # values are classes even in a table so short that most of them occur once
_MOST_NUMBERED = 40  # classes numbered from 0 or 1; more such values could as well be a score
_MANY = 100  # more values, with few gaps, are seldom classes
_REPEATED = 3  # rows that even the rarest of a set of codes has
_CODE_WORDS = {"id", "code", "zip", "zipcode", "postcode", "sku", "label", "category", "type"}
_QUANTITY_WORDS = {"price", "cost", "amount", "salary", "income", "sales", "age", "count", "score"}


def has_many_values(distinct: int, rows: int) -> bool:
    return distinct > min(MOST_NUMBER_LABELS, max(_FEW, rows / 2))


def judged(name: str, values: Floats, counts: Ints) -> Verdict:
    """From the distinct `values`, in rising order, and the number of rows that have each."""
    if not has_many_values(len(values), counts.sum()):
        return "labels"
    if not (np.isfinite(values) & (values == np.floor(values))).all():
        is_levels = len(values) <= MOST_NUMBER_LABELS and (2 * values == np.floor(2 * values)).all()
        return "labels" if is_levels and np.ptp(values) < len(values) else "quantity"
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    last = words[-1].lower() if words else ""
    if last in _CODE_WORDS or np.abs(values).max() >= LONG:
        return "labels" if counts.mean() >= 2 else "unclear"
    if len(values) <= MOST_NUMBER_LABELS and np.ptp(values) < MOST_NUMBER_LABELS:
        return "labels"
    return "quantity" if last in _QUANTITY_WORDS else _by_histogram(values.astype(np.int64), counts)


def _by_histogram(values: Ints, counts: Ints) -> Verdict:
    """Codes repeat, and how common one is says nothing about the next."""
    distinct, span = len(values), values[-1] - values[0]
    step = np.gcd.reduce(np.diff(values))
    is_dense, is_round = 2 * distinct > span / step, step % 5 == 0
    is_numbering = values[0] in (0, 1) and distinct > 0.95 * span
    singles = np.count_nonzero(counts == 1)
    # The commonest value has no say, since an amount is often 0.
    if counts.sum() - counts.max() < 2 * (distinct - 1) or (is_dense and values[0] < -1):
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
