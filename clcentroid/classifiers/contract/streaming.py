"""What `build_classifier` checks and leaves out, for a table that is on disk."""

from collections.abc import Iterator

import numpy as np

from clcentroid.classifiers.common.seeds import child_seed
from clcentroid.classifiers.contract.capabilities import (
    Capabilities,
    check_row_counts,
    check_rows,
    labelled_rows,
    usable_part,
    warn_about_missing_classes,
)
from clcentroid.data.columns.attribute import is_missing
from clcentroid.data.streaming.blocks import Blocks
from clcentroid.data.streaming.budget import Budget
from clcentroid.data.streaming.spooling import Spool
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.oddities import point_out_sentinels


def training_blocks(
    spool: Spool, budget: Budget, capabilities: Capabilities, name: str, seed: int
) -> Blocks:
    """They take the place of the spool's rows in its file."""
    header = usable_part(spool.header, capabilities, name)

    def labelled_runs() -> Iterator[Instances]:
        missing = 0
        for before, run in spool.runs():
            check_rows(run, capabilities, name, before)
            point_out_sentinels(run)
            missing += int(np.count_nonzero(is_missing(run.classes)))
            rows = labelled_rows(run)
            yield run if len(rows) == len(run) else run[rows]
        warn_about_missing_classes(header, missing, len(spool))

    most_rows = budget.block_rows(header.num_attributes)
    blocks = Blocks(labelled_runs(), header, spool.file, most_rows, child_seed(seed, "blocks"))
    check_row_counts(len(spool), blocks.rows, header.source)
    return blocks
