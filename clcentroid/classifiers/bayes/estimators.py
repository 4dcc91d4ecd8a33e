"""One attribute's likelihood under each class."""

import sys
from dataclasses import dataclass

import numpy as np

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.data.columns.attribute import Column

Shape = tuple[int, int]  # labels, classes

_LEAST_LIKELIHOOD = 1e-75
_DEFAULT_PRECISION = 0.01  # of an attribute with one value


@dataclass(frozen=True)
class Counts:
    """Laplace counts of labels, or of the intervals between `cuts`."""

    counts: Floats  # labels × classes, each begun at 1
    cuts: Floats

    @staticmethod
    def fit(codes: Ints, classes: Ints, weights: Floats, shape: Shape, cuts: Floats) -> "Counts":
        counts = sum_by(codes * shape[1] + classes, weights, shape[0] * shape[1])
        return Counts(counts.reshape(shape) + 1, cuts)

    def log_likelihoods(self, column: Column, classes: Ints) -> tuple[Floats, Ints]:
        """A table with a column for each of `classes`, and each row's place in it, or -1."""
        if column.dtype.kind == "f":
            column = np.where(np.isnan(column), -1, np.searchsorted(self.cuts, column))
        counts = self.counts[:, classes]
        return np.log(counts / counts.sum(axis=0)), column


@dataclass(frozen=True)
class Normal:
    """A normal distribution over values rounded to a precision: the mean gap between them."""

    means: Floats
    deviations: Floats  # at least a sixth of the precision
    precision: Floats  # one number

    @staticmethod
    def fit(values: Floats, classes: Ints, weights: Floats, class_count: int) -> "Normal":
        # Added one by one: the last bit decides where a value halfway between two steps goes.
        half_gaps = np.diff(np.unique(values) / 2)
        mean_gap = float(half_gaps.cumsum()[-1]) / len(half_gaps) * 2 if len(half_gaps) else 0
        precision = min(mean_gap, sys.float_info.max) or _DEFAULT_PRECISION
        steps = np.rint(values / precision)
        sizes = np.maximum(sum_by(classes, weights, class_count), sys.float_info.min)
        means = sum_by(classes, weights * steps, class_count) / sizes
        variances = sum_by(classes, weights * (steps - means[classes]) ** 2, class_count) / sizes
        deviations = np.maximum(np.sqrt(variances), 1 / 6)
        return Normal(means * precision, deviations * precision, np.array([precision]))

    def log_likelihoods(
        self, column: Column, classes: Ints, exact_tails: bool
    ) -> tuple[Floats, Ints]:
        from scipy.special import ndtr

        with np.errstate(over="ignore"):
            steps = np.rint(column / self.precision).clip(-1e100, 1e100)
        known = ~np.isnan(steps)
        steps, places = steps[known], np.full(len(column), -1)
        if len(steps) and np.ptp(steps) < len(steps):  # the whole range is cheaper than sorting
            places[known] = steps - steps.min()
            steps = steps.min() + np.arange(places.max() + 1)
        else:
            steps, places[known] = np.unique(steps, return_inverse=True)
        offsets = steps[:, None] - self.means[classes] / self.precision
        spreads = self.deviations[classes] / self.precision
        if exact_tails:
            return -0.5 * (offsets / spreads) ** 2 - np.log(spreads), places
        # Like Weka's, this difference vanishes far above the mean, where the floor takes over.
        shares = ndtr((offsets + 0.5) / spreads) - ndtr((offsets - 0.5) / spreads)
        return np.log(np.maximum(shares, _LEAST_LIKELIHOOD)), places


Estimator = Counts | Normal
