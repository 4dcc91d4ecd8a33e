"""How many of some rows reach a value: an upper tail, in a few numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats

STEPS = 28
_LEVELS = np.concatenate([np.linspace(1, 0.2, 11), np.geomspace(0.15, 3e-4, STEPS - 12), [0]])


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
