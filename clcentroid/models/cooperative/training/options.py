"""What a fit is asked for, how long it may take, and where it runs."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.joining import concatenate
from clcentroid.models.cooperative.training.losses import Targets
from clcentroid.models.cooperative.training.recipes import Effort
from clcentroid.opencl.gradient.problem import Fit, Monitor, Parameters
from clcentroid.scoring.losses import Loss

Item = TypeVar("Item")


class Clock:
    """Steps that can stop at the time limit do so, and the others are given less to do.

    A `limit` of 0 seconds is none. Unless `was_cut_short`, the limit has changed nothing.
    """

    def __init__(self, limit: float = 0) -> None:
        self._limit, self._started = limit, time.monotonic()
        self.was_cut_short = False

    @property
    def has_limit(self) -> bool:
        return bool(self._limit)

    def is_late(self, share: float) -> bool:
        """Whether this share of the limit has passed. The caller must then leave something out."""
        is_late = self.has_limit and time.monotonic() - self._started > share * self._limit
        self.was_cut_short |= is_late
        return is_late

    def until_late(self, items: Iterable[Item], share: float, least: int) -> Iterator[Item]:
        for number, item in enumerate(items):
            if number >= least and self.is_late(share):
                return
            yield item

    def affordable(self, wanted: int, per_second: float, least: int) -> int:
        """As many of the `wanted` as the time left allows."""
        if not self._limit or wanted <= least:
            return wanted
        left = self._limit - (time.monotonic() - self._started)
        count = int(min(max(per_second * left, least), wanted))
        self.was_cut_short |= count < wanted
        return count


@dataclass(frozen=True)
class Options:
    effort: Effort
    map: str
    epochs: int
    swarm_iterations: int
    max_centroids: int
    clock: Clock
    seed: int
    device: str | int | None
    monotone: Mapping[int, int] = field(default_factory=dict)  # directions, by attribute
    max_bytes: int = 0
    loss: Loss | None = None  # for a number
    exposure: int | None = None  # an attribute that is no input
    has_number_codes: bool = True
    report: Callable[[str], object] = lambda stage: None
    class_weights: Floats | None = None
    eval_set: Instances | None = None  # held out in place of folds, and numbered after the others
    eval_targets: Targets | None = None  # its targets, while the learner runs

    @property
    def learns_curves(self) -> bool:
        return self.map == "full" and self.epochs > 0

    def with_eval_set(self, data: Instances) -> Instances:
        """The table that the numbers of held-out rows refer to."""
        return data if self.eval_set is None else concatenate([data, self.eval_set])

    def train(
        self,
        fits: Sequence[Fit],
        time_share: float,
        monitor: Monitor | None = None,
        later_blocks: Iterable[Sequence[Fit]] = (),
        checkpoints: Iterable[int] = (),
    ) -> list[Parameters]:
        """Until this share of the time limit has passed."""
        # Imported late, so that a saved model predicts where OpenCL is absent.
        from clcentroid.opencl.gradient.training import train
        from clcentroid.opencl.runtime.selection import open_device

        context = open_device(self.device, "gradient", sum(fit.step_products for fit in fits))
        is_late = partial(self.clock.is_late, time_share)
        return train(context, fits, monitor, is_late, later_blocks, checkpoints)

    def scores(self, fits: Sequence[Fit]) -> list[Floats]:
        """Classes × held-out rows, at each fit's start."""
        from clcentroid.opencl.gradient.training import scores
        from clcentroid.opencl.runtime.selection import open_device

        # It is one launch, where training has hundreds to pay for starting a device.
        products = sum(fit.row_products * len(fit.held_out) for fit in fits) / 100
        found = scores(open_device(self.device, "gradient", products), fits)
        return [own.astype(np.float64) for own in found]
