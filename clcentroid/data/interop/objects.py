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

_TYPES: Any = {"NUMERIC": "numeric", "REAL": "numeric", "INTEGER": "numeric", "STRING": "string"}
_ROW_BYTES = 200  # of a sparse row's dictionary
_MOST_SHOWN, _ROWS_AT_EACH_END = 20, 5  # rows or columns in HTML, and the rows of a longer table
_GAP = -1  # among positions, for those that are left out


def dictionary_columns(dictionary: Mapping[str, Any]) -> tuple[list[Attribute], Sequence[Column]]:
    try:
        attributes = [
            Attribute(name, _TYPES[kind.upper()])
            if isinstance(kind, str)
            else Attribute(name, "nominal", tuple(map(str, kind)))
            for name, kind in dictionary["attributes"]
        ]
        return attributes, _columns(attributes, dictionary["data"])
    except (KeyError, IndexError, TypeError, ValueError) as error:
        cause = describe(error)
        raise ClcentroidError(f"this is not a dictionary of liac-arff ({cause})") from error


def _columns(attributes: Sequence[Attribute], data: Any) -> Sequence[Column]:
    """From a list or a dictionary for each row, or from (values, rows, columns)."""
    if isinstance(data, tuple):
        count = max(data[1], default=-1) + 1
        limits.check_memory(count * _ROW_BYTES, f"{count:,} rows", "check the rows' numbers")
        rows: list[Any] = [{} for _ in range(count)]
        for value, row, index in zip(*data, strict=True):
            rows[row][index] = value
    else:
        rows = list(data)
    if rows and isinstance(rows[0], Mapping):
        stored = [{i: _stored(attributes[i], value) for i, value in row.items()} for row in rows]
        return columns_of_rows(attributes, stored)
    matrix = np.array(rows, object) if rows else np.empty((0, len(attributes)), object)
    if matrix.shape != (len(rows), len(attributes)):
        raise ValueError(f"every row needs {len(attributes)} values")
    return list(map(_column, attributes, matrix.T))


def _column(attribute: Attribute, values: Column) -> Column:
    if not attribute.is_nominal:
        return values.astype(np.float64) if attribute.is_numeric else values
    codes = {value: _stored(attribute, value) for value in set(values)} | {None: MISSING_CODE}
    return np.fromiter(map(codes.__getitem__, values), np.int32, len(values))


def _stored(attribute: Attribute, value: Any) -> Any:
    if value is None or not attribute.is_nominal:
        return value
    # With encode_nominal, liac-arff gives a label's index in its place.
    if (code := attribute.codes.get(value, value)) not in range(attribute.num_values):
        raise ClcentroidError(f"{value!r} is not a declared label of {quoted(attribute.name)}")
    return int(code)


def to_dictionary(
    relation: str, attributes: Sequence[Attribute], columns: Sequence[Column]
) -> dict[str, Any]:
    kinds, values = zip(*map(_declared, attributes, columns), strict=True)
    declared = [(attribute.name, kind) for attribute, kind in zip(attributes, kinds, strict=True)]
    rows = np.column_stack(values).tolist()
    return {"description": "", "relation": relation, "attributes": declared, "data": rows}


def _declared(attribute: Attribute, column: Column) -> tuple[Any, Column]:
    """The type and the values for liac-arff, which takes dates only as text."""
    if attribute.type == "relational":
        raise ClcentroidError(f"liac-arff has no relational attributes: {quoted(attribute.name)}")
    if attribute.type == "numeric":
        return "NUMERIC", np.where(np.isnan(column), np.array(None), column)
    if attribute.is_nominal:
        return list(attribute.values), labels_of(attribute, column)
    return "STRING", format_column(attribute, column).to_numpy(zero_copy_only=False)


def pandas() -> Any:
    with needs_extra("pandas", "to_frame"):
        import pandas

    return pandas


def frame_of(attributes: Sequence[Attribute], columns: Sequence[Column]) -> Any:
    pd, series = pandas(), {}
    for attribute, column in zip(attributes, columns, strict=True):
        if attribute.is_nominal:
            kind = pd.CategoricalDtype(attribute.values, attribute.is_ordered)
            column = pd.Categorical.from_codes(column.copy(), dtype=kind)
        elif attribute.type == "date":
            column = column.round().astype("datetime64[ms]")
        series[attribute.name] = column
    return pd.DataFrame(series)


def table_html(table: Any) -> str:
    """Of `Instances`: its first and last rows and columns."""
    caption = f"{table.relationname}: {len(table):,} rows, {table.num_attributes:,} attributes"
    if table.class_index is not None:
        caption += f"; the class is {table.class_attribute.name}"
    rows = _ends(len(table), _ROWS_AT_EACH_END)
    part = table[np.array([row for row in rows if row != _GAP], np.intp)]
    columns: list[Sequence[Cell]] = [["", *(str(row) for row in rows if row != _GAP)]]
    for place in _ends(table.num_attributes, _MOST_SHOWN // 2):
        own, gap = table.attributes[place], ["…"] * (len(part) + 1)
        columns.append(gap if place == _GAP else [own.name, *_texts(own, part.columns[place])])
    if (part.weights != 1).any():
        columns.append(["(weight)", *part.weights.tolist()])
    heading, *lines = zip(*columns, strict=True)
    if _GAP in rows:
        lines.insert(_ROWS_AT_EACH_END, ("…",) * len(heading))
    return html_table(heading, lines, caption, left=1)


def _ends(count: int, each: int) -> Sequence[int]:
    is_short = count <= _MOST_SHOWN
    return range(count) if is_short else [*range(each), _GAP, *range(count - each, count)]


def _texts(attribute: Attribute, column: Column) -> list[str]:
    if attribute.type == "numeric":  # whole numbers in full, as they may be codes
        texts = (f"{value:.{17 if value.is_integer() else 6}g}" for value in column.tolist())
        return ["?" if text == "nan" else text for text in texts]
    return list(format_column(attribute, column).fill_null("?").to_pylist())
