"""What a caller asks of the swarms, and what comes back. Plain arrays; no OpenCL."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats, Ints


@dataclass(frozen=True)
class SwarmSettings:
    particles: int
    iterations: int
    ring: bool  # otherwise every particle follows the best of the whole swarm
    inertia: float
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


class Search(NamedTuple):
    """One run of one swarm."""

    row_set: int
    classes: NDArray[np.intp]  # of each centroid: sorted, and every class at least once
    start: NDArray[np.float32]  # centroids × attributes, in every particle; NaN for random
    seed: int  # 64 bits


class Layout(NamedTuple):
    """Centroids, and the linear map under which their distances are measured."""

    centroids: NDArray[np.float32]  # centroids × inputs, before the map
    classes: Ints  # of each centroid: sorted, and every class at least once
    mix: NDArray[np.float32]  # inputs × mapped coordinates
    scales: NDArray[np.float32]  # inputs × 2: a factor for each row of `mix`, and its logarithm

    @property
    def map(self) -> NDArray[np.float32]:
        return self.mix * self.scales[:, :1]


class Descent(NamedTuple):
    """One run of gradient steps."""

    order: Ints  # steps × batch: the rows of each step; the batch is a multiple of 16
    noise: Floats  # standard deviation of what is added to each input
    rates: tuple[float, float, float]  # first step sizes for centroids, mix and scales
    shrinkage: tuple[float, float]  # per row, of the mix to `first_mix` and of the scales to 1
    first_mix: NDArray[np.float32]
    seed: int


class SearchResult(NamedTuple):
    centroids: NDArray[np.float32]
    error_weight: float  # of the rows that these centroids get wrong or tie on
