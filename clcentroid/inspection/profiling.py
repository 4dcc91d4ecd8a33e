"""Making the profile of a table, and one profile of several."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, sum_by
from clcentroid.data.columns.attribute import Column
from clcentroid.data.columns.sparse_columns import SparseColumns, nominal_mask
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import dense_columns, nonzero_counts
from clcentroid.inspection.profile import Profile
from clcentroid.threads import map_ahead, side_by_side, threads_for

_TAIL = np.array([0.001, 0.01, 0.025])
_LEVELS = np.concatenate([_TAIL, np.arange(1, 20) / 20, 1 - _TAIL[::-1]])
_WIDE, _RARELY = 2000, 0.01  # attributes, and a share of rows that are not 0
_CELLS_AT_ONCE = 1 << 16
_SPREAD = (np.arange(8) + 0.5) / 8  # where the mass between two values is taken to lie


class _Sample(NamedTuple):
    """Weighted values of some attributes."""

    owners: Ints
    values: Floats
    masses: Floats


class _Points(NamedTuple):
    owners: Ints
    values: Floats
    at: Floats
    between: Floats


def profile_of(data: Instances) -> Profile:
    """Its attributes must be numeric or nominal, and it must have a row with a weight above 0."""
    if not data.weights.all():
        data = data[data.weights > 0]
    scaled = data.weights / data.weights.max()
    masses, missing = scaled / scaled.mean(), np.zeros(data.num_attributes)
    is_nominal = nominal_mask(data.attributes)
    samples, threads = _samples(data, masses, missing), threads_for(data.num_attributes, len(data))
    parts = list(map_ahead(lambda sample: _thinned(sample, is_nominal), samples, threads))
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
    sample = _joined([_sample_of(profile, header, factor) for profile, factor in pairs])
    missing = np.sum([profile.missing * factor for profile, factor in pairs], axis=0)
    points = _thinned(_in_order(sample), nominal_mask(header.attributes))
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


def _samples(data: Instances, masses: Floats, missing: Floats) -> Iterator[_Sample]:
    """In order of attribute and value. Adds the masses of missing values to `missing`."""
    is_even, is_rough = bool((masses == 1).all()), _rough_attributes(data)
    dense, step = sorted(dense_columns(data).items()), _CELLS_AT_ONCE // len(data) + 1

    def sample_from(first: int) -> _Sample:
        samples = []
        for index, column in dense[first : first + step]:
            values, own, missing[index] = _sorted_column(
                _rough(column) if is_rough[index] else column, masses, is_even
            )
            samples.append(_Sample(np.full(len(values), index, np.int32), values, own))
        return _joined(samples)

    yield from side_by_side(sample_from, range(0, len(dense), step), len(data))
    if isinstance(data.columns, SparseColumns):
        entries, count = data.columns.matrix.tocoo(), data.num_attributes
        own, is_known = masses[entries.row], ~np.isnan(entries.data)
        missing += sum_by(entries.col[~is_known], own[~is_known], count)
        has_zeros = np.bincount(entries.col, minlength=count) < len(data)
        values = np.where(is_rough[entries.col], _rough(entries.data), entries.data)
        has_zeros[list(data.columns.dense)] = False
        rest = (len(data) - sum_by(entries.col, own, count)[has_zeros]).clip(min=0)
        zeros = _Sample(np.flatnonzero(has_zeros), np.zeros(len(rest)), rest)
        others = _Sample(entries.col[is_known], values[is_known], own[is_known])
        yield _in_order(_joined([zeros, others]))


def _rough_attributes(data: Instances) -> Mask:
    """The rare numeric predictors of a wide table, whose exact values would swell the file."""
    is_rough = np.zeros(data.num_attributes, bool)
    if data.num_attributes > _WIDE:
        is_rough[[i for i in data.predictors if data.attributes[i].type == "numeric"]] = True
        is_rough &= nonzero_counts(data) < _RARELY * len(data)
    return is_rough


def _rough(values: Floats) -> Floats:
    """Rounded up to four bits."""
    fractions, exponents = np.frexp(values)
    with np.errstate(over="ignore"):
        rough = np.ldexp(np.copysign(np.ceil(np.abs(fractions) * 16), values) / 16, exponents)
    return np.where(np.isinf(rough), values, rough)


def _sorted_column(column: Column, masses: Floats, is_even: bool) -> tuple[Floats, Floats, float]:
    """The known values, their masses, and the mass of the others."""
    if column.dtype.kind != "f":
        totals = sum_by(column + 1, masses)
        codes = np.flatnonzero(totals[1:])
        return codes * 1.0, totals[1:][codes], totals[0]
    if is_even:
        values = np.sort(column)
    else:
        order = column.argsort()
        values, masses = column[order], masses[order]
    known = np.searchsorted(values, np.nan)
    return values[:known], masses[:known], masses[known:].sum()


def _thinned(sample: _Sample, is_nominal: Mask) -> _Points:
    """Keeps every label and, of numbers, the ends, those at `_LEVELS`, and the next after 0."""
    owners, values, masses = sample
    if not len(values):
        return _Points(owners, values, masses, masses)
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
    return _Points(owners[runs[kept]], values[runs[kept]], at[kept], between)


def _sample_of(profile: Profile, header: Instances, factor: float) -> _Sample:
    """Values with about the profile's distribution, and with labels as `header` numbers them."""
    values = profile.values.copy()
    pairs = zip(profile.header.attributes, header.attributes, strict=True)
    for index, (old, new) in enumerate(pairs):
        if old.values != new.values:
            own = values[slice(*profile.starts[index : index + 2])]
            own[:] = [new.codes[old.values[int(code)]] for code in own]
    wide = np.flatnonzero(profile.between)
    inner = np.outer(values[wide - 1], 1 - _SPREAD) + np.outer(values[wide], _SPREAD)
    spread = _Sample(
        profile.owners[wide].repeat(len(_SPREAD)),
        inner.clip(values[wide - 1, None], values[wide, None]).ravel(),
        profile.between[wide].repeat(len(_SPREAD)) * factor / len(_SPREAD),
    )
    return _joined([_Sample(profile.owners, values, profile.at * factor), spread])


def _joined(samples: list[_Sample]) -> _Sample:
    return _Sample(*map(np.concatenate, zip(*samples, strict=True)))


def _in_order(sample: _Sample) -> _Sample:
    order = sample.values.argsort()
    owners = sample.owners[order]  # narrow ones are sorted much faster
    order = order[owners.astype(np.min_scalar_type(owners.max(initial=0))).argsort(kind="stable")]
    return _Sample(sample.owners[order], sample.values[order], sample.masses[order])
