"""Centroids added one at a time (Cresswell-Miley, algorithm 2)."""

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import child_seed
from clcentroid.core.options import Option
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.splits import stratified_split
from clcentroid.models.swarm.classifier import Course, SwarmClassifier
from clcentroid.models.swarm.nearest import distance_blocks
from clcentroid.opencl.pso.problem import RowSet, Search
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

    def _start(self, data: Instances) -> RowSet:
        self._history = []
        return super()._start(data)

    def _split(self, rows: RowSet) -> tuple[RowSet, RowSet]:
        seed = child_seed(self.seed, "split")
        kept, held_out = stratified_split(rows.classes, self.validation, seed)
        judges = rows.where(held_out) if len(held_out) else rows  # one row per class leaves none
        return rows.where(kept), judges

    def _course(
        self, search: Search, training: RowSet, held_out: RowSet, report: Callable[[str], object]
    ) -> Course:
        least_error, idle_steps, whole = np.inf, 0, held_out.weights.sum()
        for step in count(1):
            centroids, training_error = yield search
            blocks = distance_blocks(held_out.points, centroids)
            nearest = np.concatenate([block.argmin(axis=1) for block in blocks])
            error = held_out.weights[search.classes[nearest] != held_out.classes].sum()
            shares = np.round([training_error / training.weights.sum(), error / whole], 6).tolist()
            self._history.append(Step(len(centroids), shares[0], shares[1], False))
            idle_steps += 1
            if error < least_error * (1 - 1e-12):  # equal weights may sum differently
                least_error, idle_steps = error, 0
                self._centroids, self._classes = centroids, search.classes
            if idle_steps >= self.overstep or not least_error:  # nothing beats no errors
                return

            new_class = child_seed(self.seed, "class", step) % len(self._labels)
            place = np.searchsorted(search.classes, new_class, "right")
            classes = np.insert(search.classes, place, new_class)
            start = np.insert(centroids, place, np.nan, axis=0)
            search = Search(search.row_set, classes, start, child_seed(self.seed, "swarm", step))
            best = f"{1 - least_error / whole:.2%} with {len(self._centroids)}"
            report(f"trying {len(classes)} centroids, best {best}")

    def _get_state(self) -> State:
        state = super()._get_state()
        state.values["history"] = self.history
        return state

    def _set_state(self, state: State) -> None:
        super()._set_state(state)
        self._history = list(map(Step._make, state.values.get("history", [])))
