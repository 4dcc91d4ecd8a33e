"""Learning a number: its scale before the learner, and its errors' model after it."""

from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, sum_by
from clcentroid.classifiers.cooperative.prediction.contributions import mean_parts
from clcentroid.classifiers.cooperative.prediction.predictor import (
    ErrorModel,
    Predictor,
    Scaling,
    with_predictions,
)
from clcentroid.classifiers.cooperative.prediction.summary import Stage
from clcentroid.classifiers.cooperative.prediction.views import Model
from clcentroid.classifiers.cooperative.training.blocks import Blocks, ShuffledBlocks
from clcentroid.classifiers.cooperative.training.clock import Clock
from clcentroid.classifiers.cooperative.training.description import described
from clcentroid.classifiers.cooperative.training.hyperparameters import ERROR_EFFORT
from clcentroid.classifiers.cooperative.training.learner import Learned, Learner, Options, Report
from clcentroid.classifiers.cooperative.training.losses import Targets, lifts_of, number_targets
from clcentroid.classifiers.cooperative.training.size_limit import learned_within_size
from clcentroid.classifiers.cooperative.training.totals import matching_offsets, with_totals
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, quoted

_ERROR_ATTRIBUTES = 8  # the most relevant ones, which the model of the errors sees
_QUANTILES = 201


def learn_numbers(
    blocks: ShuffledBlocks, loss: str, options: Options, report: Report
) -> tuple[Predictor, list[Stage]]:
    tables = blocks.for_training()
    data = tables[0]
    lift = lifts_of(sum_by((data.classes > 0) * 1, data.weights, 2))[1]

    def lifted(rows: Instances) -> Instances:
        factors = np.where((rows.classes > 0) & (loss == "poisson"), lift, 1)
        return rows._with_rows(rows.columns, rows.weights * factors)

    def targets_of(rows: Instances) -> Targets:
        return targets_of_numbers(lifted(rows), loss, scaling)

    scaling = _scaling(data.classes, lifted(data).weights, loss)
    sums = [
        (own.classes.min(), own.weights.sum(), _mean(own.classes, own.weights)) for own in blocks
    ]
    lowest, weights, means = np.transpose(sums)
    scaling = scaling._replace(least=0.0) if lowest.min() >= 0 else scaling
    targets = targets_of(data)
    learned = learned_within_size(data, targets, options, report, Blocks(tables, targets_of))
    model, summary = described(
        learned.model, data, learned.positions, targets, len(blocks), options
    )
    if loss != "absolute" and scaling.unit:
        model = with_totals(model, blocks, _mean(means, weights)[None], scaling, options.clock)
        learned = _on_the_level_of(model, learned, data, scaling)
    report("measuring the errors")
    errors = _error_model(data, learned, scaling, summary.relevance, options)
    parts = mean_parts(model, True, learned.positions, data.weights)
    return Predictor(model, summary, np.empty(0, np.intp), parts, scaling, errors), learned.history


def targets_of_numbers(data: Instances, loss: str, scaling: Scaling) -> Targets:
    if loss == "poisson" and data.classes.min() < 0:
        raise ClcentroidError(
            f"{data.source}: the loss poisson is for counts, but "
            f"{quoted(data.class_attribute.name)} goes down to {data.classes.min():g}"
        )
    return number_targets(loss, _scaled(data.classes, scaling), data.weights)


def _mean(values: Floats, weights: Floats) -> Floats:
    mean: Floats = values @ (weights / weights.sum())
    return mean


def _on_the_level_of(model: Model, learned: Learned, data: Instances, scaling: Scaling) -> Learned:
    """The held-out errors are to be those of the final model, so its mean is made theirs."""
    rows, scores = data[learned.held_out], learned.held_out_scores
    mean = _mean(scaling.numbers(model.scores_of(rows)), rows.weights)
    offsets = matching_offsets(lambda: [(scores, rows.weights)], mean[None], scaling)
    return learned._replace(held_out_scores=scores + offsets[:, None])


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
