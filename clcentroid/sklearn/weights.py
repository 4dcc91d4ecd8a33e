"""Sample weights, of which only the ratios matter, as row weights, which count rows.

Boosting passes weights that sum to 1. Taken as counts, they would make a table of one row.
"""

import numpy as np
from numpy.typing import NDArray

_MOST_COPIES = 10_000  # beyond this, any ratio is whole within the tolerance
_TOLERANCE = 1e-6  # single-precision weights are no more exact


def as_counts(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """The least whole numbers in the same ratios, where those are plain to see; or else a mean
    of 1. Some weight must be above 0.
    """
    is_counted = weights > 0
    shares = weights / weights.max()
    if (lightest := shares[is_counted].min()) * _MOST_COPIES >= 1:
        copies: NDArray[np.float64] = np.round(shares / lightest)
        if np.allclose(shares / lightest, copies, _TOLERANCE, 0):
            return copies
    if weights.max() < 2**31 and (weights == np.round(weights)).all():
        return weights / float(np.gcd.reduce(weights.astype(np.int64)))
    # Rounding hides the last digits, which do depend on the scale.
    return np.array(shares / shares[is_counted].mean(), np.float32).astype(np.float64)
