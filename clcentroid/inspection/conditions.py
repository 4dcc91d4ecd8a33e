"""Finding, in the training rows, the conditions that tell each segment from all other rows."""

from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.table.headers import LEAST_ROWS
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import sparse_matrix
from clcentroid.inspection.segments import Segments
from clcentroid.inspection.traits import COMPARED, TRAITS, Conditions

_MOST_ROWS = 20_000
_MOST_SEGMENTS = 150  # which keeps a model's file small
_MOST_DENSE = 24  # attributes
_MOST_LABELS = 50
_LEVELS = np.array([1, 2.5, *range(5, 100, 5), 97.5, 99]) / 100
_SECOND_BOUND = 0.08  # what it must add to the gap between the two shares
_NEGATION = 0.02  # likewise
_LEAST_GAP = 0.1


class _Tests(NamedTuple):
    """Of one attribute, each a set of its bins."""

    bins: Ints  # of each row; the last is for missing values
    members: Floats  # bins × tests
    bounds: Floats  # 2 × tests


class _Found(NamedTuple):
    """For each segment, one condition on each of some attributes."""

    attributes: Ints
    gaps: Floats  # segments × attributes
    fields: Floats  # 4 × segments × attributes: the two bounds, and the two shares


def found_conditions(
    segments: Segments, data: Instances, attracting: Ints, sparse: Ints
) -> Conditions:
    """`attracting` has each row's prototype, views × rows, and the rows are in random order.
    Conditions go to the segments that are shown first, if they have enough rows.
    """
    leading, relevance = segments.leading, segments.emphasis
    wanted = np.append(leading, segments.order[~np.isin(segments.order, leading)])
    data, attracting = data[:_MOST_ROWS], attracting[:, :_MOST_ROWS]
    sizes = np.bincount(attracting.ravel(), minlength=len(segments))
    chosen = wanted[np.minimum(sizes, len(data) - sizes)[wanted] >= LEAST_ROWS][:_MOST_SEGMENTS]
    places = np.full(len(sizes), -1)
    places[chosen] = range(len(chosen))
    groups = _Groups(places[attracting], data.weights / data.weights.max(), len(chosen))

    ranked = np.argsort(-relevance, kind="stable")[: np.count_nonzero(relevance > 0)]
    is_word = np.array([data.attributes[index].text is not None for index in ranked], bool)
    is_sparse = is_word | np.isin(ranked, sparse)
    found = [groups.of_dense(data, index) for index in ranked[~is_sparse][:_MOST_DENSE]]
    found.append(groups.of_sparse(data, ranked[is_sparse][:COMPARED]))
    attributes, gaps, fields = (np.concatenate(part, -1) for part in zip(*found, strict=True))
    by_chance = 1 / np.sqrt(np.minimum(sizes, len(data) - sizes)[chosen, None])
    merits = np.where(gaps > np.maximum(by_chance, _LEAST_GAP), gaps, 0)
    merits *= relevance[attributes] ** 0.25
    best = np.argsort(-merits, axis=1, kind="stable")[:, :TRAITS]
    rows, ranks = np.nonzero(np.take_along_axis(merits, best, axis=1))
    bounds, shares = np.split(fields[:, rows, best[rows, ranks]], 2)
    is_partial = np.abs(shares - 0.5) < 0.5 - 1e-9  # only then may it not read as none, or all
    percents = np.rint(100 * np.where(is_partial, shares.clip(0.01, 0.99), shares)).astype(int)
    return Conditions(chosen[rows], attributes[best[rows, ranks]], bounds, percents)


