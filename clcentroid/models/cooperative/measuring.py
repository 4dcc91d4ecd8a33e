"""Measuring a trained model on its training rows: its shapes, their bands, and its interactions.

docs/methods/cooperative.md has the methods.
"""

from dataclasses import replace
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, in_half_precision, sum_by
from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.table.headers import LEAST_ROWS
from clcentroid.data.table.instances import Instances
from clcentroid.inspection import shapes
from clcentroid.inspection.profile import Profile
from clcentroid.inspection.shapes import BINS, ShapeRecord, Tally, are_jumps, outputs_of
from clcentroid.models.cooperative.predictor import Predictor
from clcentroid.models.cooperative.training.options import Options
from clcentroid.scoring.batch import BatchPredictor
from clcentroid.scoring.dates import with_parts
from clcentroid.scoring.links import Softmax
from clcentroid.scoring.losses import Loss, as_rates
from clcentroid.scoring.model import Sum
from clcentroid.threads import side_by_side

_MOST_ROWS, _MOST_CELLS = 100_000, 1 << 23  # the latter are rows × (attributes + classes)

_AVERAGED_ROWS, _AVERAGED_CELLS = (8, 1000), 5e6  # the least and the most; × lines × model size
_CELLS_AT_ONCE = 1 << 17  # few enough to stay in the cache

_DEVIATIONS = 1.96  # for a band of 95%
_LONG = 128  # rows of a shape; with more, each is judged by itself
_MOST_JOINT = 256, 800  # attributes × outputs, and rows of one output's shapes, judged together
_SAMPLED_ROWS = 40  # for each row of a shape, in the sample that relates the shapes
_MOST_EVIDENCE = 1e9  # with more, as for a number without noise, rounding would swamp the prior
_VAGUE = 3.0  # the prior's standard deviation of a shape's level and slope
_ROUGHNESS = np.geomspace(0.02, 50, 7)

_PAIR_ROWS, _PAIR_ATTRIBUTES = 4000, 16
_PAIRS, _CANDIDATES = 8, 30  # the latter are the best at first, among which all others are sought
_CELL_ROWS = 15  # on average, at least
_LEAST_SHARE = 0.01  # of a pair, in what the prototypes add


class _Found(NamedTuple):
    """A shape that has no band yet."""

    values: Column
    design: Any  # sparse: the training rows × the shape's rows
    shares: Floats
    effects: Floats


