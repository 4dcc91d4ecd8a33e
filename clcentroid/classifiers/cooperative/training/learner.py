"""The course of a fit: encode, validate candidates, choose, and train the choice on all rows."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.classifiers.common.seeds import child_seed
from clcentroid.classifiers.cooperative.encoding.columns import CodedColumn, coded_columns
from clcentroid.classifiers.cooperative.encoding.encoder import Encoder
from clcentroid.classifiers.cooperative.encoding.screening import screened
from clcentroid.classifiers.cooperative.prediction.summary import Stage
from clcentroid.classifiers.cooperative.prediction.views import Model, View
from clcentroid.classifiers.cooperative.training import hyperparameters, swarms
from clcentroid.classifiers.cooperative.training.hyperparameters import (
    GROWTH,
    Effort,
    Hyperparameters,
    Task,
)
from clcentroid.classifiers.cooperative.training.initialisation import Fold
from clcentroid.classifiers.cooperative.training.losses import Targets
from clcentroid.classifiers.cooperative.training.selection import (
    Blend,
    chosen_blend,
)
from clcentroid.classifiers.cooperative.training.validation import (
    Candidate,
    EarlyStopping,
    held_out_targets,
)
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.splits import stratified_folds
from clcentroid.device.gradient.problem import Fit, Parameters
from clcentroid.errors import log

_FOLDS = 5
_MOST_HELD_OUT = 20_000  # rows of one fold
_MANY_ATTRIBUTES = 25  # from here on, screening them is tried
_LEAST_EPOCH = 10  # steps, however few the rows
_ROWS_PER_PROTOTYPE = 3
_SEARCH_SHARE = 0.7  # of the time limit; the rest is for the final fit


@dataclass(frozen=True)
class Options:
    """The classifier's options that bear on training, and where to run."""

    effort: Effort
    map: str
    epochs: int
    swarm_iterations: int
    max_centroids: int
    time_limit: float
    seed: int
    device: str | int | None


class Learned(NamedTuple):
    model: Model
    positions: Floats  # of the training rows, whose target codes are out of fold
    held_out: Ints
    held_out_scores: Floats
    history: list[Stage]


