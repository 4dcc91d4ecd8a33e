"""Correcting a model's additive term by penalised regression, which leaves all else as it is."""

from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.data.table.headers import LEAST_ROWS
from clcentroid.data.table.instances import Instances
from clcentroid.models.cooperative.training.losses import Targets
from clcentroid.models.cooperative.training.options import Options
from clcentroid.scoring.model import Curve, Lookup, Sum
from clcentroid.scoring.positions import Positions

_SPARSE_SPREAD = 0.5  # expected of a sparse attribute's correction; all others together have 1
_BENDS = 8  # that a curve's correction may have, about


def fine_tuned(
    model: Sum, positions: Positions, targets: Targets, folds: Ints, options: Options
) -> tuple[Sum, Floats]:
    """And the rows' scores, out of fold. The weights count rows. Those in fold -1 stand for the
    earlier rows, and hold the model to its answers.
    """
    from scipy.optimize import fmin_l_bfgs_b
    from scipy.sparse import block_diag, eye_array

    blocks = []
    for one in model.inputs:
        gaps = np.subtract.outer(*[np.arange(one.lines)] * 2) * _BENDS / one.lines
        block = np.exp(-(gaps**2)) if isinstance(one, Curve) else np.eye(one.lines)
        block /= np.linalg.norm(block, axis=1, keepdims=True) * len(model.inputs) ** 0.5
        blocks.append(block * (one.attribute not in options.monotone))
    basis = block_diag([*blocks, _SPARSE_SPREAD * eye_array(len(model.table) - model.starts[-1])])
    design, base, outputs = (
        positions.design(model.starts),
        model.scores(positions),
        np.eye(model.count),
    )
    wanted, weights, is_new = targets.soft_values(base), targets.weights, folds >= 0
    if targets.loss == "log":
        wanted[is_new] = outputs[targets.classes[is_new]]
    else:
        errors = targets.values - wanted
        if targets.loss == "absolute":  # Newton's step for a median
            errors = np.sign(errors) * np.pi / 2 * np.median(np.abs(errors))
        noise = max(np.average(errors**2, weights=weights), 1e-8)
        wanted, weights, outputs = (
            wanted + errors * is_new,
            weights / noise,
            np.array([[0, noise**0.5 / 2]]),
        )
    scales = 1 / np.sqrt(1 + (basis**2).T @ (targets.weights @ design**2) / 4)[:, None]

    def loss(flat: Floats, weights: Floats) -> tuple[float, Floats]:
        own = scales * flat.reshape(len(scales), -1)
        found = targets.soft_values(base + (design @ (basis @ own) @ outputs).T)
        has_squares = targets.loss in ("squared", "absolute")
        losses = (
            (found - wanted) ** 2 / 2 if has_squares else found - wanted * np.log(found + 1e-300)
        )
        slopes = (found - wanted).reshape(len(weights), -1) * weights[:, None] * outputs.max()
        gradient = scales * (basis.T @ (design.T @ slopes) + own)
        return np.sum(weights @ losses) + np.sum(own**2) / 2, gradient.ravel()

    def correction(weights: Floats) -> Floats:
        start = np.zeros(len(scales) * len(outputs))
        found = fmin_l_bfgs_b(loss, start, args=(weights,), factr=500, maxiter=20)[0]
        return np.asarray(basis @ (scales * found.reshape(len(scales), -1)) @ outputs)

    lines = correction(weights)
    scores = base + (design @ lines).T * ~is_new
    for fold in options.clock.until_late(range(folds.max() and folds.max() + 1), 0.2, least=0):
        scores += (design @ correction(weights * (folds != fold))).T * (folds == fold)
    # Rounded up or down at random, or many small corrections would all be rounded away.
    steps = np.spacing(np.abs(model.table[:, -model.count :])) * (lines != 0)
    table = model.table.astype(np.float64)
    table[:, -model.count :] += lines + steps * np.random.default_rng(options.seed).uniform(
        -0.5, 0.5, lines.shape
    )
    return replace(model, table=table.clip(-6e4, 6e4).astype(np.float16)), scores


def changed(model: Sum, factor: float, offsets: Floats) -> Sum:
    """Its scores times `factor`, plus `offsets`. It then has an additive term in any case."""
    width = sum(view.width for view in model.views)
    table = np.pad(model.table, ((0, 0), (0, width + model.count - model.table.shape[1])))
    table[:, width:] = (table[:, width:].astype(np.float64) * factor).clip(-6e4, 6e4)
    views = [replace(view, gain=view.gain * float(factor)) for view in model.views]
    return replace(model, biases=factor * model.biases + offsets).with_views(views, table)


def with_new_labels(model: Sum, known: Instances, data: Instances) -> Sum:
    """A new label with enough rows gets a line of its own."""
    inputs, sources = list(model.inputs), np.split(np.arange(len(model.table)), model.starts[1:])
    for number, one in enumerate(inputs):
        if isinstance(one, Lookup) and one.edges is None and not (one.positions % 1).any():
            labels = np.flatnonzero(np.bincount(data.columns[one.attribute] + 1)[1:] >= LEAST_ROWS)
            labels, places = (
                labels[labels >= known.attributes[one.attribute].num_values],
                one.positions.copy(),
            )
            earlier = places[labels].astype(np.intp)
            sources[number] = np.append(
                sources[number], np.where(earlier < 0, -1, sources[number][earlier])
            )
            places[labels] = one.lines + np.arange(len(labels))
            inputs[number] = replace(one, lines=one.lines + len(labels), positions=places)
    lines = np.concatenate(sources)
    return replace(model, inputs=inputs, table=model.table[lines] * (lines >= 0)[:, None])
