"""Describing a trained model by its training rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, members, offsets, sum_by
from clcentroid.data.table.headers import LEAST_ROWS
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import sparse_matrix
from clcentroid.inspection.conditions import found_conditions
from clcentroid.models.cooperative.encoding import sparse_attributes
from clcentroid.models.cooperative.predictor import PrototypeSummary
from clcentroid.models.cooperative.training.losses import Targets
from clcentroid.models.cooperative.training.options import Options
from clcentroid.scoring.model import Closeness, Sum
from clcentroid.scoring.positions import Positions

_CELLS_AT_ONCE = 1 << 16

_ROWS = 4000
_MOST_LOSS = 1.001  # times that with all prototypes

_SHUFFLED_ROWS = (200, 2000)  # the least and the most
_SHUFFLED_CELLS = 3e6  # attributes × rows × the model's size
_MOST_ENTRIES = 200_000
_ENTRIES_AT_ONCE = 4096

_TYPICAL_ROWS = (50, 400)  # the least and the most of a prototype's rows that describe it
_TYPICAL_CELLS = 200_000
_NEARBY_ROWS = 2000  # among which a small prototype's neighbours are sought
_CELLS_PER_SECOND = 2e7  # of the time limit
_LEAST_CELLS = 2e6


def typical_values(data: Instances, groups: Ints, rows: Ints, sparse: Ints) -> Floats:
    """Groups × attributes, from pairs of a group and a row. A sparse attribute gets its mean, as
    its median is nearly always 0.
    """
    count, weights = int(groups[-1]) + 1, data.weights[rows]
    values = np.empty((count, data.num_attributes))
    is_nominal = np.array([attribute.is_nominal for attribute in data.attributes])
    is_dense = ~np.isin(np.arange(data.num_attributes), sparse)
    for kind, summary in ((is_nominal, _modes), (~is_nominal, _medians)):
        own, step = np.flatnonzero(kind & is_dense), _CELLS_AT_ONCE // len(rows) + 1
        for first in range(0, len(own), step):
            part = own[first : first + step]
            cells = np.array([data.columns[index][rows] for index in part])
            values[:, part] = summary(cells, groups, weights).T
    if len(sparse):
        values[:, sparse] = _means(data, groups, rows, sparse)
        values[:, is_nominal] = values[:, is_nominal].round()
    return values


def blurred_values(data: Instances, rows: Ints, sparse: Ints) -> Floats:
    """For each line of a few `rows`. Numbers get their mean, as a median would be one row's own."""
    count, size = rows.shape
    if not count or size < LEAST_ROWS:
        return np.full((count, data.num_attributes), np.nan)
    even = data._with_rows(data.columns, np.ones(len(data)))
    values = typical_values(even, np.arange(count).repeat(size), rows.ravel(), sparse)
    for index in np.setdiff1d(range(data.num_attributes), sparse).tolist():
        if data.attributes[index].is_numeric:
            cells = data.columns[index][rows]
            means = (cells[:, 0] / 2 + ((cells / 2 - cells[:, :1] / 2) / size).sum(axis=1)) * 2
            values[:, index] = np.where((cells % 1 == 0).all(axis=1), means.round(), means)
    return values


def _modes(codes: Ints, groups: Ints, weights: Floats) -> Floats:
    """Attributes × groups: the commonest label; NaN if missing values are commoner."""
    size, count = int(codes.max()) + 2, int(groups[-1]) + 1
    keys = (np.arange(len(codes))[:, None] * count + groups) * size + codes % size
    cells, places = np.unique(keys.ravel(), return_inverse=True)
    owners, masses = cells // size, sum_by(places, np.tile(weights, len(codes)))
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    tops = np.flatnonzero(masses == np.maximum.reduceat(masses, firsts)[owners])
    modes = cells[tops[np.searchsorted(tops, firsts)]] % size
    return np.where(modes == size - 1, np.nan, modes).reshape(len(codes), count)


