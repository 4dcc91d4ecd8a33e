"""The course of an update. docs/methods/cooperative.md has the method."""

from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, in_half_precision, sum_by
from clcentroid.data.columns.attribute import Column, as_floats, from_floats
from clcentroid.data.table.headers import LEAST_ROWS
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.joining import concatenate
from clcentroid.data.table.sparse import dense_columns, sparse_matrix, sparse_table, with_column
from clcentroid.data.table.splits import UNKNOWN_TIME, RowKeys
from clcentroid.inspection.novelty import NoveltyReference
from clcentroid.inspection.profile import Distribution, Profile
from clcentroid.models.cooperative.predictor import ErrorModel, Predictor
from clcentroid.models.cooperative.training.folds import Task
from clcentroid.models.cooperative.training.learner import Learned, learned
from clcentroid.models.cooperative.training.options import Options
from clcentroid.models.cooperative.training.targets import Targets, full_table, matching_offsets
from clcentroid.scoring.inputs import Curve, Lookup, Positions, locate
from clcentroid.scoring.links import Softmax
from clcentroid.scoring.losses import as_rates, exposures
from clcentroid.scoring.model import Sum

_FEW_ROWS, _FEW_GROUPS = 30, 5  # fewer new ones cannot judge a model
_EVIDENT_ROWS = 400  # new ones that say as much of errors and temperature as all earlier ones
_OUTWEIGHS = 3.0  # times the earlier rows' weight, from which new rows always get a new fit
_SMALL = 128  # rows, up to which a model gets a new fit whenever they have doubled
_CLEAR_GAIN = 0.25  # standard errors that a new fit must gain; more, if more is at stake
_SPARSE_SPREAD = 0.5  # expected of a sparse attribute's correction; all others together have 1
_BENDS = 8  # that a curve's correction may have, about

_JITTER = (0.15, 0.04)  # of a number's rank: around a prototype, and around a new row
_MOST_SWAPPED = 0.3  # the share of a row's values that come from elsewhere
_CLUSTERED = 0.75  # of the other rows, if the clusters have all the model's attributes
_LEAST_ROWS, _MOST_CELLS = 2000, 1 << 22
_CLEAR_SHIFT, _BY_CHANCE = 0.3, 4.0  # standard deviations, beyond so many standard errors


