"""How an estimator reads X, y and sample_weight, checked as its users expect, and trains."""

# ruff: noqa: N803 - X is the name that scikit-learn's callers use

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from clcentroid.core.classifier import Classifier, snapshot
from clcentroid.core.options import key_of
from clcentroid.data.checks import warn_about_leaks
from clcentroid.data.columns.attribute import Attribute, Pair
from clcentroid.data.interop import frames, named
from clcentroid.data.interop.classes import class_column
from clcentroid.data.table.groups import KeyAttribute, keyed, with_keys
from clcentroid.data.table.instances import Instances, checked_weights, read_only
from clcentroid.data.table.matching import input_names, meant_for, table_for
from clcentroid.data.table.names import unused_name
from clcentroid.data.table.sparse import rebuilt
from clcentroid.errors import ClcentroidError, log, silenced
from clcentroid.sklearn.parameters import InputError, Parameterised, as_input_errors

_MOST_COPIES = 10_000  # beyond this, any ratio is whole within the tolerance
_TOLERANCE = 1e-6  # single-precision weights are no more exact
_LEAKS_SAID: set[object] = set()  # a search or a cross-validation fits many times on like tables


class Trainable(Parameterised):
    """An estimator that makes tables of its arguments, and trains `model_` on them."""

    # With metadata routing, groups that are meant for the splitter must not be an error here.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": False}

    model_: Any  # a Classifier, with the further methods of its kind
    _group_column: tuple[int, str] | None = None  # its place in X, and its name
    _exposure: str | None = None  # the model's attribute for the argument `exposure`

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        eval_set: Any = None,
        exposure: ArrayLike | None = None,
    ) -> Self:
        """Train on rows × attributes. Text, category and Boolean columns of a frame are nominal.

        `groups` has each row's group, for a classifier that holds out rows to validate itself.
        `eval_set` replaces those rows: (X, y) or (X, y, sample_weight), or a list of such.
        With `exposure`, such as the years insured, `y` is a rate times that. An eval set
        then has its own as a fourth part.
        """
        with self._all_or_nothing() as twin:
            twin._train(*twin._first_rows(X, y, sample_weight, exposure), groups, eval_set)
        return self

    def _fit_unweighted(self, X: Any, y: ArrayLike) -> Self:
        """Train. Ensembles tell from this signature that they must resample, and not weight."""
        return Trainable.fit(self, X, y)

    def _fit_partly(self, X: Any, y: Any, weights: Any, exposure: Any, classes: Any = None) -> Self:
        with self._all_or_nothing() as twin:
            if hasattr(twin, "model_"):
                header = twin.model_.header
                twin.model_.update(twin._more_rows(header, X, y, weights, exposure, classes))
            else:
                twin._train(*twin._first_rows(X, y, weights, exposure, classes))
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    @contextmanager
    def _all_or_nothing(self) -> Iterator[Self]:
        """A copy to change, which takes the estimator's place at once if that succeeds."""
        twin = snapshot(self)
        if hasattr(twin, "model_"):
            twin.model_ = snapshot(twin.model_)
        with as_input_errors():
            yield twin
        self.__dict__ = twin.__dict__

    def _target(self, y: Any, known: Mapping[Any, str], declared: Any) -> Pair:
        raise NotImplementedError

    def _train(
        self, classifier: Classifier, table: Instances, groups: Any = None, eval_set: Any = None
    ) -> None:
        data = keyed_table(table, key := key_of(classifier), groups)
        warn_about_leaks(data, _LEAKS_SAID)
        self._group_column = None
        if key and key.kind == "group":
            self._group_column = (place := key.position(table)), table.attributes[place].name
        judge: Any = [] if eval_set is None else [partial(self._eval_rows, _eval_parts(eval_set))]
        with silenced("leaks"):
            self.model_ = classifier.build_classifier(data, *judge)

    def _first_rows(
        self, X: Any, y: Any, weights: Any, exposure: Any, classes: Any = None
    ) -> tuple[Classifier, Instances]:
        """With the classifier to train on them."""
        classifier, table = self._unwrapped(), self._first_features(X, y)
        target, taken = self._target(y, {}, classes), table.attribute_names()
        name, self._exposure = unused_name(target[0].name, taken), None
        if exposure is not None:
            if getattr(classifier, "exposure", None):
                raise InputError("fit takes no exposure if the parameter exposure is set")
            self._exposure = unused_name(_name_of(exposure, "exposure"), [*taken, name])
            classifier = classifier.make_copy(exposure=self._exposure)
        return classifier, _with_target(self._with_exposure(table, exposure), name, target, weights)

    def _more_rows(
        self, header: Instances, X: Any, y: Any, weights: Any, exposure: Any, classes: Any = None
    ) -> Instances:
        """For a model with this header to learn from. They may bring new labels and classes."""
        target = self._target(y, self._labels(header), classes)
        if not isinstance(rows := self._later_features(X, header), Instances):
            rows = Instances.from_arrays(meant_for(rows, header))
        rows = self._with_exposure(rows, self._needed(exposure))
        return _with_target(rows, header.class_attribute.name, target, weights)

    def _eval_rows(self, parts: tuple[Any, ...], header: Instances) -> Instances:
        table = snapshot(self)._more_rows(header, *parts)
        table.source = "eval_set"
        return table

    def _table(self, X: Any, exposure: Any = None) -> Instances:
        """Rows to predict."""
        rows = self._later_features(X, header := self.model_.header)
        return self._with_exposure(table_for(rows, header, with_class=False), exposure)

    def _first_features(self, X: Any, y: Any) -> Instances:
        """Also sets `n_features_in_`, and `feature_names_in_` if those are text."""
        rows = _checked(self, X)
        keys = rows.without_index().keys if isinstance(rows, named.NamedColumns) else []
        validate_data(self, np.empty((1, len(keys))) if keys else rows, y, skip_check_array=True)
        try:
            table = Instances.from_arrays(rows, text=self._text_columns())
        except ClcentroidError as error:
            if isinstance(rows, np.ndarray) and rows.dtype == object and error.__cause__:
                rule = "each value of the X argument must be a string or a number"
                raise InputError(f"{rule}: {error}") from error
            raise
        if keys and all(isinstance(key, str) for key in keys):
            self.feature_names_in_ = np.array(table.attribute_names(), object)
        return table

    def _later_features(self, X: Any, header: Instances) -> Instances | named.NamedColumns:
        """Under the names that the model has for them."""
        rows, names = _checked(self, X), self._feature_names(header)
        if not isinstance(rows, named.NamedColumns):
            validate_data(self, rows, reset=False, skip_check_array=True)
            if hasattr(rows, "tocsr"):
                return Instances.from_arrays(rows, names=names)
            return named.array_columns(rows).renamed(names)
        if hasattr(self, "feature_names_in_"):  # which the model of an older pickle may have lost
            ours = dict(zip(self.feature_names_in_, names, strict=True))
            return rows.renamed([ours.get(name, name) for name in rows.names])
        has_names = all(isinstance(key, str) for key in rows.keys) and {*names} - {*rows.names}
        if not has_names or names != named.default_names(len(names)):
            return rows
        notice = f"X has feature names, but {type(self).__name__} was fitted without feature names"
        warnings.warn(notice, stacklevel=5)
        return rows.without_index().renamed(names)

    def _feature_names(self, header: Instances) -> list[str]:
        """Those of X, which may have the groups' column that the model lacks."""
        names = [name for name in input_names(header) if name != self._exposure]
        if self._group_column:
            names.insert(*self._group_column)
        return names

    def _labels(self, header: Instances) -> dict[Any, str]:
        """The model's text for each of `classes_`."""
        return dict(zip(getattr(self, "classes_", []), header.class_attribute.values, strict=True))

    def _needed(self, exposure: Any) -> Any:
        if self._exposure and exposure is None:
            raise InputError("fit was given an exposure, so these rows' y needs theirs too")
        return exposure

    def _with_exposure(self, table: Instances, given: Any) -> Instances:
        """A single number stands for every row's, and None for 1."""
        if not (name := self._exposure):
            if given is not None:
                raise InputError("exposure can be given only if it was given to fit too")
            return table
        if given is None or np.isscalar(given):
            given = np.full(len(table), 1.0 if given is None else given)
        values = np.ma.filled(given * 1.0, np.nan) if np.ma.is_masked(given) else given
        return _with_last(table, name, class_column(name, column_or_1d(values), numeric=True))