def with_shapes(
    predictor: Predictor, profile: Profile, data: Instances, options: Options
) -> Predictor:
    """`data` must be in random order, and under the model's header."""
    model = predictor.model
    data = data[: min(_MOST_ROWS, _MOST_CELLS // (len(model.attributes) + model.count))]
    total = data.weights.sum() / profile.weight * profile.rows  # in rows
    data = as_rates(data, options.exposure)
    weights = data.weights * (total / data.weights.sum())
    some = next(model.positions(data[:_PAIR_ROWS]))
    design = some.design(model.starts)
    scores = BatchPredictor(predictor.description).scores(data, options.device)
    sources = [*range(data.num_attributes), *(index for index, _ in model.date_parts)]
    model, data = model.unfolded(data.num_attributes), with_parts(data, model.date_parts)
    profile = replace(profile, header=data.header())
    dependence = _partial_dependence(model, design, options.effort.sampling)
    of_views = in_half_precision(outputs_of(dependence).T)
    lines = shapes.line_effects(model, of_views)

    def shape_of(index: int) -> _Found:
        values = shapes.shape_values(model, profile, index)
        own = shapes.placed(values, data.columns[index])
        shares = (weights @ own / weights.sum()).astype(np.float32)
        return _Found(values, own, shares, shapes.summed_lines(model, lines, index, values))

    ranked = sorted(model.attributes, key=lambda i: -predictor.summary.relevance[sources[i]])
    found = dict(zip(ranked, side_by_side(shape_of, ranked, len(data)), strict=True))

    expected, slopes, curvatures, noise = _evidence(predictor, data, scores, weights, options.loss)
    variances = _variances(found, slopes * weights[:, None], curvatures * weights[:, None])
    weighted, tallies = expected * weights[:, None], {}
    for index, own in found.items():
        counts, margins = own.design.sum(axis=0), _DEVIATIONS * variances[index] ** 0.5
        masses = np.where(counts < LEAST_ROWS, np.nan, weights @ own.design)
        figures = _bridged(own, counts, margins), own.design.T @ weighted / masses[:, None]
        tallies[index] = Tally(own.shares, *map(in_half_precision, figures))

    shares, additive = weights[: len(some)] / weights[: len(some)].sum(), design @ lines
    rest = outputs_of(scores[:, : len(some)] - model.biases[:, None]).T - additive
    rest *= bool(model.views)
    sizes = [(shares @ (own - shares @ own) ** 2).sum() for own in (rest, rest + additive)]
    explained = round(max(1 - float(sizes[0] / (sizes[1] + 1e-12)), 0), 4)
    pairs = _pairs(data[: len(some)], [*found][:_PAIR_ATTRIBUTES], rest - shares @ rest, shares)
    mean = (shares @ rest).astype(np.float32)
    record = ShapeRecord(of_views, mean, tallies, explained, float(f"{noise:.4g}"), *pairs)
    parts = predictor.mean_parts
    if found and not model.views:  # so that contributions are exactly the shapes
        centres = np.zeros((data.num_attributes, lines.shape[1]))
        for index, own in found.items():
            centres[sources[index]] += own.shares @ own.effects / own.shares.sum(dtype=float)
        parts = predictor.as_parts(centres[predictor.model.attributes].T)
    return replace(predictor, shapes=record, mean_parts=parts)


def _bridged(shape: _Found, counts: Floats, margins: Floats) -> Floats:
    """Between the numbers that have rows, a shape is as sure as at those. Beside jumps, the same
    goes for rare ones, since they have no step of their own.
    """
    if shape.values.dtype.kind == "f":
        known, least = shape.values[:-1] / 2, LEAST_ROWS / 2 * are_jumps(shape.values).any()
        is_solid = counts[:-1] > least
        for own in margins[:-1].T if is_solid.any() else ():
            own[:] = own.clip(max=np.interp(known, known[is_solid], own[is_solid], np.inf, np.inf))
    margins[-1] = margins[-1] if shape.shares[-1] else np.nan  # no value was missing
    return margins


def _partial_dependence(model: Sum, design: Any, sampling: float) -> Floats:
    """Classes × lines: what a line adds to the views' scores of rows that lack its input."""
    found = np.zeros((model.count, len(model.table)))
    if not (model.views and len(model.table)):
        return found
    table = model.table[:, : sum(view.width for view in model.views)].astype(np.float64)
    views, size = model.with_views(model.views, table), len(model.owners) + table.shape[1]
    wanted = np.clip(sampling * _AVERAGED_CELLS / size / len(table), *_AVERAGED_ROWS)
    count = min(int(wanted), design.shape[0])
    some, shares = design[:count].tocsc(), design.mean(axis=0)
    # The few rows are moved to the mean of all, which takes out most of what is chance in them.
    points = some @ table + (shares - some.mean(axis=0)) @ table
    step = _CELLS_AT_ONCE // (size * count) + 1
    for number, (first, end) in enumerate(pairwise([*model.starts, len(table)])):
        others = points
        if number < len(model.inputs):  # else the sparse ones, which nearly all rows lack anyway
            own = some[:, first:end].toarray()
            others = points - (own - own.mean(axis=0) + shares[first:end]) @ table[first:end]
        without = views.scores_at(others.T).mean(axis=1, keepdims=True)
        for at in range(first, end, step):
            lines = slice(at, min(at + step, end))
            scores = views.scores_at((table[lines, None] + others).reshape(-1, table.shape[1]).T)
            found[:, lines] = scores.reshape(model.count, -1, count).mean(axis=2) - without
    return found


def _evidence(
    predictor: Predictor, data: Instances, scores: Floats, weights: Floats, loss: Loss | None
) -> tuple[Floats, Floats, Floats, float]:
    """Rows × outputs: the `means` of a `Tally`, and the log likelihood's slopes and curvatures.
    And then the noise.
    """
    shares, link = weights / weights.sum(), predictor.scaling
    if not (link and loss):
        expected, is_two = Softmax().probabilities(scores), len(scores) == 2
        actual, fair = np.equal.outer(data.classes, predictor.labels), expected + 1e-12
        for _ in range(5):  # an objective may have moved the biases
            fair *= (shares @ actual + 1e-12) / (shares @ fair)
            fair /= fair.sum(axis=1, keepdims=True)
        noise = max(float(shares @ (expected * (1 - expected)).sum(axis=1)), 1e-6)
        own = np.s_[:, int(is_two) :]
        return expected[own], (actual - fair)[own], (fair * (1 - fair))[own], noise
    unit = link.unit or 1
    actual, predicted = ((own - link.offset) / unit for own in (data.classes, link.numbers(scores)))
    expected = predicted + 1e-12 if link.is_logarithmic else np.ones(len(data))
    errors, factors = loss.working(actual, expected if link.is_logarithmic else predicted)
    slopes, curvatures = factors * errors, factors * expected
    noise = max(float(shares @ slopes**2 / (shares @ curvatures)), 1e-6)
    means = expected if link.is_logarithmic else expected * np.nan
    return means[:, None], slopes[:, None] / noise, curvatures[:, None] / noise, noise


def _variances(found: dict[int, _Found], slopes: Floats, curvatures: Floats) -> dict[int, Floats]:
    """The squared errors to be expected of the shapes. The first ones are judged together."""
    count = slopes.shape[1]
    short = [index for index, own in found.items() if len(own.values) <= _LONG]
    ends = np.cumsum([len(found[index].values) for index in short])
    most = min(_MOST_JOINT[0] // count, int(np.searchsorted(ends, _MOST_JOINT[1] / count**0.5)))
    joint = short[: max(most, 1)]
    variances = {i: _lone_variances(own, curvatures) for i, own in found.items() if i not in joint}
    if joint:
        together = _joint_variances([found[index] for index in joint], slopes, curvatures)
        variances |= zip(joint, np.split(together, ends), strict=False)
    if count > 2:  # each class was set against the others, but an output is measured from the mean
        for each in variances.values():
            each[:] = ((count - 2) * each + each.mean(1, keepdims=True)) * (count - 1) / count**2
    return variances


def _joint_variances(found: list[_Found], slopes: Floats, curvatures: Floats) -> Floats:
    """If the truth is a sum of random curves: the posterior's variance, plus the square of how far
    the model is from its mean. For all the shapes' rows × outputs.
    """
    from scipy.sparse import hstack

    # An importance sample, with some rows at every value of each shape.
    totals = curvatures.sum(axis=1)
    needs = np.max([own.design @ (1 / (totals @ own.design + 1e-300)) for own in found], axis=0)
    chances = np.minimum(_SAMPLED_ROWS * totals * needs, 1)
    rows = np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
    design, priors = hstack([own.design[rows] for own in found], "csr"), list(map(_priors, found))
    spans = [slice(*ends) for ends in pairwise(np.cumsum([0, *(len(s.values) for s in found)]))]
    effects = np.vstack([own.effects - own.shares @ own.effects for own in found])
    pulls, transposed = np.vstack([own.design.T @ slopes for own in found]), design.T.tocsr()

    def of_output(output: int) -> Floats:
        factors = curvatures[rows, output] / chances[rows]
        scale, effect = min(_MOST_EVIDENCE / (factors.sum() + 1e-9), 1), effects[:, output]
        gram = scale * (transposed @ (design * factors[:, None])).toarray()
        pull, prior, system = scale * pulls[:, output], np.zeros_like(gram), np.eye(len(gram))
        for own, span in zip(priors, spans, strict=True):
            prior[span, span] = _likeliest(own, gram[span, span], effect[span], pull[span])
            system[span] += prior[span, span] @ gram[span]
        covariance = np.linalg.solve(system, prior)
        errors, variances = covariance @ (gram @ effect + pull) - effect, np.empty(len(gram))
        for shape, span in zip(found, spans, strict=True):
            centring = np.eye(len(shape.values)) - shape.shares
            spread = (centring @ covariance[span, span] * centring).sum(axis=1).clip(min=0)
            variances[span] = spread + (centring @ errors[span]) ** 2
        return variances

    return np.column_stack([*side_by_side(of_output, range(slopes.shape[1]), len(effects) ** 2)])


def _priors(shape: _Found) -> Floats:
    """Covariances of the true shape's rows, ever rougher. Labels are unrelated. A number's shape
    wanders at random, or else its slope does.
    """
    count = len(shape.values)
    if shape.values.dtype.kind == "i" or count < 4:
        free, rough = np.ones((count, 1)), np.eye(count)[None] / 8
    else:
        known, shares = shape.values[:-1] / 2, shape.shares[:-1].astype(np.float64) + 1e-9
        places = (shares.cumsum() - shares / 2) / shares.sum() + (known - known[0]) / np.ptp(known)
        beyond = (np.append(places, 0)[:, None] - places[:-1]).clip(min=0) / 2
        rough = np.array([(beyond > 0) / 4, 4 * beyond]) * np.sqrt(np.diff(places) / 2)
        free = np.column_stack([np.ones(count), beyond[:, 0], np.isnan(shape.values) / 4])
    wandering = np.multiply.outer(_ROUGHNESS**2, rough @ rough.swapaxes(1, 2))
    return np.asarray(_VAGUE**2 * free @ free.T + wandering.reshape(-1, count, count))


def _likeliest(priors: Floats, gram: Floats, effects: Floats, slopes: Floats) -> Floats:
    """By twice the log evidence. In doubt, the rougher prior is the safer one."""
    pulls, factors = gram @ effects + slopes, np.eye(len(gram)) + priors @ gram
    means = np.linalg.solve(factors, priors @ pulls[:, None])[..., 0]
    evidence = means @ pulls - np.linalg.slogdet(factors)[1]
    return np.asarray(priors[evidence >= evidence.max() - 1][-1])


def _lone_variances(shape: _Found, curvatures: Floats) -> Floats:
    """Each label, knot or step may stray as far as the whole shape does."""
    values, steps = shape.values, np.arange(len(shape.values))
    if values.dtype.kind == "f" and are_jumps(values).any():
        steps = np.append(0, (are_jumps(values) | np.isnan(values[1:])).cumsum())
    evidence = np.column_stack([sum_by(steps, own)[steps] for own in curvatures.T @ shape.design])
    spread = shape.shares @ (shape.effects - shape.shares @ shape.effects) ** 2
    return 1 / (evidence + 1 / (spread + 0.01))


def _pairs(
    data: Instances, attributes: list[int], rest: Floats, shares: Floats
) -> tuple[Ints, Floats, Floats, Floats]:
    """As in a `ShapeRecord`. Each in turn is the pair whose grid accounts for most that is left."""
    total, found = (shares @ rest**2).sum(), list[tuple[Any, ...]]()
    count = int(np.clip((len(data) / _CELL_ROWS) ** 0.5, 2, BINS - 1))
    used = attributes if total > 1e-12 else []
    binned = {i: _binned(data.attributes[i], data.columns[i], count) for i in used}
    cells = {(a, b): binned[a][1] * BINS + binned[b][1] for a, b in combinations(used, 2)}
    masses = {pair: sum_by(own, shares, BINS**2) for pair, own in cells.items()}
    while cells and len(found) < _PAIRS:
        leading = rest @ np.linalg.eigh(rest.T @ rest)[1][:, -1]  # which stands for all outputs
        sums = [sum_by(own, shares * leading, BINS**2) for own in cells.values()]
        mass = np.array([masses[pair] for pair in cells])
        by_chance = np.count_nonzero(mass, axis=1) * (shares**2 @ leading**2)
        gains, pairs = (mass * _pure(sums, mass) ** 2).sum(axis=1) - by_chance, list(cells)
        (a, b), *others = (pairs[n] for n in np.argsort(-gains, kind="stable")[:_CANDIDATES])
        own, mass, cells = cells[a, b], masses[a, b], {pair: cells[pair] for pair in others}
        grid = _pure([sum_by(own, shares * output, BINS**2) for output in rest.T], mass).T
        size = (mass @ grid**2).sum()
        if size - np.count_nonzero(mass) * (shares**2 @ rest**2).sum() < _LEAST_SHARE * total:
            break
        rest, grid = rest - grid[own], np.column_stack([mass, grid])
        grid[np.bincount(own, minlength=BINS**2) < LEAST_ROWS] = np.nan
        strength = (size / rest.shape[1]) ** 0.5, size / total
        found.append(((a, b), [binned[a][0], binned[b][0]], grid, strength))
    found.sort(key=lambda pair: -pair[3][1])
    sizes = (2,), (2, BINS - 1), (BINS, BINS, 1 + rest.shape[1]), (2,)
    both, marks, grids, strengths = (
        np.reshape([pair[field] for pair in found], (-1, *size)) for field, size in enumerate(sizes)
    )
    return both.astype(np.intp), marks, in_half_precision(grids), in_half_precision(strengths)


def _binned(attribute: Attribute, column: Column, count: int) -> tuple[Floats, Ints]:
    """The `marks` of about so many bins, and each row's bin."""
    if attribute.is_nominal:
        sizes = np.bincount(column[column >= 0])
        marks = np.sort(np.argsort(-sizes, kind="stable")[: min(count, np.count_nonzero(sizes))])
        is_last = ~np.isin(column, marks)
    else:  # an edge at the greatest value would part nothing
        known = np.sort(column[~(is_last := np.isnan(column))])
        inner = known[known < known.max(initial=-np.inf)]
        places = np.minimum(np.arange(1, count) * len(known) // count, len(inner) - 1)
        marks = np.unique(inner[places[places >= 0]])
    bins = np.where(is_last, BINS - 1, np.searchsorted(marks, column))
    return np.append(marks, np.full(BINS - 1 - len(marks), np.nan)), bins


def _pure(sums: list[Floats], masses: Floats) -> Floats:
    """Grids × cells: the cells' means, less all that their rows and columns alone account for."""
    masses = masses.reshape(-1, BINS, BINS)
    grid: Floats = np.reshape(sums, (-1, BINS, BINS)) / (masses + 1e-20)
    across, down = (masses / (masses.sum(axis, keepdims=True) + 1e-20) for axis in (-1, -2))
    for _ in range(10):
        grid -= np.einsum("...ij,...ij->...i", grid, across)[..., None]
        grid -= np.einsum("...ij,...ij->...j", grid, down)[..., None, :]
    return grid.reshape(-1, BINS**2)
