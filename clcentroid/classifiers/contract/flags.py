"""Classifiers as command-line words, and back."""

import shlex
from collections import deque
from collections.abc import Collection, Sequence
from typing import Any

from clcentroid.classifiers.contract import registry
from clcentroid.classifiers.contract.base import Classifier
from clcentroid.classifiers.contract.options import Option, declared_options
from clcentroid.classifiers.external.wrapped import Wrapped, as_classifier, is_estimator
from clcentroid.errors import ClcentroidError, quoted, require, suggestion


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
    options, left = options_by_flag(name), split_equals(words)
    values: dict[str, Any] = {}
    while left:
        word = left.popleft()
        if word == "--" and "--base" in options:
            base = values["base"].name if "base" in values else options["--base"].default
            values["base"] = create_classifier(base, list(left))
            break
        if word not in options:
            raise unknown_flag(word, name, options)
        option = options[word]
        if option.name in values:
            raise ClcentroidError(f"{word} is given twice")
        values[option.name] = (
            not option.default if option.is_switch else option.parse(take_value(word, left))
        )
    return registry.create(name, **values)


def options_by_flag(name: str) -> dict[str, Option[Any]]:
    declared = declared_options(registry.classifier_class(name)).values()
    return {flag: option for option in declared for flag in option.flags}


def split_equals(words: Sequence[str]) -> deque[str]:
    return deque(
        part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])
    )


def take_value(flag: str, left: deque[str]) -> str:
    if not left:
        raise ClcentroidError(f"{flag} needs a value")
    return left.popleft()


def unknown_flag(word: str, owner: str, known: Collection[str]) -> ClcentroidError:
    hint = suggestion(word, known) if len(word) > 2 else ""
    if "--base" in known:
        hint += "; a base's options go after --"
    return ClcentroidError(f"{owner} has no option {word}{hint or '; see --help'}")
