"""Seeded, stratified partitions of rows."""

import numpy as np

from clcentroid.arrays import Ints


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
