"""The one door from whatever a user gives as rows to `Instances`.

Columns with names are matched to a model's by name. Only those without go by position.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.interop.frames import column_names, convert_for
from clcentroid.data.interop.named import (
    NamedColumns,
    array_columns,
    default_names,
    named_columns,
    record_of,
)
from clcentroid.data.table.bags_of_words import input_header
from clcentroid.data.table.frame_matching import match_frame
from clcentroid.data.table.instances import Instance, Instances
from clcentroid.data.table.matching import match, places_of, warn_about_infinity
from clcentroid.errors import ClcentroidError, listed, log


def as_table(given: Any, role: str, numeric_class: bool = False) -> Instances:
    """A table to train on or to keep. Unless it is ours already, its last column is the class."""
    if isinstance(given, Instances):
        return given
    return Instances.from_frame(_with_names(given, role), numeric_class=numeric_class)


def with_class_of(given: Any, header: Instances, role: str) -> Instances:
    """A table to train on. Unless it is ours already, its class is the one of `header`."""
    if isinstance(given, Instances):
        return given
    named, target = _with_names(given, role), header.class_attribute
    (place,) = places_of(Instances([target]), named.names)
    name = target.name if place < 0 else named.names[place]
    return Instances.from_frame(named, name, numeric_class=target.is_numeric)


def table_for(given: Any, *headers: Instances) -> Instances:
    """Rows for `match` to fit to each of the headers. A bare array has the first's predictors.

    Columns that no header has are not read, so they may hold anything.
    """
    if isinstance(given, Instances):
        return given
    if isinstance(given, Instance):
        return given.table
    if hasattr(given, "tocsr"):
        return Instances.from_arrays(given, names=input_names(headers[0]))
    named = _named_for(given, headers[0])
    targets = {
        place: attribute
        for header in dict.fromkeys([*headers, *map(input_header, headers)])
        for place, attribute in zip(places_of(header, named.names), header.attributes, strict=True)
        if not attribute.is_empty
    }
    unread = np.broadcast_to(np.nan, named.rows)
    pairs: list[tuple[Attribute, Column]] = [
        convert_for(targets[place], name, named.column(place))
        if place in targets
        else (Attribute(name), unread)
        for place, name in enumerate(named.names)
    ]
    return Instances([a for a, _ in pairs], [column for _, column in pairs], class_index=None)


def rows_to_predict(given: Any, header: Instances) -> Instances:
    """The rows under a model's attributes, with the class hidden. They may share their memory."""
    if not isinstance(given, Instances | Instance):
        given = named_columns(given) or given
        if isinstance(given, NamedColumns) and (matched := match_frame(given, header)) is not None:
            return matched
        inputs = header.select(header.predictors) if header.predictors else header
        given = table_for(given, inputs)
    matched = match(table_for(given, header), header, header.predictors)
    warn_about_infinity(matched)
    return matched


def one_row(given: Any) -> Any:
    """A row, with or without names, as rows for `rows_to_predict`."""
    if isinstance(given, Instance):
        return given
    table = given if isinstance(given, Instances) else named_columns(given)
    if table is None:
        return [given if record_of(given) is not None else list(given)]
    if (rows := len(table) if isinstance(table, Instances) else table.rows) != 1:
        raise ClcentroidError(f"this takes one row, not a table of {rows}")
    return table


def input_names(header: Instances) -> list[str]:
    """What the columns of a bare array stand for."""
    inputs = input_header(header)
    return [inputs.attributes[index].name for index in inputs.predictors]


def _with_names(given: Any, role: str) -> NamedColumns:
    if (named := named_columns(given)) is None:
        raise ClcentroidError(
            f"{role} must be Instances or a table with named columns, not {type(given).__name__}; "
            "see clcentroid.load and Instances.from_arrays"
        )
    return named


def _named_for(given: Any, header: Instances) -> NamedColumns:
    named, names = named_columns(given), input_names(header)
    if named is None:
        named = array_columns(given)
    elif not _goes_by_position(named, names):
        return named
    return replace(named, keys=column_names(names, len(named.keys)))


def _goes_by_position(named: NamedColumns, names: Sequence[str]) -> bool:
    """Where the table or the model has no real names to match."""
    if any(isinstance(key, str) for key in named.keys) or not {*names}.isdisjoint(named.names):
        return False
    if named.keys == list(range(len(named.keys))):  # as pandas numbers an array's columns
        return True
    if names != default_names(len(named.keys)):
        return False
    log.warning(
        "the model was trained without names of columns, so these go by position: %s",
        listed(named.names),
    )
    return True
