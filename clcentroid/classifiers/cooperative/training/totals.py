"""The biases are set last, so that a model expects as many of each class, or as large a sum, as
its training rows have.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.classifiers.cooperative.prediction.predictor import Scaling
from clcentroid.classifiers.cooperative.prediction.views import Model
from clcentroid.classifiers.cooperative.training.clock import Clock
from clcentroid.data.table.instances import Instances

Scored = tuple[Floats, Floats]  # some rows' scores, and their weights

_CELLS_AT_ONCE = 1 << 20
_EXACT, _NEAR = 1e-4, 0.01  # relative gaps: one to be left, and one that a single step closes
_MOST_STEPS = 40
_LONGEST_STEP = 4.0


def totals_of(data: Instances, labels: Ints) -> Floats:
    """The weight of each of the classes, or else the weighted sum of the numbers."""
    if data.class_attribute.is_numeric:
        return np.atleast_1d(data.classes @ data.weights)
    return sum_by(data.classes, data.weights, data.num_classes)[labels]


def with_totals(
    model: Model, tables: Sequence[Instances], wanted: Floats, scaling: Scaling | None, clock: Clock
) -> Model:
    """`wanted` has each class's share of the tables' weight, or else their mean number."""

    def scored() -> Iterator[Scored]:
        step = _CELLS_AT_ONCE // len(model.biases) + 1
        parts = (own[at : at + step] for own in tables for at in range(0, len(own), step))
        return ((model.scores_of(p), p.weights) for p in clock.until_late(parts, 1.0, least=1))

    # The first part gives a start from which one pass over the others is usually enough.
    first = next(scored())
    offsets = matching_offsets(lambda: [first], wanted, scaling)
    if len(tables) > 1 or len(first[1]) < len(tables[0]):
        offsets = matching_offsets(scored, wanted, scaling, offsets, _NEAR)
    return replace(model, biases=model.biases + offsets)


def matching_offsets(
    scored: Callable[[], Iterable[Scored]],
    wanted: Floats,
    scaling: Scaling | None,
    start: Floats | None = None,
    near: float = _EXACT,
) -> Floats:
    """What to add to each class's score, by Newton's method."""
    offsets = np.zeros(2 if scaling else len(wanted)) if start is None else start.copy()
    free, reach, last = offsets[-len(wanted) :], _LONGEST_STEP, np.zeros(len(wanted))
    sizes = np.minimum(np.abs(wanted), scaling.unit if scaling else 1)
    for _ in range(_MOST_STEPS):
        means, slopes = expectation(((s + offsets[:, None], w) for s, w in scored()), scaling)
        gaps: Floats = wanted - means
        if (np.abs(gaps) <= _EXACT * sizes).all():
            break
        if not scaling or scaling.is_logarithmic:  # a rare class's mean grows exponentially
            gaps = means * np.log(wanted / means)
        step = np.linalg.solve(slopes, gaps)
        step -= 0 if scaling else step @ wanted
        reach /= 2 if step @ last < 0 else 1
        free += (last := step * min(reach / (np.abs(step).max() or 1), 1))
        if (np.abs(gaps) <= near * sizes).all() or np.abs(last).max() < 1e-9:
            break
    return offsets.round(8)  # further digits would differ between machines


def expectation(scored: Iterable[Scored], scaling: Scaling | None) -> tuple[Floats, Floats]:
    """The mean prediction, and its derivatives by the biases, kept just clear of singular."""
    means: Floats = np.zeros(1)
    total, slopes = 0.0, np.zeros((1, 1))
    for scores, weights in scored:
        if scaling:
            values = scaling.numbers(scores)[None]
            rates = values if scaling.is_logarithmic else scaling.unit * (values > scaling.least)
            own = np.maximum(rates, 1e-9 * scaling.unit)[None] @ weights
        else:
            values = np.exp((scores - scores.max(axis=0)).clip(min=-300))
            values /= values.sum(axis=0)
            own = np.diag((1 + 1e-6) * values @ weights) - (values * weights) @ values.T
        total, means, slopes = total + weights.sum(), means + values @ weights, slopes + own
    return means / total, slopes / total
