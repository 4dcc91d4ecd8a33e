"""Fitting other data to a model's attributes, by attribute and label names."""

from collections.abc import Collection

import numpy as np

from clcentroid.data.attribute import MISSING_CODE, Attribute, Column, is_missing, missing_column
from clcentroid.data.instances import Instances
from clcentroid.data.values import format_column, parse_value, to_number
from clcentroid.errors import ClcentroidError, listed, log, quoted, suggestion


def match(data: Instances, header: Instances, wanted: Collection[int]) -> Instances:
    """`data` under the attributes of `header`. Those not `wanted` are left missing."""
    positions = {name: index for index, name in enumerate(data.attribute_names())}
    absent = [name for i in wanted if (name := header.attributes[i].name) not in positions]
    if absent:
        unused = positions.keys() - set(header.attribute_names())
        raise ClcentroidError(
            f"{data.source} lacks the attribute {listed(absent)}, which the model needs"
            f"{suggestion(absent[0], unused)}"
        )
    columns = {
        i: _convert(data, positions[header.attributes[i].name], header.attributes[i])
        for i in wanted
    }
    filled = [
        columns[index] if index in columns else missing_column(attribute, len(data))
        for index, attribute in enumerate(header.attributes)
    ]
    return data.with_columns(header.attributes, filled, header.class_index)


def _convert(data: Instances, index: int, target: Attribute) -> Column:
    given, column = data.attributes[index], data.columns[index]
    if given == target or (given.type == target.type and not given.is_nominal):
        return column
    if is_missing(column).all():
        return missing_column(target, len(column))
    distinct = format_column(given, column).dictionary_encode()
    texts = distinct.dictionary.to_pylist()
    values = missing_column(target, len(texts) + 1)
    if target.is_nominal:
        values[:-1] = _label_codes(texts, target, as_numbers=given.type == "numeric")
        if given.type == "numeric" and not any(
            to_number(label) is not None for label in target.values
        ):
            raise ClcentroidError(
                f"{data.source}: attribute {quoted(target.name)} holds numbers, "
                f"but the model needs labels such as {listed(target.values, 3)}"
            )
        if unseen := [texts[position] for position in np.flatnonzero(values[:-1] < 0)]:
            log.warning(
                "%s: labels of %s that the model does not know count as missing: %s",
                *(data.source, quoted(target.name), listed(unseen)),
            )
    else:
        try:
            values[:-1] = [parse_value(target, text) for text in texts]
        except ClcentroidError as error:
            raise ClcentroidError(
                f"{data.source}: attribute {quoted(target.name)} is {target.type} in the model "
                f"and {given.type} here ({error})"
            ) from None
    converted: Column = values[distinct.indices.fill_null(-1).to_numpy()]
    return converted


def _label_codes(texts: list[str], target: Attribute, as_numbers: bool) -> list[int]:
    if not as_numbers:
        return list(map(target.index_of, texts))
    # A column of numbers has lost its spelling: 1 may stand for the label "01" or "1.0".
    by_number = {to_number(label): code for label, code in target.codes.items()}
    return [target.codes.get(text, by_number.get(float(text), MISSING_CODE)) for text in texts]
