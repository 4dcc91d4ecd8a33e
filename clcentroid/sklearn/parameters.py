"""A classifier's options as scikit-learn's parameters: their constructor and their docstring."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

from clcentroid.core.classifier import Classifier
from clcentroid.core.composite import BaseOption
from clcentroid.core.options import CostsOption, Option, declared_options
from clcentroid.core.registry import create

# What is not an option of the classifier, under the names that scikit-learn's tools look for.
_GENERAL = {
    "random_state": (Classifier.seed.default, "The seed. None or a RandomState draws one."),
    "text": (None, "Columns of free text, by name or position, to take as bags of words."),
    "device": (None, '"gpu", "cpu", or a number or name from `clcentroid devices`.'),
    "n_jobs": (None, "The most cores to use, as in joblib. None: all, or OMP_NUM_THREADS."),
    "verbose": (False, "Show a progress bar."),
}


def untrained(base: str | Classifier) -> Classifier:
    return create(base) if isinstance(base, str) else base


def own_options(classifier: type[Classifier]) -> dict[str, Option[Any]]:
    """The options that are parameters under their own names."""
    return {name: option for name, option in declared_options(classifier).items() if name != "seed"}


def constructor(classifier: type[Classifier]) -> Callable[..., None]:
    """An `__init__` that only stores its arguments. scikit-learn reads its signature."""
    defaults = {name: option.default for name, option in own_options(classifier).items()}
    defaults |= {name: default for name, (default, _) in _GENERAL.items() if name not in defaults}

    def store(self: Any, **parameters: Any) -> None:
        if unknown := [name for name in parameters if name not in defaults]:
            raise TypeError(
                f"{type(self).__name__} has no parameter {unknown[0]!r}; "
                f"it has {', '.join(defaults)}"
            )
        vars(self).update(defaults | parameters)

    keywords = [Parameter(k, Parameter.KEYWORD_ONLY, default=v) for k, v in defaults.items()]
    store.__name__ = store.__qualname__ = "__init__"
    store.__signature__ = Signature(  # type: ignore[attr-defined]
        [Parameter("self", Parameter.POSITIONAL_OR_KEYWORD), *keywords]
    )
    return store


def documentation(classifier: type[Classifier], has_classes: bool) -> str:
    lines = [classifier.summary(), "", "Parameters", "----------"]
    for name, option in own_options(classifier).items():
        lines += [f"{name} : {_allowed(option)}, default={option.default!r}", f"    {option.help}"]
    for name, (default, text) in _GENERAL.items():
        lines += [f"{name} : default={default!r}", f"    {text}"]
    lines += ["", "Attributes", "----------"]
    if has_classes:
        lines += ["classes_ : ndarray of shape (n_classes,)", "    The labels, sorted."]
    lines += ["model_ : clcentroid.Classifier", "    The trained model, to print or plot."]
    return "\n".join(lines)


def nested_parameters(classifier: Classifier, prefix: str) -> dict[str, Any]:
    """The options of a base, and of its base in turn, as `base__x`."""
    parameters = {}
    for name in own_options(type(classifier)):
        value = parameters[f"{prefix}__{name}"] = getattr(classifier, name)
        if isinstance(value, Classifier):
            parameters |= nested_parameters(value, f"{prefix}__{name}")
    return parameters


def _allowed(option: Option[Any]) -> str:
    if isinstance(option, BaseOption):
        return "a classifier's name, or any classifier"
    return "an array, a file or text" if isinstance(option, CostsOption) else option.allowed
