"""A small fit whose result is known, from drivers on which the kernels' tests pass."""

import numpy as np

from clcentroid.device.gradient.descent import descend
from clcentroid.device.gradient.local_swarms import run_local_swarms
from clcentroid.device.gradient.mapped_rows import Assessment, MappedRows
from clcentroid.device.pso.problem import Descent, Layout
from clcentroid.device.runtime.context import Context
from clcentroid.device.runtime.families import expect
from clcentroid.errors import ClcentroidError

DIGEST = "81dd49fe1a623418"


def verify(context: Context) -> None:
    context.prepare("gradient")
    numbers = context.upload(np.array([1 + 2.0**-12, -(1 + 2.0**-11)], np.float32))
    context.launcher("gradient.probe_fusing", 1, numbers)()
    if context.download(numbers, np.float32)[0]:
        raise ClcentroidError("it fuses a * b + c where that is forbidden, which changes models")

    points = (np.arange(1, 20)[:, None] * [37, 59, 71] % 101 / 101).astype(np.float32)
    rows = MappedRows(context, points, np.arange(19) % 3)
    scales = np.tile(np.array([1, 0], np.float32), (3, 1))
    layout = Layout(points[8:12], np.array([0, 1, 2, 2]), points[4:7, :2], scales)
    order, noise = np.resize(np.arange(19), (3, 16)), np.full(3, 0.25)
    descent = Descent(order, noise, (0.01, 0.01, 0.01), (0.01, 0.02), points[:3, :2], seed=3)
    now = Assessment(rows, descend(rows, layout, descent, lambda: False))
    moved = run_local_swarms(now, np.arange(4), np.ones(19), None, 2, seed=7)
    expect(DIGEST, [*moved, now.own_shares])
