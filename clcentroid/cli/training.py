"""The commands that train: `train`, `update`, `edit` and `reduce`."""

import sys
from typing import Any

from clcentroid.cli import flags
from clcentroid.cli.command import DEVICE, JOBS, QUIET, RUNNING, Output, chosen_classifier, command
from clcentroid.cli.flags import CSV_FLAGS, EVAL_SET, LOAD, READING, SAVE, TRAIN, reading
from clcentroid.core.classifier import Classifier, check_savable
from clcentroid.core.flags import Arguments, Flag
from clcentroid.core.protocols import offers, required_shapes
from clcentroid.core.registry import load_model
from clcentroid.core.training import train_on_file
from clcentroid.data.io.loading import load_all
from clcentroid.data.io.saving import save, write_arff, writer_for
from clcentroid.data.io.verbatim import CopiedColumns
from clcentroid.data.table.names import attribute_range
from clcentroid.errors import ClcentroidError, listed, log, quoted

MEMORY = Flag("--memory", "SIZE", "such as 1G; a larger file is read in blocks (default: no limit)")
MORE = Flag("-t --train", "FILE", "the new rows, as ARFF, CSV or Parquet; -: standard input")
CHANGED = Output("-d --save", "MODEL", "where to save the new model; the old file stays")
SHAPES = Flag("--shapes", "FILE", "a CSV file from `show --shapes`, with the effects that you want")
REMOVE = Flag("--remove", "RANGE", "make the shapes of these attributes 0, such as sex,age")
KEPT = Flag("-t --train", "FILE", "keep these rows' mean prediction (default: the training rows')")
OUTPUT = Output("--output", "FILE", "write to this .arff or .csv file (default: print ARFF)")


@command(
    "NAME -t TRAIN -d MODEL [options]",
    "{name} -t iris.arff -d iris.model",
    [TRAIN, EVAL_SET, SAVE, *READING, MEMORY, *RUNNING],
    takes_classifier=True,
)
def train_command(arguments: Arguments) -> None:
    model = chosen_classifier(arguments)
    source, target = arguments[TRAIN], arguments[SAVE]
    check_savable(model)
    eval_set = flags.eval_set(arguments)
    if MEMORY in arguments:
        rows = train_on_file(model, source, reading(arguments), arguments[MEMORY], eval_set)
    else:
        rows = len(data := flags.training_data(source, arguments, model)[0])
        model.build_classifier(data, eval_set)
    _save_with_notice(model, target, f"rows: {rows}")


def _save_with_notice(model: Classifier, target: str, rows: str) -> None:
    model.save(target)
    sizes = "".join(f", {k.replace('_', ' ')}: {v:g}" for k, v in model.measures().items())
    name = quoted(model.header.class_attribute.name)
    log.info("saved %s (class: %s, %s%s)", target, name, rows, sizes)


@command(
    "-l MODEL -t MORE -d NEW_MODEL [options]",
    "-l iris.model -t more.csv -d iris2.model",
    [LOAD, MORE, CHANGED, *CSV_FLAGS, JOBS, DEVICE, QUIET],
)
def update_command(arguments: Arguments) -> None:
    path, source, target = arguments[LOAD], arguments[MORE], arguments[CHANGED]
    model = flags.saved_model(path, arguments)
    if not offers(model, "update"):
        raise ClcentroidError(f"{model.name} cannot be updated; train again, or use cooperative")
    data = load_all(source, reading(arguments, model.header))
    model.update(data)
    _save_with_notice(model, target, f"new rows: {len(data)}")


@command(
    "-l MODEL (--shapes FILE | --remove RANGE) -d NEW_MODEL [options]",
    "-l loans.model --shapes shapes.csv -d edited.model",
    [LOAD, SHAPES, REMOVE, KEPT, CHANGED, *CSV_FLAGS, QUIET],
)
def edit_command(arguments: Arguments) -> None:
    from clcentroid.models.cooperative.editing import changed_shapes

    path, target = arguments[LOAD], arguments[CHANGED]
    source = arguments.get(SHAPES) if REMOVE in arguments else arguments[SHAPES]
    model: Any = load_model(path)
    shapes, names = required_shapes(model), model.header.attribute_names()
    wanted: dict[str, Any] = {}
    if source is not None:
        wanted |= changed_shapes(shapes, source, reading(arguments, model.header))
    for index in attribute_range(arguments.get(REMOVE, "0"), names, path):
        wanted |= dict.fromkeys(shapes.family(index), 0)  # a date goes with its parts
    if not wanted:
        raise ClcentroidError(f"the given shapes are those that {path} has already")
    rows = flags.rows_for(model.header, arguments, KEPT)
    for name, shape in wanted.items():
        model.set_shape(name, shape, rows)
    if rows is None and shapes.labels:
        log.info("the mean probability is kept by an estimate; -t FILE keeps it exactly")
    _save_with_notice(model, target, f"edited: {listed(list(wanted))}")


@command(
    "-t DATA [--output FILE] [options]",
    "-t big.arff --output hard.arff --keep 0.1 -W j48",
    [TRAIN, OUTPUT, *READING, *RUNNING],
    takes_classifier=True,
    classifier="psbml",
)
def reduce_command(arguments: Arguments) -> None:
    model: Any = chosen_classifier(arguments)
    source, output = arguments[TRAIN], arguments.get(OUTPUT)
    is_arff = writer_for(output or "out.arff") is write_arff
    copied = CopiedColumns("first-last", arguments.get(flags.IGNORE, "0"))
    data, whole = flags.training_data(source, arguments, model, copied)
    rows = model.build_classifier(data).hard_rows
    hard = copied.as_arff(whole, rows) if is_arff else copied.as_csv(whole, rows)
    if output is None:
        write_arff([hard], sys.stdout.buffer)
    else:
        save(hard, output)
    log.info("kept %d of %d rows", len(hard), len(data))
