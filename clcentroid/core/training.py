"""The half of a classifier that trains: on a table, on many parts of one, or on a file."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np

from clcentroid.arrays import Floats, child_seed
from clcentroid.core import capabilities as checks
from clcentroid.core.capabilities import Capabilities, training_rows, with_settled_class
from clcentroid.core.options import Configurable, Option, key_of, set_key, with_named_columns
from clcentroid.core.protocols import offers
from clcentroid.data.checks import point_out_sentinels, warn_about_leaks
from clcentroid.data.columns.attribute import is_missing
from clcentroid.data.io.loading import opened, without_ignored
from clcentroid.data.io.options import LoadOptions
from clcentroid.data.io.streaming.blocks import DiskBlocks
from clcentroid.data.io.streaming.spool import Spool
from clcentroid.data.io.streaming.storage import Budget
from clcentroid.data.table.duplicates import checksum
from clcentroid.data.table.groups import check_keys, keyed
from clcentroid.data.table.headers import bounded, extremes, infinite_predictors
from clcentroid.data.table.instances import Instances, Rows
from clcentroid.data.table.matching import as_table
from clcentroid.data.table.words import has_text, with_words_of
from clcentroid.display import progress_bar
from clcentroid.errors import ClcentroidError, silenced
from clcentroid.files import PathLike
from clcentroid.memory import NotEnoughMemoryError, reporting_lack_of_memory, size_text
from clcentroid.threads import limited

Model = TypeVar("Model", bound="Trainable")
# Rows, or how to read them once the training header has settled their types.
EvalSet = Instances | Callable[[Instances], Instances] | None


class Trainable(Configurable):
    """Training always works on a copy, so if it fails, an earlier model is kept."""

    capabilities = Capabilities()
    uses_device = False  # if so, many fits are best made by one build_many in one process

    seed = Option(1, "seed of the model's random numbers")

    _takes_eval_set = False
    _eval_set: Callable[[Instances], Instances] | None = None  # only while it trains
    _is_described = True  # unless it is only tried
    _header: Instances | None = None  # until it is trained
    _checksum: int | None = None  # by which a report knows the training rows, if no profile tells

    @property
    def header(self) -> Instances:
        """The attributes that the model was trained with, without rows."""
        return self._require_trained()

    def _require_trained(self) -> Instances:
        if self._header is None:
            raise ClcentroidError(f"{self.name} is not trained yet; call build_classifier first")
        return self._header

    def build_classifier(self, data: Instances, eval_set: EvalSet = None) -> Self:
        """Train. A frame's class is its last column.

        `cooperative` judges its training by the rows of `eval_set`, in place of folds of `data`.
        """
        _take_over(self, *_judged_by(self, eval_set).build_many(data, [slice(None)], [self.seed]))
        return self

    def build_from_file(
        self, path: PathLike, memory: str | int, eval_set: EvalSet = None, **reading: Any
    ) -> Self:
        """Train on a file of any size, within `memory`: bytes, or a size such as "1G".

        `reading` takes the arguments of `load`. A file that fits is simply loaded.
        """
        train_on_file(self, path, LoadOptions(**reading), memory, eval_set)
        return self

    @reporting_lack_of_memory()
    def build_many(
        self, data: Instances, row_sets: Sequence[Rows], seeds: Sequence[int], describe: bool = True
    ) -> list[Self]:
        """One trained copy per row set and seed, each as `build_classifier` would make it.

        Models that are only tried need not `describe` their rows, which changes no prediction.
        """
        if len(row_sets) != len(seeds):
            raise ClcentroidError(f"{len(row_sets)} row sets need as many seeds, not {len(seeds)}")
        data = as_table(data, "the training data", not self.capabilities.nominal_class or None)
        data = keyed(with_settled_class(data, capabilities_of(self)), key_of(self))
        named = with_named_columns(self, data)
        named._check_rows(data)
        checks.check_class(data, capabilities_of(self), self.name)
        models = [named.make_copy(seed=seed) for seed in seeds]
        for model in models:
            model._check_options()
            model._eval_set, model._is_described = self._eval_set, describe
        if infinite_predictors(data) or has_text(data):
            for model, rows in zip(models, row_sets, strict=True):
                table, own_rows = _with_bounds_and_words(data, rows)
                _train(named, [model], table, [own_rows])
        else:
            _train(named, models, data, row_sets)
        return models

    # For subclasses

    def _fit(self, data: Instances) -> None:
        raise NotImplementedError(f"{type(self).__name__} must implement _fit")

    def _fit_many(self, models: Sequence[Self], tables: Iterator[Instances]) -> None:
        """Override to share work between fits. The models differ only in their seeds."""
        for model, table in zip(models, tables, strict=True):
            model._fit(table)

    def _fit_blocks(self, blocks: Sequence[Instances]) -> None:
        """Override to train on files larger than memory. A block is read each time it is asked for.

        All have the same header and about the same size. Each is a random sample of the rows with
        a known class and a weight above 0, in random order, and the first has every class.
        With the option `group`, it is a sample of the groups.
        """
        raise NotImplementedError

    def _predict_numbers(self, data: Instances) -> Floats:
        """Only a classifier that overrides this is trained on a numeric class."""
        raise NotImplementedError(f"{type(self).__name__} must implement _predict_numbers")

    def _check_rows(self, data: Instances, before: int = 0) -> None:
        """Override to refuse values, by their row. In their file, these follow `before` others."""

    def _describe_rows(self, data: Instances) -> None:
        """After the fit, note what the model's text is to say of its labelled training rows."""


def predicts_numbers(model: Trainable | type[Trainable]) -> bool:
    classifier = model if isinstance(model, type) else type(model)
    return classifier._predict_numbers is not Trainable._predict_numbers


