"""The dictionaries of liac-arff: relation, attributes as (name, type or labels), and data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clcentroid.data import limits
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute, Column, labels_of
from clcentroid.data.columns.values import format_column
from clcentroid.errors import ClcentroidError, describe, quoted

_TYPES: dict[str, Any] = dict.fromkeys(["NUMERIC", "REAL", "INTEGER"], "numeric")
_TYPES["STRING"] = "string"
_OMITTED = object()  # from a sparse row


def dictionary_columns(dictionary: Mapping[str, Any]) -> tuple[list[Attribute], list[Column]]:
    try:
        attributes = [
            Attribute(name, _TYPES[kind.upper()])
            if isinstance(kind, str)
            else Attribute(name, "nominal", tuple(map(str, kind)))
            for name, kind in dictionary["attributes"]
        ]
        columns = list(map(_column, attributes, _matrix(dictionary["data"], len(attributes)).T))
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


def _matrix(rows: Any, width: int) -> Column:
    """From lists, from a dictionary for each row, or from (values, rows, columns)."""
    if not isinstance(rows, tuple):
        rows = list(rows)
        if not (rows and isinstance(rows[0], Mapping)):
            matrix = np.array(rows, object) if rows else np.empty((0, width), object)
            if matrix.shape != (len(rows), width):
                raise ValueError(f"every row needs {width} values")
            return matrix
        count = len(rows)
        cells = [(value, n, index) for n, row in enumerate(rows) for index, value in row.items()]
        values, numbers, indices = zip(*cells, strict=True) if cells else ((), (), ())
    else:
        values, numbers, indices = rows
        count = max(numbers, default=-1) + 1
    limits.check_cells(count, width, "the dictionary")
    matrix = np.full((count, width), _OMITTED, object)
    matrix[list(numbers), list(indices)] = np.array(values, object)
    return matrix


def _column(attribute: Attribute, values: Column) -> Column:
    if not attribute.is_nominal:
        omitted = np.array(0 if attribute.is_numeric else "", object)
        values = np.where(values == _OMITTED, omitted, values)
        return values.astype(np.float64) if attribute.is_numeric else values
    # With encode_nominal, liac-arff gives a label's index in its place.
    codes: dict[Any, int] = {index: index for index in range(attribute.num_values)}
    codes |= attribute.codes | {None: MISSING_CODE, _OMITTED: 0}
    if unknown := set(values) - codes.keys():
        raise ClcentroidError(
            f"{unknown.pop()!r} is not a declared label of {quoted(attribute.name)}"
        )
    return np.fromiter(map(codes.__getitem__, values), np.int32, len(values))
