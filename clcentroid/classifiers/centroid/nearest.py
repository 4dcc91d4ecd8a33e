"""Prediction by nearest centroid, on the host. This defines what a model means."""

from collections.abc import Iterable, Iterator

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.classifiers.contract import State

_BLOCK_CELLS = 1 << 17
_FAR = 1e6  # a squared distance


def class_gaps(points: Floats, centroids: Floats, classes: Ints) -> Floats:
    """Rows × classes: how much further, in squared distance, each class's nearest centroid is
    than the nearest of all. `classes` is sorted and numbered from 0 without gaps.
    """
    nearest = class_minima(distance_blocks(points, centroids), classes)
    if len(far := np.flatnonzero(nearest[:, 0] > _FAR)):
        # Leave out the point's own square, whose rounding would drown the gaps.
        exact = centroids.astype(np.float64)
        blocks = np.array_split(points[far], len(far) * len(exact) // _BLOCK_CELLS + 1)
        nearest[far] = class_minima(
            ((exact**2).sum(axis=1) - 2 * np.einsum("ri,ci->rc", block, exact) for block in blocks),
            classes,
        )
    gaps: Floats = nearest - nearest.min(axis=1, keepdims=True)
    return gaps


def gaps_and_nearest(points: Floats, centroids: Floats, classes: Ints) -> tuple[Floats, Ints]:
    """`class_gaps`, and in the same pass each row's nearest centroid."""
    nearest = []

    def blocks() -> Iterator[Floats]:
        for block in distance_blocks(points, centroids):
            nearest.append(block.argmin(axis=1))
            yield block

    minima = class_minima(blocks(), classes)
    return minima - minima.min(axis=1, keepdims=True), np.concatenate(nearest)


def class_minima(blocks: Iterable[Floats], classes: Ints) -> Floats:
    """From blocks of rows × centroids, each class's least distance: rows × classes."""
    starts = np.flatnonzero(np.diff(classes, prepend=-1))
    minima = [np.minimum.reduceat(block, starts, axis=1) for block in blocks]
    return np.concatenate([np.empty((0, len(starts))), *minima])


def distance_blocks(points: Floats, centroids: Floats) -> Iterator[Floats]:
    """Squared distances, rows × centroids, for one block of rows after another."""
    from scipy.spatial.distance import cdist

    step = max(_BLOCK_CELLS // len(centroids), 1)
    for first in range(0, len(points), step):
        yield cdist(points[first : first + step], centroids, "sqeuclidean")


def stored_classes(state: State, class_count: int) -> tuple[Ints, Ints]:
    """From a file: the classes that occur in training, and each centroid's place among them."""
    labels = state.indices("labels", None, below=class_count)
    classes = state.indices("classes", None, below=len(labels))
    is_ordered = (np.diff(labels) > 0).all() and (np.diff(classes) >= 0).all()
    if not (is_ordered and len(np.unique(classes)) == len(labels) > 0):
        raise ValueError("the centroids' classes are not in order")
    return labels, classes
