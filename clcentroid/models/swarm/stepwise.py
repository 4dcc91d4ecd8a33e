"""Centroids added one at a time (Cresswell-Miley, algorithm 2)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import child_seed
from clcentroid.core.options import Option
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.splits import stratified_split
from clcentroid.display import progress_bar
from clcentroid.models.swarm.classifier import SwarmClassifier, SwarmFit
from clcentroid.models.swarm.nearest import distance_blocks
from clcentroid.opencl.pso.problem import RowSet, Search, SearchResult
from clcentroid.scoring.state import State


class Step(NamedTuple):
    """One size that was tried. The errors are shares of the rows' weight."""

    centroids: int
    training_error: float
    validation_error: float
    chosen: bool


class Stepwise(SwarmClassifier):
    """Adds centroids one at a time, placing all again by swarm, while held-out accuracy grows."""

    validation = Option(0.34, "share of the rows held out to judge each step", above=0, below=1)
    overstep = Option(10, "n: steps without gain before it stops", minimum=0)

    _history: list[Step]

    @property
    def history(self) -> list[Step]:
        """Empty if there was nothing to search, or if the model's file holds none."""
        self._require_trained()
        size = len(self._centroids)
        return [step._replace(chosen=step.centroids == size) for step in self._history]

    def _start(self, data: Instances) -> SwarmFit:
        fit = super()._start(data)
        self._history = fit.history
        return fit

    def _search(self, fits: Sequence[SwarmFit]) -> None:
        growing = [_Growth(number, fit, self.validation) for number, fit in enumerate(fits)]
        swarms = self._open_swarms([growth.training for growth in growing])
        with progress_bar(self.run.progress, self.name, "it") as bar:
            while growing:
                bar.reset(len(growing) * self.iterations)
                status = growing[0].status() if len(fits) == 1 else f"{len(growing)} fits left"
                bar.set_postfix_str(status)
                results = swarms.run([growth.search for growth in growing], bar.update)
                for growth, found in zip(growing, results, strict=True):
                    growth.take(found)
                # Nothing beats a model without errors, so further steps would change nothing.
                growing = [g for g in growing if g.idle_steps < self.overstep and g.least_error > 0]

    def _get_state(self) -> State:
        state = super()._get_state()
        state.values["history"] = self.history
        return state

    def _set_state(self, state: State) -> None:
        super()._set_state(state)
        self._history = list(map(Step._make, state.values.get("history", [])))


class _Growth:
    """The steps of one fit, which always holds the best model so far."""

    def __init__(self, number: int, fit: SwarmFit, validation: float) -> None:
        self.fit = fit
        split_seed = child_seed(fit.seed, "split")
        kept, held_out = stratified_split(fit.rows.classes, validation, split_seed)
        self.training = RowSet._make(array[kept] for array in fit.rows)
        validated = held_out if len(held_out) else slice(None)  # one row per class leaves none
        self.held_out = RowSet._make(array[validated] for array in fit.rows)
        self.step = self.idle_steps = 0
        self.least_error = np.inf
        self.search = Search(number, fit.classes, fit.centroids, child_seed(fit.seed, "swarm", 0))

    def take(self, found: SearchResult) -> None:
        """Judge the finished step, and set up the next."""
        classes, rows = self.search.classes, self.held_out
        nearest = [block.argmin(axis=1) for block in distance_blocks(rows.points, found.centroids)]
        predicted = classes[np.concatenate(nearest)]
        error = rows.weights[predicted != rows.classes].sum()
        shares = (found.error_weight / self.training.weights.sum(), error / rows.weights.sum())
        training_error, validation_error = np.round(shares, 6).tolist()
        self.fit.history.append(Step(len(classes), training_error, validation_error, False))
        self.idle_steps += 1
        if error < self.least_error * (1 - 1e-12):  # equal weights may sum differently
            self.least_error, self.idle_steps = error, 0
            self.fit.centroids, self.fit.classes = found.centroids, classes

        self.step += 1
        new_class = child_seed(self.fit.seed, "class", self.step) % (int(classes[-1]) + 1)
        more_classes = np.concatenate([classes, [new_class]])
        order = more_classes.argsort(kind="stable")
        unplaced = np.full_like(found.centroids[:1], np.nan)
        self.search = self.search._replace(
            classes=more_classes[order],
            start=np.concatenate([found.centroids, unplaced])[order],
            seed=child_seed(self.fit.seed, "swarm", self.step),
        )

    def status(self) -> str:
        trying = f"trying {len(self.search.classes)} centroids"
        if not self.step:
            return trying
        accuracy = 1 - self.least_error / self.held_out.weights.sum()
        return f"{trying}, best {accuracy:.2%} with {len(self.fit.classes)}"
