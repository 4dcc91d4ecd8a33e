"""What a caller asks of the gradient engine, and what comes back. Plain arrays; no OpenCL."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LOSSES = ("log", "squared", "quantile", "tweedie")  # numbered as in kernels/gradient/losses.cl
ABSENT = -1.0  # the position of an input that adds nothing to a row's point


@dataclass(frozen=True, eq=False)
class Rows:
    """Encoded rows. An input has a slot for each of its knots or labels."""

    positions: NDArray[np.float32]  # rows × inputs: a slot, plus a fraction of the way to the next
    targets: Floats  # classes from 0, or numbers; or rows × classes, their probabilities
    starts: Ints  # each input's first slot, and then the number of slots
    curves: int  # so many inputs, the first, have knots; the others have labels
    frequencies: Floats  # of each slot; an input's add up to 1
    ramps: Floats  # of each slot: a straight curve of mean 0 and variance 1, or 0 for a label
    # Rows × the last slots, which are those of sparse attributes. `starts` cuts them into groups
    # that share a scale, and they have frequencies of 0.
    entries: "csr_array | None" = None
    # Of each curve: 1 or -1 if it may only raise or only lower class 1's score against class 0's,
    # and otherwise 0. See monotone.py. The fit needs two classes and an additive term.
    directions: Ints = field(default_factory=lambda: np.empty(0, np.intp))


class Parameters(NamedTuple):
    table: Floats  # slots × (views × rank, then classes if there is an additive term)
    prototypes: Floats  # views × prototypes × rank
    biases: Floats  # of each class


class Checkpoint(NamedTuple):
    """What a monitor is shown of a fit."""

    scores: Floats  # classes × held-out rows
    parameters: Callable[[], Parameters]


# From a step and the fits that are still running, those that are to go on.
Monitor = Callable[[int, Mapping[int, Checkpoint]], Sequence[int]]


class Rates(NamedTuple):
    """Adam's learning rates."""

    slope: float  # of a curve's straight part
    curve: float  # of its bends
    label: float
    scale: float  # of the logarithm of a factor on a whole curve
    prototype: float
    bias: float


@dataclass(frozen=True)
class Fit:
    """One model to train. A numeric target has two classes, and is their scores' difference."""

    rows: Rows
    loss: str
    order: Ints  # batches × rows, a multiple of 16; steps take them in turn, and start over
    held_out: Ints  # rows to score
    start: Parameters  # each input's columns have mean 0, and the rank is a multiple of 4
    classes: Ints  # of a view's prototypes: sorted, and every class at least once
    steps: int
    seed: int
    rates: Rates
    loss_parameter: float = 0.0  # a quantile's level, or Tweedie's power from 1 to 2
    cooling: tuple[int, int] | None = None  # the steps between which the rates fall to 0
    gain: float | Floats = 1.0  # of each view's part in the scores
    input_dropout: float = 0.0
    view_dropout: float = 0.0
    decay: float = 0.0  # these three are penalties per row: L2 on the views' curves,
    additive_decay: float = 0.0  # L2 on the additive term's,
    sparsity: float = 0.0  # and L1 on the scales

    @cached_property
    def row_products(self) -> int:
        """About how many multiply-adds it takes to score a row."""
        rows, (views, count, rank) = self.rows, self.start.prototypes.shape
        lines = 2 * rows.positions.shape[1]
        lines += 0 if rows.entries is None else rows.entries.nnz // len(rows.targets)
        logarithms = 16 * (views + 1) * len(self.start.biases)
        return int(lines * self.width + views * count * (rank + 8) + logarithms)

    @cached_property
    def step_products(self) -> int:
        batch, slots = len(self.order[0]), len(self.start.table)
        return 3 * batch * self.row_products + 25 * slots * self.width

    @property
    def width(self) -> int:
        """Of the table on the device."""
        return -(-int(self.start.table.shape[1]) // 16) * 16
