"""A limit on the threads of NumPy's and SciPy's matrix products."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock, get_ident
from typing import Any

_lock = Lock()
_owed: dict[int, dict[Any, int]] = {}  # by thread and library: the count of threads to put back


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's threads spin on after each product, on the cores that a CPU driver's threads need.
    Threads may enter and leave in any order.

    Some libraries have a count for each thread. Others have one for all, so a later thread finds
    it limited already, and inherits the task of putting it back.
    """
    if (thread := get_ident()) in _owed:
        yield
        return
    try:
        with _lock:
            _owed[thread] = {library: library.get_num_threads() or 1 for library in _libraries()}
            for library in _libraries():
                library.set_num_threads(1)
        yield
    finally:
        with _lock:
            for library, count in _owed.pop(thread, {}).items():
                if heirs := [other for other in _owed.values() if other[library] == 1]:
                    heirs[0][library] = count
                else:
                    library.set_num_threads(count)


@cache
def _libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
