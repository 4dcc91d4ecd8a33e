"""What a fit is asked for, how long it may take, and where it runs."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.data.table.instances import Instances
from clcentroid.models.cooperative.training.recipes import Effort
from clcentroid.opencl.gradient.problem import Fit, Parameters
from clcentroid.scoring.losses import Loss

if TYPE_CHECKING:
    from clcentroid.opencl.runtime.context import Context

Item = TypeVar("Item")


class Clock:
    """Steps that can stop at the time limit do so, and the others are given less to do.

    A `limit` of 0 seconds is none. Unless `was_cut_short`, the limit has changed nothing.
    """

    def __init__(self, limit: float = 0) -> None:
        self.limit, self._started = limit, time.monotonic()
        self.was_cut_short = False

    def is_late(self, share: float) -> bool:
        """Whether this share of the limit has passed. The caller must then leave something out."""
        is_late = self.limit > 0 and time.monotonic() - self._started > share * self.limit
        self.was_cut_short |= is_late
        return is_late

    def until_late(self, items: Iterable[Item], share: float, least: int) -> Iterator[Item]:
        for number, item in enumerate(items):
            if number >= least and self.is_late(share):
                return
            yield item

    def affordable(self, wanted: int, per_second: float, least: int) -> int:
        """As many of the `wanted` as the time left allows."""
        if not self.limit or wanted <= least:
            return wanted
        left = self.limit - (time.monotonic() - self._started)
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
    objective: str = "accuracy"
    cost_matrix: str = ""
    class_weight: str = ""
    loss: Loss = Loss("squared")  # noqa: RUF009 - it cannot be changed
    exposure: int | None = None  # an attribute that is no input
    report: Callable[[str], object] = lambda stage: None
    eval_set: Instances | None = None  # held out in place of folds, and numbered after the others

    @property
    def learns_curves(self) -> bool:
        return self.map == "full" and self.epochs > 0

    def opened(self, family: str, products: float) -> "Context":
        """The engines are imported late, so that a saved model predicts where OpenCL is absent."""
        from clcentroid.opencl.runtime.selection import open_device

        return open_device(self.device, family, products)

    def train(self, fits: Sequence[Fit], time_share: float, **arguments: Any) -> list[Parameters]:
        """As the engine's `train`, until this share of the time limit has passed."""
        from clcentroid.opencl.gradient.training import train

        context = self.opened("gradient", sum(fit.step_products for fit in fits))
        return train(context, fits, must_stop=lambda: self.clock.is_late(time_share), **arguments)

    def scores(self, fits: Sequence[Fit]) -> list[Floats]:
        """Classes × held-out rows, at each fit's start."""
        from clcentroid.opencl.gradient.training import scores

        # It is one launch, where training has hundreds to pay for starting a device.
        products = sum(fit.row_products * len(fit.held_out) for fit in fits) / 100
        return [own.astype(np.float64) for own in scores(self.opened("gradient", products), fits)]
