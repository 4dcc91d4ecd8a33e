"""Attributes that a model should hardly be given: identifiers, and those that give the class away.

Both are looked for in a sample, and only among the columns that are held dense.
"""

import re
from collections.abc import Iterator

import numpy as np

from clcentroid.arrays import Floats, Ints, members, ratio
from clcentroid.data.columns.attribute import Attribute, Column, as_floats, is_missing
from clcentroid.data.columns.words import looks_like_text
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import dense_columns

_POOL_ROWS = 50_000  # from which the sample takes about as many rows of each class
_SAMPLE_ROWS = 1000
_GLANCE_ROWS = 128  # of the sample, which clear nearly all attributes
_CELLS_AT_ONCE = 1 << 18
_LEAST_ROWS = 50
_DISTINCT = 0.95  # of an identifier's values
# Whole numbers that would repeat so often by chance, but never do, were handed out.
_CHANCE_REPEATS = 10
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key))$|(?<=[a-z])(Id|ID)$|(?i:^id[\W_])")
_UNEXPLAINED = {"nominal": 0.1, "numeric": 0.03}  # the most that a leak leaves of the class
# Rows that count as errors besides, so that a small table needs more to be suspect.
_DOUBT = {"nominal": 3.0, "numeric": 0.3}


def suspects(data: Instances) -> tuple[list[Attribute], list[Attribute]]:
    """The identifiers, and the other attributes that alone predict the class almost perfectly."""
    random = np.random.default_rng(0)
    rows: Ints = random.choice(len(data), min(len(data), _POOL_ROWS), replace=False)
    rows = rows[~is_missing(data.classes[rows]) & (data.weights[rows] > 0)]
    columns = {
        index: column
        for index, column in dense_columns(data).items()
        if index != data.class_index and column.dtype != object
    }
    if len(rows) < _LEAST_ROWS or data.num_attributes <= 2:  # a lone attribute is meant to be used
        return [], []
    time = data.row_keys.name if data.row_keys else None
    identifiers = [
        index
        for index in _without_repeats(columns, rows[:_LEAST_ROWS])
        if data.attributes[index].name != time
        and _is_identifier(data.attributes[index], columns[index])
    ]
    if data.class_attribute.is_nominal:
        rows = _balanced(rows, data.classes[rows])
    leaks = [index for index in columns if index not in identifiers]
    bar = _UNEXPLAINED[data.class_attribute.type]
    for count, most in (_GLANCE_ROWS, 0.5), (_SAMPLE_ROWS, bar):
        sample = rows[:count]
        parts = _matrices({index: columns[index] for index in leaks}, sample)
        shares = [_unexplained(part, data.classes[sample]) for part in parts]
        leaks = [
            i for i, left in zip(leaks, np.concatenate([[], *shares]), strict=True) if left <= most
        ]
    return [data.attributes[i] for i in identifiers], [data.attributes[i] for i in leaks]


def _matrices(columns: dict[int, Column], rows: Ints) -> Iterator[Floats]:
    """Attributes × rows, some attributes at a time."""
    every, step = list(columns.values()), _CELLS_AT_ONCE // len(rows)
    for first in range(0, len(every), step):
        yield np.array([as_floats(column[rows]) for column in every[first : first + step]])


def _without_repeats(columns: dict[int, Column], rows: Ints) -> list[int]:
    """Those whose values in these rows are whole numbers or labels, and hardly ever repeat."""
    found: list[bool] = []
    for values in map(np.sort, _matrices(columns, rows)):
        repeats = (values[:, 1:] == values[:, :-1]).sum(axis=1)
        found += ((repeats <= 2) & ~(np.floor(values) < values).any(axis=1)).tolist()
    return [index for index, is_found in zip(columns, found, strict=True) if is_found]


def _is_identifier(attribute: Attribute, column: Column) -> bool:
    present = column[~is_missing(column)]
    if attribute.type == "date" or len(present) < max(_LEAST_ROWS, len(column) / 2):
        return False
    distinct = np.unique(present)
    if len(distinct) < _DISTINCT * len(present) or (np.floor(distinct) < distinct).any():
        return False
    if attribute.is_nominal:
        return not looks_like_text(attribute, len(column))
    span = float(distinct[-1]) - float(distinct[0])
    is_counter = len(distinct) == len(present) and len(present) ** 2 >= 2 * _CHANCE_REPEATS * span
    return is_counter or bool(_IDENTIFIER_NAME.search(attribute.name))


def _balanced(rows: Ints, classes: Ints) -> Ints:
    """A sample in which a rare class counts too, from rows in random order, and in that order."""
    turns = np.empty(len(rows), np.intp)
    turns[np.argsort(classes, kind="stable")] = members(np.bincount(classes))[1]
    # Enough of the other classes to judge by, but not so many that a rare one is drowned.
    most = max(np.sort(np.bincount(classes))[-2:][0] * 2, _LEAST_ROWS)
    chosen = np.argsort(turns, kind="stable")[: min(_SAMPLE_ROWS, np.count_nonzero(turns < most))]
    return rows.take(np.random.default_rng(0).permutation(chosen))


def _unexplained(values: Floats, classes: Column) -> Floats:
    """For each line, how much the classes of rows with neighbouring values differ: 0 is not at
    all, and 1 as much as those of any two rows. A missing value is a value like the others.
    """
    order = np.argsort(values, kind="stable")
    _, levels, counts = np.unique(classes, return_inverse=True, return_counts=True)
    if len(counts) == 1:
        return np.ones(len(values))
    if classes.dtype.kind == "f":  # by rank, so that outliers have no say
        ranks = (counts.cumsum() - counts / 2)[levels]
        squares = (np.diff(ranks[order]) ** 2).sum(axis=1) / (2 * ranks.var())
        return ratio(squares + _DOUBT["numeric"], len(ranks))
    changes = np.count_nonzero(np.diff(levels[order]), axis=1)
    return ratio(changes + _DOUBT["nominal"], len(levels) - counts @ counts / len(levels))
