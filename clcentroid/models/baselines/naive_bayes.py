"""The classifier `naive-bayes`, as Weka's is observed to behave."""

import math
import sys
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from clcentroid.arrays import Floats, Ints, sum_by, total_entropy
from clcentroid.core.capabilities import Capabilities
from clcentroid.core.classifier import Classifier
from clcentroid.core.options import Option
from clcentroid.data.columns.attribute import Column, is_missing
from clcentroid.data.table.instances import Instances
from clcentroid.display import aligned_table
from clcentroid.scoring.state import State

_LEAST_LIKELIHOOD = 1e-75
_DEFAULT_PRECISION = 0.01  # of an attribute with one value
_ROWS_AT_ONCE = 1 << 14


def cut_points(values: Floats, classes: Ints, weights: Floats) -> Floats:
    """Ascending cuts for values that are all known."""
    distinct, places, rows = np.unique(values, return_inverse=True, return_counts=True)
    width = int(classes.max(initial=0)) + 1
    table = sum_by(places * width + classes, weights, len(distinct) * width).reshape(-1, width)
    cuts, waiting = [], [(0, len(distinct))]
    while waiting:
        start, end = waiting.pop()
        if end - start > 1 and (size := _best_left_size(table[start:end], rows[start:end].sum())):
            cuts.append(distinct[start + size - 1] / 2 + distinct[start + size] / 2)
            waiting += [(start, start + size), (start + size, end)]
    return np.sort(cuts)


def _best_left_size(table: Floats, rows: int) -> int:
    """How many of these values go left of the best cut; 0 if no cut is worth describing."""
    sums = table.cumsum(axis=0)
    left, right = sums[:-1], sums[-1] - sums[:-1]
    best = int((total_entropy(left) + total_entropy(right)).argmin())
    parts = np.array([sums[-1], left[best], right[best]])
    sizes, totals, present = parts.sum(axis=1), total_entropy(parts), (parts > 1e-9).sum(axis=1)
    signs = np.array([1, -1, -1])
    if not present.all():
        return 0
    class_cost = math.log2(3 ** int(present[0]) - 2) - signs @ (present * totals / sizes)
    return best + 1 if signs @ totals > max(math.log2(rows - 1) + class_cost, 0) else 0


@dataclass(frozen=True)
class Counts:
    """Laplace counts of labels, or of the intervals between `cuts`."""

    counts: Floats  # labels × classes, each begun at 1
    cuts: Floats

    def log_likelihoods(self, column: Column, classes: Ints, exact: bool) -> tuple[Floats, Ints]:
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

    def log_likelihoods(self, column: Column, classes: Ints, exact: bool) -> tuple[Floats, Ints]:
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
        if exact:
            return -0.5 * (offsets / spreads) ** 2 - np.log(spreads), places
        # Like Weka's, this difference vanishes far above the mean, where the floor takes over.
        shares = ndtr((offsets + 0.5) / spreads) - ndtr((offsets - 0.5) / spreads)
        return np.log(np.maximum(shares, _LEAST_LIKELIHOOD)), places


class NaiveBayes(Classifier):
    """Naive Bayes: normal distributions for numbers, Laplace counts for labels."""

    capabilities = Capabilities(numeric=True, nominal=True, missing_values=True, weights=True)

    discretize = Option(False, "cut numbers into intervals by Fayyad and Irani's rule", flag="-D")
    exact_tails = Option(False, "use the normal density however far out a value lies, unlike Weka")

    _sizes: Floats  # the weight of each class
    _estimators: dict[int, Counts | Normal]

    def _fit(self, data: Instances) -> None:
        self._sizes = sum_by(data.classes, data.weights, data.num_classes)
        self._estimators = {index: self._estimator(data, index) for index in data.predictors}

    def _estimator(self, data: Instances, index: int) -> Counts | Normal:
        attribute, known = data.attributes[index], ~is_missing(column := data.columns[index])
        column, classes, weights = column[known], data.classes[known], data.weights[known]
        labels, width = attribute.num_values, data.num_classes
        cuts: Floats = np.empty(0)
        if attribute.is_numeric:
            if not self.discretize:
                return Normal.fit(column, classes, weights, width)
            cuts = cut_points(column, classes, weights)
            column, labels = np.searchsorted(cuts, column), len(cuts) + 1
        counts = sum_by(column * width + classes, weights, labels * width)
        return Counts(counts.reshape(labels, width) + 1, cuts)

    def _distributions(self, data: Instances) -> Floats:
        # Classes without training rows are all alike, so one of them stands for the rest.
        substitutes = np.where(self._sizes > 0, np.arange(data.num_classes), self._sizes.argmin())
        classes, columns = np.unique(substitutes, return_inverse=True)
        scores = np.tile(np.log(self._priors[classes]), (len(data), 1))
        for first in range(0, len(data), _ROWS_AT_ONCE):
            block = slice(first, first + _ROWS_AT_ONCE)
            for index, estimator in self._estimators.items():
                column = data.columns[index][block]
                table, places = estimator.log_likelihoods(column, classes, self.exact_tails)
                scores[block] += np.vstack([table, np.zeros(len(classes))]).take(places, axis=0)
        odds: Floats = np.exp(scores - scores.max(axis=1, keepdims=True))[:, columns]
        odds /= odds.sum(axis=1, keepdims=True)
        return odds

    @property
    def _priors(self) -> Floats:
        return (self._sizes + 1) / float((self._sizes + 1).sum())

    def _describe(self) -> str:
        figures = [("prior", self._priors)]
        for index, own in self._estimators.items():
            attribute = self.header.attributes[index]
            if isinstance(own, Normal):
                names, table = ["mean", "deviation"], np.array([own.means, own.deviations])
            else:
                spans = pairwise([-np.inf, *own.cuts, np.inf] if attribute.is_numeric else [])
                names = [f"in ({low:g}, {high:g}]" for low, high in spans]
                names += [f"= {label}" for label in attribute.values]
                table = own.counts / own.counts.sum(axis=0)
            figures += zip([f"{attribute.name} {name}" for name in names], table, strict=True)
        lines = [[title, *(f"{n:.4g}" for n in numbers)] for title, numbers in figures]
        return aligned_table("Naive Bayes", [["", *self.header.class_attribute.values], *lines])

    def _get_state(self) -> State:
        arrays: dict[str, Floats] = {}
        for index, estimator in self._estimators.items():
            arrays |= {f"{name} {index}": array for name, array in vars(estimator).items()}
        return State(arrays=arrays | {"sizes": self._sizes})

    def _set_state(self, state: State) -> None:
        self._sizes = state.numbers("sizes", self.header.num_classes)
        self._estimators = {index: self._stored(state, index) for index in self.header.predictors}

    def _stored(self, state: State, index: int) -> Counts | Normal:
        attribute, classes = self.header.attributes[index], self.header.num_classes
        if attribute.is_numeric and f"means {index}" in state.arrays:
            means = state.numbers(f"means {index}", classes)
            deviations = state.numbers(f"deviations {index}", classes)
            return Normal(means, deviations, state.numbers(f"precision {index}", 1))
        cuts = state.numbers(f"cuts {index}", None)
        labels = attribute.num_values if attribute.is_nominal else len(cuts) + 1
        if ((counts := state.numbers(f"counts {index}", labels, classes)) < 1).any():
            raise ValueError("a count is below 1")
        return Counts(counts, cuts)