class Update:
    """A fit on `rows`: the new ones, and after them synthetic ones, which have the last keys.

    `data` must be in random order, without copies, and under the same header as `old`.
    """

    def __init__(
        self, old: Predictor, earlier: NoveltyReference, data: Instances, options: Options
    ) -> None:
        profile, keys, count = earlier.axes.profile, data.row_keys, len(data)
        groups = keys.values if keys else np.arange(count)
        if keys and keys.kind == "time":  # spans of time are held out, as groups are
            groups = keys.parts(10, groups, 0) + 1
        has_new_class = not (old.scaling or np.isin(data.classes, old.labels).all())
        is_alike = not (has_new_class or is_shifted(profile, old.labels, data))
        self._old, self._profile, self._first = old, profile, int(groups.max()) + 1
        self._is_few = count < _FEW_ROWS
        self._is_sample = is_alike and not self._is_few and len(np.unique(groups)) >= _FEW_GROUPS
        self._ratio, total = profile.weight / data.weights.sum(), min(profile.rows + count, _SMALL)
        has_doubled = profile.rows.bit_length() < total.bit_length()
        self._needs_fit = has_new_class or has_doubled or self._ratio * _OUTWEIGHS <= 1

        rows = synthetic_rows(old, earlier, data, is_alike, options)
        rows, self._offsets = labelled(rows, old, profile, options)
        self.rows, numbers = concatenate([data, rows]), self._first + np.arange(len(rows))
        self._places = np.searchsorted(np.union1d(data.classes, old.labels), old.labels)
        self.rows.row_keys = RowKeys("group", keys.name if keys else "", np.append(groups, numbers))
        # Where the earlier model of the errors still applies, real rows measure it best.
        share = max(1 / (1 + self._ratio), count / (count + _EVIDENT_ROWS))
        self.errors = _merged_errors(old, data, share) if is_alike and not self._needs_fit else None

    def learned(self, task: Task) -> Learned:
        """The old model with corrected shapes, or a new one if that is better on held-out rows."""
        data, targets, options = task.data, task.targets, task.options
        if not np.ptp(targets.values):
            return learned(task)
        teacher, tuned = self._teacher(data, targets), None
        has_room = not options.max_bytes or teacher.table.shape == self._old.model.table.shape
        if len(teacher.table) and has_room and not self._needs_fit:
            tuned = self._fine_tuned(teacher, data, targets, options)
            # Synthetic rows cannot cover so many attributes, and a new fit would forget too much.
            is_wide = teacher.sparse or len(teacher.attributes) > self._is_new(data).sum()
            if self._is_few or (self._is_sample and is_wide) or options.clock.is_late(0.5):
                return tuned

        def taught(rows: Instances) -> Targets:
            """Synthetic rows teach what the old model expects, without their classes' noise."""
            own, others = task.targets_of(rows), np.flatnonzero(~self._is_new(rows))
            soft, expected = own.values.copy(), own.soft_values(teacher.scores_of(rows[others]))
            if own.loss == "log":
                soft = np.eye(len(own.prior))[own.classes]
                soft[np.ix_(others, self._places)] = expected
            elif own.loss != "quantile":  # a quantile without noise would never give way
                soft[others] = expected
            weights = own.weights * self._trust(rows)
            return replace(own, soft=soft, weights=weights / weights.mean())

        judged, is_judged = data[:], self._is_new(data) | (not self._is_sample)
        judged.row_keys = RowKeys("group", "", np.where(is_judged, _keys(data), UNKNOWN_TIME))
        # A number's exact value tells real rows from synthetic ones, and so would tell the class.
        codes = task.granularity._replace(has_number_codes=self._is_sample)
        fresh = learned(replace(task, data=judged, targets_of=taught, granularity=codes))
        rows, scores, others = fresh.held_out, fresh.held_out_scores, np.flatnonzero(~is_judged)
        if tuned:
            own = targets[rows]
            gains = own.losses(tuned.held_out_scores[:, rows]) - own.losses(scores)
            if gains.sum() <= _CLEAR_GAIN * gains.std() * (self._ratio * len(rows)) ** 0.5:
                return tuned
        # No model has learned the synthetic rows' noise, so they are as good as held out.
        scores = np.hstack([scores, fresh.model.scores_of(data[others])])
        return fresh._replace(held_out=np.append(rows, others), held_out_scores=scores)

    def _is_new(self, rows: Instances) -> Mask:
        return np.asarray((_keys(rows) < self._first) & (_keys(rows) != UNKNOWN_TIME))

    def _trust(self, rows: Instances) -> Floats:
        """A model knows less than its rows did, so rows like those count for more than it does."""
        return np.where(self._is_new(rows) | (not self._is_sample), 1, max(self._ratio, 1) ** -0.5)

    def _teacher(self, data: Instances, targets: Targets) -> Sum:
        """The old model, in the units of the `targets` and under their classes' weights."""
        model, scaling, classes = self._old.model, self._old.scaling, targets.classes
        if not scaling:
            weights = sum_by(classes, targets.weights) / sum_by(classes, data.weights)
            return changed(model, 1, self._offsets + np.log(weights[self._places]))
        rates = as_rates(data, scaling.exposure).classes
        unit = np.ptp(rates) / np.ptp(targets.values)
        if scaling.is_logarithmic:
            return changed(model, 1, np.log([1, max(scaling.unit / unit, 1e-30)]))
        shift = (scaling.offset - rates[0]) / unit + targets.values[0]
        return changed(model, scaling.unit / unit, np.array([0, shift]))

    def _fine_tuned(self, old: Sum, data: Instances, targets: Targets, options: Options) -> Learned:
        is_new, profile = self._is_new(data), self._profile
        growing = data[is_new & (not options.max_bytes)]
        model = with_new_labels(old, profile.header, growing)
        positions, unit = locate(model.inputs, model.sparse, data), profile.weight / profile.rows
        weights = targets.weights * self._trust(data) * data.weights.mean() / unit
        parts = RowKeys("group", "", _keys(data)).parts(3, is_new * 1, 0) * (not self._is_few)
        own, folds = replace(targets, weights=weights), np.where(is_new, parts, -1)
        model, scores = fine_tuned(model, positions, own, folds, options)
        if self._is_sample:
            say = is_new.sum() / (is_new.sum() + _EVIDENT_ROWS)
            factor = targets[np.flatnonzero(is_new)].calibrated(scores[:, is_new])[0] ** say
            model = changed(model, factor, (1 - factor) * targets.prior)
            scores = targets.tempered(scores, factor)
        return Learned(model, positions, np.arange(len(data)), scores)


