"""All that is additive in a model's scores, attribute by attribute."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.scoring.model import Sum
from clcentroid.scoring.positions import Positions

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_RIDGE = 0.5  # in rows; it keeps a line that few rows reach near 0
_ITERATIONS = 20
_DEVIATIONS = 1.96  # for a band of 95%
_LARGEST_HALF = 6e4


class Shapes(NamedTuple):
    """Both are the table's lines × outputs. Two scores make one output, the second less the first.

    A row's score is a base value, plus its lines of `effects`, plus a remainder from the
    prototypes. No sum of shapes can explain any of that remainder, so it is interaction alone.
    """

    effects: Floats
    margins: Floats  # the band reaches so far to either side


def shapes_of(model: Sum, positions: Positions, by_fold: Floats) -> Shapes:
    """From some rows. `by_fold` has their scores by the committee of each fold."""
    design, points = positions.design(model.starts), np.hstack(list(model.points(positions)))
    zeros = np.zeros((model.count, len(positions)))
    of_views = sum((view.scores(own) for view, own in model.by_view(points)), zeros)
    wanted = _outputs(np.array([of_views, *(by_fold - by_fold.mean(axis=0))]))
    wanted -= wanted.mean(axis=2, keepdims=True)
    fitted = _ridge_solution(design, wanted.reshape(-1, len(positions)).T)
    effects, *deviations = fitted.reshape(len(fitted), len(wanted), -1).swapaxes(0, 1)
    if model.table.shape[1] > sum(view.width for view in model.views):
        effects += _outputs(model.table[:, -model.count :].T.astype(np.float64)).T
    # The jackknife: each fold's members lack one part of the rows.
    errors = np.sqrt((len(deviations) - 1) * np.mean(np.square(deviations), axis=0))
    parts = (effects, _DEVIATIONS * errors)
    return Shapes(*(own.clip(-_LARGEST_HALF, _LARGEST_HALF).astype(np.float16) for own in parts))


def _outputs(scores: Floats) -> Floats:
    """From … × classes × rows."""
    if scores.shape[-2] == 2:
        return np.diff(scores, axis=-2)
    centred: Floats = scores - scores.mean(axis=-2, keepdims=True)
    return centred


def _ridge_solution(design: "csr_array", wanted: Floats) -> Floats:
    """By preconditioned conjugate gradients, for all columns at once, which SciPy's cannot do."""
    transposed, scales = design.T.tocsr(), 1 / ((design**2).sum(axis=0)[:, None] + _RIDGE)
    residual = transposed @ wanted
    solution, direction = np.zeros_like(residual), scales * residual
    size = (residual * direction).sum(axis=0)
    for _ in range(_ITERATIONS):
        change = transposed @ (design @ direction) + _RIDGE * direction
        step = size / ((direction * change).sum(axis=0) + 1e-300)
        solution += step * direction
        residual -= step * change
        size, before = (scales * residual**2).sum(axis=0), size
        direction = scales * residual + size / (before + 1e-300) * direction
    return np.asarray(solution)
