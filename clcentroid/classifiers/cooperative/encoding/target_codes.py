"""Target encoding: a label, or a narrow interval of numbers, stands for the mean of its targets.

A training row's code comes from other rows only. Otherwise a rare label would give its class away.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, sum_by

CODE_FOLDS = 10
_PRIOR_ROWS = 3.0  # a code is shrunk as if by so many rows of average target
_TREND_KNOTS = 12


class TargetCode(NamedTuple):
    by_group: Floats  # from all training rows, for new ones
    by_row: Floats  # out of fold, for the training rows


def target_codes(
    groups: Ints, size: int, targets: Floats, weights: Floats, folds: Ints, least_evidence: float
) -> Iterator[TargetCode]:
    """For each line of centred `targets` that it predicts by `least_evidence` standard errors.

    `folds` has a number below CODE_FOLDS for each row.
    """
    cells = groups * CODE_FOLDS + folds
    masses = sum_by(cells, weights, size * CODE_FOLDS).reshape(size, CODE_FOLDS)
    totals = sum_by(groups, weights, size) + _PRIOR_ROWS
    other_masses = totals[groups] - masses.ravel()[cells]
    for line in targets * weights:
        sums = sum_by(groups, line, size)
        by_row = (sums[groups] - sum_by(cells, line)[cells]) / other_masses
        agreement = by_row * line
        # Each pair of rows in a group counts twice in the sum, hence the 2.
        if agreement.sum() > least_evidence * np.sqrt(2 * (agreement**2).sum()):
            yield TargetCode(sums / totals, by_row)


def without_trend(groups: Ints, size: int, targets: Floats, weights: Floats) -> Floats:
    """The targets less a broken line over the ordered groups, which a curve can learn by itself."""
    masses = sum_by(groups, weights, size)
    ranks = (masses.cumsum() - masses / 2) / masses.sum() * _TREND_KNOTS
    basis, lower = np.zeros((_TREND_KNOTS + 2, size)), ranks.astype(np.intp)
    basis[[lower, lower + 1], np.arange(size)] = lower + 1 - ranks, ranks - lower
    sums = np.column_stack([sum_by(groups, line * weights, size) for line in targets])
    normal = (basis * masses) @ basis.T + 1e-3 * np.eye(len(basis))
    trend = np.linalg.solve(normal, basis @ sums).T @ basis
    residuals: Floats = targets - trend.take(groups, axis=1)
    return residuals
