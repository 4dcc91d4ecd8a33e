"""Taking searches through their iterations: in stages, or each by one work-item if it is small.

On a GPU, hopeless particles are dropped between stages (kernels/pso/pruning.cl). A CPU drops them
as it goes, and needs just one stage. A launch stays short. A task is the work of one group.
"""

from collections.abc import Sequence
from dataclasses import fields
from itertools import pairwise
from typing import Any

import numpy as np

from clcentroid.arrays import Ints, members, offsets
from clcentroid.opencl.pso.problem import Search, SearchResult, SwarmSettings
from clcentroid.opencl.pso.rows import DeviceRows, Shard, concatenated
from clcentroid.opencl.runtime.bindings import cl
from clcentroid.opencl.runtime.context import Context, Launch
from clcentroid.opencl.runtime.plans import BLOCK

STATE_BYTES = 5 * 4  # per number: float32 in position, velocity, best, coefficients and one more

_PARAMETERS = [field.name for field in fields(SwarmSettings) if field.type is float]
_STAGE_ENDS = [1 / 128, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 5 / 8, 3 / 4, 7 / 8]
_STAGE_TILES = 16  # packing a particle costs about as much as scoring it on three tiles
_VECTOR_TASK_PRODUCTS = 1 << 23  # long enough to hide a task's set-up, short enough to share out
_TASKS_PER_CORE = 8
_NO_BEST = 2**32 - 1  # more errors than any particle can make


def state_floats(searches: Sequence[Search], slots: int) -> Ints:
    """Each search's share of each of the state buffers."""
    return np.array([slots * (search.start.size + len(search.start)) for search in searches])


