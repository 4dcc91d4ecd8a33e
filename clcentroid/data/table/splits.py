"""Seeded partitions of rows: stratified, by group or by time.

Rows of one group, or of one time, always stay together.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, members

Kind = Literal["group", "time"]

UNKNOWN_TIME = -1
LEAST_GROUPS = 20  # in a block of a large table, if it holds whole groups


def _dealt(classes: Ints, seed: int) -> tuple[Ints, Ints, Ints]:
    """All rows, grouped by class and in random order within each. In that order also each row's
    turn in its class, and the size of its class.
    """
    # NumPy promises a stable stream for the raw generator, but not for its shuffles.
    keys = np.random.PCG64(seed % 2**64).random_raw(len(classes))
    owners, turns = members(sizes := np.unique(classes, return_counts=True)[1])
    return np.lexsort((keys, classes)), turns, sizes[owners]


def stratified_split(classes: Ints, held_out: float, seed: int) -> tuple[Ints, Ints]:
    """The kept and the held-out rows, each in file order. Every class keeps at least one row."""
    order, turns, sizes = _dealt(classes, seed)
    is_kept = turns < np.maximum(np.floor(sizes * (1 - held_out) + 1e-9), 1)
    return np.sort(order[is_kept]), np.sort(order[~is_kept])


def stratified_folds(classes: Ints, count: int, seed: int) -> Ints:
    """Each row's fold, from 0: the rows of every class are dealt round in turn."""
    return np.argsort(_dealt(classes, seed)[0]) % count


@dataclass(frozen=True)
class RowKeys:
    """A table carries these beside its weights, so they reach every validation made of its rows."""

    kind: Kind
    name: str  # of the attribute that they were taken from
    values: Ints  # from 0: a group's number, or a number that grows with the time

    def __getitem__(self, rows: Any) -> "RowKeys":
        return replace(self, values=self.values[rows])

    @property
    def count(self) -> int:
        """Of the groups, or of the known times."""
        return len(np.unique(self.values[self.values != UNKNOWN_TIME]))

    def parts(self, count: int, strata: Ints, seed: int) -> Ints:
        """Each row's part, from 0, or -1 if its time is unknown. With few keys there are fewer.

        Groups are dealt at random, so that each part gets its share of large groups and of each
        of the `strata`. Times are cut into spans of about as many rows, the earliest first.
        """
        is_known, numbers, sizes = self._numbered()
        if self.kind == "time":
            owners = _spans(sizes, np.arange(1, min(count, len(sizes))) / min(count, len(sizes)))
        else:
            magnitudes = np.log2(sizes).astype(np.intp)
            rarest = _rarest(strata[is_known], numbers)
            owners = stratified_folds(64 * rarest - magnitudes, count, seed)
        parts = np.full(len(is_known), UNKNOWN_TIME)
        parts[is_known] = owners[numbers]
        return parts

    def split(self, share: float, strata: Ints, seed: int | None) -> tuple[Ints, Ints]:
        """About this share of the rows, and the others: the later ones, or those of other groups.

        Without a seed, the first groups come first.
        """
        is_known, numbers, sizes = self._numbered()
        order: Ints = np.arange(len(sizes))
        if self.kind == "group" and seed is not None:
            order, turns, counts = _dealt(_rarest(strata, numbers), seed)
            order = order[np.argsort((turns + 0.5) / counts, kind="stable")]  # mixes the strata
        sides = np.empty(len(sizes), np.intp)
        sides[order] = _spans(sizes[order], np.array([share])[: len(sizes) - 1])
        rows = np.flatnonzero(is_known)
        return rows[sides[numbers] == 0], rows[sides[numbers] == 1]

    def may_train_for(self, held_out: Ints) -> Mask:
        """The rows that are earlier than all of these, or in none of their groups."""
        if self.kind == "group":
            return np.isin(self.values, self.values[held_out], invert=True)
        first = self.values[held_out].min()
        is_earlier: Mask = (self.values != UNKNOWN_TIME) & (self.values < first)
        return is_earlier

    def _numbered(self) -> tuple[Mask, Ints, Ints]:
        """Which rows have a key, the number of each one's key, and each key's number of rows."""
        is_known = self.values != UNKNOWN_TIME
        numbers = np.unique(self.values[is_known], return_inverse=True)[1]
        return is_known, numbers, np.bincount(numbers)


def _spans(sizes: Ints, shares: Floats) -> Ints:
    """The span of each of some runs of rows, cut as near to the shares as leaves none empty."""
    middles, steps = sizes.cumsum() - sizes / 2, np.arange(1, len(shares) + 1)
    spare = np.searchsorted(middles, shares * sizes.sum()) - steps
    cuts = np.maximum.accumulate(spare.clip(0, len(sizes) - len(shares) - 1)) + steps
    return np.searchsorted(cuts, np.arange(len(sizes)), side="right")


def _rarest(strata: Ints, numbers: Ints) -> Ints:
    """For each group, the rank of its rarest stratum. Unknown ones, below 0, count as common."""
    counts = np.bincount(strata + 1)
    counts[0] = len(strata)
    ranks = np.argsort(np.argsort(counts, kind="stable"))[strata + 1]
    rarest = np.full(numbers.max() + 1, len(counts))
    np.minimum.at(rarest, numbers, ranks)
    return rarest
