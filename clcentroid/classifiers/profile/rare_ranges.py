"""For each numeric attribute, the ranges in which few training values lay, or none."""

from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask
from clcentroid.classifiers.profile.profile import Distribution, Profile

_RARE = 0.051  # the most of the values that such a range holds
_NO_RANGE = (np.inf, np.inf, 1.0)
_KINDS = 5  # below and above all values; the two tails; and around zero


class RareRanges(NamedTuple):
    places: Ints  # among the profile's watched attributes
    skips_zeros: Mask  # zero is the same in any unit, so where it is common it is left out
    rows: Floats  # that count
    lows: Floats  # kinds × attributes; the ends are not part of a range
    highs: Floats
    shares: Floats

    @property
    def is_outside(self) -> Mask:
        """For each kind, whether it lies beyond all training values."""
        return np.arange(_KINDS)[:, None] < 2


_KNOWN: WeakKeyDictionary[Profile, RareRanges] = WeakKeyDictionary()


def rare_ranges(profile: Profile) -> RareRanges:
    if profile not in _KNOWN:
        facts, ranges = [], []
        for place, own in enumerate(map(profile.of, profile.watched.tolist())):
            if own.attribute.is_numeric and not own.is_empty:
                zeros = own.at[own.values == 0].sum()
                skips_zeros = _RARE < zeros < 1 - 1e-7 and len(own.values) > 1
                rows = profile.rows * (1 - own.missing) * (1 - zeros * skips_zeros)
                facts.append((place, skips_zeros, rows))
                ranges.append(_ranges(without_zeros(own) if skips_zeros else own))
        places, skips, counts = np.reshape(facts, (-1, 3)).T
        table = np.reshape(ranges, (-1, _KINDS, 3)).T
        _KNOWN[profile] = RareRanges(places.astype(np.intp), skips > 0, counts, *table)
    return _KNOWN[profile]


def without_zeros(own: Distribution) -> Distribution:
    kept = own.values != 0
    zeros = own.at[~kept].sum()
    below = (own.below - zeros * (own.values > 0))[kept] / (1 - zeros)
    return replace(own, values=own.values[kept], below=below, at=own.at[kept] / (1 - zeros))


def _ranges(own: Distribution) -> list[tuple[float, float, float]]:
    values, above = own.values, 1 - own.below - own.at
    lower = [(-np.inf, values[i], own.below[i]) for i in np.flatnonzero(own.below <= _RARE)]
    upper = [(values[i], np.inf, above[i]) for i in np.flatnonzero(above <= _RARE)[::-1]]
    if own.attribute.type == "date":  # time goes on
        upper = []
    lower, upper = lower or [_NO_RANGE], upper or [_NO_RANGE]
    return [lower[0], upper[0], lower[-1], upper[-1], _around_zero(own)]


def _around_zero(own: Distribution) -> tuple[float, float, float]:
    """In a larger unit, values of both signs shrink to there."""
    if own.values[0] < 0 < own.values[-1]:
        sizes = np.abs(own.values).max() / 2.0 ** np.arange(1, 40)
        shares = own.ranks(sizes) - own.ranks(-sizes)
        for place in np.flatnonzero(shares <= _RARE)[:1]:
            return -sizes[place], sizes[place], shares[place]
    return _NO_RANGE
