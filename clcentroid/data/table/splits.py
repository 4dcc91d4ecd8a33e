"""Seeded partitions of rows: stratified, by group or by time.

Rows of one group, or of one time, always stay together.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask

Kind = Literal["group", "time"]

UNKNOWN_TIME = -1
LEAST_GROUPS = 20  # in a block of a large table, if it holds whole groups


def shuffled_by_class(classes: Ints, seed: int) -> Ints:
    """All rows, grouped by class and in random order within each."""
    # NumPy promises a stable stream for the raw generator, but not for its shuffles.
    keys = np.random.PCG64(seed % 2**64).random_raw(len(classes))
    return np.lexsort((keys, classes))


def stratified_split(classes: Ints, held_out: float, seed: int) -> tuple[Ints, Ints]:
    """The kept and the held-out rows, each in file order. Every class keeps at least one row."""
    order = shuffled_by_class(classes, seed)
    _, starts, sizes = np.unique(classes[order], return_index=True, return_counts=True)
    kept_sizes = np.maximum(np.floor(sizes * (1 - held_out) + 1e-9), 1)
    is_kept = np.arange(len(order)) < np.repeat(starts + kept_sizes, sizes)
    return np.sort(order[is_kept]), np.sort(order[~is_kept])


def stratified_folds(classes: Ints, count: int, seed: int) -> Ints:
    """Each row's fold, from 0: the rows of every class are dealt round in turn."""
    return np.argsort(shuffled_by_class(classes, seed)) % count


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
        is_known, members, sizes = self._members()
        if self.kind == "time":
            owners = _spans(sizes, np.arange(1, min(count, len(sizes))) / min(count, len(sizes)))
        else:
            magnitudes = np.log2(sizes).astype(np.intp)
            rarest = _rarest(strata[is_known], members)
            owners = stratified_folds(64 * rarest - magnitudes, count, seed)
        parts = np.full(len(is_known), UNKNOWN_TIME)
        parts[is_known] = owners[members]
        return parts

    def split(self, share: float, strata: Ints, seed: int | None) -> tuple[Ints, Ints]:
        """About this share of the rows, and the others: the later ones, or those of other groups.

        Without a seed, the first groups come first.
        """
        is_known, members, sizes = self._members()
        order: Ints = np.arange(len(sizes))
        if self.kind == "group" and seed is not None:
            order = _interleaved(_rarest(strata, members), seed)
        sides = np.empty(len(sizes), np.intp)
        sides[order] = _spans(sizes[order], np.array([share])[: len(sizes) - 1])
        rows = np.flatnonzero(is_known)
        return rows[sides[members] == 0], rows[sides[members] == 1]

    def may_train_for(self, held_out: Ints) -> Mask:
        """The rows that are earlier than all of these, or in none of their groups."""
        if self.kind == "group":
            return np.isin(self.values, self.values[held_out], invert=True)
        first = self.values[held_out].min()
        is_earlier: Mask = (self.values != UNKNOWN_TIME) & (self.values < first)
        return is_earlier

    def _members(self) -> tuple[Mask, Ints, Ints]:
        """Which rows have a key, the number of each one's key, and each key's number of rows."""
        is_known = self.values != UNKNOWN_TIME
        members = np.unique(self.values[is_known], return_inverse=True)[1]
        return is_known, members, np.bincount(members)


def _spans(sizes: Ints, shares: Floats) -> Ints:
    """The span of each of some runs of rows, cut as near to the shares as leaves none empty."""
    middles, steps = sizes.cumsum() - sizes / 2, np.arange(1, len(shares) + 1)
    spare = np.searchsorted(middles, shares * sizes.sum()) - steps
    cuts = np.maximum.accumulate(spare.clip(0, len(sizes) - len(shares) - 1)) + steps
    return np.searchsorted(cuts, np.arange(len(sizes)), side="right")


def _rarest(strata: Ints, members: Ints) -> Ints:
    """For each group, the rank of its rarest stratum. Unknown ones, below 0, count as common."""
    counts = np.bincount(strata + 1)
    counts[0] = len(strata)
    ranks = np.argsort(np.argsort(counts, kind="stable"))[strata + 1]
    rarest = np.full(members.max() + 1, len(counts))
    np.minimum.at(rarest, members, ranks)
    return rarest


def _interleaved(strata: Ints, seed: int) -> Ints:
    """A random order in which every stretch has its share of each stratum."""
    order = shuffled_by_class(strata, seed)
    _, starts, sizes = np.unique(strata[order], return_index=True, return_counts=True)
    progress = (np.arange(len(order)) - np.repeat(starts, sizes) + 0.5) / np.repeat(sizes, sizes)
    return order[np.argsort(progress, kind="stable")]
