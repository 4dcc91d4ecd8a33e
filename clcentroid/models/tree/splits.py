"""Choosing a node's test by gain ratio.

All attributes are scored together. Every distinct value has a bin, and a table of the class
weights in the node's bins gives every possible branch by cumulative sums.
"""

from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, sum_by, total_entropy, xlogx
from clcentroid.data.table.instances import Instances

EPSILON = 1e-6  # C4.5's tolerance: smaller differences count as none
LEAF, THRESHOLD, EACH_LABEL, ONE_LABEL = range(4)  # the kinds of test
_LEAST_GAP = 1e-5  # no cut between closer values
_TABLE_CELLS = 1 << 21

Split = tuple[int, int, float, int]  # the kind of test, its attribute and value, and its branches


class _Table(NamedTuple):
    """The bins that occur at a node, for some attributes of one kind."""

    bins: Ints
    owners: Ints  # each bin's attribute, counted from 0 among these
    weights: Floats  # bins × classes
    known: Floats  # attributes × classes: the weight whose value is not missing
    known_rows: Ints
    total: float


class Splitter:
    def __init__(
        self, data: Instances, values: Floats, min_weight: int, binary: bool, mdl: bool
    ) -> None:
        self._data, self._min_weight, self._binary, self._mdl = data, min_weight, binary, mdl
        self._numeric = sum(data.attributes[index].is_numeric for index in data.predictors)
        self._predictors = sorted(data.predictors, key=lambda i: data.attributes[i].is_nominal)
        self._column_order = np.argsort(self._predictors)

        levels, self._first_bins = [], [0]
        self._bins = np.empty((len(data.predictors), len(data)), np.int32)
        for bins, index in zip(self._bins, self._predictors, strict=True):
            _, firsts, ranks = np.unique(values[index], return_index=True, return_inverse=True)
            bins[:] = ranks + self._first_bins[-1]
            levels.append(values[index, firsts])  # of 0 and -0, Weka prints the first
            self._first_bins.append(self._first_bins[-1] + len(firsts))
        self._bin_values = np.concatenate([[], *levels])
        self._bin_owners = np.repeat(np.arange(len(levels)), np.diff(self._first_bins))

        # A nominal attribute with nearly a label per row would spoil the average gain.
        label_counts = np.array([data.attributes[index].num_values for index in self._predictors])
        self._in_average = label_counts < 0.3 * len(data) - EPSILON
        self._in_average |= not self._in_average.any()

    def best(self, rows: Ints, weights: Floats, counts: Floats) -> Split | None:
        total = counts.sum()
        is_pure = total - counts.max() < EPSILON
        if is_pure or total < 2 * self._min_weight - EPSILON or not len(self._bins):
            return None
        present = np.flatnonzero(counts)
        classes = np.searchsorted(present, self._data.classes[rows]).clip(max=len(present) - 1)
        step = max(_TABLE_CELLS // (len(rows) * len(present)), 1)
        # For each attribute: the gain, ratio and value of its best test. NaN if none is valid.
        scores = np.full((len(self._bins), 3), np.nan)
        for score, start, end in (
            (self._score_numeric, 0, self._numeric),
            (self._score_nominal, self._numeric, len(self._bins)),
        ):
            for first in range(start, end, step):
                table = self._table(first, min(first + step, end), rows, classes, weights, total)
                score(table, scores[first : first + len(table.known)])
        return self._select(*scores.T)

    def _select(self, gains: Floats, ratios: Floats, values: Floats) -> Split | None:
        if not len(averaged := gains[~np.isnan(gains) & self._in_average]):
            return None
        competes, winner, best_ratio = gains >= averaged.mean() - 1e-3, None, 0.0
        for position in self._column_order[competes[self._column_order]].tolist():
            if ratios[position] > best_ratio + EPSILON:
                winner, best_ratio = position, ratios[position]
        if winner is None:
            return None
        index, value = self._predictors[winner], values[winner]
        if winner < self._numeric:  # lower the threshold to a value that occurs in training
            levels = self._bin_values[self._first_bins[winner] : self._first_bins[winner + 1]]
            return THRESHOLD, index, levels[np.searchsorted(levels, value, "right") - 1], 2
        if self._binary:
            return ONE_LABEL, index, value, 2
        return EACH_LABEL, index, 0, self._data.attributes[index].num_values

    def _table(
        self, first: int, end: int, rows: Ints, classes: Ints, weights: Floats, total: float
    ) -> _Table:
        cells = self._bins[first:end].take(rows, axis=1)
        low, high = self._first_bins[first], self._first_bins[end]
        if high - low <= 4 * cells.size:  # counting beats sorting
            sizes = np.bincount((cells - low).ravel())
            bins, places = low + np.flatnonzero(sizes), ((sizes > 0).cumsum() - 1)[cells - low]
            sizes = sizes[bins - low]
        else:
            bins, places, sizes = np.unique(cells, return_inverse=True, return_counts=True)
        width = int(classes.max()) + 1
        keys = (places * width + classes).ravel()
        table = sum_by(keys, np.tile(weights, end - first), len(bins) * width).reshape(-1, width)

        owners = self._bin_owners[bins] - first
        is_known = ~np.isnan(self._bin_values[bins])
        table[~is_known] = 0
        starts = np.searchsorted(owners, np.arange(end - first))
        known, known_rows = (np.add.reduceat(own, starts) for own in (table, sizes * is_known))
        return _Table(bins, owners, table, known, known_rows, total)

    def _score_numeric(self, table: _Table, scores: Floats) -> None:
        known = table.known.sum(axis=1)
        least = 0.1 * known / self._data.num_classes
        least = np.where(least < self._min_weight + EPSILON, self._min_weight, least.clip(max=25))
        least[table.known_rows < 2 * least - EPSILON] = np.inf

        values, owners = self._bin_values[table.bins], table.owners
        cuts = np.flatnonzero((owners[:-1] == owners[1:]) & (values[:-1] + _LEAST_GAP < values[1:]))
        earlier_attributes = table.known.cumsum(axis=0) - table.known
        left = table.weights.cumsum(axis=0)[cuts] - earlier_attributes[owners[cuts]]
        valid, gains, sides = _two_way(table, owners[cuts], left, least)
        cuts = cuts[valid]

        found, best = _first_best(gains, owners[cuts])
        gains, cut_counts = gains[best], np.bincount(owners[cuts], minlength=len(known))
        if self._mdl:
            gains = gains - np.log2(cut_counts[found]) / table.total
        lower, upper = values[cuts[best]], values[cuts[best] + 1]
        middle = lower / 2 + upper / 2
        ratios = _ratios(gains, sides[best], known[found], table.total)
        thresholds = np.where(middle == upper, lower, middle)
        gains[gains < EPSILON] = np.nan
        scores[found] = np.column_stack([gains, ratios, thresholds])

    def _score_nominal(self, table: _Table, scores: Floats) -> None:
        known, owners = table.known.sum(axis=1), table.owners
        if self._binary:
            least = np.full(len(known), self._min_weight)
            valid, gains, sides = _two_way(table, owners, table.weights, least)
            ratios = _ratios(gains, sides, known[owners[valid]], table.total)
            found, best = _first_best(ratios, owners[valid])
            labels = self._bin_values[table.bins[valid][best]]
            scores[owners[valid]] = 0  # even without gain, it counts in the average
            scores[found] = np.column_stack([gains[best], ratios[best], labels])
        else:
            sizes = table.weights.sum(axis=1)
            saved_bits = total_entropy(table.known) - sum_by(owners, total_entropy(table.weights))
            gains = _gains(saved_bits, known, table.total)
            scores[:, 1] = _ratios(gains, sum_by(owners, xlogx(sizes)), known, table.total)
            valid = sum_by(owners, sizes > self._min_weight - EPSILON) >= 2
            scores[valid, 0] = gains[valid]


def _two_way(
    table: _Table, owners: Ints, left: Floats, least: Floats
) -> tuple[Mask, Floats, Floats]:
    """Which splits into `left` and the rest are heavy enough; then, of those only, the gains and
    the sums of w log w over both branches.
    """
    known = table.known.sum(axis=1)[owners]
    left_sizes = left.sum(axis=1)
    valid = np.minimum(left_sizes, known - left_sizes) > least[owners] - EPSILON
    owners, left, known, left_sizes = owners[valid], left[valid], known[valid], left_sizes[valid]
    sides = xlogx(left_sizes) + xlogx(known - left_sizes)
    after = sides - (xlogx(left) + xlogx(table.known[owners] - left)).sum(axis=1)
    return valid, _gains(total_entropy(table.known)[owners] - after, known, table.total), sides


def _first_best(scores: Floats, owners: Ints) -> tuple[Ints, Ints]:
    """The owners that have a winner, and the winners' positions.

    Scanning each owner's scores from a best of 0, a score wins only by more than EPSILON. One that
    beats all before it by so much wins for certain, so only later near-ties need the scan.
    """
    floors = 64.0 * owners  # no score is that large, so one running maximum serves every owner
    lifted = scores + floors
    leads = lifted - np.maximum(np.append(0, np.maximum.accumulate(lifted)[:-1]), floors)
    winners = np.full(owners[-1] + 1 if len(owners) else 0, -1)
    certain = np.flatnonzero(leads > EPSILON)
    np.maximum.at(winners, owners[certain], certain)
    close = np.flatnonzero((leads > 1e-10) & (leads <= EPSILON))
    for position in close[close > winners[owners[close]]].tolist():
        holder = winners[owners[position]]
        if scores[position] > (scores[holder] if holder >= 0 else 0) + EPSILON:
            winners[owners[position]] = position
    found = np.flatnonzero(winners >= 0)
    return found, winners[found]


def _gains(saved_bits: Floats, known: Floats, total: float) -> Floats:
    gains = saved_bits / total
    return np.where(np.abs(gains * known) < EPSILON, 0, gains)


def _ratios(gains: Floats, branch_xlogx: Floats, known: Floats, total: float) -> Floats:
    """Rows with a missing value are one more branch in the split information."""
    information = total * np.log2(total) - branch_xlogx - xlogx(total - known)
    ratios: Floats = gains * total / np.where(information < EPSILON, np.inf, information)
    return ratios
