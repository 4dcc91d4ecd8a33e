"""scikit-learn's X, y and sample_weight as a table, checked as its users expect."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.interop.frames import class_column
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.names import Names
from clcentroid.data.table.sparse import Part, rebuilt
from clcentroid.errors import ClcentroidError


class InputError(ClcentroidError, ValueError, TypeError):
    """scikit-learn's tools and users expect one of the latter two."""


@contextmanager
def as_input_errors() -> Iterator[None]:
    try:
        yield
    except ClcentroidError as error:
        raise InputError(str(error)) from error


def checked_rows(rows: Any, estimator: Any) -> Any:
    """A frame as it is, so that its columns keep their types; anything else as an array."""
    if hasattr(rows, "iloc") and rows.ndim == 2 and rows.size:
        return rows
    if isinstance(rows, list | tuple) and np.asarray(rows).dtype.kind == "U":
        rows = np.array(rows, object)  # or the numbers among the text would become text
    array = check_array(
        rows,
        accept_sparse="csr",
        dtype=None,
        ensure_all_finite="allow-nan",
        estimator=estimator,
        input_name="X",
    )
    return array.astype(np.float64) if array.dtype == bool else array


def predictor_table(rows: Any, names: Sequence[str] | None, text: Names = ()) -> Instances:
    try:
        return Instances.from_arrays(rows, names=names, text=text)
    except ClcentroidError as error:
        if isinstance(rows, np.ndarray) and rows.dtype == object and error.__cause__:
            raise InputError(
                f"each value of the X argument must be a string or a number: {error}"
            ) from error
        raise


def training_table(
    rows: Any, target: tuple[Attribute, Column], weights: Any, text: Names
) -> Instances:
    predictors, (attribute, column) = predictor_table(rows, None, text), target
    while attribute.name in predictors.attribute_names():
        attribute = replace(attribute, name=attribute.name + "'")
    check_consistent_length(rows, column)
    if isinstance(weights, Real):
        weights = np.full(len(column), weights)
    parts: list[Part] = [(own, index) for index, own in enumerate(predictors.attributes)]
    table = rebuilt(predictors, [*parts, (attribute, column)], len(parts))
    table = Instances(table.attributes, table.columns, weights=weights)
    if not table.weights.any():
        raise InputError("every sample weight is zero")
    return table


def label_column(y: Any) -> tuple[NDArray[Any], tuple[Attribute, Column]]:
    """The distinct values of `y`, and a class whose labels stand for them."""
    has_gaps = hasattr(y, "isna") and np.asarray(y.isna()).any()
    labels = None if has_gaps else column_or_1d(y, warn=True)
    if labels is None or (labels.dtype == object and None in labels):
        raise InputError("y has missing labels; leave those rows out")
    check_array(labels, ensure_2d=False, dtype=None, input_name="y")
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    return classes, (Attribute(_class_name(y), "nominal", tuple(map(str, classes))), codes)


def number_column(y: Any) -> tuple[Attribute, Column]:
    """Gaps are refused, as by all of scikit-learn's regressors."""
    values = column_or_1d(y, warn=True)
    if values.dtype.kind in "mM":
        raise InputError("y holds dates or durations; make them numbers, in a unit of your choice")
    values = values * 1.0 if values.dtype == bool else values
    attribute, numbers = class_column(_class_name(y), values, numeric=True)
    if (is_unfit := ~np.isfinite(numbers)).any():
        position = is_unfit.argmax()
        fault = "NaN" if np.isnan(numbers[position]) else "infinity"
        raise InputError(
            f"Input y contains {fault}, first at position {position}; leave such rows out"
        )
    return attribute, numbers


def _class_name(y: Any) -> str:
    return name if isinstance(name := getattr(y, "name", None), str) else "class"
