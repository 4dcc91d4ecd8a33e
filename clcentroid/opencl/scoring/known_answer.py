"""A small model whose scores are known. The tests compare the kernel with NumPy's scores."""

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.opencl.runtime.context import Context
from clcentroid.opencl.runtime.families import expect
from clcentroid.opencl.scoring.problem import CURVE, INTERVALS, LABELS, Input, Scorer, View
from clcentroid.opencl.scoring.scores import scores

TOLERANCE = 1e-9  # far less than scores are rounded by


def verify(context: Context) -> bool:
    nothing = np.empty(0)
    inputs = [
        Input(CURVE, 0, 4, np.array([-0.4, 0, 0.125, 0.3]), nothing),
        Input(INTERVALS, 0, 2, np.array([-0.25, 0.25]), np.array([0, 0.75, 0.5, 1])),
        Input(LABELS, 1, 2, nothing, np.array([1, 0, -1.0])),
    ]
    views = [
        View(_numbers(3, 4), np.array([0, 1, 1]), 0.75),
        View(_numbers(2, 12), np.array([0, 1]), 1.25),
    ]
    scorer = Scorer(inputs, _numbers(8, 18), views, _numbers(2))
    columns = [np.append(_numbers(18) / 1.1, np.nan), np.arange(19) % 3 - 1]
    return expect("scoring", [scores(context, scorer, columns)], TOLERANCE)


def _numbers(*shape: int) -> Floats:
    return (np.arange(np.prod(shape)) * 37 % 64 / 64 - 0.5).reshape(shape)
