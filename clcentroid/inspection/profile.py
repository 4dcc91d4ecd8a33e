"""A compact distribution of each attribute, and of the class, in the rows that trained a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from clcentroid.arrays import Floats, Ints, Mask, members, sum_by
from clcentroid.data.columns.attribute import Attribute, Column, is_missing
from clcentroid.data.columns.conversion import converted
from clcentroid.data.columns.sparse_columns import SparseColumns, nominal_mask
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import places_of
from clcentroid.data.table.sparse import dense_columns, is_sparse, nonzero_counts, sparse_matrix
from clcentroid.data.table.words import input_header
from clcentroid.inspection.traits import check_labels
from clcentroid.scoring.state import State
from clcentroid.threads import side_by_side

_WATCHED = (100, 1000)  # the least and the most attributes of a table that has more
_MOSTLY = 0.95  # of the rows; an attribute that is 0 in so many is the first to be left out
_LEAST_GAP = 1e-308

_TAIL = np.array([0.001, 0.01, 0.025])
_LEVELS = np.concatenate([_TAIL, np.arange(1, 20) / 20, 1 - _TAIL[::-1]])
_WIDE, _RARELY = 2000, 0.01  # attributes, and a share of rows that are not 0
_CELLS_AT_ONCE = 1 << 16
_SPREAD = (np.arange(8) + 0.5) / 8  # where the mass between two values is taken to lie

_Points = tuple[Ints, Floats, Floats, Floats]  # `owners`, `values`, `at` and `between` of a profile


def are_apart(values: Floats) -> Mask:
    """Of rising values, those to interpolate between: across a smaller gap, slopes overflow."""
    return np.append(True, np.diff(values / 2) > _LEAST_GAP)


@dataclass(frozen=True)
class Distribution:
    """Of one attribute. Shares are by weight and, but for `missing`, among the known values."""

    attribute: Attribute
    values: Floats  # rising: some quantiles with the least and the greatest, or every label's index
    below: Floats  # the share that is less than each of them
    at: Floats  # and the share that equals it
    missing: float

    @property
    def is_empty(self) -> bool:
        """Whether every value was missing. Such an attribute's quantiles are NaN."""
        return not len(self.values)

    def label_shares(self) -> Floats:
        """For each label that the attribute declares."""
        shares = np.zeros(self.attribute.num_values)
        shares[self.values.astype(np.intp)] = self.at
        return shares

    def quantiles(self, levels: ArrayLike) -> Floats:
        """Level 0 gives the least value, and 1 the greatest."""
        wanted = np.asarray(levels, np.float64)
        if self.is_empty:
            return np.full(wanted.shape, np.nan)
        steps = np.column_stack([self.below, self.below + self.at]).ravel()
        lower = (np.searchsorted(steps, wanted) - 1).clip(0, len(steps) - 2)
        widths = steps[lower + 1] - steps[lower]
        parts = ((wanted - steps[lower]) / np.where(widths > 0, widths, 1)).clip(0, 1)
        low, high = self.values[lower // 2], self.values[(lower + 1) // 2]
        found: Floats = (low * (1 - parts) + high * parts).clip(low, high)
        return np.where(wanted >= 1, self.values[-1], found)

    def ranks(self, numbers: ArrayLike) -> Floats:
        """For each number the share that is less, plus half of the share that equals it."""
        wanted = np.asarray(numbers, np.float64)
        if self.is_empty:
            return np.full(wanted.shape, np.nan)
        upper = np.searchsorted(self.values, wanted).clip(max=len(self.values) - 1)
        lower = (upper - 1).clip(min=0)
        low, high = self.values[lower] / 2, self.values[upper] / 2  # halves cannot overflow
        start = self.below[lower] + self.at[lower]
        parts = (wanted / 2).clip(low, high) - low
        ranks = start + (self.below[upper] - start) * (parts / np.where(high > low, high - low, 1))
        ranks = np.where(wanted == self.values[upper], (self.below + self.at / 2)[upper], ranks)
        return np.where(wanted < self.values[0], 0, np.where(wanted > self.values[-1], 1, ranks))

    def histogram(self, low: float, high: float, bars: int) -> tuple[Floats, Floats]:
        """The edges and the shares of at most so many bars. They share out whole numbers evenly."""
        edges = 2 * np.linspace(low / 2, high / 2, bars + 1)
        if (self.values == self.values.round()).all() and abs(high) < 1e15 and high - low < 200:
            step = np.ceil((high - low + 1) / bars)
            edges = np.arange(np.ceil(low) - 0.5, high + step, step)
        outer = np.nextafter(edges, np.where(edges == edges[0], -np.inf, np.inf))
        return edges, np.nan_to_num(np.diff(self.ranks(outer)))


@dataclass(frozen=True, eq=False)
class Profile:
    """The attributes' values lie one after another. Masses count rows of average weight."""

    header: Instances
    rows: int
    weight: float  # of all rows
    sizes: Ints  # of each attribute's part of the next three
    values: Floats
    at: Floats  # the mass of each value
    between: Floats  # and the mass between it and the one before
    missing: Floats  # of each attribute

    def of(self, attribute: str | int) -> Distribution:
        """By name or position. The class has one too."""
        index = self.header.index_of(attribute)
        own = slice(*self.starts[index : index + 2])
        at, between = self.at[own].astype(np.float64), self.between[own].astype(np.float64)
        ends = np.column_stack([between, at]).cumsum()
        known = ends[-1] if len(ends) and ends[-1] else 1
        missing = min(float(self.missing[index]) / self.rows, 1) if len(at) else 1
        return Distribution(
            self.header.attributes[index], self.values[own], ends[::2] / known, at / known, missing
        )

    def with_attribute(self, shares: Floats, missing: float) -> "Profile":
        """A further one, with these shares of 0, 1, 2 and so on. The header is left as it is."""
        values = np.flatnonzero(shares)
        return replace(
            self,
            sizes=np.append(self.sizes, len(values)),
            values=np.append(self.values, values),
            at=np.append(self.at, self.rows * shares[values]),
            between=np.append(self.between, 0 * values),
            missing=np.append(self.missing, self.rows * missing),
        )

    @cached_property
    def starts(self) -> Ints:
        """Of each attribute's part, and then the end."""
        return np.append(0, self.sizes.cumsum())

    @cached_property
    def owners(self) -> Ints:
        """The attribute of each of `values`."""
        return members(self.sizes)[0]

    @cached_property
    def zeros(self) -> Floats:
        """Each attribute's mass at 0, if that is one of its `values`."""
        return sum_by(self.owners, self.at * (self.values == 0), len(self.sizes))

    @cached_property
    def watched(self) -> Ints:
        """The attributes in which other rows are compared with these: the predictors but for
        counts of words and, of very many, those that are least often zero.
        """
        header = self.header
        predictors = [(index, header.attributes[index]) for index in header.predictors]
        own = np.array([i for i, a in predictors if a.text is None and not a.is_empty], np.intp)
        zeros, count = self.zeros[own], len(own)
        if count > _WATCHED[1]:
            count = int(np.clip(np.count_nonzero(zeros < _MOSTLY * self.rows), *_WATCHED))
        return np.sort(own[np.argsort(zeros, kind="stable")[:count]])

    @cached_property
    def input_header(self) -> Instances:
        return input_header(self.header)

    def added_to(self, state: State) -> State:
        arrays = {
            "profile sizes": self.sizes.astype(np.int32),
            "profile values": self.values,
            "profile masses": np.concatenate([self.at, self.between, self.missing]),
        }
        values = {"training rows": self.rows, "training weight": self.weight}
        return replace(state, values=state.values | values, arrays=state.arrays | arrays)


def stored_profile(state: State, header: Instances) -> Profile | None:
    if "profile sizes" not in state.arrays:
        return None
    sizes = state.indices("profile sizes", header.num_attributes, below=2**31)
    count = int(sizes.sum())
    values = state.numbers("profile values", count)
    masses = state.numbers("profile masses", 2 * count + len(sizes))
    at, between, missing = np.split(masses, [count, 2 * count])
    rows, weight = int(state.positive("training rows")), state.positive("training weight")
    profile = Profile(header, rows, weight, sizes, values, at, between, missing)
    check_labels(header, profile.owners, values, "a value of the profile")
    is_out_of_order = (values[1:] <= values[:-1]) & (np.diff(profile.owners) == 0)
    if not rows or (masses < 0).any() or is_out_of_order.any():
        raise ValueError("the profile does not fit the attributes")
    return profile


def watched_cells(data: Instances, profile: Profile) -> Floats:
    """Watched attributes × rows: numbers or labels' indices, NaN where missing and -1 if unknown.

    The rows must be as the user gave them, since matching takes unknown labels for missing.
    """
    attributes, watched = profile.header.attributes, profile.watched.tolist()
    places = watched
    if data.attributes != attributes:
        inputs = profile.input_header
        found = places_of(inputs, data.attribute_names())
        places = [found[inputs.index_of(attributes[index].name)] for index in watched]
    elif is_sparse(data):
        return sparse_matrix(data, watched).T.toarray()
    cells = np.empty((len(watched), len(data)))
    for line, index, place in zip(cells, watched, places, strict=True):
        given, target = data.columns[place], attributes[index]
        line[:] = converted(data.attributes[place], given, target)
        if target.is_nominal:
            line[is_missing(given)] = np.nan
    return cells


class _Sample(NamedTuple):
    """Weighted known values of some attributes."""

    owners: Ints
    values: Floats
    masses: Floats


def profile_of(data: Instances) -> Profile:
    """Its attributes must be numeric or nominal, and it must have a row with a weight above 0."""
    if not data.weights.all():
        data = data[data.weights > 0]
    scaled, count = data.weights / data.weights.max(), data.num_attributes
    masses, missing = scaled / scaled.mean(), np.zeros(count)
    is_nominal, is_rough = nominal_mask(data.attributes), np.zeros(count, bool)
    if count > _WIDE:  # the exact values of its rare numbers would swell the file
        is_rough[[i for i in data.predictors if data.attributes[i].type == "numeric"]] = True
        is_rough &= nonzero_counts(data) < _RARELY * len(data)
    dense, step = sorted(dense_columns(data).items()), _CELLS_AT_ONCE // len(data) + 1

    def points_from(first: int) -> _Points:
        samples = []
        for index, column in dense[first : first + step]:
            missing[index] = masses[is_missing(column)].sum()
            values, own = _sorted(_rough(column) if is_rough[index] else column, masses)
            samples.append(_Sample(np.full(len(values), index, np.int32), values, own))
        return _thinned(_joined(samples), is_nominal)

    parts = list(side_by_side(points_from, range(0, len(dense), step), len(data)))
    if isinstance(data.columns, SparseColumns):
        entries = data.columns.matrix.tocoo()
        own, is_known = masses[entries.row], ~np.isnan(entries.data)
        missing += sum_by(entries.col[~is_known], own[~is_known], count)
        has_zeros = np.bincount(entries.col, minlength=count) < len(data)
        has_zeros[list(data.columns.dense)] = False
        rest = (len(data) - sum_by(entries.col, own, count)[has_zeros]).clip(min=0)
        zeros = _Sample(np.flatnonzero(has_zeros), np.zeros(len(rest)), rest)
        values = np.where(is_rough[entries.col], _rough(entries.data), entries.data)
        others = _Sample(entries.col[is_known], values[is_known], own[is_known])
        parts.append(_thinned(_in_order([zeros, others]), is_nominal))
    weight = float(data.weights.max()) * float(scaled.sum())
    return _profile(data.header(), len(data), weight, parts, missing)


def merged(profiles: Sequence[Profile]) -> Profile:
    """Of all their rows, under the last one's header, which must declare the others' labels too."""
    if len(profiles) == 1:
        return profiles[0]
    header, rows = profiles[-1].header, sum(profile.rows for profile in profiles)
    weights = np.array([profile.weight for profile in profiles])
    shares = weights / weights.max()
    factors = rows * shares / shares.sum() / [profile.rows for profile in profiles]
    pairs = list(zip(profiles, factors, strict=True))
    sample = _in_order([_sample_of(profile, header, factor) for profile, factor in pairs])
    missing = np.sum([profile.missing * factor for profile, factor in pairs], axis=0)
    points = _thinned(sample, nominal_mask(header.attributes))
    return _profile(header, rows, sum(weights.tolist()), [points], missing)


def _profile(
    header: Instances, rows: int, weight: float, parts: list[_Points], missing: Floats
) -> Profile:
    owners, values, at, between = map(np.concatenate, zip(*parts, strict=True))
    order = owners.argsort(kind="stable")
    at, between, missing = (a.astype(np.float32) for a in (at[order], between[order], missing))
    sizes = np.bincount(owners, minlength=header.num_attributes)
    weight = min(weight, np.finfo(np.float64).max.item())
    return Profile(header, rows, weight, sizes, values[order], at, between, missing)


def _rough(values: Floats) -> Floats:
    """Rounded up to four bits."""
    fractions, exponents = np.frexp(values)
    with np.errstate(over="ignore"):
        rough = np.ldexp(np.copysign(np.ceil(np.abs(fractions) * 16), values) / 16, exponents)
    return np.where(np.isinf(rough), values, rough)


def _sorted(column: Column, masses: Floats) -> tuple[Floats, Floats]:
    """The known values, and their masses."""
    if column.dtype.kind != "f":
        totals = sum_by(column + 1, masses)[1:]
        return np.flatnonzero(totals) * 1.0, totals[totals > 0]
    values = np.sort(column)  # NaN comes last
    if (masses != 1).any():
        masses = masses[column.argsort()]
    known = np.searchsorted(values, np.nan)
    return values[:known], masses[:known]


def _thinned(sample: _Sample, is_nominal: Mask) -> _Points:
    """Keeps every label and, of numbers, the ends, those at `_LEVELS`, and the next after 0.

    The sample must be in order of attribute and value.
    """
    owners, values, masses = sample
    if not len(values):
        return owners, values, masses, masses
    is_first = np.append(True, owners[1:] != owners[:-1])
    runs = np.flatnonzero(is_first | np.append(True, values[1:] != values[:-1]))
    at = np.add.reduceat(masses, runs)
    ends, firsts = at.cumsum(), np.flatnonzero(is_first[runs])
    lasts = np.append(firsts[1:], len(runs)) - 1
    is_kept = np.repeat(is_nominal[owners[runs[firsts]]], lasts + 1 - firsts)
    is_kept[firsts] = is_kept[lasts] = True
    wide = np.flatnonzero(lasts - firsts > 1)
    before = ends[firsts[wide]] - at[firsts[wide]]
    cuts = before[:, None] + np.outer(ends[lasts[wide]] - before, _LEVELS)
    is_kept[np.searchsorted(ends, cuts).clip(max=len(ends) - 1)] = True
    is_kept[1:] |= is_kept[:-1] & (values[runs[:-1]] == 0)
    kept = np.flatnonzero(is_kept)
    between = np.append(0, ends[kept[1:] - 1] - ends[kept[:-1]])
    return owners[runs[kept]], values[runs[kept]], at[kept], between


def _sample_of(profile: Profile, header: Instances, factor: float) -> _Sample:
    """Values with about the profile's distribution, and with labels as `header` numbers them."""
    values = profile.values.copy()
    pairs = zip(profile.header.attributes, header.attributes, strict=True)
    for index, (old, new) in enumerate(pairs):
        if old.values != new.values:
            own = values[slice(*profile.starts[index : index + 2])]
            own[:] = [new.codes[old.values[int(code)]] for code in own]
    wide, count = np.flatnonzero(profile.between), len(_SPREAD)
    low, high = values[wide - 1, None], values[wide, None]
    inner = (low * (1 - _SPREAD) + high * _SPREAD).clip(low, high).ravel()
    masses = profile.between[wide].repeat(count) * factor / count
    spread = _Sample(profile.owners[wide].repeat(count), inner, masses)
    return _joined([_Sample(profile.owners, values, profile.at * factor), spread])


def _joined(samples: list[_Sample]) -> _Sample:
    return _Sample(*map(np.concatenate, zip(*samples, strict=True)))


def _in_order(samples: list[_Sample]) -> _Sample:
    owners, values, masses = _joined(samples)
    order = values.argsort()
    narrow = owners[order].astype(np.min_scalar_type(owners.max(initial=0)))  # is sorted by radix
    order = order[narrow.argsort(kind="stable")]
    return _Sample(owners[order], values[order], masses[order])
