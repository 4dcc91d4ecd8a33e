"""What a trained classifier hands over to be saved."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats


@dataclass
class State:
    """JSON values, arrays of numbers, and trained classifiers, each by name.

    A classifier raises `version` when the meaning of its state changes, and goes on reading the
    older versions. A file may hold anything, so `_set_state` should take its arrays through the
    methods below, which raise ValueError for a wrong one.
    """

    values: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    children: dict[str, Any] = field(default_factory=dict)
    version: int = 1

    def numbers(self, name: str, *shape: int | None, gaps: bool = False) -> Floats:
        """An array of this shape, in which None is any length. With `gaps` it may hold NaN."""
        array = self._array(name, "f", shape)
        if np.isinf(array).any() or (not gaps and np.isnan(array).any()):
            raise ValueError(f"{name} is not finite")
        return array

    def indices(self, name: str, *shape: int | None, below: int, least: int = 0) -> NDArray[Any]:
        array = self._array(name, "i", shape)
        if ((array < least) | (array >= below)).any():
            raise ValueError(f"{name} is out of range")
        return array

    def positive(self, name: str) -> float:
        if not 0 < (value := float(self.values[name])) < math.inf:
            raise ValueError(f"{name} is not a positive number")
        return value

    def _array(self, name: str, kind: str, shape: tuple[int | None, ...]) -> NDArray[Any]:
        array = self.arrays[name]
        fits = array.ndim == len(shape) and all(
            wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
        )
        if array.dtype.kind != kind or not fits:
            raise ValueError(f"{name} has the wrong type or shape")
        return array