def _checked(estimator: Any, rows: Any) -> Any:
    """Named columns as they are, so that they keep their types; anything else as an array."""
    if columns := named.named_columns(rows):
        if columns.rows and columns.keys:
            return columns
        rows = np.empty((columns.rows, len(columns.keys)))  # to be refused in scikit-learn's words
    rows = named.with_masks(rows)
    if isinstance(rows, list | tuple) and np.asarray(rows).dtype.kind == "U":
        rows = np.array(rows, object)  # or the numbers among the text would become text
    leniency = {"accept_sparse": "csr", "dtype": None, "ensure_all_finite": False}
    array = check_array(rows, **leniency, estimator=estimator, input_name="X")
    array = array.astype(np.float64) if array.dtype == bool else array
    return np.ma.masked_array(array, rows.mask) if np.ma.is_masked(rows) else array


def _with_last(table: Instances, name: str, pair: Pair, is_class: bool = False) -> Instances:
    """With a new last column, and without any other of that name."""
    check_consistent_length(table.weights, pair[1])
    kept = [(own, index) for index, own in enumerate(table.attributes) if own.name != name]
    last = replace(pair[0], name=name), pair[1]
    return rebuilt(table, [*kept, last], len(kept) if is_class else None)


def _with_target(table: Instances, name: str, target: Pair, weights: Any) -> Instances:
    table = _with_last(table, name, target, is_class=True)
    if weights is not None:
        weights = np.full(len(table), weights) if isinstance(weights, Real) else weights
        table.weights = read_only(as_counts(checked_weights(weights, len(table))))
    return table


