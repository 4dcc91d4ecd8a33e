"""Training on a file: at once if it fits in the memory allowed, and else in blocks."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any, Protocol, Self

from clcentroid.classifiers.contract.capabilities import Capabilities
from clcentroid.classifiers.contract.keys import key_of, with_named_columns
from clcentroid.classifiers.contract.leaks import warn_about_leaks
from clcentroid.classifiers.contract.streaming import training_blocks
from clcentroid.data.formats.loading import opened, without_ignored
from clcentroid.data.formats.options import LoadOptions
from clcentroid.data.streaming.budget import Budget
from clcentroid.data.streaming.spooling import Spool
from clcentroid.data.table.instances import Instances
from clcentroid.files import PathLike
from clcentroid.memory import NotEnoughMemoryError, reporting_lack_of_memory, size_text
from clcentroid.progress import progress_bar


class _Model(Protocol):
    """What is used of `Classifier`, whose module imports this one."""

    run: Any
    seed: Any
    _header: Instances | None

    @property
    def name(self) -> str: ...
    def make_copy(self) -> Self: ...
    def build_classifier(self, data: Instances) -> Self: ...
    def _check_options(self) -> None: ...
    def _block_capabilities(self) -> Capabilities | None: ...
    def _fit_blocks(self, blocks: Sequence[Instances]) -> None: ...


@reporting_lack_of_memory()
def train_on_file(model: _Model, path: PathLike, options: LoadOptions, memory: str | int) -> int:
    """`build_from_file`. Returns the file's number of rows."""
    budget = Budget.of(memory)
    (trained := model.make_copy())._check_options()
    with opened(path, options, whole=False, reader_bytes=budget.table_bytes) as table:
        if table.fits(budget.table_bytes):
            model.build_classifier(data := without_ignored(table.whole(), options))
            return len(data)
        source, size = table.first_header().source, size_text(budget.total)
        too_large = f"{source} is too large to train on at once in {size}"
        if options.text:
            raise NotEnoughMemoryError(
                f"{too_large}, and text cannot be trained on in blocks; allow more memory"
            )
        if key := key_of(model):
            raise NotEnoughMemoryError(
                f"{too_large}, and blocks cannot be validated by {key.kind}; allow more memory"
            )
        if (capabilities := model._block_capabilities()) is None:
            raise NotEnoughMemoryError(
                f"{too_large}, and {model.name} cannot train on it in blocks; "
                "use cooperative, or allow more memory"
            )
        with closing(Spool(table, budget)) as spool:
            with progress_bar(model.run.progress, "reading", " rows") as bar:
                spool.fill(bar.update)
            blocks = training_blocks(spool, budget, capabilities, model.name, model.seed)
            trained = with_named_columns(trained, spool.header)
            trained._header = blocks.header
            warn_about_leaks(blocks[0])
            trained._fit_blocks(blocks)
    vars(model).update(vars(trained))
    return len(spool)
