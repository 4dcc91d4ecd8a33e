"""Array types and small operations that every layer uses."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

LARGEST_HALF = 6e4  # that half precision holds
_NOTHING = 1e-6  # smaller weights are rounding noise


def sum_by(groups: Ints, values: NDArray[Any], count: int = 0) -> Floats:
    """The sum of `values` in each group; at least `count` groups."""
    return np.bincount(groups, values, count).astype(np.float64, copy=False)


def ratio(part: Floats | float, whole: Floats | float) -> Floats:
    """NaN where `whole` is 0."""
    return np.divide(part, np.where(whole == 0, np.nan, whole))


def in_half_precision(numbers: Floats) -> Floats:
    """Cut off before they would overflow."""
    return numbers.clip(-LARGEST_HALF, LARGEST_HALF).astype(np.float16)


def offsets(sizes: Sequence[int] | Ints) -> Ints:
    """Where each of some consecutive parts begins."""
    return np.cumsum(sizes, dtype=np.int64) - sizes


def members(sizes: Ints) -> tuple[Ints, Ints]:
    """For groups of these sizes: each member's group, and its number within the group."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    return groups, np.arange(len(groups)) - offsets(sizes)[groups]


def child_seed(seed: int, *identity: str | int) -> int:
    """A 63-bit seed that depends on the parent's seed and on what the child is, nothing else."""
    text = "/".join(map(str, (seed, *identity)))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 1


def xlogx(weights: Floats) -> Floats:
    return weights * np.log2(np.where(weights < _NOTHING, 1, weights))


def total_entropy(weights: Floats) -> Floats:
    """Of each row of class weights, times the row's total."""
    entropies: Floats = xlogx(weights.sum(axis=1)) - xlogx(weights).sum(axis=1)
    return entropies
