import json
import shlex

from clcentroid.cli import classifications
from clcentroid.cli.command import (
    LOAD,
    RUNNING,
    SAVE,
    TEST,
    THRESHOLD,
    TRAIN,
    Command,
    chosen_classifier,
)
from clcentroid.cli.flags import COLUMN_FLAGS, GROUP, READING, TIME, keyed_data, reading
from clcentroid.core.capabilities import require_nominal_class
from clcentroid.core.classifier import check_savable
from clcentroid.core.parsing import Arguments, Flag
from clcentroid.core.registry import load_model
from clcentroid.data.io.loading import load_all
from clcentroid.data.io.saving import save, writer_for
from clcentroid.data.io.text import STANDARD_INPUT
from clcentroid.data.io.verbatim import Transcript
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, log
from clcentroid.evaluation.run import EvaluationRun
from clcentroid.files import check_outputs
from clcentroid.scoring.thresholds import sought_class, threshold_for

FOLDS = Flag("-x --folds", "N", "folds of the cross-validation (default: 10)", int)
SEED = Flag("-s --split-seed", "N", "seed of the folds or the split (default: 1)", int)
NO_CV = Flag("-no-cv --no-cv", None, "no cross-validation")
SPLIT = Flag(
    "-split-percentage --split-percentage",
    "P",
    "train on P% of the rows, and test on the rest",
    float,
)
IN_ORDER = Flag("-preserve-order --preserve-order", None, "split without shuffling")
COSTS = Flag("-m --costs", "FILE", "a cost matrix, with a row for each actual class")
NO_TRAINING = Flag("-v --no-training-statistics", None, "leave out the test on the training data")
NO_MODEL = Flag("-o --no-model", None, "leave out the model")
NO_DETAILS = Flag(
    "-do-not-output-per-class-statistics --no-class-details", None, "leave out the table by class"
)
INFORMATION = Flag("-k --information", None, "add information-theoretic measures")
CURVE = Flag(
    "-threshold-file --threshold-file", "FILE", "write a threshold curve, as .arff or .csv"
)
CURVE_LABEL = Flag(
    "-threshold-label --threshold-label",
    "LABEL",
    "the class of that curve (default: first), and of --decisions and --threshold "
    "(default: the second of two)",
)
DECISIONS = Flag(
    "--decisions",
    None,
    "add precision, recall, lift and cost by threshold and by top share of rows",
)
GRAPH = Flag("-g --graph", None, "print only the model's graph, as dot text")
JSON = Flag("--json", None, "print the report as JSON")

_SMALL_ERROR = 0.001  # below this, the report shows one digit at most
_LISTINGS = [classifications.PREDICTIONS, classifications.CLASSIFICATIONS]
_NEEDS = {
    IN_ORDER: [SPLIT],
    CURVE_LABEL: [CURVE, DECISIONS, THRESHOLD],
    LOAD: [TEST],
    INFORMATION: [TRAIN],
    classifications.DISTRIBUTION: [classifications.PREDICTIONS],
}
_EXCLUDES = {
    SPLIT: [TEST, FOLDS],
    LOAD: [TRAIN, SAVE, GROUP, TIME, *COLUMN_FLAGS],
    JSON: [GRAPH, *_LISTINGS],
    GRAPH: [CURVE, THRESHOLD, *_LISTINGS],
    DECISIONS: [GRAPH, *_LISTINGS],
    classifications.PREDICTIONS: [classifications.CLASSIFICATIONS],
}


def run(arguments: Arguments) -> None:
    _check_flags(arguments)
    listing = classifications.request(arguments)
    inputs = [arguments.get(flag) for flag in (TRAIN, TEST, LOAD, COSTS)]
    outputs = [arguments.get(SAVE), arguments.get(CURVE), listing.file if listing else None]
    check_outputs(outputs, [*inputs, *arguments.classifier_words])
    writer_for(arguments.get(CURVE, ""))

    planned, listed = _planned(arguments, listing.transcript if listing else None)
    for flag in (CURVE, CURVE_LABEL, INFORMATION, THRESHOLD):
        if flag in arguments:
            require_nominal_class(planned.reference, flag.name)
    if listing:
        listing.check(listed)
        if listing.listing.distribution:
            require_nominal_class(planned.reference, classifications.DISTRIBUTION.name)
    curve_class = arguments.get(CURVE_LABEL, 0)
    if CURVE in arguments:
        planned.reference.class_code(curve_class)  # a wrong label should show before training
    _plan_decisions(planned, arguments)
    with_model = NO_MODEL not in arguments
    reports = not (listing or GRAPH in arguments)
    if GRAPH in arguments:
        planned.model.check_drawable()
    else:
        on_training = reports and NO_TRAINING not in arguments
        planned.run(reports and with_model, on_training, scores=reports or CURVE in arguments)

    if SAVE in arguments:
        planned.trained_model().save(arguments.get(SAVE))
    if CURVE in arguments:
        save(planned.main_test().evaluation.threshold_curve(curve_class), arguments.get(CURVE))
    if GRAPH in arguments:
        print(planned.trained_model().graph)
    elif listing:
        listing.write(planned.main_test(), listed)
    elif JSON in arguments:
        print(json.dumps(planned.to_dict(with_model), indent=2))
    else:
        details, information = NO_DETAILS not in arguments, INFORMATION in arguments
        print(planned.report(arguments.classifier_words, with_model, details, information))
    if reports and JSON not in arguments:
        _warn_about_small_errors(planned)


