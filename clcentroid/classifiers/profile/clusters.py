"""The clusters in which the training rows lie."""

from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, sum_by
from clcentroid.data.table.labels import LEAST_ROWS

_ROUNDS = 3  # of k-means
_PRIOR_ROWS = 8.0  # a cluster's variances are shrunk as if by so many rows of the usual ones
_WIDENING = 2.0  # of the variances, so that the density has no dips between clusters


class Clusters(NamedTuple):
    """Normal distributions, each with a variance along each axis. A row is one with none."""

    means: Floats  # clusters × axes
    variances: Floats
    masses: Floats  # in rows

    def distances(self, points: Floats) -> Floats:
        """For each point, minus the log density of the clusters' mixture."""
        inverse, shares = 0.5 / (_WIDENING * self.variances), self.masses / self.masses.sum()
        constants = (self.means**2 * inverse - np.log(inverse) / 2).sum(axis=1) - np.log(shares)
        slopes = np.column_stack([inverse, -2 * self.means * inverse, constants])
        found = slopes @ np.vstack([points.T**2, points.T, np.ones(len(points))])
        least = found.min(axis=0)
        np.maximum(np.subtract(least, found, out=found), -30, out=found)
        distances: Floats = least - np.log(np.exp(found, out=found).sum(axis=0))
        return distances

    def reduced(self, count: int, least_variances: Floats) -> "Clusters":
        """To at most `count`, by k-means from the first ones. None is of just a few rows."""
        from scipy.sparse import csc_array

        points, size = np.ascontiguousarray(self.means), len(self.masses)
        means, rounded = points[:count], _on_grid(points)
        # What was a cluster already has had its shrinking.
        counts = np.where(self.variances.any(axis=1), self.masses, 1)
        for _ in range(_ROUNDS):
            centres = _on_grid(means)
            gaps = rounded @ (-2 * centres.T)
            gaps += (centres**2).sum(axis=1)
            sizes = sum_by(gaps.argmin(axis=1), counts, len(centres))
            gaps[:, sizes < min(LEAST_ROWS, sizes.max())] = np.inf
            nearest = np.unique(gaps.argmin(axis=1), return_inverse=True)[1]
            masses = sum_by(nearest, self.masses)
            averaging = csc_array((self.masses / masses[nearest], nearest, np.arange(size + 1)))
            means = averaging @ points
        variances = np.asarray(averaging @ ((points - means[nearest]) ** 2 + self.variances))
        usual = np.average(variances, axis=0, weights=masses)
        rows = sum_by(nearest, counts)[:, None]
        variances = (rows * variances + _PRIOR_ROWS * usual) / (rows + _PRIOR_ROWS)
        return Clusters(means, np.maximum(variances, least_variances), masses)


def _on_grid(points: Floats) -> Floats:
    """Whole numbers, whose products are exact: every processor finds the same clusters."""
    return np.rint(128 * points).astype(np.float32)
