"""The course of an update. docs/methods/cooperative.md has the method."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, child_seed, sum_by
from clcentroid.data.columns.sparse_columns import nominal_mask
from clcentroid.data.table.duplicates import without_copies
from clcentroid.data.table.headers import LEAST_ROWS
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.joining import concatenate
from clcentroid.data.table.splits import stratified_folds
from clcentroid.inspection.contributions import mean_parts
from clcentroid.inspection.novelty import NoveltyReference
from clcentroid.inspection.profile import Profile
from clcentroid.models.cooperative import growth
from clcentroid.models.cooperative.fine_tuning import TuningData, fine_tuned
from clcentroid.models.cooperative.predictor import (
    ErrorModel,
    Predictor,
    PrototypeSummary,
    description_of,
)
from clcentroid.models.cooperative.rehearsal import is_shifted, relabelled_rows, synthetic_rows
from clcentroid.models.cooperative.training.losses import Objective, Targets
from clcentroid.models.cooperative.training.options import Options
from clcentroid.models.cooperative.training.summarising import attraction, summarised
from clcentroid.models.cooperative.training.targets import (
    expectation,
    targets_of_numbers,
    totals_of,
    with_totals,
)
from clcentroid.scoring.model import Number, Sum, locate

_OUTWEIGHS = 3.0  # times the earlier rows' weight, from which new rows get a fit of their own
_MOST_REHEARSED = 8.0  # times the new rows' weight
_LEAST_SYNTHETIC = 0.3  # of the earlier rows' weight, however much the relabelled rows have
_ENOUGH_OF_A_CLASS = 20  # new rows, to do without synthetic rows in a new fit
_FOLDS = 5
_HELD_OUT = (100, 3000)  # the fewest rows worth validating on, and enough
_ROWS_PER_PROTOTYPE = 150  # a model with more gets further views
_MOST_VIEWS = 7
_DESCRIBED_ROWS = 50_000
_EVIDENT_ROWS = 500  # new ones that say as much about the errors and segments as all earlier ones


def merged_summary(
    old: PrototypeSummary,
    new: PrototypeSummary,
    origins: Ints,
    rows: Instances,
    takes_new_conditions: bool,
) -> PrototypeSummary:
    """`origins` has each prototype's number in `old`, or -1. `new` describes the `rows`."""
    is_nominal, target = rows.class_attribute.is_nominal, rows.class_index
    old_total, new_total = (own.cover[own.views == 0, 0].sum() for own in (old, new))
    is_fresh_view = new.views > old.views.max()  # the new rows must stand for all in it
    new = new.scaled(np.where(is_fresh_view, 1 + old_total / new_total, 1), is_nominal)
    old_cover = np.where(origins[:, None] < 0, 0, old.cover[origins])
    cover = old_cover + new.cover
    shares = np.where(origins < 0, 1, new.cover[:, 0] / np.where(cover[:, 0], cover[:, 0], 1))

    if len(rows) < LEAST_ROWS:  # too few to describe anything
        shares = (origins < 0) * 1.0
    before, after, parts = old.values[origins], new.values, shares[:, None]
    heavier = np.where(parts > 0.5, after, before)
    mixed = np.where(before == after, before, (1 - parts) * before + parts * after)
    values = np.where(nominal_mask(rows.attributes) | np.isnan(mixed), heavier, mixed)
    overall = None
    if not is_nominal:
        moments = (before[:, target], old_cover[:, 1]), (after[:, target], new.cover[:, 1])
        cover[:, 1] = _pooled(*moments, shares)[1]
        earlier, later = (own.segments(rows).moments() for own in (old, new))
        overall = np.array(_pooled(earlier, later, new_total / (old_total + new_total)))

    relevance = old_total * old.relevance + new_total * new.relevance
    conditions = new.conditions
    if old.conditions and not takes_new_conditions:
        conditions = replace(
            old.conditions, owners=np.flatnonzero(origins >= 0)[old.conditions.owners]
        )
    relevance = (relevance / (relevance.sum() or 1)).round(6)
    return PrototypeSummary(values, new.views, cover, relevance, conditions, overall)


def _pooled(old: tuple[Any, Any], new: tuple[Any, Any], share: Any) -> tuple[Any, Any]:
    """The mean and deviation of two parts together, of which the new one has this share."""
    within = np.hypot(np.sqrt(1 - share) * old[1], np.sqrt(share) * new[1])
    gap = new[0] - old[0]
    return old[0] + share * gap, np.hypot(within, np.sqrt(share * (1 - share)) * gap)


def merged_errors(errors: ErrorModel, ratios: Floats, weights: Floats, share: float) -> ErrorModel:
    """`ratios` are new held-out errors over their expected size, and get this share of the say."""
    old = errors.quantiles
    values = np.append(old, ratios)
    masses = np.append(np.full(len(old), (1 - share) / len(old)), share * weights / weights.sum())
    order = np.argsort(values, kind="stable")
    levels = masses[order].cumsum() - masses[order] / 2
    wanted = (np.arange(len(old)) + 0.5) / len(old)
    return errors._replace(quantiles=np.interp(wanted, levels, values[order]))


