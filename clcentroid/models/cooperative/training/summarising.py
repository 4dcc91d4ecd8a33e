"""Describing a trained model by its training rows."""

from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, sum_by
from clcentroid.data.table.instances import Instances
from clcentroid.inspection.conditions import (
    found_conditions,
    overall_outcome,
    sample_of,
    typical_rows,
)
from clcentroid.inspection.contributions import linear_changes
from clcentroid.models.cooperative.encoding import sparse_attributes
from clcentroid.models.cooperative.predictor import PrototypeSummary
from clcentroid.models.cooperative.training.options import Options
from clcentroid.models.cooperative.training.targets import Targets
from clcentroid.scoring.inputs import Positions
from clcentroid.scoring.losses import as_rates
from clcentroid.scoring.model import Closeness, Sum

# Each sample has a least and a most number of rows, and between those so many rows × its work.
_DESCRIBED_ROWS, _DESCRIBED_CELLS = (1500, 5000), 8e5
_SHUFFLED_ROWS, _SHUFFLED_CELLS = (200, 1000), 2e6
_MOST_SHUFFLED = 64  # attributes
_LINEAR_CELLS = 1e6
_MOST_ENTRIES, _ENTRIES_AT_ONCE = 100_000, 4096

_ROWS_PER_PROTOTYPE = 16  # in the sample, or prototypes that many rows need would seem idle
_PRUNING_ROWS = 4000
_MOST_LOSS = 1.001  # times that with all prototypes


def pruned(model: Sum, data: Instances, positions: Positions, targets: Targets) -> Sum:
    """Without the prototypes that attract no row, as far as the loss allows."""
    if not model.views:
        return model
    _, positions, targets = _sampled(model, data, positions, targets)
    is_idle = ~np.isin(np.arange(len(model.owners)), attraction(model, positions, targets))
    if not is_idle.any():
        return model
    return _only(model, np.flatnonzero(needed_prototypes(model, is_idle, positions, targets)))


def with_summary(
    model: Sum,
    data: Instances,
    positions: Positions,
    targets: Targets,
    blocks: int,
    options: Options,
) -> tuple[Sum, PrototypeSummary]:
    """The model, with each class's busiest prototypes first. The rows must be in random order,
    and stand for so many `blocks` of their size.
    """
    shares = relevance(model, positions, targets, data.num_attributes, options.effort.sampling)
    overall, count = overall_outcome(as_rates(data, options.exposure)), len(model.owners)
    if not model.views:
        nothing = np.empty((0, data.num_attributes)), model.view_numbers, np.empty((0, 2))
        return model, PrototypeSummary(*nothing, shares, overall=overall)

    labels = np.unique(data.classes) if targets.loss == "log" else None
    sample, positions, targets = _sampled(model, data, positions, targets)
    attracting = attraction(model, positions, targets)
    weights = sum_by(attracting.ravel(), np.tile(sample.weights, len(model.views)), count)
    order = np.lexsort((-weights, model.owners, model.view_numbers))
    model, attracting = _only(model, order), np.argsort(order)[attracting]

    def distances(some: Ints) -> Floats:
        points = np.hstack(list(model.points(positions[some])))
        return np.vstack([view.distances(own) for view, own in model.by_view(points)])

    sparse = sparse_attributes(sample)
    classes = None if labels is None else labels[model.owners]
    rates = as_rates(sample, options.exposure)
    values, cover = typical_rows(rates, attracting, count, classes, distances, sparse)
    cover[:, 0] = weights[order]  # of rows, and not of their exposure
    summary = PrototypeSummary(values, model.view_numbers, cover, shares, overall=overall)
    conditions = found_conditions(summary.segments(data.header()), sample, attracting, sparse)
    return model, replace(summary, conditions=conditions).scaled(blocks, labels is not None)


