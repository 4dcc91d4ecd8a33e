"""Fayyad and Irani's discretisation: cut where entropy falls most, while that pays."""

import math

import numpy as np

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.classifiers.common.entropy import total_entropy


def cut_points(values: Floats, classes: Ints, weights: Floats) -> Floats:
    """Ascending cuts for values that are all known."""
    distinct, places, rows = np.unique(values, return_inverse=True, return_counts=True)
    width = int(classes.max(initial=0)) + 1
    table = sum_by(places * width + classes, weights, len(distinct) * width).reshape(-1, width)
    cuts, waiting = [], [(0, len(distinct))]
    while waiting:
        start, end = waiting.pop()
        if end - start > 1 and (size := _best_left_size(table[start:end], rows[start:end].sum())):
            cuts.append(distinct[start + size - 1] / 2 + distinct[start + size] / 2)
            waiting += [(start, start + size), (start + size, end)]
    return np.sort(cuts)


def _best_left_size(table: Floats, rows: int) -> int:
    """How many of these values go left of the best cut; 0 if no cut is worth describing."""
    sums = table.cumsum(axis=0)
    left, right = sums[:-1], sums[-1] - sums[:-1]
    best = int((total_entropy(left) + total_entropy(right)).argmin())
    parts = np.array([sums[-1], left[best], right[best]])
    sizes, totals, present = parts.sum(axis=1), total_entropy(parts), (parts > 1e-9).sum(axis=1)
    signs = np.array([1, -1, -1])
    if not present.all():
        return 0
    class_cost = math.log2(3 ** int(present[0]) - 2) - signs @ (present * totals / sizes)
    return best + 1 if signs @ totals > max(math.log2(rows - 1) + class_cost, 0) else 0