class _Groups:
    def __init__(self, places: Ints, weights: Floats, count: int) -> None:
        self._count, self._all_weights = count, weights
        self._places, self._rows = places[places >= 0], np.nonzero(places >= 0)[1]
        self._weights = weights[self._rows]
        self._sizes = sum_by(self._places, self._weights, count)[:, None]

    def of_dense(self, data: Instances, index: int) -> _Found:
        attribute, values = data.attributes[index], data.values(int(index))
        tests = _of_labels if attribute.is_nominal else _of_numbers
        bins, members, bounds = tests(attribute, values)
        size = len(members)
        own = sum_by(self._places * size + bins[self._rows], self._weights, self._count * size)
        totals = sum_by(bins, self._all_weights, size)
        here, elsewhere = self._shares(own.reshape(-1, size) @ members, totals @ members)
        gaps, is_range = here - elsewhere, bounds[0] < bounds[1]
        gaps = np.where(is_range, gaps, np.maximum(gaps, -gaps - _NEGATION))
        gaps -= _SECOND_BOUND * (is_range & np.isfinite(bounds).all(axis=0))
        best = np.arange(self._count), gaps.round(9).argmax(axis=1)
        fields = np.vstack([bounds[:, best[1]], here[best], elsewhere[best]])
        return _Found(np.array([index]), gaps[best][:, None], fields[..., None])

    def of_sparse(self, data: Instances, attributes: Ints) -> _Found:
        """Whether each is 0, or has its first label."""
        if not len(attributes):
            return _Found(attributes, np.empty((self._count, 0)), np.empty((4, self._count, 0)))
        from scipy.sparse import csr_array

        attributes = np.sort(attributes)
        is_present = sparse_matrix(data, attributes).astype(bool)
        members = csr_array((self._weights, (self._places, self._rows)), (self._count, len(data)))
        own, totals = (members @ is_present).toarray(), self._all_weights @ is_present
        here, elsewhere = self._shares(own, np.asarray(totals))
        gaps = np.maximum(here - elsewhere, (elsewhere - here) / 2)  # presence says more
        return _Found(attributes, gaps, np.array([0 * here, 0 * here, 1 - here, 1 - elsewhere]))

    def _shares(self, own: Floats, totals: Floats) -> tuple[Floats, Floats]:
        """Segments × tests: of the segment's weight, and of the other rows'."""
        here = own / self._sizes.clip(min=1e-300)
        elsewhere = (totals - own) / (self._all_weights.sum() - self._sizes).clip(min=1e-300)
        return here.clip(0, 1), elsewhere.clip(0, 1)


def _of_labels(attribute: Attribute, values: Floats) -> _Tests:
    codes = np.nan_to_num(values, nan=attribute.num_values).astype(np.intp)
    counts = np.bincount(codes, minlength=attribute.num_values + 1)[:-1]
    common = np.argsort(-counts, kind="stable")[:_MOST_LABELS]
    bins = np.zeros(attribute.num_values + 1, np.intp)  # the first is for all rarer labels
    bins[[*common, -1]] = np.arange(len(common) + 1) + 1
    bounds = np.tile(np.append(common, np.nan), (2, 1))
    return _Tests(bins[codes], np.eye(len(common) + 2)[:, 1:], bounds)


def _of_numbers(attribute: Attribute, values: Floats) -> _Tests:
    known = np.sort(values[~np.isnan(values)])
    distinct = known[np.append(True, known[1:] > known[:-1])[: len(known)]]
    cuts = distinct[:-1]
    if not (is_discrete := len(distinct) <= len(_LEVELS)):
        cuts = np.unique(known[(_LEVELS * len(known)).astype(np.intp)])
        cuts = cuts if attribute.type == "date" else _rounded(cuts)
    edges = np.concatenate([[-np.inf], cuts, [np.inf]])
    pairs = np.array(np.triu_indices(len(edges), 1))
    pairs = pairs[:, pairs[1] - pairs[0] < len(edges) - 1]  # but for the whole range
    numbers = np.arange(len(edges))[:, None]
    members = np.hstack([(pairs[0] <= numbers) & (numbers < pairs[1]), numbers == len(edges) - 1])
    bounds = edges[pairs]
    if is_discrete:
        bounds = np.where(pairs[1] - pairs[0] == 1, distinct[pairs[0]], bounds)
    bins = np.where(np.isnan(values), len(edges) - 1, np.searchsorted(cuts, values))
    return _Tests(bins, members * 1.0, np.hstack([bounds, [[np.nan], [np.nan]]]))


def _rounded(cuts: Floats) -> Floats:
    """Each to as few digits as its neighbours allow, so that a condition holds as it is printed."""
    gaps = np.diff(cuts / 2, prepend=-np.inf, append=np.inf)
    slack = np.minimum(np.minimum(gaps[:-1], gaps[1:]), np.abs(cuts) / 8)
    digits = 2 * slack.clip(1e-300, 1e300)
    rounded = map(round, cuts.tolist(), (-np.floor(np.log10(digits))).astype(int).tolist())
    return np.unique([float(f"{cut:.12g}") for cut in rounded])
