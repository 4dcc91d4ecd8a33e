"""Links, which turn scores into probabilities or a number. Scores have a column for each row.

A class's probability is in proportion to its `odds`, given the row's `top` score. The exports call
`odds`, `numbers` and `rounded` on stand-ins for arrays, so those use only NumPy's ufuncs.
"""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from clcentroid.arrays import Floats, Ints

_TEMPERATURE_ROWS = 20_000
_LOG_TEMPERATURES = (-30.0, 10.0)


@dataclass(frozen=True)
class Shares:
    """The probabilities are in proportion to the scores."""

    def odds(self, scores: Any, top: Any) -> Any:
        return scores

    def probabilities(self, scores: Floats) -> Floats:
        totals = scores.sum(axis=0)
        shares: Floats = (scores / np.where(totals, totals, 1)).T
        return shares


@dataclass(frozen=True)
class Softmax:
    """The probabilities are in proportion to exp(score)."""

    def odds(self, scores: Any, top: Any) -> Any:
        return np.exp(scores - top)

    def probabilities(self, scores: Floats) -> Floats:
        return probabilities((scores.max(axis=0) - scores).T, 1)


@dataclass(frozen=True)
class Power:
    """For negative scores: with s = (-score) ** power, or log(-score) for a power of 0, the
    probabilities are in proportion to exp(-(s - the least s) ** bend / temperature).
    """

    power: float
    bend: float
    temperature: float

    def odds(self, scores: Any, top: Any) -> Any:
        return np.exp(self._gaps(scores, top) / -self.temperature)

    def probabilities(self, scores: Floats) -> Floats:
        return probabilities(self._gaps(scores, scores.max(axis=0)).T, self.temperature)

    def _gaps(self, scores: Any, top: Any) -> Any:
        size, least = (
            np.power(-s, self.power) if self.power else np.log(-s) for s in (scores, top)
        )
        return abs(size - least) ** self.bend


@dataclass(frozen=True)
class Number:
    """offset + unit * v, where v is the only score, or the second less the first."""

    offset: float = 0.0
    unit: float = 1.0
    is_logarithmic: bool = False  # if so, exp(min(v, LARGEST_LOGARITHM)) takes the place of v
    resolution: float = 0.0  # unless 0, the scores are first rounded to multiples of it
    least: float = -inf  # a lower number is raised to it
    exposure: int | None = None  # an attribute, by which that number, a rate, is then multiplied

    LARGEST_LOGARITHM = 30

    def numbers(self, scores: Any) -> Floats:
        """Per unit of exposure, of scores that have been rounded, if they are to be."""
        values = scores[1] - scores[0] if len(scores) > 1 else scores[0]
        if self.is_logarithmic:
            values = np.exp(np.minimum(values, self.LARGEST_LOGARITHM))
        numbers: Floats = self.offset + self.unit * values
        return np.maximum(numbers, self.least) if self.least > -inf else numbers


Link = Shares | Softmax | Power | Number


def rounded(scores: Floats, resolution: float) -> Floats:
    return np.rint(scores / resolution) * resolution if resolution else scores


def probabilities(gaps: Floats, temperature: float) -> Floats:
    """A softmax of how far each class lies behind the best. The first gap of 0 is always first."""
    # The cap keeps a gap that is tiny beside the temperature from rounding to a tie.
    odds = np.where(gaps > 0, np.minimum(np.exp(-gaps / temperature), 1 - 1e-12), 1)
    shares: Floats = odds / odds.sum(axis=1, keepdims=True)
    return shares


def fit_temperature(gaps: Floats, classes: Ints, weights: Floats) -> float:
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
    return float(f"{np.exp(best.x):.3g}")  # further digits would differ between machines
