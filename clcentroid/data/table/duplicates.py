"""Rows that are copies of one another, as opposed to rows that are equal by chance.

A copy is no new evidence, and must not be used to validate its original. But where the attributes
allow few different rows, equal ones are separate observations, and new rows will equal them too.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from zlib import crc32

import numpy as np

from clcentroid.arrays import Floats, Ints, members, sum_by
from clcentroid.data.columns.attribute import as_floats
from clcentroid.data.columns.sparse_columns import SparseColumns
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import dense_columns, is_sparse
from clcentroid.data.table.splits import UNKNOWN_TIME, RowKeys
from clcentroid.threads import map_ahead, side_by_side, threads_for

_BEYOND_CHANCE = 4  # times the repeats that chance explains
_COMMON_CASE = 30  # times the usual repeats in its class, as a row of default values has
_FEW_VALUES = 32  # of a number, which then repeat as labels do
_MANY_ROWS = 100  # different ones, whose counts have no common divisor by chance
_FEW_THINGS, _OFTEN, _NAMED = 300, 5, 0.9  # different rows, their mean count, labels for each
_CUTS = 8
_SEARCHED_CELLS = 500_000
_FEW_COPIES = 0.1  # of the rows
_GLANCE_ROWS = 100
_SUMMED_ATTRIBUTES = 8


def originals(data: Instances) -> Ints:
    """For each row, the position of the first of its copies, which may be its own."""
    if not _repeats(prints := fingerprints(data)):
        return np.arange(len(data))
    order = np.argsort(prints, kind="stable")
    _, starts, counts = np.unique(prints[order], return_index=True, return_counts=True)
    sets, turns = members(counts)
    found = np.empty(len(data), np.intp)
    sizes = _copies(data, order[starts], counts)
    found[order] = order[np.arange(len(data)) - turns % sizes[sets]]
    return found


def without_copies(data: Instances) -> Instances:
    """Each original has the weight of all its copies, and their first group or earliest time.
    Near copies stay, but get one group or time, so that no split parts them.
    """
    if _differ_in_two_numbers(data):
        return data
    is_kept = (firsts := originals(data)) == np.arange(len(data))
    kept, owners = np.flatnonzero(is_kept), (is_kept.cumsum() - 1)[firsts]
    if len(kept) < len(data):
        table, keys = data[kept], data.row_keys
        data = table._with_rows(table.columns, sum_by(owners, data.weights).astype(np.float64))
        data.row_keys = keys and _earliest(keys, owners)[kept]
    if (sets := _near_copies(data)) is not None:
        keys, data = data.row_keys, data._with_rows(data.columns, data.weights)
        data.row_keys = _earliest(keys, sets) if keys else RowKeys("group", "", sets)
    return data


def _differ_in_two_numbers(data: Instances) -> bool:
    """Measurements that never repeat show at little cost that no row is even nearly a copy."""
    columns = (data.columns[index] for index in _compared(data))
    fine = (own for own in columns if own.dtype.kind == "f" and not _repeats(own[:_GLANCE_ROWS]))
    return [_repeats(own) or np.isnan(own).any() for own in islice(fine, 2)] == [False, False]


def _repeats(values: Floats | Ints) -> int:
    ordered = np.sort(values)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def _earliest(keys: RowKeys, owners: Ints) -> RowKeys:
    """For each row, the least known key among the rows with its owner."""
    values, is_known = np.full(len(owners), UNKNOWN_TIME), keys.values != UNKNOWN_TIME
    np.maximum.at(values, owners, keys.values)
    np.minimum.at(values, owners[is_known], keys.values[is_known])
    return replace(keys, values=values[owners])


def fingerprints(data: Instances) -> Ints:
    """A hash of each row's values and class, but not of its identifier."""
    hashes = (own for own, _ in _hashed_columns(data, _compared(data)))
    return sum(hashes, _hashed(as_floats(data.classes), -1))


def checksum(data: Instances, header: Instances) -> int | None:
    """Of the rows, in any order, in the first few attributes that a model uses."""
    used = (header.attributes[i] for i in header.predictors if not header.attributes[i].is_empty)
    sums = []
    for place, name in enumerate(own.name for own in islice(used, _SUMMED_ATTRIBUTES)):
        attribute, column = data.attribute_by_name(name), data.columns[data.index_of(name)]
        if attribute.is_nominal:  # a model may number its labels anew
            column = np.array([*(crc32(one.encode()) for one in attribute.values), np.nan])[column]
        sums.append(int(_hashed(column, place).sum()))
    return sum(sums) % 2**32 if sums else None


def _copies(data: Instances, firsts: Ints, counts: Ints) -> Ints:
    """For each set of equal rows, given by its first: how many of them make one observation."""
    classes = np.unique(data.classes[firsts], return_inverse=True)[1]
    strata = classes * data.class_attribute.is_nominal
    alike, expected = _by_chance(data[firsts], _compared(data), counts)
    # One of many different numbers under the same attributes is unlikely to come twice.
    shares = np.maximum((_totals(classes, counts) - counts) / len(data), 1 / (classes.max() + 1))
    expected = np.where(alike > counts, alike, expected)
    expected *= np.where(_BEYOND_CHANCE * counts < alike, shares, 1)
    usual = _totals(strata, counts) / np.bincount(strata)[strata]
    is_copied = counts - 1 > _BEYOND_CHANCE * expected
    is_copied &= counts <= np.minimum(_COMMON_CASE * usual, len(counts))
    is_copied &= not _are_recurring(data[firsts], counts)
    # A table or class that was repeated as a whole shows in its counts, however coarse it is.
    divisors = np.zeros(strata.max() + 1, np.intp)
    np.gcd.at(divisors, strata, counts)
    divisors[(np.bincount(strata) < _MANY_ROWS / 10) | (len(counts) < _MANY_ROWS)] = 1
    return np.where(is_copied, counts, divisors[strata])


