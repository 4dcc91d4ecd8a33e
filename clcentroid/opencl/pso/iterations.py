"""Taking searches through their iterations: in stages, or each by one work-item if it is small.

On a GPU, hopeless particles are dropped between stages (kernels/pso/pruning.cl). A CPU drops them
as it goes, and needs just one stage. A launch stays short. A task is the work of one group.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from clcentroid.arrays import Ints, members
from clcentroid.opencl.pso.batch import STATE_BYTES, Batch, SearchTables, state_floats
from clcentroid.opencl.pso.problem import Search, SearchResult, SwarmSettings
from clcentroid.opencl.pso.rows import DeviceRows, Shard
from clcentroid.opencl.runtime.bindings import cl
from clcentroid.opencl.runtime.context import Context
from clcentroid.opencl.runtime.plans import BLOCK

_STAGE_ENDS = [1 / 128, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 5 / 8, 3 / 4, 7 / 8]
_STAGE_TILES = 16  # packing a particle costs about as much as scoring it on three tiles
_VECTOR_TASK_PRODUCTS = 1 << 23  # long enough to hide a task's set-up, short enough to share out
_TASKS_PER_CORE = 8

Stage = list[tuple[Shard, range]]  # for each launch, its rows and the tasks that it takes

_MOVING_ROWS = 20  # moving a particle takes about as long as scoring it on so many rows
_STAGED_COST = 1.5  # of the same work, if each phase of an iteration is a launch


def stages(batch: Batch, edges: Sequence[float]) -> tuple[Ints, list[Stage]]:
    """Rows of Task (layout.cl), and the stages that they make up."""
    plan, particles = batch.context.plan, _task_particles(batch)
    if plan.shape == "vector":
        task_tiles = np.maximum(_VECTOR_TASK_PRODUCTS // (batch.tile_products * particles), 1)
    else:
        task_tiles = np.full(len(batch), plan.tile_particles * plan.group // particles)

    tables, result, first = [], [], 0
    counts = batch.rows.tile_counts[batch.row_sets]
    for starts, stops in pairwise(np.ceil(edge * counts).astype(np.int64) for edge in edges):
        stage: Stage = []
        for shard in batch.rows.shards:
            tasks = _tasks(batch, shard, starts, stops, task_tiles)
            work = tasks[:, -1] * batch.tile_products[tasks[:, 0]] * particles
            cuts = np.flatnonzero(np.diff(work.cumsum() // plan.launch_products, prepend=-1))
            bounds = (first + np.append(cuts, len(tasks))).tolist()
            stage += [(shard, range(start, stop)) for start, stop in pairwise(bounds)]
            tables.append(tasks)
            first += len(tasks)
        result.append(stage)
    return np.concatenate(tables), result


def stage_edges(batch: Batch) -> list[float]:
    """From 0 to 1: the shares of the rows at which one stage gives way to the next."""
    counts, ends = batch.rows.tile_counts[batch.row_sets], [0.0]
    if batch.settings.shortcuts and batch.context.plan.shape == "group":
        least = max(
            batch.context.plan.stage_products / batch.products, _STAGE_TILES / counts.mean()
        )
        for end in _STAGE_ENDS:
            if min(end - ends[-1], 1 - end) >= least:
                ends.append(end)
    return [*ends, 1]


def _task_particles(batch: Batch) -> int:
    """On a CPU, few enough to give every core several tasks."""
    plan, units = batch.context.plan, batch.context.units
    blocks = max(len(batch) * batch.slots // (BLOCK * _TASKS_PER_CORE * units), 1)
    return (
        plan.task_particles if plan.shape == "group" else min(blocks * BLOCK, plan.task_particles)
    )


def _tasks(batch: Batch, shard: Shard, starts: Ints, stops: Ints, task_tiles: Ints) -> Ints:
    """Every run of a swarm's tiles that the shard holds, with every run of its slots."""
    sets, task_particles = batch.row_sets, _task_particles(batch)
    starts, stops = (
        np.clip(edge, shard.starts[sets], shard.stops[sets]) - shard.starts[sets]
        for edge in (starts, stops)
    )
    tile_runs = -((starts - stops) // task_tiles)
    swarms, numbers = members(tile_runs * -(-batch.slots // task_particles))
    slot_run, tile_run = np.divmod(numbers, tile_runs[swarms])
    tiles, sets = starts[swarms] + tile_run * task_tiles[swarms], sets[swarms]
    return np.column_stack([
        swarms,
        slot_run * task_particles,
        shard.first_points[sets] + tiles * batch.rows.tile_points[sets],
        shard.first_tiles[sets] + tiles,
        np.minimum(task_tiles[swarms], stops[swarms] - tiles),
    ])  # fmt: skip


class StagedIteration:
    """A launch for each phase, with the rows in stages and tasks that any device can share out."""

    def __init__(self, batch: Batch, edges: Sequence[float] = ()) -> None:
        self._context = context = batch.context
        self._is_long = batch.products > context.plan.launch_products
        tasks, self._stages = stages(batch, edges or stage_edges(batch))
        self.errors, neighbours = batch.per_slot(0), batch.per_slot(0)
        self._packs = context.plan.shape == "group"
        pruning: tuple[cl.Buffer | int, ...] = batch.best_errors, _task_particles(batch)
        if self._packs:
            listed = batch.per_slot(0), context.allocate(len(batch), np.uint32)
            packed = batch.state() if len(self._stages) > 1 else context.allocate(1, np.float32)
            pruning = packed, *listed
            self._list = batch.by_swarms("list_active", self.errors, batch.best_errors, *listed)
            self._pack = batch.by_centroids(
                "pack_coefficients", *listed, batch.coefficients, packed
            )

        self.move = batch.by_centroids(
            "move", batch.parameters, batch.position, batch.velocity, batch.best, neighbours
        )
        self.compute_coefficients = batch.by_centroids(
            "compute_coefficients", batch.rows.centres, batch.position, batch.coefficients
        )
        self._count_errors = context.launcher(
            "pso.count_errors",
            0,
            batch.slots,
            batch.table(*tasks.T),
            batch.swarms,
            batch.class_starts,
            batch.coefficients,
            self.errors,
            *pruning,
        )
        self.update_bests = batch.by_swarms(
            "update_bests",
            batch.ring_size,
            batch.swarms,
            batch.position,
            batch.best,
            self.errors,
            batch.best_errors,
            neighbours,
        )

    def __call__(self, step: int) -> cl.Event:
        if step:
            self.move(step)
        self.compute_coefficients()
        self.count_errors()
        return self.update_bests()

    def count_errors(self) -> None:
        """Leaves in `errors` each particle's count, or enough of it to rule the particle out."""
        earlier = None
        for number, launches in enumerate(self._stages):
            if number and self._packs:
                self._list()
                self._pack()
            stage = (number,) if self._packs else ()
            for shard, tasks in launches:
                items = len(tasks) * self._context.plan.group
                event = self._count_errors(*shard.buffers, tasks.start, *stage, items=items)
                if earlier is not None and self._is_long:
                    earlier.wait()  # Ctrl-C must wait for all that is queued
                earlier = event


def whole_launches(
    context: Context, rows: DeviceRows, settings: SwarmSettings, searches: Sequence[Search]
) -> list[Ints]:
    """For each launch, the searches that it takes, longest first. Others must go in stages."""
    plan, units = context.plan, context.units
    if not (settings.shortcuts and len(rows.shards) == 1):
        return []
    tiles = rows.tile_counts[[search.row_set for search in searches]]
    floats = np.array([state_floats(search, plan.slots(settings.particles)) for search in searches])
    work = floats * (tiles * plan.tile_rows + _MOVING_ROWS * 1.0)  # of an iteration
    (small,) = np.nonzero(
        (tiles * plan.tile_rows <= plan.whole_search_rows)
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
        numbers,
        0 * numbers,
        shard.first_points[sets],
        shard.first_tiles[sets],
        rows.tile_counts[sets],
    )
    items, floats = min(len(searches), context.units), max(tables.sizes)
    launch = context.launcher(
        "pso.search",
        items,
        settings.particles,
        tables.slots,
        tables.ring_size,
        tables.parameters,
        settings.iterations,
        len(searches),
        floats,
        tasks,
        tables.swarms,
        tables.class_starts,
        tables.starts,
        rows.centres,
        *shard.buffers,
        context.allocate(items * floats * STATE_BYTES, np.uint8),
        context.allocate(items * 2 * tables.slots, np.uint32),
        context.upload(np.zeros(1, np.uint32)),
        *tables.result_buffers,
    )
    launch()
    return tables.results()
