"""How unusual a row is among the training rows. docs/methods/cooperative.md has the method.

A mixture of normal distributions finds unusual combinations, and three simpler signs find odd
values. With `is_training`, a sign judges a row as if it had been left out. `cells` are those of
`watched_cells`.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.blas import one_blas_thread
from clcentroid.data.columns.attribute import MISSING_CODE
from clcentroid.data.table.headers import LEAST_ROWS
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import sparse_matrix
from clcentroid.data.table.words import LENGTH
from clcentroid.inspection.profile import Distribution, Profile, are_apart, watched_cells
from clcentroid.scoring.state import State

_MOST_AXES = 128
_OWN_LABELS = 8  # the commonest labels of an attribute get an axis each
_LABEL_SIZE = 0.5
_MOST_TIES = 8
_TIED = 0.8  # the least correlation
_LEAST_VARIANCE = 2.0**-10
_LEAST_LABEL_VARIANCE = 2.0**-6  # or one uncommon label would outweigh all else

_ROUNDS, _GRID = 3, 128  # of k-means, and its steps along an axis
_PRIOR_ROWS = 8.0  # a cluster's variances are shrunk as if by so many rows of the usual ones
_WIDENING = 2.0  # of the variances, so that the density has no dips between clusters
_HALF_ROWS = 2048  # the most that make the clusters; as many others set the scale
_ROWS_PER_CLUSTER = 12
_CLUSTERS = (24, 128)  # the most, with very many axes and with few
_MOST_MEANS = 2560  # over all clusters and axes, which bounds the file's size
_MEAN_STEPS, _VARIANCE_STEPS = 64, 2  # as stored: in an axis, and in a doubling

_STEPS = 28  # of a tail, as stored
_LEVELS = np.concatenate([np.linspace(1, 0.2, 11), np.geomspace(0.15, 3e-4, _STEPS - 12), [0]])
_FARTHEST = 1e6  # in training ranges
_NEVER = 1e-3  # of a row: the mass of what even a row that was left out never had
_FEW_WORDS = 3.0  # are added to a text's length, since a short one says little
_CELLS_AT_ONCE = 1 << 18
# How fast the surprise grows beyond all training rows: for each of the signs, and for their sum.
_SLOPES = (0.25, 1.0, 6.0, 20.0, 1.0)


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

    def points(self, cells: Floats) -> Floats:
        """Rows × axes, from `watched_cells`. A missing number lies at the median."""
        lines = cells[np.searchsorted(self.profile.watched, self.attributes)]
        has_gaps = np.isnan(lines[self.ties[:2]]).any(axis=0)
        for line, label, index in zip(lines, self.labels, self.attributes.tolist(), strict=True):
            if label >= 0:
                line[:] = _LABEL_SIZE * (line == label)
            else:
                line[:] = _placed(line, own := self.profile.of(index))
                line[np.isnan(line)] = np.interp(0.5, own.below + own.at / 2, _places(own))
        return np.vstack([lines, np.where(has_gaps, 1, self._tied(lines))]).T

    def under(self, profile: Profile, points: Floats) -> tuple["Axes", Floats]:
        """The same axes as a later profile scales them, and the points on those."""
        labels, lines = self.labels.copy(), points.T[: len(self.labels)].copy()
        for axis, index in enumerate(self.attributes.tolist()):
            old, new = self.profile.of(index), profile.of(index)
            if labels[axis] >= 0:
                labels[axis] = new.attribute.codes[old.attribute.values[labels[axis]]]
            else:
                lines[axis] = np.interp(lines[axis], _places(old), _placed(old.values, new))
        axes = replace(self, profile=profile, labels=labels)
        return axes, np.vstack([lines, self._tied(lines)]).T

    def _tied(self, lines: Floats) -> Floats:
        """From 0 to 2."""
        first, second, falls = self.ties
        tied: Floats = 1 + lines[first] - np.abs(falls[:, None] - lines[second])
        return tied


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
        # Products of whole numbers are exact, so every processor finds the same clusters.
        means, rounded = points[:count], np.rint(_GRID * points).astype(np.float32)
        # What was a cluster already has had its shrinking.
        counts = np.where(self.variances.any(axis=1), self.masses, 1)
        for _ in range(_ROUNDS):
            centres = np.rint(_GRID * means).astype(np.float32)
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


class Tail(NamedTuple):
    values: Floats  # rising, in single precision
    surprises: Floats  # minus the log of the share of rows that reach each

    @staticmethod
    def thinned(values: Floats, shares: Floats) -> "Tail":
        kept = np.searchsorted(-shares, -_LEVELS).clip(max=len(values) - 1)
        return Tail(values[kept], -np.log(shares[kept].clip(1e-30, 1)).astype(np.float32))

    def surprise(self, values: Floats, slope: float) -> Floats:
        """Beyond the greatest value, it grows at `slope`."""
        values = values.astype(np.float32)
        beyond = (values - self.values[-1]).clip(min=0)
        surprises: Floats = np.interp(values, self.values, self.surprises) + slope * beyond
        return surprises


def _rare_labels(profile: Profile, cells: Floats, is_training: bool = False) -> Floats:
    """Minus the log of the share of training rows with as rare a label. To be missing is one."""
    masses = np.full(cells.shape[1], float(profile.rows))
    gaps = np.isnan(cells)
    for place, index in enumerate(profile.watched.tolist()):
        missing, attribute = profile.missing[index], profile.header.attributes[index]
        if attribute.is_nominal:
            own = profile.of(index)
            counts = np.append(own.label_shares() * (profile.rows - missing), [missing, 0])
            codes = np.where(gaps[place], -2, cells[place]).astype(np.intp)
        elif missing or gaps[place].any():
            counts, codes = np.array([profile.rows - missing, missing]), gaps[place] * 1
        else:
            continue
        ordered = np.sort(counts)
        as_rare = np.searchsorted(ordered, counts + (0.5 if is_training else 1.5))
        np.minimum(masses, np.append(0, ordered.cumsum())[as_rare][codes], out=masses)
    signs: Floats = np.log(profile.rows / masses.clip(min=_NEVER))
    return signs


def _extreme_numbers(profile: Profile, cells: Floats, is_training: bool = False) -> Floats:
    """How far a number lies outside the training range, as log(1 + so many ranges)."""
    ranges = np.zeros(cells.shape[1])
    for index, numbers in zip(profile.watched.tolist(), cells, strict=True):
        known = profile.values[profile.starts[index] : profile.starts[index + 1]]
        if is_training:  # only the two outermost rows would change the range
            known = np.sort(numbers[~np.isnan(numbers)])[1:-1]
        if profile.header.attributes[index].type == "numeric" and len(known):
            low, high, halves = known[0] / 2, known[-1] / 2, numbers / 2  # which cannot overflow
            with np.errstate(all="ignore"):
                np.fmax(ranges, np.fmax(low - halves, halves - high) / (high - low), out=ranges)
    return np.asarray(np.log1p(ranges.clip(max=_FARTHEST)))


def _unknown_words(profile: Profile, data: Instances, is_training: bool = False) -> Floats:
    """About the share of a row's words that are not in the vocabulary. `data` is matched."""
    counts = [(i, a) for i, a in enumerate(data.attributes) if a.text is not None]
    if not counts:
        return np.zeros(len(data))
    is_length = np.array([a.name == f"{a.text}:{LENGTH}" for _, a in counts])
    totals = sparse_matrix(data, indices := [i for i, _ in counts])
    totals.data = np.nan_to_num(totals.data, posinf=0).clip(min=0)
    # A word of just two rows would not be in the vocabulary without either of them.
    is_known = ~is_length & (profile.rows - profile.zeros[indices] > 2.5 * is_training)
    length, known = totals @ (is_length * 1.0), totals @ (is_known * 1.0)
    signs: Floats = (length - known).clip(min=0) / (length + _FEW_WORDS)
    return signs


