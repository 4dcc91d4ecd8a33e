"""Training a batch of fits side by side: the door to the gradient engine."""

import itertools
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.opencl.gradient.batch import Batch, rounded_up
from clcentroid.opencl.gradient.problem import Checkpoint, Fit, Monitor, Parameters
from clcentroid.opencl.runtime.context import Context

_CHECKPOINTS = [round(10 * 1.5**power) for power in range(40)]
_MOST_ITEMS = 1 << 24  # in a launch; beyond that, a work-item takes several tasks
_MOST_STEPS_AHEAD = 256


def train(
    context: Context,
    fits: Sequence[Fit],
    monitor: Monitor | None = None,
    must_stop: Callable[[], bool] = lambda: False,
    sequels: Iterable[Sequence[Fit]] = (),
) -> list[Parameters]:
    """Each fit's parameters after its last step. No fit's result depends on the others.

    `monitor` is called whenever the steps have grown by half, and at the end. `must_stop` is asked
    several times a second. Each of `sequels` has the same fits with other rows and more `steps`,
    and training goes on with those. So only one block of rows is on the device at a time.
    """
    with context.in_use():
        context.prepare("gradient")
        run = _Run(context, Batch(context, fits))
        last = max(fit.steps for fit in fits)
        active, done = list(range(len(fits))), 0
        for end in [*(step for step in _CHECKPOINTS if monitor and step < last), last]:
            done = run.steps(active, done, end, True, must_stop)
            if monitor is None:
                break
            going = monitor(done, run.checkpoints(active))
            active = [i for i in going if fits[i].steps > done]
            if not active or done < end or must_stop():
                break
        for sequel in itertools.takewhile(lambda _: not must_stop(), sequels):
            run.batch = Batch(context, sequel, run.batch)
            done = run.steps(active, done, max(fit.steps for fit in sequel), True, must_stop)
        return [run.batch.mean_parameters(number) for number in range(len(fits))]


def scores(context: Context, fits: Sequence[Fit]) -> list[Floats]:
    """Classes × held-out rows, for each fit's start."""
    with context.in_use():
        context.prepare("gradient")
        run, numbers = _Run(context, Batch(context, fits)), list(range(len(fits)))
        return [one.scores.T.astype(np.float64) for one in run.checkpoints(numbers).values()]


class _Run:
    def __init__(self, context: Context, batch: Batch) -> None:
        self._context, self.batch = context, batch
        self._schedule = context.upload(schedule()), len(schedule())

    def checkpoints(self, active: list[int]) -> dict[int, Checkpoint]:
        fits = [self.batch.fits[number] for number in active]
        batches = max(-(-len(fit.held_out) // fit.order.shape[1]) for fit in fits)
        self.steps(active, 0, batches, False, lambda: False)
        return {number: self.batch.checkpoint(number) for number in active}

    def steps(
        self, active: list[int], first: int, end: int, training: bool, must_stop: Callable[[], bool]
    ) -> int:
        """Take the fits from step `first` to `end`, and return the step that they reached."""
        context, plan = self._context, self._context.plan
        active = sorted(active, key=self.batch.work, reverse=True)
        listed = context.upload(np.array(active, np.uint32)), len(active)
        arguments = (*self.batch.buffers, *self._schedule, *listed, int(training))
        work = [self.batch.work(number) for number in active]
        stride = int(np.clip(plan.launch_products // sum(work), 1, _MOST_STEPS_AHEAD))
        while first < end:
            stop = min(first + stride, end)
            if plan.shape == "vector":
                items = min(len(active), context.device.handle.max_compute_units)
                queue = context.upload(np.zeros(1, np.uint32))
                context.launcher("gradient.take_steps", items, *arguments, queue)(first, stop)
            else:
                launches = [
                    context.launcher(f"gradient.{name}", items, *arguments)
                    for name, items in self._phases(active, training).items()
                ]
                for step in range(first, stop):
                    for launch in launches:
                        launch(step)
            context.finish()
            first = stop
            if must_stop():
                break
        return first

    def _phases(self, active: list[int], training: bool) -> dict[str, int]:
        """Each launch's work-items. Every fit gets as many as the one with the most tasks."""
        tasks = [self.batch.tasks(number, training) for number in active]
        most, group = _MOST_ITEMS // len(active), self._context.plan.group
        return {
            name: len(active) * rounded_up(min(max(1, *(own[name] for own in tasks)), most), group)
            for name in tasks[0]
        }


def schedule() -> Floats:
    """For each step, until they settle: the correction of Adam's rates for its start from zero,
    and the pace at which the mean parameters follow.
    """
    done = np.arange(1, 1001)
    correction = np.sqrt(1 - 0.99**done) / (1 - 0.9**done)
    return np.column_stack([correction, np.maximum(4 / (done + 3), 0.01)]).astype(np.float32)
