"""Classifiers that are built around another one, which may be scikit-learn's."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from clcentroid.arrays import Floats, Ints, child_seed
from clcentroid.core.capabilities import Capabilities, usable_part
from clcentroid.core.classifier import Classifier
from clcentroid.core.options import Option
from clcentroid.core.registry import create
from clcentroid.core.training import predicts_numbers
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


def is_estimator(value: object) -> bool:
    """Told without importing scikit-learn, which is slow to load and may be absent."""
    return hasattr(value, "fit") and hasattr(value, "get_params")


def as_classifier(estimator: Any) -> Classifier:
    """An untrained classifier that does what `estimator` would. Our own only stand for one."""
    _capabilities(estimator)
    if hasattr(estimator, "_unwrapped"):
        return cast(Classifier, estimator._unwrapped())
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
    _shares: Floats | float = 0.0
    _mean = 0.0  # in their place, for a numeric class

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
        from sklearn.base import clone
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
        rows, self._fitted = self._rows(data), None
        if len(distinct) > 1 and rows.size:  # a node of psbml may hold one class only
            seeds = {  # ours decides every random state that the user left open
                name: child_seed(self.seed, name) % 2**31
                for name, value in self.estimator.get_params().items()
                if name.rpartition("__")[2] == "random_state" and value is None
            }
            self._fitted = clone(self.estimator).set_params(**seeds)
            weights = {} if (data.weights == 1).all() else {"sample_weight": data.weights.copy()}
            self._call("fit", rows, data.classes.copy(), **weights)

    def _rows(self, data: Instances) -> Any:
        return np.ascontiguousarray(self._encoder.encode(data))

    def _call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        """scikit-learn reports bad parameters and unfit data by these two exceptions."""
        try:
            return getattr(self._fitted, method)(*arguments, **keywords)
        except (ValueError, TypeError) as error:
            raise ClcentroidError(f"{self.name}.{method} failed: {describe(error)}") from error

    def _predict_numbers(self, data: Instances) -> Floats:
        if self._fitted is None or not len(data):
            return np.full(len(data), self._mean)
        return np.ravel(self._call("predict", self._rows(data)))

    def _distributions(self, data: Instances) -> Floats:
        found = np.zeros((len(data), data.num_classes))
        is_constant = self._fitted is None or not len(data)
        found[:, self._labels] = self._shares if is_constant else self._ask(self._rows(data))
        return found

    def _ask(self, rows: Any) -> Any:
        """Rows × its classes, from the most informative method that the estimator has."""
        if hasattr(self._fitted, "predict_proba"):
            return self._call("predict_proba", rows)
        classes = getattr(self._fitted, "classes_", self._labels)
        is_predicted = np.equal.outer(np.ravel(self._call("predict", rows)), classes)
        if not hasattr(self._fitted, "decision_function"):
            return is_predicted
        scores = np.asarray(self._call("decision_function", rows), np.float64)
        are_of_pairs = getattr(self._fitted, "decision_function_shape", "") == "ovo"
        if scores.ndim == 1:
            scores = np.column_stack([np.zeros(len(scores)), scores])
        elif are_of_pairs or scores.shape != is_predicted.shape:
            return is_predicted
        # Where one-against-one votes tie, the predicted class may not have the top score.
        gaps = np.maximum(scores[is_predicted][:, None] - scores, 1e-9)
        return probabilities(np.where(is_predicted, 0, gaps), 1.0)

    def _describe(self) -> str:
        return f"scikit-learn's {self.estimator!r}\n"


class Prefitted(Wrapped):
    """A scikit-learn estimator that its user has fitted, on the attributes of `data`.

    If it knows its features' names it gets a frame of those, and else all attributes in order.
    """

    def __init__(self, estimator: Any, data: Instances) -> None:
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        Classifier.__init__(self)
        self.capabilities = _capabilities(estimator)
        self._fitted = vars(self)["estimator"] = estimator  # itself, as a clone is not fitted
        try:
            check_is_fitted(estimator, "classes_" if self.capabilities.nominal_class else None)
        except NotFittedError:
            raise ClcentroidError(f"{self.name} is not fitted yet; call its fit first") from None
        self._names = list(getattr(estimator, "feature_names_in_", ()))
        if hasattr(estimator, "_unwrapped") and not self._names:  # ours, and they may not be text
            names = input_names(estimator.model_.header)
            self._names = [] if names == default_names(len(names)) else names
        header = data.header()
        if self._names:
            names = [*self._names, data.class_attribute.name]
            header = header.select(list(map(data.index_of, names)))
        self._header = usable_part(header, self.capabilities, self.name)
        if self.capabilities.nominal_class:
            self._labels = _label_indices(np.asarray(estimator.classes_), data.class_attribute)

    def _rows(self, data: Instances) -> Any:
        if self._names:
            return data.select(data.predictors).to_frame()
        return data.to_numpy()[:, data.predictors]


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


def _label_indices(classes: Any, target: Attribute) -> Ints:
    """An estimator's classes are the labels, or numbers that they spell, or else their indices."""
    by_number = {to_number(label): code for label, code in target.codes.items()}
    by_text = {label.lower(): code for label, code in target.codes.items()} | target.codes
    indices = [
        by_text.get(str(label), by_text.get(str(label).lower(), by_number.get(label, -1)))
        for label in classes.tolist()
    ]
    if -1 not in indices:
        return np.array(indices)
    if classes.dtype.kind in "iuf" and np.isin(classes, range(target.num_values)).all():
        return np.array(classes, np.intp)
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
        if not (self.base.capabilities.nominal_class or predicts_numbers(self)):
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
