"""How unusual a row is among the training rows. docs/methods/cooperative.md has the method.

They take `watched_cells`. With `is_training`, a row is judged as if it had been left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.data.columns.words import LENGTH
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import sparse_matrix
from clcentroid.inspection.mixture import Axes, Clusters
from clcentroid.inspection.profile import Profile, watched_cells
from clcentroid.scoring.blas import one_blas_thread
from clcentroid.scoring.state import State

STEPS = 28
_LEVELS = np.concatenate([np.linspace(1, 0.2, 11), np.geomspace(0.15, 3e-4, STEPS - 12), [0]])

_FARTHEST = 1e6  # in training ranges
_NEVER = 1e-3  # of a row: the mass of what even a row that was left out never had
_AT_ONCE = 16  # attributes
_FEW_WORDS = 3.0  # are added to a text's length, since a short one says little

_HALF_ROWS = 2048  # the most that make the clusters; as many others set the scale
_ROWS_PER_CLUSTER = 12
_CLUSTERS = (24, 128)  # the most, with very many axes and with few
_MOST_MEANS = 2560  # over all clusters and axes, which bounds the file's size
_MEAN_STEPS, _VARIANCE_STEPS = 64, 2  # as stored: in an axis, and in a doubling
_CELLS_AT_ONCE = 1 << 18
# How fast the surprise grows beyond all training rows: for each of the signs, and for their sum.
_SLOPES = (0.25, 1.0, 6.0, 20.0, 1.0)


class Tail(NamedTuple):
    values: Floats  # rising, in single precision
    surprises: Floats  # minus the log of the share of rows that reach each

    @staticmethod
    def of(values: Floats, masses: Floats) -> "Tail":
        distinct, places = np.unique(values.astype(np.float32), return_inverse=True)
        reaching = np.bincount(places, masses)[::-1].cumsum()[::-1]
        return _thinned(distinct, reaching / reaching[0])

    def surprise(self, values: Floats, slope: float) -> Floats:
        """Beyond the greatest value, it grows at `slope`."""
        values = values.astype(np.float32)
        beyond = (values - self.values[-1]).clip(min=0)
        surprises: Floats = np.interp(values, self.values, self.surprises) + slope * beyond
        return surprises


def mixed(tails: Sequence[Tail], weights: Sequence[float], slope: float) -> Tail:
    values = np.unique([tail.values for tail in tails])
    shares = [np.exp(-tail.surprise(values, slope)) for tail in tails]
    return _thinned(values, np.average(shares, axis=0, weights=weights))


def _thinned(values: Floats, shares: Floats) -> Tail:
    kept = np.searchsorted(-shares, -_LEVELS).clip(max=len(values) - 1)
    return Tail(values[kept], -np.log(shares[kept].clip(1e-30, 1)).astype(np.float32))


def rare_labels(profile: Profile, cells: Floats, is_training: bool = False) -> Floats:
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


def extreme_numbers(profile: Profile, cells: Floats, is_training: bool = False) -> Floats:
    """How far a number lies outside the training range, as log(1 + so many ranges)."""
    watched, attributes = profile.watched, profile.header.attributes
    has_numbers = np.array([attributes[index].type == "numeric" for index in watched], bool)
    places = np.flatnonzero(has_numbers & (profile.sizes[watched] > 0))
    signs: Floats = np.zeros(cells.shape[1])
    for part in (places[first : first + _AT_ONCE] for first in range(0, len(places), _AT_ONCE)):
        numbers = cells[part] / 2  # halves cannot overflow
        if is_training:
            for side in (numbers, -numbers):
                np.fmax.at(signs, *_leads(side))
        else:
            ends = profile.starts[watched[part], None], profile.starts[watched[part] + 1, None] - 1
            low, high = (profile.values[end] / 2 for end in ends)
            beyond = _in_ranges(np.fmax(low - numbers, numbers - high), high - low)
            np.fmax(signs, np.fmax.reduce(beyond), out=signs)
    return signs


def _leads(numbers: Floats) -> tuple[Ints, Floats]:
    """For each line, the row with its greatest number, and how far that lies beyond the others."""
    known, lines = np.where(np.isnan(numbers), -np.inf, numbers), np.arange(len(numbers))
    first = known[lines, rows := known.argmax(axis=1)]
    known[lines, rows] = -np.inf
    second, least = known.max(axis=1), np.fmin.reduce(numbers, axis=1)
    with np.errstate(invalid="ignore"):
        return rows, _in_ranges(first - second, second - least)


def unknown_words(profile: Profile, data: Instances, is_training: bool = False) -> Floats:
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


def _in_ranges(beyond: Floats, ranges: Floats) -> Floats:
    with np.errstate(all="ignore"):
        signs: Floats = np.log1p((beyond / ranges).clip(0, _FARTHEST))
    return signs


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
