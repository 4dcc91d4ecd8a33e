"""Describing groups of training rows: a typical row of each, and what tells it from all others.

`attracting` has each row's group, as views × rows. The rows must be in random order. `sparse` are
the attributes that are mostly 0.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, members, offsets, sum_by
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.table.headers import LEAST_ROWS
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import sparse_matrix
from clcentroid.inspection.segments import Segments
from clcentroid.inspection.traits import COMPARED, LISTED, TRAITS, Conditions, most_relevant

_TYPICAL_ROWS = (25, 400)  # the least and the most of a group's rows that describe it
_TYPICAL_CELLS = 150_000
_MOST_MEDIANS = 100  # numeric attributes; more get their means, which need no sorting
_NEARBY_ROWS = 500  # among which a small group's neighbours are sought

_MOST_SEGMENTS = 150  # which keeps a model's file small
MOST_DENSE = 16  # attributes
MOST_LABELS = 50
_LEVELS = np.array([1, 2.5, *range(5, 100, 5), 97.5, 99]) / 100
_SECOND_BOUND = 0.08  # what it must add to the gap between the two shares
_NEGATION = 0.02  # likewise
_LEAST_GAP = 0.1


def sample_of(data: Instances, count: int) -> tuple[Ints, Instances]:
    """About the first so many rows, and more of rare classes. Each class keeps its weight."""
    if len(data) <= count:
        return np.arange(len(data)), data
    classes = data.classes if data.class_attribute.is_nominal else np.zeros(len(data), np.intp)
    sizes, ranks = np.bincount(classes), np.empty(len(data), np.intp)
    ranks[_stable_order(classes)] = members(sizes)[1]
    wanted = np.maximum(sizes * count / len(data), count / 4 / len(sizes))
    rows = np.flatnonzero(ranks < wanted[classes])
    sample, own = data[rows], classes[rows]
    factors = sum_by(classes, data.weights)[own] / sum_by(own, sample.weights)[own]
    return rows, sample._with_rows(sample.columns, sample.weights * factors)


def overall_outcome(data: Instances) -> Floats:
    """Each class's share, or the mean and standard deviation of a number."""
    if data.class_attribute.is_nominal:
        return sum_by(data.classes, data.weights / data.weights.sum(), data.num_classes)
    return np.ravel(moments(np.zeros(len(data), np.intp), data.classes, data.weights))


