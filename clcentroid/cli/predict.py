"""The command `predict`: a table with one row for each row of the data, a block at a time."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.cli.command import Output, command
from clcentroid.cli.flags import CSV_FLAGS, LOAD, THRESHOLD, reading
from clcentroid.core.capabilities import require_nominal_class
from clcentroid.core.classifier import Classifier, check_intervals, top_classes
from clcentroid.core.flags import Arguments, Flag
from clcentroid.core.protocols import offers, segments_of, training_profile
from clcentroid.core.registry import load_model
from clcentroid.data.columns.attribute import Attribute, Column, missing_column
from clcentroid.data.io.loading import read_blocks
from clcentroid.data.io.saving import save_blocks, write_arff, write_csv, writer_for
from clcentroid.data.io.verbatim import CopiedColumns
from clcentroid.data.table.instances import Instances, result_table
from clcentroid.data.table.matching import places_of
from clcentroid.data.table.names import attribute_range
from clcentroid.errors import ClcentroidError, silenced
from clcentroid.inspection.contributions import check_reasons, reasons
from clcentroid.inspection.drift import Watch
from clcentroid.scoring.thresholds import threshold_for

DATA = Flag("-T --test", "FILE", "the rows to predict, as ARFF, CSV or Parquet; -: standard input")
OUTPUT = Output("--output", "FILE", "write to this .csv or .arff file (default: print CSV)")
DISTRIBUTION = Flag("-distribution --distribution", None, "add the probability of each class")
INTERVAL = Flag("--interval", "P", "add bounds that hold this share of numbers, such as 0.9", float)
EXPLAIN = Flag("--explain", None, "add the row's segment or nearest prototype, as in show")
NOVELTY = Flag("--novelty", None, "add the share of training rows that are more typical")
REASONS = Flag("--reasons", "N", "add the N attributes that contribute most (default: none)", int)
LABEL = Flag("--label", "LABEL", "the class that reasons are for (default: the predicted one)")
ADVERSE = Flag("--adverse", None, "only reasons that favour --label or the threshold's class")
CARRY = Flag("-p --attributes", "RANGE", "add these attributes, such as 1,3-5 or id,name")
_COLUMNS = [DISTRIBUTION, INTERVAL, REASONS, LABEL, ADVERSE, NOVELTY, EXPLAIN, CARRY]

_DECIMALS = 6  # of a probability
_DIGITS = 7  # the fewest significant ones of a predicted number
_LARGEST_EXACT_POWER = 1e22  # of ten, as a double

Columns = Iterable[tuple[Attribute, Column]]


@command(
    "-l MODEL -T DATA [options]",
    "-l iris.model -T new.csv --output labels.csv",
    [LOAD, DATA, OUTPUT, THRESHOLD, *_COLUMNS, *CSV_FLAGS],
)
def predict_command(arguments: Arguments) -> None:
    path, source, output = arguments[LOAD], arguments[DATA], arguments.get(OUTPUT)
    _check_columns(model := load_model(path), arguments)
    copied = CopiedColumns(wanted := arguments.get(CARRY, "0"))
    is_arff, done = writer_for(output or "") is write_arff, 0
    watch = Watch(training_profile(model), model)

    def tables() -> Iterator[Instances]:
        nonlocal done
        for block in read_blocks(source, reading(arguments, model.header, copied)):
            model._check_rows(block.with_class(None), done)
            places = attribute_range(wanted, block.attribute_names(), block.source)
            copy = copied.as_arff(block) if is_arff else copied.as_csv(block)
            with silenced("shifts"):  # those of the whole file are told at the end
                columns = list(answers(model, block, arguments))
            columns += ((copy.attributes[place], copy.columns[place]) for place in places)
            yield joined([(Attribute("row"), done + 1 + np.arange(len(block))), *columns])
            watch.add(block)
            done += len(block)

    try:
        if output is None:
            write_csv(tables(), sys.stdout.buffer)
        else:
            save_blocks(tables(), output)
    except ClcentroidError as error:
        outcome = f"{output} was not written" if output else f"{done} rows were printed"
        raise ClcentroidError(f"{error}; {outcome}") from error
    watch.give_notice()


def _check_columns(model: Classifier, arguments: Arguments) -> None:
    """Refuse, before any data is read, what the model cannot give. This settles the threshold."""
    arguments.refuse_without([LABEL, ADVERSE], REASONS)
    if DISTRIBUTION in arguments:
        require_nominal_class(model.header, DISTRIBUTION.name)
    if INTERVAL in arguments:
        check_intervals(model, arguments[INTERVAL])
    if NOVELTY in arguments and not offers(model, "novelty"):
        raise ClcentroidError(f"{model.name} cannot tell novelty; cooperative can")
    if REASONS in arguments:
        arguments[THRESHOLD] = check_reasons(model, *_for_reasons(arguments))[1]
    elif THRESHOLD in arguments:
        arguments[THRESHOLD] = threshold_for(model.header, arguments[THRESHOLD])


def _for_reasons(arguments: Arguments) -> list[Any]:
    return [*map(arguments.get, (REASONS, LABEL, THRESHOLD)), ADVERSE in arguments]


def answers(model: Classifier, data: Instances, arguments: Arguments) -> Columns:
    """The actual class, the predicted one, how sure that is, and what else the flags ask for."""
    target, places = model.header.class_attribute, places_of(model.header, data.attribute_names())
    if (place := places[model.header.index_of(target.name)]) >= 0:
        yield replace(data.attributes[place], name="actual"), data.columns[place]
    else:
        yield replace(target, name="actual"), missing_column(target, len(data))
    yield from (_labels if target.is_nominal else _numbers)(model, data, arguments)
    if NOVELTY in arguments and offers(model, "novelty"):
        yield Attribute("novelty"), model.novelty(data).round(_DECIMALS)
    tables = [model.explain(data)] if EXPLAIN in arguments else []
    tables += [reasons(model, data, *_for_reasons(arguments))] if REASONS in arguments else []
    for table in tables:
        yield from zip(table.attributes, table.columns, strict=True)


def joined(columns: Columns) -> Instances:
    """An input attribute's name may be that of an earlier column, and then gets a prefix."""
    named: dict[str, tuple[Attribute, Column]] = {}
    for own, column in columns:
        attribute = own
        while attribute.name in named:
            attribute = replace(attribute, name=f"input_{attribute.name}")
        named[attribute.name] = attribute, column
    return result_table("predictions", dict(named.values()))


