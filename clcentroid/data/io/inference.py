"""The types of a loaded table: those asked for, that of the class, and warnings about labels."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.columns.conversion import converted
from clcentroid.data.columns.spellings import folded
from clcentroid.data.columns.words import as_text, looks_like_text
from clcentroid.data.interop.classes import guessed_class
from clcentroid.data.interop.frames import as_labels
from clcentroid.data.io.options import Roles
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import Part, rebuilt
from clcentroid.errors import ClcentroidError, is_first_notice, listed, log, quoted

_MANY_ROWS = 50  # with as many labels, a column is hardly anything but an identifier


def retyped(data: Instances, roles: Roles, infer_class: bool) -> Instances:
    """With `infer_class`, the class gets the type that its values suggest."""

    def part(index: int, attribute: Attribute) -> Part:
        if index in roles.text:
            return as_text(attribute, data.columns[index])
        if index in roles.nominal and not attribute.is_nominal:
            return as_labels(attribute, data.columns[index], data.remainders.get(attribute.name))
        if index in roles.numeric and attribute.type != "numeric":
            return _as_numeric(attribute, data.columns[index], data.source)
        if index != roles.class_index or index in roles.nominal | roles.numeric:
            return attribute, index
        column = data.columns[index]  # which a sparse table holds dense from here on
        if not infer_class:
            return attribute, column
        return guessed_class(attribute, column, data.remainders.get(attribute.name))

    return rebuilt(data, map(part, range(data.num_attributes), data.attributes), data.class_index)


def _as_numeric(attribute: Attribute, column: Column, source: str) -> tuple[Attribute, Column]:
    numeric = Attribute(attribute.name)
    try:
        return numeric, column if attribute.is_numeric else converted(attribute, column, numeric)
    except ClcentroidError as error:
        cause = f"{quoted(attribute.name)} cannot be numeric: {error}"
        raise ClcentroidError(f"{source}: {cause}") from None


def warn_about_labels(
    data: Instances, roles: Roles, rows: int, present: Callable[[int], int | np.intp]
) -> None:
    """Inferred labels may not be what the user meant. `present` counts a column's values."""
    for index, attribute in enumerate(data.attributes):
        if attribute.is_guessed or (
            index != roles.class_index and looks_like_text(attribute, rows)
        ):
            continue  # training points that out
        if attribute.num_values >= _MANY_ROWS and attribute.num_values == present(index):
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


def _near_duplicates(attribute: Attribute) -> list[str]:
    """Single letters often differ by case on purpose."""
    counts = Counter((keys := {label: folded(label) for label in attribute.values}).values())
    return [label for label, key in keys.items() if counts[key] > 1 and len(key) > 1]