def moments(groups: Ints, values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each group's mean and deviation."""
    origins = np.zeros(groups.max() + 1)
    origins[groups[::-1]] = values[::-1]  # any of its own, to be exact for 1e9 plus a little
    totals, gaps = sum_by(groups, weights), values - origins[groups]
    unit = np.abs(gaps).max() or 1  # so that squares neither overflow nor vanish
    means, squares = (sum_by(groups, weights * (gaps / unit) ** power) / totals for power in (1, 2))
    return origins + unit * means, unit * np.sqrt(np.maximum(squares - means**2, 0))


def typical_rows(
    data: Instances,
    attracting: Ints,
    count: int,
    classes: Ints | None,
    distances: Callable[[Ints], Floats],
    sparse: Ints,
) -> tuple[Floats, Floats]:
    """The `values` and `cover` of so many `Segments`, which have these `classes` or else numbers.

    A small one is described with its nearest rows, by `distances`: segments × the given rows.
    """
    groups, rows = attracting.ravel(), np.tile(np.arange(len(data)), len(attracting))
    weights, outcomes = data.weights[rows], data.classes[rows]
    is_small = np.bincount(groups, minlength=count) < LEAST_ROWS
    small, near = np.flatnonzero(is_small), np.empty((0, LEAST_ROWS), np.intp)
    values = np.full((count, data.num_attributes), np.nan)
    if len(small):  # its own rows come first, then the nearest of its class, and then any
        some = np.nonzero(np.isin(attracting, small))[1]
        some = np.union1d(some, sample_of(data, _NEARBY_ROWS)[0])
        gaps = distances(some)[small]
        far = np.ptp(gaps) + 1
        gaps += 2 * far * (attracting[:, None, some] != small[:, None]).all(axis=0)
        if classes is not None:
            gaps += far * (classes[small, None] != data.classes[some])
        nearest = some[gaps.argsort(kind="stable")[:, : 2 * LEAST_ROWS]]
        # Where one of the few lacks a value, it is taken from twice as many.
        for near in nearest, np.sort(nearest[:, :LEAST_ROWS]):
            pairs = np.arange(len(small)).repeat(near.shape[1]), near.ravel()
            found = _summaries(data, *pairs, np.ones(near.size), sparse, 0)
            is_told = ~np.isnan(found) & (len(data) >= LEAST_ROWS)
            values[small] = np.where(is_told, found, values[small])
    if not is_small.all():
        values[~is_small] = typical_values(data, attracting, ~is_small, sparse)
    if classes is not None:
        values[:, data.class_index] = classes
        second = sum_by(groups, weights * (outcomes == classes[groups]), count)
    else:
        is_own = ~is_small[groups]
        values[:, data.class_index], second = moments(
            np.append(groups[is_own], small.repeat(near.shape[1])),
            np.append(outcomes[is_own], data.classes[near]),
            np.append(weights[is_own], np.ones(near.size)),
        )
    return values, np.column_stack([sum_by(groups, weights, count), second])


def typical_values(data: Instances, attracting: Ints, is_wanted: Mask, sparse: Ints) -> Floats:
    """The wanted groups × attributes: the medians and commonest labels of some of their rows."""
    sizes = np.bincount(attracting.ravel(), minlength=len(is_wanted))
    most = _TYPICAL_CELLS // len(sizes) // (data.num_attributes - len(sparse))
    groups, numbers = members(sizes[is_wanted].clip(max=int(np.clip(most, *_TYPICAL_ROWS))))
    places = offsets(sizes)[is_wanted][groups] + numbers
    rows = _stable_order(attracting.ravel())[places] % len(data)
    return _summaries(data, groups, rows, data.weights[rows], sparse, _MOST_MEDIANS)


def _stable_order(codes: Ints) -> Ints:
    return codes.astype(np.min_scalar_type(codes.max())).argsort(kind="stable")  # by radix


def _summaries(
    data: Instances, groups: Ints, rows: Ints, weights: Floats, sparse: Ints, most_medians: int
) -> Floats:
    """From pairs of a group and a row. Of a few rows, a median would be one row's own value, and
    that of a sparse attribute is nearly always 0.
    """
    from scipy.sparse import csr_array

    values = np.empty((int(groups[-1]) + 1, data.num_attributes))
    shares = weights / sum_by(groups, weights)[groups]
    averaging = csr_array((shares, (groups, rows)), (len(values), len(data)))
    is_nominal = np.array([attribute.is_nominal for attribute in data.attributes])
    is_dense = ~np.isin(np.arange(data.num_attributes), sparse)
    if labels := np.flatnonzero(is_nominal & is_dense).tolist():
        codes = np.array([data.columns[i][rows] for i in labels])
        values[:, labels] = _modes(codes, groups, weights).T
    if len(numbers := np.flatnonzero(~is_nominal & is_dense).tolist()) > most_medians:
        values[:, numbers] = _means(np.array([data.columns[i] for i in numbers]).T, averaging)
    elif numbers:
        cells = np.array([data.columns[i][rows] for i in numbers])
        values[:, numbers] = _medians(cells, groups, weights).T
    if len(sparse):
        matrix = sparse_matrix(data, sparse)
        matrix.data = np.nan_to_num(matrix.data)
        # Three digits are enough to read, and make a smaller file.
        fractions, exponents = np.frexp((averaging @ matrix).toarray())
        values[:, sparse] = np.ldexp((fractions * 1024).round() / 1024, exponents)
        values[:, is_nominal] = values[:, is_nominal].round()
    return values


def _means(numbers: Floats, averaging: Any) -> Floats:
    """Groups × attributes, from rows × attributes. NaN unless most, and enough, are known."""
    is_missing = np.isnan(numbers)
    least, greatest = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    numbers, is_enough, known = np.ascontiguousarray(numbers), True, 1
    if is_missing.any():
        numbers, known = np.where(is_missing, 0, numbers), averaging @ ~is_missing
        is_enough = (known >= 0.5) & (averaging.sign() @ ~is_missing >= LEAST_ROWS)
    is_whole = (numbers == numbers.round()).all(axis=0)
    means: Floats = (averaging @ numbers / np.where(is_enough, known, np.nan)).clip(least, greatest)
    means[:, is_whole] = means[:, is_whole].round()
    return means


def _modes(codes: Ints, groups: Ints, weights: Floats) -> Floats:
    """Attributes × groups: the commonest label; NaN if missing values are commoner."""
    size, count = int(codes.max()) + 2, int(groups[-1]) + 1
    keys = (np.arange(len(codes))[:, None] * count + groups) * size + codes % size
    cells, places = np.unique(keys.ravel(), return_inverse=True)
    owners, masses = cells // size, sum_by(places, np.tile(weights, len(codes)))
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    tops = np.flatnonzero(masses == np.maximum.reduceat(masses, firsts)[owners])
    modes = cells[tops[np.searchsorted(tops, firsts)]] % size
    return np.where(modes == size - 1, np.nan, modes).reshape(len(codes), count)


def _medians(numbers: Floats, groups: Ints, weights: Floats) -> Floats:
    """Attributes × groups; NaN where most values are missing."""
    order = numbers.argsort(axis=1)  # NaN comes last
    by_group = groups.astype(np.min_scalar_type(groups[-1]))[order].argsort(axis=1, kind="stable")
    order = np.take_along_axis(order, by_group, axis=1)
    numbers, firsts = np.take_along_axis(numbers, order, axis=1), np.unique(groups, True)[1]
    shares = (weights / sum_by(groups, weights)[groups])[order]
    known = np.add.reduceat(shares * ~np.isnan(numbers), firsts, axis=1)
    is_below = shares.cumsum(axis=1) - groups < known[:, groups] / 2 - 1e-9
    medians = np.take_along_axis(numbers, firsts + np.add.reduceat(is_below, firsts, 1, int), 1)
    return np.where(known >= 0.5 - 1e-9, medians, np.nan)


def found_conditions(
    segments: Segments, data: Instances, attracting: Ints, sparse: Ints
) -> Conditions:
    """They go to the segments that are shown first, if those have enough rows."""
    from scipy.sparse import csr_array, vstack

    leading, relevance = segments.leading, segments.emphasis
    wanted = np.append(leading, segments.order[~np.isin(segments.order, leading)])
    sizes = np.bincount(attracting.ravel(), minlength=len(segments))
    sizes = np.minimum(sizes, len(data) - sizes)  # of its rows or of the others, if those are fewer
    chosen, weights = wanted[sizes[wanted] >= LEAST_ROWS], data.weights / data.weights.max()
    chosen, rows = chosen[:_MOST_SEGMENTS], np.tile(np.arange(len(data)), len(attracting))
    owning = csr_array((weights[rows], (attracting.ravel(), rows)), (len(segments), len(data)))
    owning = vstack([owning[chosen], csr_array(weights[None])], "csr")  # all rows come last

    ranked = most_relevant(relevance)
    is_word = np.array([data.attributes[index].text is not None for index in ranked], bool)
    is_sparse = is_word | np.isin(ranked, sparse)
    dense, words = ranked[~is_sparse][:MOST_DENSE], np.sort(ranked[is_sparse][:COMPARED])
    found = [_best_test(owning, data.attributes[i], data.values(i)) for i in dense.tolist()]
    # A sparse attribute has one test: whether it is 0, or has its first label.
    here, elsewhere = _shares(owning, (owning @ sparse_matrix(data, words).astype(bool)).toarray())
    gaps = np.maximum(here - elsewhere, (elsewhere - here) / 2)  # presence says more
    fields = np.dstack([*found, [gaps, 0 * here, 0 * here, 1 - here, 1 - elsewhere]])

    attributes, by_chance = np.append(dense, words), 1 / np.sqrt(sizes[chosen, None])
    merits = np.where(fields[0] > np.maximum(by_chance, _LEAST_GAP), fields[0], 0)
    merits *= relevance[attributes] ** 0.25
    best = np.argsort(-merits, axis=1, kind="stable")[:, :TRAITS]
    owners, ranks = np.nonzero(np.take_along_axis(merits, best, axis=1))
    bounds, shares = np.split(fields[1:, owners, best[owners, ranks]], 2)
    is_partial = np.abs(shares - 0.5) < 0.5 - 1e-9  # only then may it not read as none, or all
    percents = np.rint(100 * np.where(is_partial, shares.clip(0.01, 0.99), shares)).astype(int)
    return Conditions(chosen[owners], attributes[best[owners, ranks]], bounds, percents)


def _best_test(owning: Any, attribute: Attribute, values: Floats) -> Floats:
    """5 × segments: its merit, its two bounds, and the shares that meet it here and elsewhere."""
    from scipy.sparse import eye_array

    # Each test is a set of bins: `within` is bins × tests. The last of either is to be missing.
    if attribute.is_nominal:
        bins, common = label_bins(attribute, values)
        within, bounds = np.eye(len(common) + 2)[:, 1:-1], np.array([common, common])
    else:
        bins, edges, distinct = number_bins(attribute, values)
        pairs, places = np.array(np.triu_indices(len(edges), 1)), np.arange(len(edges))[:, None]
        pairs = pairs[:, pairs[1] - pairs[0] < len(edges) - 1]  # but for the whole range
        within, bounds = (pairs[0] <= places) & (places < pairs[1]), edges[pairs]
        if len(distinct) <= len(_LEVELS):  # then a single bin is a single value
            bounds = np.where(pairs[1] - pairs[0] == 1, distinct[pairs[0]], bounds)
    masses = (owning @ eye_array(len(within), format="csr")[bins]).toarray()
    here, elsewhere = _shares(owning, np.hstack([masses @ within, masses[:, -1:]]))
    bounds = np.hstack([bounds, [[np.nan], [np.nan]]])
    gaps, is_range = here - elsewhere, bounds[0] < bounds[1]
    # Of a few labels, naming one that it has reads better than "is not No".
    is_plain = is_range | (0 < attribute.num_values <= LISTED) & ~np.isnan(bounds[0])
    gaps = np.where(is_plain, gaps, np.maximum(gaps, -gaps - _NEGATION))
    gaps -= _SECOND_BOUND * (is_range & np.isfinite(bounds).all(axis=0))
    best = np.arange(len(gaps)), gaps.round(9).argmax(axis=1)
    return np.vstack([gaps[best], bounds[:, best[1]], here[best], elsewhere[best]])


def _shares(owning: Any, masses: Floats) -> tuple[Floats, Floats]:
    """Segments × tests: of the segment's weight, and of the other rows'."""
    sizes = owning.sum(axis=1)[:, None]
    here = masses[:-1] / sizes[:-1].clip(min=1e-300)
    elsewhere = (masses[-1] - masses[:-1]) / (sizes[-1] - sizes[:-1]).clip(min=1e-300)
    return here.clip(0, 1), elsewhere.clip(0, 1)


def label_bins(attribute: Attribute, values: Floats) -> tuple[Ints, Ints]:
    """Each row's bin, and the labels of bin 1 and on. The first bin has all rarer labels, and the
    last the missing values.
    """
    codes = np.nan_to_num(values, nan=attribute.num_values).astype(np.intp)
    counts = np.bincount(codes, minlength=attribute.num_values + 1)[:-1]
    common = np.argsort(-counts, kind="stable")[:MOST_LABELS]
    bins = np.zeros(attribute.num_values + 1, np.intp)
    bins[[*common, -1]] = np.arange(len(common) + 1) + 1
    return bins[codes], common


def number_bins(attribute: Attribute, values: Floats) -> tuple[Ints, Floats, Floats]:
    """Each row's bin, the bins' edges, and the distinct values. Missing ones get a last bin."""
    known = np.sort(values[~np.isnan(values)])
    distinct = known[np.append(True, known[1:] > known[:-1])[: len(known)]]
    cuts = distinct[:-1]
    if len(distinct) > len(_LEVELS):
        cuts = np.unique(known[(_LEVELS * len(known)).astype(np.intp)])
        cuts = cuts if attribute.type == "date" else _rounded(cuts)
    below = (cuts[:, None] < values).sum(axis=0, dtype=np.uint8)  # quicker than a search
    bins = np.where(np.isnan(values), len(cuts) + 1, below).astype(np.intp)
    return bins, np.concatenate([[-np.inf], cuts, [np.inf]]), distinct


def _rounded(cuts: Floats) -> Floats:
    """Each to as few digits as its neighbours allow, so that a condition holds as it is printed."""
    gaps = np.diff(cuts / 2, prepend=-np.inf, append=np.inf)
    slack = np.minimum(np.minimum(gaps[:-1], gaps[1:]), np.abs(cuts) / 8)
    digits = 2 * slack.clip(1e-300, 1e300)
    rounded = map(round, cuts.tolist(), (-np.floor(np.log10(digits))).astype(int).tolist())
    return np.unique([float(f"{cut:.12g}") for cut in rounded])