def _labels(model: Classifier, data: Instances, arguments: Arguments) -> Columns:
    target, shares = model.header.class_attribute, model.distributions_for_instances(data)
    codes = rule.decide(shares) if (rule := arguments.get(THRESHOLD)) else top_classes(shares)
    yield replace(target, name="predicted"), codes
    yield Attribute("confidence"), shares[np.arange(len(codes)), codes].round(_DECIMALS)
    for code, label in enumerate(target.values if DISTRIBUTION in arguments else ()):
        yield Attribute(f"p_{label}"), shares[:, code].round(_DECIMALS)


def _numbers(model: Classifier, data: Instances, arguments: Arguments) -> Columns:
    columns, step = {"predicted": model.classify_instances(data)}, _finest_step(model)
    if offers(model, "predict_quantiles") and len(levels := getattr(model, "levels", ())) > 1:
        names = (f"quantile_{level}" for level in levels)
        columns.update(zip(names, model.predict_quantiles(data).T, strict=True))
    if INTERVAL in arguments:
        columns["lower"], columns["upper"] = model.predict_interval(data, arguments[INTERVAL]).T
    return [(Attribute(name), _rounded(numbers, step)) for name, numbers in columns.items()]


def _finest_step(model: Classifier) -> float:
    """A difference too small to matter, or 0 if the model does not tell its class's scale.

    It does not depend on the rows, so a row prints the same in any file.
    """
    if (segments := segments_of(model)) is not None and segments.overall is not None:
        return segments.moments()[1] / 10_000
    gaps = np.diff(np.unique(model.prototypes().classes if offers(model, "prototypes") else []))
    return float(np.median(gaps)) / 1000 if len(gaps) else 0


def _rounded(numbers: Floats, step: float) -> Floats:
    """To some significant digits, and to more where those would not show `step`."""
    with np.errstate(all="ignore"):
        places = np.minimum(np.log10(np.abs(numbers)) + 1 - _DIGITS, np.log10(step))
        scales = 10 ** np.maximum(-np.floor(places), 0)
        is_exact = (scales <= _LARGEST_EXACT_POWER) & (np.abs(numbers * scales) < 2**52)
        return np.where(is_exact, np.rint(numbers * scales) / scales, numbers)
