"""The buffers and launches of searches that run together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcentroid.device.context import Context
from clcentroid.device.plans import BLOCK, Plan
from clcentroid.device.problem import Found, Search, SwarmSettings
from clcentroid.device.tiles import DeviceRows, joined, offsets

_MOTION = (
    "inertia",
    "cognitive",
    "social",
    "velocity_min",
    "velocity_max",
    "position_min",
    "position_max",
)
_VECTOR_TASK_PRODUCTS = 1 << 22  # long enough to hide a task's set-up, short enough to share out


def state_floats(search: Search, slots: int) -> int:
    """A search's share of each of the four state buffers."""
    centroids, attributes = search.start.shape
    return int(slots * centroids * (attributes + 1))


class Batch:
    """Call `place`, then `count_errors`, `update_bests` and `move` in turn, then `winners`."""

    def __init__(
        self,
        context: Context,
        rows: DeviceRows,
        settings: SwarmSettings,
        searches: Sequence[Search],
    ) -> None:
        self._context, self._rows, self._searches = context, rows, searches
        plan = context.plan
        slots = plan.slots(settings.particles)
        sizes = [state_floats(search, slots) for search in searches]
        position, velocity, terms, best = (
            context.allocate(sum(sizes), np.float32) for _ in range(4)
        )

        row_sets = [search.row_set for search in searches]
        centroids, attributes = np.array([search.start.shape for search in searches]).T
        class_starts = [np.cumsum([0, *np.bincount(search.classes)]) for search in searches]
        self._first_values = offsets(centroids * attributes)
        swarms = self._table(  # the fields of Swarm in layout.cl
            [search.seed % 2**32 for search in searches],
            [search.seed >> 32 for search in searches],
            attributes,
            centroids,
            rows.first_points[row_sets],
            rows.first_tiles[row_sets],
            rows.first_centres[row_sets],
            offsets(sizes) // BLOCK,
            offsets([len(starts) for starts in class_starts]),
            self._first_values,
        )
        starts = context.upload(joined([search.start for search in searches]))
        self._winners = context.allocate(starts.size // 4, np.float32)
        self._winner_errors = context.allocate(len(searches), np.uint32)
        self.errors = context.upload(np.zeros(len(searches) * slots, np.uint32))
        best_errors = context.upload(np.full(len(searches) * slots, 2**32 - 1, np.uint32))
        guides = context.allocate(len(searches) * slots, np.uint32)

        motion = np.array([getattr(settings, name) for name in _MOTION], np.float32)
        owner_count = int(centroids.sum())
        moving = (motion, slots, owner_count, self._table(*_members(centroids)), swarms)
        moving_state = (rows.centres, position, velocity, terms)
        movers = owner_count * slots // plan.lanes
        self.place = context.launcher("place", movers, *moving, *moving_state, starts)
        self.move = context.launcher("move", movers, *moving, *moving_state, best, guides)

        tile_products = centroids * attributes * plan.tile_rows
        self.products = int(tile_products @ rows.tile_counts[row_sets]) * slots
        tasks = _tasks(plan, slots, rows.tile_counts[row_sets], tile_products)
        self.count_errors = context.launcher(
            "count_errors",
            len(tasks[0]) * plan.group,
            *(slots, self._table(*tasks), swarms, rows.points, rows.weights, rows.classes),
            *(self._table(joined(class_starts)), terms, self.errors),
        )

        one_group_each = len(searches) * plan.group
        self.update_bests = context.launcher(
            "update_bests",
            one_group_each,
            *(settings.particles, slots, int(settings.ring), swarms),
            *(position, best, self.errors, best_errors, guides),
        )
        self._take_winners = context.launcher(
            "take_winners",
            one_group_each,
            *(settings.particles, slots, swarms, best, best_errors),
            *(self._winners, self._winner_errors),
        )

    def winners(self) -> list[Found]:
        self._take_winners()
        values = np.split(self._context.download(self._winners, np.float32), self._first_values[1:])
        errors = self._context.download(self._winner_errors, np.uint32).tolist()
        return [
            Found(flat.reshape(search.start.shape), count * self._rows.weight_units[search.row_set])
            for search, flat, count in zip(self._searches, values, errors, strict=True)
        ]

    def _table(self, *fields: Any) -> cl.Buffer:
        """An array of structs whose fields are all uint."""
        return self._context.upload(np.column_stack(fields).astype(np.uint32))


def _members(counts: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For groups of these sizes: each member's group, and its number within the group."""
    groups = np.repeat(np.arange(len(counts)), counts)
    return groups, np.arange(len(groups)) - offsets(counts)[groups]


def _tasks(
    plan: Plan, slots: int, tile_counts: NDArray[np.int64], tile_products: NDArray[np.int64]
) -> tuple[NDArray[np.int64], ...]:
    """The fields of Task in layout.cl: every run of tiles with every run of particles."""
    if plan.shape == "vector":
        task_tiles = np.maximum(_VECTOR_TASK_PRODUCTS // (tile_products * BLOCK), 1)
    else:
        task_tiles = np.full_like(tile_counts, 4 * plan.group // plan.task_particles)
    particle_runs = slots // plan.task_particles
    swarms, numbers = _members(-(-tile_counts // task_tiles) * particle_runs)
    first_tiles = numbers // particle_runs * task_tiles[swarms]
    end_tiles = np.minimum(first_tiles + task_tiles[swarms], tile_counts[swarms])
    return swarms, numbers % particle_runs * plan.task_particles, first_tiles, end_tiles
