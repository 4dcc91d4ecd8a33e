"""Choosing the number of centroids, and how much noise to train with, on held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.classifiers.common.seeds import child_seed
from clcentroid.classifiers.cooperative.history import Stage
from clcentroid.classifiers.cooperative.objectives import Objective
from clcentroid.classifiers.cooperative.trainer import (
    Recipe,
    Trainer,
    class_means,
    confusion,
    first_mix,
)
from clcentroid.data.table.splits import stratified_folds
from clcentroid.device.gradient.mapped_rows import Assessment, MappedRows
from clcentroid.device.pso.problem import Layout

_FOLDS = 5
_ENOUGH_HELD_OUT = 2500  # rows; further folds are not trained
_NOISES = (3.0, 8.0)  # to try, each divided by the root of the number of rows
_FEW_ROWS = 3000  # more rows need no noise
_PATIENCE = 3  # doublings without gain
_ROWS_PER_CENTROID = 3
_CLEAR_GAIN = 0.25  # standard errors by which a larger model must win
_LEAST_GAIN = 0.5  # in errors; growing merely to be surer is not worth a longer model
_SWEEPS = 2
_FINAL_EFFORT = 2  # times the gradient steps of one growth


@dataclass
class Candidate:
    """One layout per fold, and how they fared on the rows that each did not see."""

    trainers: list[Trainer]
    layouts: list[Layout]
    losses: Floats  # of each held-out row
    distances: Floats  # held-out rows × classes
    objective: float
    error: float
    stage: int = -1  # its place in the history


@dataclass
class Result:
    assessment: Assessment  # of the final layout
    held_out: Ints
    held_out_distances: Floats
    history: list[Stage]


class Selection:
    def __init__(
        self, rows: MappedRows, classes: Ints, weights: Floats, objective: Objective, recipe: Recipe
    ) -> None:
        self._rows, self._classes, self._weights = rows, classes, weights
        self._objective, self._recipe = objective, recipe
        self._trainer = partial(
            Trainer,
            rows,
            classes,
            objective=objective,
            recipe=recipe,
            first_mix=first_mix(rows.points, classes),
        )
        self._history: list[Stage] = []
        folds = stratified_folds(classes, _FOLDS, child_seed(recipe.seed, "folds"))
        folds[np.bincount(classes)[classes] == 1] = -1  # a class's only row is never held out
        wanted = -(-_ENOUGH_HELD_OUT * _FOLDS // rows.count)
        self._folds = [
            np.flatnonzero(folds == fold) for fold in np.unique(folds[folds >= 0])[:wanted]
        ]

    def run(self, report: Callable[[str], object]) -> Result:
        noises = self._noises()
        if not self._folds:
            now = self._assess(self._final_trainer(noises[0]).started())
            return Result(now, np.arange(self._rows.count), now.class_distances(), [])

        best = self._best_size(noises[0], report)
        for noise in noises[1:]:
            if not self._recipe.is_late():
                other = self._best_size(noise, report)
                best = other if other.losses.sum() < best.losses.sum() else best
        self._history[best.stage] = self._history[best.stage]._replace(chosen=True)

        report("fitting the objective")
        layouts = map(self._swept, best.trainers, best.layouts)
        swept = self._judged(best.trainers, list(map(self._assess, layouts)))
        sweeps_help = swept.objective < best.objective

        final, layout = self._final_trainer(best.trainers[0].noise), best.layouts[0]
        if not self._recipe.is_late():
            report("fitting all rows")
            layout = final.trained(layout, new=np.empty(0, np.intp), effort=_FINAL_EFFORT)
        if sweeps_help:
            layout = self._swept(final, layout)
        kept = final.busy_centroids(self._assess(layout))
        layout = layout._replace(centroids=layout.centroids[kept], classes=layout.classes[kept])
        distances = (swept if sweeps_help else best).distances
        return Result(self._assess(layout), np.concatenate(self._folds), distances, self._history)

    def _noises(self) -> list[Floats]:
        if self._rows.count > _FEW_ROWS:
            return [np.zeros(self._rows.inputs)]
        blur = _spread_within_classes(self._rows.points, self._classes) / self._rows.count**0.5
        return [blur * size for size in _NOISES]

    def _final_trainer(self, noise: Floats) -> Trainer:
        return self._trainer(self._weights, noise=noise, seed=-1)

    def _best_size(self, noise: Floats, report: Callable[[str], object]) -> Candidate:
        """Double the number of centroids until that stops paying."""
        trainers = [
            self._trainer(
                self._weights * ~np.isin(np.arange(self._rows.count), fold),
                noise=noise,
                seed=number,
            )
            for number, fold in enumerate(self._folds)
        ]
        size = self._rows.class_count
        limit = min(self._recipe.max_centroids, self._rows.count // _ROWS_PER_CENTROID)
        report(f"{size} centroids")
        current = [self._assess(trainer.started()) for trainer in trainers]
        best = self._recorded(size, self._judged(trainers, current))
        least_loss, idle = best.losses.sum(), 0
        while size < limit and idle < _PATIENCE and best.losses.sum() > _LEAST_GAIN:
            if self._recipe.is_late():
                break
            size = min(2 * size, limit)
            report(f"{size} centroids")
            current = [
                self._assess(trainer.grown(now, size))
                for trainer, now in zip(trainers, current, strict=True)
            ]
            candidate = self._recorded(size, self._judged(trainers, current))
            gains = best.losses - candidate.losses
            if gains.sum() > max(_CLEAR_GAIN * gains.std() * np.sqrt(len(gains)), _LEAST_GAIN):
                best = candidate
            idle = 0 if candidate.losses.sum() < 0.99 * least_loss else idle + 1
            least_loss = min(least_loss, candidate.losses.sum())
        return best

    def _recorded(self, size: int, candidate: Candidate) -> Candidate:
        candidate.stage = len(self._history)
        self._history.append(Stage(size, round(candidate.error, 6), chosen=False))
        return candidate

    def _judged(self, trainers: list[Trainer], assessments: list[Assessment]) -> Candidate:
        pairs = list(zip(assessments, self._folds, strict=True))
        held_out = np.concatenate(self._folds)
        actual, weights = self._classes[held_out], self._weights[held_out]
        predicted = np.concatenate([now.predicted[fold] for now, fold in pairs])
        shares = np.concatenate([now.own_shares[fold] for now, fold in pairs])
        # Errors alone are too coarse a measure on few rows, so doubt counts as well.
        losses = (
            weights
            * self._objective.class_weights[actual]
            * ((predicted != actual) + (1 - shares) ** 2)
        )
        return Candidate(
            trainers,
            [now.layout for now in assessments],
            losses,
            np.concatenate([now.class_distances()[fold] for now, fold in pairs]),
            self._objective.loss(confusion(actual, predicted, weights, self._rows.class_count)),
            float(np.average(predicted != actual, weights=weights)),
        )

    def _swept(self, trainer: Trainer, layout: Layout) -> Layout:
        for _ in range(_SWEEPS):
            layout = trainer.swept(layout, by_cost=True)
        return layout

    def _assess(self, layout: Layout) -> Assessment:
        return Assessment(self._rows, layout)


def _spread_within_classes(points: Floats, classes: Ints) -> Floats:
    """Each input's, as a share of its whole spread. Noise should not blur what is clear-cut."""
    means = class_means(points, classes, np.ones(len(classes)))
    shares: Floats = (points - means[classes]).std(axis=0) / np.maximum(points.std(axis=0), 1e-9)
    return shares
