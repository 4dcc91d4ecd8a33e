"""Taking a batch through one iteration after another."""

from collections.abc import Sequence

import numpy as np

from clcentroid.device.pso.batch import Batch
from clcentroid.device.pso.stages import stage_edges, stages
from clcentroid.device.runtime.opencl import cl


class StagedIteration:
    """A launch for each phase, with the rows in stages and tasks that any device can share out."""

    def __init__(self, batch: Batch, edges: Sequence[float] = ()) -> None:
        self._context = context = batch.context
        self._is_long = batch.products > context.plan.launch_products
        tasks, self._stages = stages(batch, edges or stage_edges(batch))
        self.errors, neighbours, active = (batch.per_slot(0) for _ in range(3))
        listed = active, context.allocate(len(batch), np.uint32)
        packed = batch.state() if len(self._stages) > 1 else context.allocate(1, np.float32)

        self.move = batch.by_centroids(
            "move", batch.parameters, batch.position, batch.velocity, batch.best, neighbours
        )
        self.compute_coefficients = batch.by_centroids(
            "compute_coefficients", batch.rows.centres, batch.position, batch.coefficients
        )
        self._count_errors = context.launcher(
            "pso.count_errors",
            0,
            *(batch.slots, batch.table(*tasks.T), batch.swarms, batch.class_starts),
            *(batch.coefficients, packed, *listed, self.errors),
        )
        self._list_active = batch.by_swarms("list_active", self.errors, batch.best_errors, *listed)
        self._pack_coefficients = batch.by_centroids(
            "pack_coefficients", context.plan.task_particles, *listed, batch.coefficients, packed
        )
        self.update_bests = batch.by_swarms(
            "update_bests",
            *(batch.ring_size, batch.swarms, batch.position, batch.best),
            *(self.errors, batch.best_errors, neighbours),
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
            if number:
                self._list_active()
                self._pack_coefficients()
            for shard, tasks in launches:
                items = len(tasks) * self._context.plan.group
                event = self._count_errors(*shard.buffers, tasks.start, number > 0, items=items)
                if earlier is not None and self._is_long:
                    earlier.wait()  # Ctrl-C must wait for all that is queued
                earlier = event
