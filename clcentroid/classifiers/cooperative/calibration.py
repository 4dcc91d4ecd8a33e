"""From distances to probabilities, fitted on held-out rows."""

from itertools import product
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.classifiers.common.softmax import fit_temperature, probabilities

_POWERS = (0.0, 0.5, 1.0)
_BENDS = (1.0, 0.75, 0.5)


class Calibration(NamedTuple):
    """A softmax of squared distances to some power.

    Power 1 compares their differences, as logistic regression does. Power 0 stands for the
    logarithm and compares their ratios, which suits classes of uneven density. A bend below 1
    makes confidence rise fast at the boundary and slowly after it.
    """

    power: float
    bend: float
    temperature: float

    def probabilities(self, class_distances: Floats) -> Floats:
        return probabilities(_gaps(class_distances, self.power, self.bend), self.temperature)


def calibrate(class_distances: Floats, classes: Ints, weights: Floats) -> Calibration:
    fits = {
        shape: fit_temperature(_gaps(class_distances, *shape), classes, weights)
        for shape in product(_POWERS, _BENDS)
    }
    shape = min(fits, key=lambda shape: fits[shape].loss)
    return Calibration(*shape, fits[shape].value)


def _gaps(class_distances: Floats, power: float, bend: float) -> Floats:
    distances = class_distances.astype(np.float64, copy=False)
    scores = distances**power if power else np.log(distances)
    gaps: Floats = (scores - scores.min(axis=1, keepdims=True)) ** bend
    return gaps
