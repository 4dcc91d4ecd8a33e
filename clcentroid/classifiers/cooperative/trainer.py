"""The operations that improve a layout on some of the rows: growing, swarms, gradient steps."""

import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.classifiers.common.seeds import child_seed
from clcentroid.classifiers.cooperative.objectives import Objective
from clcentroid.device.gradient.descent import descend
from clcentroid.device.gradient.local_swarms import run_local_swarms
from clcentroid.device.gradient.mapped_rows import Assessment, MappedRows, padded_size
from clcentroid.device.pso.problem import Descent, Layout

_BATCH = 512
_STEPS_PER_EPOCH = (3, 200)  # the least and the most, however few or many the rows
_RATE = 0.05
_MIX_RATE = 0.3  # beside the others'
_SHRINKAGE = (60.0, 3.0)  # of the mix and of the scales, in rows' worth of evidence
_SWEEP_PARTS = 4  # centroids that move at once should seldom be neighbours
_FULL_MAP_INPUTS = 128
_REDUCED_RANK = 64


@dataclass(frozen=True)
class Recipe:
    map: str
    epochs: int
    swarm_iterations: int
    max_centroids: int
    deadline: float  # on time.monotonic's clock
    seed: int

    def is_late(self) -> bool:
        return time.monotonic() > self.deadline