@dataclass(frozen=True)
class NoveltyReference:
    axes: Axes
    clusters: Clusters
    tails: list[Tail]  # of each sign, and last of their surprises together

    def novelty(self, given: Instances, matched: Instances) -> Floats:
        """The rows as the user gave them, and as the model knows them."""
        profile = self.axes.profile
        words = _unknown_words(profile, matched)
        step = _CELLS_AT_ONCE // max(len(profile.watched), len(self.clusters.masses)) + 256
        parts: list[Floats] = [np.empty(0)]
        with one_blas_thread():
            for rows in (slice(first, first + step) for first in range(0, len(given), step)):
                cells = watched_cells(given[rows], profile)
                distances = self.clusters.distances(self.axes.points(cells))
                labels, numbers = _rare_labels(profile, cells), _extreme_numbers(profile, cells)
                parts.append(_together(self.tails, [distances, labels, numbers, words[rows]]))
        return -np.expm1(-self.tails[-1].surprise(np.concatenate(parts), _SLOPES[-1]))

    def drawn_values(self, count: int, random: np.random.Generator) -> dict[int, Floats]:
        """Made-up rows like the training rows, by attribute. NaN stands for any other label."""
        means, variances, masses = self.clusters
        chosen = random.choice(len(masses), count, p=masses.astype(float) / masses.sum(dtype=float))
        attributes, labels = self.axes.attributes, self.axes.labels
        is_number = np.pad(labels < 0, (0, self.axes.ties.shape[1]))
        points = random.normal(means[chosen], np.sqrt(variances[chosen]) * is_number)
        values = {}
        for index in np.unique(attributes).tolist():
            axes, own = np.flatnonzero(attributes == index), self.axes.profile.of(index)
            if own.attribute.is_nominal:  # a label's axis gives its chance
                ends = (points[:, axes] / _LABEL_SIZE).cumsum(axis=1)
                others = np.setdiff1d(own.values, labels[axes])
                known = np.append(labels[axes], others[0] if len(others) == 1 else np.nan)
                values[index] = known[(ends < random.random((count, 1))).sum(axis=1)]
            else:
                ranks = np.interp(points[:, axes[0]], _places(own), own.below + own.at / 2)
                values[index] = own.quantiles(ranks)
        return values

    def added_to(self, state: State) -> State:
        arrays = {
            "novelty axes": np.array([self.axes.attributes, self.axes.labels], np.int32),
            "novelty ties": self.axes.ties,
            "novelty clusters": _as_bytes(self.clusters),
            "novelty masses": self.clusters.masses.astype(np.float32),
            "novelty tails": np.array(self.tails, np.float32),
        }
        return replace(state, arrays=state.arrays | arrays)


