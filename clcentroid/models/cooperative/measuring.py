"""Measuring a trained model on its training rows: its shapes, their bands, and its interactions.

docs/methods/cooperative.md has the methods.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from operator import call
from typing import Any, NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, in_half_precision, sum_by
from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.table.headers import LEAST_ROWS
from clcentroid.data.table.instances import Instances
from clcentroid.inspection.profile import Profile
from clcentroid.inspection.shapes import (
    BINS,
    ShapeRecord,
    Tally,
    bins_of,
    just_after,
    line_effects,
    outputs_of,
    placed,
    shape_values,
    summed_lines,
)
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
# Each row of a shape is judged by itself if it has more, or after so many attributes × outputs.
_LONG, _MANY = 128, 256
_TOGETHER = 64, 1000  # the most attributes × outputs, and rows of shapes, that are judged together
_TELLING_ROWS = 40  # for each row of a shape, in the sample that relates the shapes
_VAGUE = 3.0  # the prior's standard deviation of a shape's level and slope
_ROUGHNESS = np.geomspace(0.02, 50, 7)

_PAIR_ROWS, _PAIR_ATTRIBUTES, _PAIRS = 4000, 16, 8
_CELL_ROWS = 15  # on average, at least
_LEAST_SHARE = 0.01  # of a pair, in what the prototypes add

_Priors = tuple[Floats, Floats]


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
    of_views = in_half_precision(
        outputs_of(_partial_dependence(model, design, options.effort.sampling)).T
    )
    lines = line_effects(model, of_views)

    def shape_of(index: int) -> _Found:
        own = placed(values := shape_values(model, profile, index), data.columns[index])
        shares = (weights @ own / weights.sum()).astype(np.float32)
        return _Found(values, own, shares, summed_lines(model, lines, index, values))

    ranked = sorted(model.attributes, key=lambda i: -predictor.summary.relevance[sources[i]])
    found = dict(zip(ranked, side_by_side(shape_of, ranked, len(data)), strict=True))

    expected, slopes, curvatures, noise = _evidence(predictor, data, scores, weights, options.loss)
    variances = _variances(found, slopes * weights[:, None], curvatures * weights[:, None])
    weighted = expected * weights[:, None]

    def tally_of(index: int) -> Tally:
        values, own, shares, _ = found[index]
        masses = np.where((counts := own.sum(axis=0)) < LEAST_ROWS, np.nan, weights @ own)
        means = own.T @ weighted / masses[:, None]
        margins = _DEVIATIONS * _bridged(values, counts, variances[index] ** 0.5)
        margins[-1] = margins[-1] if shares[-1] else np.nan  # no value was missing
        return Tally(shares, in_half_precision(margins), in_half_precision(means))

    tallies = dict(zip(ranked, side_by_side(tally_of, ranked, len(data)), strict=True))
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


def _bridged(values: Column, counts: Floats, margins: Floats) -> Floats:
    """Between the numbers that have rows, a shape is as sure as at those. Beside jumps, the same
    goes for rare ones, since they have no step of their own.
    """
    if values.dtype.kind == "f":
        known = values[:-1] / 2
        is_solid = counts[:-1] > LEAST_ROWS / 2 * (values[1:] <= just_after(values[:-1])).any()
        for own in margins[:-1].T if is_solid.any() else ():
            own[:] = own.clip(max=np.interp(known, known[is_solid], own[is_solid], np.inf, np.inf))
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
    """The squared errors to be expected of the shapes, if the truth is a sum of random curves."""
    from scipy.sparse import hstack

    count, variances = slopes.shape[1], {}
    groups: list[list[int]] = [[]]
    for place, (index, own) in enumerate(found.items()):
        if len(own.values) > _LONG or place * count >= _MANY:
            variances[index] = _lone_variances(own, curvatures)
            continue
        rows = sum(len(found[other].values) for other in [*groups[-1], index])
        groups += [[]] * (len(groups[-1]) * count >= _TOGETHER[0] or rows > _TOGETHER[1])
        groups[-1].append(index)

    def tasks_of(group: list[int]) -> list[Callable[[], Floats]]:
        shapes = [found[index] for index in group]
        rows, factors = _telling_rows(shapes, curvatures.sum(axis=1))
        design = hstack([own.design[rows] for own in shapes], "csr")
        transposed, priors = design.T.tocsr(), list(map(_priors, shapes))
        effects = np.vstack([own.effects for own in shapes])
        pulls = np.vstack([own.design.T @ slopes for own in shapes])

        def of_output(output: int) -> Floats:
            weighted = design.copy()
            weighted.data *= (factors * curvatures[rows, output]).repeat(np.diff(design.indptr))
            gram = (transposed @ weighted).toarray()
            return _joint_variances(shapes, priors, effects[:, output], gram, pulls[:, output])

        return [partial(of_output, output) for output in range(count)]

    groups = list(filter(None, groups))
    tasks = [task for own in side_by_side(tasks_of, groups, len(slopes)) for task in own]
    ends = [np.cumsum([len(found[index].values) for index in group]) for group in groups]
    columns = iter([*side_by_side(call, tasks, max([0, *(own[-1] for own in ends)]) ** 2)])
    for group, own_ends in zip(groups, ends, strict=True):
        joined = np.column_stack(list(islice(columns, count)))
        variances |= zip(group, np.split(joined, own_ends[:-1]), strict=True)
    if count > 2:  # each class was set against the others, but an output is measured from the mean
        for each in variances.values():
            each[:] = ((count - 2) * each + each.mean(1, keepdims=True)) * (count - 1) / count**2
    return variances


def _telling_rows(shapes: list[_Found], curvatures: Floats) -> tuple[Ints, Floats]:
    """An importance sample with some rows at every value of each shape, and their factors."""
    shares = [own.design @ (1 / (curvatures @ own.design + 1e-300)) for own in shapes]
    chances = np.minimum(_TELLING_ROWS * curvatures * np.max(shares, axis=0), 1)
    rows = np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
    return rows, 1 / chances[rows]


def _priors(shape: _Found) -> _Priors:
    """Kinds × rows × components, each of variance 1, and roughnesses × components: their factors.
    Labels are unrelated. A number's shape wanders at random, or else its slope does.
    """
    count = len(shape.values)
    if shape.values.dtype.kind == "i" or count < 4:
        free, rough = np.full((count, 1), _VAGUE), np.eye(count)[None] / 8
    else:
        known, shares = shape.values[:-1] / 2, shape.shares[:-1].astype(np.float64) + 1e-9
        places = (shares.cumsum() - shares / 2) / shares.sum() + (known - known[0]) / np.ptp(known)
        beyond = (np.append(places, 0)[:, None] - places[:-1]).clip(min=0) / 2
        rough = np.array([(beyond > 0) / 4, 4 * beyond]) * np.sqrt(np.diff(places) / 2)
        free = _VAGUE * np.column_stack([np.ones(count), beyond[:, 0], np.isnan(shape.values) / 4])
    bases = np.dstack([np.broadcast_to(free, (len(rough), *free.shape)), rough])
    return bases, _ROUGHNESS[:, None] ** (np.arange(bases.shape[2]) >= free.shape[1])


def _joint_variances(
    shapes: list[_Found], priors: list[_Priors], effects: Floats, gram: Floats, slopes: Floats
) -> Floats:
    """The posterior's variance, plus the square of how far the model is from its mean."""
    spans = [slice(*ends) for ends in pairwise(np.cumsum([0, *(len(s.values) for s in shapes)]))]
    effects, chosen = effects.copy(), []
    for shape, (bases, factors), span in zip(shapes, priors, spans, strict=True):
        effects[span] -= shape.shares @ effects[span]
        own, turned = gram[span, span], bases.swapaxes(1, 2)
        # With the pulls as a last line, one factorisation gives the fit and the determinant.
        bordered = np.full((len(factors), len(bases), *[bases.shape[2] + 1] * 2), 1e200)
        precisions = (turned @ own @ bases) * factors[:, None, None] * factors[:, None, :, None]
        bordered[..., :-1, :-1] = _with_prior(precisions)
        bordered[..., -1, :-1] = turned @ (own @ effects[span] + slopes[span]) * factors[:, None]
        roots = np.linalg.cholesky(bordered)
        sizes = roots.diagonal(0, 2, 3)[..., :-1]
        # Twice the log evidence. In doubt, the rougher prior is the safer one.
        evidence = (roots[..., -1, :-1] ** 2 - 2 * np.log(sizes)).sum(axis=2)
        roughness, kind = np.argwhere(evidence >= evidence.max() - 1)[-1]
        chosen.append(bases[kind] * factors[roughness])

    def in_basis(rows: Floats) -> Floats:
        return np.concatenate([own.T @ rows[span] for own, span in zip(chosen, spans, strict=True)])

    covariance = np.linalg.inv(_with_prior(in_basis(in_basis(gram).T)))
    mean, parts, first = covariance @ in_basis(gram @ effects + slopes), [], 0
    for basis, shape, span in zip(chosen, shapes, spans, strict=True):
        centred, at = basis - shape.shares @ basis, slice(first, first := first + basis.shape[1])
        spread = (centred @ covariance[at, at] * centred).sum(axis=1).clip(min=0)
        parts.append(spread + (centred @ mean[at] - effects[span]) ** 2)
    return np.concatenate(parts)


