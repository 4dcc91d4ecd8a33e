"""Learning a number: its scale before the learner, and its errors' model after it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.classifiers.cooperative.prediction.contributions import mean_parts
from clcentroid.classifiers.cooperative.prediction.predictor import (
    ErrorModel,
    Predictor,
    Scaling,
    with_predictions,
)
from clcentroid.classifiers.cooperative.prediction.summary import Stage
from clcentroid.classifiers.cooperative.training.blocks import Blocks
from clcentroid.classifiers.cooperative.training.clock import Clock
from clcentroid.classifiers.cooperative.training.description import described
from clcentroid.classifiers.cooperative.training.hyperparameters import ERROR_EFFORT
from clcentroid.classifiers.cooperative.training.learner import Learned, Learner, Options, Report
from clcentroid.classifiers.cooperative.training.losses import Targets, number_targets
from clcentroid.classifiers.cooperative.training.size_limit import learned_within_size
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, quoted

_ERROR_ATTRIBUTES = 8  # the most relevant ones, which the model of the errors sees
_QUANTILES = 201


def learn_numbers(
    blocks: Sequence[Instances], loss: str, options: Options, report: Report
) -> tuple[Predictor, list[Stage]]:
    data = blocks[0]
    scaling = _scaling(data.classes, data.weights, loss)
    targets_of = partial(targets_of_numbers, loss=loss, scaling=scaling)
    targets = targets_of(data)
    learned = learned_within_size(data, targets, options, report, Blocks(blocks, targets_of))
    model, summary = described(
        learned.model, data, learned.positions, targets, len(blocks), options
    )
    report("measuring the errors")
    errors = _error_model(data, learned, scaling, summary.relevance, options)
    means = mean_parts(model, True, learned.positions, data.weights)
    return Predictor(model, summary, np.empty(0, np.intp), means, scaling, errors), learned.history


def targets_of_numbers(data: Instances, loss: str, scaling: Scaling) -> Targets:
    if loss == "poisson" and data.classes.min() < 0:
        raise ClcentroidError(
            f"{data.source}: the loss poisson is for counts, but "
            f"{quoted(data.class_attribute.name)} goes down to {data.classes.min():g}"
        )
    return number_targets(loss, _scaled(data.classes, scaling), data.weights)


def _scaling(values: Floats, weights: Floats, loss: str) -> Scaling:
    """Such that a score of 0 predicts the best constant. The unit is 0 if all values are alike."""
    shares = weights / weights.sum()
    median = float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
    mean = median + float((shares * (values - median)).sum())  # exact for 1e9 plus a little
    if loss == "poisson":
        return Scaling(0.0, mean, True)
    centre, power = (median, 1) if loss == "absolute" else (mean, 2)
    gaps = np.abs(values - centre)
    if loss == "absolute":  # a few wild values must not make all other differences vanish
        usual = np.quantile(gaps, 0.9, weights=weights, method="inverted_cdf")
        gaps = gaps.clip(max=10 * usual or None)
    largest = float(gaps.max())  # so that squares neither overflow nor vanish
    unit = largest * float((shares * (gaps / (largest or 1)) ** power).sum()) ** (1 / power)
    return Scaling(centre, unit, False)


def _scaled(values: Floats, scaling: Scaling) -> Floats:
    return (values - scaling.offset) / (scaling.unit or 1)


def _error_model(
    data: Instances, learned: Learned, scaling: Scaling, relevance: Floats, options: Options
) -> ErrorModel:
    """Normalised conformal prediction: the held-out errors are divided by a model of their size."""
    order = np.argsort(learned.held_out)[: 2 * ERROR_EFFORT.held_out_rows]  # the rows' random order
    rows, predicted = data[learned.held_out[order]], scaling.numbers(learned.held_out_scores)[order]
    errors = rows.classes - predicted
    sizes = _scaling(np.abs(errors), rows.weights, "poisson")
    targets = number_targets("poisson", _scaled(np.abs(errors), sizes), rows.weights)
    leading = np.argsort(-relevance, kind="stable")[:_ERROR_ATTRIBUTES].tolist()
    attributes = sorted({*leading, data.index_of(data.class_attribute.name)})
    modest = replace(
        options, effort=ERROR_EFFORT, map="full", epochs=100, clock=Clock(), monotone={}
    )
    table = with_predictions(rows, predicted)
    own = Learner(table, targets, modest, lambda _: None, attributes).run()

    ratios = errors[own.held_out] / Scaling(0, 1, True).numbers(own.held_out_scores)
    # Of n errors, the i-th largest is exceeded by a new one with chance i / (n + 1).
    weights = rows.weights[own.held_out][np.argsort(ratios)]
    levels = (weights.cumsum() - weights / 2 + weights.mean() / 2) / (
        weights.sum() + weights.mean()
    )
    quantiles = np.interp(np.linspace(0, 1, _QUANTILES), levels, np.sort(ratios))
    return ErrorModel(own.model, quantiles)
