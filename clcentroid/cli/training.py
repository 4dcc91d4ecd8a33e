"""The commands that train: `train`, `update`, `edit` and `reduce`."""

import sys
from typing import Any

from clcentroid.cli.command import DEVICE, QUIET, RUNNING, chosen_classifier, command
from clcentroid.cli.flags import (
    CSV_FLAGS,
    EVAL_SET,
    IGNORE,
    LOAD,
    READING,
    SAVE,
    TRAIN,
    eval_set,
    reading,
    training_data,
)
from clcentroid.core.classifier import Classifier, check_savable
from clcentroid.core.file_training import train_on_file
from clcentroid.core.options import RunSettings
from clcentroid.core.parsing import Arguments, Flag
from clcentroid.core.protocols import Updatable, required_shapes
from clcentroid.core.registry import load_model
from clcentroid.data.io.loading import load_all
from clcentroid.data.io.saving import save, write_arff, writer_for
from clcentroid.data.io.verbatim import CopiedColumns
from clcentroid.data.table.names import attribute_range
from clcentroid.errors import ClcentroidError, listed, log, quoted
from clcentroid.files import check_outputs

MEMORY = Flag("--memory", "SIZE", "such as 1G; a larger file is read in blocks (default: no limit)")
MORE = Flag("-t --train", "FILE", "the new rows, as ARFF, CSV or Parquet; -: standard input")
UPDATED = Flag("-d --save", "MODEL", "where to save the updated model; the old file stays")
SHAPES = Flag("--shapes", "FILE", "a CSV file from `show --shapes`, with the effects that you want")
REMOVE = Flag("--remove", "RANGE", "make the shapes of these attributes 0, such as sex,age")
KEPT = Flag("-t --train", "FILE", "keep these rows' mean prediction (default: the training rows')")
EDITED = Flag("-d --save", "MODEL", "where to save the edited model; the old file stays")
OUTPUT = Flag("--output", "FILE", "write to this .arff or .csv file (default: print ARFF)")


@command(
    "NAME -t TRAIN -d MODEL [options]",
    "{name} -t iris.arff -d iris.model",
    [TRAIN, EVAL_SET, SAVE, *READING, MEMORY, *RUNNING],
    takes_classifier=True,
)
def train_command(arguments: Arguments) -> None:
    model = chosen_classifier(arguments)
    source, target = arguments.required(TRAIN), arguments.required(SAVE)
    check_savable(model)
    check_outputs([target], [source, arguments.get(EVAL_SET), *arguments.classifier_words])
    if MEMORY in arguments:
        rows = train_on_file(
            model, source, reading(arguments), arguments.get(MEMORY), eval_set(arguments)
        )
    else:
        data = training_data(source, arguments, model)[0]
        model.build_classifier(data, eval_set(arguments))
        rows = len(data)
    _save_with_notice(model, target, f"rows: {rows}")


def _save_with_notice(model: Classifier, target: str, rows: str) -> None:
    model.save(target)
    sizes = "".join(f", {k.replace('_', ' ')}: {v:g}" for k, v in model.measures().items())
    name = quoted(model.header.class_attribute.name)
    log.info("saved %s (class: %s, %s%s)", target, name, rows, sizes)


@command(
    "-l MODEL -t MORE -d NEW_MODEL [options]",
    "-l iris.model -t more.csv -d iris2.model",
    [LOAD, MORE, UPDATED, *CSV_FLAGS, DEVICE, QUIET],
)
def update_command(arguments: Arguments) -> None:
    path, source, target = map(arguments.required, (LOAD, MORE, UPDATED))
    check_outputs([target], [path, source])
    model = load_model(path)
    if not isinstance(model, Updatable):
        raise ClcentroidError(f"{model.name} cannot be updated; train again, or use cooperative")
    model.run = RunSettings(arguments.get(DEVICE))
    data = load_all(source, reading(arguments, model.header))
    model.update(data)
    _save_with_notice(model, target, f"new rows: {len(data)}")


@command(
    "-l MODEL (--shapes FILE | --remove RANGE) -d NEW_MODEL [options]",
    "-l loans.model --shapes shapes.csv -d edited.model",
    [LOAD, SHAPES, REMOVE, KEPT, EDITED, *CSV_FLAGS, QUIET],
)
def edit_command(arguments: Arguments) -> None:
    from clcentroid.models.cooperative.editing import changed_shapes

    path, target = map(arguments.required, (LOAD, EDITED))
    source = arguments.get(SHAPES) if REMOVE in arguments else arguments.required(SHAPES)
    check_outputs([target], [path, source, arguments.get(KEPT)])
    model: Any = load_model(path)
    shapes, names = required_shapes(model), model.header.attribute_names()
    options, wanted = reading(arguments, model.header), dict[str, Any]()
    if source is not None:
        wanted |= changed_shapes(shapes, source, options)
    if REMOVE in arguments:
        wanted |= {names[index]: 0 for index in attribute_range(arguments.get(REMOVE), names, path)}
    if not wanted:
        raise ClcentroidError(f"the shapes in {source} are those that {path} has already")
    rows = load_all(arguments.get(KEPT), options) if KEPT in arguments else None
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
    source, output = arguments.required(TRAIN), arguments.get(OUTPUT)
    check_outputs([output], [source, *arguments.classifier_words])
    is_arff = writer_for(output or "out.arff") is write_arff
    copied = CopiedColumns("first-last", arguments.get(IGNORE, "0"))
    data, whole = training_data(source, arguments, model, copied)
    rows = model.build_classifier(data).hard_rows
    hard = copied.as_arff(whole, rows) if is_arff else copied.as_csv(whole, rows)
    if output is None:
        write_arff([hard], sys.stdout.buffer)
    else:
        save(hard, output)
    log.info("kept %d of %d rows", len(hard), len(data))
