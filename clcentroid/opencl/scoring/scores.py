"""Scoring rows with a trained model: the door to the engine."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats
from clcentroid.opencl.runtime.context import Context
from clcentroid.opencl.scoring.problem import Scorer

_BLOCK_CELLS = 1 << 20  # values and scores on the device at once
_SCRATCH_CELLS = 1 << 23  # in each of the buffers that the work-items keep to themselves
_GROUPS_PER_UNIT = 8  # enough to share the rows out evenly
_DOUBLE_COST = 8  # a GPU takes about so much longer over a product of doubles, or longer still


def scores(context: Context, scorer: Scorer, columns: Sequence[NDArray[Any]]) -> Floats:
    """Classes × rows. A column has numbers, NaN if missing, or labels' indices, -1 if missing."""
    rows = len(columns[0])
    result = np.empty((scorer.classes, rows))
    with context.in_use():
        context.prepare("scoring")
        plan = context.plan
        most_rows = min(
            _BLOCK_CELLS // (len(columns) + scorer.classes),
            plan.launch_products // (_DOUBLE_COST * scorer.products),
        )
        step = max(most_rows // plan.lanes, 1) * plan.lanes
        group_rows = plan.group * plan.lanes
        groups = min(
            -(-min(rows, step) // group_rows),
            _GROUPS_PER_UNIT * context.device.handle.max_compute_units,
            max(_SCRATCH_CELLS // (group_rows * max(scorer.inputs, scorer.width)), 1),
        )
        scratch = [
            context.allocate(groups * group_rows * lines, np.float64)
            for lines in (scorer.inputs, scorer.inputs, scorer.width)
        ]
        launch = context.launcher(
            "scoring.score_values",
            groups * plan.group,
            *(*scorer.sizes, *map(context.upload, scorer.arrays), *scratch),
        )
        for first in range(0, rows, step):
            count = min(step, rows - first)
            tiles = -(-count // plan.lanes)
            values = np.empty((len(columns), tiles * plan.lanes))
            values[:, count:] = 0
            for line, column in zip(values, columns, strict=True):
                line[:count] = column[first : first + count]
            given = context.upload(values)
            found = context.allocate(scorer.classes * values.shape[1], np.float64)
            launch(tiles, given, found)
            block = context.download(found, np.float64).reshape(scorer.classes, -1)
            result[:, first : first + count] = block[:, :count]
    return result