def _medians(numbers: Floats, groups: Ints, weights: Floats) -> Floats:
    """Attributes × groups; NaN where most values are missing."""
    order = numbers.argsort(axis=1)  # NaN comes last
    by_group = groups.astype(np.min_scalar_type(groups[-1]))[order].argsort(axis=1, kind="stable")
    order = np.take_along_axis(order, by_group, axis=1)
    numbers, firsts = np.take_along_axis(numbers, order, axis=1), np.unique(groups, True)[1]
    shares = (weights / sum_by(groups, weights)[groups])[order]
    known = np.add.reduceat(shares * ~np.isnan(numbers), firsts, axis=1)
    is_below = shares.cumsum(axis=1) - groups < known[:, groups] / 2 - 1e-9
    medians = np.take_along_axis(numbers, firsts + np.add.reduceat(is_below, firsts, 1, int), 1)
    return np.where(known >= 0.5 - 1e-9, medians, np.nan)


def _means(data: Instances, groups: Ints, rows: Ints, attributes: Ints) -> Floats:
    from scipy.sparse import csr_array

    weights, matrix = data.weights[rows], sparse_matrix(data, attributes)
    matrix.data = np.nan_to_num(matrix.data)
    shape = int(groups[-1]) + 1, len(data)
    shares = csr_array((weights / sum_by(groups, weights)[groups], (groups, rows)), shape)
    # Three digits are enough to read, and make a smaller file.
    fractions, exponents = np.frexp((shares @ matrix).toarray())
    means: Floats = np.ldexp((fractions * 1024).round() / 1024, exponents)
    return means


def needed_prototypes(model: Sum, is_idle: Mask, positions: Positions, targets: Targets) -> Mask:
    """An idle prototype still adds to its class's score, so they go one by one, the faintest first.

    A class keeps one in every view. The rows must be in random order.
    """
    targets = targets[np.arange(len(positions))[:_ROWS]]
    points = np.hstack(list(model.points(positions[:_ROWS])))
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
    for attribute, cost in _shuffling_costs(model, positions, targets, sampling):
        costs[attribute] = cost
    if model.sparse is not None:
        costs[model.sparse.attributes] = _sparse_costs(model, positions, targets)
    shares: Floats = (costs.clip(min=0) / (costs.clip(min=0).sum() or 1)).round(6)
    return shares


def _shuffling_costs(
    model: Sum, positions: Positions, targets: Targets, sampling: float
) -> Iterator[tuple[int, float]]:
    work = len(model.attributes) * (len(model.owners) + model.table.shape[1]) + 1
    count = int(np.clip(sampling * _SHUFFLED_CELLS / work, *_SHUFFLED_ROWS))
    rows: Ints = np.arange(count) % len(positions)
    others = np.random.default_rng(0).permutation(count)
    positions = positions[rows]
    points = np.hstack(list(model.points(positions)))
    scores, weights = model.scores_at(points), targets.weights[rows] / count
    for attribute in model.attributes:
        part = model.part(attribute, positions)
        shuffled = model.scores_at(points + part[:, others] - part)
        yield attribute, float(weights @ _divergence(scores, shuffled, targets.loss))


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
    if loss != "log":
        squares: Floats = (np.diff(scores - other, axis=0)[0]) ** 2
        return squares
    gaps = [s - s.max(axis=0) for s in (scores, other)]
    logs, other_logs = (gap - np.log(np.exp(gap).sum(axis=0)) for gap in gaps)
    divergence: Floats = (np.exp(logs) * (logs - other_logs)).sum(axis=0)
    return divergence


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
    if not model.views:
        return model, _without_prototypes(model, data, positions, targets, options.effort.sampling)
    clock, labels = options.clock, np.unique(data.classes)
    sparse, total = sparse_attributes(data), len(data) * blocks
    cells = len(model.owners) + len(model.views) * (data.num_attributes - len(sparse))
    least = max(int(_LEAST_CELLS / cells), 100)
    if (count := clock.affordable(len(data), _CELLS_PER_SECOND / cells, least)) < len(data):
        rows = np.union1d(np.arange(count), np.unique(targets.classes, return_index=True)[1])
        data, positions, targets = data[rows], positions[rows], targets[rows]

    attracting, count = attraction(model, positions, targets), len(model.owners)
    if (is_idle := np.bincount(attracting.ravel(), minlength=count) == 0).any():
        is_needed = needed_prototypes(model, is_idle, positions, targets)
        model, count = _only(model, np.flatnonzero(is_needed)), is_needed.sum()
        attracting = (is_needed.cumsum() - 1)[attracting]
    cover = sum_by(attracting.ravel(), np.tile(data.weights, len(model.views)), count)
    order = np.lexsort((-cover, model.owners, model.view_numbers))
    model, found = _only(model, order), np.argsort(order)[attracting]
    summary = summarised(model, labels, data, positions, targets, found, options.effort.sampling)
    return model, summary.scaled(total / len(data), targets.loss == "log")


