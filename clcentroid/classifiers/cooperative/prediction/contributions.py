"""Contributions as users get them: about the training rows' mean, and adding up exactly."""

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.classifiers.cooperative.encoding.inputs import Positions
from clcentroid.classifiers.cooperative.prediction.attribution import Attribution
from clcentroid.classifiers.cooperative.prediction.views import Model
from clcentroid.data.table.instances import Instances

_MEAN_ROWS = (100, 1000)  # the least and the most
_MEAN_CELLS = 2e5  # rows × the model's size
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
    mixing = _mixing(model, False)
    parts = completed(centred_parts(model, means, data, False), (mixing @ scores).T)
    if len(labels) == 2:
        parts = np.concatenate([0 - parts, parts], axis=1)
    if len(labels) == data.num_classes:
        return parts
    padded = np.zeros((len(data), data.num_classes, parts.shape[2]))
    padded[:, :, -1], padded[:, labels] = _NEVER, parts
    return padded


def centred_parts(model: Model, means: Floats, data: Instances, is_numeric: bool) -> Floats:
    """Rows × outputs × (predictors + 1), the base value last."""
    attribution = Attribution(model, _mixing(model, is_numeric))
    places = np.searchsorted(data.predictors, attribution.attributes)
    parts, first = np.zeros((len(data), len(attribution.base), len(data.predictors) + 1)), 0
    for positions in model.positions(data):
        found = attribution.parts(positions)
        found[:, :, : means.shape[1]] -= means
        parts[first : first + len(found), :, places] = found
        first += len(found)
    parts[:, :, -1] = attribution.base + means.sum(axis=1, dtype=np.float64)
    return parts


def completed(parts: Floats, totals: Floats) -> Floats:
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
