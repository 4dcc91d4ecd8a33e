"""A small search whose result is known. The tests derive it from a NumPy reference."""

import numpy as np

from clcentroid.opencl.pso.iterations import Batch, StagedIteration
from clcentroid.opencl.pso.problem import RowSet, Search, SwarmSettings
from clcentroid.opencl.pso.rows import DeviceRows
from clcentroid.opencl.runtime.context import Context
from clcentroid.opencl.runtime.families import expect

_POINTS = (np.arange(1, 102)[:, None] * [37, 59] % 101 / 101).astype(np.float32)
ROWS = RowSet(_POINTS, (_POINTS[:, 1] > _POINTS[:, 0] ** 2) * 1, np.resize([1.0, 2.0, 3.0], 101))
SETTINGS = SwarmSettings(70, 6, True, 0.75, 1.5, 1.25, -1, 1, 0, 1)
SEARCH = Search(0, np.array([0, 1, 1]), np.full((3, 2), np.nan, np.float32), 0x0123456789ABCDEF)
TOLERANCE = 1e-5  # no row is so near a boundary that rounding changes the course of the search


def verify(context: Context) -> bool:
    context.prepare("pso")
    batch = Batch(context, DeviceRows(context, [ROWS], SETTINGS.shortcuts), SETTINGS, [SEARCH])
    iterate = StagedIteration(batch, [0, 0.5, 1])
    for step in range(SETTINGS.iterations):
        iterate(step)
    results = iterate.global_bests()
    if context.plan.whole_search_rows:
        results += Batch(context, batch.rows, SETTINGS, [SEARCH]).search_whole()
    exact = [expect("pso", map(np.asarray, found), TOLERANCE) for found in results]
    return all(exact)
