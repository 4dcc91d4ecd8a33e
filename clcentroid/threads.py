"""How many cores a call may use, and work on them. pyarrow and NumPy release the interpreter."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_AHEAD = 8  # items in hand
_LEAST_CELLS = 12_000  # with fewer in each array, threads would mostly wait for the interpreter

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


def core_count() -> int:
    """Those that this process may run on."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def cores_for(jobs: int) -> int:
    """As in joblib, -1 is every core, and -2 all but one."""
    return min(jobs, core_count()) if jobs > 0 else max(core_count() + 1 + jobs, 1)


def thread_count() -> int:
    """The limit of the enclosing `limited`, or else OMP_NUM_THREADS, as in joblib's workers."""
    given = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return _limit.get() or cores_for(int(given) if given.isdecimal() and int(given) else -1)


@contextmanager
def limited(jobs: int | None) -> Iterator[None]:
    token = _limit.set(_limit.get() if jobs is None else cores_for(jobs))
    try:
        yield
    finally:
        _limit.reset(token)


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], most: int = _MOST_AHEAD
) -> Iterator[Result]:
    """Like `map`, with a few items in hand at once. Errors come in the order of the items."""
    return _in_threads(function, items, most)  # which the benchmark `phases` replaces


def _in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], most: int
) -> Iterator[Result]:
    if (threads := min(thread_count(), most)) < 2:
        yield from map(function, items)
        return

    def alone(item: Item) -> Result:
        with limited(1):
            return function(item)

    with ThreadPoolExecutor(threads) as pool:
        try:
            submitted = (pool.submit(copy_context().run, alone, item) for item in items)
            pending: deque[Future[Result]] = deque(islice(submitted, threads + 1))
            while pending:
                result = pending.popleft().result()
                pending.extend(islice(submitted, 1))
                yield result
        finally:
            pool.shutdown(cancel_futures=True)


def threads_for(count: int, cells: int) -> int:
    """For so many calls, each on arrays of so many cells. Only some are at work at once, so that
    their arrays take little memory beside the whole that they are parts of.
    """
    return min(count, 4 + count // 4, cells // _LEAST_CELLS + 1)


def side_by_side(
    function: Callable[[Item], Result], items: Sequence[Item], cells: int
) -> Iterator[Result]:
    return map_ahead(function, items, threads_for(len(items), cells))
