"""What `build_classifier` checks and leaves out, for a table that is on disk."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.classifiers.common.seeds import child_seed
from clcentroid.classifiers.contract.capabilities import (
    Capabilities,
    check_class,
    check_row_counts,
    check_rows,
    labelled_rows,
    usable_part,
    warn_about_missing_classes,
    with_settled_class,
)
from clcentroid.data.columns.attribute import is_missing
from clcentroid.data.streaming.blocks import Blocks
from clcentroid.data.streaming.budget import Budget
from clcentroid.data.streaming.spooling import Spool
from clcentroid.data.table.bounds import bounded, clipped, extremes
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.oddities import point_out_sentinels


class _ClippedBlocks(Blocks):
    """The bounds are known only once all rows are written."""

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return clipped(found) if isinstance(found, Instances) else found


def training_blocks(
    spool: Spool, budget: Budget, capabilities: Capabilities, name: str, seed: int
) -> Blocks:
    """They take the place of the spool's rows in its file."""
    check_class(spool.header, capabilities, name)  # the rows on disk cannot change their type
    header = usable_part(with_settled_class(spool.header, capabilities), capabilities, name)
    numeric = [i for i in header.predictors if header.attributes[i].is_numeric]
    ends: dict[int, Floats] = {index: np.empty(0) for index in numeric}

    def labelled_runs() -> Iterator[Instances]:
        missing = 0
        for before, run in spool.runs():
            check_rows(run, capabilities, name, before)
            point_out_sentinels(run)
            missing += int(np.count_nonzero(is_missing(run.classes)))
            rows = labelled_rows(run)
            run = run if len(rows) == len(run) else run[rows]
            for index in numeric:
                ends[index] = extremes(np.append(ends[index], extremes(run.columns[index])))
            yield run
        warn_about_missing_classes(header, missing, len(spool))

    most_rows = budget.block_rows(header.num_attributes)
    blocks = _ClippedBlocks(
        labelled_runs(), header, spool.file, most_rows, child_seed(seed, "blocks")
    )
    check_row_counts(len(spool), blocks.rows, header.source)
    infinite = {index: own for index, own in ends.items() if np.isinf(own).any()}
    blocks.header = bounded(header, infinite)
    return blocks
