"""From distances to probabilities, fitted on held-out rows."""

from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.classifiers.softmax import fit_temperature, probabilities

_POWERS = (0.0, 0.25, 0.5, 1.0)


class Calibration(NamedTuple):
    """A softmax of squared distances to some power.

    Power 1 compares their differences, as logistic regression does. Power 0 stands for the
    logarithm and compares their ratios, which suits classes of uneven density.
    """

    power: float
    temperature: float

    def probabilities(self, class_distances: Floats) -> Floats:
        return probabilities(_gaps(class_distances, self.power), self.temperature)


def calibrate(class_distances: Floats, classes: Ints, weights: Floats) -> Calibration:
    fits = {
        power: fit_temperature(_gaps(class_distances, power), classes, weights) for power in _POWERS
    }
    power = min(fits, key=lambda power: fits[power].loss)
    return Calibration(power, fits[power].value)


def _gaps(class_distances: Floats, power: float) -> Floats:
    distances = class_distances.astype(np.float64, copy=False)
    scores = distances**power if power else np.log(distances)
    gaps: Floats = scores - scores.min(axis=1, keepdims=True)
    return gaps