def as_counts(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """The least whole numbers in the same ratios, where those are plain to see; or else a mean
    of 1. Boosting passes weights that sum to 1, which as counts would make a table of one row.
    """
    if not (is_counted := weights > 0).any():
        raise InputError("every sample weight is zero")
    shares = weights / weights.max()
    if (lightest := shares[is_counted].min()) * _MOST_COPIES >= 1:
        copies: NDArray[np.float64] = np.round(shares / lightest)
        if np.allclose(shares / lightest, copies, _TOLERANCE, 0):
            return copies
    if weights.max() < 2**31 and (weights == np.round(weights)).all():
        return weights / float(np.gcd.reduce(weights.astype(np.int64)))
    # Rounding hides the last digits, which do depend on the scale.
    return np.array(shares / shares[is_counted].mean(), np.float32).astype(np.float64)


def keyed_table(table: Instances, key: KeyAttribute | None, groups: Any) -> Instances:
    if groups is None:
        return keyed(table, key)
    if key:
        raise InputError(f"fit takes no groups if the parameter {key.kind} is set")
    # A series keeps its own type, in which missing values cost no digits.
    flat = groups if len(getattr(groups, "shape", ())) == 1 else column_or_1d(exact_labels(groups))
    attribute, column = frames.number_labels("groups", frames.plain_array("groups", flat))
    check_consistent_length(table.weights, column)
    return with_keys(table, "group", attribute, column)


def _eval_parts(given: Any) -> tuple[Any, ...]:
    """X, y, the weights and the exposure. Of several sets the last counts, as in XGBoost."""
    is_list = isinstance(given, list) and given and all(isinstance(one, tuple) for one in given)
    if is_list and len(given) > 1:
        log.warning("only the last of the %d eval sets is used", len(given))
    parts = given[-1] if is_list else given
    if not isinstance(parts, tuple | list) or len(parts) not in (2, 3, 4):
        raise InputError("eval_set must be (X, y) or (X, y, sample_weight), or a list of such")
    return (*parts, None, None)[:4]


def _name_of(values: Any, default: str) -> str:
    """A series has its own."""
    return name if isinstance(name := getattr(values, "name", None), str) and name else default


def label_column(y: Any, known: Mapping[Any, str], declared: Any) -> tuple[NDArray[Any], Pair]:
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
    if others := [*known, *([] if declared is None else column_or_1d(exact_labels(declared)))]:
        try:
            joined = exact_labels(sorted(dict.fromkeys([*known, *classes, *others])))
        except TypeError:
            raise InputError("the classes must be all text or all numbers, in every call") from None
        places = {one: place for place, one in enumerate(joined.tolist())}
        classes, codes = joined, np.array([places[one] for one in classes.tolist()])[codes]
    texts = tuple(known.get(one, str(one)) for one in classes)
    return classes, (Attribute(_name_of(y, "class"), "nominal", texts), codes)


def number_column(y: Any) -> Pair:
    """Gaps are refused, as by all of scikit-learn's regressors."""
    values = column_or_1d(unmasked(y), warn=True)
    if values.dtype.kind in "mM":
        raise InputError("y holds dates or durations; make them numbers, in a unit of your choice")
    values = values * 1.0 if values.dtype == bool else values
    attribute, numbers = class_column(_name_of(y, "class"), values, numeric=True)
    if len(unfit := np.flatnonzero(~np.isfinite(numbers))):
        fault = f"{'NaN' if np.isnan(numbers[unfit[0]]) else 'infinity'}, first at position"
        raise InputError(f"Input y contains {fault} {unfit[0]}; leave such rows out")
    return attribute, numbers


def exact_labels(y: Any) -> Any:
    """As an array. Long whole numbers would merge as doubles, which scikit-learn makes of pandas'
    nullable types, and NumPy of signed and unsigned ones together.
    """
    if not (hasattr(y, "iloc") or isinstance(y, list | tuple)):
        return unmasked(y)
    if (plain := np.asarray(y)).dtype.kind not in "fO" or not plain.size:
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
