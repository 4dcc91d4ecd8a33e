"""A table as other objects: liac-arff's dictionaries, a pandas frame, or HTML."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clcentroid.data import limits
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute, Column, labels_of
from clcentroid.data.columns.sparse_columns import columns_of_rows
from clcentroid.data.columns.values import format_column
from clcentroid.display import Cell, html_table
from clcentroid.errors import ClcentroidError, describe, needs_extra, quoted

_TYPES: dict[str, Any] = dict.fromkeys(["NUMERIC", "REAL", "INTEGER"], "numeric")
_TYPES["STRING"] = "string"
_ROW_BYTES = 200  # of its dictionaries

_MOST_ROWS, _ROWS_AT_EACH_END = 20, 5
_MOST_COLUMNS = 20
_GAP = -1  # among positions, for those that are left out


def dictionary_columns(dictionary: Mapping[str, Any]) -> tuple[list[Attribute], Sequence[Column]]:
    try:
        attributes = [
            Attribute(name, _TYPES[kind.upper()])
            if isinstance(kind, str)
            else Attribute(name, "nominal", tuple(map(str, kind)))
            for name, kind in dictionary["attributes"]
        ]
        columns = _columns(attributes, dictionary["data"])
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ClcentroidError(
            f"this is not a dictionary of liac-arff ({describe(error)})"
        ) from error
    return attributes, columns


def to_dictionary(
    relation: str, attributes: Sequence[Attribute], columns: Sequence[Column]
) -> dict[str, Any]:
    declared, values = [], []
    for attribute, column in zip(attributes, columns, strict=True):
        kind: Any = "STRING"
        if attribute.type == "relational":
            raise ClcentroidError(
                f"liac-arff has no relational attributes: {quoted(attribute.name)}"
            )
        if attribute.type == "numeric":
            kind, column = "NUMERIC", np.where(np.isnan(column), np.array(None), column)
        elif attribute.is_nominal:
            kind, column = list(attribute.values), labels_of(attribute, column)
        else:  # it has no dates either
            column = format_column(attribute, column).to_numpy(zero_copy_only=False)
        declared.append((attribute.name, kind))
        values.append(column)
    rows = np.column_stack(values).tolist()
    return {"description": "", "relation": relation, "attributes": declared, "data": rows}


def _columns(attributes: Sequence[Attribute], rows: Any) -> Sequence[Column]:
    """From lists, from a dictionary for each row, or from (values, rows, columns)."""
    rows = _as_dictionaries(*rows) if isinstance(rows, tuple) else list(rows)
    width = len(attributes)
    if rows and isinstance(rows[0], Mapping):
        stored = [{i: _stored(attributes[i], value) for i, value in row.items()} for row in rows]
        return columns_of_rows(attributes, stored)
    matrix = np.array(rows, object) if rows else np.empty((0, width), object)
    if matrix.shape != (len(rows), width):
        raise ValueError(f"every row needs {width} values")
    return list(map(_column, attributes, matrix.T))


def _as_dictionaries(
    values: Sequence[Any], numbers: Sequence[int], indices: Sequence[int]
) -> list[dict[int, Any]]:
    count = max(numbers, default=-1) + 1
    limits.check_memory(count * _ROW_BYTES, f"{count:,} rows", "check the rows' numbers")
    rows: list[dict[int, Any]] = [{} for _ in range(count)]
    for value, number, index in zip(values, numbers, indices, strict=True):
        rows[number][index] = value
    return rows


def _column(attribute: Attribute, values: Column) -> Column:
    if not attribute.is_nominal:
        return values.astype(np.float64) if attribute.is_numeric else values
    codes = {value: _stored(attribute, value) for value in set(values)} | {None: MISSING_CODE}
    return np.fromiter(map(codes.__getitem__, values), np.int32, len(values))


def _stored(attribute: Attribute, value: Any) -> Any:
    if value is None or not attribute.is_nominal:
        return value
    if value in attribute.codes:
        return attribute.codes[value]
    # With encode_nominal, liac-arff gives a label's index in its place.
    if isinstance(value, str) or value not in range(attribute.num_values):
        raise ClcentroidError(f"{value!r} is not a declared label of {quoted(attribute.name)}")
    return int(value)


def pandas() -> Any:
    with needs_extra("pandas", "to_frame"):
        import pandas

    return pandas


def frame_of(attributes: Sequence[Attribute], columns: Sequence[Column]) -> Any:
    pd = pandas()

    def series(attribute: Attribute, column: Column) -> Any:
        if attribute.is_nominal:
            return pd.Categorical.from_codes(column.copy(), attribute.values)
        if attribute.type == "date":
            return column.round().astype("datetime64[ms]")
        return column

    pairs = zip(attributes, columns, strict=True)
    return pd.DataFrame({attribute.name: series(attribute, column) for attribute, column in pairs})


def shown_rows(count: int) -> list[int]:
    if count <= _MOST_ROWS:
        return list(range(count))
    return [*range(_ROWS_AT_EACH_END), *range(count - _ROWS_AT_EACH_END, count)]


def rows_html(
    caption: str,
    attributes: Sequence[Attribute],
    columns: Sequence[Column],
    weights: Column,
    rows: Sequence[int],
) -> str:
    """`columns` and `weights` hold only the `rows`, which are positions in the whole table."""
    places = list(range(len(attributes)))
    if len(places) > _MOST_COLUMNS:
        places[_MOST_COLUMNS // 2 : -_MOST_COLUMNS // 2] = [_GAP]
    heading = ["", *("…" if place == _GAP else attributes[place].name for place in places)]
    cells: list[Sequence[Cell]] = [list(map(str, rows))]
    cells += [["…"] * len(rows) if p == _GAP else _texts(attributes[p], columns[p]) for p in places]
    if (weights != 1).any():
        heading, cells = [*heading, "(weight)"], [*cells, weights.tolist()]
    lines: list[Sequence[Cell]] = list(zip(*cells, strict=True))
    if rows and rows[-1] >= len(rows):
        lines.insert(_ROWS_AT_EACH_END, ["…"] * len(heading))
    return html_table(heading, lines, caption, left=1)


def _texts(attribute: Attribute, column: Column) -> list[str]:
    if attribute.type == "numeric":  # whole numbers in full, as they may be codes
        return [
            "?" if np.isnan(value) else f"{value:.{17 if value.is_integer() else 6}g}"
            for value in column.tolist()
        ]
    return list(format_column(attribute, column).fill_null("?").to_pylist())
