"""Classifiers that are built around another one, which may be scikit-learn's."""

from dataclasses import replace
from typing import Any, Protocol, cast, runtime_checkable

import numpy as np

from clcentroid.arrays import Floats, Ints, child_seed
from clcentroid.core.capabilities import Capabilities, usable_part
from clcentroid.core.classifier import Classifier, predicts_numbers
from clcentroid.core.options import Option
from clcentroid.core.registry import create
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.values import to_number
from clcentroid.data.interop.named import default_names
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import input_names
from clcentroid.errors import ClcentroidError, describe, listed, log, needs_extra
from clcentroid.scoring.encoding import Encoder
from clcentroid.scoring.links import probabilities
from clcentroid.scoring.state import State

_ANY_DATA = Capabilities(numeric=True, nominal=True, missing_values=True, weights=True)


@runtime_checkable
class _OurEstimator(Protocol):
    """One of `clcentroid.sklearn`, which only stands for a classifier."""

    def _unwrapped(self) -> Classifier: ...


def is_estimator(value: object) -> bool:
    """Told without importing scikit-learn, which is slow to load and may be absent."""
    return hasattr(value, "fit") and hasattr(value, "get_params")


def as_classifier(estimator: Any) -> Classifier:
    """An untrained classifier that does what `estimator` would."""
    _capabilities(estimator)
    if isinstance(estimator, _OurEstimator):
        return estimator._unwrapped()
    return Wrapped(estimator=estimator)


class _EstimatorOption(Option[Any]):
    def validate(self, value: Any) -> Any:
        from sklearn.base import clone

        return clone(value)


class Wrapped(Classifier):
    """A scikit-learn classifier or regressor. Its parameters serve as further options."""

    estimator = _EstimatorOption(None, "what to train copies of")

    _labels: Ints  # the classes that occur in training
    _encoder: Encoder
    _fitted: Any  # None where the classes' shares are all there is to learn
    _shares: Floats
    _mean: float  # in their place, for a numeric class

    def __init__(self, *, estimator: Any, **options: Any) -> None:
        from sklearn.utils.validation import has_fit_parameter

        super().__init__(estimator=estimator, **options)
        takes_weights = has_fit_parameter(self.estimator, "sample_weight")
        self.capabilities = replace(_capabilities(self.estimator), weights=takes_weights)

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    def __repr__(self) -> str:
        return repr(self.estimator)

    def _set_option(self, name: str, value: Any) -> None:
        if name in ("estimator", "seed"):
            super()._set_option(name, value)
            return
        try:
            self.estimator.set_params(**{name: value})
        except (ValueError, AttributeError) as error:
            raise ClcentroidError(f"{self.name} has no parameter {name!r}") from error

    def _fit(self, data: Instances) -> None:
        from sklearn.utils import get_tags

        distinct, classes = np.unique(data.classes, return_inverse=True)
        if data.class_attribute.is_numeric:
            self._mean = float(np.average(data.classes, weights=data.weights))
        else:
            self._labels = distinct
            self._shares = np.bincount(classes, data.weights) / data.weights.sum()
        self._encoder = encoder = Encoder.fit(data, scaled=False)
        if get_tags(self.estimator).input_tags.allow_nan:  # impute only where nothing is known
            encoder.means[~np.isnan(encoder.ranges[encoder.attributes, 0])] = np.nan
        matrix = self._matrix(data)

        # A node of psbml may hold one class only, which most estimators refuse.
        self._fitted = self._seeded() if len(distinct) > 1 and matrix.size else None
        if self._fitted is not None:
            weights = {} if (data.weights == 1).all() else {"sample_weight": data.weights.copy()}
            _call(self._fitted, "fit", matrix, data.classes.copy(), **weights)

    def _seeded(self) -> Any:
        """A copy in which our seed decides every random state that the user left open."""
        from sklearn.base import clone

        seeds = {
            name: child_seed(self.seed, name) % 2**31
            for name, value in self.estimator.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        }
        return clone(self.estimator).set_params(**seeds)

    def _matrix(self, data: Instances) -> Floats:
        return np.ascontiguousarray(self._encoder.encode(data))

    def _distributions(self, data: Instances) -> Floats:
        distributions = np.zeros((len(data), data.num_classes))
        if self._fitted is None or not len(data):
            distributions[:, self._labels] = self._shares
        else:
            matrix = self._matrix(data)
            distributions[:, self._labels] = _class_shares(self._fitted, matrix, self._labels)
        return distributions

    def _predict_numbers(self, data: Instances) -> Floats:
        if self._fitted is None or not len(data):
            return np.full(len(data), self._mean)
        return np.ravel(_call(self._fitted, "predict", self._matrix(data)))

    def _describe(self) -> str:
        return f"scikit-learn's {self.estimator!r}\n"


