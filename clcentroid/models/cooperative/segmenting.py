"""Segments by rules: the leaves of a small tree that follows a model's predictions.

Where the outcome is one scale, the shapes decide most of it, and prototypes part the rows badly.
Predictions have none of the classes' noise, so the tree needs no pruning. The segments' figures
are then counted on the actual classes.
"""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, sum_by
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute, is_missing
from clcentroid.data.table.headers import LEAST_ROWS
from clcentroid.data.table.instances import Instances
from clcentroid.inspection.conditions import (
    MOST_DENSE,
    MOST_LABELS,
    label_bins,
    moments,
    number_bins,
    overall_outcome,
    sample_of,
    typical_values,
)
from clcentroid.inspection.segments import Segments
from clcentroid.inspection.traits import LISTED, Clause, Rule, rule_numbers
from clcentroid.models.cooperative.encoding import sparse_attributes
from clcentroid.models.cooperative.predictor import Predictor
from clcentroid.scoring.losses import as_rates

_MOST_SEGMENTS = 10
_MOST_CLAUSES = 4
_LEAST_GAIN = 0.005  # of the predictions' variance
_ENOUGH_ROWS = 30  # for a segment, or a twentieth of a small table
_ROWS, _CELLS = (1000, 5000), 400_000  # the least and the most; × the model's size
_BINS = MOST_LABELS + 2  # of any attribute; the last is for missing values
_DENIAL = re.compile(r"(no?|non|none|not|nein|never|false|unknown)(?![a-z])", re.IGNORECASE)


class _Leaf(NamedTuple):
    rows: Ints
    allowed: dict[int, Mask]  # the bins of some attributes, by their places in the tree


class _Split(NamedTuple):
    gain: float
    place: int
    bins: Mask  # of one side


def rule_segments(predictor: Predictor, data: Instances, weight: float) -> Segments:
    """For two classes or a number. The rows are in random order, and stand for this `weight`."""
    model, relevance = predictor.model, predictor.summary.relevance
    size = len(model.owners) + len(model.inputs) + 1
    sample = sample_of(data, int(np.clip(_CELLS / size, *_ROWS)))[1]
    predictions = np.subtract(*model.scores_of(sample)[[-1, 0]])
    if is_nominal := data.class_attribute.is_nominal:  # the arcsine scale is fair to low rates
        predictions = np.arctan(np.exp(predictions.clip(-100, 100) / 2))
    ranked = np.argsort(-relevance, kind="stable")[: np.count_nonzero(relevance > 0)]
    tree = _Tree(sample, ranked[:MOST_DENSE].tolist(), predictions)
    rules = [tree.rule(leaf, data) for leaf in tree.leaves()]

    numbers, count = rule_numbers(rules, data), len(rules)
    weights = data.weights * (weight / data.weights.sum())
    totals, rates = sum_by(numbers, weights), as_rates(data, predictor.description.exposure)
    if is_nominal:
        seconds = sum_by(numbers, weights * (data.classes == 1))
        outcomes, second = (seconds > totals / 2) * 1.0, np.maximum(seconds, totals - seconds)
    else:
        outcomes, second = moments(numbers, rates.classes, weights * (rates.weights / data.weights))
    own = rule_numbers(rules, sample)[None]
    values = typical_values(sample, own, np.ones(count, bool), sparse_attributes(sample))
    values[:, data.class_index], cover = outcomes, np.column_stack([totals, second])
    figures = values, np.zeros(count, np.intp), cover, relevance
    found = Segments(data.header(), *figures, overall=overall_outcome(rates))
    order = found.order  # which gives them their numbers
    return replace(found, values=values[order], cover=cover[order], rules=[rules[i] for i in order])