def _with_prior(precisions: Floats) -> Floats:
    """In place, and with enough more that rounding leaves them positive definite."""
    diagonals = np.einsum("...ii->...i", precisions)
    diagonals += 1 + 1e-13 * diagonals.sum(axis=-1, keepdims=True)
    return precisions


def _lone_variances(shape: _Found, curvatures: Floats) -> Floats:
    """Each label, knot or step may stray as far as the whole shape does."""
    values, steps = shape.values, np.arange(len(shape.values))
    if values.dtype.kind == "f" and (is_jump := values[1:] <= just_after(values[:-1])).any():
        steps = np.append(0, (is_jump | np.isnan(values[1:])).cumsum())
    evidence = np.column_stack([sum_by(steps, own)[steps] for own in curvatures.T @ shape.design])
    spread = shape.shares @ (shape.effects - shape.shares @ shape.effects) ** 2
    variances: Floats = 1 / (evidence + 1 / (spread + 0.01))
    return variances


def _pairs(
    data: Instances, attributes: list[int], rest: Floats, shares: Floats
) -> tuple[Ints, Floats, Floats, Floats]:
    """As in a `ShapeRecord`. Each in turn is the pair whose grid accounts for most that is left."""
    total = (shares @ rest**2).sum()
    count = int(np.clip((len(data) / _CELL_ROWS) ** 0.5, 2, BINS - 1))
    found: list[tuple[Any, ...]] = []
    if total > 1e-12 and len(attributes) > 1:
        marks = np.array([_marks(data.attributes[i], data.columns[i], count) for i in attributes])
        both = zip(attributes, marks, strict=True)
        bins = np.array([bins_of(data.attributes[i], own, data.columns[i]) for i, own in both])
        pairs = np.column_stack(np.triu_indices(len(bins), 1))
        all_cells = bins[pairs[:, 0]] * BINS + bins[pairs[:, 1]]

        def sums(values: Floats) -> Floats:
            """Pairs × BINS × BINS."""
            return np.reshape([sum_by(own, values, BINS**2) for own in all_cells], (-1, BINS, BINS))

        masses, is_open = sums(shares), np.ones(len(pairs), bool)
        filled = np.count_nonzero(masses, axis=(1, 2))
        while is_open.any() and len(found) < _PAIRS:
            leading = rest @ np.linalg.eigh(rest.T @ rest)[1][:, -1]
            gains = (masses * _pure(sums(shares * leading), masses) ** 2).sum(axis=(1, 2))
            gains -= filled * (shares**2 @ leading**2)  # what chance would give
            best = np.where(is_open, gains, -np.inf).argmax()
            (a, b), cells, own = pairs[best], all_cells[best], masses[best]
            totals = np.array([sum_by(cells, shares * one, BINS**2) for one in rest.T])
            grid = _pure(totals.reshape(-1, BINS, BINS), own).transpose(1, 2, 0)
            size = (own[..., None] * grid**2).sum()
            if size - filled[best] * (shares**2 @ rest**2).sum() < _LEAST_SHARE * total:
                break
            rest, is_open[best] = rest - grid[bins[a], bins[b]], False
            grid = np.dstack([own, grid])
            grid[np.bincount(cells, minlength=BINS**2).reshape(BINS, BINS) < LEAST_ROWS] = np.nan
            strength = (size / rest.shape[1]) ** 0.5, size / total
            found.append(([attributes[a], attributes[b]], marks[[a, b]], grid, strength))
    found.sort(key=lambda pair: -pair[3][1])
    sizes = (2,), (2, BINS - 1), (BINS, BINS, 1 + rest.shape[1]), (2,)
    pairs, marks, grids, strengths = (
        np.reshape([pair[field] for pair in found], (-1, *size)) for field, size in enumerate(sizes)
    )
    return pairs.astype(np.intp), marks, in_half_precision(grids), in_half_precision(strengths)


def _marks(attribute: Attribute, column: Column, count: int) -> Floats:
    if attribute.is_nominal:
        sizes = np.bincount(column[column >= 0])
        marks = np.sort(np.argsort(-sizes, kind="stable")[: min(count, np.count_nonzero(sizes))])
    else:  # an edge at the greatest value would part nothing
        known = np.sort(column[~np.isnan(column)])
        inner = known[known < known.max(initial=-np.inf)]
        places = np.minimum(np.arange(1, count) * len(known) // count, len(inner) - 1)
        marks = np.unique(inner[places[places >= 0]])
    return np.append(marks, np.full(BINS - 1 - len(marks), np.nan))


def _pure(sums: Floats, masses: Floats) -> Floats:
    """The cells' means, less all that their rows and columns alone account for."""
    grid = sums / (masses + 1e-20)
    across, down = (masses / (masses.sum(axis, keepdims=True) + 1e-20) for axis in (-1, -2))
    for _ in range(10):
        grid -= np.einsum("...ij,...ij->...i", grid, across)[..., None]
        grid -= np.einsum("...ij,...ij->...j", grid, down)[..., None, :]
    return grid
