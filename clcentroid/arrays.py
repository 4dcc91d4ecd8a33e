"""Array types and small array operations that every layer uses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def sum_by(groups: Ints, values: NDArray[Any], count: int = 0) -> Floats:
    """The sum of `values` in each group; at least `count` groups."""
    return np.bincount(groups, values, count).astype(np.float64, copy=False)


def ratio(part: Floats | float, whole: Floats | float) -> Floats:
    """NaN where `whole` is 0."""
    quotient: Floats = np.divide(part, np.where(whole == 0, np.nan, whole))
    return quotient


def offsets(sizes: Sequence[int] | Ints) -> Ints:
    """Where each of some consecutive parts begins."""
    return np.cumsum(sizes, dtype=np.int64) - sizes


def members(sizes: Ints) -> tuple[Ints, Ints]:
    """For groups of these sizes: each member's group, and its number within the group."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    return groups, np.arange(len(groups)) - offsets(sizes)[groups]
