"""Which prototypes decided a prediction."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.table.instances import Instances


def winners_and_rivals(distances: Floats, classes: Ints) -> tuple[Ints, Ints]:
    """Each row's nearest centroid, and the nearest of another class (any, if there is none)."""
    winners = distances.argmin(axis=1)
    return winners, np.where(classes[winners, None] == classes, np.inf, distances).argmin(axis=1)


def explanation(blocks: Iterable[Floats], classes: Ints, target: Attribute) -> Instances:
    """From squared distances, rows × centroids. Prototypes are numbered from 1, as `show` does."""
    parts = [np.empty((4, 0))]
    for distances in blocks:
        pair, rows = winners_and_rivals(distances, classes), np.arange(len(distances))
        parts.append(np.vstack([pair, np.sqrt(distances[rows, pair]).round(4)]))
    winners, rivals, near, far = np.hstack(parts)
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
    return Instances([*columns], [*columns.values()], class_index=None, relationname="explanation")
