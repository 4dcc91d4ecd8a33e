"""Entropy of class weights, in bits."""

import numpy as np

from clcentroid.arrays import Floats

_NOTHING = 1e-6  # smaller weights are rounding noise


def xlogx(weights: Floats) -> Floats:
    products: Floats = weights * np.log2(np.where(weights < _NOTHING, 1, weights))
    return products


def total_entropy(weights: Floats) -> Floats:
    """Of each row of class weights, times the row's total."""
    entropies: Floats = xlogx(weights.sum(axis=1)) - xlogx(weights).sum(axis=1)
    return entropies
