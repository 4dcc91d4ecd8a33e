"""Describing a trained model by its training rows."""

from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, members, offsets, sum_by
from clcentroid.classifiers.cooperative.encoding.inputs import Positions
from clcentroid.classifiers.cooperative.encoding.sparse import sparse_attributes
from clcentroid.classifiers.cooperative.prediction.summary import Summary
from clcentroid.classifiers.cooperative.prediction.views import Model
from clcentroid.classifiers.cooperative.training.learner import Options
from clcentroid.classifiers.cooperative.training.losses import Targets
from clcentroid.classifiers.cooperative.training.pruning import needed_prototypes
from clcentroid.classifiers.cooperative.training.relevance import relevance
from clcentroid.classifiers.cooperative.training.typical import blurred_values, typical_values
from clcentroid.classifiers.segments.finding import found_conditions
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.labels import LEAST_ROWS

_TYPICAL_ROWS = (50, 400)  # the least and the most of a prototype's rows that describe it
_TYPICAL_CELLS = 200_000
_NEARBY_ROWS = 2000  # among which a small prototype's neighbours are sought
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

    attracting, count = attraction(model, positions, targets), len(model.classes)
    if (is_idle := np.bincount(attracting.ravel(), minlength=count) == 0).any():
        is_needed = needed_prototypes(model, is_idle, positions, targets)
        model, count = model.only(np.flatnonzero(is_needed)), is_needed.sum()
        attracting = (is_needed.cumsum() - 1)[attracting]
    cover = sum_by(attracting.ravel(), np.tile(data.weights, len(model.views)), count)
    order = np.lexsort((-cover, model.classes, model.view_numbers))
    model, found = model.only(order), np.argsort(order)[attracting]
    summary = summarised(model, labels, data, positions, targets, found, options.effort.detail)
    return model, summary.scaled(total / len(data), targets.loss == "log")


def summarised(
    model: Model,
    labels: Ints,
    data: Instances,
    positions: Positions,
    targets: Targets,
    attracting: Ints,
    detail: float,
) -> Summary:
    """`labels` are the model's classes, and `attracting` is what `attraction` gives."""
    everyone, sparse, count = attracting.ravel(), sparse_attributes(data), len(model.classes)
    weights = np.tile(data.weights, len(model.views))
    cover, overall = sum_by(everyone, weights, count), None
    is_small = np.bincount(everyone, minlength=count) < LEAST_ROWS
    neighbours = _neighbours(model, positions, targets, attracting, is_small)
    values = np.empty((count, data.num_attributes))
    values[is_small] = blurred_values(data, neighbours, sparse)
    if not is_small.all():
        most = detail * _TYPICAL_CELLS // count // (data.num_attributes - len(sparse))
        pairs = _samples(attracting, ~is_small, int(np.clip(most, *_TYPICAL_ROWS)))
        values[~is_small] = typical_values(data, *pairs, sparse)
    outcomes = np.tile(actual := data.values(data.class_attribute.name), len(model.views))
    if targets.loss == "log":
        values[:, data.class_index] = own = labels[model.classes]
        second = sum_by(everyone, weights * (outcomes == own[everyone]), count)
    else:
        is_own, near = ~is_small[everyone], neighbours.ravel()
        values[:, data.class_index], second = _moments(
            np.append(everyone[is_own], np.flatnonzero(is_small).repeat(neighbours.shape[1])),
            np.append(outcomes[is_own], actual[near]),
            np.append(weights[is_own], np.ones(len(near))),
        )
        overall = np.ravel(_moments(np.zeros(len(data), np.intp), actual, data.weights))
    shares = relevance(model, positions, targets, data.num_attributes, detail)
    figures = model.view_numbers, np.column_stack([cover, second]), shares
    summary = Summary(values, *figures, overall=overall)
    conditions = found_conditions(summary.segments(data.header()), data, attracting, sparse)
    return replace(summary, conditions=conditions)


def attraction(model: Model, positions: Positions, targets: Targets) -> Ints:
    """Views × rows: the nearest prototype, for classes among those of the predicted one."""
    attracting = []
    for points in model.points(positions):
        predicted = model.scores_at(points).argmax(axis=0) if targets.loss == "log" else None
        attracting.append([view.nearest(own, predicted)[0] for view, own in model.by_view(points)])
    return np.hstack(attracting) + model.firsts[:, None]


def _neighbours(
    model: Model, positions: Positions, targets: Targets, attracting: Ints, is_small: Mask
) -> Ints:
    """For each small prototype: its rows, and the nearest others, those of its class first."""
    small, count = np.flatnonzero(is_small), min(LEAST_ROWS, len(positions))
    if not len(small):
        return np.empty((0, count), np.intp)
    rows = np.union1d(np.nonzero(is_small[attracting])[1], range(len(positions))[:_NEARBY_ROWS])
    distances = np.hstack([
        np.vstack([view.distances(own) for view, own in model.by_view(points)])[small]
        for points in model.points(positions[rows])
    ])  # fmt: skip
    far = np.ptp(distances) + 1
    distances += 2 * far * (attracting[:, rows][model.view_numbers[small]] != small[:, None])
    if targets.loss == "log":
        distances += far * (model.classes[small, None] != targets.classes[rows])
    nearest: Ints = rows[np.sort(distances.argpartition(count - 1)[:, :count])]
    return nearest


def _samples(attracting: Ints, is_wanted: Mask, most: int) -> tuple[Ints, Ints]:
    """Pairs of a prototype's number among those wanted, and a row that it attracts."""
    sizes = np.bincount(attracting.ravel(), minlength=len(is_wanted))
    by_prototype = (
        np.argsort(attracting.ravel().astype(np.min_scalar_type(len(sizes))), kind="stable")
        % attracting.shape[1]
    )
    groups, numbers = members(sizes[is_wanted].clip(max=most))
    return groups, by_prototype[offsets(sizes)[is_wanted][groups] + numbers]


def _moments(groups: Ints, values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each group's mean and deviation."""
    origins = values[np.unique(groups, return_index=True)[1]]  # exact for 1e9 plus a little
    totals, gaps = sum_by(groups, weights), values - origins[groups]
    unit = np.abs(gaps).max() or 1  # so that squares neither overflow nor vanish
    means, squares = (sum_by(groups, weights * (gaps / unit) ** power) / totals for power in (1, 2))
    return origins + unit * means, unit * np.sqrt(np.maximum(squares - means**2, 0))
