"""A large table as blocks of rows in random order, of which one at a time is encoded."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from clcentroid.classifiers.common.seeds import child_seed
from clcentroid.classifiers.cooperative.encoding.inputs import positions_of
from clcentroid.classifiers.cooperative.encoding.sparse import SparseInputs
from clcentroid.classifiers.cooperative.training.initialisation import Fold, drawn_batches
from clcentroid.classifiers.cooperative.training.losses import Targets
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import dense_columns
from clcentroid.device.gradient.problem import Fit

_MOST_ROWS = 200_000
_MOST_CELLS = 1 << 25  # so that a block's buffer is within what every OpenCL device allows


class ShuffledBlocks(Sequence[Instances]):
    """Of about equal size. The first has a row of every class."""

    def __init__(self, data: Instances, seed: int) -> None:
        order = np.random.default_rng(seed).permutation(len(data))
        rows = min(_MOST_ROWS, max(_MOST_CELLS // max(len(dense_columns(data)), 1), 1000))
        count = -(-len(data) // rows)
        if count > 1 and data.class_attribute.is_nominal:
            firsts = np.unique(data.classes[order], return_index=True)[1]
            count = min(count, len(data) // len(firsts))
            order = np.concatenate([order[firsts], np.delete(order, firsts)])
        self._data, self._parts = data, np.array_split(order, count)

    def __len__(self) -> int:
        return len(self._parts)

    def __getitem__(self, number: Any) -> Any:
        return self._data[self._parts[number]]


class Blocks(NamedTuple):
    tables: Sequence[Instances]
    targets_of: Callable[[Instances], Targets]


def fits_by_block(
    fits: list[Fit], first: Fold, sparse: SparseInputs | None, blocks: Blocks
) -> Iterator[list[Fit]]:
    """The fits on one block after another, for whole passes over the table.

    Block 0 alone has set the knots and target codes, so the other rows cannot leak into these.
    """
    epoch = len(fits[0].rows.targets) / first.batch_size
    wanted = np.mean([fit.steps for fit in fits]) / len(blocks.tables)
    for turn in range(max(round(wanted / epoch), 1) * len(blocks.tables)):
        rows, targets = first.encoding.rows, first.targets
        if number := turn % len(blocks.tables):
            data = blocks.tables[number]
            targets, found = (
                blocks.targets_of(data),
                positions_of(first.encoding.inputs, sparse, data),
            )
            positions = found.dense.astype(np.float32)
            rows = replace(rows, positions=positions, entries=found.entries, targets=targets.values)
        seed = child_seed(first.seed, f"block {turn}")
        order = drawn_batches(targets.weights, 1, first.batch_size, seed)
        steps = round((turn + 1) * epoch)
        yield [replace(fit, rows=rows, order=order, steps=steps) for fit in fits]
