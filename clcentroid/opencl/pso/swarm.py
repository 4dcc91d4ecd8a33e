"""Particle swarm optimisation of centroids: the door to the device layer."""

from collections.abc import Callable, Sequence

import numpy as np

from clcentroid.arrays import Ints
from clcentroid.errors import NoRoomOnDeviceError
from clcentroid.opencl.pso.iterations import STATE_BYTES, Batch, StagedIteration, state_floats
from clcentroid.opencl.pso.problem import RowSet, Search, SearchResult, SwarmSettings
from clcentroid.opencl.pso.rows import DeviceRows
from clcentroid.opencl.runtime.context import Context

Advance = Callable[[int], object]

_PRODUCTS_AHEAD = 4 * 10**9  # how far the host may queue ahead; bounds the wait after Ctrl-C
_MOVING_ROWS = 20.0  # moving a particle takes about as long as scoring it on so many rows
_STAGED_COST = 1.5  # of the same work, if each phase of an iteration is a launch


class Swarms:
    """Row sets on a device, ready for any number of searches. No result depends on its batch."""

    def __init__(self, context: Context, settings: SwarmSettings, rows: Sequence[RowSet]) -> None:
        self._context, self._settings = context, settings
        with context.in_use():
            context.prepare("pso")
            self._rows = DeviceRows(context, rows, settings.shortcuts)

    def run(
        self, searches: Sequence[Search], advance: Advance = lambda done: None
    ) -> list[SearchResult]:
        """Each search's best centroids. `advance` hears of iterations as they finish."""
        results: dict[int, SearchResult] = {}
        with self._context.in_use():
            for numbers in self._whole_launches(searches):
                found = self._batch([searches[number] for number in numbers]).search_whole()
                results |= zip(numbers.tolist(), found, strict=True)
                advance(len(numbers) * self._settings.iterations)
            if others := {n: search for n, search in enumerate(searches) if n not in results}:
                results |= zip(others, self._staged(list(others.values()), advance), strict=True)
        return [results[number] for number in range(len(searches))]

    def _batch(self, searches: Sequence[Search]) -> Batch:
        return Batch(self._context, self._rows, self._settings, searches)

    def _whole_launches(self, searches: Sequence[Search]) -> list[Ints]:
        """For each launch, the searches that it takes, longest first. Others must go in stages."""
        context, plan, settings = self._context, self._context.plan, self._settings
        if not (settings.shortcuts and len(self._rows.shards) == 1):
            return []
        rows = self._rows.tile_counts[[search.row_set for search in searches]] * plan.tile_rows
        floats = state_floats(searches, plan.slots(settings.particles))
        work = floats * (rows + _MOVING_ROWS)  # of an iteration
        fits = STATE_BYTES * floats <= min(
            plan.batch_bytes, context.largest_buffer // context.units
        )
        is_short = work * settings.iterations <= plan.launch_products
        small = np.flatnonzero((rows <= plan.whole_search_rows) & fits & is_short)
        # A search that would keep the other cores waiting is better shared among them all.
        fair_share = _STAGED_COST * work[small].sum() / context.units + plan.stage_products
        small = small[work[small] <= fair_share]
        small = small[np.argsort(-work[small], kind="stable")]
        done = work[small].cumsum() * settings.iterations // (context.units * plan.launch_products)
        return np.split(small, np.flatnonzero(np.diff(done)) + 1) if len(small) else []

    def _staged(self, searches: Sequence[Search], advance: Advance) -> list[SearchResult]:
        """As many at a time as there is room for."""
        context, plan = self._context, self._context.plan
        sizes = STATE_BYTES * state_floats(searches, plan.slots(self._settings.particles))
        free = (context.memory - self._rows.size) // 4
        room, results = min(plan.batch_bytes, free, context.largest_buffer), list[SearchResult]()
        while (done := len(results)) < len(searches):
            part = slice(done, done + max(int(np.sum(sizes[done:].cumsum() <= room)), 1))
            try:
                with context.in_use():
                    results += self._iterated(self._batch(searches[part]), advance)
            except NoRoomOnDeviceError:  # less memory may be free than the device has
                if len(sizes[part]) == 1:
                    raise
                room = sizes[part].sum() // 2
        return results

    def _iterated(self, batch: Batch, advance: Advance) -> list[SearchResult]:
        iterate, stride = StagedIteration(batch), max(_PRODUCTS_AHEAD // batch.products, 1)
        earlier, left = None, self._settings.iterations
        for step in range(self._settings.iterations):
            event = iterate(step)
            if (step + 1) % stride == 0:
                # Waiting for the stride before this one leaves the device with work in hand.
                if earlier is not None:
                    earlier.wait()
                    advance(stride * len(batch))
                    left -= stride
                earlier = event
        global_bests = iterate.global_bests()
        advance(left * len(batch))
        return global_bests
