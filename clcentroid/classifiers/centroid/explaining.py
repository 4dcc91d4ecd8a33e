"""Which prototypes decided a prediction."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.table.instances import Instances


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
    return Instances([*columns], [*columns.values()], class_index=None, relationname="explanation")
