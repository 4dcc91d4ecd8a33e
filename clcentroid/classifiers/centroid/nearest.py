"""Prediction by nearest centroid, on the host. This defines what a model means."""

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats, Ints

_BLOCK_CELLS = 1 << 17
_TEMPERATURE_ROWS = 20_000
_LOG_TEMPERATURES = (-30.0, 10.0)


def class_gaps(points: Floats, centroids: Floats, classes: Ints) -> NDArray[np.float64]:
    """Rows × classes: how much further, in squared distance, each class's nearest centroid is
    than the nearest of all. `classes` is sorted and numbered from 0 without gaps.
    """
    from scipy.spatial.distance import cdist

    starts = np.flatnonzero(np.diff(classes, prepend=-1))
    gaps = np.empty((len(points), len(starts)))
    step = max(_BLOCK_CELLS // len(centroids), 1)
    for first in range(0, len(points), step):
        distances = cdist(points[first : first + step], centroids, "sqeuclidean")
        nearest = np.minimum.reduceat(distances, starts, axis=1)
        gaps[first : first + step] = nearest - nearest.min(axis=1, keepdims=True)
    return gaps


def probabilities(gaps: NDArray[np.float64], temperature: float) -> NDArray[np.float64]:
    """A softmax whose first largest entry is always the class of the first nearest centroid."""
    # The cap keeps a gap that is tiny beside the temperature from rounding to a tie.
    odds = np.where(gaps > 0, np.minimum(np.exp(-gaps / temperature), 1 - 1e-12), 1)
    shares: NDArray[np.float64] = odds / odds.sum(axis=1, keepdims=True)
    return shares


def fit_temperature(
    gaps: NDArray[np.float64], classes: Ints, weights: NDArray[np.float64]
) -> float:
    """The temperature of least log loss.

    The targets are smoothed by one row's worth, or separable data would drive it to zero.
    """
    from scipy.optimize import minimize_scalar

    sample = slice(None, None, -(-len(gaps) // _TEMPERATURE_ROWS))
    gaps, classes, shares = gaps[sample], classes[sample], weights[sample] / weights[sample].sum()
    doubt = 1 / (len(gaps) + 1)
    targets = (1 - doubt) * gaps[np.arange(len(gaps)), classes] + doubt * gaps.mean(axis=1)
    target_gap = (shares * targets).sum()

    def loss(log_temperature: float) -> float:
        sharpness = np.exp(-log_temperature)
        spread = np.log(np.exp(-sharpness * gaps).sum(axis=1))
        return float(sharpness * target_gap + (shares * spread).sum())

    # The loss is convex in the sharpness, but flat at high temperatures: bracket it first.
    grid = np.arange(*_LOG_TEMPERATURES, 4.0)
    near = grid[np.argmin(list(map(loss, grid)))]
    best = minimize_scalar(loss, bounds=(near - 4, near + 4), options={"xatol": 1e-3})
    return float(f"{np.exp(best.x):.3g}")  # further digits would differ between machines
