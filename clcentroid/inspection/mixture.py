"""The training rows as a mixture of normal distributions, on axes that ignore their units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.data.columns.attribute import MISSING_CODE
from clcentroid.data.table.labels import LEAST_ROWS
from clcentroid.inspection.profile import Distribution, Profile, are_apart

_MOST_AXES = 128
_OWN_LABELS = 8  # the commonest labels of an attribute get an axis each
_LABEL_SIZE = 0.5
_MOST_TIES = 8
_TIED = 0.8  # the least correlation
_LEAST_VARIANCE = 2.0**-10
_LEAST_LABEL_VARIANCE = 2.0**-6  # or one uncommon label would outweigh all else

_ROUNDS = 3  # of k-means
_PRIOR_ROWS = 8.0  # a cluster's variances are shrunk as if by so many rows of the usual ones
_WIDENING = 2.0  # of the variances, so that the density has no dips between clusters


@dataclass(frozen=True)
class Axes:
    """A number's axis runs from 0 to 1 over the training range, half by rank and half by size.

    Two numbers that move together are tied by one more axis: their difference, or their sum.
    """

    profile: Profile
    attributes: Ints  # all of them watched
    labels: Ints  # of each axis, or -1 for a number's
    ties: Ints  # 3 × ties: two axes, and 1 if one falls as the other rises

    @staticmethod
    def chosen(profile: Profile, relevance: Floats, cells: Floats) -> "Axes":
        """For all attributes that vary or, if those are too many, for the most relevant ones."""
        pairs: list[tuple[int, int]] = []
        for index in profile.watched[np.argsort(-relevance[profile.watched], kind="stable")]:
            if len(pairs) < _MOST_AXES and profile.sizes[index] > 1:
                own, chosen = profile.of(int(index)), np.array([MISSING_CODE])
                if own.attribute.is_nominal:
                    count = _OWN_LABELS if len(own.values) > 2 else 1
                    chosen = own.values[np.argsort(-own.at, kind="stable")[:count]]
                pairs += [(index, int(label)) for label in chosen]
        attributes, labels = np.array(pairs, np.int32).reshape(-1, 2).T
        axes = Axes(profile, attributes, labels, np.empty((3, 0), np.int32))
        return replace(axes, ties=_ties(axes.points(cells[:, :256]) * (labels < 0)))

    def __len__(self) -> int:
        return len(self.labels) + len(self.ties.T)

    def points(self, cells: Floats) -> Floats:
        """Rows × axes, from `watched_cells`. A missing number lies at the median."""
        lines = cells[np.searchsorted(self.profile.watched, self.attributes)]
        has_gaps = np.isnan(lines[self.ties[:2]]).any(axis=0)
        for line, label, own in zip(lines, self.labels, self._distributions, strict=True):
            if label >= 0:
                line[:] = _LABEL_SIZE * (line == label)
            else:
                line[:] = _placed(line, own)
                line[np.isnan(line)] = np.interp(0.5, own.below + own.at / 2, _places(own))
        return np.vstack([lines, np.where(has_gaps, 1, self._tied(lines))]).T

    def drawn_values(self, points: Floats, random: np.random.Generator) -> dict[int, Floats]:
        """Of each attribute, at these points. A label's axis gives its chance; NaN is no label."""
        values = {}
        for index in np.unique(self.attributes).tolist():
            axes, own = np.flatnonzero(self.attributes == index), self.profile.of(index)
            if own.attribute.is_nominal:
                ends = (points[:, axes] / _LABEL_SIZE).cumsum(axis=1)
                others = np.setdiff1d(own.values, self.labels[axes])
                labels = np.append(self.labels[axes], others[0] if len(others) == 1 else np.nan)
                values[index] = labels[(ends < random.random((len(ends), 1))).sum(axis=1)]
            else:
                ranks = np.interp(points[:, axes[0]], _places(own), own.below + own.at / 2)
                values[index] = own.quantiles(ranks)
        return values

    def under(self, profile: Profile, points: Floats) -> tuple["Axes", Floats]:
        """The same axes as a later profile scales them, and the points on those."""
        labels, lines = self.labels.copy(), points.T[: len(self.labels)].copy()
        for axis, old in enumerate(self._distributions):
            new = profile.of(int(self.attributes[axis]))
            if labels[axis] >= 0:
                labels[axis] = new.attribute.codes[old.attribute.values[labels[axis]]]
            else:
                lines[axis] = np.interp(lines[axis], _places(old), _placed(old.values, new))
        axes = replace(self, profile=profile, labels=labels)
        return axes, np.vstack([lines, self._tied(lines)]).T

    @property
    def least_variances(self) -> Floats:
        is_label = np.append(self.labels >= 0, np.zeros(self.ties.shape[1], bool))
        return np.where(is_label, _LEAST_LABEL_VARIANCE, _LEAST_VARIANCE)

    def _tied(self, lines: Floats) -> Floats:
        """From 0 to 2."""
        first, second, falls = self.ties
        tied: Floats = 1 + lines[first] - np.abs(falls[:, None] - lines[second])
        return tied

    @cached_property
    def _distributions(self) -> list[Distribution]:
        known = {index: self.profile.of(index) for index in set(self.attributes.tolist())}
        return [known[index] for index in self.attributes.tolist()]


def _places(own: Distribution) -> Floats:
    sizes = own.values / 2 - own.values[0] / 2  # halves cannot overflow
    places: Floats = (own.below + own.at / 2 + sizes / (sizes[-1] or 1)) / 2
    return places


def _placed(numbers: Floats, own: Distribution) -> Floats:
    kept = are_apart(own.values)
    return np.interp(numbers / 2, own.values[kept] / 2, _places(own)[kept])


def _ties(points: Floats) -> Ints:
    """Each axis may be tied to the earlier one that it follows most closely."""
    centred = points - points.mean(axis=0)
    centred /= np.sqrt((centred**2).sum(axis=0)).clip(min=1e-6)
    correlations = np.tril(centred.T @ centred, -1).round(6)
    strengths = np.abs(correlations).max(axis=1, initial=0)
    firsts = np.argsort(-strengths, kind="stable")[: min((strengths > _TIED).sum(), _MOST_TIES)]
    seconds = np.array([np.abs(line).argmax() for line in correlations[firsts]], np.intp)
    return np.array([firsts, seconds, correlations[firsts, seconds] < 0], np.int32)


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
