"""The command `predict`: a table with one row for each row of the data, a block at a time."""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.cli.command import command
from clcentroid.cli.flags import CSV_FLAGS, LOAD, THRESHOLD, reading
from clcentroid.core.capabilities import require_nominal_class
from clcentroid.core.classifier import Classifier, check_intervals, top_classes
from clcentroid.core.parsing import Arguments, Flag
from clcentroid.core.protocols import HasNovelty, HasPrototypes, HasSegments, training_profile
from clcentroid.core.registry import load_model
from clcentroid.data.columns.attribute import Attribute, Column, missing_column
from clcentroid.data.interop.frames import Pairs
from clcentroid.data.io.loading import read_blocks
from clcentroid.data.io.saving import save_blocks, write_arff, write_csv, writer_for
from clcentroid.data.io.verbatim import CopiedColumns
from clcentroid.data.table.instances import Instances, result_table
from clcentroid.data.table.matching import places_of
from clcentroid.data.table.names import attribute_range
from clcentroid.errors import ClcentroidError, silenced
from clcentroid.files import check_outputs
from clcentroid.inspection.drift import Watch
from clcentroid.inspection.reasons import check_reasons, reasons
from clcentroid.scoring.thresholds import Threshold, threshold_for

DATA = Flag("-T --test", "FILE", "the rows to predict, as ARFF, CSV or Parquet; -: standard input")
OUTPUT = Flag("--output", "FILE", "write to this .csv or .arff file (default: print CSV)")
DISTRIBUTION = Flag("-distribution --distribution", None, "add the probability of each class")
INTERVAL = Flag("--interval", "P", "add bounds that hold this share of numbers, such as 0.9", float)
EXPLAIN = Flag("--explain", None, "add the row's segment or nearest prototype, as in show")
NOVELTY = Flag("--novelty", None, "add the share of training rows that are more typical")
REASONS = Flag("--reasons", "N", "add the N attributes that contribute most (default: none)", int)
LABEL = Flag("--label", "LABEL", "the class that reasons are for (default: the predicted one)")
ADVERSE = Flag(
    "--adverse", None, "only reasons that make --label or the threshold's class likelier"
)
CARRY = Flag("-p --attributes", "RANGE", "add these attributes, such as 1,3-5 or id,name")
_COLUMNS = [DISTRIBUTION, INTERVAL, REASONS, LABEL, ADVERSE, NOVELTY, EXPLAIN, CARRY]

_DECIMALS = 6  # of a probability
_DIGITS = 7  # the fewest significant ones of a predicted number
_LARGEST_EXACT_POWER = 1e22  # of ten, as a double


@command(
    "-l MODEL -T DATA [options]",
    "-l iris.model -T new.csv --output labels.csv",
    [LOAD, DATA, OUTPUT, THRESHOLD, *_COLUMNS, *CSV_FLAGS],
)
def predict_command(arguments: Arguments) -> None:
    model_path, source = arguments.required(LOAD), arguments.required(DATA)
    output = arguments.get(OUTPUT)
    check_outputs([output], [model_path, source])
    model = load_model(model_path)
    if distribution := DISTRIBUTION in arguments:
        require_nominal_class(model.header, DISTRIBUTION.name)
    if (coverage := arguments.get(INTERVAL)) is not None:
        check_intervals(model, coverage)
    threshold, asked = arguments.get(THRESHOLD), (arguments.get(REASONS), arguments.get(LABEL))
    if REASONS in arguments:
        threshold = check_reasons(model, *asked, threshold, ADVERSE in arguments)[1]
    elif flags := [flag for flag in (LABEL, ADVERSE) if flag in arguments]:
        raise ClcentroidError(f"{flags[0].name} needs {REASONS.name}")
    elif threshold is not None:
        threshold = threshold_for(model.header, threshold)
    if NOVELTY in arguments and not isinstance(model, HasNovelty):
        raise ClcentroidError(f"{model.name} cannot tell novelty; cooperative can")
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
                answers = prediction_table(model, block, distribution, threshold, coverage)
                columns = [*_pairs(answers), *_details(model, block, arguments)]
                if REASONS in arguments:
                    columns += _pairs(
                        reasons(model, block, *asked, threshold, ADVERSE in arguments)
                    )
            columns += ((copy.attributes[place], copy.columns[place]) for place in places)
            yield _joined([(Attribute("row"), done + 1 + np.arange(len(block))), *columns])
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


