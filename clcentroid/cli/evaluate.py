import json

from clcentroid.classifiers.model_file import check_savable, load_model
from clcentroid.cli import classifications
from clcentroid.cli.command import (
    CLASS,
    DEVICE,
    JOBS,
    LOAD,
    QUIET,
    SAVE,
    TEST,
    TRAIN,
    Command,
    chosen_classifier,
)
from clcentroid.cli.parsing import Arguments, Flag
from clcentroid.data.loading import load
from clcentroid.data.saving import save
from clcentroid.errors import ClcentroidError
from clcentroid.evaluation.trial import Trial
from clcentroid.files import check_outputs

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
    "-threshold-label --threshold-label", "LABEL", "the class of that curve (default: first)"
)
GRAPH = Flag("-g --graph", None, "print only the model's graph, as dot text")
JSON = Flag("--json", None, "print the report as JSON")

_LISTINGS = [classifications.PREDICTIONS, classifications.CLASSIFICATIONS]
_NEEDS = {
    IN_ORDER: SPLIT,
    CURVE_LABEL: CURVE,
    LOAD: TEST,
    INFORMATION: TRAIN,
    classifications.DISTRIBUTION: classifications.PREDICTIONS,
}
_EXCLUDES = {
    SPLIT: [TEST, FOLDS],
    LOAD: [TRAIN, SAVE, CLASS],
    JSON: [GRAPH, *_LISTINGS],
    GRAPH: [CURVE, *_LISTINGS],
    classifications.PREDICTIONS: [classifications.CLASSIFICATIONS],
}


def run(arguments: Arguments) -> None:
    _check_flags(arguments)
    listing = classifications.request(arguments)
    inputs = [arguments.get(flag) for flag in (TRAIN, TEST, LOAD, COSTS)]
    outputs = [arguments.get(SAVE), arguments.get(CURVE), listing.file if listing else None]
    check_outputs(outputs, [*inputs, *arguments.classifier_words])

    trial = _trial(arguments)
    if listing:
        listing.check(trial.tested_data)
    curve_class = trial.reference.class_code(arguments.get(CURVE_LABEL, 0))
    reports = not (listing or GRAPH in arguments)
    if GRAPH in arguments:
        trial.model.check_drawable()
    else:
        trial.run(
            reports and NO_MODEL not in arguments,
            on_training=reports and NO_TRAINING not in arguments,
        )

    if SAVE in arguments:
        trial.trained_model().save(arguments.get(SAVE))
    if CURVE in arguments:
        save(trial.main_test().evaluation.threshold_curve(curve_class), arguments.get(CURVE))
    if GRAPH in arguments:
        print(trial.trained_model().graph)
    elif listing:
        listing.write(trial.main_test(), trial.tested_data)
    elif JSON in arguments:
        print(json.dumps(trial.to_dict(NO_MODEL not in arguments), indent=2))
    else:
        print(
            trial.report(
                arguments.classifier_words,
                with_model=NO_MODEL not in arguments,
                with_details=NO_DETAILS not in arguments,
                with_information=INFORMATION in arguments,
            )
        )


def _check_flags(arguments: Arguments) -> None:
    def short(flag: Flag) -> str:
        return flag.spellings.split()[0]

    for flag, others in _EXCLUDES.items():
        if flag in arguments and (clashes := [other for other in others if other in arguments]):
            raise ClcentroidError(f"{short(flag)} cannot be used with {short(clashes[0])}")
    for flag, needed in _NEEDS.items():
        if flag in arguments and needed not in arguments:
            raise ClcentroidError(f"{short(flag)} needs {short(needed)}")


def _trial(arguments: Arguments) -> Trial:
    train = None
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
        train = load(arguments.required(TRAIN), arguments.get(CLASS))
    like = model.header if train is None else train
    return Trial(
        model,
        train,
        test=load(arguments.get(TEST), like=like) if TEST in arguments else None,
        folds=None if NO_CV in arguments else arguments.get(FOLDS, 10),
        percentage=arguments.get(SPLIT),
        seed=None if IN_ORDER in arguments else arguments.get(SEED, 1),
        costs=arguments.get(COSTS),
    )


COMMAND = Command(
    "evaluate",
    "NAME -t TRAIN [-T TEST | -x FOLDS | -split-percentage P] [options] | -l MODEL -T TEST",
    "{name} -t iris.arff -x 5",
    [
        *(TRAIN, TEST, CLASS, FOLDS, SEED, NO_CV, SPLIT, IN_ORDER, SAVE, LOAD, COSTS),
        *(NO_TRAINING, NO_MODEL, NO_DETAILS, INFORMATION, *classifications.FLAGS),
        *(CURVE, CURVE_LABEL, GRAPH, JSON, JOBS, DEVICE, QUIET),
    ],
    run,
    takes_classifier=True,
)
