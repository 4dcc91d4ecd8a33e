"""BLAS's threads spin on after each product, on the cores that a CPU driver's threads need."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from threading import Lock, get_ident
from typing import Any


@dataclass(eq=False)
class _Limit:
    """On one library. Whoever leaves it last puts the library's own count of threads back."""

    library: Any
    original: int
    holders: list[int]  # threads, each as often as it has entered


_limits: list[_Limit] = []
_lock = Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Threads may enter and leave in any order."""
    held: list[_Limit] = []
    try:
        with _lock:
            held.extend(filter(None, map(_hold, _libraries())))
        yield
    finally:
        with _lock:
            for limit in held:
                limit.holders.remove(get_ident())
                if not limit.holders:
                    _limits.remove(limit)
                    limit.library.set_num_threads(limit.original)


def _hold(library: Any) -> _Limit | None:
    """Some libraries have a count for each thread. Others have one, and its limit is shared."""
    if (count := library.get_num_threads() or 1) > 1:
        _limits.append(limit := _Limit(library, count, [get_ident()]))
        library.set_num_threads(1)
        return limit
    active = [limit for limit in _limits if limit.library is library]
    if not active:
        return None
    limit = next((one for one in active if get_ident() in one.holders), active[-1])
    limit.holders.append(get_ident())
    return limit


@cache
def _libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
