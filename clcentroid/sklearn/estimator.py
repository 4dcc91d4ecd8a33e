"""A classifier or regressor behind scikit-learn's interface, using only its public API."""

# ruff: noqa: N803 - X is the name that scikit-learn's callers use

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import wraps
from typing import Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from clcentroid.arrays import Floats, Ints
from clcentroid.core.classifier import gives_intervals, snapshot
from clcentroid.core.registry import load_model
from clcentroid.data.columns.attribute import Pair
from clcentroid.data.interop.named import default_names
from clcentroid.data.table.matching import one_row
from clcentroid.data.table.words import bags_of
from clcentroid.errors import ClcentroidError, silenced
from clcentroid.files import PathLike
from clcentroid.inspection.contributions import reasons, shap_explanation
from clcentroid.sklearn import tables
from clcentroid.sklearn.parameters import as_input_errors, as_parameters

Method = TypeVar("Method", bound=Callable[..., Any])

_LEAST_PROBABILITY = 1e-15  # a tree may give 0


def _fitted(method: Method) -> Method:
    """It sees the estimator as it was at the call, whatever another thread trains meanwhile."""

    @wraps(method)
    def wrapper(self: Any, *arguments: Any, **keywords: Any) -> Any:
        check_is_fitted(self)
        with as_input_errors():
            return method(snapshot(self), *arguments, **keywords)

    return cast(Method, wrapper)


def _offered_with(name: str, fitted: bool = True) -> Callable[[Method], Method]:
    """Only the estimators of classifiers with the method `name` have this one."""
    offered = available_if(lambda self: getattr(self._classifier, name, None) is not None)
    return lambda method: offered(_fitted(method) if fitted else method)


