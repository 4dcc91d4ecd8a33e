"""Scoring rows with a trained model: the door to the engine."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats

if TYPE_CHECKING:
    from clcentroid.opencl.runtime.context import Context

CURVE, INTERVALS, LABELS = range(3)
STRIP = 16  # columns of the table that are summed together

_BLOCK_CELLS = 1 << 20  # values and scores on the device at once
_SCRATCH_CELLS = 1 << 23  # in each of the buffers that the work-items keep to themselves
_GROUPS_PER_UNIT = 8  # enough to share the rows out evenly
_DOUBLE_COST = 8  # a GPU takes about so much longer over a product of doubles, or longer still


class Buffers(NamedTuple):
    """A model's numbers, in the order and layout of the arguments of kernels/scoring/scores.cl."""

    inputs: NDArray[np.uint32]
    bounds: Floats
    places: Floats
    table: NDArray[np.float32]
    ranks: NDArray[np.uint32]
    gains: Floats
    class_sizes: NDArray[np.uint32]
    prototypes: Floats
    biases: Floats


def in_strips(table: Floats) -> NDArray[np.float32]:
    padded = np.pad(table.astype(np.float32), [(0, 2), (0, -table.shape[1] % STRIP)])
    return np.ascontiguousarray(padded.reshape(len(padded), -1, STRIP).swapaxes(0, 1))


def coefficients(views: Sequence[Floats]) -> Floats:
    """Of each view's prototypes."""
    exact = (prototypes.astype(np.float64) for prototypes in views)
    lines = (np.c_[(own**2).sum(axis=1) + 8, -2 * own] for own in exact)
    return np.concatenate([[], *lines], axis=None)


def products(model: Buffers) -> int:
    """The multiply-adds of one row."""
    return 2 * len(model.inputs) * STRIP * len(model.table) + len(model.prototypes)


def scores(
    context: "Context", model: Buffers, is_additive: bool, columns: Sequence[NDArray[Any]]
) -> Floats:
    """Classes × rows. A column has numbers, NaN if missing, or labels' indices, -1 if missing."""
    rows, inputs, classes = len(columns[0]), len(model.inputs), len(model.biases)
    strips, slots, width = len(model.table), model.table.shape[1] - 2, STRIP * len(model.table)
    additive_column = int(model.ranks.sum()) if is_additive else width
    sizes = inputs, slots, strips, len(model.ranks), classes, additive_column
    result = np.empty((classes, rows))
    with context.in_use():
        context.prepare("scoring")
        plan = context.plan
        most_rows = min(
            _BLOCK_CELLS // (len(columns) + classes),
            plan.launch_products // (_DOUBLE_COST * products(model)),
        )
        step = max(most_rows // plan.lanes, 1) * plan.lanes
        group_rows = plan.group * plan.lanes
        groups = min(
            -(-min(rows, step) // group_rows),
            _GROUPS_PER_UNIT * context.units,
            max(_SCRATCH_CELLS // (group_rows * max(inputs, width)), 1),
        )
        scratch = [
            context.allocate(groups * group_rows * lines, np.float64)
            for lines in (inputs, inputs, width)
        ]
        filled = (own if own.size else np.zeros(1) for own in model)  # no buffer may be empty
        launch = context.launcher(
            "scoring.score_values",
            groups * plan.group,
            *sizes,
            *map(context.upload, filled),
            *scratch,
        )
        for first in range(0, rows, step):
            count = min(step, rows - first)
            tiles = -(-count // plan.lanes)
            values = np.empty((len(columns), tiles * plan.lanes))
            values[:, count:] = 0
            for line, column in zip(values, columns, strict=True):
                line[:count] = column[first : first + count]
            given = context.upload(values)
            found = context.allocate(classes * values.shape[1], np.float64)
            launch(tiles, given, found)
            block = context.download(found, np.float64).reshape(classes, -1)
            result[:, first : first + count] = block[:, :count]
    return result
