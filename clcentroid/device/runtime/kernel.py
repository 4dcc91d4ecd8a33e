"""A built kernel, called with plain Python arguments."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clcentroid.device.runtime.opencl import cl


class Kernel:
    """Every whole number is a uint, and a NumPy record is a struct."""

    def __init__(self, handle: cl.Kernel, group: int) -> None:
        self.name: str = handle.function_name
        self._handle, self._group, self._is_typed = handle, group, False

    def enqueue(self, queue: cl.CommandQueue, items: int, arguments: Sequence[Any]) -> cl.Event:
        if not self._is_typed:  # PyOpenCL takes 30 microseconds to guess the type of a scalar
            self._handle.set_scalar_arg_dtypes([_scalar_type(value) for value in arguments])
            self._is_typed = True
        size = -(-items // self._group) * self._group
        return self._handle(queue, (size,), (self._group,), *arguments)


def _scalar_type(value: Any) -> Any:
    return np.uint32 if isinstance(value, int | np.integer) else getattr(value, "dtype", None)
