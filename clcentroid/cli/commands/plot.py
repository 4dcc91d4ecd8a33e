from clcentroid.cli.command import DEVICE, JOBS, LOAD, QUIET, SCHEDULER, Command, run_settings
from clcentroid.cli.flags import CSV_FLAGS, reading
from clcentroid.core.classifier import Classifier
from clcentroid.core.parsing import Arguments, Flag
from clcentroid.core.registry import load_model
from clcentroid.data.io.loading import load_all
from clcentroid.data.table.bags_of_words import input_header
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import match
from clcentroid.data.table.names import attribute_range
from clcentroid.errors import ClcentroidError, quoted, suggestion_or_choices
from clcentroid.evaluation.evaluation import Evaluation
from clcentroid.files import check_outputs

OUTPUT = Flag("--output", "FILE", "write to this .png or .svg file")
TEST = Flag("-T --test", "FILE", "the rows to draw; for a picture of results, to test the model on")
TRAIN = Flag(
    "-t --train",
    "FILE",
    "like -T, but a picture of results cross-validates the model's classifier on these rows",
)
AXES = Flag(
    "--attributes",
    "RANGE",
    "the model's attributes to show, such as 1,3 or length,width (default: all; regions "
    "projects more than two)",
)
FOLDS = Flag("-x --folds", "N", "folds of the cross-validation (default: 10)", int)
SEED = Flag("-s --split-seed", "N", "seed of the folds (default: 1)", int)

_VALIDATING = [FOLDS, SEED, JOBS, SCHEDULER, DEVICE]
_KINDS = {  # and the flags that each takes, beyond those that all do
    "regions": [TEST, TRAIN, AXES],
    "profiles": [TEST, TRAIN, AXES],
    "history": [],
    "confusion": [TEST, TRAIN, *_VALIDATING],
    "roc": [TEST, TRAIN, *_VALIDATING],
    "predicted": [TEST, TRAIN, *_VALIDATING],
    "residuals": [TEST, TRAIN, *_VALIDATING],
}


def run(arguments: Arguments) -> None:
    kind = _kind(arguments)
    _check_flags(arguments, kind)
    model_path, output = arguments.required(LOAD), arguments.required(OUTPUT)
    source = arguments.get(TEST, arguments.get(TRAIN))

    from clcentroid import plots  # late, so that the help needs no matplotlib
    from clcentroid.plots.canvas import image_format
    from clcentroid.plots.rows import check_class_for

    image_format(output)
    check_outputs([output], [model_path, source])
    model = load_model(model_path)
    check_class_for(kind, model.header)
    data = None if source is None else load_all(source, reading(arguments, model.header))
    attributes = None
    if AXES in arguments:
        names = model.header.attribute_names()
        attributes = attribute_range(arguments.get(AXES), names, model_path)

    if kind == "history":
        figure = plots.history(model)
    elif kind == "profiles":
        figure = plots.profiles(model, data, attributes=attributes)
    elif data is None:
        raise ClcentroidError(f"plot {kind} needs rows: give -T FILE or -t FILE")
    elif kind == "regions":
        figure = plots.regions(model, data, attributes=attributes)
    else:
        figure = getattr(plots, kind)(_evaluation(model, data, arguments))
    plots.save(figure, output)


def _kind(arguments: Arguments) -> str:
    if not arguments.names:
        raise ClcentroidError(f"name a picture: {', '.join(_KINDS)}")
    kind = arguments.names[0].lower()
    if kind not in _KINDS:
        hint = suggestion_or_choices(kind, _KINDS)
        raise ClcentroidError(f"unknown picture {quoted(arguments.names[0])}{hint}")
    return kind


def _check_flags(arguments: Arguments, kind: str) -> None:
    for flag in arguments.values:
        if flag not in (LOAD, OUTPUT, QUIET, *CSV_FLAGS, *_KINDS[kind]):
            raise ClcentroidError(f"plot {kind} has no use for {flag.name}")
        if flag in _VALIDATING and TRAIN not in arguments:
            raise ClcentroidError(f"{flag.name} needs -t")
    arguments.refuse_together(TRAIN, TEST)


def _evaluation(model: Classifier, data: Instances, arguments: Arguments) -> Evaluation:
    header = input_header(model.header)  # so that each fold learns its own vocabulary
    evaluation = Evaluation(header)
    if TEST in arguments:
        evaluation.test_model(model, data)
    else:
        rows = match(data, header, range(header.num_attributes))
        folds, seed = arguments.get(FOLDS, 10), arguments.get(SEED, 1)
        untrained = model.make_copy(**run_settings(arguments))
        evaluation.crossvalidate_model(untrained, rows, folds, seed)
    return evaluation


COMMAND = Command(
    "plot",
    f"{'|'.join(_KINDS)} -l MODEL [-T TEST | -t TRAIN] --output FILE",
    "regions -l iris.model -T iris.arff --output iris.png",
    [LOAD, OUTPUT, TEST, TRAIN, AXES, *CSV_FLAGS, *_VALIDATING, QUIET],
    run,
    most_names=1,
)