def novelty_reference(
    rows: Instances, profile: Profile, relevance: Floats, earlier: NoveltyReference | None = None
) -> NoveltyReference:
    """From some or all of the rows behind `profile`, and each attribute's part in the model.

    After an update these are new rows, and `earlier` stands for those that are gone.
    """
    order = np.random.default_rng(0).permutation(np.flatnonzero(rows.weights))
    rows = rows[order[: 2 * _HALF_ROWS]]
    old_share = earlier.axes.profile.weight / profile.weight if earlier else 0.0
    masses = (rows.weights / rows.weights.max()).clip(min=1e-12)
    masses *= max(1 - old_share, 1e-9) * profile.rows / masses.sum()

    cells = watched_cells(rows, profile)
    with one_blas_thread():
        if earlier and np.isin(earlier.axes.attributes, profile.watched).all():
            axes, means = earlier.axes.under(profile, earlier.clusters.means)
            old = earlier.clusters._replace(means=means)
        else:
            axes, old = Axes.chosen(profile, relevance, cells), None
        clusters, distances = _held_out(axes, axes.points(cells), masses, old, old_share)
    extremes = _extreme_numbers(profile, cells, is_training=True)
    if earlier and np.array_equal(earlier.axes.profile.watched, profile.watched):
        extremes = np.minimum(extremes, _extreme_numbers(earlier.axes.profile, cells))
    signs = [distances, _rare_labels(profile, cells, is_training=True), extremes]
    signs.append(_unknown_words(profile, rows, is_training=earlier is None))

    def tail(number: int, sign: Floats) -> Tail:
        values, places = np.unique(sign.astype(np.float32), return_inverse=True)
        reaching = np.bincount(places, masses)[::-1].cumsum()[::-1]
        own = Tail.thinned(values, reaching / reaching[0])
        if earlier is None:
            return own
        values = np.union1d(own.values, (other := earlier.tails[number]).values)
        now, then = (np.exp(-one.surprise(values, _SLOPES[number])) for one in (own, other))
        return Tail.thinned(values, now + min(old_share, 1) * (then - now))

    tails = [tail(number, sign) for number, sign in enumerate(signs)]
    return NoveltyReference(axes, clusters, [*tails, tail(-1, _together(tails, signs))])


