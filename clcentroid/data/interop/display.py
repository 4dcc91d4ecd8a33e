"""A table for people to look at: as a pandas frame, or its first and last rows as HTML."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.columns.values import format_column
from clcentroid.display import Cell, html_table
from clcentroid.errors import needs_extra

_MOST_ROWS, _ROWS_AT_EACH_END = 20, 5
_MOST_COLUMNS = 20
_GAP = -1  # among positions, for those that are left out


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
