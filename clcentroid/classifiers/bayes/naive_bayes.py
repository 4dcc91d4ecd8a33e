"""The classifier `naive-bayes`."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from clcentroid.arrays import Floats, sum_by
from clcentroid.classifiers.bayes.discretise import cut_points
from clcentroid.classifiers.bayes.estimators import Counts, Estimator, Normal
from clcentroid.classifiers.common.tables import aligned_table
from clcentroid.classifiers.contract import Capabilities, Classifier, Option, State
from clcentroid.data.columns.attribute import is_missing
from clcentroid.data.table.instances import Instances

_ROWS_AT_ONCE = 1 << 14


class NaiveBayes(Classifier):
    """Naive Bayes: normal distributions for numbers, Laplace counts for labels."""

    capabilities = Capabilities(numeric=True, nominal=True, missing_values=True, weights=True)

    discretize = Option(False, "cut numbers into intervals by Fayyad and Irani's rule", flag="-D")
    exact_tails = Option(False, "use the normal density however far out a value lies, unlike Weka")

    _sizes: Floats  # the weight of each class
    _estimators: dict[int, Estimator]

    def _fit(self, data: Instances) -> None:
        self._sizes = sum_by(data.classes, data.weights, data.num_classes)
        self._estimators = {index: self._estimator(data, index) for index in data.predictors}

    def _estimator(self, data: Instances, index: int) -> Estimator:
        attribute, known = data.attributes[index], ~is_missing(data.columns[index])
        column, rows = data.columns[index][known], (data.classes[known], data.weights[known])
        if attribute.is_nominal:
            return Counts.fit(column, *rows, (attribute.num_values, data.num_classes), np.empty(0))
        if not self.discretize:
            return Normal.fit(column, *rows, data.num_classes)
        cuts = cut_points(column, *rows)
        shape = len(cuts) + 1, data.num_classes
        return Counts.fit(np.searchsorted(cuts, column), *rows, shape, cuts)

    def _distributions(self, data: Instances) -> Floats:
        # Classes without training rows are all alike, so one of them stands for the rest.
        stand_ins = np.where(self._sizes > 0, np.arange(data.num_classes), self._sizes.argmin())
        classes, columns = np.unique(stand_ins, return_inverse=True)
        scores = np.tile(np.log(self._priors[classes]), (len(data), 1))
        for first in range(0, len(data), _ROWS_AT_ONCE):
            block = slice(first, first + _ROWS_AT_ONCE)
            for index, estimator in self._estimators.items():
                column = data.columns[index][block]
                if isinstance(estimator, Normal):
                    table, places = estimator.log_likelihoods(column, classes, self.exact_tails)
                else:
                    table, places = estimator.log_likelihoods(column, classes)
                scores[block] += np.vstack([table, np.zeros(len(classes))]).take(places, axis=0)
        odds: Floats = np.exp(scores - scores.max(axis=1, keepdims=True))[:, columns]
        odds /= odds.sum(axis=1, keepdims=True)
        return odds

    @property
    def _priors(self) -> Floats:
        return (self._sizes + 1) / float((self._sizes + 1).sum())

    def _describe(self) -> str:
        figures = [("prior", self._priors)]
        for index in self._estimators:
            name = self.header.attributes[index].name
            figures += [(f"{name} {what}", numbers) for what, numbers in self._figures(index)]
        lines = [["", *self.header.class_attribute.values]]
        lines += [[title, *(f"{n:.4g}" for n in numbers)] for title, numbers in figures]
        return aligned_table("Naive Bayes", lines)

    def _figures(self, index: int) -> Iterator[tuple[str, Floats]]:
        estimator, attribute = self._estimators[index], self.header.attributes[index]
        if isinstance(estimator, Normal):
            return iter([("mean", estimator.means), ("deviation", estimator.deviations)])
        names = [f"= {label}" for label in attribute.values]
        if attribute.is_numeric:
            bounds = [-np.inf, *estimator.cuts, np.inf]
            names = [f"in ({low:g}, {high:g}]" for low, high in pairwise(bounds)]
        return zip(names, estimator.counts / estimator.counts.sum(axis=0), strict=True)

    def _get_state(self) -> State:
        arrays: dict[str, Floats] = {}
        for index, estimator in self._estimators.items():
            arrays |= {f"{name} {index}": array for name, array in vars(estimator).items()}
        return State(arrays=arrays | {"sizes": self._sizes})

    def _set_state(self, state: State) -> None:
        self._sizes = state.numbers("sizes", self.header.num_classes)
        self._estimators = {index: self._stored(state, index) for index in self.header.predictors}

    def _stored(self, state: State, index: int) -> Estimator:
        attribute, classes = self.header.attributes[index], self.header.num_classes
        if attribute.is_numeric and f"means {index}" in state.arrays:
            means = state.numbers(f"means {index}", classes)
            deviations = state.numbers(f"deviations {index}", classes)
            return Normal(means, deviations, state.numbers(f"precision {index}", 1))
        cuts = state.numbers(f"cuts {index}", None)
        labels = attribute.num_values if attribute.is_nominal else len(cuts) + 1
        counts = state.numbers(f"counts {index}", labels, classes)
        if (counts < 1).any():
            raise ValueError("a count is below 1")
        return Counts(counts, cuts)
