"""Taking a table's groups or times from one of its attributes."""

import copy
import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from clcentroid.data.columns.attribute import Attribute, Column, is_missing
from clcentroid.data.columns.conversion import distinct_texts
from clcentroid.data.columns.spelled_dates import certain_moments
from clcentroid.data.columns.values import to_number
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.names import position_or_name
from clcentroid.data.table.splits import UNKNOWN_TIME, Kind, RowKeys
from clcentroid.errors import ClcentroidError, listed, log, quoted, require

_WITHOUT_KEY = {
    "group": "each counts as a group of its own",
    "time": "they are left out of validation, and only the final model trains on them",
}


class KeyAttribute(NamedTuple):
    kind: Kind
    attribute: Any  # a name or a position

    def position(self, data: Instances) -> int:
        """A word that is no name may be a position from 1, as on the command line."""
        wanted: str | int = self.attribute
        if isinstance(wanted, str) and wanted not in data.attribute_names():
            wanted = position_or_name(wanted)
        if (index := data.index_of(wanted)) == data.class_index:
            name = quoted(data.attributes[index].name)
            raise ClcentroidError(f"the class {name} cannot be the {self.kind} too")
        return index


def key_attribute(group: str | int | None, time: str | int | None) -> KeyAttribute | None:
    keys = KeyAttribute("group", group), KeyAttribute("time", time)
    for kind, attribute in keys:
        role = f"the {kind}, an attribute's name or position,"
        require(attribute, str | int | np.integer | None, role)
    given = [key for key in keys if key.attribute not in (None, "")]
    if len(given) > 1:
        raise ClcentroidError("validation can go by group or by time, but not by both")
    return given[0] if given else None


def keyed(
    data: Instances, key: KeyAttribute | None, whole: Instances | None = None, least: int = 2
) -> Instances:
    """The table with `row_keys`. A group's attribute is no longer among its attributes.

    `whole` has the same rows with more attributes, which the key may be among. There must be
    `least` different keys.
    """
    if key is None:
        return data
    if (done := data.row_keys) and done.kind == key.kind:
        is_position = key.attribute not in data.given_names()  # which would now be another's
        if is_position or key.attribute == done.name:
            return data
    source = data if whole is None else whole
    attribute = source.attributes[index := key.position(source)]
    if key.kind == "group":
        data = data.without([i for i, a in enumerate(data.attributes) if a.name == attribute.name])
    column = source.columns[index]
    if attribute.is_numeric and attribute.name in source.remainders:  # ranks, which are exact
        ranks = np.unique(column + 1j * source.remainders[attribute.name], return_inverse=True)[1]
        column = np.where(np.isnan(column), np.nan, ranks)
    return with_keys(data, key.kind, attribute, column, least)


def with_keys(
    data: Instances, kind: Kind, attribute: Attribute, column: Column, least: int = 2
) -> Instances:
    check_key_type(kind, attribute)
    table, has_none = copy.copy(data), is_missing(column)
    if kind == "group":  # numbered as they first occur, so that their type changes no fold
        values = distinct_texts(attribute, column)[1] if attribute.type == "string" else column
        _, firsts, members = np.unique(values, return_index=True, return_inverse=True)
        keys = np.where(has_none, np.arange(len(column)), firsts[members])
    else:
        if not attribute.is_numeric:
            texts, places = distinct_texts(attribute, column)
            column = np.append(in_time(texts, attribute.name), np.nan)[places]
        keys = np.where(np.isnan(column), UNKNOWN_TIME, np.unique(column, return_inverse=True)[1])
    table.row_keys = RowKeys(kind, attribute.name, keys)
    check_keys(table.row_keys, int(has_none.sum()), len(data), data.source, least)
    return table


def check_key_type(kind: Kind, attribute: Attribute) -> None:
    if attribute.type == "relational":
        raise ClcentroidError(f"{quoted(attribute.name)} is relational, so it cannot be the {kind}")


def check_keys(keys: RowKeys, missing: int, rows: int, source: str, least: int = 2) -> None:
    """`keys` may be a sample of the `rows`."""
    kind, name = keys.kind, quoted(keys.name)
    if missing == rows > 0:
        raise ClcentroidError(f"{source}: the {kind} {name} is missing in every row")
    if missing:
        log.warning(
            f"{source}: the {kind} {name} is missing in {missing} of {rows} rows; "
            f"{_WITHOUT_KEY[kind]}",
            extra={"topic": f"missing {kind} in {source}"},
        )
    if rows and keys.count < least:
        raise ClcentroidError(
            f"{source}: all rows have the same {kind} in {name}, so none can be held out"
        )


def in_time(texts: list[str], name: str) -> Column:
    """Labels have a sure order only as numbers, as dates, or if spelled alike from the year on."""
    if None not in (numbers := list(map(to_number, texts))):
        # Doubles alone would merge long whole numbers.
        pairs = zip(texts, numbers, strict=True)
        exact = [int(text) if re.fullmatch(r"-?\d{1,40}", text) else near for text, near in pairs]
        ranks = np.unique(np.array(exact, object), return_inverse=True)[1]
        return np.where(np.isnan(np.array(numbers, np.float64)), np.nan, ranks)
    if not np.isnan(moments := certain_moments(pa.array(texts, pa.string()))).any():
        return moments
    shapes = {re.sub(r"\d", "0", text) for text in texts}
    if len(shapes) == 1 and shapes.pop().startswith("0000"):
        return np.argsort(np.argsort(texts)) * 1.0
    raise ClcentroidError(
        f"the time {quoted(name)} must hold dates, numbers, or labels such as 2024-Q1, "
        f"but the order of {listed(texts, 3)} is unknown"
    )
