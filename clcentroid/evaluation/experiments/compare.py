"""Laying out an experiment, and carrying out the runs that are not stored yet."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from numbers import Integral
from pathlib import Path
from time import perf_counter
from typing import Any

from clcentroid.core import capabilities
from clcentroid.core.classifier import Classifier, capabilities_of, is_savable, model_bytes
from clcentroid.core.flags import classifier_from, words_of
from clcentroid.core.options import RunSettings, key_of, with_named_columns
from clcentroid.core.parallel.jobs import for_worker, runner_for
from clcentroid.core.parallel.runner import Task
from clcentroid.data.checks import warn_about_leaks
from clcentroid.data.interop.named import is_table
from clcentroid.data.io.loading import load
from clcentroid.data.table.groups import KeyAttribute, key_attribute, keyed
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import as_table
from clcentroid.data.table.splits import stratified_split
from clcentroid.defaults import none_means_default
from clcentroid.display import progress_bar
from clcentroid.errors import ClcentroidError, describe, log, quoted, silenced
from clcentroid.evaluation.evaluation import Evaluation
from clcentroid.evaluation.experiments import store as stores
from clcentroid.evaluation.experiments.comparison import SCORES, Comparison, Result
from clcentroid.evaluation.folds import Fold, check_percentage, folds_of, split_of, strata_of
from clcentroid.evaluation.scores import nothing_to_score
from clcentroid.files import PathLike


@dataclass(frozen=True)
class _Split:
    """A fold of Weka's cross-validation or, with no folds, a split, stratified if it can be."""

    seed: int
    percentage: float = 0
    folds: int = 0
    fold: int = 0


class _Splitter:
    """A data set that keeps its latest cross-validation, as the folds are asked for one by one."""

    def __init__(self, data: Instances) -> None:
        self.data = data
        self._latest: dict[int, list[Fold]] = {}  # by seed

    def rows(self, split: _Split) -> Fold:
        if split.folds:
            folds = self._latest.get(split.seed) or folds_of(self.data, split.folds, split.seed)
            self._latest = {split.seed: folds}
            return folds[split.fold]
        if self.data.row_keys:
            return split_of(self.data, split.percentage, split.seed)
        held_out = (100 - split.percentage) / 100
        train, test = stratified_split(strata_of(self.data), held_out, split.seed)
        if not len(test):
            raise ClcentroidError(f"splitting at {split.percentage:g}% leaves no test rows")
        return train, test


@none_means_default
def compare(
    classifiers: Iterable[str | Classifier] | Mapping[str, str | Classifier],
    data_sets: Iterable[PathLike | Instances] | Mapping[str, PathLike | Instances],
    *,
    runs: int | None = None,
    folds: int | None = None,
    percentage: float = 66,
    seed: int = 1,
    group: str | int | None = None,
    time: str | int | None = None,
    encoding: str | None = None,
    store: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    device: str | int | None = None,
    progress: bool = False,
) -> Comparison:
    """Test each classifier on each data set, on the same splits.

    A classifier is an object, or its command-line words, such as "j48 -C 0.1". A data set is a
    table or a path, which is read with `encoding`. Dictionaries give them names of your own.

    Each run is a split with `percentage` for training, or a cross-validation of `folds`. Both are
    stratified if the class is nominal. The seeds of the splits and of the models go up by 1 with
    each run. With `store`, a file, finished runs are kept at once and never repeated.

    With `group`, an attribute, splits keep each group's rows together. With `time` they train on
    earlier rows than they test. These are the same in every run, so there is 1 run instead of 10.
    """
    settings, models = RunSettings(device, progress, jobs, scheduler), _models(classifiers)
    tables = _tables(data_sets, key_attribute(group, time), models.values(), encoding)
    is_timed = any(data.row_keys and data.row_keys.kind == "time" for data in tables.values())
    splits = _splits((1 if is_timed else 10) if runs is None else runs, folds, percentage, seed)
    # Without a store nothing is recalled, so the keys can do without the costly digests.
    conditions = {name: _conditions(m, settings) if store else {} for name, m in models.items()}
    planned = []
    for data_name, data in tables.items():
        if folds is not None and folds > len(data):
            raise ClcentroidError(f"{data_name} has {len(data)} rows, too few for {folds} folds")
        digest, splitter = stores.data_digest(data) if store else None, _Splitter(data)
        if data.row_keys:
            splitter.rows(splits[0])  # too few groups or times should show before any training
        for name, model in models.items():
            if (own := key_of(model)) and not data.row_keys:
                notice = f"only {quoted(name)} itself validates by {own.kind}; "
                notice += "for honest scores, give that to compare too"
                log.warning(notice, extra={"topic": "a classifier's own validation"})
            in_worker = for_worker(with_named_columns(model, data), settings)
            for split in splits:
                number = split.seed - splits[0].seed
                seeded = in_worker.make_copy(seed=model.seed + number)
                facts = {"data": digest, "classifier": seeded, "split": asdict(split)}
                task = Task(_measure, splitter, (seeded, split), model.uses_device)
                place = Result(data_name, name, number + 1, split.fold + 1)
                planned.append((place, stores.run_key(facts | conditions[name]), task))
    return Comparison(_results(planned, store, settings), is_timed)


def _conditions(model: Classifier, settings: RunSettings) -> dict[str, object]:
    """The code, and any device that may round in its own way."""
    from clcentroid.evaluation.experiments.code import code_digest  # late, as it loads joblib

    conditions: dict[str, object] = {"code": code_digest(model.make_copy(seed=0))}
    if model.uses_device and settings.scheduler:
        conditions["rounding"] = "a cluster's"  # its devices cannot be seen from here
    elif model.uses_device:
        from clcentroid.opencl.runtime.selection import roundings

        wanted = model.run.device if settings.device is None else settings.device
        conditions["rounding"] = roundings(wanted)
    return conditions


