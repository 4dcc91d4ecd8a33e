"""Prediction by nearest centroid, on the host.

The nearest centroid c has the largest 2 x·c - c·c, which is a sum over the attributes. So in a
`Sum`, each centroid gets one coordinate, however many labels the attributes have. One row and the
exports go that way. A table is measured directly, which is twice as quick.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.table.instances import Instances, result_table
from clcentroid.scoring import Curve, Largest, Lookup, Sum
from clcentroid.scoring.encoding import FAR, Encoder
from clcentroid.scoring.state import State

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


def explanation(blocks: Iterable[Floats], classes: Ints, target: Attribute) -> Instances:
    """From squared distances, rows × centroids: the nearest, and the nearest of another class."""
    parts = [np.empty((4, 0))]
    for distances in blocks:
        winners, rows = distances.argmin(axis=1), np.arange(len(distances))
        rivals = np.where(classes[winners, None] == classes, np.inf, distances).argmin(axis=1)
        parts.append(np.vstack([winners, rivals, distances[rows, (winners, rivals)]]))
    return explanation_table(np.hstack(parts), classes, target)


def explanation_table(found: Floats, classes: Ints, target: Attribute) -> Instances:
    """From lines of winners, rivals and their squared distances. Numbers are as in `show`."""
    (winners, rivals), (near, far) = found[:2], np.sqrt(found[2:]).round(4)
    rival_classes = classes[rivals.astype(np.intp)]
    if classes.min() == classes.max():
        rivals, rival_classes, far = rivals * np.nan, rival_classes * 0 - 1, far * np.nan
    columns = {
        Attribute("prototype"): winners + 1,
        Attribute("distance"): near,
        Attribute("rival"): rivals + 1,
        replace(target, name="rival_class"): rival_classes,
        Attribute("rival_distance"): far,
    }
    return result_table("explanation", columns)


def scoring_sum(
    encoder: Encoder, header: Instances, centroids: Floats, classes: Ints, temperature: float
) -> Sum:
    inputs, lines = zip(*_inputs(encoder, header, centroids.astype(np.float64).T), strict=True)
    table = np.vstack(lines) / temperature
    return Sum(inputs, table, [Largest(classes)], np.zeros(classes[-1] + 1))


def _inputs(
    encoder: Encoder, header: Instances, coordinates: Floats
) -> Iterator[tuple[Curve | Lookup, Floats]]:
    for index, span in encoder.spans().items():
        own, means = coordinates[span], encoder.means[span]
        squares = (own**2).sum(axis=0)
        if header.attributes[index].is_nominal:
            positions = np.full(header.attributes[index].num_values + 1, float(len(own)))
            positions[encoder.labels[span]] = range(len(own))
            lines = 2 * np.vstack([own, means @ own]) - squares
            yield Lookup(index, len(lines), positions), lines
        else:
            attribute, knots = header.attributes[index], encoder.ranges[index]
            bounds = np.array([attribute.lower_bound, attribute.upper_bound], np.float64)
            places = (bounds / 2 - knots[0] / 2) / np.diff(knots / 2)
            low, high = np.where(np.isnan(bounds), (-FAR, FAR), places).clip(-FAR, FAR).tolist()
            curve = Curve(index, knots, float(means[0]), (low, high))
            yield curve, np.vstack([-squares, 2 * own - squares])
