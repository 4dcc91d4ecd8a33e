"""What comes before and after the learner for a number: its scale, its errors and its trend."""

from dataclasses import replace
from functools import partial
from itertools import product
from statistics import NormalDist

import numpy as np

from clcentroid.arrays import Floats, in_half_precision, sum_by
from clcentroid.data.table.instances import Instances
from clcentroid.inspection.contributions import mean_parts
from clcentroid.models.cooperative.predictor import (
    ERROR_LINK,
    ErrorModel,
    Predictor,
    description_of,
    with_predictions,
)
from clcentroid.models.cooperative.training.blocks import ShuffledBlocks
from clcentroid.models.cooperative.training.folds import Folds, Task
from clcentroid.models.cooperative.training.learner import Learned, Learner, best_of
from clcentroid.models.cooperative.training.options import Clock, Options
from clcentroid.models.cooperative.training.recipes import ERROR_RECIPE, ERROR_ROWS, ERROR_STEPS
from clcentroid.models.cooperative.training.summarising import with_summary
from clcentroid.models.cooperative.training.targets import (
    Targets,
    full_table,
    lifts_of,
    matching_offsets,
    quantile_of,
    shifted,
    with_totals,
)
from clcentroid.scoring.dates import DAY_OF_YEAR, WHOLE, YEAR
from clcentroid.scoring.inputs import Curve, design_matrix, line_starts, locate
from clcentroid.scoring.links import Number
from clcentroid.scoring.losses import POISSON, Loss, as_rates, exposures
from clcentroid.scoring.model import Sum

_ERROR_ATTRIBUTES = 8  # the most relevant ones, which the model of the errors sees
_QUANTILES = 201

# For a trend. Times are in spans of the training rows.
_TREND_ROWS, _STRETCHES, _LEAST_STRETCHES = 20_000, 40, 6
_MEMORIES = (1 / 64, 1 / 16, 1 / 4, 1)  # the age at which a level counts 1 / e
_REACHES = (0, 1 / 4, 2)  # the distance at which the slope has fallen to 1 / e
_TREND_GAIN = 0.9  # the share of a mean's squared error that a line must stay below
_DOUBT = 0.25  # the error to be expected of a trend, as a share of it
_HINDSIGHT = 3  # a backtest's squared errors are too small, as the seasons were fitted to all rows
_AHEAD = np.array([0, 1 / 256, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8])


def learn_numbers(
    blocks: ShuffledBlocks, options: Options, learner: Learner
) -> tuple[Predictor, Learned]:
    """What is learned is the rate: the class over the exposure, which weighs its row."""
    (data, later), loss, exposure = blocks.for_training(), options.loss, options.exposure
    rates = as_rates(data, exposure)
    lift = lifts_of(sum_by((data.classes > 0) * 1, rates.weights, 2))[1]

    def lifted(rows: Instances) -> Floats:
        return rows.weights * np.where((rows.classes > 0) & (loss.family == "tweedie"), lift, 1)

    def targets_of(rows: Instances) -> Targets:
        rows = as_rates(rows, exposure)
        return Targets.of_numbers(loss, _scaled(rows.classes, scaling), lifted(rows))

    tables = (as_rates(table, exposure) for table in blocks.tables())
    sums = [(t.classes.min(), t.weights.sum(), _mean(t.classes, t.weights)) for t in tables]
    lowest, weights, means = np.transpose(sums)
    scaling = _scaling(rates.classes, lifted(rates), loss)
    scaling = replace(scaling, exposure=exposure, least=0.0 if lowest.min() >= 0 else -np.inf)
    found = learner(task := Task(data, targets_of, options, later))
    positions, rows, scores = found.positions, found.held_out, found.held_out_scores
    model, summary = with_summary(found.model, data, positions, task.targets, len(blocks), options)

    # The held-out errors are to be those of the final model, so the two get one level.
    held = task.with_eval_set[rows]
    if loss.family == "quantile":  # whose share of the held-out rows is then below it
        own = replace(targets_of(held), weights=held.weights)
        scores = scores + np.array([[0], [own.shortfall(scores)]])
        gap = _mean(own.soft_values(scores - model.scores_of(held)), held.weights)
        model = shifted(model, np.array([0, gap]).round(8))
    elif scaling.unit:
        model = with_totals(model, blocks, _mean(means, weights)[None], scaling, options)
        scored = [(scores, as_rates(held, exposure).weights)]
        mean = _mean(scaling.numbers(model.scores_of(held)), scored[0][1])
        scores = scores + matching_offsets(lambda: scored, mean[None], scaling)[:, None]

    options.report("measuring the errors")
    parts, times = mean_parts(model, True, positions, rates.weights), _time_attributes(data)
    for time in times if options.eval_set is not None else ():  # as it will predict those rows
        scores = _carried_on(model, model, time, task)[0].scores_of(held)
    leading = np.argsort(-summary.relevance, kind="stable")[:_ERROR_ATTRIBUTES].tolist() + times
    order = np.argsort(rows)[:ERROR_ROWS]  # the rows' random order
    errors = _error_model(held[order], scaling.numbers(scores)[order], leading, options)
    for time in times:
        model, sizes = _carried_on(model, errors.model, time, task)
        errors = errors._replace(model=sizes)
    return Predictor(description_of(data, model, scaling), summary, parts, errors), found


