"""Weka's measures of predicted numbers. Every count is a sum of row weights."""

import math
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, ratio


class NumericPredictions(NamedTuple):
    """One entry per tested row. NaN is an unknown class, or no answer."""

    rows: Ints  # positions in the data that was given
    actual: Floats
    predicted: Floats
    weights: Floats
    priors: Floats  # the mean of the training rows; NaN without training data

    @property
    def distributions(self) -> Floats:
        return self.predicted[:, None]


class NumericScores:
    def __init__(self, predictions: NumericPredictions) -> None:
        is_known = ~np.isnan(predictions.actual)
        is_answered = is_known & ~np.isnan(predictions.predicted)
        self.num_instances = float(predictions.weights[is_known].sum())
        self.missing_class = float(predictions.weights[~is_known].sum())
        self.unclassified = float(predictions.weights[is_known & ~is_answered].sum())
        self.has_prior = not np.isnan(predictions.priors).any()

        counts = is_answered & (predictions.weights > 0)
        _, actual, predicted, weights, priors = NumericPredictions._make(
            a[counts] for a in predictions
        )
        self.correlation_coefficient = _correlation(actual, predicted, weights)
        absolute, squared = _errors(predicted - actual, weights)
        self.mean_absolute_error, self.root_mean_squared_error = absolute, squared
        self.error_rate = squared  # as in Weka
        prior_absolute, prior_squared = _errors(priors - actual, weights)
        # Weka spreads the prior's errors over unclassified rows too.
        answered = float(ratio(weights.sum(), self.num_instances))
        prior_absolute *= answered
        prior_squared *= math.sqrt(answered)
        with np.errstate(divide="ignore", invalid="ignore"):
            self.relative_absolute_error = float(np.divide(100 * absolute, prior_absolute))
            self.root_relative_squared_error = float(np.divide(100 * squared, prior_squared))

    def percent(self, weight: float) -> float:
        return float(ratio(100 * weight, self.num_instances))


def weighted_mean(values: Floats, weights: Floats) -> float:
    """NaN without any weight. Measured from the first value, so a constant's mean is exact."""
    if not weights.any():
        return math.nan
    return float(values[0] + np.average(values - values[0], weights=weights))


def _errors(differences: Floats, weights: Floats) -> tuple[float, float]:
    """The mean absolute and the root mean squared error."""
    sizes = np.abs(differences) / (unit := _unit(differences))
    absolute, squared = (ratio(sizes**power @ weights, weights.sum()) for power in (1, 2))
    return unit * float(absolute), unit * math.sqrt(squared)


def _unit(values: Floats) -> float:
    """A power of two by which to divide, exactly, so that squares neither overflow nor vanish."""
    return math.ldexp(0.5, math.frexp(np.abs(values).max(initial=0))[1])


def _correlation(these: Floats, those: Floats, weights: Floats) -> float:
    """Pearson's; as in Weka, 0 if either side is constant."""
    if not len(weights):
        return math.nan
    these, those = (values - weighted_mean(values, weights) for values in (these, those))
    these, those = these / _unit(these), those / _unit(those)
    spread = math.sqrt(these**2 @ weights) * math.sqrt(those**2 @ weights)
    return float(np.clip(these * those @ weights / spread, -1, 1)) if spread else 0.0
