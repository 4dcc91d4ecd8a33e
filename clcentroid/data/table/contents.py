"""The attributes and columns that `Instances.from_arrays` and `from_frame` make a table of."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.columns.conversion import converted
from clcentroid.data.columns.words import as_text
from clcentroid.data.interop.classes import class_column
from clcentroid.data.interop.frames import (
    Pairs,
    class_name,
    column_names,
    convert_for,
    predictor_column,
    remainders_in,
)
from clcentroid.data.interop.matrices import matrix_columns
from clcentroid.data.interop.named import NamedColumns, array_columns, name_text, named_columns
from clcentroid.data.table.names import Names, find_attribute
from clcentroid.errors import ClcentroidError, quoted

Contents = tuple[Sequence[Attribute], Sequence[Column], dict[str, Column]]  # last, the remainders


def array_contents(
    rows: Any,
    labels: ArrayLike | None,
    names: Sequence[str] | None,
    numeric_class: bool | None,
    text: Names | None,
) -> Contents:
    if hasattr(rows, "tocsr"):  # SciPy's sparse matrices
        if text:
            raise ClcentroidError("a sparse matrix holds no text")
        return *matrix_columns(rows, labels, names, numeric_class), {}
    given = named_columns(rows) or array_columns(rows)
    kept = given.kept
    names = (
        [given.names[place] for place in kept] if names is None else column_names(names, len(kept))
    )
    pairs = list(map(_predictor_reader(given), names, kept))
    remainders = remainders_in(pairs, lambda index: given.column(kept[index]))
    if labels is None:
        return _with_text(pairs, None, text, remainders)
    pairs.append(class_column(class_name(names), labels, numeric_class))
    return _with_text(pairs, len(names), text, remainders)


def frame_contents(
    frame: Any, class_attribute: Hashable, numeric_class: bool | None, text: Names | None
) -> tuple[Contents, int | None]:
    """With the class's position."""
    if (given := named_columns(frame)) is None:
        raise ClcentroidError(
            "from_frame needs a DataFrame or another table with named columns, "
            f"not {type(frame).__name__}"
        )
    left_out = given.index - {name_text(class_attribute)}
    kept = [place for place, name in enumerate(given.names) if name not in left_out]
    names = [given.names[place] for place in kept]
    index = None if class_attribute is None else find_attribute(names, class_attribute)
    read = _predictor_reader(given)
    pairs = [
        class_column(name, given.column(place), numeric_class) if i == index else read(name, place)
        for i, (name, place) in enumerate(zip(names, kept, strict=True))
    ]
    remainders = remainders_in(pairs, lambda index: given.column(kept[index]))
    return _with_text(pairs, index, text, remainders), index


def _predictor_reader(given: NamedColumns) -> Callable[[str, int], tuple[Attribute, Column]]:
    """Nothing is guessed about a column that a model knows."""
    targets = given.targets()

    def read(name: str, place: int) -> tuple[Attribute, Column]:
        if (target := targets.get(place)) is None:
            return predictor_column(name, given.column(place))
        attribute, column = convert_for(target, name, given.column(place))
        if target.is_numeric and attribute.is_nominal:
            with suppress(ClcentroidError):  # matching will say so, if it must fit
                return replace(target, name=name), converted(attribute, column, target)
        return attribute, column

    return read


def _with_text(
    pairs: Pairs, class_index: int | None, text: Names | None, remainders: dict[str, Column]
) -> Contents:
    names = [attribute.name for attribute, _ in pairs]
    for wanted in () if text is None else [text] if isinstance(text, str | int) else text:
        if (index := find_attribute(names, wanted)) == class_index:
            raise ClcentroidError(f"the class {quoted(names[index])} cannot be text")
        pairs[index] = as_text(*pairs[index])
    return [attribute for attribute, _ in pairs], [column for _, column in pairs], remainders
