"""Cutting one iteration's fitness work into stages of rows, launches and tasks.

Between stages, hopeless particles are dropped (kernels/contenders.cl). A launch stays short. A
task is the work of one group.
"""

from itertools import pairwise

import numpy as np

from clcentroid.arrays import Ints, members
from clcentroid.device.plans import BLOCK, Plan

_STAGE_ENDS = [1 / 128, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 5 / 8, 3 / 4, 7 / 8]
_STAGE_TILES = 16  # packing a particle costs about as much as scoring it on three tiles
_VECTOR_TASK_PRODUCTS = 1 << 20  # long enough to hide a task's set-up, short enough to share out


def stages(
    plan: Plan, slots: int, tile_counts: Ints, tile_products: Ints, shortcuts: bool
) -> tuple[Ints, list[list[range]]]:
    """Rows of Task (layout.cl), and for each stage the range of them that each launch takes."""
    ends = [0.0]
    if shortcuts:
        products = tile_products @ tile_counts * slots
        least = max(plan.stage_products / products, _STAGE_TILES / tile_counts.mean())
        for end in _STAGE_ENDS:
            if min(end - ends[-1], 1 - end) >= least:
                ends.append(end)
    edges = [np.ceil(end * tile_counts).astype(np.int64) for end in [*ends, 1]]

    tables, launches, first = [], [], 0
    for starts, stops in pairwise(edges):
        tasks = _tasks(plan, slots, starts, stops, tile_products)
        work = (tasks[:, 3] - tasks[:, 2]) * tile_products[tasks[:, 0]] * plan.task_particles
        cuts = np.flatnonzero(np.diff(work.cumsum() // plan.launch_products, prepend=-1))
        bounds = (first + np.append(cuts, len(tasks))).tolist()
        tables.append(tasks)
        launches.append([range(start, stop) for start, stop in pairwise(bounds)])
        first += len(tasks)
    return np.concatenate(tables), launches


def _tasks(plan: Plan, slots: int, starts: Ints, stops: Ints, tile_products: Ints) -> Ints:
    """Every run of a swarm's tiles with every run of its slots."""
    if plan.shape == "vector":
        task_tiles = np.maximum(_VECTOR_TASK_PRODUCTS // (tile_products * BLOCK), 1)
    else:
        task_tiles = np.full_like(starts, 4 * plan.group // plan.task_particles)
    slot_runs = slots // plan.task_particles
    swarms, numbers = members(-((starts - stops) // task_tiles) * slot_runs)
    first_tiles = starts[swarms] + numbers // slot_runs * task_tiles[swarms]
    end_tiles = np.minimum(first_tiles + task_tiles[swarms], stops[swarms])
    return np.column_stack(
        [swarms, numbers % slot_runs * plan.task_particles, first_tiles, end_tiles]
    )
