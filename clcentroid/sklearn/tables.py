"""scikit-learn's X, y and sample_weight as a table, checked as its users expect."""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    column_or_1d,
    validate_data,
)

from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.interop.classes import class_column
from clcentroid.data.interop.frames import column_names, number_labels, plain_array
from clcentroid.data.interop.named import (
    NamedColumns,
    array_columns,
    default_names,
    named_columns,
    with_masks,
)
from clcentroid.data.table.groups import KeyAttribute, keyed, with_keys
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import meant_for
from clcentroid.data.table.names import Names
from clcentroid.data.table.sparse import Part, rebuilt
from clcentroid.errors import ClcentroidError, log

Target = tuple[Attribute, Column]

_MOST_COPIES = 10_000  # beyond this, any ratio is whole within the tolerance
_TOLERANCE = 1e-6  # single-precision weights are no more exact


def as_counts(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """The least whole numbers in the same ratios, where those are plain to see; or else a mean
    of 1. Some weight must be above 0.

    Boosting passes weights that sum to 1. Taken as counts, they would make a table of one row.
    """
    is_counted = weights > 0
    shares = weights / weights.max()
    if (lightest := shares[is_counted].min()) * _MOST_COPIES >= 1:
        copies: NDArray[np.float64] = np.round(shares / lightest)
        if np.allclose(shares / lightest, copies, _TOLERANCE, 0):
            return copies
    if weights.max() < 2**31 and (weights == np.round(weights)).all():
        return weights / float(np.gcd.reduce(weights.astype(np.int64)))
    # Rounding hides the last digits, which do depend on the scale.
    return np.array(shares / shares[is_counted].mean(), np.float32).astype(np.float64)


class InputError(ClcentroidError, ValueError, TypeError):
    """scikit-learn's tools and users expect one of the latter two."""


@contextmanager
def as_input_errors() -> Iterator[None]:
    try:
        yield
    except ClcentroidError as error:
        raise InputError(str(error)) from error


def training_rows(estimator: Any, given: Any, y: Any) -> Any:
    """Also sets the estimator's `n_features_in_`, and `feature_names_in_` if those are text."""
    named = named_columns(given)
    rows = _checked(named or given, estimator)
    same_width = given if named is None else np.empty((1, len(named.kept)))
    validate_data(estimator, same_width, y, skip_check_array=True)
    if named is not None and named.has_text_names:
        estimator.feature_names_in_ = np.array([named.names[i] for i in named.kept], object)
    return rows


def rows_for_model(estimator: Any, given: Any, names: list[str]) -> Any:
    """For a model whose attributes have these names."""
    if (named := named_columns(given)) is not None:
        named = _under_names(estimator, _checked(named, estimator), names)
    else:
        rows = _checked(given, estimator)
        validate_data(estimator, given, reset=False, skip_check_array=True)
        if rows.dtype.kind not in "OU":
            return predictor_table(rows, names)
        named = replace(array_columns(rows), keys=names)
    return meant_for(named, estimator.model_.header)


def _under_names(estimator: Any, named: NamedColumns, names: list[str]) -> NamedColumns:
    if hasattr(estimator, "feature_names_in_"):
        # In an older pickle, the model may have lost the names.
        ours = dict(zip(estimator.feature_names_in_, names, strict=True))
        if list(ours) == names:
            return named
        return replace(named, keys=[ours.get(name, name) for name in named.names], frame=None)
    if names != default_names(len(names)) or not named.has_text_names or {*names} <= {*named.names}:
        return named
    name = type(estimator).__name__
    warnings.warn(f"X has feature names, but {name} was fitted without feature names", stacklevel=5)
    kept = named.kept
    keys = column_names(names, len(kept))
    return NamedColumns(keys, lambda place: named.column(kept[place]), named.rows)


def _checked(rows: Any, estimator: Any) -> Any:
    """Named columns as they are, so that they keep their types; anything else as an array."""
    if isinstance(rows, NamedColumns):
        if rows.rows and rows.keys:
            return rows
        rows = np.empty((rows.rows, len(rows.keys)))  # to be refused in scikit-learn's words
    rows = with_masks(rows)
    if isinstance(rows, list | tuple) and np.asarray(rows).dtype.kind == "U":
        rows = np.array(rows, object)  # or the numbers among the text would become text
    array = check_array(
        rows,
        accept_sparse="csr",
        dtype=None,
        ensure_all_finite=False,
        estimator=estimator,
        input_name="X",
    )
    array = array.astype(np.float64) if array.dtype == bool else array
    return np.ma.masked_array(array, rows.mask) if np.ma.is_masked(rows) else array


def predictor_table(rows: Any, names: Sequence[str] | None, text: Names = ()) -> Instances:
    try:
        return Instances.from_arrays(rows, names=names, text=text)
    except ClcentroidError as error:
        if isinstance(rows, np.ndarray) and rows.dtype == object and error.__cause__:
            raise InputError(
                f"each value of the X argument must be a string or a number: {error}"
            ) from error
        raise


def training_table(rows: Any, target: Target, weights: Any, text: Names) -> Instances:
    predictors = rows if isinstance(rows, Instances) else predictor_table(rows, None, text)
    attribute, column = target
    while attribute.name in predictors.attribute_names():
        attribute = replace(attribute, name=attribute.name + "'")
    check_consistent_length(predictors.weights, column)
    if isinstance(weights, Real):
        weights = np.full(len(column), weights)
    parts: list[Part] = [(own, index) for index, own in enumerate(predictors.attributes)]
    table = rebuilt(predictors, [*parts, (attribute, column)], len(parts))
    table = Instances(table.attributes, table.columns, weights=weights)
    if not table.weights.any():
        raise InputError("every sample weight is zero")
    if weights is not None:
        table = table._with_rows(table.columns, as_counts(table.weights))
    table.remainders = predictors.remainders
    return table


def exposure_name(exposure: Any, taken: Sequence[str]) -> str:
    name = own if isinstance(own := getattr(exposure, "name", None), str) and own else "exposure"
    while name in taken:
        name += "'"
    return name


def with_exposure(table: Instances, name: str, exposure: Any) -> Instances:
    """As the last attribute but for the class. A single number stands for every row's."""
    exposure = np.ma.filled(exposure * 1.0, np.nan) if np.ma.is_masked(exposure) else exposure
    values = np.full(len(table), exposure) if np.isscalar(exposure) else column_or_1d(exposure)
    check_consistent_length(table.weights, values)
    parts: list[Part] = [(own, i) for i, own in enumerate(table.attributes) if own.name != name]
    has_class = table.class_index is not None
    parts.insert(len(parts) - has_class, class_column(name, values, numeric=True))
    return rebuilt(table, parts, len(parts) - 1 if has_class else None)


def keyed_table(table: Instances, key: KeyAttribute | None, groups: Any) -> Instances:
    if groups is None:
        return keyed(table, key)
    if key:
        raise InputError(f"fit takes no groups if the parameter {key.kind} is set")
    attribute, column = number_labels("groups", plain_array("groups", _flat(groups)))
    check_consistent_length(table.weights, column)
    return with_keys(table, "group", attribute, column)


def eval_parts(given: Any) -> tuple[Any, ...]:
    """X, y, the weights and the exposure. Of several sets the last counts, as in XGBoost."""
    is_list = isinstance(given, list) and given and all(isinstance(one, tuple) for one in given)
    if is_list and len(given) > 1:
        log.warning("only the last of the %d eval sets is used", len(given))
    parts = given[-1] if is_list else given
    if not isinstance(parts, tuple | list) or len(parts) not in (2, 3, 4):
        raise InputError("eval_set must be (X, y) or (X, y, sample_weight), or a list of such")
    return (*parts, None, None)[:4]


def typed_classes(texts: Sequence[str], notes: Mapping[str, Any]) -> NDArray[Any]:
    """What a model's labels stand for, by the notes of `save` if it has any."""
    if re.fullmatch(r"U|.O|.[biufM]\d(\[\w+\])?", str(notes.get("type"))):
        with suppress(TypeError, ValueError, OverflowError):  # an update may have added a word
            return np.array([notes["labels"].get(text, text) for text in texts], notes["type"])
    if {*map(str.lower, texts)} == {"false", "true"}:
        return np.array([text.lower() == "true" for text in texts])
    are_whole = all(re.fullmatch("0|-?[1-9][0-9]{0,17}", text) for text in texts)
    return np.array(texts, np.int64 if are_whole else object)


def label_column(
    y: Any, known: Mapping[Any, str] | None = None, declared: Any = None
) -> tuple[NDArray[Any], Target]:
    """The distinct values of `y`, and a class whose labels stand for them.

    They are joined by the `known` ones, which have their labels already, and the `declared` ones.
    """
    has_gaps = hasattr(y, "isna") and np.asarray(y.isna()).any()
    labels = None if has_gaps else column_or_1d(exact_labels(y), warn=True)
    if labels is None or (labels.dtype == object and None in labels):
        raise InputError("y has missing labels; leave those rows out")
    check_array(labels, ensure_2d=False, dtype=None, input_name="y")
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    known, others = known or {}, [] if declared is None else column_or_1d(exact_labels(declared))
    if known or len(others):
        try:
            joined = exact_labels(sorted(dict.fromkeys([*known, *classes, *others])))
        except TypeError:
            raise InputError("the classes must be all text or all numbers, in every call") from None
        places = {one: place for place, one in enumerate(joined.tolist())}
        classes, codes = joined, np.array([places[one] for one in classes.tolist()])[codes]
    texts = tuple(known.get(one, str(one)) for one in classes)
    return classes, (Attribute(_class_name(y), "nominal", texts), codes)


def exact_labels(y: Any) -> Any:
    """As an array. Long whole numbers would merge as doubles, which scikit-learn makes of pandas'
    nullable types, and NumPy of signed and unsigned ones together.
    """
    if not (hasattr(y, "iloc") or isinstance(y, list | tuple)):
        return unmasked(y)
    plain = np.asarray(y)
    if plain.dtype.kind not in "fO" or not plain.size:
        return plain
    values = np.asarray(y, object)
    if not all(issubclass(kind, Integral) for kind in {*map(type, values.flat)}):
        return y if hasattr(y, "iloc") else plain
    for kind in np.int64, np.uint64:
        if np.iinfo(kind).min <= int(values.min()) and int(values.max()) <= np.iinfo(kind).max:
            return values.astype(kind)
    return values


def unmasked(y: Any) -> Any:
    """scikit-learn would drop the mask, and use the values under it."""
    if np.ma.is_masked(y):
        raise InputError("y has masked values; leave those rows out")
    return y


def _flat(groups: Any) -> Any:
    """A series keeps its own type, in which missing values cost no digits."""
    return groups if len(getattr(groups, "shape", ())) == 1 else column_or_1d(exact_labels(groups))


def number_column(y: Any) -> Target:
    """Gaps are refused, as by all of scikit-learn's regressors."""
    values = column_or_1d(unmasked(y), warn=True)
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