def _mean(values: Floats, weights: Floats) -> Floats:
    return np.asarray(values @ (weights / weights.sum()))


def _scaling(values: Floats, weights: Floats, loss: Loss) -> Number:
    """Such that a score of 0 predicts the best constant. The unit is 0 if all values are alike."""
    shares, is_quantile = weights / weights.sum(), loss.family == "quantile"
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


def _error_model(rows: Instances, rates: Floats, seen: list[int], options: Options) -> ErrorModel:
    """Normalised conformal prediction: the errors of the `rates` for these held-out rows are
    divided by a model of their size. Its inputs are the prediction, the exposure and `seen`.
    """
    predicted = rates * exposures(rows, options.exposure)
    errors = rows.classes - predicted
    sizes = _scaled(np.abs(errors), _scaling(np.abs(errors), rows.weights, POISSON))
    targets = Targets.of_numbers(POISSON, sizes, rows.weights)
    attributes = [i for i in {*seen, options.exposure, rows.class_index} if i is not None]
    effort = options.effort._replace(most_steps=ERROR_STEPS)
    modest = Options(effort, "full", 100, 0, 2, Clock(), options.seed, options.device)
    task = Task(with_predictions(rows, predicted), lambda _: targets, modest, None, attributes)
    folds = Folds(task, 2)
    own = best_of([folds.whole.sized(ERROR_RECIPE)], folds.whole, folds.each, modest)

    ratios = errors[own.held_out] / ERROR_LINK.numbers(own.held_out_scores)
    # Of n errors, the i-th largest is exceeded by a new one with chance i / (n + 1).
    weights = rows.weights[own.held_out][np.argsort(ratios)]
    ranks = weights.cumsum() - weights / 2 + weights.mean() / 2
    levels = ranks / (weights.sum() + weights.mean())
    return ErrorModel(own.model, np.interp(np.linspace(0, 1, _QUANTILES), levels, np.sort(ratios)))


def _time_attributes(data: Instances) -> list[int]:
    """The number that the rows are keyed by, if any. A group's is no longer an attribute."""
    keys, own = data.row_keys, data.attributes
    return [i for i in data.predictors if keys and own[i].name == keys.name and own[i].is_numeric]