def prediction_table(
    model: Classifier,
    data: Instances,
    distribution: bool = False,
    threshold: Threshold | None = None,
    coverage: float | None = None,
) -> Instances:
    """The actual class, the predicted one, and how sure that is."""
    target = model.header.class_attribute
    actual = replace(target, name="actual"), missing_column(target, len(data))
    places = places_of(model.header, data.attribute_names())
    if (place := places[model.header.index_of(target.name)]) >= 0:
        actual = replace(data.attributes[place], name="actual"), data.columns[place]
    if target.is_nominal:
        return _joined([actual, *_labels(model, data, distribution, threshold)])
    return _joined([actual, *_numbers(model, data, coverage)])


def _details(model: Classifier, data: Instances, arguments: Arguments) -> Pairs:
    columns: Pairs = []
    if NOVELTY in arguments and isinstance(model, HasNovelty):
        columns.append((Attribute("novelty"), model.novelty(data).round(_DECIMALS)))
    if EXPLAIN in arguments:
        columns += _pairs(model.explain(data))
    return columns


def _pairs(table: Instances) -> Pairs:
    return list(zip(table.attributes, table.columns, strict=True))


def _joined(columns: Pairs) -> Instances:
    """An input attribute's name may be that of an earlier column, and then gets a prefix."""
    named: dict[str, tuple[Attribute, Column]] = {}
    for own, column in columns:
        attribute = own
        while attribute.name in named:
            attribute = replace(attribute, name=f"input_{attribute.name}")
        named[attribute.name] = attribute, column
    return result_table("predictions", dict(named.values()))


def _labels(
    model: Classifier, data: Instances, distribution: bool, threshold: Threshold | None
) -> Pairs:
    target, distributions = model.header.class_attribute, model.distributions_for_instances(data)
    codes = threshold.decide(distributions) if threshold else top_classes(distributions)
    columns: Pairs = [
        (replace(target, name="predicted"), codes),
        (Attribute("confidence"), distributions[np.arange(len(codes)), codes].round(_DECIMALS)),
    ]
    if distribution:
        for label, shares in zip(target.values, distributions.round(_DECIMALS).T, strict=True):
            columns.append((Attribute(f"p_{label}"), shares))
    return columns


def _numbers(model: Classifier, data: Instances, coverage: float | None) -> Pairs:
    columns = {"predicted": model.classify_instances(data)}
    if hasattr(model, "predict_quantiles") and len(levels := getattr(model, "levels", ())) > 1:
        names = (f"quantile_{level}" for level in levels)
        columns.update(zip(names, model.predict_quantiles(data).T, strict=True))
    if coverage is not None:
        columns["lower"], columns["upper"] = model.predict_interval(data, coverage).T
    step = _finest_step(model)
    return [(Attribute(name), _rounded(numbers, step)) for name, numbers in columns.items()]


def _finest_step(model: Classifier) -> float:
    """A difference too small to matter, or 0 if the model does not tell its class's scale.

    It does not depend on the rows, so a row prints the same in any file.
    """
    if isinstance(model, HasSegments) and (segments := model.segments()).overall is not None:
        return segments.moments()[1] / 10_000
    if not isinstance(model, HasPrototypes):
        return 0
    gaps = np.diff(np.unique(model.prototypes().classes))
    return float(np.median(gaps)) / 1000 if len(gaps) else 0


def _rounded(numbers: Floats, step: float) -> Floats:
    """To some significant digits, and to more where those would not show `step`."""
    with np.errstate(all="ignore"):
        places = np.minimum(np.log10(np.abs(numbers)) + 1 - _DIGITS, np.log10(step))
        scales = 10 ** np.maximum(-np.floor(places), 0)
        is_exact = (scales <= _LARGEST_EXACT_POWER) & (np.abs(numbers * scales) < 2**52)
        return np.where(is_exact, np.rint(numbers * scales) / scales, numbers)
