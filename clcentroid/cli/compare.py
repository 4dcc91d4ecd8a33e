"""The command `compare`: an experiment, and its report."""

import sys

from clcentroid.cli.command import RUNNING, Output, check_files, command, run_settings
from clcentroid.cli.flags import GROUP, READING, TIME, training_data
from clcentroid.core.flags import Arguments, Flag, classifier_from
from clcentroid.data.io.saving import save, writer_for
from clcentroid.errors import ClcentroidError, log
from clcentroid.evaluation.experiments.compare import compare, names_of_files
from clcentroid.evaluation.experiments.comparison import check_report
from clcentroid.evaluation.reports import check_choice
from clcentroid.files import atomic_write, cache_folder

DATA = Flag("-t --train", "FILE...", "the data sets, as ARFF, CSV or Parquet", takes_many=True)
RUNS = Flag("--runs", "N", "each has the next seed (default: 10; with --time, 1)", int)
FOLDS = Flag("-x --folds", "N", "cross-validate in each run (default: one split)", int)
SPLIT = Flag("-split-percentage --split-percentage", "P", "train on P% (default: 66)", float)
SEED = Flag("-s --split-seed", "N", "seed of the first run's split or folds (default: 1)", int)
STORE = Output("--store", "FILE", "where finished runs are kept (default: in the cache folder)")
NO_STORE = Flag("--no-store", None, "neither use nor keep stored runs")
MEASURE = Flag(
    "--measure",
    "NAME...",
    "what to report, such as kappa or mean_absolute_error (default: percent_correct, or "
    "root_mean_squared_error for a numeric class; training_seconds; model_bytes)",
    takes_many=True,
)
BASELINE = Flag("--baseline", "NAME", "the classifier to test the others against (default: first)")
TEST = Flag("--t-test", "corrected|paired", "the test of significance (default: corrected)")
LEVEL = Flag("--significance", "X", "its level (default: 0.05)", float)
FORMAT = Flag("--format", "text|markdown|csv|latex", "of the report (default: text)")
OUTPUT = Output("--output", "FILE", "write the report here (default: standard output)")
RESULTS = Output("--results", "FILE", "also write every run to this .csv or .arff file")
_SPLITTING = [RUNS, FOLDS, SPLIT, SEED, GROUP, TIME]
_REPORTING = [MEASURE, BASELINE, TEST, LEVEL, FORMAT, OUTPUT, RESULTS]


@command(
    "NAME... -t DATA... [options]",
    'j48 "j48 -C 0.1" cooperative -t iris.arff wdbc.arff --runs 5',
    [DATA, *READING, *_SPLITTING, STORE, NO_STORE, *_REPORTING, *RUNNING],
    most_names=sys.maxsize,
)
def compare_command(arguments: Arguments) -> None:
    paths, form = arguments[DATA], arguments.get(FORMAT, "text")
    test, level = arguments.get(TEST, "corrected"), arguments.get(LEVEL, 0.05)
    arguments.refuse_together(FOLDS, SPLIT)
    arguments.refuse_together(STORE, NO_STORE)
    check_report(form, test, level)
    for name in arguments.names:
        classifier_from(name)
    if BASELINE in arguments:
        check_choice(arguments[BASELINE], arguments.names, "classifier")
    if not arguments.among(STORE, NO_STORE) and (usual := _usual_store()):
        arguments[STORE] = usual
        check_files(arguments)
    writer_for(arguments.get(RESULTS, ""))

    tables = (training_data(path, arguments, None)[0] for path in paths)
    comparison = compare(
        arguments.names,
        dict(zip(names_of_files(paths), tables, strict=True)),
        runs=arguments.get(RUNS),
        folds=arguments.get(FOLDS),
        percentage=arguments.get(SPLIT, 66),
        seed=arguments.get(SEED, 1),
        store=arguments.get(STORE),
        **run_settings(arguments),
    )
    if RESULTS in arguments:
        save(comparison.to_instances(), arguments[RESULTS])
    errors = [result.error for result in comparison.results if result.error is not None]
    if len(errors) == len(comparison.results):
        raise ClcentroidError(f"every run failed: {errors[0]}")
    if errors:
        log.warning("%d of %d runs failed", len(errors), len(comparison.results))
    measures = ",".join(arguments[MEASURE]).split(",") if MEASURE in arguments else None
    report = comparison.report(
        form, measures=measures, baseline=arguments.get(BASELINE), test=test, significance=level
    )
    if OUTPUT in arguments:
        with atomic_write(arguments[OUTPUT]) as stream:
            stream.write(report.encode())
    elif form == "csv":
        sys.stdout.buffer.write(report.encode())  # data, which stays exact
    else:
        sys.stdout.write(report)


def _usual_store() -> str | None:
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        log.warning("runs are not stored, as %s cannot be made; give --store", error.filename)
        return None
    return str(cache_folder() / "experiments.sqlite")
