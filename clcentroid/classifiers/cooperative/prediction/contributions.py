"""Contributions as users get them: about the training rows' mean, and adding up exactly."""

from collections.abc import Callable, Iterator

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.classifiers.cooperative.encoding.inputs import Positions
from clcentroid.classifiers.cooperative.prediction.attribution import Attribution
from clcentroid.classifiers.cooperative.prediction.views import Model
from clcentroid.data.table.instances import Instances

_MEAN_ROWS = (100, 1000)  # the least and the most
_MEAN_CELLS = 2e5  # rows × the model's size
_BLOCK_ROWS, _BLOCK_CELLS = 1024, 1 << 19  # few enough to stay in the cache
_NEVER = -1000.0  # the score of a class that training lacked, whose softmax is exactly 0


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
