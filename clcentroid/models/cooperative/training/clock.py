"""Keeping to the time limit: steps that can stop do so, and the others are given less to do."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


class Clock:
    """A `limit` of 0 seconds is none. Unless `was_cut_short`, the limit has changed nothing."""

    def __init__(self, limit: float = 0) -> None:
        self._limit, self._started = limit, time.monotonic()
        self.was_cut_short = False

    def is_late(self, share: float) -> bool:
        """Whether this share of the limit has passed. The caller must then leave something out."""
        is_late = bool(self._limit) and time.monotonic() - self._started > share * self._limit
        self.was_cut_short |= is_late
        return is_late

    def until_late(self, items: Iterable[Item], share: float, least: int) -> Iterator[Item]:
        for number, item in enumerate(items):
            if number >= least and self.is_late(share):
                return
            yield item

    def affordable(self, wanted: int, per_second: float, least: int) -> int:
        """As many of the `wanted` as the time left allows."""
        if not self._limit or wanted <= least:
            return wanted
        left = self._limit - (time.monotonic() - self._started)
        count = int(min(max(per_second * left, least), wanted))
        self.was_cut_short |= count < wanted
        return count
