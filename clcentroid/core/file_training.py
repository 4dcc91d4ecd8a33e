"""Training on a file: at once if it fits in the memory allowed, and else in blocks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any, Protocol, Self

import numpy as np

from clcentroid.arrays import Floats, child_seed
from clcentroid.core.capabilities import (
    Capabilities,
    check_class,
    check_row_counts,
    check_rows,
    labelled_rows,
    usable_part,
    warn_about_missing_classes,
    with_settled_class,
)
from clcentroid.core.options import key_of, set_key, with_named_columns
from clcentroid.data.checks import point_out_sentinels, warn_about_leaks
from clcentroid.data.columns.attribute import is_missing
from clcentroid.data.io.loading import opened, without_ignored
from clcentroid.data.io.options import LoadOptions
from clcentroid.data.io.streaming import Budget, DiskBlocks, Spool
from clcentroid.data.table.groups import check_keys, keyed
from clcentroid.data.table.headers import bounded, clipped, extremes
from clcentroid.data.table.instances import Instances
from clcentroid.display import progress_bar
from clcentroid.files import PathLike
from clcentroid.memory import NotEnoughMemoryError, reporting_lack_of_memory, size_text
from clcentroid.threads import limited

EvalSet = Callable[[Instances], Instances]  # from the training header, which a file is read by


class _ClippedBlocks(DiskBlocks):
    """The bounds are known only once all rows are written."""

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return clipped(found) if isinstance(found, Instances) else found


def training_blocks(
    spool: Spool, budget: Budget, capabilities: Capabilities, model: "_Model"
) -> DiskBlocks:
    """They take the place of the spool's rows in its file."""
    name, seed, model = model.name, model.seed, with_named_columns(model, spool.header)
    check_class(spool.header, capabilities, name)  # the rows on disk cannot change their type
    header = usable_part(with_settled_class(spool.header, capabilities), capabilities, name)
    numeric = [i for i in header.predictors if header.attributes[i].is_numeric]
    ends: dict[int, Floats] = {index: np.empty(0) for index in numeric}

    def labelled_runs() -> Iterator[Instances]:
        missing = 0
        for before, run in spool.runs():
            check_rows(run, capabilities, name, before)
            model._check_rows(run, before)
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
    if spool.keys and (keys := blocks[0].row_keys):
        check_keys(keys, len(spool) - spool.keys.present, len(spool), header.source)
    infinite = {index: own for index, own in ends.items() if np.isinf(own).any()}
    blocks.header = bounded(header, infinite)
    return blocks


class _Model(Protocol):
    """What is used of `Classifier`, whose module imports this one."""

    run: Any
    seed: Any
    _header: Instances | None

    @property
    def name(self) -> str: ...
    def make_copy(self) -> Self: ...
    def build_classifier(self, data: Instances, eval_set: Any = None) -> Self: ...
    def _judged_by(self, eval_set: Instances | EvalSet | None) -> Self: ...
    def _check_options(self) -> None: ...
    def _check_rows(self, data: Instances, before: int) -> None: ...
    def _block_capabilities(self) -> Capabilities | None: ...
    def _fit_blocks(self, blocks: Sequence[Instances]) -> None: ...


def _with_named_key(model: _Model, data: Instances) -> _Model:
    """A position would not do later on, as it counts ignored attributes too."""
    if data.row_keys:
        set_key(model, data.row_keys.kind, data.row_keys.name)
    return model


@reporting_lack_of_memory()
def train_on_file(
    model: _Model,
    path: PathLike,
    options: LoadOptions,
    memory: str | int,
    eval_set: Instances | EvalSet | None = None,
) -> int:
    """`build_from_file`. Returns the file's number of rows."""
    budget = Budget.of(memory)
    model._judged_by(eval_set)._check_options()
    key = key_of(model)
    with (
        limited(model.run.jobs),
        opened(path, options, whole=False, reader_bytes=budget.table_bytes) as table,
    ):
        if table.fits(budget.table_bytes):
            data = keyed(without_ignored(whole := table.whole(), options), key, whole)
            del whole
            vars(model).update(
                vars(_with_named_key(model.make_copy(), data).build_classifier(data, eval_set))
            )
            return len(data)
        source, size = table.first_header().source, size_text(budget.total)
        too_large = f"{source} is too large to train on at once in {size}"
        if options.text:
            raise NotEnoughMemoryError(
                f"{too_large}, and text cannot be trained on in blocks; allow more memory"
            )
        if (capabilities := model._block_capabilities()) is None:
            raise NotEnoughMemoryError(
                f"{too_large}, and {model.name} cannot train on it in blocks; "
                "use cooperative, or allow more memory"
            )
        with closing(Spool(table, budget, key)) as spool:
            with progress_bar(model.run.progress, "reading", " rows") as bar:
                spool.fill(bar.update)
            blocks = training_blocks(spool, budget, capabilities, model)
            named = with_named_columns(_with_named_key(model.make_copy(), blocks[0]), spool.header)
            trained = named._judged_by(eval_set)
            trained._header = blocks.header
            warn_about_leaks(blocks[0])
            trained._fit_blocks(blocks)
    vars(model).update(vars(trained))
    return len(spool)
