"""Attributes and columns from NumPy arrays, pandas frames and Arrow arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from clcentroid.data.columns.attribute import MISSING_CODE, Attribute, Column
from clcentroid.data.columns.dates import MILLISECOND_FORMAT
from clcentroid.data.columns.values import spread, to_number
from clcentroid.errors import ClcentroidError, describe, log, quoted

Pairs = list[tuple[Attribute, Column]]

MOST_NUMBER_LABELS = 20  # ratings such as 3.5 are classes, but prices are not


def array_columns(
    rows: Any, labels: ArrayLike | None, names: Sequence[str] | None, numeric_class: bool = False
) -> Pairs:
    if hasattr(rows, "iloc") and rows.ndim == 2:
        if names is None and all(isinstance(name, str) for name in rows.columns):
            names = list(rows.columns)
        series = [rows.iloc[:, index] for index in range(rows.shape[1])]
    else:
        # NumPy would turn the numbers of a list that also holds text into text.
        matrix = rows if isinstance(rows, np.ndarray) else np.array(rows, object)
        if matrix.ndim != 2:
            raise ClcentroidError(f"X must be rows × attributes, not of shape {matrix.shape}")
        series = list(np.asarray(matrix).T)
    names = column_names(names, len(series))
    pairs = [convert(name, values) for name, values in zip(names, series, strict=True)]
    if labels is not None:
        pairs.append(class_column(class_name(names), labels, numeric_class))
    return pairs


def column_names(names: Sequence[str] | None, count: int) -> list[str]:
    if names is None:
        return [f"x{number}" for number in range(1, count + 1)]
    if len(names) != count:
        raise ClcentroidError(f"{len(names)} names for {count} columns")
    return list(map(str, names))


def class_name(taken: Sequence[str]) -> str:
    name = "class"
    while name in taken:
        name += "_"
    return name


def class_column(name: str, values: Any, numeric: bool) -> tuple[Attribute, Column]:
    """With `numeric`, whatever can be a number is one. Without it, whole numbers are labels."""
    attribute, column = convert(name, values)
    if not numeric:
        if attribute.type == "numeric":
            attribute, column = convert(name, values, is_class=True)
            if attribute.num_values > MOST_NUMBER_LABELS:
                warn_about_numbers("the data", attribute, "numeric_class=True")
        return attribute, column
    if attribute.is_nominal:  # numbers as text, or as categories
        numbers = [to_number(label) for label in attribute.values]
        if None in numbers:
            label = quoted(attribute.values[numbers.index(None)])
            raise ClcentroidError(f"{quoted(name)} cannot be numeric: {label} is not a number")
        column = np.array([*numbers, np.nan]).take(column)
    return Attribute(name), column


def warn_about_numbers(source: str, target: Attribute, remedy: str) -> None:
    log.warning(
        "%s: the class %s has %d different numbers, and each is taken for a label; "
        "%s makes it a regression",
        *(source, quoted(target.name), target.num_values, remedy),
    )


def nominal_column(name: str, values: Any) -> tuple[Attribute, Column]:
    """Labels from an Arrow array: a categorical's own, or else those present, sorted."""
    encoded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
    labels = encoded.dictionary.cast(pa.string()).to_pylist()
    ordered = labels if encoded is values else sorted(labels, key=label_order)
    attribute = Attribute(name, "nominal", tuple(ordered))
    codes = np.array([*map(attribute.index_of, labels), MISSING_CODE], np.int32)
    return attribute, spread(codes, encoded)


def is_whole(column: Column) -> bool:
    """Whether a numeric column could be the codes of classes."""
    present = column[~np.isnan(column)]
    return bool(np.isfinite(present).all() and (present == np.floor(present)).all())


def convert(name: str, values: Any, is_class: bool = False) -> tuple[Attribute, Column]:
    try:
        array = values
        if not isinstance(values, pa.Array | pa.ChunkedArray):
            array = pa.array(_with_plain_labels(values), from_pandas=True)
        if isinstance(array, pa.ChunkedArray):
            array = array.combine_chunks()
        kind = array.type
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            ticks = array.cast(pa.timestamp("ms"), safe=False).cast(pa.int64())
            return Attribute(name, "date", date_format=MILLISECOND_FORMAT), _floats(ticks)
        if pa.types.is_duration(kind):
            ticks = array.cast(pa.duration("us"), safe=False).cast(pa.int64())
            return Attribute(name), _floats(ticks) / 1e6
        is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind)
        if is_number or pa.types.is_decimal(kind) or pa.types.is_null(kind):
            numbers = _floats(array)
            if not (is_class and is_number and is_whole(numbers)):
                return Attribute(name), numbers
        return nominal_column(name, array)
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise ClcentroidError(
            f"column {quoted(name)} must hold only numbers, only labels or only dates "
            f"({describe(error)})"
        ) from error


def _with_plain_labels(values: Any) -> Any:
    """pandas' intervals and periods, as pd.cut and to_period make them, become their text,
    and its sparse columns dense.
    """
    kinds = ("interval", "period")
    if str(getattr(values, "dtype", "")).startswith("Sparse"):
        return np.asarray(values)
    if str(getattr(values, "dtype", "")).startswith(kinds):
        values = values.astype("category")
    categories = getattr(getattr(values, "dtype", None), "categories", None)
    if categories is not None and str(categories.dtype).startswith(kinds):
        return getattr(values, "cat", values).rename_categories(str)
    return values


def _floats(array: Any) -> Column:
    return np.array(array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def label_order(label: str) -> tuple[bool, float, str]:
    """Numbers by value, so that class 10 follows class 9; then text."""
    number = to_number(label)
    return (True, 0.0, label) if number is None or np.isnan(number) else (False, number, label)
