"""The gradient engine in double precision, with finite differences of the loss as gradients."""

from itertools import pairwise

import numpy as np
from scipy.special import exprel, huber, logsumexp

from clcentroid.opencl.gradient.monotone import CORRIDOR, lane
from clcentroid.opencl.gradient.problem import Parameters


def trained(fit):
    """The running mean of the parameters after the fit's steps of Adam."""
    values, mean = _first_values(fit), fit.start
    momenta, squares = dict.fromkeys(values, 0), dict.fromkeys(values, 0)
    rates, sizes = fit.rates, np.diff(fit.rows.starts)
    by_input = np.where(np.arange(len(sizes)) < fit.rows.curves, rates.curve, rates.label)
    rate_of = {
        "slopes": rates.slope,
        "increments": by_input.repeat(sizes)[:, None],
        "scales": rates.scale,
        "prototypes": rates.prototype,
        "biases": rates.bias,
    }
    for done in range(1, fit.steps + 1):
        loss = _loss_of_step(fit, done - 1, _tables(fit, values))
        for name, gradient in _gradients(loss, values).items():
            square = gradient**2 + 1e-9
            if name == "increments":  # those of an input share their mean square
                shared = np.add.reduceat(gradient**2, fit.rows.starts[:-1]) + 1e-9
                square = (shared / sizes[:, None]).repeat(sizes, axis=0)
            momenta[name] = 0.9 * momenta[name] + 0.1 * gradient
            squares[name] = 0.99 * squares[name] + 0.01 * square
            move = momenta[name] / (1 - 0.9**done) / np.sqrt(squares[name] / (1 - 0.99**done))
            move *= -rate_of[name] * np.interp(
                done - 1, fit.cooling or (0, 1), (1, not fit.cooling)
            )
            values[name] += np.log1p(move) if name == "scales" else move
        _keep_directions(fit, values)
        now = _tables(fit, values), values["prototypes"], values["biases"]
        mean = Parameters(*(m + (v - m) * 4 / (done + 3) for m, v in zip(mean, now, strict=True)))
    return mean


def _keep_directions(fit, values):
    rows, slopes, increments = fit.rows, values["slopes"], values["increments"]
    if not lane(rows):
        return
    is_corridor = _corridors(fit)
    for curve in np.flatnonzero(rows.directions):
        signs = np.append(is_corridor[:-2], [-1, 1]) * rows.directions[curve]
        slopes[curve] = signs * np.maximum(signs * slopes[curve], 0)
        own = slice(*rows.starts[curve : curve + 2])
        rises = np.diff(rows.ramps[own], prepend=rows.ramps[own][0])
        least = -np.outer(rises, signs * slopes[curve]) * np.sqrt(len(rises))
        increments[own] = signs * np.maximum(signs * increments[own], least)
        reach = np.abs(_tables(fit, values)[own, is_corridor]).max(axis=0)
        values["scales"][curve, is_corridor] -= np.log(np.maximum(reach / lane(rows), 1))
    sides, places = 2 * fit.classes - 1, values["prototypes"][:, :, 0]
    places[:] = sides * np.maximum(sides * places, CORRIDOR)


def _corridors(fit):
    (views, _, rank), columns = fit.start.prototypes.shape, np.arange(fit.start.table.shape[1])
    return (columns % rank == 0) & (columns < views * rank) & (lane(fit.rows) > 0)


def _first_values(fit):
    """What the steps move. The scales are logarithms."""
    rows, slopes, increments = fit.rows, [], []
    for number, (first, end) in enumerate(pairwise(rows.starts)):
        own, ramp = fit.start.table[first:end], rows.ramps[first:end]
        slopes.append(rows.frequencies[first:end] * ramp @ own)
        bends = own - np.outer(ramp, slopes[-1])
        rises = np.diff(bends, axis=0, prepend=bends[:1]) * np.sqrt(end - first)
        increments.append(rises if number < rows.curves else own)
    return {
        "slopes": np.array(slopes),
        "increments": np.vstack(increments),
        "scales": np.zeros_like(slopes),
        "prototypes": fit.start.prototypes.copy(),
        "biases": fit.start.biases.copy(),
    }


def _tables(fit, values):
    """Here and below, a value may have one more axis in front, with a variant in each place."""
    rows, parts = fit.rows, []
    for number, (first, end) in enumerate(pairwise(rows.starts)):
        shape = values["increments"][..., first:end, :]
        if number < rows.curves:
            shape = shape.cumsum(axis=-2) / np.sqrt(end - first)
        shape = shape + rows.ramps[first:end, None] * values["slopes"][..., [number], :]
        centred = shape - rows.frequencies[None, first:end] @ shape
        if not (lane(rows) and number < rows.curves and rows.directions[number]):
            centred = centred * ~_corridors(fit)
        parts.append(np.exp(values["scales"][..., [number], :]) * centred)
    return np.concatenate(parts, axis=-2)