class Learner:
    """The rows must be in random order."""

    def __init__(
        self,
        data: Instances,
        targets: Targets,
        options: Options,
        report: Callable[[str], object],
        attributes: Sequence[int] | None = None,
    ) -> None:
        self._started, self._was_cut_short = time.monotonic(), False
        self._targets, self._options, self._report = targets, options, report
        self._effort = options.effort
        self._columns = coded_columns(data, data.predictors if attributes is None else attributes)
        self._rows = np.arange(len(data))
        self._classes = len(targets.prior)
        self._most_prototypes = max(options.max_centroids, self._classes)
        self._batch_size = 256 if len(data) > 2000 else min(128, -(-len(data) // 16) * 16)
        self._folds: list[Fold] = []
        self._tried: list[Candidate] = []

    def run(self) -> Learned:
        final = self._fold(self._rows, self._rows[:0], self._columns)
        parts = self._held_out_parts()
        if not np.ptp(self._targets.values) or not final.encoding.inputs:
            return self._constant(final)
        self._folds = [self._fold(np.setdiff1d(self._rows, p), p, self._columns) for p in parts]
        if not (self._folds and all(fold.encoding.inputs for fold in self._folds)):
            # Too few rows to hold any out, so the smallest model is judged on its own rows.
            self._folds = [replace(final, held_out=self._rows)]
            self._validate([hyperparameters.one_view(self._classes)])
        elif self._search():
            final = self._fold(self._rows, self._rows[:0], self._screened(self._rows))

        targets = held_out_targets(self._folds)
        blend = chosen_blend(self._tried, targets, self._effort, self._most_prototypes)
        self._report("training on all rows")
        held_out = np.concatenate([fold.held_out for fold in self._folds])
        model, positions = self._trained(blend, final), final.encoding.rows.positions
        if self._was_cut_short:
            log.warning("the time limit was reached, so this is the best model so far")
        return Learned(model, positions, held_out, blend.scores, self._history(blend, targets))

    def _search(self) -> bool:
        """Validate candidates. Returns whether they work on screened attributes."""
        options, is_screened = self._options, self._choose_attributes()
        self._validate(self._first_candidates())
        if self._effort.grows:
            self._grow()
            self._repeat_best_view()
        if self._effort.swarm_size and options.map == "full" and options.epochs:
            swarms.search_hyperparameters(
                min(self._tried, key=lambda one: one.loss).settings,
                self._validate,
                self._effort.swarm_size,
                options.swarm_iterations,
                child_seed(options.seed, "swarm"),
            )
        return is_screened

    def _first_candidates(self) -> list[Hyperparameters]:
        if self._options.map != "full" or not self._options.epochs:
            return [hyperparameters.one_view(size * self._classes) for size in (1, 2, GROWTH)]
        is_numeric, inputs = self._targets.loss != "log", len(self._folds[0].encoding.inputs)
        return self._effort.candidates(Task(self._classes, is_numeric, inputs, len(self._rows)))

    def _choose_attributes(self) -> bool:
        """Where most attributes look like noise, see whether the folds do better without them."""
        if len(self._columns) < _MANY_ATTRIBUTES:
            return False
        kept = [self._screened(fold.training) for fold in self._folds]
        if np.mean(list(map(len, kept))) > len(self._columns) / 2:
            return False
        whole = self._folds
        narrow = [self._fold(f.training, f.held_out, k) for f, k in zip(whole, kept, strict=True)]
        if not all(fold.encoding.inputs for fold in narrow):
            return False
        self._folds = narrow
        self._validate(self._first_candidates())
        on_narrow, self._folds = self._tried, whole
        self._tried = []
        self._validate(self._first_candidates()[:2], min(one.loss for one in on_narrow))
        if min(one.loss for one in self._tried) < min(one.loss for one in on_narrow):
            return False
        self._folds, self._tried = narrow, on_narrow
        return True

    def _grow(self) -> None:
        """Give a single view more prototypes for as long as that pays."""
        while not self._is_late(_SEARCH_SHARE):
            worst_first = sorted(self._tried, key=lambda one: -one.loss)
            best = {_size(one): one for one in worst_first if one.settings.on_axes}
            ladder = [best[size] for size in sorted(best)]
            gain = ladder[-2].loss / ladder[-1].loss if len(ladder) > 1 else 2.0
            prospect = ladder[-1].loss / gain**2
            if gain < 1.01 or prospect > 1.05 * min(one.loss for one in self._tried):
                return
            dropout = ladder[-1].settings.input_dropout
            larger = hyperparameters.one_view(min(GROWTH * max(best), self._most_in_a_view()))
            if not self._validate([replace(larger, input_dropout=dropout)]):
                return

    def _repeat_best_view(self) -> None:
        """Where a single view leads, three of its kind often do better still."""
        leader = min(self._tried, key=lambda one: one.loss).settings
        if leader.on_axes and leader.size > self._classes and self._options.map == "full":
            tripled = replace(leader, views=3, view_dropout=0.3 * (self._targets.loss == "log"))
            if tripled.size <= self._most_prototypes and self._options.epochs:
                self._validate([tripled])

    def _validate(
        self, wanted: Sequence[Hyperparameters], leading_loss: float = np.inf
    ) -> list[Candidate]:
        """The results of those that have not been tried yet, after fitting them to the bounds."""
        known = [one.settings for one in self._tried]
        settings = [one for one in dict.fromkeys(map(self._bounded, wanted)) if one not in known]
        if not settings or (self._tried and self._is_late(_SEARCH_SHARE)):
            return []
        self._report(f"trying {', '.join(str(one.size) for one in settings)} prototypes")
        per_epoch = max(len(self._folds[0].training) / self._batch_size, _LEAST_EPOCH)
        most = max(self._effort.most_steps, 10 * per_epoch)
        steps = round(min(self._options.epochs * per_epoch, most))
        fits = [fold.fit(one, steps, self._options.map) for one in settings for fold in self._folds]
        leading_loss = min([leading_loss, *(one.loss for one in self._tried)])
        monitor = EarlyStopping(settings, self._folds, leading_loss)
        self._train(fits, _SEARCH_SHARE, monitor)
        self._tried += monitor.candidates
        return monitor.candidates

    def _trained(self, blend: Blend, final: Fold) -> Model:
        """One model that adds up the members' scores."""
        growth = (len(self._rows) / len(self._folds[0].training)) ** 0.5
        fits = [
            final.fit(one.settings, round(one.steps * growth), self._options.map)
            for one in blend.weights
        ]
        prior = self._targets.prior
        views, tables, additive, biases = [], [], [], prior.copy()
        members = zip(blend.weights.items(), fits, self._train(fits, 1.0), strict=True)
        for (candidate, share), fit, (table, prototypes, own_biases) in members:
            weight = share * candidate.result.sharpness
            views += [
                View(p.astype(np.float16), fit.classes, weight * fit.gain) for p in prototypes
            ]
            tables.append(table[:, : prototypes[:, 0].size])
            if candidate.settings.is_additive:
                additive.append(weight * table[:, prototypes[:, 0].size :])
            biases += weight * (own_biases - prior)
        table = np.hstack(tables + [np.sum(additive, axis=0)] * bool(additive))
        return Model(final.encoding.inputs, table.clip(-6e4, 6e4).astype(np.float16), views, biases)

    def _train(
        self, fits: list[Fit], time_share: float, monitor: EarlyStopping | None = None
    ) -> list[Parameters]:
        # Imported late, so that a saved model predicts where OpenCL is absent.
        from clcentroid.device.gradient.training import train
        from clcentroid.device.runtime.selection import open_device

        options = self._options
        if options.swarm_iterations and not options.epochs:
            iterations, device = options.swarm_iterations, options.device
            fits = [swarms.with_placed_prototypes(fit, iterations, device) for fit in fits]
        context = open_device(options.device, "gradient")
        return train(context, fits, monitor, lambda: self._is_late(time_share))

    def _constant(self, final: Fold) -> Learned:
        view = View(np.zeros((self._classes, 1), np.float16), np.arange(self._classes), 0.0)
        model = Model([], np.zeros((0, 1), np.float16), [view], self._targets.prior)
        positions = final.encoding.rows.positions[:, :0]
        return Learned(model, positions, self._rows, model.scores(positions), [])

    def _history(self, blend: Blend, targets: Targets) -> list[Stage]:
        worst_first = sorted(self._tried, key=lambda one: -one.loss)
        scores = {one.settings.size: one.scores for one in worst_first} | {blend.size: blend.scores}
        return [
            Stage(size, round(targets.error(scores[size]), 6), size == blend.size)
            for size in sorted(scores)
        ]

    def _held_out_parts(self) -> list[Ints]:
        classes, count = self._targets.classes, max(_FOLDS, len(self._rows) // _MOST_HELD_OUT)
        folds = stratified_folds(classes, count, child_seed(self._options.seed, "folds"))
        folds[np.bincount(classes)[classes] == 1] = -1  # a class's only row is never held out
        wanted = -(-self._effort.held_out_rows * count // len(self._rows))
        return [np.flatnonzero(folds == fold) for fold in np.unique(folds[folds >= 0])[:wanted]]

    def _fold(self, training: Ints, held_out: Ints, columns: list[CodedColumn]) -> Fold:
        targets = self._targets
        encoding = Encoder(targets.values, targets.signals, targets.weights, training).encode(
            columns
        )
        return Fold(encoding, targets, training, held_out, self._batch_size, self._options.seed)

    def _screened(self, rows: Ints) -> list[CodedColumn]:
        return screened(self._columns, self._targets.classes, rows)

    def _most_in_a_view(self) -> int:
        by_rows = len(self._rows) // _ROWS_PER_PROTOTYPE
        return max(min(self._most_prototypes, by_rows), self._classes)

    def _bounded(self, settings: Hyperparameters) -> Hyperparameters:
        prototypes = int(np.clip(settings.prototypes, self._classes, self._most_in_a_view()))
        views = min(settings.views, self._most_prototypes // prototypes)
        dropout = settings.view_dropout * (views > 1)
        return replace(settings, views=views, prototypes=prototypes, view_dropout=dropout)

    def _is_late(self, share: float) -> bool:
        limit = self._options.time_limit
        is_late = bool(limit) and time.monotonic() - self._started > share * limit
        self._was_cut_short |= is_late
        return is_late


def _size(candidate: Candidate) -> int:
    return candidate.settings.size
