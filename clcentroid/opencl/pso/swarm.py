"""Particle swarm optimisation of centroids: the door to the device layer."""

from collections.abc import Callable, Iterator, Sequence

from clcentroid.errors import NoRoomOnDeviceError
from clcentroid.opencl.pso.batch import STATE_BYTES, Batch, state_floats
from clcentroid.opencl.pso.iterations import StagedIteration, search_whole, whole_launches
from clcentroid.opencl.pso.problem import RowSet, Search, SearchResult, SwarmSettings
from clcentroid.opencl.pso.rows import DeviceRows
from clcentroid.opencl.runtime.context import Context

_PRODUCTS_AHEAD = 4 * 10**9  # how far the host may queue ahead; bounds the wait after Ctrl-C


class Swarms:
    """Row sets on a device, ready for any number of searches."""

    def __init__(
        self, context: Context, settings: SwarmSettings, row_sets: Sequence[RowSet]
    ) -> None:
        self._context, self._settings = context, settings
        with context.in_use():
            context.prepare("pso")
            self._rows = DeviceRows(context, row_sets, settings.shortcuts)

    def run(
        self, searches: Sequence[Search], advance: Callable[[int], object] = lambda done: None
    ) -> list[SearchResult]:
        """Each search's best centroids. `advance` hears of iterations as they finish."""
        setting = self._context, self._rows, self._settings
        results: dict[int, SearchResult] = {}
        with self._context.in_use():
            for numbers in whole_launches(*setting, searches):
                found = search_whole(*setting, [searches[number] for number in numbers])
                results |= dict(zip(numbers.tolist(), found, strict=True))
                advance(len(numbers) * self._settings.iterations)
            others = {n: search for n, search in enumerate(searches) if n not in results}
            parts = self._batches(list(others.values()))
            found = [one for part in parts for one in self._run_halving(part, advance)]
            results |= dict(zip(others, found, strict=True))
        return [results[number] for number in range(len(searches))]

    def _batches(self, searches: Sequence[Search]) -> Iterator[Sequence[Search]]:
        plan = self._context.plan
        cap = min(
            plan.batch_bytes,
            (self._context.memory - self._rows.size) // 4,
            self._context.largest_buffer,
        )
        first, used = 0, 0
        for index, search in enumerate(searches):
            size = STATE_BYTES * state_floats(search, plan.slots(self._settings.particles))
            if used and used + size > cap:
                yield searches[first:index]
                first, used = index, 0
            used += size
        if used:
            yield searches[first:]

    def _run_halving(
        self, searches: Sequence[Search], advance: Callable[[int], object]
    ) -> list[SearchResult]:
        """Less memory may be free than the device has. No result depends on its batch."""
        try:
            with self._context.in_use():
                return self._run(searches, advance)
        except NoRoomOnDeviceError:
            if not (half := len(searches) // 2):
                raise
        halves = searches[:half], searches[half:]
        return [found for part in halves for found in self._run_halving(part, advance)]

    def _run(
        self, searches: Sequence[Search], advance: Callable[[int], object]
    ) -> list[SearchResult]:
        batch = Batch(self._context, self._rows, self._settings, searches)
        iterate, iterations = StagedIteration(batch), self._settings.iterations
        stride = max(_PRODUCTS_AHEAD // batch.products, 1)
        earlier, reported = None, 0
        for step in range(iterations):
            event = iterate(step)
            if (step + 1) % stride == 0:
                # Waiting for the stride before this one leaves the device with work in hand.
                if earlier is not None:
                    earlier.wait()
                    advance(stride * len(searches))
                    reported += stride
                earlier = event
        global_bests = batch.global_bests()
        advance((iterations - reported) * len(searches))
        return global_bests
