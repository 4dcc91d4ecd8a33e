"""Reading a command line, and classifiers as its words.

Flags match as whole words, so Weka's `-doNot...` is never `-d`.
"""

import shlex
from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from clcentroid.core import registry
from clcentroid.core.classifier import Classifier
from clcentroid.core.composite import Wrapped, as_classifier, is_estimator
from clcentroid.core.options import AttributeOption, KeyOption, Option, declared_options
from clcentroid.errors import ClcentroidError, quoted, require, suggestion


@dataclass(frozen=True)
class Flag:
    """A flag of a command or of a classifier. Without `value` it is a switch."""

    spellings: str  # separated by spaces, Weka's first
    value: str | None
    help: str
    convert: Callable[[str], Any] = str
    takes_many: bool = False  # every word up to the next flag; the flag may be repeated

    @property
    def name(self) -> str:
        return self.spellings.split()[0]


class Arguments(dict[Flag, Any]):
    """The value of each flag that is given. Subscripting makes a flag a required one."""

    def __init__(self) -> None:
        self.names: list[str] = []  # words that are not flags
        self.classifier_words: list[str] = []  # the classifier's flags, as typed
        self.base_words: list[str] | None = None  # what follows --

    def __missing__(self, flag: Flag) -> Any:
        raise ClcentroidError(f"missing {flag.name} {flag.value}: {flag.help}")

    def among(self, *flags: Flag) -> list[Flag]:
        return [flag for flag in flags if flag in self]

    def refuse_together(self, flag: Flag, *others: Flag) -> None:
        if flag in self and (clashes := self.among(*others)):
            raise ClcentroidError(f"{flag.name} cannot be used with {clashes[0].name}")

    def refuse_without(self, flags: Iterable[Flag], *needed: Flag) -> None:
        """Each of the `flags` needs one of the others."""
        if (given := self.among(*flags)) and not self.among(*needed):
            raise ClcentroidError(f"{given[0].name} needs {' or '.join(f.name for f in needed)}")


def parse(
    words: Sequence[str], flags: Iterable[Flag], owner: str, takes_classifier: bool = False
) -> Arguments:
    """With `takes_classifier`, the first name is one, and its flags are known from there on."""
    own = known = _by_spelling(flags)
    arguments = Arguments()
    left = deque(p for word in words for p in (word.split("=", 1) if word[:2] == "--" else [word]))
    while left:
        if flag := known.get(word := left.popleft()):
            texts = _take_values(arguments, flag, word, left)
            if flag is not own.get(word):
                arguments.classifier_words += [word, *texts]
        elif word == "--" and "--base" in known:
            arguments.classifier_words += [word, *left]
            arguments.base_words = list(left)
            break
        elif word.startswith("-"):
            raise _unknown_flag(word, owner, known)
        else:
            if takes_classifier and not arguments.names:
                known, owner = own | _by_spelling(flags_of(word)), f"{owner} {word}"
            arguments.names.append(word)
    return arguments


def _by_spelling(flags: Iterable[Flag]) -> dict[str, Flag]:
    return {spelling: flag for flag in flags for spelling in flag.spellings.split()}


def _take_values(arguments: Arguments, flag: Flag, word: str, left: deque[str]) -> list[str]:
    """Moves them from `left` to `arguments`, and returns them as typed."""
    if flag in arguments and not flag.takes_many:
        raise ClcentroidError(f"{word} is given twice")
    if flag.value and not left:
        raise ClcentroidError(f"{word} needs a value")
    texts = [left.popleft()] if flag.value else []
    while flag.takes_many and left and not left[0].startswith("-"):
        texts.append(left.popleft())
    try:
        value = flag.convert(texts[0]) if texts else True
    except ValueError:
        kind = "a whole number" if flag.convert is int else "a number"
        raise ClcentroidError(f"{word} needs {kind}, not {quoted(texts[0])}") from None
    arguments[flag] = arguments.get(flag, []) + texts if flag.takes_many else value
    return texts


def _unknown_flag(word: str, owner: str, known: Collection[str]) -> ClcentroidError:
    hint = suggestion(word, known) if len(word) > 2 else ""
    hint += "; a base's options go after --" if "--base" in known else ""
    return ClcentroidError(f"{owner} has no option {word}{hint or '; see --help'}")


def split(text: str) -> list[str]:
    """As a shell would, into at least one word."""
    try:
        return shlex.split(text) or [""]
    except ValueError as error:
        raise ClcentroidError(f"{quoted(text)}: {str(error).lower()}") from None


def classifier_from(given: Any) -> Classifier:
    """From a classifier, ours or scikit-learn's, or from text such as "j48 -C 0.1"."""
    if is_estimator(given):
        return as_classifier(given)
    if isinstance(given, Classifier):
        return given
    require(given, str, "a classifier, unless it is an object of one,")
    name, *words = split(given)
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
    arguments = parse(words, flags_of(name), name)
    if arguments.names:
        raise _unknown_flag(arguments.names[0], name, _by_spelling(flags_of(name)))
    return configured(name, arguments)


def configured(name: str, arguments: Arguments) -> Classifier:
    """The classifier `name`, with those of its options that `arguments` holds."""
    values: dict[str, Any] = {
        option.name: not option.default if option.is_switch else option.parse(arguments[flag])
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
