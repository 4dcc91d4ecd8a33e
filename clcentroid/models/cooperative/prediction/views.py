"""Curves, and the views whose prototypes turn them into a score for each class."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats, Ints, members, offsets
from clcentroid.data.table.instances import Instances
from clcentroid.models.cooperative.encoding.inputs import (
    Input,
    Positions,
    SparseInputs,
    input_arrays,
    positions_of,
    slot_starts,
    stored_inputs,
    stored_sparse_inputs,
)
from clcentroid.scoring.state import State

_CELLS_AT_ONCE = 1 << 17  # few enough to stay in the cache
_ROWS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class View:
    """A space of its own. Its arrays have a column for each row."""

    FARTHEST: ClassVar[float] = 256.0  # as in kernels/gradient/forward.cl

    prototypes: Floats  # prototypes × rank
    classes: Ints  # of each prototype: sorted, and every class at least once
    gain: float

    @property
    def rank(self) -> int:
        return int(self.prototypes.shape[1])

    def distances(self, points: Floats) -> Floats:
        """Squared."""
        distances: Floats = self._slopes @ points
        distances += (self._slopes**2).sum(axis=1, keepdims=True) / 4
        distances += np.einsum("ir,ir->r", points, points)
        return distances

    def closeness(self, points: Floats) -> Floats:
        closeness = self.distances(points)
        closeness += 8
        np.divide(8, np.minimum(closeness, 8 * self.FARTHEST, out=closeness), out=closeness)
        for _ in range(3):
            closeness *= closeness
        return closeness

    def scores(self, points: Floats) -> Floats:
        scores: Floats = self.gain * np.log(self.members @ self.closeness(points))
        return scores

    def nearest(self, points: Floats, classes: Ints | None = None) -> tuple[Ints, Floats]:
        """Each row's nearest prototype, or that of a given class, and the squared distance."""
        distances = self.distances(points)
        if classes is not None:
            distances[self.classes[:, None] != classes] = np.inf
        return distances.argmin(axis=0), distances.min(axis=0).clip(min=0)

    @cached_property
    def _slopes(self) -> Floats:
        return -2 * self.prototypes.astype(np.float64)

    @cached_property
    def members(self) -> Floats:
        """Classes × prototypes: 1 for a class's own."""
        marks: Floats = np.equal.outer(np.arange(self.classes[-1] + 1), self.classes) * 1.0
        return marks


@dataclass(frozen=True)
class Model:
    inputs: list[Input]
    table: Floats  # slots × (the views' coordinates, then the classes of an additive term)
    views: list[View]
    biases: Floats  # of each class
    sparse: SparseInputs | None = None  # whose slots follow those of `inputs`

    @cached_property
    def starts(self) -> Ints:
        return slot_starts(self.inputs)

    @property
    def classes(self) -> Ints:
        """Of each prototype, view after view."""
        return np.concatenate([view.classes for view in self.views])

    @property
    def firsts(self) -> Ints:
        """The number of each view's first prototype."""
        return offsets([len(view.classes) for view in self.views])

    @property
    def view_numbers(self) -> Ints:
        return members(np.array([len(view.classes) for view in self.views]))[0]

    def only(self, kept: Ints) -> "Model":
        """With these prototypes, in this order within each view."""
        views = []
        for number, (view, first) in enumerate(zip(self.views, self.firsts, strict=True)):
            own = kept[self.view_numbers[kept] == number] - first
            views.append(View(view.prototypes[own], view.classes[own], view.gain))
        return replace(self, views=views)

    def positions(self, data: Instances) -> Iterator[Positions]:
        """For one block of rows after another."""
        for first in range(0, max(len(data), 1), _ROWS_AT_ONCE):
            yield positions_of(self.inputs, self.sparse, data[first : first + _ROWS_AT_ONCE])

    def points(self, positions: Positions) -> Iterator[Floats]:
        """The table's columns × rows, for one block of rows after another."""
        widest = max(len(self.inputs), *(len(view.classes) for view in self.views))
        step = max(_CELLS_AT_ONCE // widest, 64)
        for first in range(0, max(len(positions), 1), step):
            design = positions[first : first + step].design(self.starts)
            yield np.ascontiguousarray((design @ self._table).T)

    def by_view(self, points: Floats) -> Iterator[tuple[View, Floats]]:
        for view, first in zip(self.views, offsets([v.rank for v in self.views]), strict=True):
            yield view, points[first : first + view.rank]

    def scores_at(self, points: Floats) -> Floats:
        """Classes × rows."""
        additive = points[sum(view.rank for view in self.views) :]
        scores: Floats = sum(
            (view.scores(own) for view, own in self.by_view(points)), self.biases[:, None]
        )
        return scores + additive if len(additive) else scores

    def scores(self, positions: Positions) -> Floats:
        return np.hstack([self.scores_at(points) for points in self.points(positions)])

    def scores_of(self, data: Instances) -> Floats:
        return np.hstack([self.scores(positions) for positions in self.positions(data)])

    def arrays(self) -> dict[str, NDArray[Any]]:
        sparse = self.sparse.arrays() if self.sparse else {}
        return {
            **input_arrays(self.inputs),
            **sparse,
            "table": self.table,
            "views": np.array([view.prototypes.shape for view in self.views], np.int32),
            "gains": np.array([view.gain for view in self.views]),
            "prototypes": np.concatenate([view.prototypes for view in self.views], axis=None),
            "classes": self.classes.astype(np.int32),
            "biases": self.biases,
        }

    @cached_property
    def _table(self) -> Floats:
        return self.table.astype(np.float64)


def stored_model(state: State, header: Instances, class_count: int) -> Model:
    inputs, sparse = stored_inputs(state, header), stored_sparse_inputs(state, header)
    slots = int(slot_starts(inputs)[-1]) + (len(sparse.attributes) if sparse else 0)
    sizes, ranks = state.indices("views", None, 2, least=1, below=2**20).astype(np.int64).T
    table = state.numbers("table", slots, None)
    classes = state.indices("classes", int(sizes.sum()), below=class_count)
    parts = zip(
        np.split(state.numbers("prototypes", int(sizes @ ranks)), (sizes * ranks).cumsum()[:-1]),
        np.split(classes, sizes.cumsum()[:-1]),
        state.numbers("gains", len(sizes)).tolist(),
        strict=True,
    )
    views = [View(flat.reshape(len(own), -1), own, gain) for flat, own, gain in parts]
    if table.shape[1] - ranks.sum() not in (0, class_count):
        raise ValueError("the table does not fit the views")
    for view in views:
        if (np.diff(view.classes) < 0).any() or len(np.unique(view.classes)) < class_count:
            raise ValueError("the prototypes' classes are not in order")
    return Model(inputs, table, views, state.numbers("biases", class_count), sparse)
