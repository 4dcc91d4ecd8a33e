"""All that is additive in a model's scores, attribute by attribute."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats
from clcentroid.scoring.model import Sum
from clcentroid.scoring.positions import Positions
from clcentroid.scoring.state import State

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ROWS, _CELLS = (
    (8, 1000),
    5e6,
)  # to average over: the least and the most; × lines × the model's size
_CELLS_AT_ONCE = 1 << 17  # few enough to stay in the cache
_RIDGE = 0.5  # in rows; it keeps a line that few rows reach near 0
_ITERATIONS = 20
_DEVIATIONS = 1.96  # for a band of 95%
_LARGEST_HALF = 6e4


class Shapes(NamedTuple):
    """A row's score is a base value, plus its lines of `effects`, plus a remainder from the
    prototypes, which is interaction. A shape is the scores' partial dependence on an attribute.

    Arrays are the table's lines × outputs. Two scores make one output, the second less the first.
    """

    of_views: Floats  # the prototypes' share in the shapes
    margins: Floats | None  # the band reaches so far to either side; a single fold gives none

    def effects(self, model: Sum) -> Floats:
        """With the model's additive term, which is not stored a second time."""
        additive = model.table[:, sum(view.width for view in model.views) :].T.astype(np.float64)
        return self.of_views.astype(np.float64) + (_outputs(additive).T if len(additive) else 0)

    def arrays(self) -> dict[str, NDArray[Any]]:
        margins = {} if self.margins is None else {"shape margins": self.margins}
        return {"shapes of views": self.of_views} | margins


def stored_shapes(state: State, model: Sum) -> Shapes | None:
    if "shapes of views" not in state.arrays:
        return None
    size = len(model.table), 1 if model.count == 2 else model.count
    margins = state.numbers("shape margins", *size) if "shape margins" in state.arrays else None
    if margins is not None and (margins < 0).any():
        raise ValueError("a shape's band has a negative width")
    return Shapes(state.numbers("shapes of views", *size), margins)


def shapes_of(model: Sum, positions: Positions, by_fold: Floats, sampling: float = 1) -> Shapes:
    """From some rows in random order. `by_fold` has their scores by the committee of each fold."""
    design = positions.design(model.starts)
    of_views = _halves(_outputs(_partial_dependence(model, design, sampling * _CELLS)).T)
    if len(by_fold) < 2:
        return Shapes(of_views, None)
    wanted = _outputs(by_fold - by_fold.mean(axis=0))
    wanted -= wanted.mean(axis=2, keepdims=True)
    fitted = _ridge_solution(design, wanted.reshape(-1, len(positions)).T)
    deviations = fitted.reshape(len(fitted), len(wanted), -1)
    # The jackknife: each fold's members lack one part of the rows.
    errors = np.sqrt((len(by_fold) - 1) * np.mean(deviations**2, axis=1))
    return Shapes(of_views, _halves(_DEVIATIONS * errors))


def _partial_dependence(model: Sum, design: "csr_array", cells: float) -> Floats:
    """Classes × lines: what a line adds to the views' scores of rows that lack its input."""
    found = np.zeros((model.count, len(model.table)))
    if not model.views:
        return found
    table = model.table[:, : sum(view.width for view in model.views)].astype(np.float64)
    views, size = model.with_views(model.views, table), len(model.owners) + table.shape[1]
    count = min(int(np.clip(cells / size / len(table), *_ROWS)), design.shape[0])
    some, shares = design[:count].tocsc(), design.mean(axis=0)
    # The few rows are moved to the mean of all, which takes out most of what is chance in them.
    points = some @ table + (shares - some.mean(axis=0)) @ table
    step = _CELLS_AT_ONCE // (size * count) + 1
    for number, (first, end) in enumerate(pairwise([*model.starts, len(table)])):
        others = points
        if number < len(model.inputs):  # else the sparse ones, which nearly all rows lack anyway
            own = some[:, first:end].toarray()
            others = points - (own - own.mean(axis=0) + shares[first:end]) @ table[first:end]
        without = views.scores_at(others.T).mean(axis=1, keepdims=True)
        for at in range(first, end, step):
            lines = slice(at, min(at + step, end))
            scores = views.scores_at((table[lines, None] + others).reshape(-1, table.shape[1]).T)
            found[:, lines] = scores.reshape(model.count, -1, count).mean(axis=2) - without
    return found


def _halves(numbers: Floats) -> Floats:
    return numbers.clip(-_LARGEST_HALF, _LARGEST_HALF).astype(np.float16)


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