class Prefitted(Classifier):
    """A scikit-learn estimator that its user has fitted, on the attributes of `data`.

    If it knows its features' names it gets a frame of those, and else all attributes in order.
    """

    def __init__(self, estimator: Any, data: Instances) -> None:
        super().__init__()
        self.capabilities = _capabilities(estimator)
        self._estimator = estimator
        if not _is_fitted(estimator):
            raise ClcentroidError(f"{self.name} is not fitted yet; call its fit first")
        self._names = list(getattr(estimator, "feature_names_in_", ()))
        if isinstance(estimator, _OurEstimator) and not self._names:  # which may not be text
            names = input_names(cast(Any, estimator).model_.header)
            self._names = [] if names == default_names(len(names)) else names
        header = data.header()
        if self._names:
            names = [*self._names, data.class_attribute.name]
            header = header.select(list(map(data.index_of, names)))
        self._header = usable_part(header, self.capabilities, self.name)
        if self.capabilities.nominal_class:
            self._labels = _label_indices(np.asarray(estimator.classes_), data.class_attribute)

    @property
    def name(self) -> str:
        return type(self._estimator).__name__

    def _rows(self, data: Instances) -> Any:
        if self._names:
            return data.select(data.predictors).to_frame()
        return data.to_numpy()[:, data.predictors]

    def _predict_numbers(self, data: Instances) -> Floats:
        return np.ravel(_call(self._estimator, "predict", self._rows(data)))

    def _distributions(self, data: Instances) -> Floats:
        distributions = np.zeros((len(data), data.num_classes))
        classes = self._estimator.classes_
        distributions[:, self._labels] = _class_shares(self._estimator, self._rows(data), classes)
        return distributions


def _capabilities(estimator: Any) -> Capabilities:
    """Refuses what is neither a classifier nor a regressor."""
    with needs_extra("sklearn", "using a scikit-learn classifier"):
        from sklearn.base import is_classifier, is_regressor

    if isinstance(estimator, type):
        raise ClcentroidError(f"give an instance, {estimator.__name__}(), instead of the class")
    has_tags = hasattr(estimator, "__sklearn_tags__")
    if has_tags and is_classifier(estimator):
        return _ANY_DATA
    if has_tags and is_regressor(estimator):
        return replace(_ANY_DATA, nominal_class=False, numeric_class=True)
    name = type(estimator).__name__
    raise ClcentroidError(f"{name} is not a scikit-learn classifier or regressor")


