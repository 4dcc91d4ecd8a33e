"""The attributes and columns of a new table, from any array, matrix or table with names."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from clcentroid.data import limits
from clcentroid.data.columns.attribute import Attribute, Column, Pair
from clcentroid.data.columns.conversion import as_text, converted
from clcentroid.data.columns.sparse_columns import SparseColumns, as_matrix, nominal_mask
from clcentroid.data.interop import frames
from clcentroid.data.interop.classes import class_column
from clcentroid.data.interop.named import NamedColumns, column_names
from clcentroid.data.table.names import find_attribute, unused_name
from clcentroid.errors import ClcentroidError, quoted

# A table's attributes, columns, class index and remainders.
Contents = tuple[Sequence[Attribute], Sequence[Column], int | None, dict[str, Column]]

_ATTRIBUTE_BYTES = 1000  # of the objects that declare one


def dense_contents(
    given: NamedColumns,
    class_attribute: Hashable,
    y: Any,
    numeric_class: bool | None,
    texts: Sequence[str | int],
) -> Contents:
    """The class is the column `class_attribute`, or else `y`, or else there is none."""
    class_index = None if class_attribute is None else find_attribute(given.names, class_attribute)
    pairs = [
        class_column(name, given.column(place), numeric_class)
        if place == class_index
        else _predictor(name, given.column(place), given.targets.get(place))
        for place, name in enumerate(given.names)
    ]
    remainders = frames.remainders_in(pairs, given.column)
    if y is not None:
        class_index = len(pairs)
        pairs.append(_added_class(y, given.names, numeric_class))
    names = [attribute.name for attribute, _ in pairs]
    for wanted in texts:
        if (index := find_attribute(names, wanted)) == class_index:
            raise ClcentroidError(f"the class {quoted(names[index])} cannot be text")
        pairs[index] = as_text(*pairs[index])
    return [a for a, _ in pairs], [column for _, column in pairs], class_index, remainders


def sparse_contents(
    rows: Any, names: Sequence[str] | None, y: Any, numeric_class: bool | None
) -> Contents:
    """Of one of SciPy's matrices, which stays sparse."""
    if rows.ndim != 2:
        raise ClcentroidError(f"X must be rows × attributes, not of shape {rows.shape}")
    if rows.dtype.kind not in "biuf":
        raise ClcentroidError(f"a sparse matrix must hold real numbers, not {rows.dtype}")
    count, width = rows.shape
    work = f"naming {width:,} attributes"
    limits.check_memory(width * _ATTRIBUTE_BYTES, work, "drop the empty columns")
    names = column_names(names, width)
    declaration: Any = ("nominal", ("false", "true")) if rows.dtype == bool else ()
    attributes, dense = [Attribute(name, *declaration) for name in names], {}
    if y is not None:
        target, dense[width] = _added_class(y, names, numeric_class)
        attributes.append(target)
    rows = rows.tocsr()
    matrix = as_matrix((rows.data, rows.indices, rows.indptr), (count, len(attributes)))
    columns = SparseColumns(matrix, nominal_mask(attributes), dense)
    return attributes, columns, None if y is None else width, {}


def _predictor(name: str, values: Any, target: Attribute | None) -> Pair:
    """Text may turn out to be dates. But nothing is guessed about a column that a model knows."""
    if target is None:
        if frames.is_text(array := frames.plain_array(name, values)):
            return frames.text_column(name, array, "the data")
        return frames.convert(name, array)
    attribute, column = frames.convert_for(target, name, values)
    if target.is_numeric and attribute.is_nominal:
        with suppress(ClcentroidError):  # matching will say so, if it must fit
            return replace(target, name=name), converted(attribute, column, target)
    return attribute, column


def _added_class(y: Any, taken: Sequence[str], numeric: bool | None) -> Pair:
    name = unused_name("class", taken, "_")
    # A guess must not go by this name, which would make labels of any whole numbers.
    attribute, column = class_column("y" if numeric is None else name, y, numeric)
    return replace(attribute, name=name), column
