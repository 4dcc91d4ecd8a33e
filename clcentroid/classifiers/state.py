"""What a trained classifier hands over to be saved."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

if TYPE_CHECKING:
    from clcentroid.classifiers.base import Classifier


@dataclass
class State:
    """JSON values, arrays of numbers, and trained classifiers, each by name.

    A classifier raises `version` when the meaning of its state changes, and goes on reading the
    older versions.
    """

    values: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    children: dict[str, Classifier] = field(default_factory=dict)
    version: int = 1
