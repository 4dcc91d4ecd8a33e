"""A classifier's options as scikit-learn's parameters, with their constructor and docstring."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from inspect import Parameter, Signature
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state

from clcentroid.core.classifier import Classifier
from clcentroid.core.composite import BaseOption, Composite, as_classifier, is_estimator
from clcentroid.core.options import CostsOption, LevelsOption, Option, declared_options
from clcentroid.core.registry import classifier_class, create
from clcentroid.errors import ClcentroidError

# What is not an option of the classifier, under the names that scikit-learn's tools look for.
_GENERAL = {
    "random_state": (Classifier.seed.default, "The seed. None or a RandomState draws one."),
    "text": (None, "Columns of free text, by name or position, to take as bags of words."),
    "device": (None, '"gpu", "cpu", or a number or name from `clcentroid devices`.'),
    "n_jobs": (None, "The most cores to use, as in joblib. None: all, or OMP_NUM_THREADS."),
    "verbose": (False, "Show a progress bar."),
}


class InputError(ClcentroidError, ValueError, TypeError):
    """scikit-learn's tools and users expect one of the latter two."""


@contextmanager
def as_input_errors() -> Iterator[None]:
    try:
        yield
    except ClcentroidError as error:
        raise InputError(str(error)) from error


class Parameterised(BaseEstimator):  # type: ignore[misc]
    """An estimator whose parameters are the options of the classifier that its class names."""

    _classifier: ClassVar[type[Classifier]] = Classifier

    if TYPE_CHECKING:

        def __init__(self, **parameters: Any) -> None: ...

    def __init_subclass__(cls, classifier: Any = None, **keywords: Any) -> None:
        if classifier is not None:
            # The class is kept rather than its name, which a worker process may not know.
            is_class = isinstance(classifier, type) and issubclass(classifier, Classifier)
            cls._classifier = kind = classifier if is_class else classifier_class(classifier)
            cls.__init__ = _constructor(kind)  # type: ignore[method-assign]
            cls.__doc__ = cls.__doc__ or _documentation(kind, issubclass(cls, ClassifierMixin))
            if not (kind.capabilities.weights or issubclass(kind, Composite) or "fit" in vars(cls)):
                cls.fit = cls._fit_unweighted
        super().__init_subclass__(**keywords)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        parameters: dict[str, Any] = super().get_params(deep)
        with suppress(ClcentroidError):  # an unknown name is for fit to report
            if deep and (base := self._our_base(parameters.get("base"))):
                parameters |= _nested_parameters(base, "base")
        return parameters

    @as_input_errors()
    def set_params(self, **parameters: Any) -> Self:
        """`base__x` also works where the base is a name, or a classifier from `create`."""
        nested = [name for name in parameters if name.startswith("base__")]
        if nested and (base := self._our_base(parameters.get("base", vars(self).get("base")))):
            options = {name.removeprefix("base__"): parameters.pop(name) for name in nested}
            parameters["base"] = base.make_copy(**options)
        super().set_params(**parameters)
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A parameter that is newer than the pickle gets its default."""
        super().__setstate__(_defaults(self._classifier) | state)

    def __sklearn_tags__(self) -> Any:
        tags, able = super().__sklearn_tags__(), self._classifier.capabilities
        tags.input_tags.allow_nan, tags.input_tags.sparse = able.missing_values, able.numeric
        return tags

    def _unwrapped(self) -> Classifier:
        """The untrained classifier that the parameters describe."""
        if self._classifier is Classifier:
            name = type(self).__name__
            raise ClcentroidError(f'subclass {name} with classifier="NAME" to get an estimator')
        options = {name: getattr(self, name) for name in _own_options(self._classifier)}
        if is_estimator(options.get("base")):
            options["base"] = as_classifier(options["base"])
        if not isinstance(seed := self.random_state, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        return self._classifier(
            seed=seed, device=self.device, jobs=self.n_jobs, progress=bool(self.verbose), **options
        )

    def _text_columns(self) -> Any:
        """A plugin's own option `text` comes first."""
        return None if "text" in _own_options(self._classifier) else getattr(self, "text", None)

    def _our_base(self, base: Any) -> Classifier | None:
        """None for an estimator, whose parameters scikit-learn can reach by itself."""
        if not (isinstance(base, str | Classifier) and issubclass(self._classifier, Composite)):
            return None
        return create(base) if isinstance(base, str) else base


def _own_options(classifier: type[Classifier]) -> dict[str, Option[Any]]:
    """The options that are parameters under their own names."""
    return {name: option for name, option in declared_options(classifier).items() if name != "seed"}


def as_parameters(classifier: type[Classifier], options: dict[str, Any]) -> dict[str, Any]:
    """A classifier keeps the levels of quantiles as text, and an estimator as numbers."""
    for name, option in _own_options(classifier).items():
        if isinstance(option, LevelsOption):
            levels = [float(level) for level in options[name].split(",")]
            options = options | {name: levels if levels[1:] else levels[0]}
    return options


def _defaults(classifier: type[Classifier]) -> dict[str, Any]:
    own = as_parameters(
        classifier, {name: o.default for name, o in _own_options(classifier).items()}
    )
    return own | {name: default for name, (default, _) in _GENERAL.items() if name not in own}


def _constructor(classifier: type[Classifier]) -> Callable[..., None]:
    """An `__init__` that only stores its arguments. scikit-learn reads its signature."""
    defaults = _defaults(classifier)

    def __init__(self: Any, **parameters: Any) -> None:  # noqa: N807
        if unknown := [name for name in parameters if name not in defaults]:
            kind, known = type(self).__name__, ", ".join(defaults)
            raise TypeError(f"{kind} has no parameter {unknown[0]!r}; it has {known}")
        vars(self).update(defaults | parameters)

    first = Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)
    keywords = [Parameter(k, Parameter.KEYWORD_ONLY, default=v) for k, v in defaults.items()]
    __init__.__signature__ = Signature([first, *keywords])  # type: ignore[attr-defined]
    return __init__


def _documentation(classifier: type[Classifier], has_classes: bool) -> str:
    lines = [classifier.summary(), "", "Parameters", "----------"]
    defaults = _defaults(classifier)
    for name, option in _own_options(classifier).items():
        lines += [f"{name} : {_allowed(option)}, default={defaults[name]!r}", f"    {option.help}"]
    for name, (default, text) in _GENERAL.items():
        lines += [f"{name} : default={default!r}", f"    {text}"]
    lines += ["", "Attributes", "----------"]
    if has_classes:
        lines += ["classes_ : ndarray of shape (n_classes,)", "    The labels, sorted."]
    lines += ["model_ : clcentroid.Classifier", "    The trained model, to print or plot."]
    return "\n".join(lines)


def _allowed(option: Option[Any]) -> str:
    if isinstance(option, BaseOption):
        return "a classifier's name, or any classifier"
    return "an array, a file or text" if isinstance(option, CostsOption) else option.allowed


def _nested_parameters(classifier: Classifier, prefix: str) -> dict[str, Any]:
    """The options of a base, and of its base in turn, as `base__x`."""
    parameters = {}
    for name in _own_options(type(classifier)):
        value = parameters[f"{prefix}__{name}"] = getattr(classifier, name)
        if isinstance(value, Classifier):
            parameters |= _nested_parameters(value, f"{prefix}__{name}")
    return parameters
