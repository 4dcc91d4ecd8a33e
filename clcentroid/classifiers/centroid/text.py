"""Prototypes as a table that a person can read."""

from collections.abc import Mapping, Sequence

import numpy as np

from clcentroid.data.attribute import Attribute, Column
from clcentroid.data.instances import Instances
from clcentroid.data.values import format_column

_DIGITS = 4


def prototype_table(prototypes: Instances, notes: Mapping[str, Sequence[str]] | None = None) -> str:
    """One numbered line each: the class, any `notes` columns, then the attributes."""
    columns = [["#", *map(str, range(1, len(prototypes) + 1))]]
    columns.append(_cells(prototypes.class_attribute, prototypes.classes))
    columns += [[title, *cells] for title, cells in (notes or {}).items()]
    columns += [
        _cells(prototypes.attributes[i], prototypes.columns[i]) for i in prototypes.predictors
    ]
    widths = [max(map(len, column)) for column in columns]
    return "\n".join("  ".join(map(str.rjust, line, widths)) for line in zip(*columns, strict=True))


def _cells(attribute: Attribute, column: Column) -> list[str]:
    if attribute.type != "numeric" or np.isnan(column).any():
        return [attribute.name, *format_column(attribute, column).fill_null("?").to_pylist()]
    # Enough decimals to show how the prototypes differ, the same for the whole column.
    scale = float(column.max()) - float(column.min()) or abs(float(column[0])) or 1.0
    decimals = _DIGITS - 1 - np.floor(np.log10(scale))
    style = f".{max(int(decimals), 0)}f" if -8 <= decimals <= 10 else f".{_DIGITS}g"
    return [attribute.name, *(format(value, style) for value in column)]