class _Adapter(tables.Trainable):
    """What a fitted estimator offers, whatever its kind of class."""

    @_offered_with("contributions")
    def contributions(self, X: Any) -> Floats:
        """Rows × outputs × (features + 1): each feature's part, and last the base value. They add
        up to the predicted number, or to scores whose softmax is `predict_proba`.
        """
        parts: Floats = self.model_.contributions(self._table(X))
        if self._exposure:
            parts = np.delete(parts, -2, axis=2)
        if self._group_column and parts.shape[2] == self.n_features_in_:  # so there are no words
            parts = np.insert(parts, self._group_column[0], 0, axis=2)
        return parts

    @_offered_with("contributions")
    def reasons(
        self,
        X: Any,
        count: int = 3,
        label: Any = None,
        threshold: Any = None,
        adverse: bool = False,
    ) -> Any:
        """A pandas frame of each row's largest contributions, with its own values. They are for
        `label`, one of `classes_`, or else for the class that is predicted with this `threshold`.

        `adverse` keeps only what makes the label, or the threshold's class, more likely.
        """
        if isinstance(threshold, Mapping):
            threshold = {self._label(one): level for one, level in threshold.items()}
        found = reasons(self.model_, self._table(X), count, self._label(label), threshold, adverse)
        frame = found.to_frame()
        return frame.set_axis(X.index) if isinstance(X, type(frame)) else frame

    @_offered_with("contributions")
    def shap_explanation(self, X: Any, label: Any = None) -> Any:
        """The contributions as a `shap.Explanation`, in the units of a call of the estimator."""
        return shap_explanation(self.model_, self._table(X), self._label(label))

    @_offered_with("novelty")
    def novelty(self, X: Any) -> Floats:
        """For each row, the share of the training rows that are more typical."""
        return cast(Floats, self.model_.novelty(self._table(X)))

    @_offered_with("shapes")
    def shapes(self) -> Any:
        """For each feature's name, a table of value, effect, lower, upper and share."""
        return self.model_.shapes()

    @_offered_with("interactions")
    def interactions(self) -> Any:
        """The pairs of features behind what the prototypes add, the strongest first."""
        return self.model_.interactions()

    @_offered_with("set_shape", fitted=False)
    def set_shape(self, feature: str, shape: Any, X: Any = None) -> Self:
        """Replace a shape by 0, by a dict of values and effects, or by a table like its own.

        The training rows' mean prediction is kept by an estimate, or that of `X` exactly.
        """
        check_is_fitted(self)
        with self._all_or_nothing() as twin:
            twin.model_.set_shape(feature, shape, None if X is None else twin._table(X))
        return self

    @property
    @_fitted
    def feature_importances_(self) -> Floats:
        """Each feature's share in the decisions. A text has those of all its words."""
        shares, header = self.model_.relevance(), self.model_.header
        totals = dict.fromkeys(self._feature_names(header), 0.0)
        for attribute in header.attributes[: -1 - bool(self._exposure)]:
            totals[attribute.text or attribute.name] += shares.get(attribute.name, 0)
        return np.array(list(totals.values()))

    @property
    @_fitted
    def loss_curve_(self) -> Any:
        """The held-out loss by step, as named tuples of member, step, loss and chosen."""
        return self.model_.loss_curve

    @_offered_with("export_description")
    def export(self, path: PathLike, format: str | None = None, **options: Any) -> None:
        """Write the model as ONNX, SQL or C, as `Classifier.export` does. Its labels are text."""
        self.model_.export(path, format, **options)

    @_fitted
    def save(self, path: PathLike) -> None:
        """Write a model file, with what `load` needs to make this estimator of it again."""
        model, classes = snapshot(self.model_), getattr(self, "classes_", np.empty(0))
        labels = zip(model.header.class_attribute.values, classes.tolist(), strict=True)
        model._estimator_notes = {
            "labels": {text: one for text, one in labels if isinstance(one, int | float)},
            "type": classes.dtype.kind if classes.dtype.kind == "U" else classes.dtype.str,
            "has_names": hasattr(self, "feature_names_in_"),
            "group": self._group_column,
            "exposure": self._exposure,
        }
        model.save(path)

    @classmethod
    @as_input_errors()
    def load(cls, path: PathLike) -> Self:
        """A fitted estimator from a model file, with labels of the type that `save` found.

        In a file that `save` did not write, labels that are all whole numbers count as such.
        """
        model = load_model(path)
        target, notes = model.header.class_attribute, vars(model).pop("_estimator_notes", {})
        if type(model) is not cls._classifier or target.is_nominal != issubclass(cls, Estimator):
            held = f"{model.name} with a {target.type} class"
            raise ClcentroidError(f"{path} holds {held}, which is no {cls.__name__}")
        parameters: dict[str, Any] = {"text": [*bags_of(model.header)] or None}
        parameters |= as_parameters(cls._classifier, model.options)
        parameters |= {"exposure": ""} if notes.get("exposure") else {}
        own = cls(**{"random_state": parameters.pop("seed")} | parameters)
        own.model_, own._group_column = model, notes.get("group")
        own._exposure = notes.get("exposure")
        own.n_features_in_ = len(names := own._feature_names(model.header))
        if notes.get("has_names", names != default_names(len(names))):
            own.feature_names_in_ = np.array(names, object)
        if target.is_nominal:
            own.classes_ = _typed_classes(target.values, notes)
        return own

    def _repr_mimebundle_(self, **keywords: Any) -> dict[str, str]:
        """For notebooks: scikit-learn's diagram, and under it the fitted model."""
        bundle: dict[str, str] = super()._repr_mimebundle_(**keywords)
        if "text/html" in bundle and hasattr(self, "model_"):
            bundle["text/html"] += self.model_._repr_html_()
        return bundle

    def _label(self, one: Any) -> Any:
        """The model knows `classes_` as text, and would take a number for a position."""
        return None if one is None else self._labels(self.model_.header).get(one, str(one))

    def _classify_one(self, row: Mapping[str, Any]) -> Any:
        if hasattr(self, "model_"):  # scikit-learn's own checks take longer than the answer
            with suppress(ClcentroidError):
                return self.model_.classify_instance(row)
        check_is_fitted(self)
        with as_input_errors():
            return self.model_.classify_instances(self._table(one_row(row)))[0]