class Trainer:
    """Learns from the rows whose weight is above 0."""

    def __init__(
        self,
        rows: MappedRows,
        classes: Ints,
        weights: Floats,
        objective: Objective,
        recipe: Recipe,
        first_mix: NDArray[np.float32],
        noise: Floats,
        seed: int,
    ) -> None:
        self.noise = noise
        self._rows, self._classes, self._weights = rows, classes, weights
        self._objective, self._recipe, self._first_mix = objective, recipe, first_mix
        self._emphasis = weights * objective.class_weights[classes]
        self._count = int(np.count_nonzero(weights))
        self._random = np.random.default_rng(child_seed(recipe.seed, "trainer", seed))

    def started(self) -> Layout:
        """The class means, trained."""
        means = class_means(self._rows.points, self._classes, self._weights).astype(np.float32)
        scales = np.tile(np.array([1, 0], np.float32), (self._rows.inputs, 1))
        classes = np.arange(len(means))
        return self.trained(Layout(means, classes, self._first_mix, scales), new=classes)

    def grown(self, now: Assessment, size: int) -> Layout:
        """With new centroids, up to `size`, at rows drawn by their loss; then trained."""
        layout, kept = now.layout, self.busy_centroids(now)
        losses = self._emphasis * (1 - now.own_shares.clip(max=1) + 1e-4)
        with np.errstate(divide="ignore"):
            drawn = np.argsort(self._random.exponential(size=len(losses)) / losses)[
                : size - len(kept)
            ]
        seeds = 0.7 * self._rows.points[drawn] + 0.3 * layout.centroids[now.own_choices[drawn]]
        classes = np.concatenate([layout.classes[kept], self._classes[drawn]])
        order = np.argsort(classes, kind="stable")
        centroids = np.vstack([layout.centroids[kept], seeds])[order]
        return self.trained(
            layout._replace(centroids=centroids, classes=classes[order]),
            np.flatnonzero(order >= len(kept)),
        )

    def trained(self, layout: Layout, new: Ints, effort: int = 1) -> Layout:
        """Swarms place the new centroids, and gradient steps then adjust everything."""
        if self._recipe.swarm_iterations and len(new):
            layout = self._swarmed(Assessment(self._rows, layout), new, None)
        if self._recipe.epochs:
            return self._descended(layout, effort * self._recipe.epochs)
        for _ in range(3):
            layout = self.swept(layout, by_cost=False)
        return layout

    def swept(self, layout: Layout, by_cost: bool) -> Layout:
        """Give every centroid a swarm, some at a time. A part's moves stay only if together they
        lower the smooth loss or, `by_cost`, the objective itself.
        """
        if not self._recipe.swarm_iterations:
            return layout
        now = Assessment(self._rows, layout)
        loss = self._loss(now, by_cost)
        order = self._random.permutation(len(layout.classes))
        for part in np.array_split(order, min(_SWEEP_PARTS, len(order))):
            if self._recipe.is_late():
                break
            costs = self._objective.costs(self._confusion(now)) if by_cost else None
            trial = Assessment(self._rows, self._swarmed(now, part, costs))
            if (trial_loss := self._loss(trial, by_cost)) < loss:
                now, loss = trial, trial_loss
        return now.layout

    def busy_centroids(self, now: Assessment) -> Ints:
        """Those that win a row, and each class's most used one."""
        classes = now.layout.classes
        uses = sum_by(now.own_choices, self._weights, len(classes))
        most_used = np.lexsort((-uses, classes))[np.searchsorted(classes, np.unique(classes))]
        return np.union1d(now.winners[self._weights > 0], most_used)

    def _swarmed(self, now: Assessment, chosen: Ints, costs: Floats | None) -> Layout:
        weights = self._emphasis if costs is None else self._weights
        return run_local_swarms(
            now, chosen, weights, costs, self._recipe.swarm_iterations, self._next_seed()
        )

    def _descended(self, layout: Layout, epochs: int) -> Layout:
        batch = min(_BATCH, padded_size(self._count))
        steps = epochs * int(np.clip(self._count // batch, *_STEPS_PER_EPOCH))
        # Evenly spaced draws give each row its share of the turns, so the kernels need no weights.
        ends = self._emphasis.cumsum()
        draws = (np.arange(steps * batch) + self._random.random()) * (ends[-1] / (steps * batch))
        order = np.searchsorted(ends, draws.clip(max=ends[-1] * (1 - 1e-12)), "right")
        kind = self._recipe.map
        descent = Descent(
            self._random.permutation(order).reshape(steps, batch),
            self.noise,
            (_RATE, _RATE * _MIX_RATE * (kind == "full"), _RATE * (kind != "none")),
            (_SHRINKAGE[0] / self._count, _SHRINKAGE[1] / self._count),
            self._first_mix,
            self._next_seed(),
        )
        return descend(self._rows, layout, descent, self._recipe.is_late)

    def _loss(self, now: Assessment, by_cost: bool) -> float:
        if by_cost:
            return self._objective.loss(self._confusion(now))
        return float((self._emphasis * (1 - np.sqrt(np.sqrt(now.own_shares)))).sum())

    def _confusion(self, now: Assessment) -> Floats:
        return confusion(self._classes, now.predicted, self._weights, self._rows.class_count)

    def _next_seed(self) -> int:
        return int(self._random.integers(2**63))


def class_means(points: Floats, classes: Ints, weights: Floats) -> Floats:
    sums = np.column_stack([sum_by(classes, weights * column) for column in points.T])
    means: Floats = sums / sum_by(classes, weights)[:, None]
    return means


def confusion(actual: Ints, predicted: Ints, weights: Floats, classes: int) -> Floats:
    """In shares of the total weight."""
    cells: Floats = sum_by(actual * classes + predicted, weights / weights.sum(), classes**2)
    return cells.reshape(classes, classes)


def first_mix(points: NDArray[np.float32], classes: Ints) -> NDArray[np.float32]:
    """The identity; for very many inputs, a projection onto the class means and the main axes."""
    if points.shape[1] <= _FULL_MAP_INPUTS:
        return np.eye(points.shape[1], dtype=np.float32)
    sample, sample_classes = points[:1500].astype(np.float64), classes[:1500]
    sample -= sample.mean(axis=0)
    sums = np.equal.outer(np.unique(sample_classes), sample_classes) @ sample
    # The class means are scaled up so that they lead, however faint they are beside the noise.
    stacked = np.vstack([sums * np.linalg.norm(sample) / (np.linalg.norm(sums) or 1), sample])
    axes: NDArray[np.float32] = (
        np.linalg.svd(stacked, full_matrices=False).Vh[:_REDUCED_RANK].T.astype(np.float32)
    )
    return axes