def synthetic_rows(
    old: Predictor, earlier: NoveltyReference, new: Instances, is_alike: bool, options: Options
) -> Instances:
    """In place of the earlier ones, without classes. Some are variations of `new` rows, within what
    the earlier ones held. The others lie around the prototypes, or in novelty's clusters.
    """
    random, model, profile = np.random.default_rng(options.seed), old.model, earlier.axes.profile
    words = np.sort(model.sparse.attributes) if model.sparse else np.empty(0, np.intp)
    dense = np.setdiff1d([*dense_columns(new), *model.attributes, new.class_index], words)
    wanted = min(4 * profile.rows, options.effort.student_rows // 2, _MOST_CELLS // len(dense))
    count = options.clock.affordable(max(wanted, _LEAST_ROWS), _LEAST_ROWS, _LEAST_ROWS)
    known = np.flatnonzero(np.isin(new.classes, old.labels) | bool(old.scaling))
    share = len(known) / (len(known) + 100) * (0.7 if is_alike else 0.4)
    # By the root of their weight, so that a rare class gets rows too. The last stands for all.
    chances = np.sqrt(np.append(old.summary.cover[:, 0], profile.weight / 10))
    origins = random.choice(len(chances), count, p=chances / chances.sum())
    typical = np.vstack([old.summary.values, np.zeros(new.num_attributes)])
    swapped = np.where(origins < len(chances) - 1, random.uniform(0, _MOST_SWAPPED, count), 1)
    has_all = np.isin([*model.attributes, *words], earlier.axes.attributes).all()
    is_clustered = random.random(count) < _CLUSTERED * has_all
    clustered, sources = earlier.drawn_values(count, random), np.resize(known, count)
    kept = (random.random(count) < share) * random.uniform(1 - _MOST_SWAPPED, 1, count)

    columns: dict[int, Column] = {}
    for index in dense.tolist():
        own, (levels, gaps, swaps, keeps) = profile.of(index), random.random((4, count))
        anywhere = np.where(gaps < own.missing, np.nan, own.quantiles(levels))
        column = _near(typical[origins, index], own, _JITTER[0], anywhere, random)
        column = np.where(swaps < swapped, anywhere, column)
        if index in clustered:
            column = np.where(is_clustered & ~np.isnan(clustered[index]), clustered[index], column)
            column[is_clustered & (gaps < own.missing)] = np.nan
        varied = _near(as_floats(new.columns[index][sources]), own, _JITTER[1], column, random)
        columns[index] = from_floats(new.attributes[index], np.where(keeps < kept, varied, column))
    if len(dense) == new.num_attributes:
        return Instances(new.attributes, list(columns.values()), class_index=new.class_index)

    from scipy.sparse import csr_array

    # A sparse attribute is drawn by itself, as often as it was not 0, and with its usual value.
    others, units = np.setdiff1d(range(new.num_attributes), dense), np.zeros(new.num_attributes)
    if model.sparse:
        units[model.sparse.attributes] = model.sparse.units
        units *= np.sign(sum_by(profile.owners, profile.values * profile.at, len(units)))
    rates = np.maximum((1 - profile.zeros / profile.rows) * (units != 0), 1e-12)[others]
    rows = np.arange(count).repeat(random.poisson(rates.sum() * (1 - kept)))
    places = random.choice(len(others), len(rows), p=rates / rates.sum())
    drawn = csr_array((np.ones(len(rows), bool), (rows, places)), (count, len(others)))
    matrix = sparse_matrix(new[sources], others)
    matrix.data[random.random(matrix.nnz) >= kept.repeat(np.diff(matrix.indptr))] = 0
    matrix = matrix - matrix * drawn + drawn * units[others]
    return sparse_table(new.attributes, columns, matrix, class_index=new.class_index)


def _near(
    values: Floats, earlier: Distribution, jitter: float, other: Floats, random: np.random.Generator
) -> Floats:
    """A label that the earlier rows lacked may name a person, so `other` takes its place."""
    if earlier.attribute.is_numeric:
        ranks = np.nan_to_num(earlier.ranks(values)) + random.normal(0, jitter, len(values))
        other = np.where(np.isnan(values), other, earlier.quantiles(1 - abs(1 - abs(ranks))))
    else:
        other = np.where(np.isin(values, earlier.values), values, other)
    return np.where(np.isnan(values) & (earlier.missing > 0), np.nan, other)


def labelled(
    rows: Instances, old: Predictor, earlier: Profile, options: Options
) -> tuple[Instances, Floats]:
    """With classes drawn from the model's answers, and the offsets that undo an objective's."""
    scores, known = old.model.scores_of(rows), earlier.of(rows.class_attribute.name)
    levels = (np.random.default_rng(earlier.rows).permutation(len(rows)) + 0.5) / len(rows)
    offsets: Floats = np.zeros(len(scores))
    weights = np.ones(len(rows))
    if old.scaling and (errors := old.errors):
        predicted, ratios = old.scaling.numbers(scores), np.quantile(errors.quantiles, levels)
        predicted *= exposures(rows, old.scaling.exposure)
        answers = predicted + errors.sizes(rows, predicted, None) * ratios
        answers = answers.clip(low := known.values[0], known.values[-1])
        if options.loss.family != "quantile" and (mean := np.mean(answers - low)):  # keep the total
            answers += (answers - low) * max(np.mean(predicted - answers) / mean, -1)
        if low < 0 <= answers.min():  # or the model would get a floor at 0
            answers[answers.argmin()] = low * 1e-9
    else:
        if options.objective != "accuracy" or options.cost_matrix or options.class_weight:
            offsets = matching_offsets(lambda: [(scores, weights)], known.at, None)
        chances = Softmax().probabilities(scores + offsets[:, None])
        for _ in range(8):  # towards the earlier shares of the classes
            weights /= (chances @ (weights @ chances / weights.sum() / known.at)).clip(min=0.5)
        classes = (chances.cumsum(axis=1)[:, :-1] < levels[:, None]).sum(axis=1)
        for one in np.setdiff1d(range(len(scores)), classes):  # the rarest class needs a row too
            classes[(chances[:, one] * (np.bincount(classes)[classes] > 1)).argmax()] = one
        weights *= (weights @ chances)[classes] / sum_by(classes, weights)[classes]
        answers = old.labels[classes]
    rows = with_column(rows, rows.index_of(rows.class_attribute.name), answers)
    return rows._with_rows(rows.columns, weights / weights.sum() * earlier.weight), offsets


def is_shifted(earlier: Profile, labels: Ints, data: Instances) -> bool:
    """Whether the shares of the classes, or the mean rank of any attribute, clearly differ."""
    shares, target = data.weights / data.weights.sum(), data.index_of(data.class_attribute.name)
    chance = _BY_CHANCE * np.sqrt((shares**2).sum() + 1 / earlier.rows)
    if data.class_attribute.is_nominal:
        expected = np.sqrt(earlier.of(target).at)
        found = np.sqrt(sum_by(data.classes, shares, data.num_classes)[labels])
        if (2 * np.abs(found - expected) > chance + _CLEAR_SHIFT * expected / 2).any():
            return True
    watched = [*earlier.watched.tolist(), *[target] * data.class_attribute.is_numeric]
    ranks = (earlier.of(index).ranks(as_floats(data.columns[index])) for index in watched)
    gaps = (abs(shares @ np.nan_to_num(own - 0.5)) * 12**0.5 for own in ranks)
    return any(gap > chance + _CLEAR_SHIFT for gap in gaps)


def _keys(rows: Instances) -> Ints:
    assert rows.row_keys
    return rows.row_keys.values


def _merged_errors(old: Predictor, data: Instances, share: float) -> ErrorModel | None:
    """The old model's errors on the new rows get this share of the say."""
    if not old.errors:
        return None
    predicted, count = old.batches.numbers(data, None), len(earlier := old.errors.quantiles)
    new = (data.classes - predicted) / old.errors.sizes(data, predicted, None)
    masses = np.append([(1 - share) / count] * count, share * data.weights / data.weights.sum())
    order = np.argsort(ratios := np.append(earlier, new), kind="stable")
    levels, wanted = masses[order].cumsum() - masses[order] / 2, (np.arange(count) + 0.5) / count
    return old.errors._replace(quantiles=np.interp(wanted, levels, ratios[order]))


def fine_tuned(
    model: Sum, positions: Positions, targets: Targets, folds: Ints, options: Options
) -> tuple[Sum, Floats]:
    """With its additive term corrected by penalised regression, and the rows' scores, out of fold.

    The weights count rows. Those in fold -1 stand for the earlier rows, and hold the model to its
    answers.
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
    design, base = positions.design(model.starts), model.scores(positions)
    outputs = np.eye(model.count)
    wanted, weights, is_new = targets.soft_values(base), targets.weights, folds >= 0
    if targets.loss == "log":
        wanted[is_new] = outputs[targets.classes[is_new]]
    else:
        errors, factors = targets.number_loss.working(targets.values, wanted)
        noise = max(np.average((factors * errors) ** 2, weights=weights), 1e-8)
        wanted = wanted + errors * is_new
        weights = weights * factors / noise
        outputs = np.array([[0, noise**0.5 / 2]])
    scales = 1 / np.sqrt(1 + (basis**2).T @ (targets.weights @ design**2) / 4)[:, None]

    def loss(flat: Floats, weights: Floats) -> tuple[float, Floats]:
        own = scales * flat.reshape(len(scales), -1)
        found = targets.soft_values(base + (design @ (basis @ own) @ outputs).T)
        gaps, has_squares = found - wanted, targets.loss in ("squared", "quantile")
        losses = gaps**2 / 2 if has_squares else found - wanted * np.log(found + 1e-300)
        slopes = gaps.reshape(len(weights), -1) * weights[:, None] * outputs.max()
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
    jitter = np.random.default_rng(options.seed).uniform(-0.5, 0.5, lines.shape)
    table[:, -model.count :] += lines + steps * jitter
    return replace(model, table=in_half_precision(table)), scores


def changed(model: Sum, factor: float, offsets: Floats) -> Sum:
    """Its scores times `factor`, plus `offsets`. It then has an additive term in any case."""
    table = full_table(model)
    table[:, -model.count :] = in_half_precision(table[:, -model.count :].astype(float) * factor)
    views = [replace(view, gain=view.gain * float(factor)) for view in model.views]
    return replace(model, biases=factor * model.biases + offsets).with_views(views, table)


def with_new_labels(model: Sum, known: Instances, data: Instances) -> Sum:
    """A new label with enough rows gets a line of its own."""
    inputs, sources = list(model.inputs), np.split(np.arange(len(model.table)), model.starts[1:])
    for number, one in enumerate(inputs):
        is_nominal = known.attributes[one.attribute].is_nominal
        if isinstance(one, Lookup) and is_nominal and not (one.positions % 1).any():
            labels = np.flatnonzero(np.bincount(data.columns[one.attribute] + 1)[1:] >= LEAST_ROWS)
            labels = labels[labels >= known.attributes[one.attribute].num_values]
            places = one.positions.copy()
            earlier = places[labels].astype(np.intp)
            added = np.where(earlier < 0, -1, sources[number][earlier])
            sources[number] = np.append(sources[number], added)
            places[labels] = one.lines + np.arange(len(labels))
            inputs[number] = replace(one, lines=one.lines + len(labels), positions=places)
    lines = np.concatenate(sources)
    return replace(model, inputs=inputs, table=model.table[lines] * (lines >= 0)[:, None])