class _Tree:
    def __init__(self, data: Instances, attributes: list[int], predictions: Floats) -> None:
        self._indices, self._attributes = attributes, [data.attributes[i] for i in attributes]
        self._is_nominal = np.array([own.is_nominal for own in self._attributes], bool)
        self._weights = data.weights / data.weights.sum()
        self._gaps = predictions - predictions @ self._weights
        self._least_rows = np.clip(len(data) // 20, LEAST_ROWS, _ENOUGH_ROWS)
        self._bins = np.empty((len(attributes), len(data)), np.uint8)
        self._marks: list[Floats | Ints] = []  # each attribute's edges or labels
        for line, index, own in zip(self._bins, attributes, self._attributes, strict=True):
            values = data.values(index)
            bins, marks, *_ = (label_bins if own.is_nominal else number_bins)(own, values)
            line[:] = np.where(np.isnan(values), _BINS - 1, bins)
            self._marks.append(marks)

    def leaves(self) -> list[_Leaf]:
        """The best split first."""
        leaves = [_Leaf(np.arange(len(self._gaps)), {})]
        if not self._indices:
            return leaves
        splits, least = [self._best(leaves[0])], _LEAST_GAIN * self._gaps**2 @ self._weights
        while len(leaves) < _MOST_SEGMENTS and max(split.gain for split in splits) > least + 1e-12:
            best = int(np.argmax([split.gain for split in splits]))
            (rows, allowed), (_, place, bins) = leaves.pop(best), splits.pop(best)
            for side in bins, ~bins:
                own = allowed | {place: side & allowed.get(place, True)}
                leaves.append(_Leaf(rows[side[self._bins[place, rows]]], own))
                splits.append(self._best(leaves[-1]))
        return leaves

    def _best(self, leaf: _Leaf) -> _Split:
        """One side has the first few bins in either of two orders. Those of a number rise, with the
        missing values last or first. Those of labels go by their mean, up or down.
        """
        count, weights = len(self._indices), self._weights[leaf.rows]
        keys = (self._bins[:, leaf.rows] + _BINS * np.arange(count)[:, None]).ravel()
        rows, masses, sums = (
            np.bincount(keys, own, count * _BINS).reshape(count, _BINS)
            for own in (None, *np.tile([weights, weights * self._gaps[leaf.rows]], count))
        )
        is_named = (rows >= LEAST_ROWS) & (np.arange(_BINS) > 0)
        means = np.where(is_named, sums / masses.clip(min=1e-300), np.nan)
        by_means = np.argsort([means, -means], kind="stable")
        by_values = np.array([np.arange(_BINS), np.roll(np.arange(_BINS), 1)])[:, None]
        orders = np.where(self._is_nominal[:, None], by_means, by_values)
        rows, masses, sums = (
            np.take_along_axis(own[None], orders, 2).cumsum(axis=2) for own in (rows, masses, sums)
        )
        most = np.where(self._is_nominal, is_named.sum(axis=1).clip(max=LISTED), _BINS)
        if len(leaf.allowed) == _MOST_CLAUSES:
            most *= np.isin(range(count), list(leaf.allowed))
        is_fit = (np.minimum(rows, len(leaf.rows) - rows) >= self._least_rows) & (
            np.arange(_BINS) < most[:, None]
        )
        shares = masses / masses[..., -1:]
        spreads = (masses * (1 - shares)).clip(min=1e-300)
        gains = np.where(is_fit, (sums - shares * sums[..., -1:]) ** 2, 0) / spreads
        # Of equal splits, the one on the more relevant attribute.
        ranking = (gains / (gains.max() or 1)).round(9).swapaxes(0, 1)
        place, way, last = map(int, np.unravel_index(ranking.argmax(), ranking.shape))
        bins = np.isin(range(_BINS), orders[way, place, : last + 1])
        return _Split(gains[way, place, last], place, bins)

    def rule(self, leaf: _Leaf, data: Instances) -> Rule:
        """It speaks of missing values only if `data` has some."""
        clauses = []
        for place, allowed in leaf.allowed.items():
            attribute, marks = self._attributes[place], self._marks[place]
            gaps = [MISSING_CODE] if is_missing(data.columns[self._indices[place]]).any() else []
            if attribute.is_nominal:
                clauses.append(_label_clause(attribute, marks.tolist(), gaps, allowed))
            else:
                known = np.flatnonzero(allowed[: len(marks) - 1])
                low, high = marks[[known[0], known[-1] + 1]].tolist() if len(known) else (0.0, 0.0)
                clauses.append(Clause(attribute, low, high, tuple(gaps if allowed[-1] else ())))
        return clauses


def _label_clause(attribute: Attribute, common: list[int], gaps: list[int], bins: Mask) -> Clause:
    """It names what it allows or what it does not, whichever is less, but avoids "is not No"."""
    is_in = dict(zip(common, bins[1:], strict=False)) | dict.fromkeys(gaps, bins[-1])
    codes = sorted(common) + gaps
    own, others = (tuple(code for code in codes if is_in[code] == side) for side in (True, False))
    is_double = any(code >= 0 and _DENIAL.match(attribute.values[code]) for code in others)
    has_rarer = bins[0] and attribute.num_values > len(common)
    if has_rarer or len(own) > max(len(others), LISTED * is_double):
        return Clause(attribute, codes=others, is_negated=True)
    return Clause(attribute, codes=own)
