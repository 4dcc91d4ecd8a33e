"""Probabilities from gaps: how far each class's score lies behind the best class's."""

from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints

_TEMPERATURE_ROWS = 20_000
_LOG_TEMPERATURES = (-30.0, 10.0)


class Temperature(NamedTuple):
    value: float
    loss: float


def probabilities(gaps: Floats, temperature: float) -> Floats:
    """A softmax whose first largest entry is always that of the first gap of 0."""
    # The cap keeps a gap that is tiny beside the temperature from rounding to a tie.
    odds = np.where(gaps > 0, np.minimum(np.exp(-gaps / temperature), 1 - 1e-12), 1)
    shares: Floats = odds / odds.sum(axis=1, keepdims=True)
    return shares


def fit_temperature(gaps: Floats, classes: Ints, weights: Floats) -> Temperature:
    """The temperature of least log loss.

    The targets are smoothed by one row's worth, or separable data would drive it to zero.
    """
    from scipy.optimize import minimize_scalar

    sample = slice(None, None, -(-len(gaps) // _TEMPERATURE_ROWS))
    gaps, classes, shares = gaps[sample], classes[sample], weights[sample] / weights[sample].sum()
    smoothing = 1 / (len(gaps) + 1)
    targets = (1 - smoothing) * gaps[np.arange(len(gaps)), classes] + smoothing * gaps.mean(axis=1)
    target_gap = (shares * targets).sum()

    def loss(log_temperature: float) -> float:
        inverse = np.exp(-log_temperature)
        log_sums = np.log(np.exp(-inverse * gaps).sum(axis=1))
        return float(inverse * target_gap + (shares * log_sums).sum())

    # The loss is convex in 1 / temperature, but flat at high temperatures: bracket it first.
    grid = np.arange(*_LOG_TEMPERATURES, 4.0)
    near = grid[np.argmin(list(map(loss, grid)))]
    best = minimize_scalar(loss, bounds=(near - 4, near + 4), options={"xatol": 1e-3})
    # Further digits would differ between machines.
    return Temperature(float(f"{np.exp(best.x):.3g}"), round(float(best.fun), 6))
