"""Reading a command line. Flags match as whole words, so Weka's `-doNot...` is never `-d`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from clcentroid.classifiers.contract.flags import (
    options_by_flag,
    split_equals,
    take_value,
    unknown_flag,
)
from clcentroid.classifiers.contract.options import Option
from clcentroid.errors import ClcentroidError, quoted


@dataclass(frozen=True)
class Flag:
    """One of a command's own flags. Without `value` it is a switch."""

    spellings: str  # separated by spaces, Weka's first
    value: str | None
    help: str
    convert: Callable[[str], Any] = str
    takes_many: bool = False  # every word up to the next flag; the flag may be repeated

    @property
    def name(self) -> str:
        return self.spellings.split()[0]


@dataclass
class Arguments:
    values: dict[Flag, Any] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)  # words that are not flags
    classifier_words: list[str] = field(default_factory=list)  # the flags left for a classifier

    def __contains__(self, flag: Flag) -> bool:
        return flag in self.values

    def get(self, flag: Flag, default: Any = None) -> Any:
        return self.values.get(flag, default)

    def refuse_together(self, flag: Flag, *others: Flag) -> None:
        if flag in self and (clashes := [other for other in others if other in self]):
            raise ClcentroidError(f"{flag.name} cannot be used with {clashes[0].name}")

    def required(self, flag: Flag) -> Any:
        if flag not in self:
            raise ClcentroidError(f"missing {flag.name} {flag.value}: {flag.help}")
        return self.values[flag]


def parse(
    words: Sequence[str], flags: Iterable[Flag], owner: str, takes_classifier: bool = False
) -> Arguments:
    by_spelling = {spelling: flag for flag in flags for spelling in flag.spellings.split()}
    options: dict[str, Option[Any]] = {}
    arguments, left = Arguments(), split_equals(words)
    while left:
        word = left.popleft()
        if (flag := by_spelling.get(word)) and flag.takes_many:
            values = arguments.values.setdefault(flag, [])
            values.append(take_value(word, left))
            while left and not left[0].startswith("-"):
                values.append(left.popleft())
        elif flag:
            if flag in arguments:
                raise ClcentroidError(f"{word} is given twice")
            arguments.values[flag] = (
                _converted(flag, word, take_value(word, left)) if flag.value else True
            )
        elif word in options:
            arguments.classifier_words += (
                [word] if options[word].is_switch else [word, take_value(word, left)]
            )
        elif word == "--" and "--base" in options:
            arguments.classifier_words += [word, *left]
            break
        elif word.startswith("-"):
            raise unknown_flag(
                word,
                " ".join([owner, *arguments.names[:1]]) if options else owner,
                [*by_spelling, *options],
            )
        else:
            arguments.names.append(word)
            if takes_classifier and not options:
                options = options_by_flag(word)
    return arguments


def _converted(flag: Flag, word: str, text: str) -> Any:
    try:
        return flag.convert(text)
    except ValueError:
        kind = "a whole number" if flag.convert is int else "a number"
        raise ClcentroidError(f"{word} needs {kind}, not {quoted(text)}") from None
