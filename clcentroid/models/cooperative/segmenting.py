"""Segments by rules: the leaves of a small tree that follows a model's predictions.

Where the outcome is one scale, the shapes decide most of it, and prototypes part the rows badly.
Predictions have none of the classes' noise, so the tree needs no pruning. The segments' figures
are then counted on the actual classes.
"""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, ratio, sum_by
from clcentroid.data.columns.attribute import MISSING_CODE, is_missing
from clcentroid.data.table.headers import LEAST_ROWS, clipped
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import match, places_of, table_for
from clcentroid.errors import silenced
from clcentroid.inspection import conditions
from clcentroid.inspection.profile import Profile
from clcentroid.inspection.segments import Segments
from clcentroid.inspection.traits import LISTED, Clause, Rule, most_relevant, rule_numbers
from clcentroid.models.cooperative.encoding import sparse_attributes
from clcentroid.models.cooperative.predictor import Predictor
from clcentroid.scoring.losses import as_rates

_MOST_SEGMENTS = 10
_MOST_CLAUSES = 4
_LEAST_GAIN = 0.005  # of the predictions' variance
_ENOUGH_ROWS = 30  # for a segment, or a twentieth of a small table
_ROWS, _CELLS = (1000, 5000), 400_000  # the least and the most; × the model's size
_DENIAL = re.compile(r"(no?|non|none|not|nein|never|false|unknown)(?![a-z])", re.IGNORECASE)

_Split = tuple[int, Clause, Clause]  # an attribute, and the clauses for its two sides
_Path = dict[int, list[Clause]]  # by attribute


class _Leaf(NamedTuple):
    path: _Path
    rows: Ints
    sums: Floats  # 3 × splits, over the first side of each: the rows, their weight, and their error
    gains: Floats  # of each split, as a share of the variance


def rule_segments(predictor: Predictor, data: Instances, weight: float) -> Segments:
    """For two classes or a number. The rows are in random order, and stand for this `weight`."""
    model, relevance = predictor.model, predictor.summary.relevance
    size = len(model.owners) + len(model.inputs) + 1
    sample = conditions.sample_of(data, int(np.clip(_CELLS / size, *_ROWS)))[1]
    predictions = np.subtract(*model.scores_of(sample)[[-1, 0]])
    if is_nominal := data.class_attribute.is_nominal:  # the arcsine scale is fair to low rates
        predictions = np.arctan(np.exp(predictions.clip(-100, 100) / 2))
    # A rule speaks of missing values only if the rows have some.
    ranked = most_relevant(relevance)[: conditions.MOST_DENSE].tolist()
    gaps = {i: (MISSING_CODE,) if is_missing(data.columns[i]).any() else () for i in ranked}
    splits = [one for i in ranked for one in _splits(sample, i, gaps[i], predictions)]
    paths = _leaves(sample, splits, predictions) if splits else [{}]
    rules: list[Rule] = [[_joined(own, gaps[i]) for i, own in path.items()] for path in paths]

    numbers, count = rule_numbers(rules, data), len(rules)
    weights = data.weights * (weight / data.weights.sum())
    totals, rates = sum_by(numbers, weights), as_rates(data, predictor.description.exposure)
    if is_nominal:
        seconds = sum_by(numbers, weights * (data.classes == 1))
        outcomes, second = (seconds > totals / 2) * 1.0, np.maximum(seconds, totals - seconds)
    else:
        outcomes, second = conditions.moments(numbers, rates.classes, rates.weights)
    own = rule_numbers(rules, sample)[None]
    values = conditions.typical_values(sample, own, np.ones(count, bool), sparse_attributes(sample))
    values[:, data.class_index], cover = outcomes, np.column_stack([totals, second])
    figures = values, np.zeros(count, np.intp), cover, relevance
    found = Segments(data.header(), *figures, overall=conditions.overall_outcome(rates))
    order = found.order  # which gives them their numbers
    return replace(found, values=values[order], cover=cover[order], rules=[rules[i] for i in order])


def edited_segments(predictor: Predictor, profile: Profile, given: Any) -> Segments | None:
    """The old rules followed other predictions. New ones need the training rows and classes."""
    if given is None or (header := profile.header).class_attribute.num_values > 2:
        return None
    with silenced():
        data = table_for(given, header)
        if places_of(Instances([header.class_attribute]), data.attribute_names())[0] < 0:
            return None
        rows = clipped(match(data, header, range(header.num_attributes)))
    known = np.flatnonzero(~is_missing(rows.classes) & (rows.weights > 0))
    rows = rows[np.random.default_rng(0).permutation(known)]
    is_all = np.isclose(rows.weights.sum() / profile.weight, 1)
    return rule_segments(predictor, rows, profile.weight) if is_all else None


