"""The row sets that conditions on nominal attributes pick out, without the Cartesian product.

Combinations of attributes are visited from the smallest up. Each groups the rows by their labels,
and only groups that are large enough, of mixed classes and new are refined further.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Ints
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError

Conditions = tuple[tuple[int, int], ...]  # (attribute, label) pairs

_ROWS_TO_COUNT = 20_000_000  # work spent on an exact count for the refusal
_GROUPING_COST = 2_000  # of one grouping however small, in rows


class Subset(NamedTuple):
    conditions: Conditions  # as few as describe it
    rows: Ints


class _Grouping(NamedTuple):
    attributes: tuple[int, ...]
    rows: Ints
    groups: Ints  # of each row
    new_groups: list[int]  # those whose row set no other grouping has given


def find_subsets(
    data: Instances, min_rows: int, max_conditions: int, max_count: int
) -> list[Subset]:
    """All rows first, then every other distinct set of at least `min_rows` rows and two classes."""
    groupings, count, work = [], 1, 0
    for grouping in _groupings(data, min_rows, max_conditions):
        count += len(grouping.new_groups)
        work += len(grouping.rows) + _GROUPING_COST
        if count <= max_count:
            groupings.append(grouping)
        elif work > _ROWS_TO_COUNT:
            raise _too_many(f"at least {count:,}", max_count)
    if count > max_count:
        raise _too_many(f"{count:,}", max_count)

    subsets = [Subset((), np.arange(len(data)))]
    for attributes, rows, groups, new_groups in groupings:
        for members in (rows[groups == group] for group in new_groups):
            labels = [int(data.columns[index][members[0]]) for index in attributes]
            subsets.append(Subset(tuple(zip(attributes, labels, strict=True)), members))
    return subsets


def _too_many(count: str, max_count: int) -> ClcentroidError:
    return ClcentroidError(
        f"mads would train a model for each of {count} subsets, and --max-models is {max_count:,}; "
        "raise --min-subset or lower --max-conditions to get fewer, or use sads"
    )


def _groupings(data: Instances, min_rows: int, max_conditions: int) -> Iterator[_Grouping]:
    nominal = [index for index in data.predictors if data.attributes[index].is_nominal]
    # Equal row sets have equal sums of these, and different ones all but never.
    hashes = np.random.default_rng(0).random(len(data))
    one_group = np.zeros(len(data), np.intp)
    everything = _Grouping((), np.arange(len(data)), one_group, [])
    first_depths = {(len(data), np.bincount(one_group, hashes)[0]): 0}

    level = [everything]
    for depth in range(1, min(max_conditions, len(nominal)) + 1):
        parents, level = level, []
        for parent in parents:
            for index in (i for i in nominal if i > max(parent.attributes, default=-1)):
                labels = data.columns[index][parent.rows]
                rows = parent.rows[labels >= 0]
                keys = (parent.groups * data.attributes[index].num_values + labels)[labels >= 0]
                _, firsts, groups, sizes = np.unique(
                    keys, return_index=True, return_inverse=True, return_counts=True
                )
                classes = data.classes[rows]
                is_mixed = np.bincount(groups, classes != classes[firsts][groups]) > 0
                is_kept = is_mixed & (sizes >= min_rows)
                sums, new_groups = np.bincount(groups, hashes[rows]), []
                for group in np.flatnonzero(is_kept).tolist():
                    identity = int(sizes[group]), sums[group]
                    if identity not in first_depths:
                        new_groups.append(group)
                    # Whatever refines a set that fewer conditions describe is found from those.
                    is_kept[group] = first_depths.setdefault(identity, depth) == depth
                if (kept := is_kept[groups]).any():
                    attributes = (*parent.attributes, index)
                    level.append(_Grouping(attributes, rows[kept], groups[kept], new_groups))
                    yield level[-1]
