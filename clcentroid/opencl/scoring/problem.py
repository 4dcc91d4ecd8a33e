"""A trained model, as kernels/scoring/scores.cl reads it. Plain arrays; no OpenCL."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats, Ints, offsets

CURVE, INTERVALS, LABELS = range(3)
STRIP = 16  # columns of the table that are summed together


class Input(NamedTuple):
    """Turns one column's value into a position among its slots."""

    kind: int
    column: int
    slots: int
    bounds: Floats  # a curve's knots, at least two, or the edges between intervals
    places: Floats  # of each interval or label and then of a missing value; below 0 for none


class View(NamedTuple):
    prototypes: Floats  # prototypes × rank
    classes: Ints  # of each prototype: sorted, and every class at least once
    gain: float


class Scorer:
    """`table` is slots × (each view's coordinates, then the classes if there is an additive term).

    Its numbers must fit float32.
    """

    def __init__(
        self, inputs: Sequence[Input], table: Floats, views: Sequence[View], biases: Floats
    ) -> None:
        ranks = [view.prototypes.shape[1] for view in views]
        strips = _in_strips(table)
        self.inputs, self.width, self.classes = len(inputs), STRIP * len(strips), len(biases)
        additive_column = sum(ranks) if table.shape[1] > sum(ranks) else 0
        self.sizes = len(inputs), len(table), len(strips), len(views), len(biases), additive_column
        self.arrays: tuple[NDArray[Any], ...] = (
            _input_structs(inputs),
            _joined([one.bounds / 2 if one.kind == CURVE else one.bounds for one in inputs]),
            _joined([one.places for one in inputs]),
            strips,
            np.array(ranks, np.uint32),
            np.array([view.gain for view in views], np.float64),
            np.array([np.bincount(view.classes) for view in views], np.uint32),
            _joined([_coefficients(view.prototypes.astype(np.float64)) for view in views]),
            biases.astype(np.float64),
        )
        # The multiply-adds of one row.
        self.products = 2 * self.inputs * self.width + sum(v.prototypes.size for v in views)


def _input_structs(inputs: Sequence[Input]) -> NDArray[np.uint32]:
    kinds, columns, slots, bounds, places = np.array(
        [(one.kind, one.column, one.slots, len(one.bounds), len(one.places)) for one in inputs]
    ).T
    fields = kinds, columns, offsets(slots), offsets(bounds), bounds, offsets(places), places
    return np.column_stack(fields).astype(np.uint32)


def _in_strips(table: Floats) -> NDArray[np.float32]:
    padded = np.pad(table.astype(np.float32), [(0, 2), (0, -table.shape[1] % STRIP)])
    return np.ascontiguousarray(padded.reshape(len(padded), -1, STRIP).swapaxes(0, 1))


def _coefficients(prototypes: Floats) -> Floats:
    return np.column_stack([(prototypes**2).sum(axis=1) + 8, -2 * prototypes])


def _joined(arrays: Sequence[Floats]) -> Floats:
    return np.concatenate([*arrays, [0]], axis=None, dtype=np.float64)  # no buffer may be empty
