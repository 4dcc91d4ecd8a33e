"""Laying out an experiment, and carrying out what is not stored yet."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from clcentroid.core.capabilities import (
    Capabilities,
    labelled_rows,
    require_class,
    warn_about_class,
    with_settled_class,
)
from clcentroid.core.classifier import Classifier, capabilities_of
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
from clcentroid.defaults import none_means_default
from clcentroid.display import progress_bar
from clcentroid.errors import ClcentroidError, log, quoted
from clcentroid.evaluation.experiments.code import code_digest
from clcentroid.evaluation.experiments.comparison import Comparison
from clcentroid.evaluation.experiments.runs import Result, Split, Splitter, measure
from clcentroid.evaluation.experiments.store import (
    data_digest,
    keep,
    opened,
    run_key,
    stored_measures,
)
from clcentroid.evaluation.scores import nothing_to_score
from clcentroid.files import PathLike

Classifiers = Iterable[str | Classifier] | Mapping[str, str | Classifier]
DataSets = Iterable[PathLike | Instances] | Mapping[str, PathLike | Instances]


@none_means_default
def compare(
    classifiers: Classifiers,
    data_sets: DataSets,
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
    settings = RunSettings(device, progress, jobs, scheduler)
    models = _models(classifiers)
    able = list(map(capabilities_of, models.values()))
    tables = _tables(data_sets, key_attribute(group, time), able, encoding)
    is_timed = any(data.row_keys and data.row_keys.kind == "time" for data in tables.values())
    splits = _splits((1 if is_timed else 10) if runs is None else runs, folds, percentage, seed)
    conditions = {name: _conditions(m, settings) if store else {} for name, m in models.items()}
    places: list[tuple[str, Result]] = []  # by key, which equal runs share
    tasks: dict[str, Task] = {}
    for data_name, data in tables.items():
        if folds is not None and folds > len(data):
            raise ClcentroidError(f"{data_name} has {len(data)} rows, too few for {folds} folds")
        digest, splitter = data_digest(data), Splitter(data)
        if data.row_keys:
            splitter.rows(splits[0])  # too few groups or times should show before any training
        for name, model in models.items():
            if (own := key_of(model)) and not data.row_keys:
                log.warning(
                    "only %s itself validates by %s; for honest scores, give that to compare too",
                    quoted(name),
                    own.kind,
                    extra={"topic": "a classifier's own validation"},
                )
            in_worker = for_worker(with_named_columns(model, data), settings)
            for split in splits:
                number = split.seed - seed
                seeded = in_worker.make_copy(seed=model.seed + number)
                key = run_key(digest, seeded, split, **conditions[name])
                tasks[key] = Task(measure, splitter, (seeded, split), model.uses_device)
                places.append((key, Result(data_name, name, number + 1, split.fold + 1)))

    with opened(store, writes=True) as database:
        outcomes = _run_missing(tasks, dict(places), database, settings)
    return Comparison((replace(place, **outcomes[key]) for key, place in places), is_timed)


def _conditions(model: Classifier, settings: RunSettings) -> dict[str, object]:
    """The code, and any device that may round in its own way."""
    conditions: dict[str, object] = {"code": code_digest(model)}
    if model.uses_device and settings.scheduler:
        conditions["rounding"] = "a cluster's"  # its devices cannot be seen from here
    elif model.uses_device:
        from clcentroid.opencl.runtime.selection import roundings

        wanted = model.run.device if settings.device is None else settings.device
        conditions["rounding"] = roundings(wanted)
    return conditions


def _run_missing(
    tasks: dict[str, Task], places: dict[str, Result], store: Connection, settings: RunSettings
) -> dict[str, dict[str, Any]]:
    """Each run's measures or error. An error is not stored, as its cause may pass."""
    outcomes: dict[str, dict[str, Any]] = {
        key: {"measures": kept} for key in tasks if (kept := stored_measures(store, key))
    }
    if outcomes:
        log.info("%d of %d runs are in the store already", len(outcomes), len(tasks))
    if not (left := [key for key in tasks if key not in outcomes]):
        return outcomes
    with (
        runner_for(settings, any(tasks[key].uses_device for key in left)) as runner,
        progress_bar(settings.progress, "compare", " runs", len(left)) as bar,
    ):
        for index, outcome in runner.as_completed([tasks[key] for key in left]):
            if isinstance(outcome, ClcentroidError):
                outcomes[left[index]] = {"error": str(outcome)}
            else:
                outcomes[key := left[index]] = {"measures": outcome}
                keep(store, key, replace(places[key], measures=outcome))
            bar.update()
    return outcomes


