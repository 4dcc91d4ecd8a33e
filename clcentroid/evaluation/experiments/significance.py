"""Whether two classifiers' scores on the same splits differ by more than chance."""

import math

import numpy as np

from clcentroid.arrays import Floats


def p_value(differences: Floats, test_to_training: float = 0) -> float:
    """Of the two-sided paired t-test; NaN for fewer than two differences.

    Runs on one data set share rows, so the plain test finds too many differences. Nadeau and
    Bengio correct it with the ratio of test rows to training rows.
    """
    from scipy.special import stdtr

    runs = len(differences)
    if runs < 2:
        return math.nan
    variance = np.var(differences, ddof=1) * (1 / runs + test_to_training)
    if variance == 0:
        return 0.0 if differences.any() else 1.0
    return float(2 * stdtr(runs - 1, -abs(differences.mean()) / np.sqrt(variance)))
