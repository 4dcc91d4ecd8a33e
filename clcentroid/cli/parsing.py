"""Reading a command line. Flags match as whole words, so Weka's `-doNot...` is never `-d`."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from clcentroid.classifiers import registry
from clcentroid.classifiers.base import Classifier
from clcentroid.classifiers.options import Option, declared_options
from clcentroid.errors import ClcentroidError, quoted, suggestion


@dataclass(frozen=True)
class Flag:
    """One of a command's own flags. Without `value` it is a switch."""

    spellings: str  # separated by spaces, Weka's first
    value: str | None
    help: str
    convert: Callable[[str], Any] = str


@dataclass
class Arguments:
    values: dict[Flag, Any] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)  # words that are not flags
    classifier_words: list[str] = field(default_factory=list)  # the flags left for a classifier

    def __contains__(self, flag: Flag) -> bool:
        return flag in self.values

    def get(self, flag: Flag, default: Any = None) -> Any:
        return self.values.get(flag, default)

    def required(self, flag: Flag) -> Any:
        if flag not in self:
            raise ClcentroidError(f"missing {flag.spellings.split()[0]} {flag.value}: {flag.help}")
        return self.values[flag]


def parse(
    words: Sequence[str], flags: Iterable[Flag], owner: str, takes_classifier: bool = False
) -> Arguments:
    by_spelling = {spelling: flag for flag in flags for spelling in flag.spellings.split()}
    options: dict[str, Option[Any]] = {}
    arguments, left = Arguments(), _split_equals(words)
    while left:
        word = left.popleft()
        if flag := by_spelling.get(word):
            if flag in arguments:
                raise ClcentroidError(f"{word} is given twice")
            arguments.values[flag] = (
                _converted(flag, word, _value(word, left)) if flag.value else True
            )
        elif word in options:
            arguments.classifier_words += (
                [word] if options[word].is_switch else [word, _value(word, left)]
            )
        elif word == "--" and "--base" in options:
            arguments.classifier_words += [word, *left]
            break
        elif word.startswith("-"):
            raise _unknown(
                word,
                " ".join([owner, *arguments.names[:1]]) if options else owner,
                [*by_spelling, *options],
            )
        else:
            arguments.names.append(word)
            if takes_classifier and not options:
                options = _options_by_flag(word)
    return arguments


def create_classifier(name: str, words: Sequence[str]) -> Classifier:
    """The classifier that flags describe. What follows `--` is for its base, as in Weka."""
    options, left = _options_by_flag(name), _split_equals(words)
    values: dict[str, Any] = {}
    while left:
        word = left.popleft()
        if word == "--" and "--base" in options:
            base = values["base"].name if "base" in values else options["--base"].default
            values["base"] = create_classifier(base, list(left))
            break
        if word not in options:
            raise _unknown(word, name, options)
        option = options[word]
        if option.name in values:
            raise ClcentroidError(f"{word} is given twice")
        values[option.name] = (
            not option.default if option.is_switch else option.parse(_value(word, left))
        )
    return registry.create(name, **values)


def _options_by_flag(name: str) -> dict[str, Option[Any]]:
    declared = declared_options(registry.classifier_class(name)).values()
    return {flag: option for option in declared for flag in option.flags}


def _split_equals(words: Sequence[str]) -> deque[str]:
    return deque(
        part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])
    )


def _value(flag: str, left: deque[str]) -> str:
    if not left:
        raise ClcentroidError(f"{flag} needs a value")
    return left.popleft()


def _converted(flag: Flag, word: str, text: str) -> Any:
    try:
        return flag.convert(text)
    except ValueError:
        kind = "a whole number" if flag.convert is int else "a number"
        raise ClcentroidError(f"{word} needs {kind}, not {quoted(text)}") from None


def _unknown(word: str, owner: str, known: Collection[str]) -> ClcentroidError:
    hint = suggestion(word, known) if len(word) > 2 else ""
    if "--base" in known:
        hint += "; a base's options go after --"
    return ClcentroidError(f"{owner} has no option {word}{hint or '; see --help'}")