def _carried_on(model: Sum, errors: Sum, time: int, task: Task) -> tuple[Sum, Sum]:
    """A number's model and that of its errors, with their curves over the time made longer.

    The trend is that of each stretch's level, beside what the model would say at the last time.
    """
    column, options = task.data.columns[time], task.options
    rows = np.flatnonzero(~np.isnan(column))[:_TREND_ROWS]
    if not len(rows) or not 0 < (span := (last := np.nanmax(column)) - column[rows].min()) < 1e300:
        return model, errors
    ages, targets = (column[rows] - last) / span, task.targets[rows]
    stretches = np.unique((ages * _STRETCHES).astype(np.intp), return_inverse=True)[1]
    masses = sum_by(stretches, targets.weights)

    def means(values: Floats) -> Floats:
        return sum_by(stretches, targets.weights * values) / masses

    def expected(*frozen: str) -> Floats:
        positions = locate(model.inputs, model.sparse, task.data[rows])
        for number, one in enumerate(model.inputs):
            if one.attribute == time and one.part in frozen:
                positions.dense[:, number] = one.locate(np.nextafter([last], np.inf))
        return targets.soft_values(model.scores(positions))

    fitted, wanted, is_logarithmic = expected(), targets.values, targets.loss == "tweedie"
    if targets.loss == "quantile":  # which wild values do not move
        wanted = fitted + (wanted - fitted).clip(*np.quantile(wanted - fitted, [0.05, 0.95]))
    link = (lambda values: np.log(means(values) + 0.01)) if is_logarithmic else means
    noise = masses @ means((wanted - fitted) ** 2) / (masses @ means(fitted**2) ** is_logarithmic)
    levels = link(wanted) - np.average(link(wanted) - link(fitted), weights=masses)
    backtest = partial(_backtest, means(ages), masses, float(noise))
    drift, rises = backtest(levels - link(expected(WHOLE)))
    if span < 1.5 * YEAR:  # seasons that came only once may have been drift
        drift = max(drift, backtest(levels - link(expected(WHOLE, DAY_OF_YEAR)))[0])
    variances = _HINDSIGHT * drift * _AHEAD * (1 + _AHEAD) + (_DOUBT * rises) ** 2
    knots, widths = last + span * _AHEAD, np.log(1 + _AHEAD + variances / (noise + 1e-8)) / 2
    if targets.loss == "quantile":  # it moves outward as the doubt about the level grows
        now, deviations = np.std(wanted - fitted), NormalDist().inv_cdf(targets.parameter)
        rises += deviations * (np.hypot(now, variances**0.5) - now)
    may_rise = options.learns_curves and not (options.max_bytes or time in options.monotone)
    if may_rise and rises.any():
        model = _extended(model, time, knots[_AHEAD <= 1], rises[_AHEAD <= 1])
    if options.eval_set is not None:  # the errors are known as far as it goes, and widen after it
        later = knots + np.fmax.reduce(options.eval_set.columns[time] - last, initial=0)
        knots, widths = later, np.interp(later, knots, widths) * (_AHEAD > 0)
    return model, _extended(errors, time, knots, widths)


def _backtest(times: Floats, masses: Floats, noise: float, levels: Floats) -> tuple[float, Floats]:
    """The weighted mean or damped line that best foretells the later half, from each of its
    stretches: how fast its squared error grows, and a line's levels `_AHEAD`, or else 0.
    """
    if len(times) < _LEAST_STRETCHES:
        return float(levels.var()), 0 * _AHEAD

    def foretold(end: int, memory: float, reach: float, when: Floats) -> Floats:
        ages = times[:end] - times[end - 1]
        shares = masses[:end] * np.exp(ages / memory)
        age, level = shares @ np.column_stack([ages, levels[:end]]) / shares.sum()
        slope = shares * (gaps := ages - age) @ (levels[:end] - level) / (shares @ gaps**2 + 1e-9)
        way = -age - reach * np.expm1((times[end - 1] - when) / reach) if reach else 0 * when
        return np.asarray(level + slope * way)

    ends, squares = range(len(times) // 2, len(times)), {}
    later = np.concatenate([np.arange(end, len(times)) for end in ends])
    for settings in product(_MEMORIES, _REACHES):
        found = np.concatenate([foretold(end, *settings, times[end:]) for end in ends])
        squares[settings] = masses[later] @ (found - levels[later]) ** 2
    best = min(squares, key=lambda own: squares[own] / (_TREND_GAIN if own[1] else 1))
    distances = np.concatenate([times[end:] - times[end - 1] for end in ends])
    drift = max(squares[best] - len(later) * noise, 0) / (masses[later] @ distances)
    return drift, foretold(len(times), *best, _AHEAD) * (_AHEAD > 0) * bool(best[1])


def _extended(model: Sum, time: int, knots: Floats, rises: Floats) -> Sum:
    """Its curve over the time, if it has one, goes on through `knots` and adds `rises` there."""
    for number, one in enumerate(model.inputs if (np.diff(knots) > 1e-300).all() else ()):
        if isinstance(one, Curve) and (one.attribute, one.part) == (time, WHOLE):
            every = np.append(one.knots[one.knots < knots[0]], knots)
            before, own, after = np.split(full_table(model), model.starts[number : number + 2])
            places = one.locate(every.clip(max=knots[0]))[:, None]
            lines = design_matrix(places, line_starts([one])) @ own.astype(np.float64)
            lines[-len(rises) :, -1] += rises
            inputs = [replace(one, knots=every) if it is one else it for it in model.inputs]
            table = np.vstack([before, in_half_precision(lines), after])
            return replace(model, inputs=inputs).with_views(model.views, table)
    return model