def _splits(data: Instances, index: int, gaps: tuple[int, ...], outcomes: Floats) -> list[_Split]:
    """A number is cut in two, with missing values on either side. A label is set against all
    others, and so are the few with the lowest or the highest mean outcome.
    """
    attribute, values = data.attributes[index], data.values(index)
    if attribute.is_numeric:
        return [
            (index, Clause(attribute, high=cut, codes=low), Clause(attribute, low=cut, codes=high))
            for cut in conditions.number_bins(attribute, values)[1][1:].tolist()
            for low, high in dict.fromkeys([((), gaps), (gaps, ())])
        ]
    bins, common = conditions.label_bins(attribute, values)
    named = np.flatnonzero(np.bincount(bins)[1:] >= LEAST_ROWS)
    means = ratio(sum_by(bins, data.weights * outcomes), sum_by(bins, data.weights))[1:][named]
    labels = np.append(common, MISSING_CODE)[named[means.argsort(kind="stable")]].tolist()
    groups = [(label,) for label in labels]
    for count in range(2, min(LISTED + 1, len(labels) - 1)):
        groups += [tuple(labels[:count]), tuple(labels[-count:])]
    clauses = [Clause(attribute, codes=codes) for codes in groups]
    return [(index, clause, clause._replace(is_negated=True)) for clause in clauses]


def _leaves(data: Instances, splits: list[_Split], outcomes: Floats) -> list[_Path]:
    """The best split is made first. Of equal ones, that is the earlier."""
    weights, attributes = data.weights / data.weights.sum(), [split[0] for split in splits]
    columns = {index: data.columns[index] for index in set(attributes)}
    is_first = np.array([clause.holds(columns[index]) for index, clause, _ in splits]).T.copy()
    errors = outcomes - outcomes @ weights
    figures = np.array([np.ones(len(data)), weights, weights * errors])
    variance, enough = errors**2 @ weights, np.clip(len(data) // 20, LEAST_ROWS, _ENOUGH_ROWS)

    def leaf(path: _Path, rows: Ints, sums: Floats) -> _Leaf:
        count, mass, error = figures[:, rows].sum(axis=1)
        is_fit = np.minimum(sums[0], count - sums[0]) >= enough
        is_fit &= len(path) < _MOST_CLAUSES or np.isin(attributes, list(path))
        spreads = (sums[1] * (1 - sums[1] / mass) * (variance + 1e-10)).clip(min=1e-300)
        gains = np.where(is_fit, sums[2] - error * sums[1] / mass, 0) ** 2 / spreads
        return _Leaf(path, rows, sums, gains.round(9))

    leaves = [leaf({}, np.arange(len(data)), figures @ is_first)]
    while len(leaves) < _MOST_SEGMENTS:
        if max(best := [own.gains.max() for own in leaves]) <= _LEAST_GAIN:
            break
        path, rows, sums, gains = leaves.pop(np.argmax(best))
        (index, *clauses), is_own = splits[gains.argmax()], is_first[rows, gains.argmax()]
        sides = zip(clauses, (rows[is_own], rows[~is_own]), strict=True)
        (small, few), (large, many) = sorted(sides, key=lambda side: len(side[1]))
        part = figures[:, few] @ is_first[few]
        for clause, some, own_sums in (small, few, part), (large, many, sums - part):
            leaves.append(leaf(path | {index: [*path.get(index, []), clause]}, some, own_sums))
    return [own.path for own in leaves]


def _joined(clauses: list[Clause], gaps: tuple[int, ...]) -> Clause:
    """Of one attribute. It names the labels that it allows or those that it does not, whichever
    are fewer, but avoids "is not No".
    """
    if (attribute := clauses[0].attribute).is_numeric:
        low, high = max(one.low for one in clauses), min(one.high for one in clauses)
        bounds = (low, high) if low < high else (0.0, 0.0)  # which leaves only missing values
        return Clause(attribute, *bounds, gaps if all(one.codes for one in clauses) else ())
    codes = np.append(np.arange(attribute.num_values), gaps).astype(np.intp)
    is_allowed = np.all([one.holds(codes) for one in clauses], axis=0)
    own, others = tuple(codes[is_allowed].tolist()), tuple(codes[~is_allowed].tolist())
    is_double = any(c >= 0 and _DENIAL.match(attribute.values[c]) for c in others[:LISTED])
    if len(own) > max(len(others), LISTED * is_double):
        return Clause(attribute, codes=others, is_negated=True)
    return Clause(attribute, codes=own)
