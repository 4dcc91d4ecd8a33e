"""Whatever a user gives as rows, as `Instances`: to train on, or for a model.

Columns with names are matched to a model's by name. Only those without go by position.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np
import pyarrow as pa

from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.numbers import spelled_numbers
from clcentroid.data.columns.values import MISSING, bare_values, nulled
from clcentroid.data.interop.frames import column_names, convert_for, text_column
from clcentroid.data.interop.named import (
    NamedColumns,
    array_columns,
    default_names,
    named_columns,
    record_of,
)
from clcentroid.data.table.bags_of_words import bags_of, input_header
from clcentroid.data.table.bounds import clipped
from clcentroid.data.table.instances import Instance, Instances
from clcentroid.data.table.matching import match, places_of, warn_about_infinity
from clcentroid.data.table.sparse import Part, rebuilt
from clcentroid.errors import ClcentroidError, listed, log


def as_table(given: Any, role: str, numeric_class: bool | None = None) -> Instances:
    """A table to train on or to keep. Unless it is ours already, its last column is the class."""
    if isinstance(given, Instances):
        return given
    return Instances.from_frame(_with_names(given, role), numeric_class=numeric_class)


def with_class_of(given: Any, header: Instances, role: str) -> Instances:
    """A table to train on. Unless it is ours already, its class is the one of `header`."""
    if isinstance(given, Instances):
        return _with_first_values(given, header)
    named, target = _with_names(given, role), header.class_attribute
    (place,) = places_of(Instances([target]), named.names)
    name = target.name if place < 0 else named.names[place]
    return Instances.from_frame(meant_for(named, header), name, numeric_class=target.is_numeric)


def meant_for(named: NamedColumns, header: Instances) -> NamedColumns:
    """A table that is made of these keeps what the model needs, such as every digit of a label."""
    return replace(named, targets=partial(_targets, named, header))


def table_for(given: Any, *headers: Instances) -> Instances:
    """Rows for `match` to fit to each of the headers. A bare array has the first's predictors.

    Columns that no header has are not read, so they may hold anything.
    """
    if isinstance(given, Instances):
        return given
    if isinstance(given, Instance):
        return given.table
    if hasattr(type(given), "tocsr"):
        return Instances.from_arrays(given, names=input_names(headers[0]))
    named = _named_for(given, headers[0])
    targets, unread = _targets(named, *headers), np.broadcast_to(np.nan, named.rows)
    pairs = [
        convert_for(targets[place], name, named.column(place))
        if place in targets
        else (Attribute(name), unread)
        for place, name in enumerate(named.names)
    ]
    return Instances([a for a, _ in pairs], [column for _, column in pairs], class_index=None)


def rows_to_predict(given: Any, header: Instances) -> Instances:
    """The rows under a model's attributes, with the class hidden. They may share their memory."""
    if isinstance(given, Instances | Instance) or hasattr(type(given), "tocsr"):
        rows: Instances | NamedColumns = table_for(given, header)
    elif bags_of(header):  # words are counted in a table
        rows = table_for(given, header.select(header.predictors))
    else:
        rows = _named_for(given, header)
    warn_about_infinity(matched := clipped(match(rows, header, header.predictors)))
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


def _with_first_values(data: Instances, header: Instances) -> Instances:
    """A column that was empty in training is read from a file as strings. This gives it a type."""
    pairs = zip(places_of(header, data.attribute_names()), header.attributes, strict=True)
    unread = {at for at, own in pairs if own.is_empty and data.attributes[at].type == "string"}

    def part(place: int, attribute: Attribute) -> Part:
        if place not in unread:
            return attribute, place
        texts = pa.array(data.columns[place], pa.string())
        if (numbers := spelled_numbers(bare_values(texts))) is not None:
            return Attribute(attribute.name), numbers
        return text_column(attribute.name, nulled(texts, MISSING), data.source)

    parts = starmap(part, enumerate(data.attributes))
    return rebuilt(data, parts, data.class_index) if unread else data


def _targets(named: NamedColumns, *headers: Instances) -> dict[int, Attribute]:
    return {
        place: attribute
        for header in dict.fromkeys([*headers, *map(input_header, headers)])
        for place, attribute in zip(places_of(header, named.names), header.attributes, strict=True)
        if not attribute.is_empty
    }


def _with_names(given: Any, role: str) -> NamedColumns:
    if (named := named_columns(given)) is None:
        raise ClcentroidError(
            f"{role} must be Instances or a table with named columns, not {type(given).__name__}; "
            "see clcentroid.load and Instances.from_arrays"
        )
    return named


def _named_for(given: Any, header: Instances) -> NamedColumns:
    named = named_columns(given)
    if named is not None and any(isinstance(key, str) for key in named.keys):
        return named
    names = input_names(header)
    if named is None:
        is_empty = isinstance(given, list) and not given
        named = array_columns(np.empty((0, len(names))) if is_empty else given)
    elif not _goes_by_position(named, names):
        return named
    return replace(named, keys=column_names(names, len(named.keys)))


def _goes_by_position(named: NamedColumns, names: Sequence[str]) -> bool:
    """Where the table or the model has no real names to match."""
    if not {*names}.isdisjoint(named.names):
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
