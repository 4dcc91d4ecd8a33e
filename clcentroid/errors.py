"""How the library speaks to its user: one exception, and one logger for notices."""

import difflib
import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from types import UnionType
from typing import Literal, get_args
from weakref import WeakValueDictionary

log = logging.getLogger("clcentroid")

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")  # and those of direction

Topic = Literal["leaks", "labels", "shifts"]

_silenced = ContextVar[tuple[Topic, ...]]("silenced", default=())

_POINTED_OUT: WeakValueDictionary[tuple[int, str], object] = WeakValueDictionary()


class ClcentroidError(Exception):
    """A mistake that the user can correct. The message names the cause."""


class NoRoomOnDeviceError(ClcentroidError):
    """Found before the work, or reported by the driver. A caller may try again with less."""


def notice_handler() -> logging.Handler:
    """To standard error, and each notice once, although every fold or block of rows may raise it.

    Notices with the same `topic` count as one.
    """
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        record.printable = printable(record.getMessage())
        topic = getattr(record, "topic", record.getMessage())
        new = topic not in said
        said.add(topic)
        return new

    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("clcentroid: %(printable)s"))
    handler.addFilter(is_new)
    return handler


def located(source: str, line: int, cause: object) -> ClcentroidError:
    """An error at a line of a file."""
    return ClcentroidError(f"{source}, line {line}: {cause}")


def require(value: object, kind: type | UnionType, role: str) -> None:
    """Refuse an argument of the wrong type, before it fails obscurely further in."""
    if not isinstance(value, kind):
        kinds = get_args(kind) if isinstance(kind, UnionType) else (kind,)
        wanted = " or ".join(option.__name__ for option in kinds)
        raise ClcentroidError(f"{role} must be {wanted}, not {type(value).__name__}")


def printable(text: str, keep: str = "") -> str:
    """With line ends and other control characters spelled as in Python, except those to `keep`."""
    return _CONTROLS.sub(lambda one: one[0] if one[0] in keep else ascii(one[0])[1:-1], text)


def quoted(text: str, most: int = 60) -> str:
    """A user's text, safe to show within one line of a message."""
    return repr(text if len(text) <= most else text[:most] + "...")


def listed(names: Sequence[str], most: int = 8) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(quoted(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def suggestion(word: str, known: Iterable[str]) -> str:
    """' (did you mean ...?)' when `word` looks like a mistyped one of `known`, else ''."""
    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f" (did you mean {quoted(by_folded[nearest[0]])}?)" if nearest else ""


def require_choice(word: str, known: Collection[str], kind: str) -> None:
    """For the few names that are our own. The message has the nearest, or else all of them."""
    if word not in known:
        hint = suggestion(word, known) or f"; there are {', '.join(known)}"
        raise ClcentroidError(f"unknown {kind} {quoted(word)}{hint}")


def describe(error: BaseException) -> str:
    """One line about an exception from code that is not ours."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    first_line = next(iter(str(error).strip().splitlines()), "")
    if isinstance(error, ClcentroidError):
        return first_line
    return f"{type(error).__name__}: {first_line}" if first_line else type(error).__name__


class MissingExtraError(ClcentroidError, ImportError):
    """Also an ImportError, which is what code that probes for a module expects."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Goes around the imports of what an extra installs. `purpose` is such as "plotting"."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the extra {extra} ({describe(error)}); "
            f'in your clone of clcentroid, run: pip install ".[{extra}]"'
        ) from error


@contextmanager
def silenced(*topics: Topic) -> Iterator[None]:
    """These, or else all."""
    token = _silenced.set(_silenced.get() + (topics or get_args(Topic)))
    try:
        yield
    finally:
        _silenced.reset(token)


def is_silenced(topic: Topic) -> bool:
    return topic in _silenced.get()


def is_first_notice(attribute: object, topic: str = "") -> bool:
    """True once for this very object, which all parts of a table share."""
    is_first = (id(attribute), topic) not in _POINTED_OUT
    _POINTED_OUT[id(attribute), topic] = attribute
    return is_first
