"""Describing a trained model by its training rows."""

from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, Ints, members, offsets, ratio, sum_by
from clcentroid.classifiers.cooperative.encoding.inputs import Positions
from clcentroid.classifiers.cooperative.encoding.sparse import sparse_attributes
from clcentroid.classifiers.cooperative.prediction.summary import Summary
from clcentroid.classifiers.cooperative.prediction.views import Model
from clcentroid.classifiers.cooperative.training.learner import Options
from clcentroid.classifiers.cooperative.training.losses import Targets
from clcentroid.classifiers.cooperative.training.pruning import needed_prototypes
from clcentroid.classifiers.cooperative.training.relevance import relevance
from clcentroid.classifiers.cooperative.training.typical import typical_values
from clcentroid.classifiers.segments.finding import found_conditions
from clcentroid.data.table.instances import Instances

_TYPICAL_ROWS = (50, 400)  # the least and the most of a prototype's rows that describe it
_TYPICAL_CELLS = 200_000
_CELLS_PER_SECOND = 2e7  # of the time limit
_LEAST_CELLS = 2e6


def described(
    model: Model,
    data: Instances,
    positions: Positions,
    targets: Targets,
    blocks: int,
    options: Options,
) -> tuple[Model, Summary]:
    """The model, with each class's busiest prototypes first. The rows must be in random order,
    and stand for so many `blocks` of their size.
    """
    clock, labels = options.clock, np.unique(data.classes)
    sparse, total = sparse_attributes(data), len(data) * blocks
    cells = len(model.classes) + len(model.views) * (data.num_attributes - len(sparse))
    least = max(int(_LEAST_CELLS / cells), 100)
    if (count := clock.affordable(len(data), _CELLS_PER_SECOND / cells, least)) < len(data):
        rows = np.union1d(np.arange(count), np.unique(targets.classes, return_index=True)[1])
        data, positions, targets = data[rows], positions[rows], targets[rows]

    attracting, closest = attraction(model, positions, targets)
    if (is_idle := np.bincount(attracting.ravel(), minlength=len(closest)) == 0).any():
        is_needed = needed_prototypes(model, is_idle, positions, targets)
        model, closest = model.only(np.flatnonzero(is_needed)), closest[is_needed]
        attracting = (is_needed.cumsum() - 1)[attracting]
    cover = sum_by(attracting.ravel(), np.tile(data.weights, len(model.views)), len(closest))
    order = np.lexsort((-cover, model.classes, model.view_numbers))
    model, found = model.only(order), (np.argsort(order)[attracting], closest[order])
    summary = summarised(model, labels, data, positions, targets, found, options.effort.detail)
    return model, summary.scaled(total / len(data), targets.loss == "log")


def summarised(
    model: Model,
    labels: Ints,
    data: Instances,
    positions: Positions,
    targets: Targets,
    found: tuple[Ints, Ints],
    detail: float,
) -> Summary:
    """`labels` are the model's classes, and `found` is what `attraction` gives."""
    (attracting, closest), sparse = found, sparse_attributes(data)
    weights = np.tile(data.weights, len(model.views))
    cover = sum_by(attracting.ravel(), weights, len(closest))
    most = detail * _TYPICAL_CELLS // len(closest) // (data.num_attributes - len(sparse))
    pairs = _samples(attracting, closest, int(np.clip(most, *_TYPICAL_ROWS)))
    values = typical_values(data, *pairs, sparse)
    everyone = attracting.ravel()
    outcomes = np.tile(data.values(data.class_attribute.name), len(model.views))
    if targets.loss == "log":
        values[:, data.class_index] = own = labels[model.classes]
        second = sum_by(everyone, weights * (outcomes == own[everyone]), len(closest))
    else:
        values[:, data.class_index], second = _moments(
            everyone, outcomes, weights, values[:, data.class_index]
        )
    shares = relevance(model, positions, targets, data.num_attributes, detail)
    summary = Summary(values, model.view_numbers, np.column_stack([cover, second]), shares)
    conditions = found_conditions(summary.segments(data.header()), data, attracting, sparse)
    return replace(summary, conditions=conditions)


def attraction(model: Model, positions: Positions, targets: Targets) -> tuple[Ints, Ints]:
    """Views × rows: the nearest prototype, for classes among those of the predicted one. And each
    prototype's closest row, of its own class if there are classes.
    """
    attracting, least, first = [], np.full(len(model.classes), np.inf), 0
    closest = np.zeros(len(least), np.intp)
    for points in model.points(positions):
        actual = targets.classes[first : first + points.shape[1]]
        distances = np.vstack([view.distances(own) for view, own in model.by_view(points)])
        of_actual = of_predicted = distances
        if targets.loss == "log":
            predicted, classes = model.scores_at(points).argmax(axis=0), model.classes[:, None]
            of_actual = np.where(classes == actual, distances, np.inf)
            of_predicted = np.where(classes == predicted, distances, np.inf)
        by_view = np.split(of_predicted, model.firsts[1:])
        attracting.append(np.array([part.argmin(axis=0) for part in by_view]))
        nearest = of_actual.min(axis=1)
        closest = np.where(nearest < least, first + of_actual.argmin(axis=1), closest)
        least, first = np.minimum(least, nearest), first + len(actual)
    return np.hstack(attracting) + model.firsts[:, None], closest


def _samples(attracting: Ints, closest: Ints, most: int) -> tuple[Ints, Ints]:
    """Pairs of a prototype and a row that describes it: one it attracts, or else its closest."""
    sizes = np.bincount(attracting.ravel(), minlength=len(closest))
    by_prototype = (
        np.argsort(attracting.ravel().astype(np.min_scalar_type(len(closest))), kind="stable")
        % attracting.shape[1]
    )
    prototypes, numbers = members(sizes.clip(1, most))
    rows = by_prototype.take(offsets(sizes)[prototypes] + numbers, mode="clip")
    return prototypes, np.where(sizes[prototypes] > 0, rows, closest[prototypes])


def _moments(
    groups: Ints, values: Floats, weights: Floats, medians: Floats
) -> tuple[Floats, Floats]:
    """Each group's mean and deviation. An empty one gets its median and the largest deviation."""
    totals, gaps = sum_by(groups, weights, len(medians)), values - medians[groups]
    unit = np.abs(gaps).max() or 1  # so that squares neither overflow nor vanish
    means, squares = (
        ratio(sum_by(groups, weights * (gaps / unit) ** power, len(medians)), totals)
        for power in (1, 2)
    )
    deviations = np.sqrt(np.maximum(squares - means**2, 0))
    return medians + unit * np.nan_to_num(means), unit * np.nan_to_num(
        deviations, nan=np.nanmax(deviations)
    )
