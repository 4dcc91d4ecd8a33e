"""The row sets that conditions on nominal attributes pick out, without the Cartesian product.

Combinations of attributes are visited from the smallest up. Each groups the rows by their labels,
and only groups that are large enough, of mixed classes and new are refined further.
"""

from collections import deque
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


def find_subsets(
    data: Instances, min_rows: int, max_conditions: int, max_count: int
) -> list[Subset]:
    """All rows first, then every other distinct set of at least `min_rows` rows and two classes."""
    nominal = [index for index in data.predictors if data.attributes[index].is_nominal]
    # Equal row sets have equal sums of these, and different ones all but never.
    hashes, one_group = np.random.default_rng(0).random(len(data)), np.zeros(len(data), np.intp)
    first_depths = {(len(data), np.bincount(one_group, hashes)[0]): 0}  # of each distinct set
    subsets, work = [Subset((), np.arange(len(data)))], 0
    # Each combination of attributes, the rows that it still has, and their groups.
    waiting = deque[tuple[list[int], Ints, Ints]]([([], subsets[0].rows, one_group)])
    while waiting and (len(first_depths) <= max_count or work <= _ROWS_TO_COUNT):
        earlier, earlier_rows, earlier_groups = waiting.popleft()
        for index in (i for i in nominal if i > max(earlier, default=-1)):
            attributes, labels = [*earlier, index], data.columns[index][earlier_rows]
            rows, depth = earlier_rows[labels >= 0], len(attributes)
            keys = (earlier_groups * data.attributes[index].num_values + labels)[labels >= 0]
            _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
            sizes, sums = np.bincount(groups), np.bincount(groups, hashes[rows])
            differs = data.classes[rows] != data.classes[rows[firsts]][groups]
            is_kept = (np.bincount(groups, differs) > 0) & (sizes >= min_rows)
            for group in np.flatnonzero(is_kept).tolist():
                identity = int(sizes[group]), sums[group]
                if identity not in first_depths and len(subsets) < max_count:
                    pairs = [(i, int(data.columns[i][rows[firsts[group]]])) for i in attributes]
                    subsets.append(Subset(tuple(pairs), rows[groups == group]))
                # Whatever refines a set that fewer conditions describe is found from those.
                is_kept[group] = first_depths.setdefault(identity, depth) == depth
            work += len(rows) + _GROUPING_COST
            if depth < max_conditions and (kept := is_kept[groups]).any():
                waiting.append((attributes, rows[kept], groups[kept]))
    if len(first_depths) > max_count:
        count = f"{'at least ' if waiting else ''}{len(first_depths):,}"
        raise ClcentroidError(
            f"mads would train a model for each of {count} subsets, and --max-models is "
            f"{max_count:,}; raise --min-subset or lower --max-conditions to get fewer, or use sads"
        )
    return subsets
