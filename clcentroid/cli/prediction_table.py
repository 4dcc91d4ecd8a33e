"""A model's predictions as a table, one row for each row of the data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clcentroid.classifiers.contract import Classifier
from clcentroid.classifiers.contract.base import top_classes
from clcentroid.data.columns.attribute import Attribute, Column, missing_column
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import places_of

_DECIMALS = 6


def prediction_table(
    model: Classifier,
    data: Instances,
    distribution: bool = False,
    explain: bool = False,
    carried: Sequence[int] = (),
    first_row: int = 1,
) -> Instances:
    """row, actual, predicted, confidence; then probabilities, reasons and `carried` attributes."""
    target = model.header.class_attribute
    distributions = model.distributions_for_instances(data)
    actual = target, missing_column(target, len(data))
    places = places_of(model.header, data.attribute_names())
    if (position := places[model.header.index_of(target.name)]) >= 0:
        actual = data.attributes[position], data.columns[position]

    columns: list[tuple[Attribute, Column]] = [
        (Attribute("row"), first_row + np.arange(len(data))),
        (replace(actual[0], name="actual"), actual[1]),
        (replace(target, name="predicted"), top_classes(distributions)),
        (Attribute("confidence"), distributions.max(axis=1).round(_DECIMALS)),
    ]
    if distribution:
        for label, shares in zip(target.values, distributions.round(_DECIMALS).T, strict=True):
            columns.append((Attribute(f"p_{label}"), shares))
    if explain:
        reasons = model.explain(data)
        columns += zip(reasons.attributes, reasons.columns, strict=True)
    for index in carried:
        attribute = data.attributes[index]
        while any(attribute.name == taken.name for taken, _ in columns):
            attribute = replace(attribute, name=f"input_{attribute.name}")
        columns.append((attribute, data.columns[index]))
    return Instances(*zip(*columns, strict=True), class_index=None, relationname="predictions")
