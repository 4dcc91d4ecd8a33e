"""How unusual a row is among the training rows. docs/methods/cooperative.md has the method."""

from dataclasses import dataclass, replace

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.classifiers.common.blas import one_blas_thread
from clcentroid.classifiers.persistence.state import State
from clcentroid.classifiers.profile.axes import Axes
from clcentroid.classifiers.profile.clusters import Clusters
from clcentroid.classifiers.profile.profile import Profile
from clcentroid.classifiers.profile.signs import extreme_numbers, rare_labels, unknown_words
from clcentroid.classifiers.profile.tails import STEPS, Tail, mixed
from clcentroid.classifiers.profile.watched import watched_cells
from clcentroid.data.table.instances import Instances

_HALF_ROWS = 2048  # the most that make the clusters; as many others set the scale
_ROWS_PER_CLUSTER = 12
_CLUSTERS = (24, 128)  # the most, with very many axes and with few
_MOST_MEANS = 2560  # over all clusters and axes, which bounds the file's size
_MEAN_STEPS, _VARIANCE_STEPS = 64, 2  # as stored: in an axis, and in a doubling
_CELLS_AT_ONCE = 1 << 18
# How fast the surprise grows beyond all training rows: for each of the signs, and for their sum.
_SLOPES = (0.25, 1.0, 6.0, 20.0, 1.0)


@dataclass(frozen=True)
class NoveltyReference:
    axes: Axes
    clusters: Clusters
    tails: list[Tail]  # of each sign, and last of their surprises together

    def novelty(self, given: Instances, matched: Instances) -> Floats:
        """The rows as the user gave them, and as the model knows them."""
        profile = self.axes.profile
        words = unknown_words(profile, matched)
        step = _CELLS_AT_ONCE // max(len(profile.watched), len(self.clusters.masses)) + 256
        parts: list[Floats] = [np.empty(0)]
        with one_blas_thread():
            for rows in (slice(first, first + step) for first in range(0, len(given), step)):
                cells = watched_cells(given[rows], profile)
                distances = self.clusters.distances(self.axes.points(cells))
                alone = rare_labels(profile, cells), extreme_numbers(profile, cells)
                parts.append(_together(self.tails, [distances, *alone, words[rows]]))
        shares: Floats = -np.expm1(-self.tails[-1].surprise(np.concatenate(parts), _SLOPES[-1]))
        return shares

    def drawn_values(self, count: int, random: np.random.Generator) -> dict[int, Floats]:
        """Made-up rows like the training rows, by attribute. NaN stands for any other label."""
        means, variances, masses = self.clusters
        chosen = random.choice(len(masses), count, p=masses.astype(float) / masses.sum(dtype=float))
        is_number = np.append(self.axes.labels < 0, np.zeros(self.axes.ties.shape[1], bool))
        points = random.normal(means[chosen], np.sqrt(variances[chosen]) * is_number)
        return self.axes.drawn_values(points, random)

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
        axes, old = _start(profile, relevance, cells, earlier)
        clusters, distances = _held_out(axes, axes.points(cells), masses, old, old_share)
    extremes = extreme_numbers(profile, cells, is_training=True)
    if earlier and np.array_equal(earlier.axes.profile.watched, profile.watched):
        extremes = np.minimum(extremes, extreme_numbers(earlier.axes.profile, cells))
    signs = [distances, rare_labels(profile, cells, is_training=True), extremes]
    signs.append(unknown_words(profile, rows, is_training=earlier is None))

    def tail(number: int, values: Floats) -> Tail:
        own, weights = Tail.of(values, masses), [max(1 - old_share, 0), old_share]
        return mixed([own, earlier.tails[number]], weights, _SLOPES[number]) if earlier else own

    tails = [tail(number, sign) for number, sign in enumerate(signs)]
    return NoveltyReference(axes, clusters, [*tails, tail(-1, _together(tails, signs))])


def stored_reference(state: State, profile: Profile | None) -> NoveltyReference | None:
    if profile is None or "novelty axes" not in state.arrays:
        return None
    attributes, labels = state.indices("novelty axes", 2, None, least=-1, below=2**31)
    ties = state.indices("novelty ties", 3, None, below=len(labels))
    axes = Axes(profile, attributes, labels, ties)
    masses = state.numbers("novelty masses", None)
    codes = state.indices("novelty clusters", 2, len(masses), len(axes), below=128)
    tails = state.numbers("novelty tails", len(_SLOPES), 2, STEPS)
    is_watched = np.isin(attributes, profile.watched).all()
    if not (is_watched and profile.sizes[attributes].all() and masses.min(initial=1) > 0):
        raise ValueError("the clusters do not fit the attributes")
    sizes = [profile.header.attributes[index].num_values for index in attributes]
    if not len(masses) or (labels >= sizes).any() or (tails[:, 1] < 0).any():
        raise ValueError("the clusters do not fit the attributes")
    return NoveltyReference(axes, _of_bytes(codes, masses), [Tail(*tail) for tail in tails])


def _start(
    profile: Profile, relevance: Floats, cells: Floats, earlier: NoveltyReference | None
) -> tuple[Axes, Clusters | None]:
    if earlier and np.isin(earlier.axes.attributes, profile.watched).all():
        axes, means = earlier.axes.under(profile, earlier.clusters.means)
        return axes, earlier.clusters._replace(means=means)
    return Axes.chosen(profile, relevance, cells), None


def _held_out(
    axes: Axes, points: Floats, masses: Floats, old: Clusters | None, old_share: float
) -> tuple[Clusters, Floats]:
    """The clusters of half of the points, and each point's distance to those of the other half."""
    most = int(np.clip(_MOST_MEANS // max(len(axes), 1), *_CLUSTERS))

    def clusters_of(half: slice) -> Clusters:
        own = points[half]
        found = Clusters(
            own, np.zeros_like(own), masses[half] * (masses.sum() / masses[half].sum())
        )
        count = min(len(own) // _ROWS_PER_CLUSTER + 1, most)
        if old is not None:
            # Both get seeds, in proportion to their weights. The lightest old clusters are merged.
            count = min(count, int(most * (1 - old_share)) + 1)
            heaviest = np.argsort(-old.masses, kind="stable")
            scale = old_share * axes.profile.rows / old.masses.sum()
            kept = old._replace(masses=old.masses * max(scale, 1e-12))
            pairs = zip(found, kept, strict=True)
            found = Clusters(
                *(np.concatenate([a[:count], b[heaviest], a[count:]]) for a, b in pairs)
            )
            count = min(count + len(heaviest), most)
        reduced = found.reduced(count, axes.least_variances)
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
    rounded: Floats = np.rint(codes).clip(0, 127).astype(np.int8)
    return rounded


def _of_bytes(codes: Floats, masses: Floats) -> Clusters:
    return Clusters(codes[0] / _MEAN_STEPS, 2 ** (codes[1] / -_VARIANCE_STEPS), masses)