def stored_reference(state: State, profile: Profile | None) -> NoveltyReference | None:
    if profile is None or "novelty axes" not in state.arrays:
        return None
    attributes, labels = state.indices("novelty axes", 2, None, least=-1, below=2**31)
    ties = state.indices("novelty ties", 3, None, below=len(labels))
    axes, masses = Axes(profile, attributes, labels, ties), state.numbers("novelty masses", None)
    codes = state.indices("novelty clusters", 2, len(masses), len(labels) + len(ties.T), below=128)
    tails = state.numbers("novelty tails", len(_SLOPES), 2, _STEPS)
    if (
        not (np.isin(attributes, profile.watched).all() and profile.sizes[attributes].all())
        or (labels >= [profile.header.attributes[index].num_values for index in attributes]).any()
        or not (len(masses) and masses.min() > 0)
        or (tails[:, 1] < 0).any()
    ):
        raise ValueError("the clusters do not fit the attributes")
    return NoveltyReference(axes, _of_bytes(codes, masses), [Tail(*tail) for tail in tails])


def _held_out(
    axes: Axes, points: Floats, masses: Floats, old: Clusters | None, old_share: float
) -> tuple[Clusters, Floats]:
    """The clusters of half of the points, and each point's distance to those of the other half."""
    most = int(np.clip(_MOST_MEANS // max(points.shape[1], 1), *_CLUSTERS))
    is_label = np.pad(axes.labels >= 0, (0, axes.ties.shape[1]))

    def clusters_of(half: slice) -> Clusters:
        own, scale = points[half], masses.sum() / masses[half].sum()
        found = Clusters(own, np.zeros_like(own), masses[half] * scale)
        count = min(len(own) // _ROWS_PER_CLUSTER + 1, most)
        if old is not None:
            # Both get seeds, in proportion to their weights. The lightest old clusters are merged.
            count = min(count, int(most * (1 - old_share)) + 1)
            heaviest = np.argsort(-old.masses, kind="stable")
            scale = old_share * axes.profile.rows / old.masses.sum()
            kept = old._replace(masses=old.masses * max(scale, 1e-12))
            pairs = zip(found, kept, strict=True)
            found = Clusters(*(np.r_[a[:count], b[heaviest], a[count:]] for a, b in pairs))
            count = min(count + len(heaviest), most)
        reduced = found.reduced(count, np.where(is_label, _LEAST_LABEL_VARIANCE, _LEAST_VARIANCE))
        return _of_bytes(_as_bytes(reduced), reduced.masses.clip(min=1e-30).astype(np.float32))

    first, second = slice((len(points) + 1) // 2), slice(len(points) // 2, None)
    clusters, distances = clusters_of(first), np.empty(len(points))
    distances[first] = clusters_of(second).distances(points[first])
    distances[second] = clusters.distances(points[second])
    return clusters, distances


def _together(tails: list[Tail], signs: list[Floats]) -> Floats:
    """A soft maximum of the signs' surprises."""
    surprises = list(map(Tail.surprise, tails, signs, _SLOPES))
    greatest = np.max(surprises, axis=0)
    total: Floats = greatest + np.log(np.exp(surprises - greatest).sum(axis=0))
    return total


def _as_bytes(clusters: Clusters) -> Floats:
    codes = [clusters.means * _MEAN_STEPS, -np.log2(clusters.variances) * _VARIANCE_STEPS]
    return np.rint(codes).clip(0, 127).astype(np.int8)


def _of_bytes(codes: Floats, masses: Floats) -> Clusters:
    return Clusters(codes[0] / _MEAN_STEPS, 2 ** (codes[1] / -_VARIANCE_STEPS), masses)
