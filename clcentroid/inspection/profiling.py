"""Making the profile of a table, and one profile of several."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, sum_by
from clcentroid.data.columns.attribute import Column, is_missing
from clcentroid.data.columns.sparse_columns import SparseColumns, nominal_mask
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import dense_columns, nonzero_counts
from clcentroid.inspection.profile import Profile
from clcentroid.threads import side_by_side

_TAIL = np.array([0.001, 0.01, 0.025])
_LEVELS = np.concatenate([_TAIL, np.arange(1, 20) / 20, 1 - _TAIL[::-1]])
_WIDE, _RARELY = 2000, 0.01  # attributes, and a share of rows that are not 0
_CELLS_AT_ONCE = 1 << 16
_SPREAD = (np.arange(8) + 0.5) / 8  # where the mass between two values is taken to lie

_Points = tuple[Ints, Floats, Floats, Floats]  # `owners`, `values`, `at` and `between` of a profile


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