class Goal(NamedTuple):
    """What the model was trained for."""

    loss: str
    objective: str
    costs: Floats | None

    @property
    def has_totals(self) -> bool:
        return self.loss != "absolute" and self.objective == "accuracy" and self.costs is None


class Update:
    """`data` must be in random order, and under the same header as `predictor` and `profile`.
    `reference` is of the earlier rows alone.
    """

    def __init__(
        self,
        predictor: Predictor,
        reference: NoveltyReference,
        profile: Profile,
        data: Instances,
        options: Options,
    ) -> None:
        self._old, self._reference, self._profile = predictor, reference, profile
        self._earlier = earlier = reference.axes.profile
        data = without_copies(data)
        self._data, self._options, self._weight = data, options, float(data.weights.sum())
        self._is_shifted = is_shifted(predictor, earlier, data)

    def rows_for_a_new_fit(self) -> Instances | None:
        """If the model has learned nothing, or little beside what the new rows can teach."""
        if len(self._old.model.table) and self._weight < _OUTWEIGHS * self._earlier.weight:
            return None
        data = self._data
        if data.class_attribute.is_numeric:
            if self._is_shifted:
                return self._with_synthetic_rows(self._earlier.weight)
            return data._with_rows(data.columns, data.weights * self._profile.weight / self._weight)
        # Real rows stand for their class better than made-up ones do.
        rows = self._with_synthetic_rows(self._earlier.weight)
        is_scarce = np.bincount(data.classes, minlength=data.num_classes) < _ENOUGH_OF_A_CLASS
        is_kept = (np.arange(len(rows)) < len(data)) | is_scarce[rows.classes]
        rows = data if is_kept.sum() == len(data) else rows[is_kept]
        wanted = self._profile.weight * self._profile.of(data.class_attribute.name).label_shares()
        factors = wanted[rows.classes] / sum_by(rows.classes, rows.weights)[rows.classes]
        return rows._with_rows(rows.columns, rows.weights * factors)

    def predictor(self, goal: Goal) -> Predictor:
        old, data, rows = self._old, self._data, self._data
        scaling = old.scaling
        if scaling and data.classes.min() < scaling.least:
            scaling = replace(scaling, least=-np.inf)
        if self._is_shifted:
            rows = self._with_synthetic_rows(
                min(self._earlier.weight, _MOST_REHEARSED * self._weight)
            )
        labels = old.labels if old.scaling else np.union1d(old.labels, data.classes)
        targets, offsets = self._targets(rows, labels, goal)
        model, origins = self._grown(labels, targets)

        positions = locate(model.inputs, model.sparse, rows)
        share = rows.weights.sum() / self._profile.weight if labels.size == old.labels.size else 1
        tuning = TuningData(positions, targets, len(data), min(share, 1), self._held_out(targets))
        model = replace(model, biases=model.biases + offsets)
        model, held_out, scores = fine_tuned(model, tuning, self._profile, self._options)
        model = replace(model, biases=model.biases - offsets)
        if goal.has_totals and (old.scaling or not self._is_shifted):  # else `offsets` see to them
            model = self._with_totals(model, scaling)

        shown = np.arange(len(data))[:_DESCRIBED_ROWS]
        own = data[shown], positions[shown], targets[shown]
        found = attraction(model, *own[1:])
        summary = summarised(model, labels, *own, found, self._options.effort.sampling)
        summary = summary.scaled(self._weight / own[0].weights.sum(), not old.scaling)
        is_representative = not self._is_shifted and len(data) >= min(
            self._earlier.rows, _EVIDENT_ROWS
        )
        summary = merged_summary(old.summary, summary, origins, data, is_representative)
        description = description_of(data, model, scaling, labels)
        updated = Predictor(description, summary, self._mean_parts(model), old.errors)
        is_new = held_out < len(data)
        return self._with_errors(updated, data[held_out[is_new]], scores[:, is_new])

    def _with_totals(self, model: Sum, scaling: Number | None) -> Sum:
        """The earlier rows' totals are what the earlier model expects of rows like them."""
        old, data = self._old, self._data
        if self._is_shifted or len(data) < _HELD_OUT[0]:
            earlier = self._with_synthetic_rows(self._earlier.weight)[len(data) :]
        else:
            earlier = data._with_rows(
                data.columns, data.weights * self._earlier.weight / self._weight
            )
        expected = expectation([(old.model.scores_of(earlier), earlier.weights)], old.scaling)[0]
        totals = expected * earlier.weights.sum() + totals_of(data, old.labels)
        rows = concatenate([data, earlier])
        return with_totals(model, [rows], totals / rows.weights.sum(), scaling, self._options.clock)

    def _with_synthetic_rows(self, weight: float) -> Instances:
        """The new rows, and rows of this weight for the earlier ones."""
        old, data, seed = self._old, self._data, child_seed(self._options.seed, "rehearsal")
        others = [(synthetic_rows(old, self._reference, data.header(), seed), 1.0)]
        if len(old.labels) > 1:
            again = relabelled_rows(old, self._reference, data, seed)
            others = [(others[0][0], max(1 - again.weights.sum(), _LEAST_SYNTHETIC)), (again, 1.0)]
        scaled = (own._with_rows(own.columns, weight * part * own.weights) for own, part in others)
        rows = concatenate([data, *scaled])
        rows.row_keys = None
        return rows

    def _targets(self, rows: Instances, labels: Ints, goal: Goal) -> tuple[Targets, Floats]:
        """And how much more the rows favour each class than all rows so far do, as a score."""
        if self._old.scaling:
            return targets_of_numbers(rows, goal.loss, self._old.scaling), np.zeros(2)
        classes = np.searchsorted(labels, rows.classes)
        shares = self._profile.of(rows.class_attribute.name).label_shares()[labels].clip(min=1e-12)
        costs = None if goal.costs is None else goal.costs[np.ix_(labels, labels)]
        class_weights = Objective(goal.objective, shares, costs).class_weights
        weights, offsets = rows.weights * class_weights[classes], np.zeros(len(labels))
        if self._is_shifted:
            found = sum_by(classes, rows.weights, len(labels)) / rows.weights.sum()
            offsets = np.log(np.where(found > 0, found / shares, 1))
        prior = np.log(shares * class_weights) + offsets
        return Targets("log", classes * 1.0, classes, weights / weights.mean(), prior), offsets

    def _grown(self, labels: Ints, targets: Targets) -> tuple[Sum, Ints]:
        """And each prototype's earlier number, or -1. A limit on bytes allows only new classes."""
        model, data, options = self._old.model, self._data, self._options
        if not options.max_bytes:
            model = growth.with_finer_inputs(model, data, self._profile, options.monotone)
            model = growth.with_additive_term(model)
        origins, spare = np.arange(len(model.owners)), options.max_centroids - len(model.owners)
        if len(labels) > len(self._old.labels):
            kept, classes = np.searchsorted(labels, self._old.labels), targets.classes[: len(data)]
            spare *= not options.max_bytes
            return growth.with_classes(model, kept, data, classes, targets.prior, spare)
        per_class = max(16 // len(model.biases), 2)
        wanted = min(self._profile.rows // _ROWS_PER_PROTOTYPE - len(origins), spare)
        count = min(wanted // (per_class * len(model.biases)), _MOST_VIEWS - len(model.views))
        if count > 0 and model.inputs and not (options.max_bytes or self._is_shifted):
            gain = 0.15 if self._old.scaling else 0.4
            model = growth.with_views(model, count, per_class, gain, data, options.seed)
        added = len(model.owners) - len(origins)
        return model, np.pad(origins, (0, added), constant_values=-1)

    def _held_out(self, targets: Targets) -> Sequence[Ints]:
        count, seed = len(self._data), child_seed(self._options.seed, "folds")
        if count < _HELD_OUT[0]:
            return []
        folds = max(_FOLDS, len(targets.classes) // _HELD_OUT[1])
        owners = stratified_folds(targets.classes, folds, seed)
        if keys := self._data.row_keys:
            owners[:count] = keys.parts(folds, targets.classes[:count], seed)
        parts = [np.flatnonzero(owners == fold) for fold in range(folds)]
        wanted = -(-_HELD_OUT[1] * folds // len(owners))
        return [part for part in parts if 0 < len(part) < len(owners)][:wanted]

    def _mean_parts(self, model: Sum) -> Floats:
        """A few new rows, or unusual ones, would give a poor mean by themselves."""
        rows = self._data
        if self._is_shifted or len(rows) < _HELD_OUT[0]:
            rows = self._with_synthetic_rows(self._earlier.weight)
            chances = rows.weights / rows.weights.sum()
            rows = rows[np.random.default_rng(0).choice(len(rows), 1000, p=chances)]
            rows = rows._with_rows(rows.columns, np.ones(len(rows)))
        positions = locate(model.inputs, model.sparse, rows[:1000])
        return mean_parts(model, bool(self._old.scaling), positions, rows.weights[:1000])

    def _with_errors(self, predictor: Predictor, rows: Instances, scores: Floats) -> Predictor:
        """Earlier errors were those of a poorer model, so like rows soon outweigh them."""
        if not (predictor.scaling and predictor.errors and len(rows)):
            return predictor
        predicted = predictor.scaling.numbers(scores)
        ratios = (rows.classes - predicted) / predictor.errors.sizes(rows, predicted, None)
        share = self._weight / self._profile.weight
        if not self._is_shifted:
            share = max(share, len(rows) / (len(rows) + _EVIDENT_ROWS))
        return replace(
            predictor, errors=merged_errors(predictor.errors, ratios, rows.weights, share)
        )
