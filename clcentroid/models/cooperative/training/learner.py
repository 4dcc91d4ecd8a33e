"""The course of a fit: encode, validate candidates, choose, and train the choice on all rows."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, child_seed, members
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError
from clcentroid.models.cooperative.encoding import Granularity, sparse_attributes
from clcentroid.models.cooperative.predictor import Stage
from clcentroid.models.cooperative.training import hyperparameters, swarms
from clcentroid.models.cooperative.training.blocks import TrainingBlocks, fits_by_block
from clcentroid.models.cooperative.training.folds import FoldMaker
from clcentroid.models.cooperative.training.hyperparameters import (
    GROWTH,
    ByteBudget,
    Clock,
    DataShape,
    Effort,
    Hyperparameters,
)
from clcentroid.models.cooperative.training.initialisation import Fold
from clcentroid.models.cooperative.training.losses import Targets
from clcentroid.models.cooperative.training.selection import (
    Blend,
    Candidate,
    EarlyStopping,
    chosen_blend,
    held_out_targets,
)
from clcentroid.opencl.gradient.problem import Fit, Parameters
from clcentroid.scoring.model import Closeness, SparseInputs, Sum
from clcentroid.scoring.positions import Positions

_LARGEST_HALF = 6e4  # that half precision holds

_LEAST_PASSES = 3  # over the rows, that a candidate is allowed
_MOST_DENSE_CELLS = 1 << 27
_ENOUGH_FOLD_CELLS = 2e6  # rows × inputs of all folds, so that a wide table gets fewer
_MANY_ATTRIBUTES = 25  # from here on, screening them is tried
_LEAST_EPOCH = 10  # steps, however few the rows
_ROWS_PER_PROTOTYPE = 3
# A choice that rests on a few rare rows fits those too well, and would expect too few new ones.
_RARE, _DOUBTED_ROWS = 0.01, 3
_ENCODING_SHARE = 0.3  # of the time limit, after which no more folds are made
_SEARCH_SHARE = 0.65  # no more candidates tried
_TRAINING_SHARE = 0.9  # and the final fit stopped; the rest is for describing the model

Report = Callable[[str], object]  # is told each stage of a fit


def assembled(
    blend: Blend, trained: Sequence[Parameters], fold: Fold, sparse: SparseInputs | None
) -> Sum:
    prior = fold.targets.prior
    views, tables, additive, biases = [], [], [], prior.copy()
    for (candidate, share), own in zip(blend.weights.items(), trained, strict=True):
        settings, weight = candidate.settings, share * candidate.result.inverse_temperature
        classes, gain = members(fold.allotted(settings.prototypes))[0], weight * settings.view_gain
        views += [Closeness(places.astype(np.float16), classes, gain) for places in own.prototypes]
        coordinates, terms = np.hsplit(own.table, [own.prototypes[:, 0].size])
        tables.append(coordinates)
        additive += [weight * terms] * settings.is_additive
        biases += weight * (own.biases - prior)
    table = np.hstack(tables + [np.sum(additive, axis=0)] * bool(additive))
    table = table.clip(-_LARGEST_HALF, _LARGEST_HALF).astype(np.float16)
    return Sum.of_views(fold.encoding.inputs, table, views, biases, sparse)


@dataclass(frozen=True)
class Options:
    """The classifier's options that bear on training, and where to run."""

    effort: Effort
    map: str
    epochs: int
    swarm_iterations: int
    max_centroids: int
    clock: Clock
    seed: int
    device: str | int | None
    # Trains fits under a monitor along with those of other learners; see sharing.py.
    shared_training: Callable[[tuple[list[Fit], EarlyStopping | None]], list[Parameters]] | None
    monotone: Mapping[int, int] = field(default_factory=dict)  # directions, by attribute
    max_bytes: int = 0  # size_limit.py sets the next two from it
    granularity: Granularity = field(default_factory=Granularity)
    budget: ByteBudget | None = None

    @property
    def learns_everything(self) -> bool:
        return self.map == "full" and self.epochs > 0


