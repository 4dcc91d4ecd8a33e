"""A classifier or regressor behind scikit-learn's interface, using only its public API."""

# ruff: noqa: N803 - X is the name that scikit-learn's callers use

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from clcentroid.arrays import Floats
from clcentroid.core.classifier import Classifier, gives_intervals, snapshot
from clcentroid.core.composite import Composite, as_classifier, is_estimator
from clcentroid.core.options import key_of
from clcentroid.core.protocols import (
    Exportable,
    HasContributions,
    HasNovelty,
    HasRelevance,
    HasShapes,
    Updatable,
)
from clcentroid.core.registry import classifier_class, load_model
from clcentroid.data.checks import warn_about_leaks
from clcentroid.data.interop.named import default_names
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import input_names, one_row, table_for
from clcentroid.data.table.words import bags_of
from clcentroid.errors import ClcentroidError, silenced
from clcentroid.files import PathLike
from clcentroid.inspection.reasons import reasons, shap_explanation
from clcentroid.sklearn.parameters import (
    constructor,
    documentation,
    nested_parameters,
    own_options,
    untrained,
)
from clcentroid.sklearn.tables import (
    InputError,
    Target,
    as_input_errors,
    eval_parts,
    exact_labels,
    exposure_name,
    keyed_table,
    label_column,
    number_column,
    rows_for_model,
    training_rows,
    training_table,
    typed_classes,
    unmasked,
    with_exposure,
)

_LEAST_PROBABILITY = 1e-15  # a tree may give 0

_LEAKS_SAID: set[object] = set()  # a search or a cross-validation fits many times on like tables


def _offers(protocol: type) -> Callable[["_Adapter"], bool]:
    return lambda estimator: issubclass(estimator._classifier, protocol)


