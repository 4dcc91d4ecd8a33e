"""The buffers and launches of searches that run together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from clcentroid.arrays import members, offsets
from clcentroid.device.context import Context, Launch
from clcentroid.device.plans import BLOCK
from clcentroid.device.problem import Found, Search, SwarmSettings
from clcentroid.device.stages import stages
from clcentroid.device.tiles import DeviceRows, joined

_MOTION = (
    "inertia",
    "cognitive",
    "social",
    "velocity_min",
    "velocity_max",
    "position_min",
    "position_max",
)


def state_floats(search: Search, slots: int) -> int:
    """A search's share of each of the state buffers."""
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

        owner_count = int(centroids.sum())
        owners = (owner_count, self._table(*members(centroids)), swarms)
        per_owner, per_swarm = owner_count * slots // plan.lanes, len(searches) * plan.group
        motion = np.array([getattr(settings, name) for name in _MOTION], np.float32)
        moving = (motion, slots, *owners, rows.centres, position, velocity, terms)
        self.place = context.launcher("swarm.place", per_owner, *moving, starts)
        self.move = context.launcher("swarm.move", per_owner, *moving, best, guides)

        tile_products = centroids * attributes * plan.tile_rows
        self.products = int(tile_products @ rows.tile_counts[row_sets]) * slots
        tasks, self._stages = stages(
            plan, slots, rows.tile_counts[row_sets], tile_products, settings.shortcuts
        )
        packed = context.allocate(sum(sizes) if len(self._stages) > 1 else 1, np.float32)
        contenders = (
            context.allocate(len(searches) * slots, np.uint32),
            context.allocate(len(searches), np.uint32),
        )
        self._count_errors = context.launcher(
            "swarm.count_errors",
            0,
            *(slots, self._table(tasks), swarms, rows.points, rows.weights, rows.classes),
            *(self._table(joined(class_starts)), terms, packed, *contenders, self.errors),
        )
        self._pack_terms = context.launcher(
            "swarm.pack_terms",
            per_owner,
            slots,
            plan.task_particles,
            *owners,
            *contenders,
            terms,
            packed,
        )

        def per_swarm_launcher(name: str, *buffers: cl.Buffer | int) -> Launch:
            return context.launcher(f"swarm.{name}", per_swarm, settings.particles, slots, *buffers)

        self._list_contenders = per_swarm_launcher(
            "list_contenders", self.errors, best_errors, *contenders
        )
        self.update_bests = per_swarm_launcher(
            "update_bests",
            int(settings.ring),
            swarms,
            position,
            best,
            self.errors,
            best_errors,
            guides,
        )
        self._take_winners = per_swarm_launcher(
            "take_winners", swarms, best, best_errors, self._winners, self._winner_errors
        )

    def count_errors(self) -> None:
        """Leaves in `errors` each particle's count, or enough of it to rule the particle out."""
        for number, launches in enumerate(self._stages):
            if number:
                self._list_contenders()
                self._pack_terms()
            for tasks in launches:
                self._count_errors(
                    tasks.start, number > 0, items=len(tasks) * self._context.plan.group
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