def _loss_of_step(fit, step, table):
    rows, batch = fit.rows, fit.order[step % len(fit.order)]
    views, _, rank = fit.start.prototypes.shape
    positions, targets = rows.positions[batch], rows.targets[batch]
    size, inputs = positions.shape
    cells = np.arange(size)[:, None] + size * np.arange(inputs)
    draws = _draws(fit, step, 0, cells)
    is_used = (positions >= 0) & (draws >= fit.input_dropout)
    drawn = np.ceil(positions - (draws * 2**24 % 256 + 0.5) / 256)  # the knot that learns
    owners = np.arange(inputs).repeat(np.diff(rows.starts)[:inputs])
    gaps = np.array([positions, drawn])[..., owners] - np.arange(len(owners)) + rows.starts[owners]
    design = np.maximum(1 - np.abs(gaps), 0) * is_used[:, owners] / (1 - fit.input_dropout)
    if rows.entries is not None:
        items = np.arange(len(owners), rows.starts[-1]) * size + np.arange(size)[:, None]
        values = rows.entries[batch].toarray() * (_draws(fit, step, 2, items) >= fit.input_dropout)
        design = np.dstack([design, [values / (1 - fit.input_dropout)] * 2])
    is_kept = _draws(fit, step, 1, np.arange(views * size).reshape(views, size)) >= fit.view_dropout
    gains = fit.gain * is_kept.T / (1 - fit.view_dropout)
    members = np.equal.outer(fit.classes, np.arange(len(fit.start.biases))) * 1.0
    is_additive = np.arange(fit.start.table.shape[1]) >= views * rank
    decays = np.where(is_additive, fit.additive_decay, fit.decay)

    def loss(values):
        points = design[0] @ table + design[1] @ (_tables(fit, values) - table)
        own = points[..., ~is_additive].reshape(*points.shape[:-1], views, 1, rank)
        distances = ((own - values["prototypes"][..., None, :, :, :]) ** 2).sum(axis=-1)
        masses = (1 + distances / 8) ** -8 @ members
        scores = values["biases"][..., None, :] + (gains[..., None] * np.log(masses)).sum(axis=-2)
        scores = scores + points[..., is_additive] if is_additive.any() else scores
        penalty = fit.sparsity * np.exp(values["scales"]).sum(axis=(-2, -1))
        for name in ("slopes", "increments"):
            penalty = penalty + (decays * values[name] ** 2).sum(axis=(-2, -1)) / 2
        return (
            _row_losses(fit.loss, fit.loss_parameter, scores, targets).sum(axis=-1) + size * penalty
        )

    return loss


def _row_losses(loss, parameter, scores, targets):
    if targets.ndim > 1:
        return logsumexp(scores, axis=-1) - (scores * targets).sum(axis=-1)
    if loss == "log":
        return logsumexp(scores, axis=-1) - scores[..., range(len(targets)), targets.astype(int)]
    numbers = scores[..., 1] - scores[..., 0]
    if loss == "tweedie":  # each is the integral of exp(k * x) from 0
        first, second = (numbers * exprel((k - parameter) * numbers) for k in (2, 1))
        return first - targets * second
    errors = numbers - targets
    if loss == "squared":
        return errors**2 / 2
    return huber(2**-9 * np.where(errors < 0, parameter, 1 - parameter), errors) * 2**10


def _gradients(loss, values):
    gradients = {}
    for name, value in values.items():
        nudges = 1e-5 * np.eye(value.size).reshape(-1, *value.shape)
        above, below = (loss(values | {name: value + sign * nudges}) for sign in (1, -1))
        gradients[name] = (above - below).reshape(value.shape) / 2e-5
    return gradients


def _draws(fit, step, purpose, items):
    """As `random_bits` in kernels/gradient/layout.cl, but from 0 to 1."""
    x = (items + (fit.seed + purpose) * 0x9E3779B1 % 2**32).astype(np.uint32)
    x = (x ^ x >> 16) * 0x7FEB352D + step * 0x85EBCA6B % 2**32
    x = (x ^ x >> 15) * 0x846CA68B
    return ((x ^ x >> 16) * 0x7FEB352D >> 8) / 2**24
