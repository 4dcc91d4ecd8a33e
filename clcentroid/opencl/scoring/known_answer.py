"""A small model whose scores are known. The tests compare the kernel with NumPy's scores."""

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.opencl.runtime.context import Context
from clcentroid.opencl.runtime.families import expect
from clcentroid.opencl.scoring.scores import (
    CURVE,
    INTERVALS,
    LABELS,
    Buffers,
    coefficients,
    in_strips,
    scores,
)

TOLERANCE = 1e-9  # far less than scores are rounded by


def verify(context: Context) -> bool:
    inputs = [[CURVE, 0, 0, 0, 4, 0, 0], [INTERVALS, 0, 4, 4, 2, 0, 4], [LABELS, 1, 6, 6, 0, 4, 3]]
    model = Buffers(
        inputs=np.array(inputs, np.uint32),
        bounds=np.array([-0.2, 0, 0.0625, 0.15, -0.25, 0.25]),
        places=np.array([0, 0.75, 0.5, 1, 1, 0, -1]),
        table=in_strips(_numbers(8, 18)),
        ranks=np.array([4, 12], np.uint32),
        gains=np.array([0.75, 1.25]),
        class_sizes=np.array([[1, 2], [1, 1]], np.uint32),
        prototypes=coefficients([_numbers(3, 4), _numbers(2, 12)]),
        biases=_numbers(2),
    )
    columns = [np.append(_numbers(18) / 1.1, np.nan), np.arange(19) % 3 - 1]
    return expect("scoring", [scores(context, model, True, columns)], TOLERANCE)


def _numbers(*shape: int) -> Floats:
    return (np.arange(np.prod(shape)) * 37 % 64 / 64 - 0.5).reshape(shape)
