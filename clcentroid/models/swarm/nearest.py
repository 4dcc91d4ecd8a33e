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
    blocks = distance_blocks(points, centroids)
    least = np.vstack([np.empty((0, classes[-1] + 1)), *(_minima(b, classes) for b in blocks)])
    exact, far = centroids.astype(np.float64), np.flatnonzero(least[:, 0] > _FAR)
    for rows in np.array_split(far, len(far) * len(exact) // _BLOCK_CELLS + 1) if len(far) else ():
        # Leave out the point's own square, whose rounding would drown the gaps.
        products = np.einsum("ri,ci->rc", points[rows], exact)
        least[rows] = _minima((exact**2).sum(axis=1) - 2 * products, classes)
    gaps: Floats = least - least.min(axis=1, keepdims=True)
    return gaps


def gaps_and_winners(points: Floats, centroids: Floats, classes: Ints) -> tuple[Floats, Ints]:
    """For training rows: `class_gaps`, and in the same pass each row's nearest centroid."""
    parts = [(_minima(b, classes), b.argmin(axis=1)) for b in distance_blocks(points, centroids)]
    least, winners = map(np.concatenate, zip(*parts, strict=True))
    return least - least.min(axis=1, keepdims=True), winners


def _minima(distances: Floats, classes: Ints) -> Floats:
    """From rows × centroids, each class's least distance: rows × classes."""
    return np.minimum.reduceat(distances, np.flatnonzero(np.diff(classes, prepend=-1)), axis=1)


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
    inputs: list[Curve | Lookup] = []
    lines, coordinates = [], centroids.astype(np.float64).T
    for index, span in encoder.spans().items():
        attribute, own, means = header.attributes[index], coordinates[span], encoder.means[span]
        squares = (own**2).sum(axis=0)
        if attribute.is_nominal:
            positions = np.full(attribute.num_values + 1, float(len(own)))
            positions[encoder.labels[span]] = range(len(own))
            inputs.append(Lookup(index, len(own) + 1, positions))
            lines.append(2 * np.vstack([own, means @ own]) - squares)
        else:
            knots = encoder.ranges[index]
            bounds = np.array([attribute.lower_bound, attribute.upper_bound], np.float64)
            places = (bounds / 2 - knots[0] / 2) / np.diff(knots / 2)
            low, high = np.where(np.isnan(bounds), (-FAR, FAR), places).clip(-FAR, FAR).tolist()
            inputs.append(Curve(index, knots, float(means[0]), (low, high)))
            lines.append(np.vstack([-squares, 2 * own - squares]))
    table = np.vstack(lines) / temperature
    return Sum(tuple(inputs), table, [Largest(classes)], np.zeros(classes[-1] + 1))