def _sampled(
    model: Sum, data: Instances, positions: Positions, targets: Targets
) -> tuple[Instances, Positions, Targets]:
    count = len(model.owners)
    size = int(np.clip(_DESCRIBED_CELLS / (count + len(model.inputs)), *_DESCRIBED_ROWS))
    rows, sample = sample_of(data, max(size, _ROWS_PER_PROTOTYPE * count // len(model.views)))
    weights = targets.weights[rows] * (sample.weights / data.weights[rows])
    return sample, positions[rows], replace(targets[rows], weights=weights)


def needed_prototypes(model: Sum, is_idle: Mask, positions: Positions, targets: Targets) -> Mask:
    """An idle prototype still adds to its class's score, so they go one by one, the faintest first.

    A class keeps one in every view.
    """
    rows = np.arange(0, len(positions), -(-len(positions) // _PRUNING_ROWS))
    targets, points = targets[rows], np.hstack(list(model.points(positions[rows])))
    closeness = np.vstack(
        [view.closeness(own) for view, own in model.by_term(points) if isinstance(view, Closeness)]
    )
    scores, classes, views = model.scores_at(points), model.owners, model.view_numbers
    groups, bound = views * len(scores) + classes, _MOST_LOSS * targets.losses(scores).sum()
    masses = np.add.reduceat(closeness, np.unique(groups, return_index=True)[1])
    idle, is_needed = np.flatnonzero(is_idle), np.ones(len(classes), bool)
    shares = (closeness[idle] / masses[groups[idle]]).mean(axis=1).round(9)
    for number in idle[np.argsort(shares, kind="stable")]:
        group, trial = groups[number], scores.copy()
        others = is_needed & (groups == group) & (np.arange(len(groups)) != number)
        if not others.any():
            continue
        mass = closeness[others].sum(axis=0)
        trial[classes[number]] += model.views[views[number]].gain * np.log(mass / masses[group])
        if targets.losses(trial).sum() <= bound:
            is_needed[number], masses[group], scores = False, mass, trial
    return is_needed


def relevance(
    model: Sum, positions: Positions, targets: Targets, attributes: int, sampling: float
) -> Floats:
    """The rows must be in random order."""
    costs = np.zeros(attributes)
    if model.attributes:
        costs[model.attributes] = _shuffling_costs(model, positions, targets, sampling)
    if model.sparse is not None:
        costs[model.sparse.attributes] = _sparse_costs(model, positions, targets)
    return np.asarray(costs.clip(min=0) / (costs.clip(min=0).sum() or 1)).round(6)


def _shuffling_costs(model: Sum, positions: Positions, targets: Targets, sampling: float) -> Floats:
    """Where there is too much to shuffle, each attribute matters little, and a slope will do."""
    attributes = model.attributes
    count = _SHUFFLED_CELLS / (len(attributes) * (len(model.owners) + model.table.shape[1]))
    if is_linear := len(attributes) > _MOST_SHUFFLED or count < _SHUFFLED_ROWS[0]:
        count = _LINEAR_CELLS / (len(attributes) * max(model.count, 10) + len(model.owners))
    count = int(np.clip(sampling * count, *_SHUFFLED_ROWS))
    rows: Ints = np.arange(count) % len(positions)
    others = np.random.default_rng(0).permutation(count)
    positions = positions[rows]
    points = np.hstack(list(model.points(positions)))
    scores, weights = model.scores_at(points), targets.weights[rows] / count
    if is_linear:
        scores = scores.astype(np.float32)
        shuffled = scores[:, None] + linear_changes(model, positions, others)
    else:
        parts = (model.part(attribute, positions) for attribute in attributes)
        shuffled = np.stack([model.scores_at(points + own[:, others] - own) for own in parts], 1)
    return _divergence(scores[:, None], shuffled, targets.loss) @ weights


def _sparse_costs(model: Sum, positions: Positions, targets: Targets) -> Floats:
    """Shuffling takes a rare value from its row and gives it to another: about twice the cost of
    the first step alone, which is quick to work out.
    """
    assert positions.entries is not None
    count = max(int(np.searchsorted(positions.entries.indptr, _MOST_ENTRIES)) - 1, 1)
    entries, lines = positions.entries[:count].tocoo(), model.table[model.starts[-1] :]
    points = np.hstack(list(model.points(positions[:count])))
    scores, costs = model.scores_at(points), np.zeros(len(lines))
    for first in range(0, entries.nnz, _ENTRIES_AT_ONCE):
        part = slice(first, first + _ENTRIES_AT_ONCE)
        rows, slots = entries.coords[0][part], entries.coords[1][part]
        without = model.scores_at(points[:, rows] - lines[slots].T * entries.data[part])
        gaps = _divergence(scores[:, rows], without, targets.loss)
        costs += sum_by(slots, targets.weights[rows] * gaps, len(lines))
    return 2 * costs / count


def _divergence(scores: Floats, other: Floats, loss: str) -> Floats:
    from scipy.special import log_softmax

    if loss != "log":
        return np.asarray(np.diff(scores - other, axis=0)[0] ** 2)
    logs, other_logs = log_softmax(scores, axis=0), log_softmax(other, axis=0)
    return np.asarray((np.exp(logs) * (logs - other_logs)).sum(axis=0))


def _only(model: Sum, kept: Ints) -> Sum:
    """With these prototypes, in this order within each view."""
    views = []
    for number, (view, first) in enumerate(zip(model.views, model.first_prototypes, strict=True)):
        own = kept[model.view_numbers[kept] == number] - first
        views.append(replace(view, prototypes=view.prototypes[own], owners=view.owners[own]))
    return model.with_views(views, model.table)


def attraction(model: Sum, positions: Positions, targets: Targets) -> Ints:
    """Views × rows: the nearest prototype, for classes among those of the predicted one."""
    attracting = []
    for points in model.points(positions):
        predicted = model.scores_at(points).argmax(axis=0) if targets.loss == "log" else None
        attracting.append([view.nearest(own, predicted)[0] for view, own in model.by_view(points)])
    return np.hstack(attracting) + model.first_prototypes[:, None]