class Estimator(ClassifierMixin, _Adapter):  # type: ignore[misc]
    """The base of the classifiers' estimators. A subclass names its classifier, or gives its class:

        class MeansClassifier(Estimator, classifier="means"): ...

    Its parameters and docstring then follow from the classifier's options.
    """

    classes_: NDArray[Any]

    @_fitted
    def predict(self, X: Any) -> NDArray[Any]:
        """One of `classes_` for each row; the first, where the classifier gives no answer."""
        codes: Ints = self.model_.classify_instances(self._table(X))
        return self.classes_.take(codes.clip(min=0))

    def predict_one(self, row: Mapping[str, Any]) -> Any:
        """`predict` for one row of values by the features' names, in microseconds."""
        code = (now := snapshot(self))._classify_one(row)
        return now.classes_[max(code, 0)]

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the rows that `predict` gets right."""
        return float(super().score(X, tables.exact_labels(y), sample_weight))

    @_fitted
    def predict_proba(self, X: Any) -> Floats:
        """Rows × `classes_`; all equal, where the classifier gives no answer."""
        shares: Floats = self.model_.distributions_for_instances(self._table(X))
        return np.where(shares.any(axis=1, keepdims=True), shares, 1 / shares.shape[1])

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the second of two classes, or else the centred log probabilities."""
        logs = np.log(self.predict_proba(X).clip(min=_LEAST_PROBABILITY))
        centred: Floats = logs - logs.mean(axis=1, keepdims=True)
        return 2 * centred[:, 1] if logs.shape[1] == 2 else centred

    @silenced("shifts")  # shap makes up its rows
    def __call__(self, X: Any) -> Floats:
        """`decision_function`, for `shap.Explainer`."""
        return self.decision_function(X)

    @_offered_with("update", fitted=False)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Carry on training with new rows, which may bring new classes. `classes` may name those
        that are still to come, so that `predict_proba` has their columns from the start.
        """
        return self._fit_partly(X, y, sample_weight, None, classes)

    @_offered_with("scorecard")
    def scorecard(self, label: Any = None, **scaling: Any) -> Any:
        """Whole points by range and label, with the arguments of the model's `scorecard`."""
        return self.model_.scorecard(self._label(label), **scaling)

    def _target(self, y: Any, known: Mapping[Any, str], declared: Any) -> Pair:
        self.classes_, target = tables.label_column(y, known, declared)
        return target


class Regressor(RegressorMixin, _Adapter):  # type: ignore[misc]
    """As `Estimator`, for a numeric class."""

    @_fitted
    def predict(self, X: Any, exposure: ArrayLike | None = None) -> Floats:
        """A number for each row. If `fit` had an `exposure` and this has none, it is the rate."""
        return cast(Floats, self.model_.classify_instances(self._table(X, exposure)))

    def predict_one(self, row: Mapping[str, Any], exposure: float | None = None) -> float:
        """`predict` for one row of values by the features' names, in microseconds."""
        if exposure is not None and not (self._exposure and 0 < exposure < np.inf):
            return float(self.predict(one_row(row), exposure)[0])  # which says what is wrong
        row = {**row, self._exposure: 1.0} if self._exposure else row
        return float(self._classify_one(row)) * (exposure or 1)

    @_offered_with("predict_quantiles")
    def predict_quantiles(self, X: Any, exposure: ArrayLike | None = None) -> Any:
        """Rows × the levels in the parameter `quantile`, rising. They never cross."""
        return self.model_.predict_quantiles(self._table(X, exposure))

    @available_if(lambda self: gives_intervals(self._classifier))  # type: ignore[untyped-decorator]
    @_fitted
    def predict_interval(self, X: Any, coverage: float = 0.9, exposure: Any = None) -> Floats:
        """Rows × 2: bounds that should hold the actual number in the share `coverage` of rows."""
        return cast(Floats, self.model_.predict_interval(self._table(X, exposure), coverage))

    def score(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> float:
        """R², as for every regressor."""
        predicted = self.predict(X, self._needed(exposure))
        return float(r2_score(tables.unmasked(y), predicted, sample_weight=sample_weight))

    @silenced("shifts")
    def __call__(self, X: Any) -> Floats:
        """`predict`, for `shap.Explainer`."""
        return self.predict(X)

    @_offered_with("update", fitted=False)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> Self:
        """Carry on training with new rows."""
        return self._fit_partly(X, y, sample_weight, exposure)

    def _target(self, y: Any, known: Mapping[Any, str], declared: Any) -> Pair:
        return tables.number_column(y)


def _typed_classes(texts: Sequence[str], notes: Mapping[str, Any]) -> NDArray[Any]:
    """What a model's labels stand for, by the notes of `save` if it has any."""
    if re.fullmatch(r"U|.O|.[biufM]\d(\[\w+\])?", str(notes.get("type"))):
        with suppress(TypeError, ValueError, OverflowError):  # an update may have added a word
            return np.array([notes["labels"].get(text, text) for text in texts], notes["type"])
    if {*map(str.lower, texts)} == {"false", "true"}:
        return np.array([text.lower() == "true" for text in texts])
    are_whole = all(re.fullmatch("0|-?[1-9][0-9]{0,17}", text) for text in texts)
    return np.array(texts, np.int64 if are_whole else object)
