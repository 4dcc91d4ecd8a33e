"""The types of a loaded table: those asked for, that of the class, and warnings about labels."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.columns.conversion import converted
from clcentroid.data.columns.likeness import folded
from clcentroid.data.columns.notices import is_first_notice
from clcentroid.data.columns.values import format_column, to_number
from clcentroid.data.columns.words import as_text, looks_like_text
from clcentroid.data.formats.csv.guessing.types import are_mostly_numbers
from clcentroid.data.formats.options import Roles
from clcentroid.data.interop.frames import (
    MOST_NUMBER_LABELS,
    is_whole,
    nominal_column,
    warn_about_numbers,
)
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import Part, rebuilt
from clcentroid.errors import ClcentroidError, listed, log, quoted

_MANY_ROWS = 50  # with as many labels, a column is hardly anything but an identifier
_FEW_LABELS = 5  # more are many in a table so short that most of them occur once


def retyped(data: Instances, roles: Roles, infer_class: bool) -> Instances:
    """With `infer_class`, the class gets the type that its values suggest."""

    def part(index: int, attribute: Attribute) -> Part:
        if index in roles.text:
            return as_text(attribute, data.columns[index])
        if index in roles.nominal and not attribute.is_nominal:
            return _as_nominal(attribute, data.columns[index])
        if index in roles.numeric and attribute.type != "numeric":
            return _as_numeric(attribute, data.columns[index], data.source)
        if index != roles.class_index or index in roles.nominal | roles.numeric:
            return attribute, index
        column = data.columns[index]  # which a sparse table holds dense from here on
        return as_class(attribute, column) if infer_class else (attribute, column)

    return rebuilt(data, map(part, range(data.num_attributes), data.attributes), data.class_index)


def _as_nominal(attribute: Attribute, column: Column) -> tuple[Attribute, Column]:
    return nominal_column(attribute.name, format_column(attribute, column))


def _as_numeric(attribute: Attribute, column: Column, source: str) -> tuple[Attribute, Column]:
    numeric = Attribute(attribute.name)
    try:
        return numeric, column if attribute.is_numeric else converted(attribute, column, numeric)
    except ClcentroidError as error:
        cause = f"{quoted(attribute.name)} cannot be numeric: {error}"
        raise ClcentroidError(f"{source}: {cause}") from None


def as_class(attribute: Attribute, column: Column) -> tuple[Attribute, Column]:
    """With the type that the values suggest. Only which values occur matters, not how often."""
    if attribute.type == "numeric":
        is_class = is_whole(column) or (~np.isnan(np.unique(column))).sum() <= MOST_NUMBER_LABELS
        return _as_nominal(attribute, column) if is_class else (attribute, column)
    numbers = [to_number(label) for label in attribute.values]
    if not attribute.is_nominal or None in numbers:
        return attribute, column
    values = np.array([*numbers, np.nan])
    if len(numbers) > MOST_NUMBER_LABELS and not is_whole(values):
        return Attribute(attribute.name), values.take(column)
    # 1 and 1.0 are one class, but 1 and 01 may be two codes.
    short = [re.sub(r"(?<=\d)\.0+$", "", label) for label in attribute.values]
    if short != list(attribute.values) and is_whole(values):
        labels = pa.array(short).take(pa.array(column, mask=column < 0))
        return nominal_column(attribute.name, labels)
    return attribute, column


def warn_about_labels(
    data: Instances, roles: Roles, rows: int, present: Callable[[int], int | np.intp]
) -> None:
    """Inferred labels may not be what the user meant. `present` counts a column's values."""
    for index, attribute in enumerate(data.attributes):
        if index == roles.class_index and _has_many_numbers(attribute, rows):
            if index not in roles.nominal:
                warn_about_numbers(data.source, attribute, numeric_advice(attribute.name, index))
        elif index != roles.class_index and looks_like_text(attribute, rows):
            continue  # training points that out
        elif attribute.num_values >= _MANY_ROWS and attribute.num_values == present(index):
            is_first_notice(attribute)  # so that training does not say it again
            log.warning(
                "%s: every row has its own label in %s; if it is an identifier, give --ignore",
                *(data.source, quoted(attribute.name)),
            )
        elif alike := _near_duplicates(attribute):
            log.warning(
                "%s: %s has labels that differ only in spelling, and count as different: %s",
                *(data.source, quoted(attribute.name), listed(alike)),
            )


def numeric_advice(name: str, index: int) -> str:
    is_plain = name.isidentifier() and name not in ("first", "last")
    return f"--numeric {name if is_plain else index + 1} (in Python, numeric=[{quoted(name)}])"


def _has_many_numbers(attribute: Attribute, rows: int) -> bool:
    """Also as "1,5" or "$4", or with a few words among them."""
    is_many = attribute.num_values > min(MOST_NUMBER_LABELS, max(_FEW_LABELS, rows / 2))
    return is_many and are_mostly_numbers(pa.array(attribute.values))


def _near_duplicates(attribute: Attribute) -> list[str]:
    """Single letters often differ by case on purpose."""
    counts = Counter((keys := {label: folded(label) for label in attribute.values}).values())
    return [label for label, key in keys.items() if counts[key] > 1 and len(key) > 1]
