"""What comes before and after the learner, for classes and for numbers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, Ints, child_seed, sum_by
from clcentroid.data.table.instances import Instances
from clcentroid.errors import log
from clcentroid.inspection.contributions import mean_parts
from clcentroid.models.cooperative.predictor import (
    ERROR_LINK,
    ErrorModel,
    Predictor,
    Stage,
    description_of,
    with_predictions,
)
from clcentroid.models.cooperative.training.blocks import ShuffledBlocks, TrainingBlocks
from clcentroid.models.cooperative.training.folds import FoldMaker, carried_on, time_attributes
from clcentroid.models.cooperative.training.learner import Learned, best_of, learned
from clcentroid.models.cooperative.training.losses import (
    Objective,
    Targets,
    class_targets,
    lifts_of,
    number_targets,
    quantile_of,
)
from clcentroid.models.cooperative.training.options import Clock, Options
from clcentroid.models.cooperative.training.recipes import ERROR_RECIPE, ERROR_ROWS, ERROR_STEPS
from clcentroid.models.cooperative.training.summarising import with_summary
from clcentroid.models.cooperative.training.swarms import score_offsets
from clcentroid.scoring.batch import BatchPredictor
from clcentroid.scoring.links import Number, Softmax
from clcentroid.scoring.losses import POISSON, Loss, as_rates, exposures
from clcentroid.scoring.model import Description, Sum
from clcentroid.threads import map_ahead

Learner = Callable[[Instances, Targets, TrainingBlocks, Options], Learned]
Scored = tuple[Floats, Floats]  # some rows' scores, and their weights

_CELLS_AT_ONCE = 1 << 18
_EXACT, _NEAR = 1e-4, 0.01  # relative gaps: one to be left, and one that a single step closes
_MOST_STEPS = 40
_LONGEST_STEP = 4.0

_ERROR_ATTRIBUTES = 8  # the most relevant ones, which the model of the errors sees
_QUANTILES = 201


def totals_of(data: Instances, labels: Ints) -> Floats:
    """The weight of each of the classes, or else the weighted sum of the numbers."""
    if data.class_attribute.is_numeric:
        return np.atleast_1d(data.classes @ data.weights)
    return sum_by(data.classes, data.weights, data.num_classes)[labels]


def with_totals(
    model: Sum, blocks: ShuffledBlocks, wanted: Floats, scaling: Number | None, options: Options
) -> Sum:
    """`wanted` has each class's share of the rows' weight, or else their mean number."""
    first, step = blocks[0], _CELLS_AT_ONCE // len(model.biases) + 1
    description = Description(first.header(), model, Softmax())
    batches = BatchPredictor(description)

    def scored(tables: Iterable[Instances]) -> Iterator[Scored]:
        parts = (own[at : at + step] for own in tables for at in range(0, len(own), step))
        timely = options.clock.until_late(parts, 1.0, least=1)
        for part in timely:
            yield batches.scores(part, options.device), as_rates(part, options.exposure).weights

    if len(blocks) == 1 or (blocks.are_in_memory and not options.clock.has_limit):
        kept = list(scored(blocks if len(blocks) == 1 else blocks.tables()))
        offsets = matching_offsets(lambda: kept, wanted, scaling)
    else:  # the first part gives a start from which one pass over all is usually enough
        kept = [next(scored([first]))]
        offsets = matching_offsets(lambda: kept, wanted, scaling)
        offsets = matching_offsets(lambda: scored(blocks), wanted, scaling, offsets, _NEAR)
    return replace(model, biases=model.biases + offsets)


def matching_offsets(
    scored: Callable[[], Iterable[Scored]],
    wanted: Floats,
    scaling: Number | None,
    start: Floats | None = None,
    near: float = _EXACT,
) -> Floats:
    """What to add to each class's score, by Newton's method."""
    offsets = np.zeros(2 if scaling else len(wanted)) if start is None else start.copy()
    free, reach, last = offsets[-len(wanted) :], _LONGEST_STEP, np.zeros(len(wanted))
    sizes = np.minimum(np.abs(wanted), scaling.unit if scaling else 1)
    for _ in range(_MOST_STEPS):
        means, slopes = expectation(scored(), offsets, scaling)
        gaps: Floats = wanted - means
        if (np.abs(gaps) <= _EXACT * sizes).all():
            break
        if not scaling or scaling.is_logarithmic:  # a rare class's mean grows exponentially
            gaps = means * np.log(wanted / means)
        step = np.linalg.solve(slopes, gaps)
        step -= 0 if scaling else step @ wanted
        reach /= 2 if step @ last < 0 else 1
        free += (last := step * min(reach / (np.abs(step).max() or 1), 1))
        if (np.abs(gaps) <= near * sizes).all() or np.abs(last).max() < 1e-9:
            break
    return offsets.round(8)  # further digits would differ between machines


def expectation(
    scored: Iterable[Scored], offsets: Floats, scaling: Number | None
) -> tuple[Floats, Floats]:
    """The mean prediction, and its derivatives by the biases, kept just clear of singular."""

    def sums(part: Scored) -> tuple[float, Floats, Floats]:
        scores, weights = part[0] + offsets[:, None], part[1]
        if scaling:
            values = scaling.numbers(scores)[None]
            rates = values if scaling.is_logarithmic else scaling.unit * (values > scaling.least)
            own = np.maximum(rates, 1e-9 * scaling.unit)[None] @ weights
        else:
            values = np.exp((scores - scores.max(axis=0)).clip(min=-300))
            values /= values.sum(axis=0)
            own = np.diag((1 + 1e-6) * values @ weights) - (values * weights) @ values.T
        return float(weights.sum()), values @ weights, own

    total, means, slopes = (
        np.sum(own, axis=0) for own in zip(*map_ahead(sums, scored), strict=True)
    )
    return means / total, slopes / total


def learn_classes(
    blocks: ShuffledBlocks,
    objective_name: str,
    costs: Floats | None,
    options: Options,
    learner: Learner = learned,
) -> tuple[Predictor, list[Stage]]:
    """Each block is a random sample in random order, and the first has every class."""
    tables = blocks.for_training()
    data = tables[0]
    labels, classes = np.unique(data.classes, return_inverse=True)
    if len(labels) > options.max_centroids > 0:
        message = "each of the %d classes gets a centroid, although max_centroids is lower"
        log.warning(message, len(labels))
    sizes = sum_by(classes, data.weights)
    if (wanted := options.class_weights) is not None:
        costs = wanted[:, None] * (1 - np.eye(len(wanted)))
    costs = None if costs is None else costs[np.ix_(labels, labels)]
    objective = Objective(objective_name, sizes / sizes.sum(), costs)
    lifts = lifts_of(sizes * objective.class_weights)
    class_weights = objective.class_weights * lifts
    targets = class_targets(classes, data.weights * class_weights[classes])

    def targets_of(block: Instances) -> Targets:
        own = np.searchsorted(labels, block.classes)
        return Targets("log", own * 1.0, own, block.weights * class_weights[own], targets.prior)

    found = learner(
        data, targets, TrainingBlocks(tables, targets_of, blocks.are_in_memory), options
    )
    model, positions, held_out, scores, history, _ = found
    model = replace(model, biases=model.biases - np.log(lifts))
    scores = scores - np.log(lifts)[:, None]
    targets = class_targets(classes, data.weights * objective.class_weights[classes])

    # Calibrated probabilities already make the fewest errors, so accuracy needs no swarm.
    is_calibrated = costs is None and objective_name == "accuracy"
    is_sampled = len(blocks) > 1  # then the summary is too rough to be worth a pass over all rows
    totals = np.sum([totals_of(table, labels) for table in blocks.tables()], axis=0)
    if is_calibrated and not is_sampled:
        model = with_totals(model, blocks, totals / np.sum(totals), None, options)
    elif wanted is not None:  # training has narrowed their range, which the biases undo
        offsets = np.log(wanted[labels] / objective.class_weights)
        model = replace(model, biases=model.biases + offsets.round(6))
    elif options.swarm_iterations and not is_calibrated:
        judged = options.with_eval_set(data)
        offsets = score_offsets(
            scores,
            np.searchsorted(labels, judged.classes[held_out]),
            judged.weights[held_out],
            objective,
            options.clock.until_late(range(options.swarm_iterations), 1.0, least=2),
            child_seed(options.seed, "objective"),
        )
        model = replace(model, biases=model.biases + offsets.round(6))
    model, summary = with_summary(model, data, positions, targets, len(blocks), options)
    if is_calibrated and (is_sampled or len(model.owners) < len(found.model.owners)):
        model = with_totals(model, blocks, totals / np.sum(totals), None, options)
    means = mean_parts(model, False, positions, data.weights)
    return Predictor(description_of(data, model, None, labels), summary, means), list(history)


def learn_numbers(
    blocks: ShuffledBlocks, options: Options, learner: Learner = learned
) -> tuple[Predictor, list[Stage]]:
    """What is learned is the rate: the class over the exposure, which weighs its row."""
    tables, loss, exposure = blocks.for_training(), options.loss, options.exposure
    assert loss
    rates = as_rates(data := tables[0], exposure)
    lift = lifts_of(sum_by((data.classes > 0) * 1, rates.weights, 2))[1]

    def lifted(rows: Instances) -> Floats:
        return rows.weights * np.where((rows.classes > 0) & (loss.family == "tweedie"), lift, 1)

    def targets_of(rows: Instances) -> Targets:
        rows = as_rates(rows, exposure)
        return number_targets(loss, _scaled(rows.classes, scaling), lifted(rows))

    scaling = replace(_scaling(rates.classes, lifted(rates), loss), exposure=exposure)
    sums = [
        (own.classes.min(), own.weights.sum(), _mean(own.classes, own.weights))
        for own in (as_rates(table, exposure) for table in blocks.tables())
    ]
    lowest, weights, means = np.transpose(sums)
    scaling = replace(scaling, least=0.0) if lowest.min() >= 0 else scaling
    targets = targets_of(data)
    found = learner(
        data, targets, TrainingBlocks(tables, targets_of, blocks.are_in_memory), options
    )
    judged = options.with_eval_set(data)
    model, summary = with_summary(found.model, data, found.positions, targets, len(blocks), options)
    if loss.family == "quantile":
        model, found = _holding_its_share(model, found, judged, targets_of(judged))
    elif scaling.unit:
        model = with_totals(model, blocks, _mean(means, weights)[None], scaling, options)
        found = _on_the_level_of(model, found, as_rates(judged, exposure), scaling)
    options.report("measuring the errors")
    for time in time_attributes(data) if options.eval_set is not None else ():
        ahead = carried_on(model, model, time, data, targets, options)[0]  # as it will predict them
        found = found._replace(held_out_scores=ahead.scores_of(judged[found.held_out]))
    errors = _error_model(judged, found, scaling, summary.relevance, options)
    parts = mean_parts(model, True, found.positions, rates.weights)
    for time in time_attributes(data):
        model, sizes = carried_on(model, errors.model, time, data, targets, options)
        errors = errors._replace(model=sizes)
    description = description_of(data, model, scaling)
    return Predictor(description, summary, parts, errors), list(found.history)


def _holding_its_share(
    model: Sum, found: Learned, data: Instances, targets: Targets
) -> tuple[Sum, Learned]:
    """The held-out scores are moved until the quantile's share of their rows is below them, and
    the model until it has their mean.
    """
    own, scores = replace(targets, weights=data.weights)[found.held_out], found.held_out_scores
    scores = scores + np.array([[0], [own.shortfall(scores)]])
    gap = _mean(own.soft_values(scores - model.scores_of(data[found.held_out])), own.weights)
    model = replace(model, biases=model.biases + np.array([0, gap]).round(8))
    return model, found._replace(held_out_scores=scores)


def _mean(values: Floats, weights: Floats) -> Floats:
    mean: Floats = values @ (weights / weights.sum())
    return mean


def _on_the_level_of(model: Sum, found: Learned, data: Instances, scaling: Number) -> Learned:
    """The held-out errors are to be those of the final model, so its mean is made theirs."""
    rows, scores = data[found.held_out], found.held_out_scores
    mean = _mean(scaling.numbers(model.scores_of(rows)), rows.weights)
    offsets = matching_offsets(lambda: [(scores, rows.weights)], mean[None], scaling)
    return found._replace(held_out_scores=scores + offsets[:, None])


def _scaling(values: Floats, weights: Floats, loss: Loss) -> Number:
    """Such that a score of 0 predicts the best constant. The unit is 0 if all values are alike."""
    shares = weights / weights.sum()
    is_quantile = loss.family == "quantile"
    quantile = quantile_of(values, weights, loss.parameter if is_quantile else 0.5)
    mean = quantile + float((shares * (values - quantile)).sum())  # exact for 1e9 plus a little
    if loss.family == "tweedie":
        return Number(0.0, mean, True)
    centre, power = (quantile, 1) if is_quantile else (mean, 2)
    gaps = np.abs(values - centre)
    if is_quantile:  # a few wild values must not make all other differences vanish
        gaps = gaps.clip(max=10 * quantile_of(gaps, weights, 0.9) or None)
    largest = float(gaps.max())  # so that squares neither overflow nor vanish
    unit = largest * float((shares * (gaps / (largest or 1)) ** power).sum()) ** (1 / power)
    return Number(centre, unit, False)


def _scaled(values: Floats, scaling: Number) -> Floats:
    return (values - scaling.offset) / (scaling.unit or 1)


def _error_model(
    data: Instances, found: Learned, scaling: Number, relevance: Floats, options: Options
) -> ErrorModel:
    """Normalised conformal prediction: the held-out errors are divided by a model of their size."""
    order = np.argsort(found.held_out)[:ERROR_ROWS]  # the rows' random order
    rows, predicted = data[found.held_out[order]], scaling.numbers(found.held_out_scores)[order]
    predicted *= exposures(rows, scaling.exposure)
    errors = rows.classes - predicted
    sizes = _scaling(np.abs(errors), rows.weights, POISSON)
    targets = number_targets(POISSON, _scaled(np.abs(errors), sizes), rows.weights)
    leading = np.argsort(-relevance, kind="stable")[:_ERROR_ATTRIBUTES].tolist()
    leading += time_attributes(data) + ([] if scaling.exposure is None else [scaling.exposure])
    attributes = sorted({*leading, data.index_of(data.class_attribute.name)})
    effort = options.effort._replace(most_steps=ERROR_STEPS)
    modest = replace(
        options, effort=effort, map="full", epochs=100, max_centroids=2, clock=Clock(), monotone={}
    )
    whole, folds = FoldMaker(with_predictions(rows, predicted), targets, modest, attributes).folds(
        2
    )
    own = best_of([whole.sized(ERROR_RECIPE)], whole, folds, modest)

    ratios = errors[own.held_out] / ERROR_LINK.numbers(own.held_out_scores)
    # Of n errors, the i-th largest is exceeded by a new one with chance i / (n + 1).
    weights = rows.weights[own.held_out][np.argsort(ratios)]
    levels = (weights.cumsum() - weights / 2 + weights.mean() / 2) / (
        weights.sum() + weights.mean()
    )
    quantiles = np.interp(np.linspace(0, 1, _QUANTILES), levels, np.sort(ratios))
    return ErrorModel(own.model, quantiles)
