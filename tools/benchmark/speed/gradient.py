"""The rate of the gradient kernels on random data in the shape of letter's training rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from clcentroid import Instances
from clcentroid.models.cooperative.training.folds import Folds, Task
from clcentroid.models.cooperative.training.options import Clock, Options
from clcentroid.models.cooperative.training.recipes import EFFORTS, RESTRICTED
from clcentroid.models.cooperative.training.targets import Targets
from clcentroid.opencl.gradient.problem import Fit
from clcentroid.opencl.gradient.training import train
from clcentroid.opencl.runtime.selection import open_device
from tools.benchmark.common import Setup, print_header, print_row, seconds
from tools.benchmark.speed.kernel import ROUNDS, numpy_rate

ROWS, ATTRIBUTES, VALUES, CLASSES = 13_200, 16, 16, 26
STEPS = 500


def run(setup: Setup) -> None:
    context = open_device(setup.device, "gradient")
    random = np.random.default_rng(0)
    points = random.integers(VALUES, size=(ROWS, ATTRIBUTES)) * 1.0
    data = Instances.from_arrays(points, random.integers(CLASSES, size=ROWS))
    targets = Targets.of_classes(data.classes, data.weights)
    options = Options(EFFORTS["normal"], "full", 1, 0, 1000, Clock(), 1, setup.device)
    fold = Folds(Task(data, lambda _: targets, options), 1).whole
    count = context.device.handle.max_compute_units
    print(f"{context.device}; {count} fits side by side; medians of {ROUNDS} alternating rounds.\n")
    print_header("Prototypes", "GFLOP/s", "NumPy's matrix product", "share")
    for prototypes in 104, 416, 1000:
        fit = fold.fit(replace(RESTRICTED[0], prototypes=prototypes), STEPS)
        work, operations = partial(train, context, [fit] * count), count * _operations(fit)
        rates = np.array(
            [[operations / seconds(work, repeats=2), numpy_rate()] for _ in range(ROUNDS)]
        )
        share = np.median(rates[:, 0] / rates[:, 1])
        print_row(prototypes, *(f"{r / 1e9:.0f}" for r in np.median(rates, axis=0)), f"{share:.0%}")


def _operations(fit: Fit) -> int:
    """Only those for each coordinate. Of a prototype: a subtraction and a multiply-add for its
    distance, and a multiply-add for each of two gradients. Of a curve: two multiply-adds each way.
    """
    per_row = 7 * fit.start.prototypes.size + 8 * fit.rows.curves * fit.start.table.shape[1]
    return int(per_row * fit.order.shape[1] * fit.steps)