def capabilities_of(model: Trainable | type[Trainable]) -> Capabilities:
    """One that takes over its base's capabilities is not made a regressor by that."""
    if predicts_numbers(model) or not model.capabilities.nominal_class:
        return model.capabilities
    return replace(model.capabilities, numeric_class=False)


def _judged_by(model: Model, eval_set: EvalSet) -> Model:
    """A copy that trains with this eval set."""
    if eval_set is None:
        return model
    if not model._takes_eval_set:
        raise ClcentroidError(f"{model.name} takes no eval set; cooperative does")
    twin = model.make_copy()
    twin._eval_set = eval_set if callable(eval_set) else lambda header: eval_set
    return twin


def _take_over(model: Trainable, trained: Trainable) -> None:
    """In one step, as other threads may be predicting. Only what a user has attached stays."""
    attached = {name: value for name, value in vars(model).items() if not name.startswith("_")}
    model.__dict__ = attached | vars(trained)


def _train(
    classifier: Model, models: Sequence[Model], data: Instances, row_sets: Sequence[Rows]
) -> None:
    """Fit copies of the classifier that share a header, each on its rows."""
    usable = checks.usable_part(data, capabilities_of(classifier), classifier.name)
    header = usable.header()
    for model in models:
        model._header = header
    tables = (training_rows(usable[rows], classifier.capabilities) for rows in row_sets)
    with limited(classifier.run.jobs):
        if any(isinstance(rows, slice) for rows in row_sets):  # as opposed to folds and subsets
            warn_about_leaks(usable)
        with silenced():
            classifier._fit_many(models, tables)
    if not offers(classifier, "training_profile"):
        for model, rows in zip(models, row_sets, strict=True):
            table = training_rows(usable[rows], Capabilities())
            model._checksum = checksum(table, model.header)
            if model._is_described:
                model._describe_rows(table)


def _with_bounds_and_words(data: Instances, rows: Rows) -> tuple[Instances, Rows]:
    """One model's table and its rows there. Only they have a say in the bounds and vocabulary."""
    if infinite_predictors(data):
        data = bounded(data[rows])
        rows = slice(None) if isinstance(rows, slice) else np.arange(len(data))
    if has_text(data):
        data = with_words_of(data, training_rows(data[rows], Capabilities()))
    return data, rows


@reporting_lack_of_memory()
def train_on_file(
    model: Trainable, path: PathLike, options: LoadOptions, memory: str | int, eval_set: EvalSet
) -> int:
    """At once if the file fits in `memory`, and else in blocks. Returns its number of rows."""
    budget, key, twin = Budget.of(memory), key_of(model), model.make_copy()
    _judged_by(twin, eval_set)._check_options()
    with (
        limited(model.run.jobs),
        opened(path, options, whole=False, reader_bytes=budget.table_bytes) as table,
    ):
        if table.fits(budget.table_bytes):
            data = keyed(without_ignored(whole := table.whole(), options), key, whole)
            del whole
            set_key(twin, data)
            _take_over(model, twin.build_classifier(data, eval_set))
            return len(data)
        if options.text or type(model)._fit_blocks is Trainable._fit_blocks:
            obstacle = f"{model.name} cannot train on it in blocks; use cooperative, or"
            obstacle = "text cannot be trained on in blocks;" if options.text else obstacle
            raise NotEnoughMemoryError(
                f"{table.first_header().source} is too large to train on at once in "
                f"{size_text(budget.total)}, and {obstacle} allow more memory"
            )
        with closing(Spool(table, budget, key)) as spool:
            with progress_bar(model.run.progress, "reading", " rows") as bar:
                spool.fill(bar.update)
            twin = _judged_by(with_named_columns(twin, spool.header), eval_set)
            blocks = _training_blocks(twin, spool, budget)
            set_key(twin, blocks[0])
            warn_about_leaks(blocks[0])
            twin._header = blocks.header
            twin._fit_blocks(blocks)
    _take_over(model, twin)
    return len(spool)


def _training_blocks(model: Trainable, spool: Spool, budget: Budget) -> DiskBlocks:
    """They take the place of the spool's rows in its file."""
    able, name = capabilities_of(model), model.name
    checks.check_class(spool.header, able, name)  # the rows on disk cannot change their type
    header = checks.usable_part(with_settled_class(spool.header, able), able, name)
    numeric = [i for i in header.predictors if header.attributes[i].is_numeric]
    ends: dict[int, Floats] = dict.fromkeys(numeric, np.empty(0))

    def labelled_runs() -> Iterator[Instances]:
        missing = 0
        for before, run in spool.runs():
            checks.check_rows(run, able, name, before)
            model._check_rows(run, before)
            point_out_sentinels(run)
            missing += int(np.count_nonzero(is_missing(run.classes)))
            rows = checks.labelled_rows(run)
            run = run if len(rows) == len(run) else run[rows]
            for index, known in ends.items():
                ends[index] = extremes(np.append(known, extremes(run.columns[index])))
            yield run
        checks.warn_about_class(header, missing, len(spool))

    most_rows, seed = budget.block_rows(header.num_attributes), child_seed(model.seed, "blocks")
    blocks = DiskBlocks(labelled_runs(), header, spool.file, most_rows, seed)
    checks.check_row_counts(len(spool), blocks.rows, header.source)
    if spool.keys and (keys := blocks[0].row_keys):
        check_keys(keys, len(spool) - spool.keys.present, len(spool), header.source)
    blocks.header = bounded(header, {i: own for i, own in ends.items() if np.isinf(own).any()})
    return blocks
