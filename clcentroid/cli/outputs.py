"""The commands that write a saved model in another form: `export`, `report` and `plot`."""

from functools import partial
from typing import Any

import clcentroid
from clcentroid.cli import flags
from clcentroid.cli.command import DEVICE, JOBS, QUIET, SCHEDULER, Output, command, run_settings
from clcentroid.cli.flags import BY, COSTS, CSV_FLAGS, FOLDS, LOAD, SEED, THRESHOLD
from clcentroid.core.classifier import Classifier
from clcentroid.core.flags import Arguments, Flag
from clcentroid.core.protocols import required_shapes
from clcentroid.core.registry import load_model
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import match
from clcentroid.data.table.names import attribute_range
from clcentroid.data.table.words import input_header
from clcentroid.errors import ClcentroidError, require_choice

OUTPUT = Output("--output", "FILE", "the file to write")
FORMAT = Flag("--format", "FORMAT", "onnx, sql or c (default: as the file's name ends)")
DIALECT = Flag("--dialect", "DIALECT", "for SQL: sqlite, duckdb or postgres (default: sqlite)")
TABLE = Flag("--table", "NAME", "for SQL: the table to read, or SCHEMA.NAME (default: data)")
PREFIX = Flag("--prefix", "PREFIX", "for C: how the functions' names start (default: model_)")

PAGE = Output("--output", "FILE", "write to this .html file")
MEASURED = Flag("-T --test", "FILE", "rows with their class, to measure how good the model is")
LABEL = Flag("--label", "LABEL", "the class of effects and thresholds (default: the second of two)")

IMAGE = Output("--output", "FILE", "write to this .png or .svg file")
DRAWN = Flag("-T --test", "FILE", "the rows to draw; for a picture of results, to test on")
VALIDATED = Flag("-t --train", "FILE", "like -T, but a picture of results cross-validates on them")
AXES = Flag("--attributes", "RANGE", "those to show, such as 1,3 or length,width, in that order")

_VALIDATING = [FOLDS, SEED, JOBS, SCHEDULER, DEVICE]
_OF_RESULTS = "confusion", "roc", "predicted", "residuals"
_PICTURES: dict[str, tuple[Flag, ...]] = {  # the flags that only some of them take
    **dict.fromkeys(["regions", "profiles"], (DRAWN, VALIDATED, AXES)),
    "shapes": (AXES,),
    **dict.fromkeys(["interactions", "history", "loss", "tree"], ()),
    **dict.fromkeys(_OF_RESULTS, (DRAWN, VALIDATED, *_VALIDATING)),
}


@command(
    "-l MODEL --output FILE [options]",
    "-l iris.model --output iris.sql --dialect duckdb --table flowers",
    [LOAD, OUTPUT, FORMAT, DIALECT, TABLE, PREFIX, THRESHOLD],
)
def export_command(arguments: Arguments) -> None:
    path, output = arguments[LOAD], arguments[OUTPUT]
    chosen = arguments.among(FORMAT, DIALECT, TABLE, PREFIX, THRESHOLD)
    load_model(path).export(output, **{flag.name[2:]: arguments[flag] for flag in chosen})


@command(
    "-l MODEL [-T TEST] --output FILE",
    "-l iris.model -T test.arff --output report.html",
    [LOAD, PAGE, MEASURED, LABEL, THRESHOLD, BY, COSTS, *CSV_FLAGS, QUIET],
)
def report_command(arguments: Arguments) -> None:
    from clcentroid.report import page  # late, so that the help needs no Jinja2

    path, output = arguments[LOAD], arguments[PAGE]
    page.check_name(output)
    model = load_model(path)
    test = flags.rows_for(model.header, arguments, MEASURED)
    by = arguments.get(BY) if test is None else flags.grouping(arguments, test)
    label, threshold, costs = map(arguments.get, (LABEL, THRESHOLD, COSTS))
    page.save(model, output, test, label=label, cost_matrix=costs, threshold=threshold, by=by)


@command(
    f"{'|'.join(_PICTURES)}\n       -l MODEL [-T TEST | -t TRAIN] --output FILE",
    "regions -l iris.model -T iris.arff --output iris.png",
    [LOAD, IMAGE, DRAWN, VALIDATED, AXES, *CSV_FLAGS, *_VALIDATING, QUIET],
    most_names=1,
)
def plot_command(arguments: Arguments) -> None:
    kind, path, output = _picture(arguments), arguments[LOAD], arguments[IMAGE]

    from clcentroid import plots  # late, so that the help needs no matplotlib
    from clcentroid.plots.canvas import image_format
    from clcentroid.plots.results import check_class_for
    from clcentroid.plots.rows import header_to_read

    image_format(output)
    model = load_model(path)
    check_class_for(kind, model.header)
    draw, header = getattr(plots, kind), model.header
    if AXES in arguments:
        named = required_shapes(model).description.header if kind == "shapes" else header
        chosen = attribute_range(arguments[AXES], named.attribute_names(), path, sort=False)
        draw, header = partial(draw, attributes=chosen), header_to_read(header, chosen)
    data = flags.rows_for(header, arguments, DRAWN if DRAWN in arguments else VALIDATED)
    given: list[Any] = [model]
    if data is not None:
        given = [_evaluation(model, data, arguments)] if kind in _OF_RESULTS else [model, data]
    elif kind in ("regions", *_OF_RESULTS):
        raise ClcentroidError(f"plot {kind} needs rows: give -T FILE or -t FILE")
    plots.save(draw(*given), output)


def _picture(arguments: Arguments) -> str:
    """Its name. Flags that do not go with it are refused."""
    if not arguments.names:
        raise ClcentroidError(f"name a picture: {', '.join(_PICTURES)}")
    require_choice(kind := arguments.names[0].lower(), _PICTURES, "picture")
    for flag in arguments.among(DRAWN, VALIDATED, AXES, *_VALIDATING):
        if flag not in _PICTURES[kind]:
            raise ClcentroidError(f"plot {kind} has no use for {flag.name}")
    arguments.refuse_without(_VALIDATING, VALIDATED)
    arguments.refuse_together(VALIDATED, DRAWN)
    return kind


def _evaluation(model: Classifier, data: Instances, arguments: Arguments) -> Any:
    header = input_header(model.header)  # so that each fold learns its own vocabulary
    evaluation = clcentroid.Evaluation(header)
    if DRAWN in arguments:
        evaluation.test_model(model, data)
    else:
        rows = match(data, header, range(header.num_attributes))
        folds, seed = arguments.get(FOLDS, 10), arguments.get(SEED, 1)
        untrained = model.make_copy(**run_settings(arguments))
        evaluation.crossvalidate_model(untrained, rows, folds, seed)
    return evaluation
