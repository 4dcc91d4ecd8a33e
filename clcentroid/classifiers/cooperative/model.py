"""A trained `cooperative` model, and prediction with it on the host."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.classifiers.centroid.explaining import winners_and_rivals
from clcentroid.classifiers.centroid.nearest import class_minima
from clcentroid.classifiers.cooperative.coding import Coding
from clcentroid.data.table.instances import Instances

LEAST_DISTANCE = 1e-5  # as in kernels/gradient/odds.cl

_ROWS_AT_ONCE = 1 << 14
_SCORES_AT_ONCE = 1 << 19  # enough for BLAS to use its threads, few enough to stay in the cache


@dataclass(frozen=True)
class Model:
    coding: Coding
    centroids: Floats  # centroids × inputs
    classes: Ints  # of each centroid: sorted, numbered from 0 without gaps
    map: Floats  # inputs × mapped coordinates

    def nearest(self, data: Instances) -> Ints:
        """Each row's nearest centroid; the first, if several tie."""
        return np.concatenate(
            [np.empty(0, np.intp), *(scores.argmin(axis=1) for _, scores in self._scores(data))]
        )

    def distances(self, data: Instances) -> Iterator[Floats]:
        """Squared distances, rows × centroids, for one block of rows after another."""
        for inputs, scores in self._scores(data):
            scores += ((inputs @ self.map) ** 2).sum(axis=1, keepdims=True)
            yield np.maximum(scores, 0, out=scores)

    def class_distances(self, data: Instances) -> Floats:
        return class_minima(self.distances(data), self.classes) + LEAST_DISTANCE

    def relevance(self, data: Instances) -> Floats:
        """Each coded attribute's share in what sets a row's nearest centroid ahead of the nearest
        one of another class.
        """
        totals = np.zeros(len(self.coding.codes))
        for inputs, scores in self._scores(data):
            winners, rivals = winners_and_rivals(scores, self.classes)
            middles = (self.centroids[winners] + self.centroids[rivals]) / 2
            parts = (inputs - middles) * (self._slopes[:, winners] - self._slopes[:, rivals]).T
            totals += np.abs(np.add.reduceat(parts, self.coding.starts, axis=1)).sum(axis=0)
        return totals / (totals.sum() or 1)

    @cached_property
    def _mapped(self) -> Floats:
        return self.centroids.astype(np.float64) @ self.map

    @cached_property
    def _slopes(self) -> Floats:
        return -2 * self.map @ self._mapped.T

    def _scores(self, data: Instances) -> Iterator[tuple[Floats, Floats]]:
        """Inputs, and their squared distances less the part that all centroids share."""
        weights = np.vstack([self._slopes, (self._mapped**2).sum(axis=1)])
        step = max(_SCORES_AT_ONCE // len(self.classes), 16)
        for first in range(0, len(data), _ROWS_AT_ONCE):
            inputs = self.coding.encode(data[first : first + _ROWS_AT_ONCE], ones=1)
            for start in range(0, len(inputs), step):
                yield inputs[start : start + step, :-1], inputs[start : start + step] @ weights
