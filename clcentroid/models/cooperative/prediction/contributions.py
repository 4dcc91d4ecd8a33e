"""Contributions as users get them: about the training rows' mean, and adding up exactly.

A point is a sum over attributes, so an attribute's part is its own vector times the mean gradient
along that line. Single precision is enough, as the caller makes up what the sum misses.
"""

from collections.abc import Callable, Iterator

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.data.table.instances import Instances
from clcentroid.models.cooperative.encoding.inputs import Positions, design_matrix
from clcentroid.models.cooperative.prediction.views import Model, View

_NODES = 4  # of the Gauss-Legendre rule along the line: within about 1% of the integral
_CELLS_AT_ONCE = 1 << 17  # few enough to stay in the cache
_MOST_ROWS_AT_ONCE = 2048

_MEAN_ROWS = (100, 1000)  # the least and the most
_MEAN_CELLS = 2e5  # rows × the model's size
_BLOCK_ROWS, _BLOCK_CELLS = 1024, 1 << 19  # few enough to stay in the cache
_NEVER = -1000.0  # the score of a class that training lacked, whose softmax is exactly 0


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


def mean_parts(model: Model, is_numeric: bool, positions: Positions, weights: Floats) -> Floats:
    """Outputs × the dense attributes in use. A sparse one's part stays 0 where it is absent.

    The rows must be in random order.
    """
    attribution = Attribution(model, _mixing(model, is_numeric))
    size = len(model.classes) + len(attribution.base) * len(attribution.attributes)
    rows = slice(int(np.clip(_MEAN_CELLS / size, *_MEAN_ROWS)))
    parts = attribution.parts(positions[rows])[:, :, : len(attribution.dense)]
    means: Floats = np.average(parts, axis=0, weights=weights[rows]).astype(np.float16)
    return means


def mean_parts_shape(model: Model, is_numeric: bool) -> tuple[int, int]:
    return len(_mixing(model, is_numeric)), len({one.attribute for one in model.inputs})


def class_parts(
    model: Model, means: Floats, data: Instances, scores: Floats, labels: Ints
) -> Floats:
    """`scores` are those of the classes `labels`, which occur in training."""
    totals = (_mixing(model, False) @ scores).T
    parts = np.zeros((len(data), data.num_classes, len(data.predictors) + 1))
    parts[:, :, -1] = _NEVER
    for rows, centred in _centred_parts(model, means, data, False):
        own = _completed(centred, totals[rows])
        if len(labels) == 2:
            parts[rows, labels[:1]], parts[rows, labels[1:]] = 0 - own, own
        else:
            parts[rows, labels] = own
    return parts


def number_parts(
    model: Model,
    means: Floats,
    data: Instances,
    numbers: Floats,
    scaled: Callable[[Floats], Floats],
) -> Floats:
    """`scaled` turns the parts of the scores' difference into those of the predicted `numbers`."""
    parts = np.empty((len(data), 1, len(data.predictors) + 1))
    for rows, centred in _centred_parts(model, means, data, True):
        parts[rows] = _completed(scaled(centred), numbers[rows, None])
    return parts


def _centred_parts(
    model: Model, means: Floats, data: Instances, is_numeric: bool
) -> Iterator[tuple[slice, Floats]]:
    """Some rows at a time: rows × outputs × (predictors + 1), the base value last."""
    attribution = Attribution(model, _mixing(model, is_numeric))
    shape = len(attribution.base), len(data.predictors) + 1
    places = np.searchsorted(data.predictors, attribution.attributes)
    base = attribution.base + means.sum(axis=1, dtype=np.float64)
    step, done = int(np.clip(_BLOCK_CELLS // np.prod(shape), 1, _BLOCK_ROWS)), 0
    for positions in model.positions(data):
        for first in range(0, len(positions), step):
            found = attribution.parts(positions[first : first + step])
            found[:, :, : means.shape[1]] -= means
            centred = np.zeros((len(found), *shape))
            centred[:, :, places], centred[:, :, -1] = found, base
            yield slice(done, done + len(found)), centred
            done += len(found)


def _completed(parts: Floats, totals: Floats) -> Floats:
    """What rounding has left goes to each row's largest part, or else to its base value."""
    rows, outputs = np.indices(totals.shape)
    sizes = np.abs(parts)
    sizes[:, :, -1] = np.finfo(float).tiny
    parts[rows, outputs, sizes.argmax(axis=2)] += totals - parts.sum(axis=2)
    return parts


def _mixing(model: Model, is_numeric: bool) -> Floats:
    """Outputs × classes. A number is the second score less the first. A class's output is its score
    less the mean score, which changes no probability; of two, only the second needs working out.
    """
    count = len(model.biases)
    return np.array([[-1.0, 1.0]]) if is_numeric else (np.eye(count) - 1 / count)[count == 2 :]
