"""Each attribute's part in the scores, by integrated gradients from the mean point to a row's.

A point is a sum over attributes, so an attribute's part is its own vector times the mean gradient
along that line. Single precision is enough, as the caller makes up what the sum misses.
"""

from collections.abc import Iterator

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.classifiers.cooperative.encoding.inputs import Positions, design_matrix
from clcentroid.classifiers.cooperative.prediction.views import Model, View

_NODES = 4  # of the Gauss-Legendre rule along the line: within about 1% of the integral
_CELLS_AT_ONCE = 1 << 17  # few enough to stay in the cache
_MOST_ROWS_AT_ONCE = 2048


class Attribution:
    """Of outputs that are sums of the classes' scores, by `mixing`: outputs × classes."""

    def __init__(self, model: Model, mixing: Floats) -> None:
        from scipy.sparse import csr_array

        self._model, self._mixing = model, mixing.astype(np.float32)
        self._table = model.table.astype(np.float32)
        self.base: Floats = mixing @ model.scores_at(np.zeros((model.table.shape[1], 1)))[:, 0]
        owners = np.array([one.attribute for one in model.inputs], np.intp)
        self.dense, places = np.unique(owners, return_inverse=True)
        slots = np.arange(2 * len(owners))  # a row has two of each input
        ones = np.ones(len(slots), np.float32), (places.repeat(2), slots)
        self._summing = csr_array(ones, (len(self.dense), len(slots)))  # by attribute
        sparse = model.sparse.attributes if model.sparse else np.empty(0, np.intp)
        self.attributes: Ints = np.concatenate([self.dense, sparse])

    def parts(self, positions: Positions) -> Floats:
        """Rows × outputs × `attributes`. With `base`, they add up to the outputs."""
        shape = len(positions), len(self.base), len(self.attributes)
        parts = np.zeros(shape, np.float32)
        widest = max(len(view.classes) for view in self._model.views)
        step = int(np.clip(_CELLS_AT_ONCE // widest, 64, _MOST_ROWS_AT_ONCE))
        for rows in _slices(len(positions), step):
            block, own = positions[rows], parts[rows]
            gradients = self._gradients(block)
            if len(self.dense):
                own[:, :, : len(self.dense)] = self._dense_parts(block.dense, gradients)
            if block.entries is not None:
                self._fill_sparse_parts(block, gradients, own[:, :, len(self.dense) :])
        return parts

    def _gradients(self, positions: Positions) -> Floats:
        """Rows × the table's columns × outputs."""
        model = self._model
        points = (positions.design(model.starts).astype(np.float32) @ self._table).T.copy()
        gradients = np.empty((len(positions), len(points), len(self._mixing)), np.float32)
        of_views = np.concatenate([_mean_gradient(*pair) for pair in model.by_view(points)], 1)
        gradients[:, : of_views.shape[1]] = np.tensordot(self._mixing, of_views, 1).T
        if of_views.shape[1] < len(points):  # the additive term
            gradients[:, of_views.shape[1] :] = self._mixing.T
        return gradients

    def _dense_parts(self, positions: Floats, gradients: Floats) -> Floats:
        design = design_matrix(positions, self._model.starts)
        slots = design.indices.reshape(len(positions), -1)  # two for each input
        products = np.empty((*slots.shape, gradients.shape[2]), np.float32)
        for rows in _slices(len(slots), 2 * _CELLS_AT_ONCE // slots[0].size // gradients.shape[1]):
            np.matmul(self._table.take(slots[rows], axis=0), gradients[rows], out=products[rows])
        products *= design.data.reshape(*slots.shape, 1).astype(np.float32)
        sums: Floats = self._summing @ products.swapaxes(0, 1).reshape(slots.shape[1], -1)
        return sums.reshape(len(self.dense), len(slots), -1).transpose(1, 2, 0)

    def _fill_sparse_parts(self, positions: Positions, gradients: Floats, parts: Floats) -> None:
        assert positions.entries is not None
        entries, lines = positions.entries.tocoo(), self._table[self._model.starts[-1] :]
        for some in _slices(entries.nnz, _CELLS_AT_ONCE // gradients[0].size):
            rows, slots = entries.coords[0][some], entries.coords[1][some]
            vectors = lines[slots] * entries.data[some, None]
            parts[rows, :, slots] = np.einsum("ec,eco->eo", vectors, gradients[rows])


def _mean_gradient(view: View, points: Floats) -> Floats:
    """Classes × rank × rows: of the view's scores, on the lines from 0 to the points."""
    centres, members = view.prototypes.astype(np.float32), view.members.astype(np.float32)
    # At t times a point, 1 + squared distance / 8 is fixed - t * crossed + t * t * squares / 8.
    fixed = 1 + (centres**2).sum(axis=1, keepdims=True) / 8
    crossed, squares = centres / 4 @ points, (points**2).sum(axis=0)

    def powers(t: float) -> tuple[Floats, Floats]:
        """The eighth root of the prototypes' closeness, and the closeness."""
        root = crossed * -t
        root += fixed
        root += t * t / 8 * squares
        np.reciprocal(np.minimum(root, View.FARTHEST, out=root), out=root)
        closeness = root * root
        closeness *= closeness
        closeness *= closeness
        return root, closeness

    pulls, outward = np.zeros_like(crossed), np.zeros((len(members), len(squares)), np.float32)
    for t, weight in _RULE:
        pull, closeness = powers(t)
        pull *= closeness
        factors = 2 * weight / (members @ closeness)
        outward += t * factors * (members @ pull)
        pull *= factors[view.classes]
        pulls += pull
    ends = np.flatnonzero(np.diff(view.classes)) + 1
    pairs = zip(np.split(centres, ends), np.split(pulls, ends), strict=True)
    gradient = np.array([own.T @ own_pulls for own, own_pulls in pairs])

    # The gradient along the line is known exactly, from the scores at its two ends.
    rise = np.log(members @ powers(1)[1] / (members @ np.minimum(fixed, View.FARTHEST) ** -8))
    missing = rise - (gradient * points).sum(axis=1) + outward * squares
    gradient += (missing / (squares + 1e-4) - outward)[:, None] * points
    return view.gain * gradient


def _slices(count: int, step: int) -> Iterator[slice]:
    return (slice(first, first + max(step, 1)) for first in range(0, count, max(step, 1)))


_RULE = [
    (float(node + 1) / 2, float(weight) / 2)
    for node, weight in zip(*np.polynomial.legendre.leggauss(_NODES), strict=True)
]
