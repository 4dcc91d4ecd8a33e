"""Rows on a torus of nodes, and one epoch's selection among them."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.data.table.splits import stratified_folds

_NEAR = list(product(range(-2, 3), repeat=2))
NEIGHBOURHOODS = {
    "L5": [(x, y) for x, y in _NEAR if abs(x) + abs(y) <= 1],
    "L9": [(x, y) for x, y in _NEAR if x * y == 0],
    "C9": [(x, y) for x, y in _NEAR if max(abs(x), abs(y)) <= 1],
    "C13": [(x, y) for x, y in _NEAR if abs(x) + abs(y) <= 2],
}
_LEAST_CLASS_ROWS = 5  # distinct rows of each class that always survive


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
        ends = np.bincount(nodes).cumsum().tolist()
        self._spans = list(map(slice, [0, *ends], ends))
        self._neighbours = neighbours(side, neighbourhood)
        self._classes = classes
        self._least_rows = np.minimum(np.bincount(classes[rows]), _LEAST_CLASS_ROWS)

    def node_rows(self) -> list[Ints]:
        return [self.slots[span] for span in self._spans]

    def rows_to_judge(self) -> list[Ints]:
        """For each node, the distinct rows of its neighbours, ascending."""
        return [self._distinct(self.slots[self._slots_of(nodes)]) for nodes in self._neighbours]

    def survivors(self) -> Ints:
        return self._distinct(self.slots)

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
            draws = random.random(span.stop - span.start)
            emptied = span.start + np.flatnonzero(draws < replacement)
            chances = weights[pool] / weights[pool].sum()
            refilled[emptied] = self.slots[random.choice(pool, len(emptied), p=chances)]

        # Undoing a refill may take a row from another class, so this may need several rounds.
        while (dying := self._class_sizes(refilled) < self._least_rows).any():
            is_lost = ~np.isin(self.slots, refilled) & dying[self._classes[self.slots]]
            lost = np.flatnonzero(is_lost)
            _, one_per_class = np.unique(self._classes[self.slots[lost]], return_index=True)
            refilled[lost[one_per_class]] = self.slots[lost[one_per_class]]
        self.slots = refilled

    def _class_sizes(self, slots: Ints) -> Ints:
        return np.bincount(self._classes[self._distinct(slots)], minlength=len(self._least_rows))

    def _distinct(self, rows: Ints) -> Ints:
        return np.flatnonzero(np.bincount(rows))

    def _slots_of(self, nodes: Sequence[int]) -> Ints:
        return np.concatenate([np.arange(self._spans[n].start, self._spans[n].stop) for n in nodes])
