"""The commands that write a saved model in another form: `export`, `report` and `plot`."""

from typing import Any

import clcentroid
from clcentroid.cli.command import DEVICE, JOBS, QUIET, SCHEDULER, command, run_settings
from clcentroid.cli.flags import (
    BY,
    COSTS,
    CSV_FLAGS,
    FOLDS,
    LOAD,
    SEED,
    THRESHOLD,
    grouping,
    reading,
)
from clcentroid.core.classifier import Classifier
from clcentroid.core.parsing import Arguments, Flag
from clcentroid.core.registry import load_model
from clcentroid.data.io.loading import load_all
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import match
from clcentroid.data.table.names import attribute_range
from clcentroid.data.table.words import input_header
from clcentroid.errors import ClcentroidError, quoted, suggestion_or_choices
from clcentroid.files import check_outputs

OUTPUT = Flag("--output", "FILE", "the file to write")
FORMAT = Flag("--format", "FORMAT", "onnx, sql or c (default: as the file's name ends)")
DIALECT = Flag("--dialect", "DIALECT", "for SQL: sqlite, duckdb or postgres (default: sqlite)")
TABLE = Flag("--table", "NAME", "for SQL: the table to read, or SCHEMA.NAME (default: data)")
PREFIX = Flag("--prefix", "PREFIX", "for C: how the functions' names start (default: model_)")

PAGE = Flag("--output", "FILE", "write to this .html file")
MEASURED = Flag("-T --test", "FILE", "rows with their class, to measure how good the model is")
LABEL = Flag("--label", "LABEL", "the class of effects and thresholds (default: the second of two)")

IMAGE = Flag("--output", "FILE", "write to this .png or .svg file")
DRAWN = Flag("-T --test", "FILE", "the rows to draw; for a picture of results, to test on")
VALIDATED = Flag("-t --train", "FILE", "like -T, but a picture of results cross-validates on them")
AXES = Flag("--attributes", "RANGE", "those to show, such as 1,3 or length,width (default: all)")

_VALIDATING = [FOLDS, SEED, JOBS, SCHEDULER, DEVICE]
_OF_MODELS, _OF_RESULTS = ("regions", "profiles"), ("confusion", "roc", "predicted", "residuals")
_WITHOUT_ROWS = "shapes", "interactions", "history", "loss", "tree"
_PICTURES = *_OF_MODELS, *_WITHOUT_ROWS, *_OF_RESULTS


@command(
    "-l MODEL --output FILE [options]",
    "-l iris.model --output iris.sql --dialect duckdb --table flowers",
    [LOAD, OUTPUT, FORMAT, DIALECT, TABLE, PREFIX, THRESHOLD],
)
def export_command(arguments: Arguments) -> None:
    source, output = arguments.required(LOAD), arguments.required(OUTPUT)
    check_outputs([output], [source])
    load_model(source).export(
        output,
        arguments.get(FORMAT),
        threshold=arguments.get(THRESHOLD),
        dialect=arguments.get(DIALECT),
        table=arguments.get(TABLE),
        prefix=arguments.get(PREFIX),
    )


@command(
    "-l MODEL [-T TEST] --output FILE",
    "-l iris.model -T test.arff --output report.html",
    [LOAD, PAGE, MEASURED, LABEL, THRESHOLD, BY, COSTS, *CSV_FLAGS, QUIET],
)
def report_command(arguments: Arguments) -> None:
    model_path, output = arguments.required(LOAD), arguments.required(PAGE)
    source, costs = arguments.get(MEASURED), arguments.get(COSTS)

    from clcentroid.report import page  # late, so that the help needs no Jinja2

    page.check_name(output)
    check_outputs([output], [model_path, source, costs])
    model = load_model(model_path)
    test = None if source is None else load_all(source, reading(arguments, model.header))
    by = arguments.get(BY) if test is None else grouping(arguments, test)
    label, threshold = arguments.get(LABEL), arguments.get(THRESHOLD)
    page.save(model, output, test, label=label, cost_matrix=costs, threshold=threshold, by=by)


@command(
    f"{'|'.join(_PICTURES)}\n       -l MODEL [-T TEST | -t TRAIN] --output FILE",
    "regions -l iris.model -T iris.arff --output iris.png",
    [LOAD, IMAGE, DRAWN, VALIDATED, AXES, *CSV_FLAGS, *_VALIDATING, QUIET],
    most_names=1,
)
def plot_command(arguments: Arguments) -> None:
    kind = _picture(arguments)
    model_path, output = arguments.required(LOAD), arguments.required(IMAGE)
    source = arguments.get(DRAWN, arguments.get(VALIDATED))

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

    if kind == "shapes":
        figure = plots.shapes(model, attributes=attributes)
    elif kind in _WITHOUT_ROWS:
        figure = getattr(plots, kind)(model)
    elif kind == "profiles":
        figure = plots.profiles(model, data, attributes=attributes)
    elif data is None:
        raise ClcentroidError(f"plot {kind} needs rows: give -T FILE or -t FILE")
    elif kind == "regions":
        figure = plots.regions(model, data, attributes=attributes)
    else:
        figure = getattr(plots, kind)(_evaluation(model, data, arguments))
    plots.save(figure, output)


def _picture(arguments: Arguments) -> str:
    """Its name. Flags that do not go with it are refused."""
    if not arguments.names:
        raise ClcentroidError(f"name a picture: {', '.join(_PICTURES)}")
    kind = arguments.names[0].lower()
    if kind not in _PICTURES:
        hint = suggestion_or_choices(kind, _PICTURES)
        raise ClcentroidError(f"unknown picture {quoted(arguments.names[0])}{hint}")
    own = [] if kind in _WITHOUT_ROWS else [DRAWN, VALIDATED]
    own += [AXES] if kind in (*_OF_MODELS, "shapes") else _VALIDATING if kind in _OF_RESULTS else []
    for flag in arguments.values:
        if flag not in (LOAD, IMAGE, QUIET, *CSV_FLAGS, *own):
            raise ClcentroidError(f"plot {kind} has no use for {flag.name}")
        if flag in _VALIDATING and VALIDATED not in arguments:
            raise ClcentroidError(f"{flag.name} needs -t")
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