class Batch:
    """Searches that run together, in the tables that kernels/pso/layout.cl describes."""

    def __init__(
        self,
        context: Context,
        rows: DeviceRows,
        settings: SwarmSettings,
        searches: Sequence[Search],
    ) -> None:
        self.context, self.rows, self.settings, self.searches = context, rows, settings, searches
        self.slots = context.plan.slots(settings.particles)
        self.ring_size = settings.particles if settings.ring else 0
        parameters = tuple(getattr(settings, name) for name in _PARAMETERS)
        self.parameters = np.void(parameters, [(name, np.float32) for name in _PARAMETERS])
        sets = [search.row_set for search in searches]
        self.first_tiles, self.tile_counts = offsets(rows.tile_counts)[sets], rows.tile_counts[sets]
        self.sizes = state_floats(searches, self.slots)
        self.centroids, attributes = np.array([search.start.shape for search in searches]).T
        self.tile_products = self.centroids * attributes * context.plan.tile_rows
        self.products = int(self.tile_products @ self.tile_counts) * self.slots

        class_starts = [np.append(0, np.bincount(search.classes).cumsum()) for search in searches]
        self.class_starts = self.table(concatenated(class_starts))
        self._first_values = offsets(self.centroids * attributes)
        self.swarms = self.table(  # the fields of Swarm in layout.cl
            [search.seed % 2**32 for search in searches],
            [search.seed >> 32 for search in searches],
            attributes,
            self.centroids,
            rows.first_centres[sets],
            offsets(self.sizes) // BLOCK,
            offsets([len(starts) for starts in class_starts]),
            self._first_values,
        )
        self.starts = context.upload(concatenated([search.start for search in searches]))
        self.found = context.allocate(self.starts.size // 4, np.float32)
        self.found_errors = context.allocate(len(self), np.uint32)

    def __len__(self) -> int:
        return len(self.searches)

    def table(self, *fields: Any) -> cl.Buffer:
        """An array of structs whose fields are all uint."""
        return self.context.upload(np.array(fields, np.uint32).T)

    def results(self) -> list[SearchResult]:
        values = np.split(self.context.download(self.found, np.float32), self._first_values[1:])
        counts = self.context.download(self.found_errors, np.uint32).tolist()
        return [
            SearchResult(flat.reshape(own.start.shape), count * self.rows.weight_units[own.row_set])
            for own, flat, count in zip(self.searches, values, counts, strict=True)
        ]

    def search_whole(self) -> list[SearchResult]:
        """In one launch, in which each compute unit takes one search after another."""
        context, (shard,), numbers = self.context, self.rows.shards, np.arange(len(self))
        points = self.rows.first_points[self.first_tiles]
        tasks = self.table(numbers, 0 * numbers, points, self.first_tiles, self.tile_counts)
        items, floats = min(len(self), context.units), int(self.sizes.max())
        swarm = self.settings.particles, self.slots, self.ring_size, self.parameters
        sizes = self.settings.iterations, len(self), floats
        tables = tasks, self.swarms, self.class_starts, self.starts, self.rows.centres
        state = context.allocate(items * floats * STATE_BYTES, np.uint8)
        errors, taken = context.allocate(items * 2 * self.slots, np.uint32), self.table([0])
        launch = context.launcher("pso.search", items, *swarm, *sizes, *tables, *shard.buffers)
        launch(state, errors, taken, self.found, self.found_errors)
        return self.results()


class StagedIteration:
    """A launch for each phase, with the rows in stages and tasks that any device can share out.

    `edges`, from 0 to 1, are the shares of the rows at which one stage gives way to the next.
    """

    def __init__(self, batch: Batch, edges: Sequence[float] = ()) -> None:
        self._batch, context, plan = batch, batch.context, batch.context.plan
        self._packs, self._task_particles = plan.shape == "group", plan.task_particles
        if not self._packs:  # few enough to give every core several tasks
            blocks = len(batch) * batch.slots // (BLOCK * _TASKS_PER_CORE * context.units)
            self._task_particles = min(max(blocks, 1) * BLOCK, plan.task_particles)
        tasks = self._lay_out_stages(edges or self._edges())

        floats = int(batch.sizes.sum())
        context.check_room(batch.rows.size + STATE_BYTES * floats)
        state = [context.allocate(floats, np.float32) for _ in range(4)]
        self.position, self.velocity, best, coefficients = state
        best_errors = self._per_slot((np.arange(batch.slots) < batch.settings.particles) * _NO_BEST)
        self.errors, neighbours = self._per_slot(0), self._per_slot(0)
        self._centroid_ids = batch.table(*members(batch.centroids))

        particles = batch.parameters, self.position, self.velocity, best
        self._by_centroids("initialise", *particles, batch.starts)()
        self.move = self._by_centroids("move", *particles, neighbours)
        self.compute_coefficients = self._by_centroids(
            "compute_coefficients", batch.rows.centres, self.position, coefficients
        )
        pruning: tuple[cl.Buffer | int, ...] = best_errors, self._task_particles
        if self._packs:
            listed = self._per_slot(0), context.allocate(len(batch), np.uint32)
            packed = context.allocate(floats if len(self._stages) > 1 else 1, np.float32)
            pruning = packed, *listed
            self._list = self._by_swarms("list_active", self.errors, best_errors, *listed)
            self._pack = self._by_centroids("pack_coefficients", *listed, coefficients, packed)
        tables = batch.table(*tasks.T), batch.swarms, batch.class_starts
        self._count_errors = context.launcher(
            "pso.count_errors", 0, batch.slots, *tables, coefficients, self.errors, *pruning
        )
        bests = self.position, best, self.errors, best_errors, neighbours
        self.update_bests = self._by_swarms("update_bests", batch.ring_size, batch.swarms, *bests)
        self._read = self._by_swarms("read_global_bests", batch.swarms, best, best_errors)

    def __call__(self, step: int) -> cl.Event:
        if step:
            self.move(step)
        self.compute_coefficients()
        self.count_errors()
        return self.update_bests()

    def count_errors(self) -> None:
        """Leaves in `errors` each particle's count, or enough of it to rule the particle out."""
        plan, earlier = self._batch.context.plan, None
        for number, launches in enumerate(self._stages):
            if number and self._packs:
                self._list()
                self._pack()
            stage = (number,) if self._packs else ()
            for shard, tasks in launches:
                items = len(tasks) * plan.group
                event = self._count_errors(*shard.buffers, tasks.start, *stage, items=items)
                if earlier is not None and self._batch.products > plan.launch_products:
                    earlier.wait()  # Ctrl-C must wait for all that is queued
                earlier = event

    def global_bests(self) -> list[SearchResult]:
        self._read(self._batch.found, self._batch.found_errors)
        return self._batch.results()

    def _edges(self) -> list[float]:
        batch, ends = self._batch, [0.0]
        least_work = batch.context.plan.stage_products / batch.products
        least = max(least_work, _STAGE_TILES / batch.tile_counts.mean())
        for end in _STAGE_ENDS if batch.settings.shortcuts and self._packs else ():
            if min(end - ends[-1], 1 - end) >= least:
                ends.append(end)
        return [*ends, 1]

    def _lay_out_stages(self, edges: Sequence[float]) -> Ints:
        """Gives all tasks, and notes for each launch of each stage its rows and its tasks."""
        batch, tables, first = self._batch, [], 0
        self._stages: list[list[tuple[Shard, range]]] = []
        tiles = batch.first_tiles + np.ceil(np.outer(edges, batch.tile_counts)).astype(np.int64)
        for span in pairwise(tiles):
            self._stages.append([])
            for shard in batch.rows.shards:
                tables.append(tasks := self._tasks(shard, *np.clip(span, shard.start, shard.stop)))
                work = tasks[:, -1] * batch.tile_products[tasks[:, 0]] * self._task_particles
                launches = work.cumsum() // batch.context.plan.launch_products
                cuts = first + np.append(np.flatnonzero(np.diff(launches, prepend=-1)), len(tasks))
                self._stages[-1] += [(shard, range(*cut)) for cut in pairwise(cuts.tolist())]
                first += len(tasks)
        return np.concatenate(tables)

    def _tasks(self, shard: Shard, starts: Ints, stops: Ints) -> Ints:
        """Rows of Task (layout.cl): every run of a swarm's tiles, with every run of its slots."""
        batch, plan, particles = self._batch, self._batch.context.plan, self._task_particles
        lengths = np.maximum(_VECTOR_TASK_PRODUCTS // (batch.tile_products * particles), 1)
        if self._packs:
            lengths[:] = plan.tile_particles * plan.group // particles
        tile_runs = -((starts - stops) // lengths)
        swarms, numbers = members(tile_runs * -(-batch.slots // particles))
        slot_run, tile_run = np.divmod(numbers, tile_runs[swarms])
        tiles = starts[swarms] + tile_run * lengths[swarms]
        points = batch.rows.first_points[tiles] - batch.rows.first_points[shard.start]
        counts = np.minimum(lengths[swarms], stops[swarms] - tiles)
        return np.column_stack([swarms, slot_run * particles, points, tiles - shard.start, counts])

    def _by_centroids(self, name: str, *arguments: Any) -> Launch:
        """A kernel that begins with CENTROID_ARGUMENTS."""
        batch, count = self._batch, int(self._batch.centroids.sum())
        items = count * batch.slots // batch.context.plan.lanes
        first = batch.slots, count, self._centroid_ids, batch.swarms
        return batch.context.launcher(f"pso.{name}", items, *first, *arguments)

    def _by_swarms(self, name: str, *arguments: Any) -> Launch:
        """A kernel with a group for each swarm."""
        batch, context = self._batch, self._batch.context
        first = batch.settings.particles, batch.slots
        return context.launcher(f"pso.{name}", len(batch) * context.plan.group, *first, *arguments)

    def _per_slot(self, value: int | Ints) -> cl.Buffer:
        return self._batch.table(np.resize(value, len(self._batch) * self._batch.slots))
