"""A model's predictions as a table, one row for each row of the data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.core.classifier import Classifier, top_classes
from clcentroid.core.protocols import HasNovelty, HasPrototypes
from clcentroid.data.columns.attribute import Attribute, Column, missing_column
from clcentroid.data.interop.frames import Pairs
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import places_of
from clcentroid.errors import silenced
from clcentroid.inspection.reasons import reasons
from clcentroid.scoring.thresholds import Threshold

_DECIMALS = 6  # of a probability
_DIGITS = 7  # the fewest significant ones of a predicted number
_LARGEST_EXACT_POWER = 1e22  # of ten, as a double


@silenced("shifts")  # the command tells those of the whole file
def prediction_table(
    model: Classifier,
    data: Instances,
    distribution: bool = False,
    explain: bool = False,
    carried: Sequence[tuple[Attribute, Column]] = (),
    first_row: int = 1,
    coverage: float | None = None,
    reason_count: int | None = None,
    threshold: Threshold | None = None,
    novelty: bool = False,
) -> Instances:
    """row, actual, predicted; then how sure that is, reasons and `carried` attributes."""
    target = model.header.class_attribute
    actual = target, missing_column(target, len(data))
    places = places_of(model.header, data.attribute_names())
    if (position := places[model.header.index_of(target.name)]) >= 0:
        actual = data.attributes[position], data.columns[position]

    columns: Pairs = [
        (Attribute("row"), first_row + np.arange(len(data))),
        (replace(actual[0], name="actual"), actual[1]),
        *(
            _labels(model, data, distribution, threshold)
            if target.is_nominal
            else _numbers(model, data, coverage)
        ),
    ]
    if novelty and isinstance(model, HasNovelty):
        columns.append((Attribute("novelty"), model.novelty(data).round(_DECIMALS)))
    if explain:
        explanation = model.explain(data)
        columns += zip(explanation.attributes, explanation.columns, strict=True)
    if reason_count is not None:
        found = reasons(model, data, reason_count, columns[2][1] if target.is_nominal else None)
        columns += zip(found.attributes, found.columns, strict=True)
    for own, column in carried:
        attribute = own
        while any(attribute.name == taken.name for taken, _ in columns):
            attribute = replace(attribute, name=f"input_{attribute.name}")
        columns.append((attribute, column))
    return Instances(*zip(*columns, strict=True), class_index=None, relationname="predictions")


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
    if coverage is not None:
        columns["lower"], columns["upper"] = model.predict_interval(data, coverage).T
    step = _finest_step(model)
    return [(Attribute(name), _rounded(numbers, step)) for name, numbers in columns.items()]


def _finest_step(model: Classifier) -> float:
    """A difference too small to matter, or 0 if the model does not tell its class's scale.

    It does not depend on the rows, so a row prints the same in any file.
    """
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
