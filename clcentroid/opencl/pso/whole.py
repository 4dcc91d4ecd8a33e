"""Small searches, each made by one work-item from start to end: kernels/pso/whole_search.cl."""

from collections.abc import Sequence

import numpy as np

from clcentroid.arrays import Ints
from clcentroid.opencl.pso.batch import STATE_BYTES, SearchTables, state_floats
from clcentroid.opencl.pso.problem import Search, SearchResult, SwarmSettings
from clcentroid.opencl.pso.rows import DeviceRows
from clcentroid.opencl.runtime.context import Context

_MOVING_ROWS = 50  # moving a particle takes about as long as scoring it on so many rows
_STAGED_COST = 1.5  # of the same work, if each phase of an iteration is a launch


def whole_launches(
    context: Context, rows: DeviceRows, settings: SwarmSettings, searches: Sequence[Search]
) -> list[Ints]:
    """For each launch, the searches that it takes, longest first. Others must go in stages."""
    plan, units = context.plan, context.device.handle.max_compute_units
    if not (settings.shortcuts and len(rows.shards) == 1):
        return []
    tiles = rows.tile_counts[[search.row_set for search in searches]]
    floats = np.array([state_floats(search, plan.slots(settings.particles)) for search in searches])
    work = floats * (tiles * plan.tile_rows + _MOVING_ROWS * 1.0)  # of an iteration
    (small,) = np.nonzero(
        (tiles <= plan.whole_search_tiles)
        & (STATE_BYTES * floats <= min(plan.batch_bytes, context.largest_buffer // units))
        & (work * settings.iterations <= plan.launch_products)
    )
    # A search that would keep the other cores waiting is better shared among them all.
    fair_share = _STAGED_COST * work[small].sum() / units + plan.stage_products
    small = small[work[small] <= fair_share]
    small = small[np.argsort(-work[small], kind="stable")]
    launches = work[small].cumsum() * settings.iterations // (units * plan.launch_products)
    return np.split(small, np.flatnonzero(np.diff(launches)) + 1) if len(small) else []


def search_whole(
    context: Context, rows: DeviceRows, settings: SwarmSettings, searches: Sequence[Search]
) -> list[SearchResult]:
    tables, (shard,) = SearchTables(context, rows, settings, searches), rows.shards
    sets, numbers = tables.row_sets, np.arange(len(searches))
    tasks = tables.table(  # the fields of Task in layout.cl
        *(numbers, 0 * numbers, shard.first_points[sets], shard.first_tiles[sets]),
        rows.tile_counts[sets],
    )
    items, floats = min(len(searches), context.device.handle.max_compute_units), max(tables.sizes)
    launch = context.launcher(
        "pso.search",
        items,
        *(settings.particles, tables.slots, tables.ring_size, tables.parameters),
        *(settings.iterations, len(searches), floats, tasks, tables.swarms, tables.class_starts),
        *(tables.starts, rows.centres, *shard.buffers),
        context.allocate(items * floats * STATE_BYTES, np.uint8),
        context.allocate(items * 2 * tables.slots, np.uint32),
        context.upload(np.zeros(1, np.uint32)),
        *tables.result_buffers,
    )
    launch()
    return tables.results()
