"""Prototypes as a table that a person can read."""

from collections.abc import Mapping, Sequence

import numpy as np

from clcentroid.classifiers.common.tables import aligned_table
from clcentroid.data.columns.values import format_column
from clcentroid.data.table.instances import Instances

THE_REST = "In Python, prototypes() has them all."

_DIGITS = 4
_MOST_ATTRIBUTES = 1000
_SHOWN_OF_MORE = 10


def prototype_table(
    name: str, prototypes: Instances, notes: Mapping[str, Sequence[str]] | None = None
) -> str:
    """Under a title, one numbered line each: the class, any `notes`, then the attributes."""
    columns = [["#", *map(str, range(1, len(prototypes) + 1))]]
    columns.append(_cells(prototypes, prototypes.index_of(prototypes.class_attribute.name)))
    columns += [[title, *cells] for title, cells in (notes or {}).items()]
    shown, note = prototypes.predictors, ""
    if len(shown) > _MOST_ATTRIBUTES:
        note = f"The first {_SHOWN_OF_MORE} of {len(shown):,} attributes are shown. {THE_REST}\n"
        shown = shown[:_SHOWN_OF_MORE]
    columns += [_cells(prototypes, index) for index in shown]
    table = aligned_table(f"Nearest-centroid model ({name})", zip(*columns, strict=True))
    return f"{table}\nNumber of centroids: {len(prototypes)}\n{note}"


def _cells(prototypes: Instances, index: int) -> list[str]:
    attribute, column = prototypes.attributes[index], prototypes.columns[index]
    if attribute.type != "numeric" or np.isnan(column).all():
        return [attribute.name, *format_column(attribute, column).fill_null("?").to_pylist()]
    # Enough decimals to show how the prototypes differ, the same for the whole column.
    scale = float(np.nanmax(column)) - float(np.nanmin(column)) or abs(np.nanmax(column)) or 1.0
    decimals = _DIGITS - 1 - np.floor(np.log10(scale))
    style = f".{max(int(decimals), 0)}f" if -8 <= decimals <= 10 else f".{_DIGITS}g"
    return [attribute.name, *("?" if np.isnan(value) else format(value, style) for value in column)]
