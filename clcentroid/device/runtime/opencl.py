"""The one place that imports PyOpenCL."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from clcentroid.errors import ClcentroidError, describe

__all__ = ["cl", "environment", "is_out_of_memory"]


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


def is_out_of_memory(error: cl.Error) -> bool:
    """Any of OpenCL's three errors for that. PyOpenCL raises its MemoryError for only one."""
    return isinstance(error.args[0], cl._cl._ErrorRecord) and error.args[0].is_out_of_memory()
