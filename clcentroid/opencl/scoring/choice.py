"""Whether a batch of predictions goes to a device. Deciding against one does not start OpenCL."""

import os
import subprocess
import sys
import threading
from functools import cache
from typing import TYPE_CHECKING

from clcentroid.errors import ClcentroidError, log

if TYPE_CHECKING:
    from clcentroid.opencl.runtime.context import Context

LEAST_ROWS = 256  # a smaller batch is not offered to a device
# NumPy takes longer over so many multiply-adds than starting OpenCL and compiling take.
_STARTING_PRODUCTS = 5 * 10**9
_LISTING = "from clcentroid.opencl.runtime.discovery import inventory; inventory()"
_LISTING_SECONDS = 20

_lock = threading.Lock()
_products = 0  # of this process's batches so far
_contexts: dict[str | int | None, "Context | None"] = {}  # by what was wanted; None if it failed
_is_forked = False  # after OpenCL started, which the child then cannot use


def context_for(wanted: str | int | None, products: int, is_repeated: bool) -> "Context | None":
    """A device, once the batches have been worth starting one. In a process that has trained,
    that costs so little that a model which is asked again and again is reason enough.
    """
    global _products
    if _is_forked:
        return None
    with _lock:
        _products += products
        is_worthwhile = _products >= _STARTING_PRODUCTS or (is_repeated and _has_started())
        if is_worthwhile and wanted not in _contexts:
            try:
                _contexts[wanted] = _opened(wanted)
            except ClcentroidError as error:
                give_up(wanted, error)
        return _contexts.get(wanted)


def give_up(wanted: str | int | None, error: ClcentroidError) -> None:
    """Leave the rest to NumPy. Only those who named a device are told."""
    _contexts[wanted] = None
    named = os.environ.get("CLCENTROID_DEVICE") if wanted is None else wanted
    if named not in (None, "", "auto"):
        log.warning("predicting without a device: %s", error)


def _opened(wanted: str | int | None) -> "Context | None":
    if not (_has_started() or _drivers_load()):
        raise ClcentroidError("OpenCL does not start; `clcentroid devices` says more")
    from clcentroid.opencl.runtime.selection import open_for_scoring

    return open_for_scoring(wanted)


def _has_started() -> bool:
    return "clcentroid.opencl.runtime.selection" in sys.modules


@cache
def _drivers_load() -> bool:
    """Asks a child process, because a driver can abort or hang as it loads."""
    try:
        subprocess.run(
            [sys.executable, "-P", "-c", _LISTING],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_LISTING_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return False
    return True


def _after_fork() -> None:
    global _is_forked
    _is_forked = _is_forked or _lock.locked() or "pyopencl" in sys.modules


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