def _plan_decisions(planned: EvaluationRun, arguments: Arguments) -> None:
    header, label = planned.reference, arguments.get(CURVE_LABEL)
    if (given := arguments.get(THRESHOLD)) is not None:
        is_named = label is None or "=" in given
        planned.threshold = threshold_for(header, given if is_named else f"{label}={given}")
        label = planned.threshold.code if label is None else label
    planned.decisions = DECISIONS in arguments
    if planned.decisions and header.class_attribute.is_nominal:
        naming = f"{CURVE_LABEL.name} {shlex.quote(header.class_attribute.values[0])}"
        planned.sought = sought_class(header, label, naming)


def _warn_about_small_errors(planned: EvaluationRun) -> None:
    if planned.reference.class_attribute.is_numeric and planned.tests:
        error = planned.main_test().evaluation.root_mean_squared_error
        if 0 < error < _SMALL_ERROR:
            log.warning(
                "the root mean squared error is %.4g, too small for the four decimals of Weka's "
                "report; --json gives every measure in full",
                error,
            )


def _check_flags(arguments: Arguments) -> None:
    for flag, others in _EXCLUDES.items():
        arguments.refuse_together(flag, *others)
    for flag, needed in _NEEDS.items():
        if flag in arguments and not any(one in arguments for one in needed):
            raise ClcentroidError(f"{flag.name} needs {' or '.join(one.name for one in needed)}")


def _planned(
    arguments: Arguments, transcript: Transcript | None
) -> tuple[EvaluationRun, Instances]:
    """The run, and its tested rows with every attribute of their file."""
    train = listed = test = None
    if arguments.get(TRAIN) == arguments.get(TEST) == STANDARD_INPUT:
        raise ClcentroidError("only one of -t and -T can be standard input")
    if LOAD in arguments:
        model = load_model(arguments.get(LOAD))
        if arguments.classifier_words:
            raise ClcentroidError(f"{arguments.classifier_words[0]} cannot change a saved model")
        if arguments.names and arguments.names[0].lower() != model.name:
            raise ClcentroidError(
                f"{arguments.get(LOAD)} holds {model.name}, not {arguments.names[0]}"
            )
    else:
        model = chosen_classifier(arguments)
        if SAVE in arguments:
            check_savable(model)
        own = None if TEST in arguments else transcript
        train, listed = keyed_data(arguments.required(TRAIN), arguments, model, own)
    if TEST in arguments:
        like = model.header if train is None else train
        listed = test = load_all(arguments.get(TEST), reading(arguments, like, transcript))
    assert listed is not None
    planned = EvaluationRun(
        model,
        train,
        test=test,
        folds=None if NO_CV in arguments else arguments.get(FOLDS, 10),
        percentage=arguments.get(SPLIT),
        seed=None if IN_ORDER in arguments else arguments.get(SEED, 1),
        costs=arguments.get(COSTS),
    )
    return planned, listed


COMMAND = Command(
    "evaluate",
    "NAME -t TRAIN [-T TEST | -x FOLDS | -split-percentage P] [options] | -l MODEL -T TEST",
    "{name} -t iris.arff -x 5",
    [
        *(TRAIN, TEST, *READING, FOLDS, SEED, NO_CV, SPLIT, IN_ORDER, GROUP, TIME),
        *(SAVE, LOAD, COSTS),
        *(NO_TRAINING, NO_MODEL, NO_DETAILS, INFORMATION, *classifications.FLAGS),
        *(THRESHOLD, DECISIONS, CURVE, CURVE_LABEL, GRAPH, JSON, *RUNNING),
    ],
    run,
    takes_classifier=True,
)
