"""Keeping notices back during work on parts of a table, and on rows that are made up."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, get_args

Topic = Literal["leaks", "labels", "shifts"]

_silenced = ContextVar[tuple[Topic, ...]]("silenced", default=())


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