def _without_prototypes(
    model: Sum, data: Instances, positions: Positions, targets: Targets, sampling: float
) -> PrototypeSummary:
    shares = relevance(model, positions, targets, data.num_attributes, sampling)
    nothing = np.empty((0, data.num_attributes)), model.view_numbers, np.empty((0, 2))
    return PrototypeSummary(*nothing, shares, overall=_overall(data))


def _overall(data: Instances) -> Floats | None:
    if data.class_attribute.is_nominal:
        return None
    return np.ravel(_moments(np.zeros(len(data), np.intp), data.classes, data.weights))


def _only(model: Sum, kept: Ints) -> Sum:
    """With these prototypes, in this order within each view."""
    views = []
    for number, (view, first) in enumerate(zip(model.views, model.first_prototypes, strict=True)):
        own = kept[model.view_numbers[kept] == number] - first
        views.append(replace(view, prototypes=view.prototypes[own], owners=view.owners[own]))
    return model.with_views(views, model.table)


def summarised(
    model: Sum,
    labels: Ints,
    data: Instances,
    positions: Positions,
    targets: Targets,
    attracting: Ints,
    sampling: float,
) -> PrototypeSummary:
    """`labels` are the model's classes, and `attracting` is what `attraction` gives."""
    everyone, sparse, count = attracting.ravel(), sparse_attributes(data), len(model.owners)
    weights = np.tile(data.weights, len(model.views))
    cover = sum_by(everyone, weights, count)
    is_small = np.bincount(everyone, minlength=count) < LEAST_ROWS
    neighbours = _neighbours(model, positions, targets, attracting, is_small)
    values = np.empty((count, data.num_attributes))
    values[is_small] = blurred_values(data, neighbours, sparse)
    if not is_small.all():
        most = sampling * _TYPICAL_CELLS // count // (data.num_attributes - len(sparse))
        pairs = _samples(attracting, ~is_small, int(np.clip(most, *_TYPICAL_ROWS)))
        values[~is_small] = typical_values(data, *pairs, sparse)
    outcomes = np.tile(actual := data.values(data.class_attribute.name), len(model.views))
    if targets.loss == "log":
        values[:, data.class_index] = own = labels[model.owners]
        second = sum_by(everyone, weights * (outcomes == own[everyone]), count)
    else:
        is_own, near = ~is_small[everyone], neighbours.ravel()
        values[:, data.class_index], second = _moments(
            np.append(everyone[is_own], np.flatnonzero(is_small).repeat(neighbours.shape[1])),
            np.append(outcomes[is_own], actual[near]),
            np.append(weights[is_own], np.ones(len(near))),
        )
    shares = relevance(model, positions, targets, data.num_attributes, sampling)
    figures = model.view_numbers, np.column_stack([cover, second]), shares
    summary = PrototypeSummary(values, *figures, overall=_overall(data))
    conditions = found_conditions(summary.segments(data.header()), data, attracting, sparse)
    return replace(summary, conditions=conditions)


def attraction(model: Sum, positions: Positions, targets: Targets) -> Ints:
    """Views × rows: the nearest prototype, for classes among those of the predicted one."""
    attracting = []
    for points in model.points(positions):
        predicted = model.scores_at(points).argmax(axis=0) if targets.loss == "log" else None
        attracting.append([view.nearest(own, predicted)[0] for view, own in model.by_view(points)])
    return np.hstack(attracting) + model.first_prototypes[:, None]


def _neighbours(
    model: Sum, positions: Positions, targets: Targets, attracting: Ints, is_small: Mask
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
        distances += far * (model.owners[small, None] != targets.classes[rows])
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
