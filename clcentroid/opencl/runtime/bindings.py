"""The one place that imports PyOpenCL."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from clcentroid.errors import ClcentroidError, describe

__all__ = ["cl", "environment", "is_out_of_memory", "launch_error"]


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    """Set variables that a library reads as it starts, and then put back what was there."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


try:
    # PyOpenCL's own caches fail when they are damaged or read-only, and drivers keep theirs.
    with environment(PYOPENCL_NO_CACHE=os.environ.get("PYOPENCL_NO_CACHE", "1")):
        import pyopencl as cl
except (ImportError, OSError) as _error:
    raise ClcentroidError(f"training needs pyopencl: {describe(_error)}") from _error


_LACK_OF_MEMORY = {
    cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE,
    cl.status_code.OUT_OF_RESOURCES,
    cl.status_code.OUT_OF_HOST_MEMORY,
    cl.status_code.INVALID_BUFFER_SIZE,
    # From a wait or a read, where a driver allocates only once the queue comes to a command.
    cl.status_code.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
}


def is_out_of_memory(error: cl.Error) -> bool:
    """PyOpenCL raises its MemoryError for only one of the ways to say so."""
    codes = {getattr(record, "code", int)() for record in error.args}
    return isinstance(error, cl.MemoryError) or not codes.isdisjoint(_LACK_OF_MEMORY)


def launch_error(status: int) -> cl.Error:
    """For the status of a command that failed after it was queued."""
    return cl.RuntimeError(cl._cl._ErrorRecord(msg="", code=status, routine="a kernel"))