def _results(
    planned: list[tuple[Result, str, Task]], path: PathLike | None, settings: RunSettings
) -> list[Result]:
    """Each run with its measures or its error. An error is not stored, as its cause may pass."""
    with stores.opened(path, writes=True) as store:
        results = [stores.recalled(store, key, run) for run, key, _ in planned]
        left = [index for index, run in enumerate(results) if not run.measures]
        if stored := len(planned) - len(left):
            log.info("%d of %d runs are in the store already", stored, len(planned))
        if not (tasks := [planned[index][2] for index in left]):
            return results
        with (
            runner_for(settings, any(task.uses_device for task in tasks)) as runner,
            progress_bar(settings.progress, "compare", " runs", len(tasks)) as bar,
        ):
            for number, outcome in runner.as_completed(tasks):
                run, key, _ = planned[index := left[number]]
                if isinstance(outcome, ClcentroidError):
                    results[index] = replace(run, error=str(outcome))
                else:
                    results[index] = replace(run, measures=outcome)
                    stores.keep(store, key, results[index])
                bar.update()
    return results


@silenced()
def _measure(splitter: _Splitter, model: Classifier, split: _Split) -> dict[str, float]:
    """One run."""
    try:
        train, test = (splitter.data[rows] for rows in splitter.rows(split))
        if not len(capabilities.labelled_rows(test)):
            raise nothing_to_score("no row that is held out")
        model, on_test, on_training = model.make_copy(), Evaluation(train), Evaluation(train)
        if model.uses_device:  # so that the first run's time leaves out finding and checking it
            from clcentroid.opencl.runtime.selection import warm_up

            warm_up(model.run.device)
        start = perf_counter()
        model.build_classifier(train)
        trained = perf_counter()
        on_test._predict(model, test)
        times = {"training_seconds": trained - start, "testing_seconds": perf_counter() - trained}
        on_training._predict(model, train)

        names = SCORES[train.class_attribute.type]
        measures = model.measures() | {name: getattr(on_test, name) for name in names}
        measures |= on_test.loss_measures | {f"training_{names[0]}": getattr(on_training, names[0])}
        measures |= times | {"training_rows": len(train), "test_rows": len(test)}
        if is_savable(model):
            measures["model_bytes"] = len(model_bytes(model))
        return {name: float(value) for name, value in measures.items()}
    except Exception as error:  # whatever a plugin raises must not stop the other runs
        raise ClcentroidError(describe(error)) from error


def _splits(runs: int, folds: int | None, percentage: float, seed: int) -> list[_Split]:
    for name, value, least in (("runs", runs, 1), ("folds", folds, 2), ("seed", seed, -(2**63))):
        if value is not None and not (isinstance(value, Integral) and value >= least):
            bound = f", at least {least}" if least > 0 else ""
            raise ClcentroidError(f"{name} must be a whole number{bound}, not {value!r}")
    check_percentage(percentage)
    seeds = range(seed, seed + runs)
    if folds is None:
        return [_Split(seed, float(percentage)) for seed in seeds]
    return [_Split(seed, 0, int(folds), fold) for seed, fold in product(seeds, range(folds))]


def _models(classifiers: Any) -> dict[str, Classifier]:
    pairs = []
    for name, given in _entries(classifiers, "classifier"):
        model = classifier_from(given)
        usual = given if isinstance(given, str) else " ".join(words_of(model))
        pairs.append((name or usual, model))
    return _by_name(pairs, "classifiers")


def _tables(
    data_sets: Any, key: KeyAttribute | None, models: Iterable[Classifier], encoding: str | None
) -> dict[str, Instances]:
    entries = _entries([data_sets] if is_table(data_sets) else data_sets, "data set")
    paths = [given for name, given in entries if not name and isinstance(given, str | os.PathLike)]
    file_names, pairs = iter(names_of_files(paths)), []
    for name, given in entries:
        if isinstance(given, str | os.PathLike):
            data, name = load(given, encoding=encoding), name or next(file_names)
        else:
            data = as_table(given, "a data set, unless it is a path,")
        data = capabilities.with_settled_class(data, *map(capabilities_of, models))
        capabilities.require_class(data)
        if not len(capabilities.labelled_rows(data)):
            raise nothing_to_score(f"no row of {name or data.source}")
        capabilities.warn_about_class(data)
        warn_about_leaks(data := keyed(data, key))
        pairs.append((name or data.relationname, data))
    return _by_name(pairs, "data sets")


def names_of_files(paths: Sequence[PathLike]) -> list[str]:
    """Without folder and ending, unless that confuses them, as with a/train.csv and b/train.csv."""
    names = [Path(str(path).removesuffix(".gz")).stem for path in paths]
    if len(set(names)) < len(names):
        names = list(_by_name([(str(path), path) for path in paths], "data sets"))
    return names


def _entries(given: Any, kind: str) -> list[tuple[str, Any]]:
    """Each item with the name that the user gave it, if any."""
    if isinstance(given, str | os.PathLike | Instances) or not isinstance(given, Iterable):
        given = [given]
    pairs = given.items() if isinstance(given, Mapping) else (("", item) for item in given)
    if not (entries := [(str(name), item) for name, item in pairs]):
        raise ClcentroidError(f"name at least one {kind}")
    return entries


def _by_name(pairs: list[tuple[str, Any]], kind: str) -> dict[str, Any]:
    name, count = Counter(name for name, _ in pairs).most_common(1)[0]
    if count > 1:
        hint = "; in Python, a dictionary gives them names"
        raise ClcentroidError(f"two {kind} are both named {quoted(name)}{hint}")
    return dict(pairs)