class _Adapter(BaseEstimator):  # type: ignore[misc]
    """What does not depend on the kind of class: parameters, tags and the rows."""

    _classifier: ClassVar[type[Classifier]] = Classifier

    # With metadata routing, groups that are meant for the splitter must not be an error here.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": False}

    model_: Classifier
    _group_column: tuple[int, str] | None = None  # its place in X, and its name
    _exposure: str | None = None  # the model's attribute for the argument `exposure`

    if TYPE_CHECKING:

        def __init__(self, **parameters: Any) -> None: ...

    def __init_subclass__(
        cls, classifier: str | type[Classifier] | None = None, **keywords: Any
    ) -> None:
        if classifier is not None:
            # The class is kept rather than its name, which a worker process may not know.
            if isinstance(classifier, type) and issubclass(classifier, Classifier):
                cls._classifier = classifier
            else:
                cls._classifier = classifier_class(classifier)
            cls.__init__ = constructor(cls._classifier)  # type: ignore[method-assign]
            cls.__doc__ = cls.__doc__ or documentation(
                cls._classifier, issubclass(cls, ClassifierMixin)
            )
            takes_weights = cls._classifier.capabilities.weights
            if not (takes_weights or issubclass(cls._classifier, Composite) or "fit" in vars(cls)):
                cls.fit = _fit_unweighted  # type: ignore[assignment, method-assign]
        super().__init_subclass__(**keywords)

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
            classifier = self._unwrapped()
            rows = training_rows(twin, X, y)
            twin._build(
                classifier, rows, twin._target(y), sample_weight, groups, eval_set, exposure
            )
        return self

    @available_if(_offers(HasContributions))  # type: ignore[untyped-decorator]
    def contributions(self, X: Any) -> Floats:
        """Rows × outputs × (features + 1): each feature's part, and last the base value. They add
        up to the predicted number, or to scores whose softmax is `predict_proba`.
        """
        with as_input_errors():
            table = self._table(X)
            parts = cast(HasContributions, self.model_).contributions(table)
        if self._exposure:
            parts = np.delete(parts, -2, axis=2)
        if self._group_column and parts.shape[2] == self.n_features_in_:  # so there are no words
            return np.insert(parts, self._group_column[0], 0, axis=2)
        return parts

    @available_if(_offers(HasContributions))  # type: ignore[untyped-decorator]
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
        with as_input_errors():
            table = table_for(self._table(X), self.model_.header)
            if isinstance(threshold, Mapping):
                threshold = {self._label_text(one): level for one, level in threshold.items()}
            found = reasons(self.model_, table, count, self._label_text(label), threshold, adverse)
        frame = found.to_frame()
        return frame.set_axis(X.index) if isinstance(X, type(frame)) else frame

    @available_if(_offers(HasContributions))  # type: ignore[untyped-decorator]
    def shap_explanation(self, X: Any, label: Any = None) -> Any:
        """The contributions as a `shap.Explanation`, in the units of a call of the estimator."""
        with as_input_errors():
            table = table_for(self._table(X), self.model_.header)
            return shap_explanation(self.model_, table, self._label_text(label))

    def _label_text(self, label: Any) -> Any:
        """The model knows `classes_` as text, and would take a number for a position."""
        texts = self.model_.header.class_attribute.values
        known = dict(zip(getattr(self, "classes_", []), texts, strict=True))
        return None if label is None else known.get(label, str(label))

    @available_if(_offers(HasNovelty))  # type: ignore[untyped-decorator]
    def novelty(self, X: Any) -> Floats:
        """For each row, the share of the training rows that are more typical."""
        with as_input_errors():
            table = self._table(X)
            return cast(HasNovelty, self.model_).novelty(table)

    @available_if(_offers(HasShapes))  # type: ignore[untyped-decorator]
    def shapes(self) -> Any:
        """For each feature's name, a table of value, effect, lower, upper and share."""
        return self._asked("shapes")

    @available_if(_offers(HasShapes))  # type: ignore[untyped-decorator]
    def interactions(self) -> Any:
        """The pairs of features behind what the prototypes add, the strongest first."""
        return self._asked("interactions")

    @available_if(_offers(HasShapes))  # type: ignore[untyped-decorator]
    def set_shape(self, feature: str, shape: Any, X: Any = None) -> Self:
        """Replace a shape by 0, by a dict of values and effects, or by a table like its own.

        The training rows' mean prediction is kept by an estimate, or that of `X` exactly.
        """
        check_is_fitted(self)
        with self._all_or_nothing() as twin:
            twin.model_ = snapshot(twin.model_)
            twin._asked("set_shape", feature, shape, None if X is None else twin._table(X))
        return self

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share in the decisions. A text has those of all its words."""
        check_is_fitted(self)
        if not isinstance(self.model_, HasRelevance):
            raise AttributeError(f"{type(self).__name__} has no feature_importances_")
        shares, header = self.model_.relevance(), self.model_.header
        totals = dict.fromkeys(self._feature_names(), 0.0)
        for attribute in header.attributes[: -1 - bool(self._exposure)]:
            totals[attribute.text or attribute.name] += shares.get(attribute.name, 0)
        return np.array(list(totals.values()))

    @available_if(_offers(Exportable))  # type: ignore[untyped-decorator]
    def export(self, path: PathLike, format: str | None = None, **options: Any) -> None:
        """Write the model as ONNX, SQL or C, with the options of `Classifier.export`.

        Its labels are `classes_` as text.
        """
        check_is_fitted(self)
        with as_input_errors():
            self.model_.export(path, format, **options)

    def save(self, path: PathLike) -> None:
        """Write a model file, with what `load` needs to make this estimator of it again."""
        check_is_fitted(self)
        model, classes = snapshot(self.model_), getattr(self, "classes_", np.empty(0))
        labels = zip(model.header.class_attribute.values, classes.tolist(), strict=True)
        model._estimator_notes = {
            "labels": {text: one for text, one in labels if isinstance(one, int | float)},
            "type": classes.dtype.kind if classes.dtype.kind == "U" else classes.dtype.str,
            "has_names": hasattr(self, "feature_names_in_"),
            "group": self._group_column,
            "exposure": self._exposure,
        }
        with as_input_errors():
            model.save(path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """A fitted estimator from a model file, with labels of the type that `save` found.

        In a file that `save` did not write, labels that are all whole numbers count as such.
        """
        with as_input_errors():
            model = load_model(path)
            target, notes = model.header.class_attribute, vars(model).pop("_estimator_notes", {})
            has_classes = issubclass(cls, Estimator)
            if type(model) is not cls._classifier or target.is_nominal != has_classes:
                raise ClcentroidError(
                    f"{path} holds {model.name} with a {target.type} class, "
                    f"which is no {cls.__name__}"
                )
        parameters = {"text": [*bags_of(model.header)] or None} | model.options
        parameters |= {"exposure": ""} if notes.get("exposure") else {}
        own = cls(**{"random_state": parameters.pop("seed")} | parameters)
        own.model_, own._group_column = model, notes.get("group")
        own._exposure = notes.get("exposure")
        own.n_features_in_ = len(names := own._feature_names())
        if notes.get("has_names", names != default_names(len(names))):
            own.feature_names_in_ = np.array(names, object)
        if target.is_nominal:
            own.classes_ = typed_classes(target.values, notes)
        return own

    @property
    def loss_curve_(self) -> Any:
        """The held-out loss by step, as named tuples of member, step, loss and chosen."""
        check_is_fitted(self)
        return cast(Any, self.model_).loss_curve

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        parameters: dict[str, Any] = super().get_params(deep)
        if deep and self._is_our_base(parameters.get("base")):
            with suppress(ClcentroidError):  # an unknown name is for fit to report
                parameters |= nested_parameters(untrained(parameters["base"]), "base")
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """`base__x` also works where the base is a name, or a classifier from `create`."""
        base: Any = parameters.get("base", getattr(self, "base", None))
        nested = [name for name in parameters if name.startswith("base__")]
        if nested and self._is_our_base(base):
            options = {name.removeprefix("base__"): parameters.pop(name) for name in nested}
            with as_input_errors():
                parameters["base"] = untrained(base).make_copy(**options)
        super().set_params(**parameters)
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An option that is newer than the pickle gets its default."""
        options = own_options(self._classifier)
        defaults = {name: option.default for name, option in options.items()}
        super().__setstate__({"text": None} | defaults | state)

    def _repr_mimebundle_(self, **keywords: Any) -> dict[str, str]:
        """For notebooks: scikit-learn's diagram, and under it the fitted model."""
        bundle: dict[str, str] = super()._repr_mimebundle_(**keywords)
        if "text/html" in bundle and hasattr(self, "model_"):
            bundle["text/html"] += self.model_._repr_html_()
        return bundle

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        able = self._classifier.capabilities
        tags.input_tags.allow_nan = able.missing_values
        tags.input_tags.sparse = able.numeric
        return tags

    @contextmanager
    def _all_or_nothing(self) -> Iterator[Self]:
        """A copy to train, which takes the estimator's place at once if that succeeds."""
        twin = snapshot(self)
        with as_input_errors():
            yield twin
        self.__dict__ = twin.__dict__

    def _target(self, y: ArrayLike) -> Target:
        raise NotImplementedError

    def _unwrapped(self) -> Classifier:
        """The untrained classifier that the parameters describe."""
        if self._classifier is Classifier:
            name = type(self).__name__
            raise ClcentroidError(f'subclass {name} with classifier="NAME" to get an estimator')
        options = {name: getattr(self, name) for name in own_options(self._classifier)}
        if is_estimator(options.get("base")):
            options["base"] = as_classifier(options["base"])
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        return self._classifier(
            seed=seed, device=self.device, jobs=self.n_jobs, progress=bool(self.verbose), **options
        )

    def _is_our_base(self, base: Any) -> bool:
        """As opposed to an estimator, whose parameters scikit-learn can reach by itself."""
        return isinstance(base, str | Classifier) and issubclass(self._classifier, Composite)

    def _text_columns(self) -> list[str | int]:
        """A plugin's own option `text` comes first."""
        text = None if "text" in own_options(self._classifier) else getattr(self, "text", None)
        return [] if text is None else [text] if isinstance(text, str | int) else list(text)

    def _asked(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        check_is_fitted(self)
        with as_input_errors():
            return getattr(self.model_, method)(*arguments, **keywords)

    def _table(self, X: Any, exposure: Any = None) -> Any:
        check_is_fitted(self)
        rows = rows_for_model(self, X, self._feature_names())
        if self._exposure:
            rows = table_for(rows, self.model_.header)
            return with_exposure(rows, self._exposure, 1.0 if exposure is None else exposure)
        if exposure is not None:
            raise ClcentroidError("exposure can be given only if it was given to fit too")
        return rows

    def _needed(self, exposure: Any) -> Any:
        if self._exposure and exposure is None:
            raise InputError("fit was given an exposure, so these rows' y needs theirs too")
        return exposure

    def _classify_one(self, row: Mapping[str, Any]) -> Any:
        if self.__sklearn_is_fitted__():  # scikit-learn's own checks take longer than the answer
            with suppress(ClcentroidError):
                return self.model_.classify_instance(row)
        with as_input_errors():
            table = self._table(one_row(row))
            return self.model_.classify_instances(table)[0]

    def _feature_names(self) -> list[str]:
        """Those of X, which may have the groups' column that the model lacks."""
        names = [name for name in input_names(self.model_.header) if name != self._exposure]
        if self._group_column:
            names.insert(*self._group_column)
        return names

    def _fit_partly(
        self, X: Any, y: Any, target: Target, weights: Any, exposure: Any = None
    ) -> None:
        if not self.__sklearn_is_fitted__():
            self._build(
                self._unwrapped(), training_rows(self, X, y), target, weights, exposure=exposure
            )
            return
        target = replace(target[0], name=self.model_.header.class_attribute.name), target[1]
        table = training_table(self._table(X, exposure), target, weights, self._text_columns())
        self.model_ = snapshot(self.model_)
        cast(Updatable, self.model_).update(table)

    def _build(
        self,
        classifier: Classifier,
        rows: Any,
        target: Target,
        weights: Any,
        groups: Any = None,
        eval_set: Any = None,
        exposure: Any = None,
    ) -> None:
        table, self._exposure = training_table(rows, target, weights, self._text_columns()), None
        if exposure is not None:
            if getattr(classifier, "exposure", None):
                raise ClcentroidError("fit takes no exposure if the parameter exposure is set")
            self._exposure = exposure_name(exposure, table.attribute_names())
            table = with_exposure(table, self._exposure, exposure)
            classifier = classifier.make_copy(exposure=self._exposure)
        data = keyed_table(table, key := key_of(classifier), groups)
        warn_about_leaks(data, _LEAKS_SAID)
        self._group_column = None
        if key and key.kind == "group":
            self._group_column = (place := key.position(table)), table.attributes[place].name
        judged: Any = None if eval_set is None else partial(self._eval_table, *eval_parts(eval_set))
        with silenced("leaks"):
            self.model_ = classifier.build_classifier(data, *[judged] * bool(judged))

    def _eval_table(
        self, X: Any, y: Any, weights: Any, exposure: Any, header: Instances
    ) -> Instances:
        """Its rows are read as those to predict will be, by a model with this header."""
        trial, target = snapshot(self), header.class_attribute
        trial.model_ = Classifier()
        trial.model_._header = header
        known = dict(zip(getattr(self, "classes_", []), target.values, strict=True))
        attribute, column = label_column(y, known)[1] if known else number_column(y)
        rows = trial._table(X, self._needed(exposure))
        table = training_table(rows, (replace(attribute, name=target.name), column), weights, ())
        table.source = "eval_set"
        return table


class Estimator(ClassifierMixin, _Adapter):  # type: ignore[misc]
    """The base of the classifiers' estimators. A subclass names its classifier, or gives its class:

        class MeansClassifier(Estimator, classifier="means"): ...

    Its parameters and docstring then follow from the classifier's options.
    """

    classes_: NDArray[Any]

    def predict(self, X: Any) -> NDArray[Any]:
        """One of `classes_` for each row; the first, where the classifier gives no answer."""
        with as_input_errors():
            table = (now := snapshot(self))._table(X)
            return now.classes_.take(now.model_.classify_instances(table).clip(min=0))

    def predict_one(self, row: Mapping[str, Any]) -> Any:
        """`predict` for one row of values by the features' names, in microseconds."""
        code = (now := snapshot(self))._classify_one(row)
        return now.classes_[max(code, 0)]

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the rows that `predict` gets right."""
        return float(super().score(X, exact_labels(y), sample_weight))

    def predict_proba(self, X: Any) -> Floats:
        """Rows × `classes_`; all equal, where the classifier gives no answer."""
        with as_input_errors():
            table = self._table(X)
            shares = self.model_.distributions_for_instances(table)
        return np.where(shares.any(axis=1, keepdims=True), shares, 1 / shares.shape[1])

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the second of two classes, or else each class's log probability less the
        mean of those.
        """
        logs = np.log(self.predict_proba(X).clip(min=_LEAST_PROBABILITY))
        centred: Floats = logs - logs.mean(axis=1, keepdims=True)
        return 2 * centred[:, 1] if logs.shape[1] == 2 else centred

    @silenced("shifts")  # shap makes up its rows
    def __call__(self, X: Any) -> Floats:
        """`decision_function`, for `shap.Explainer`."""
        return self.decision_function(X)

    @available_if(_offers(Updatable))  # type: ignore[untyped-decorator]
    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Carry on training with new rows, which may bring new classes. `classes` may name those
        that are still to come, so that `predict_proba` has their columns from the start.
        """
        known = {}
        if self.__sklearn_is_fitted__():
            known = dict(zip(self.classes_, self.model_.header.class_attribute.values, strict=True))
        with self._all_or_nothing() as twin:
            twin.classes_, target = label_column(y, known, classes)
            twin._fit_partly(X, y, target, sample_weight)
        return self

    @available_if(_offers(HasShapes))  # type: ignore[untyped-decorator]
    def scorecard(self, label: Any = None, **scaling: Any) -> Any:
        """Whole points by range and label, with the arguments of the model's `scorecard`."""
        return self._asked("scorecard", None if label is None else str(label), **scaling)

    def _target(self, y: ArrayLike) -> Target:
        self.classes_, target = label_column(y)
        return target


class Regressor(RegressorMixin, _Adapter):  # type: ignore[misc]
    """As `Estimator`, for a numeric class:

    class LineRegressor(Regressor, classifier="line"): ...
    """

    def predict(self, X: Any, exposure: ArrayLike | None = None) -> Floats:
        """A number for each row. If `fit` had an `exposure` and this has none, it is the rate."""
        with as_input_errors():
            table = self._table(X, exposure)
            return self.model_.classify_instances(table)

    @available_if(lambda self: hasattr(self._classifier, "predict_quantiles"))  # type: ignore[untyped-decorator]
    def predict_quantiles(self, X: Any, exposure: ArrayLike | None = None) -> Any:
        """Rows × the levels in the parameter `quantile`, rising. They never cross."""
        with as_input_errors():
            return self._asked("predict_quantiles", self._table(X, exposure))

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, exposure: ArrayLike | None = None
    ) -> float:
        """R², as for every regressor."""
        predicted = self.predict(X, self._needed(exposure))
        return float(r2_score(unmasked(y), predicted, sample_weight=sample_weight))

    @silenced("shifts")
    def __call__(self, X: Any) -> Floats:
        """`predict`, for `shap.Explainer`."""
        return self.predict(X)

    def predict_one(self, row: Mapping[str, Any], exposure: float | None = None) -> float:
        """`predict` for one row of values by the features' names, in microseconds."""
        if exposure is not None and not (self._exposure and 0 < exposure < np.inf):
            return float(self.predict(one_row(row), exposure)[0])  # which says what is wrong
        if self._exposure:
            return float(self._classify_one({**row, self._exposure: 1.0})) * (exposure or 1)
        return float(self._classify_one(row))

    @available_if(lambda self: gives_intervals(self._classifier))  # type: ignore[untyped-decorator]
    def predict_interval(
        self, X: Any, coverage: float = 0.9, exposure: ArrayLike | None = None
    ) -> Floats:
        """Rows × 2: bounds that should hold the actual number in the share `coverage` of rows."""
        with as_input_errors():
            table = self._table(X, exposure)
            return self.model_.predict_interval(table, coverage)

    @available_if(_offers(Updatable))  # type: ignore[untyped-decorator]
    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> Self:
        """Carry on training with new rows."""
        with self._all_or_nothing() as twin:
            twin._fit_partly(X, y, number_column(y), sample_weight, self._needed(exposure))
        return self

    def _target(self, y: ArrayLike) -> Target:
        return number_column(y)


def _fit_unweighted(self: _Adapter, X: Any, y: ArrayLike) -> _Adapter:
    """Train. Ensembles tell from this signature that they must resample instead of weighting."""
    return _Adapter.fit(self, X, y)
