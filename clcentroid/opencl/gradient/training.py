"""Training a batch of fits side by side: the door to the gradient engine."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.opencl.gradient.batch import SHARD, Batch
from clcentroid.opencl.gradient.problem import Checkpoint, Fit, Monitor, Parameters
from clcentroid.opencl.runtime.context import Context, Launch

_MOST_STEPS_AHEAD = 256  # whose launches may wait in the queue
_MOST_GROUPS = 1 << 16  # in a launch; beyond that, a work-item takes several tasks


def train(
    context: Context,
    fits: Sequence[Fit],
    monitor: Monitor | None = None,
    must_stop: Callable[[], bool] = lambda: False,
    sequels: Iterable[Sequence[Fit]] = (),
    checkpoints: Iterable[int] = (),
) -> list[Parameters]:
    """Each fit's parameters after its last step. No fit's result depends on the others.

    `monitor` is called at the `checkpoints`, which are rising steps, and at the end. `must_stop` is
    asked several times a second. Each of `sequels` has the same fits with other rows and more
    `steps`, and training goes on with those. So only one block of rows is on the device at a time.
    """
    with context.in_use():
        context.prepare("gradient")
        run, everyone = _Run(context, Batch(context, fits)), list(range(len(fits)))
        last, active, done = max(fit.steps for fit in fits), everyone, 0
        seen: dict[int, Checkpoint] = {}
        for end in [*itertools.takewhile(last.__gt__, checkpoints), last]:
            done = run.steps(active, done, end, must_stop)
            if monitor is None:
                break
            seen |= (found := run.checkpoints(active))
            active = [i for i in monitor(done, found) if fits[i].steps > done]
            if not active or done < end or must_stop():
                break
        for sequel in itertools.takewhile(lambda _: not must_stop(), sequels):
            context.finish()  # while the arrays that the kernels work on are still there
            run.batch, seen = Batch(context, sequel, run.batch), {}
            done = run.steps(active, done, max(fit.steps for fit in sequel), must_stop)
        return [one.parameters() for one in (seen or run.batch.results(everyone)).values()]


def scores(context: Context, fits: Sequence[Fit]) -> list[Floats]:
    """Classes × held-out rows, for each fit's start."""
    with context.in_use():
        context.prepare("gradient")
        run = _Run(context, Batch(context, [replace(fit, steps=0) for fit in fits]))
        return [one.scores for one in run.checkpoints(list(range(len(fits)))).values()]


@dataclass
class _Run:
    """Chooses the launches, which never changes a result. See kernels/gradient/steps.cl."""

    context: Context
    batch: Batch

    def checkpoints(self, active: list[int]) -> dict[int, Checkpoint]:
        batch = self.batch
        tiles = -(-max(len(batch.fits[number].held_out) for number in active) // batch.tile)
        work = batch.tile * sum(batch.fits[number].row_products for number in active)
        stride = max(self.context.plan.unit_products * self.context.units // work, 1)
        for first in range(0, tiles, stride):
            if first:
                self.context.finish()
            count = min(stride, tiles - first)
            groups = min(count * len(active), batch.groups)
            self._launcher("spread_rows", groups, self._arguments(active, 1))(0, 0, count, first, 0)
        return batch.results(active)

    def steps(self, active: list[int], first: int, end: int, must_stop: Callable[[], bool]) -> int:
        """Take the fits from step `first` to `end`, and return the step that they reached."""
        context, fits, begun = self.context, self.batch.fits, first
        while first < end:
            if first > begun:
                context.finish()
                if must_stop():
                    break
            going = [number for number in active if fits[number].steps > first]
            going.sort(key=lambda number: -fits[number].step_products)
            work = [fits[number].step_products for number in going]
            # A step's time, in the products that one compute unit would make in it.
            even = sum(work) / context.units
            whole, spread = max(*work, even), even + context.plan.spreading_products
            stride = max(int(context.plan.unit_products / max(min(whole, spread), 1)), 1)
            stop = min(first + stride, end, fits[going[0]].steps if whole > spread else end)
            if whole <= spread:
                groups = min(len(going), self.batch.groups)
                self._launcher("take_steps", groups, self._arguments(going, 1))(0, first, stop)
            else:
                self._spread(going, range(first, stop := min(stop, first + _MOST_STEPS_AHEAD)))
            first = stop
        return first

    def _spread(self, active: list[int], steps: range) -> None:
        batch, group = self.batch, self.context.plan.group
        tiles = -(-max(batch.fits[number].order.shape[1] for number in active) // batch.tile)
        phases: dict[str, tuple[int, ...]] = {"spread_rows": (tiles, 0, 1)}
        for name in batch.tasks(active[0]):
            tasks = max(batch.tasks(number)[name] for number in active)
            phases[name] = (min(-(-tasks // group), _MOST_GROUPS // len(active) + 1),)
        arguments = self._arguments(active, len(steps) * len(phases))
        most = batch.groups if batch.tile == SHARD else _MOST_GROUPS
        launches = [
            (self._launcher(name, min(len(active) * own[0], most), arguments), own)
            for name, own in phases.items()
        ]
        for queue, (step, (launch, own)) in enumerate(itertools.product(steps, launches)):
            launch(queue, step, *own)

    def _arguments(self, active: list[int], launches: int) -> tuple[object, ...]:
        """With a queue of jobs for each launch."""
        listed = self.context.upload(np.array(active, np.uint32))
        queues = self.context.upload(np.zeros(launches, np.uint32))
        return *self.batch.arguments, listed, len(active), queues

    def _launcher(self, name: str, groups: int, arguments: Sequence[object]) -> Launch:
        items = groups * self.context.plan.group
        return self.context.launcher(f"gradient.{name}", items, *arguments)
