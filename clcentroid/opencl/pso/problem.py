"""What a caller asks of the swarms, and what comes back. Plain arrays; no OpenCL."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Ints


@dataclass(frozen=True)
class SwarmSettings:
    particles: int
    iterations: int
    ring: bool  # otherwise every particle follows the best of the whole swarm
    inertia: float  # this and the other floats are the kernels' struct Parameters, in its order
    cognitive: float
    social: float
    velocity_min: float
    velocity_max: float
    position_min: float
    position_max: float
    shortcuts: bool = True  # merge identical rows and drop hopeless particles; changes no result


class RowSet(NamedTuple):
    """Training rows of two or more classes, numbered from 0 without gaps."""

    points: NDArray[np.float32]  # rows × attributes
    classes: Ints
    weights: NDArray[np.float64]

    def where(self, rows: Ints) -> "RowSet":
        return RowSet(self.points[rows], self.classes[rows], self.weights[rows])


class Search(NamedTuple):
    """One run of one swarm."""

    row_set: int
    classes: Ints  # of each centroid: sorted, and every class at least once
    start: NDArray[np.float32]  # centroids × attributes, in every particle; NaN for random
    seed: int  # 64 bits


class SearchResult(NamedTuple):
    centroids: NDArray[np.float32]
    error_weight: float  # of the rows that these centroids get wrong or tie on
