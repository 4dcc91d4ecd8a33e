"""Describing a trained model by its training rows, and dropping the prototypes that serve none."""

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, members, offsets, ratio, sum_by
from clcentroid.classifiers.cooperative.encoding.inputs import design_matrix, slot_starts
from clcentroid.classifiers.cooperative.prediction.summary import Summary
from clcentroid.classifiers.cooperative.prediction.views import Model
from clcentroid.classifiers.cooperative.training.losses import Targets
from clcentroid.data.table.instances import Instances

_TYPICAL_ROWS = 400  # of a prototype's rows, so many describe it
_PRUNING_ROWS = 4000
_PRUNING_LOSS = 1.002  # the most that dropping idle prototypes may multiply the loss by
_SHUFFLED_ROWS = (200, 2000)  # the least and the most
_SHUFFLED_CELLS = 1.5e7  # attributes × rows × the model's size


def described(
    model: Model, data: Instances, positions: Floats, targets: Targets
) -> tuple[Model, Summary]:
    """The model, with each class's busiest prototypes first. The rows must be in random order."""
    attracting, closest = _attraction(model, positions, targets)
    weights = np.tile(data.weights, len(model.views))
    cover = sum_by(attracting.ravel(), weights, len(model.classes))
    kept: Ints = np.lexsort((-cover, model.classes, model.view_numbers))
    busy: Ints = kept[_is_needed(model, cover)[kept]]
    if len(busy) < len(kept):
        sample, rows = targets[np.arange(len(data))[:_PRUNING_ROWS]], positions[:_PRUNING_ROWS]
        before, after = (sample.losses(m.scores(rows)).sum() for m in (model, model.only(busy)))
        kept = busy if after <= _PRUNING_LOSS * before else kept
    model, closest = model.only(kept), closest[kept]
    attracting = np.argsort(_places(kept, cover))[attracting]

    prototypes, rows = _samples(attracting, closest)
    values = np.column_stack([
        _typical(prototypes, data.values(index)[rows], data.weights[rows], attribute.is_nominal)
        for index, attribute in enumerate(data.attributes)
    ])  # fmt: skip
    everyone, cover = attracting.ravel(), cover[kept]
    outcomes = np.tile(data.values(data.class_attribute.name), len(model.views))
    if targets.loss == "log":
        labels = np.unique(data.classes)[model.classes]
        values[:, data.class_index] = labels
        second = sum_by(everyone, weights * (outcomes == labels[everyone]), len(kept))
    else:
        values[:, data.class_index], second = _moments(
            everyone, outcomes, weights, values[:, data.class_index]
        )
    relevance = _relevance(model, positions, targets, data.num_attributes)
    return model, Summary(values, model.view_numbers, np.column_stack([cover, second]), relevance)


def _attraction(model: Model, positions: Floats, targets: Targets) -> tuple[Ints, Ints]:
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


def _is_needed(model: Model, cover: Floats) -> Mask:
    """Those that attract a row, and all of a view's class whose prototypes attract none."""
    groups = model.view_numbers * len(model.biases) + model.classes
    is_needed: Mask = (cover > 0) | (sum_by(groups, cover)[groups] == 0)
    return is_needed


def _places(kept: Ints, cover: Floats) -> Ints:
    """`kept`, and then the other prototypes."""
    return np.concatenate([kept, np.setdiff1d(np.arange(len(cover)), kept)])


def _samples(attracting: Ints, closest: Ints) -> tuple[Ints, Ints]:
    """Pairs of a prototype and a row that describes it: one it attracts, or else its closest."""
    sizes = np.bincount(attracting.ravel(), minlength=len(closest))
    by_prototype = np.argsort(attracting.ravel(), kind="stable") % attracting.shape[1]
    prototypes, numbers = members(sizes.clip(1, _TYPICAL_ROWS))
    rows = by_prototype.take(offsets(sizes)[prototypes] + numbers, mode="clip")
    return prototypes, np.where(sizes[prototypes] > 0, rows, closest[prototypes])


def _typical(groups: Ints, values: Floats, weights: Floats, is_nominal: bool) -> Floats:
    """Each group's commonest label or median number; NaN where missing values prevail."""
    distinct, codes = np.unique(values, return_inverse=True)  # NaN comes last
    cells, places = np.unique(groups * len(distinct) + codes, return_inverse=True)
    owners, candidates = cells // len(distinct), distinct[cells % len(distinct)]
    masses, firsts = sum_by(places, weights), np.unique(owners, return_index=True)[1]
    if is_nominal:
        return candidates[np.lexsort((-masses, owners))[firsts]]
    totals, known = sum_by(owners, masses), sum_by(owners, masses * ~np.isnan(candidates))
    ends = (masses / totals[owners]).cumsum()  # so group g spans from g to g + 1
    middles = np.searchsorted(ends, np.arange(len(totals)) + known / totals / 2 - 1e-9)
    return np.where(2 * known >= totals, candidates[np.maximum(middles, firsts)], np.nan)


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


def _relevance(model: Model, positions: Floats, targets: Targets, attributes: int) -> Floats:
    """Each attribute's share in what shuffling it would cost if the model's own predictions were
    the truth. The true classes would flatter an attribute that is merely learned by heart.
    """
    used = np.array([one.attribute for one in model.inputs], np.intp)
    work = len(set(used)) * (len(model.classes) + model.table.shape[1]) + 1
    count = int(np.clip(_SHUFFLED_CELLS / work, *_SHUFFLED_ROWS))
    rows = np.arange(count) % len(positions)
    others = np.random.default_rng(0).permutation(count)
    points = np.hstack(list(model.points(positions[rows])))
    scores, costs = model.scores_at(points), np.zeros(attributes)
    for attribute in np.unique(used):
        own = np.flatnonzero(used == attribute)
        starts = slot_starts([model.inputs[number] for number in own])
        lines = np.vstack([model.table[model.starts[n] : model.starts[n + 1]] for n in own])
        part = (design_matrix(positions[rows[:, None], own], starts) @ lines.astype(np.float64)).T
        shuffled = model.scores_at(points + part[:, others] - part)
        costs[attribute] = targets.weights[rows] @ _divergence(scores, shuffled, targets.loss)
    shares: Floats = (costs.clip(min=0) / (costs.clip(min=0).sum() or 1)).round(6)
    return shares


def _divergence(scores: Floats, other: Floats, loss: str) -> Floats:
    if loss != "log":
        squares: Floats = (np.diff(scores - other, axis=0)[0]) ** 2
        return squares
    gaps = [s - s.max(axis=0) for s in (scores, other)]
    logs, other_logs = (gap - np.log(np.exp(gap).sum(axis=0)) for gap in gaps)
    divergence: Floats = (np.exp(logs) * (logs - other_logs)).sum(axis=0)
    return divergence