def _is_fitted(estimator: Any) -> bool:
    from sklearn.base import is_classifier
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    if is_classifier(estimator):
        return hasattr(estimator, "classes_")
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def _class_shares(estimator: Any, rows: Any, classes: Any) -> Floats:
    """Rows × `classes`, from the most informative method that the estimator has."""
    if hasattr(estimator, "predict_proba"):
        return np.asarray(_call(estimator, "predict_proba", rows), np.float64)
    is_predicted = np.equal.outer(np.ravel(_call(estimator, "predict", rows)), classes)
    if hasattr(estimator, "decision_function"):
        scores = np.asarray(_call(estimator, "decision_function", rows), np.float64)
        if scores.ndim == 1:
            scores = np.column_stack([np.zeros(len(scores)), scores])
        elif getattr(estimator, "decision_function_shape", "") == "ovo":
            scores = scores[:, :0]  # they are about pairs of classes
        if scores.shape == is_predicted.shape:
            # Where one-against-one votes tie, the predicted class may not have the top score.
            gaps = np.maximum(scores[is_predicted][:, None] - scores, 1e-9)
            return probabilities(np.where(is_predicted, 0, gaps), 1.0)
    certain: Floats = is_predicted * 1.0
    return certain


def _call(estimator: Any, method: str, *arguments: Any, **keywords: Any) -> Any:
    """scikit-learn reports bad parameters and unfit data by these two exceptions."""
    try:
        return getattr(estimator, method)(*arguments, **keywords)
    except (ValueError, TypeError) as error:
        name = type(estimator).__name__
        raise ClcentroidError(f"{name}.{method} failed: {describe(error)}") from error


def _label_indices(classes: Any, target: Attribute) -> list[int]:
    """An estimator's classes are the labels, or numbers that they spell, or else their indices."""
    by_number = {to_number(label): code for label, code in target.codes.items()}
    by_text = {label.lower(): code for label, code in target.codes.items()} | target.codes
    indices = [
        by_text.get(str(label), by_text.get(str(label).lower(), by_number.get(label, -1)))
        for label in classes.tolist()
    ]
    if -1 not in indices:
        return indices
    if classes.dtype.kind in "iuf" and np.isin(classes, range(target.num_values)).all():
        return [int(label) for label in classes]
    unknown = [str(label) for label, index in zip(classes, indices, strict=True) if index < 0]
    raise ClcentroidError(f"the model has classes that this evaluation lacks: {listed(unknown)}")


class BaseOption(Option[Any]):
    """The option `base`: a registry name, or a classifier to copy, ours or scikit-learn's."""

    def __init__(self, default: str, help: str) -> None:
        super().__init__(default, help, flag="-W")

    def validate(self, value: Any) -> Classifier:
        if isinstance(value, Classifier):
            return value.make_copy()
        if is_estimator(value):
            base = as_classifier(value)
            if isinstance(base, Wrapped):
                log.warning("a model around %s can be trained, but not saved", base.name)
            return base
        if not isinstance(value, str):
            raise ClcentroidError(f"option base must be a classifier or its name, not {value!r}")
        return create(value)


class Composite(Classifier):
    """A subclass declares `base = BaseOption(...)`. `base__x=...` sets the base's option x."""

    base: Any

    def __init__(self, **options: Any) -> None:
        names = [name for name in options if name.startswith("base__")]
        nested = {name.removeprefix("base__"): options.pop(name) for name in names}
        super().__init__(**{"base": type(self).base.default} | options)
        if nested:
            self.base = self.base.make_copy(**nested)
        self.uses_device = self.base.uses_device

    def _check_options(self) -> None:
        super()._check_options()
        if not (self.base.capabilities.nominal_class or predicts_numbers(type(self))):
            raise ClcentroidError(
                f"{self.base.name} predicts only numbers, so it cannot be the base of {self.name}"
            )
        self.base._check_options()

    def _new_base(self, **changes: Any) -> Classifier:
        """An untrained base that runs where and how this classifier does."""
        base: Classifier = self.base
        device = base.run.device if self.run.device is None else self.run.device
        return base.make_copy(**vars(self.run) | {"device": device} | changes)

    def _check_children(self, state: State) -> None:
        """For `_set_state`, if the children are bases that were trained on our attributes."""
        ours = set(self.header.attributes)
        for child in state.children.values():
            is_same_class = child.header.class_attribute == self.header.class_attribute
            if not (is_same_class and ours.issuperset(child.header.attributes)):
                raise ValueError("a base has other attributes")