class Learned(NamedTuple):
    model: Sum
    positions: Positions  # of the training rows, whose target codes are out of fold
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
        report: Report,
        attributes: Sequence[int] | None = None,
    ) -> None:
        self._is_late = options.clock.is_late
        self._targets, self._options, self._report = targets, options, report
        self._effort, self._rows = options.effort, len(data)
        sparse: Ints = np.empty(0, np.intp)
        if attributes is None:
            sparse = _sparse_attributes(data, options)
            attributes = np.setdiff1d(data.predictors, sparse).tolist()
        self._maker = FoldMaker(
            data,
            targets,
            attributes,
            sparse,
            options.seed,
            options.clock,
            options.monotone,
            options.granularity,
        )
        self._classes = len(targets.prior)
        self._most_prototypes = max(options.max_centroids, self._classes)
        self._folds: list[Fold] = []
        self._tried: list[Candidate] = []
        self._keeps_first_fold = False

    def run(self, blocks: TrainingBlocks | None = None) -> Learned:
        if not np.ptp(self._targets.values):
            return self._constant()
        effort, none = self._effort, np.empty(0, np.intp)
        parts = self._maker.held_out_parts(effort.folds, effort.held_out_rows)
        # By group or time, a fold lacks whole groups or the newest rows, which the model needs.
        if parts and not (self._maker.keys or (blocks and len(blocks.tables) > 1)):
            self._keeps_first_fold = self._rows - len(parts[0]) >= effort.enough_rows
        is_screened = self._validate_first(parts)
        if self._keeps_first_fold and self._tried:
            final = self._folds[0]
        else:
            self._keeps_first_fold = False
            final = self._maker.fold(none, self._maker.selected(none) if is_screened else None)
        if final.encoding.is_empty:
            return self._constant()
        if self._tried:
            self._search_on()
        else:  # too few rows to hold any out, so the smallest model is judged on its own rows
            self._folds = [replace(final, held_out=final.training)]
            self._validate([hyperparameters.one_view(self._classes)])

        targets = held_out_targets(self._folds)
        blend = chosen_blend(self._tried, targets, effort, self._is_affordable)
        if (rare := self._targets.minority) < _RARE * self._rows:
            blend = blend.tempered(rare / (rare + _DOUBTED_ROWS), targets)
        kept = [one.parameters for one in blend.weights if one.parameters]
        trained = kept or self._retrained(blend, final, blocks)
        model = assembled(blend, trained, final, self._maker.sparse)
        held_out = np.concatenate([fold.held_out for fold in self._folds])
        history = self._history(blend, targets)
        return Learned(model, final.encoding.positions, held_out, blend.scores, history)

    def _validate_first(self, parts: list[Ints]) -> bool:
        """Where most attributes look like noise, the folds may do better without them. Returns
        whether they do.
        """
        if len(self._maker.columns) >= _MANY_ATTRIBUTES and parts:
            kept = self._maker.selected(parts[0])
            if 2 * len(kept) <= len(self._maker.columns):
                later = (self._maker.fold(part, self._maker.selected(part)) for part in parts[1:])
                self._start_on(chain([self._maker.fold(parts[0], kept)], later))
        if self._tried and not self._gains_from_all_attributes():
            return True
        screened = self._folds, self._tried
        least = min((one.loss for one in self._tried), default=np.inf)
        self._start_on(map(self._maker.fold, parts[: len(self._folds) or None]))
        if self._tried and len(self._folds) < len(screened[0]):  # their losses do not compare
            return False
        if is_screened := least < min((one.loss for one in self._tried), default=np.inf):
            self._folds, self._tried = screened
        return is_screened

    def _start_on(self, folds: Iterable[Fold]) -> None:
        self._folds, self._tried = [], []
        for fold in folds:
            self._folds.append(fold)
            cells = len(self._folds) * fold.encoding.rows.positions.size
            if cells >= _ENOUGH_FOLD_CELLS or self._is_late(_ENCODING_SHARE):
                break
        if self._folds and not any(fold.encoding.is_empty for fold in self._folds):
            self._validate(self._first_candidates())

    def _gains_from_all_attributes(self) -> bool:
        """A quick trial, on the first fold."""
        if self._is_late(_ENCODING_SHARE):
            return False
        count, screened = len(self._folds[0].held_out), (self._folds, self._tried)
        targets = held_out_targets(self._folds[:1])
        least = min(targets.losses(one.scores[:, :count]).sum() for one in self._tried)
        self._folds, self._tried = [self._maker.fold(self._folds[0].held_out)], []
        first = self._first_candidates()
        found = self._validate([first[0], first[-2]], least)
        self._folds, self._tried = screened
        return any(one.loss < least for one in found)

    def _first_candidates(self) -> list[Hyperparameters]:
        if not self._options.learns_everything:
            return [hyperparameters.one_view(size * self._classes) for size in (1, 2, GROWTH)]
        rows, is_numeric = self._folds[0].encoding.rows, self._targets.loss != "log"
        inputs, is_sparse = len(rows.starts) - 1, rows.entries is not None
        return self._effort.candidates(
            DataShape(self._classes, is_numeric, inputs, self._rows, is_sparse)
        )

    def _search_on(self) -> None:
        options = self._options
        if self._effort.grows and any(one.settings.on_axes for one in self._tried):
            self._grow()
            self._repeat_best_view()
        if self._effort.swarm_size and options.learns_everything:
            swarms.search_hyperparameters(
                min(self._tried, key=lambda one: one.loss).settings,
                self._validate,
                self._effort.swarm_size,
                options.swarm_iterations,
                child_seed(options.seed, "swarm"),
            )

    def _grow(self) -> None:
        """Give the views on the axes more prototypes for as long as that pays."""
        while not self._is_late(_SEARCH_SHARE):
            worst_first = sorted(self._tried, key=lambda one: -one.loss)
            best = {_size(one): one for one in worst_first if one.settings.on_axes}
            ladder = [best[size] for size in sorted(best)]
            top, gain = ladder[-1], 2.0
            if len(ladder) > 1:
                rungs = max(math.log(_size(top) / _size(ladder[-2]), GROWTH), 1)
                gain = (ladder[-2].loss / top.loss) ** (1 / rungs)
            prospect = top.loss / gain**2
            if gain < 1.01 or prospect > 1.05 * min(one.loss for one in self._tried):
                return
            count = min(GROWTH * top.settings.prototypes, self._most_in_a_view())
            if not self._validate([hyperparameters.grown(top.settings, count)]):
                return

    def _repeat_best_view(self) -> None:
        """Where a single view leads, three of its kind often do better still."""
        leader = min(self._tried, key=lambda one: one.loss).settings
        if leader.on_axes and leader.size > self._classes and self._options.learns_everything:
            tripled = replace(leader, views=3, view_dropout=0.3 * (self._targets.loss == "log"))
            if tripled.size <= self._most_prototypes:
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
        per_epoch = max(len(self._folds[0].training) / self._folds[0].batch_size, _LEAST_EPOCH)
        most = max(self._effort.most_steps, _LEAST_PASSES * per_epoch)
        steps = round(min(self._options.epochs * per_epoch, most))
        fits = [fold.fit(one, steps, self._options.map) for one in settings for fold in self._folds]
        leading_loss = min([leading_loss, *(one.loss for one in self._tried)])
        monitor = EarlyStopping(settings, self._folds, leading_loss, self._keeps_first_fold)
        self._train(fits, _SEARCH_SHARE, monitor)
        self._tried += monitor.candidates
        return monitor.candidates

    def _retrained(
        self, blend: Blend, final: Fold, blocks: TrainingBlocks | None
    ) -> list[Parameters]:
        self._report("training on all rows")
        final = replace(final, blocks=len(blocks.tables) if blocks else 1)
        growth = (self._rows * final.blocks / len(self._folds[0].training)) ** 0.5
        fits = [
            final.fit(one.settings, round(one.steps * growth), self._options.map)
            for one in blend.weights
        ]
        stages: Iterator[list[Fit]] = iter([fits])
        if blocks and final.blocks > 1 and self._options.epochs:
            stages = fits_by_block(fits, final, self._maker.sparse, blocks)
        return self._train(next(stages), _TRAINING_SHARE, later_stages=stages)

    def _train(
        self,
        fits: list[Fit],
        time_share: float,
        monitor: EarlyStopping | None = None,
        later_stages: Iterable[list[Fit]] = (),
    ) -> list[Parameters]:
        # Imported late, so that a saved model predicts where OpenCL is absent.
        from clcentroid.opencl.gradient.training import train
        from clcentroid.opencl.runtime.selection import open_device

        options = self._options
        if options.swarm_iterations and not options.epochs:
            running = options.swarm_iterations, options.device, options.clock
            fits = [swarms.with_placed_prototypes(fit, *running) for fit in fits]
        if options.shared_training:
            return options.shared_training((fits, monitor))
        context = open_device(options.device, "gradient")
        return train(context, fits, monitor, lambda: self._is_late(time_share), later_stages)

    def _constant(self) -> Learned:
        view = Closeness(np.zeros((self._classes, 1), np.float16), np.arange(self._classes), 0.0)
        model = Sum.of_views([], np.zeros((0, 1), np.float16), [view], self._targets.prior)
        positions = Positions(np.empty((self._rows, 0)))
        return Learned(model, positions, np.arange(self._rows), model.scores(positions), [])

    def _history(self, blend: Blend, targets: Targets) -> list[Stage]:
        worst_first = sorted(self._tried, key=lambda one: -one.loss)
        scores = {one.settings.size: one.scores for one in worst_first} | {blend.size: blend.scores}
        return [
            Stage(size, round(targets.error(scores[size]), 6), size == blend.size)
            for size in sorted(scores)
        ]

    def _most_in_a_view(self) -> int:
        by_rows = self._rows // _ROWS_PER_PROTOTYPE
        return max(min(self._most_prototypes, by_rows), self._classes)

    def _bounded(self, settings: Hyperparameters) -> Hyperparameters:
        prototypes = int(np.clip(settings.prototypes, self._classes, self._most_in_a_view()))
        views = min(settings.views, self._most_prototypes // prototypes)
        dropout = settings.view_dropout * (views > 1)
        settings = replace(settings, is_additive=True) if self._options.monotone else settings
        settings = replace(settings, views=views, prototypes=prototypes, view_dropout=dropout)
        return self._options.budget.fitted(settings) if self._options.budget else settings

    def _is_affordable(self, members: Sequence[Hyperparameters]) -> bool:
        if (budget := self._options.budget) and budget.taken_by(members) > budget.bytes:
            return False
        return sum(one.size for one in members) <= self._most_prototypes


def _sparse_attributes(data: Instances, options: Options) -> Ints:
    """Their lines start at 0, so they are of no use to a model that may not learn them."""
    sparse = np.setdiff1d(sparse_attributes(data), np.array([*options.monotone], np.intp))
    if options.learns_everything:
        return sparse
    if len(sparse) * len(data) > _MOST_DENSE_CELLS:
        raise ClcentroidError("a sparse table of this size needs the default map, and epochs > 0")
    return sparse[:0]


def _size(candidate: Candidate) -> int:
    return candidate.settings.size
