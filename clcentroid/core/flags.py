"""Classifiers as command-line words, and back."""

import shlex
from collections.abc import Sequence
from typing import Any

from clcentroid.core import registry
from clcentroid.core.classifier import Classifier
from clcentroid.core.composite import Wrapped, as_classifier, is_estimator
from clcentroid.core.options import AttributeOption, KeyOption, Option, declared_options
from clcentroid.core.parsing import Arguments, Flag, parse, unknown_flag
from clcentroid.errors import ClcentroidError, quoted, require


def classifier_from(given: Any) -> Classifier:
    """From a classifier, ours or scikit-learn's, or from text such as "j48 -C 0.1"."""
    if is_estimator(given):
        return as_classifier(given)
    if isinstance(given, Classifier):
        return given
    require(given, str, "a classifier, unless it is an object of one,")
    try:
        name, *words = shlex.split(given) or [""]
    except ValueError as error:
        raise ClcentroidError(f"{quoted(given)}: {str(error).lower()}") from None
    return create_classifier(name, words)


def words_of(model: Classifier) -> list[str]:
    """The name, and the options that differ from the defaults, as they would be typed."""
    if isinstance(model, Wrapped):
        return [" ".join(repr(model).split())]
    words, base_words = [model.name], []
    for name, option in declared_options(type(model)).items():
        value = getattr(model, name)
        if isinstance(value, Classifier):
            value, *base_words = words_of(value)
        if value != option.default:
            words += [option.flags[-1]] if option.is_switch else [option.flags[-1], str(value)]
    return [*words, "--", *base_words] if base_words else words


def create_classifier(name: str, words: Sequence[str]) -> Classifier:
    """The classifier that flags describe. What follows `--` is for its base, as in Weka."""
    flags = flags_of(name)
    arguments = parse(words, flags, name)
    if arguments.names:
        raise unknown_flag(arguments.names[0], name, [s for o in flags.values() for s in o.flags])
    return configured(name, arguments)


def configured(name: str, arguments: Arguments) -> Classifier:
    """The classifier `name`, with those of its options that `arguments` holds."""
    values: dict[str, Any] = {
        option.name: not option.default if option.is_switch else option.parse(arguments.get(flag))
        for flag, option in flags_of(name).items()
        if flag in arguments
    }
    if arguments.base_words is not None:
        default = declared_options(registry.classifier_class(name))["base"].default
        base = values["base"].name if "base" in values else default
        values["base"] = create_classifier(base, arguments.base_words)
    return registry.create(name, **values)


def flags_of(name: str) -> dict[Flag, Option[Any]]:
    options = declared_options(registry.classifier_class(name))
    return {_flag(option): option for option in options.values()}


def _flag(option: Option[Any]) -> Flag:
    spellings, text = " ".join(option.flags), option.help
    if option.is_switch:
        return Flag(spellings, None, f"do not {text}" if option.default else text)
    value = "|".join(option.choices) or {int: "N", float: "X"}.get(type(option.default), "TEXT")
    if option.name == "base":
        value, text = "NAME", f"{text}; its options follow --"
    if isinstance(option, KeyOption | AttributeOption):
        value = "ATTRIBUTE"
    default = "none" if option.default == "" else option.default
    return Flag(spellings, value, f"{text} (default: {default})")