def _splits(runs: int, folds: int | None, percentage: float, seed: int) -> list[Split]:
    for name, value, least in (("runs", runs, 1), ("folds", folds, 2), ("seed", seed, -(2**63))):
        if value is not None and not (isinstance(value, Integral) and value >= least):
            bound = f", at least {least}" if least > 0 else ""
            raise ClcentroidError(f"{name} must be a whole number{bound}, not {value!r}")
    if not 0 < percentage < 100:
        raise ClcentroidError(f"the percentage must be above 0 and below 100, not {percentage:g}")
    seeds = range(seed, seed + runs)
    if folds is None:
        return [Split(seed, float(percentage)) for seed in seeds]
    return [Split(seed, folds=int(folds), fold=fold) for seed in seeds for fold in range(folds)]


def _models(classifiers: Classifiers) -> dict[str, Classifier]:
    pairs = []
    for name, given in _entries(classifiers, "classifier"):
        model = classifier_from(given)
        usual = given if isinstance(given, str) else " ".join(words_of(model))
        pairs.append((name or usual, model))
    return _by_name(pairs, "classifiers")


def names_of_files(paths: Sequence[PathLike]) -> list[str]:
    """Without folder and ending, unless that confuses them, as with a/train.csv and b/train.csv."""
    names = [Path(str(path).removesuffix(".gz")).stem for path in paths]
    if len(set(names)) < len(names):
        names = list(_by_name([(str(path), path) for path in paths], "data sets"))
    return names


def _tables(
    data_sets: DataSets, key: KeyAttribute | None, able: list[Capabilities], encoding: str | None
) -> dict[str, Instances]:
    entries = _entries([data_sets] if is_table(data_sets) else data_sets, "data set")
    paths = [given for name, given in entries if not name and isinstance(given, str | os.PathLike)]
    file_names, pairs = iter(names_of_files(paths)), []
    for name, given in entries:
        if is_path := isinstance(given, str | os.PathLike):
            data = load(given, encoding=encoding)
        else:
            data = as_table(given, "a data set, unless it is a path,")
        require_class(data := with_settled_class(data, *able))
        if not len(labelled_rows(data)):
            raise nothing_to_score(f"no row of {name or data.source}")
        warn_about_class(data)
        name = name or (next(file_names) if is_path else data.relationname)
        warn_about_leaks(data := keyed(data, key))
        pairs.append((name, data))
    return _by_name(pairs, "data sets")


def _entries(given: Any, kind: str) -> list[tuple[str | None, Any]]:
    if isinstance(given, Mapping):
        entries: list[tuple[str | None, Any]] = [(str(name), v) for name, v in given.items()]
    elif isinstance(given, str | os.PathLike | Instances) or not isinstance(given, Iterable):
        entries = [(None, given)]
    else:
        entries = [(None, value) for value in given]
    if not entries:
        raise ClcentroidError(f"name at least one {kind}")
    return entries


def _by_name(pairs: list[tuple[str, Any]], kind: str) -> dict[str, Any]:
    name, count = Counter(name for name, _ in pairs).most_common(1)[0]
    if count > 1:
        raise ClcentroidError(f"two {kind} are both named {quoted(name)}")
    return dict(pairs)
