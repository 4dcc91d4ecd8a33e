"""The state of searches that run together, and how it begins and ends."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clcentroid.arrays import Ints, members, offsets
from clcentroid.opencl.pso.problem import Search, SearchResult, SwarmSettings
from clcentroid.opencl.pso.rows import DeviceRows, concatenated
from clcentroid.opencl.runtime.bindings import cl
from clcentroid.opencl.runtime.context import Context, Launch
from clcentroid.opencl.runtime.plans import BLOCK

STATE_BYTES = 5 * 4  # per number: float32 in position, velocity, best, coefficients and one more

_PARAMETERS = (
    "inertia",
    "cognitive",
    "social",
    "velocity_min",
    "velocity_max",
    "position_min",
    "position_max",
)
_PARAMETERS_TYPE = np.dtype([(name, np.float32) for name in _PARAMETERS])


def state_floats(search: Search, slots: int) -> int:
    """A search's share of each of the state buffers."""
    centroids, attributes = search.start.shape
    return int(slots * centroids * (attributes + 1))


class SearchTables:
    """Searches as kernels/pso/layout.cl describes them, and the buffers for their results."""

    def __init__(
        self,
        context: Context,
        rows: DeviceRows,
        settings: SwarmSettings,
        searches: Sequence[Search],
    ) -> None:
        self.context, self.rows, self.settings, self._searches = context, rows, settings, searches
        self.slots = context.plan.slots(settings.particles)
        self.ring_size = settings.particles if settings.ring else 0
        self.parameters = np.void(
            tuple(getattr(settings, name) for name in _PARAMETERS), _PARAMETERS_TYPE
        )
        self.row_sets = np.array([search.row_set for search in searches])

        self.sizes = [state_floats(search, self.slots) for search in searches]
        centroids, attributes = np.array([search.start.shape for search in searches]).T
        self.tile_products = centroids * attributes * context.plan.tile_rows
        self.products = int(self.tile_products @ rows.tile_counts[self.row_sets]) * self.slots
        class_starts = [
            np.searchsorted(search.classes, np.arange(search.classes[-1] + 2))
            for search in searches
        ]
        self.class_starts = self.table(concatenated(class_starts))
        self._first_values = offsets(centroids * attributes)
        self.swarms = self.table(  # the fields of Swarm in layout.cl
            [search.seed % 2**32 for search in searches],
            [search.seed >> 32 for search in searches],
            attributes,
            centroids,
            rows.first_centres[self.row_sets],
            offsets(self.sizes) // BLOCK,
            offsets([len(starts) for starts in class_starts]),
            self._first_values,
        )
        self.starts = context.upload(concatenated([search.start for search in searches]))
        self.result_buffers = (
            context.allocate(self.starts.size // 4, np.float32),
            context.allocate(len(self), np.uint32),
        )

    def __len__(self) -> int:
        return len(self._searches)

    def results(self) -> list[SearchResult]:
        context, (positions, errors) = self.context, self.result_buffers
        values = np.split(context.download(positions, np.float32), self._first_values[1:])
        counts = context.download(errors, np.uint32).tolist()
        return [
            SearchResult(
                flat.reshape(search.start.shape), count * self.rows.weight_units[search.row_set]
            )
            for search, flat, count in zip(self._searches, values, counts, strict=True)
        ]

    def table(self, *fields: Any) -> cl.Buffer:
        """An array of structs whose fields are all uint."""
        return self.context.upload(np.array(fields, np.uint32).T)


class Batch(SearchTables):
    """Placed particles, in the buffers of kernels/pso/layout.cl. `iterations` moves them."""

    def __init__(
        self,
        context: Context,
        rows: DeviceRows,
        settings: SwarmSettings,
        searches: Sequence[Search],
    ) -> None:
        super().__init__(context, rows, settings, searches)
        context.check_room(rows.size + STATE_BYTES * sum(self.sizes))
        self.position, self.velocity, self.coefficients, self.best = (
            self.state() for _ in range(4)
        )
        self.best_errors = self.per_slot((np.arange(self.slots) < settings.particles) * (2**32 - 1))
        centroids = np.array([len(search.start) for search in searches])
        self._centroid_count = int(centroids.sum())
        self._centroid_ids = self.table(*members(centroids))
        self.by_centroids(
            "initialise", self.parameters, self.position, self.velocity, self.best, self.starts
        )()

    def global_bests(self) -> list[SearchResult]:
        self.by_swarms(
            "read_global_bests", self.swarms, self.best, self.best_errors, *self.result_buffers
        )()
        return self.results()

    def by_centroids(self, name: str, *arguments: Any) -> Launch:
        """A kernel that begins with CENTROID_ARGUMENTS."""
        items = self._centroid_count * self.slots // self.context.plan.lanes
        centroid_ids = self.slots, self._centroid_count, self._centroid_ids, self.swarms
        return self.context.launcher(f"pso.{name}", items, *centroid_ids, *arguments)

    def by_swarms(self, name: str, *arguments: Any) -> Launch:
        """A kernel with a group for each swarm."""
        items, sizes = len(self) * self.context.plan.group, (self.settings.particles, self.slots)
        return self.context.launcher(f"pso.{name}", items, *sizes, *arguments)

    def state(self) -> cl.Buffer:
        return self.context.allocate(sum(self.sizes), np.float32)

    def per_slot(self, value: int | Ints) -> cl.Buffer:
        return self.context.upload(np.full((len(self), self.slots), value, np.uint32))
