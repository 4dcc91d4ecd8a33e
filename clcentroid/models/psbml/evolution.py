"""Rows on a torus of nodes, and the fits and the selection that make an epoch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.core.classifier import Classifier, top_classes
from clcentroid.core.parallel.runner import Runner, Task
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.splits import stratified_folds
from clcentroid.errors import ClcentroidError, describe, silenced

_NEAR = list(product(range(-2, 3), repeat=2))
NEIGHBOURHOODS = {
    "L5": [(x, y) for x, y in _NEAR if abs(x) + abs(y) <= 1],
    "L9": [(x, y) for x, y in _NEAR if x * y == 0],
    "C9": [(x, y) for x, y in _NEAR if max(abs(x), abs(y)) <= 1],
    "C13": [(x, y) for x, y in _NEAR if abs(x) + abs(y) <= 2],
}
_LEAST_CLASS_ROWS = 5  # distinct rows of each class that always survive


class Epoch(NamedTuple):
    """Epoch 0 is the start. The error is NaN where no rows were held out."""

    epoch: int
    distinct_rows: int
    validation_error: float


class Fit(NamedTuple):
    """Train on some rows, and predict others."""

    place: str  # for a message, such as "node 3 in epoch 2"
    rows: Ints
    seed: int
    test_rows: Ints
    is_node: bool = True  # it gives its confidences, and any other its model and its classes


def run_fits(base: Classifier, data: Instances, fits: list[Fit], runner: Runner) -> list[Any]:
    """Fits that use a device share launches, in one batch for each worker."""
    size = -(-len(fits) // runner.width) if base.uses_device and fits else 1
    batches = [fits[first : first + size] for first in range(0, len(fits), size)]
    tasks = [Task(_results, data, (base, batch), base.uses_device) for batch in batches]
    return [result for results in runner.results(tasks) for result in results]


@silenced()
def _results(data: Instances, base: Classifier, fits: Sequence[Fit]) -> list[Any]:
    row_sets, seeds, results = [fit.rows for fit in fits], [fit.seed for fit in fits], []
    with naming_failures(base, f" on {fits[0].place}" if len(fits) == 1 else ""):
        models = base.build_many(data, row_sets, seeds, describe=False)
        for model, fit in zip(models, fits, strict=True):
            shares = model.distributions_for_instances(data[fit.test_rows])
            if not ((confidences := shares.max(axis=1)) >= 0).all():
                raise ClcentroidError("it gave probabilities that are not numbers")
            results.append(confidences if fit.is_node else (model, top_classes(shares)))
    return results


@contextmanager
def naming_failures(base: Classifier, place: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ClcentroidError(f"the base {base.name} failed{place}: {describe(error)}") from error


def neighbours(side: int, neighbourhood: str) -> list[list[int]]:
    """Each node's neighbours, without itself, and once each where a small torus wraps onto them."""
    offsets, result = NEIGHBOURHOODS[neighbourhood], []
    for x, y in product(range(side), repeat=2):
        near = {(x + dx) % side * side + (y + dy) % side for dx, dy in offsets}
        result.append(sorted(near - {x * side + y}))
    return result


class Grid:
    """Each node has a fixed number of slots, and each slot holds the number of a row."""

    def __init__(self, rows: Ints, classes: Ints, side: int, neighbourhood: str, seed: int) -> None:
        nodes = stratified_folds(classes[rows], side * side, seed)
        self.slots = rows[np.argsort(nodes, kind="stable")]
        self._spans = np.split(np.arange(len(rows)), np.bincount(nodes).cumsum()[:-1])
        self._neighbours, self._classes = neighbours(side, neighbourhood), classes
        self._least_rows = np.minimum(np.bincount(classes[rows]), _LEAST_CLASS_ROWS)

    def node_rows(self) -> list[Ints]:
        return [self.slots[span] for span in self._spans]

    def rows_to_judge(self) -> list[Ints]:
        """For each node, the distinct rows of its neighbours, ascending."""
        return [distinct(self.slots[self._slots_of(nodes)]) for nodes in self._neighbours]

    def hardness(self, judged: Sequence[Ints], confidences: Sequence[Floats]) -> Floats:
        """Each slot's weight, from what the nodes' models said of `rows_to_judge`."""
        least, said = np.full(len(self.slots), np.inf), np.empty(len(self._classes))
        for nodes, rows, confidence in zip(self._neighbours, judged, confidences, strict=True):
            said[rows] = confidence
            slots = self._slots_of(nodes)
            least[slots] = np.minimum(least[slots], said[self.slots[slots]])
        weights = np.ones(len(least))
        for span in self._spans:
            if spread := np.ptp(least[span]):
                weights[span] = (least[span].max() - least[span]) / spread
        return weights

    def select(self, weights: Floats, replacement: float, random: np.random.Generator) -> None:
        """Refill some slots from each node's and its neighbours' rows, all nodes at once."""
        refilled = self.slots.copy()
        for node, span in enumerate(self._spans):
            pool = self._slots_of([node, *self._neighbours[node]])
            emptied = span[random.random(len(span)) < replacement]
            chances = weights[pool] / weights[pool].sum()
            refilled[emptied] = self.slots[random.choice(pool, len(emptied), p=chances)]

        # Undoing a refill may take a row from another class, so this may need several rounds.
        while (dying := self._class_sizes(refilled) < self._least_rows).any():
            lost = np.flatnonzero(~np.isin(self.slots, refilled) & dying[self._classes[self.slots]])
            _, one_per_class = np.unique(self._classes[self.slots[lost]], return_index=True)
            refilled[lost[one_per_class]] = self.slots[lost[one_per_class]]
        self.slots = refilled

    def _class_sizes(self, slots: Ints) -> Ints:
        return np.bincount(self._classes[distinct(slots)], minlength=len(self._least_rows))

    def _slots_of(self, nodes: Sequence[int]) -> Ints:
        return np.concatenate([self._spans[node] for node in nodes])


def distinct(rows: Ints) -> Ints:
    return np.flatnonzero(np.bincount(rows))