def _are_recurring(rows: Instances, counts: Ints) -> bool:
    """A few things with names or words, such as products, that come often and will come again."""
    if len(counts) > _FEW_THINGS or counts.mean() < _OFTEN or np.gcd.reduce(counts) > 1:
        return False
    labels = (rows.columns[i] for i in dense_columns(rows) if rows.attributes[i].is_nominal)
    return is_sparse(rows) or any(len(np.unique(own)) > _NAMED * len(rows) for own in labels)


def _by_chance(rows: Instances, attributes: list[int], counts: Ints) -> tuple[Floats, Floats]:
    """How many rows have each one's attributes, and how many would by chance: if all attributes
    were independent, or else if those before some cut were independent of those after it.
    """
    whole: Ints = np.zeros(len(rows), np.uint64)
    total, heads, seen = counts.sum(), [], set()
    expected = np.full(len(rows), float(total))

    def with_others(column: tuple[Ints, bool]) -> tuple[Ints, Floats]:
        hashes, has_labels = column
        is_coarse = has_labels or len(hashes) - _repeats(hashes) <= _FEW_VALUES
        return hashes, _totals(hashes, counts) - counts * (not is_coarse)

    threads = threads_for(len(attributes), len(rows))
    columns = map_ahead(with_others, _hashed_columns(rows, attributes), threads)
    for number, (hashes, others) in enumerate(columns):
        if (pattern := crc32(others.tobytes())) not in seen:  # as a code and its name say the same
            seen.add(pattern)
            expected *= others / total
        if number and not number % (len(attributes) // _CUTS + 1):
            heads.append(whole)
        whole = whole + hashes

    def pairs_at(head: Ints) -> Floats:
        return (_totals(head, counts) - counts) * (_totals(whole - head, counts) - counts)

    for pairs in side_by_side(pairs_at, heads, len(rows)):
        expected = np.maximum(expected, pairs / total)
    return _totals(whole, counts), expected


def _compared(data: Instances) -> list[int]:
    """The dense attributes but for identifiers: labels or whole numbers that never repeat."""

    def is_identifier(values: Floats) -> bool:
        return np.array_equal(np.floor(values), values) and not _repeats(values)

    return [
        index
        for index, column in sorted(dense_columns(data).items())
        if index != data.class_index and column.dtype != object
        if not (is_identifier(column[:_GLANCE_ROWS]) and is_identifier(column))
    ]


def _hashed_columns(data: Instances, attributes: list[int]) -> Iterator[tuple[Ints, bool]]:
    """Each with whether it holds labels. All sparse attributes together count as one."""

    def hashed(index: int) -> tuple[Ints, bool]:
        return _hashed(as_floats(data.columns[index]), index), data.attributes[index].is_nominal

    yield from side_by_side(hashed, attributes, len(data))
    if isinstance(data.columns, SparseColumns):
        matrix = data.columns.matrix
        hashes = _hashed(matrix.data, matrix.indices) * (matrix.indices != data.class_index)
        yield np.diff(np.append(np.uint64(0), hashes.cumsum())[matrix.indptr]), False


def _hashed(values: Floats, places: Ints | int) -> Ints:
    """SplitMix64's mixing of the bits, which are made alike for all NaNs and both zeros."""
    bits = np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)
    bits += np.atleast_1d(places + 2).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits


def _totals(keys: Ints, counts: Ints) -> Floats:
    """For each key, the sum of the counts of all that equal it."""
    numbers = np.unique(keys, return_inverse=True)[1]
    return sum_by(numbers, counts)[numbers]


def _near_copies(data: Instances) -> Ints | None:
    """A number for each row, shared by rows that are copies but for one attribute, such as the
    day of an export. None if there are few such rows.
    """
    attributes, prints = _compared(data), fingerprints(data)
    step = np.uint64(len(data) * len(attributes) // _SEARCHED_CELLS + 1)

    def repeats(keys: Ints) -> int:
        # Copies are in the sample together, or not at all.
        return int(step) * _repeats(keys[keys <= np.iinfo(np.uint64).max // step])

    dense = islice(_hashed_columns(data, attributes), len(attributes))
    found = [repeats(prints - hashes) for hashes, _ in dense]
    if max(found, default=0) - repeats(prints) < _FEW_COPIES * len(data):
        return None
    rest = data.without([attributes[int(np.argmax(found))]])
    firsts, prints = originals(rest), fingerprints(rest)
    # Rows of one subject also share most attributes, but now and then differ in their class.
    unlabelled = prints - _hashed(as_floats(data.classes), -1)
    disagreeing = _repeats(unlabelled) - _repeats(prints)
    copies = np.count_nonzero(firsts != np.arange(len(data)))
    return firsts if copies >= _FEW_COPIES * len(data) and disagreeing <= copies / 100 else None
