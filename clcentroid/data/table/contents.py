"""The attributes and columns of a new table, from any array, matrix or table with names."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from clcentroid.data import limits
from clcentroid.data.columns.attribute import Attribute, Column, Pair
from clcentroid.data.columns.conversion import as_text, converted
from clcentroid.data.columns.sparse_columns import SparseColumns, as_matrix, nominal_mask
from clcentroid.data.interop import frames
from clcentroid.data.interop.classes import class_column
from clcentroid.data.interop.named import array_columns, name_text, named_columns
from clcentroid.data.table.names import Names, find_attribute
from clcentroid.errors import ClcentroidError, quoted

_ATTRIBUTE_BYTES = 1000  # of the objects that declare one


class Contents(NamedTuple):
    attributes: Sequence[Attribute]
    columns: Sequence[Column]
    class_index: int | None
    remainders: dict[str, Column]


def contents_of(
    rows: Any,
    numeric_class: bool | None,
    text: Names | None,
    *,
    class_attribute: Hashable = None,
    y: Any = None,
    names: Sequence[str] | None = None,
) -> Contents:
    """The class is the column `class_attribute`, or else `y`, or else there is none."""
    if hasattr(rows, "tocsr"):
        if text:
            raise ClcentroidError("a sparse matrix holds no text")
        return _of_sparse(rows, y, names, numeric_class)
    given = named_columns(rows) or array_columns(rows)
    left_out, targets = given.index - {name_text(class_attribute)}, given.targets()
    kept = [place for place, name in enumerate(given.names) if name not in left_out]
    names = frames.column_names(
        [given.names[p] for p in kept] if names is None else names, len(kept)
    )
    class_index = None if class_attribute is None else find_attribute(names, class_attribute)
    pairs = [
        class_column(name, given.column(place), numeric_class)
        if index == class_index
        else _predictor(name, given.column(place), targets.get(place))
        for index, (name, place) in enumerate(zip(names, kept, strict=True))
    ]
    remainders = frames.remainders_in(pairs, lambda index: given.column(kept[index]))
    if y is not None:
        class_index = len(pairs)
        pairs.append(_added_class(y, names, numeric_class))
    names = [attribute.name for attribute, _ in pairs]
    for wanted in [text] if isinstance(text, str | int) else () if text is None else text:
        if (index := find_attribute(names, wanted)) == class_index:
            raise ClcentroidError(f"the class {quoted(names[index])} cannot be text")
        pairs[index] = as_text(*pairs[index])
    return Contents([a for a, _ in pairs], [column for _, column in pairs], class_index, remainders)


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
    name = "class"
    while name in taken:
        name += "_"
    # A guess must not go by this name, which would make labels of any whole numbers.
    attribute, column = class_column("y" if numeric is None else name, y, numeric)
    return replace(attribute, name=name), column


def _of_sparse(
    rows: Any, y: Any, names: Sequence[str] | None, numeric_class: bool | None
) -> Contents:
    """SciPy's matrices stay sparse."""
    if rows.ndim != 2:
        raise ClcentroidError(f"X must be rows × attributes, not of shape {rows.shape}")
    if rows.dtype.kind not in "biuf":
        raise ClcentroidError(f"a sparse matrix must hold real numbers, not {rows.dtype}")
    count, width = rows.shape
    work = f"naming {width:,} attributes"
    limits.check_memory(width * _ATTRIBUTE_BYTES, work, "drop the empty columns")
    names = frames.column_names(names, width)
    if rows.dtype == bool:
        attributes = [Attribute(name, "nominal", ("false", "true")) for name in names]
    else:
        attributes = list(map(Attribute, names))
    matrix, dense = as_matrix(rows.tocsr()), {}
    if y is not None:
        target, dense[width] = _added_class(y, names, numeric_class)
        attributes.append(target)
        matrix = as_matrix((matrix.data, matrix.indices, matrix.indptr), (count, width + 1))
    columns = SparseColumns(matrix, nominal_mask(attributes), dense)
    return Contents(attributes, columns, None if y is None else width, {})
