"""Reading a command line. Flags match as whole words, so Weka's `-doNot...` is never `-d`."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from clcentroid.errors import ClcentroidError, quoted, suggestion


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


@dataclass
class Arguments:
    values: dict[Flag, Any] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)  # words that are not flags
    classifier_words: list[str] = field(default_factory=list)  # the classifier's flags, as typed
    base_words: list[str] | None = None  # what follows --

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
    words: Sequence[str],
    flags: Iterable[Flag],
    owner: str,
    flags_of: Callable[[str], Iterable[Flag]] | None = None,
) -> Arguments:
    """With `flags_of`, the first name is a classifier, and its flags are known from there on."""
    own = known = _by_spelling(flags)
    arguments = Arguments()
    left = deque(p for word in words for p in (word.split("=", 1) if word[:2] == "--" else [word]))
    while left:
        word = left.popleft()
        if flag := known.get(word):
            if flag in arguments and not flag.takes_many:
                raise ClcentroidError(f"{word} is given twice")
            texts = _take_values(flag, word, left)
            if flag is not own.get(word):
                arguments.classifier_words += [word, *texts]
            if flag.takes_many:
                arguments.values.setdefault(flag, []).extend(texts)
            else:
                arguments.values[flag] = _converted(flag, word, *texts) if texts else True
        elif word == "--" and "--base" in known:
            arguments.classifier_words += [word, *left]
            arguments.base_words = list(left)
            break
        elif word.startswith("-"):
            raise unknown_flag(word, owner, known)
        else:
            if flags_of and not arguments.names:
                known, owner = own | _by_spelling(flags_of(word)), f"{owner} {word}"
            arguments.names.append(word)
    return arguments


def unknown_flag(word: str, owner: str, known: Collection[str]) -> ClcentroidError:
    hint = suggestion(word, known) if len(word) > 2 else ""
    if "--base" in known:
        hint += "; a base's options go after --"
    return ClcentroidError(f"{owner} has no option {word}{hint or '; see --help'}")


def _by_spelling(flags: Iterable[Flag]) -> dict[str, Flag]:
    return {spelling: flag for flag in flags for spelling in flag.spellings.split()}


def _take_values(flag: Flag, word: str, left: deque[str]) -> list[str]:
    if flag.value and not left:
        raise ClcentroidError(f"{word} needs a value")
    texts = [left.popleft()] if flag.value else []
    while flag.takes_many and left and not left[0].startswith("-"):
        texts.append(left.popleft())
    return texts


def _converted(flag: Flag, word: str, text: str) -> Any:
    try:
        return flag.convert(text)
    except ValueError:
        kind = "a whole number" if flag.convert is int else "a number"
        raise ClcentroidError(f"{word} needs {kind}, not {quoted(text)}") from None
