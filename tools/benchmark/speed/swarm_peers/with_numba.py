"""The fitness alone, in Numba: particles on every core, and rows in vector registers."""

import numba
import numpy as np

from clcentroid.arrays import Floats, Ints

_BLOCK = 256


@numba.njit(parallel=True, fastmath=True)
def count_errors(columns: Floats, classes: Ints, positions: Floats) -> Ints:
    """`columns` is attributes × rows, and `positions` particles × centroids × attributes."""
    errors = np.zeros(len(positions), np.int64)
    for particle in numba.prange(len(positions)):
        distances, least = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
        nearest = np.zeros(_BLOCK, np.int32)
        for first in range(0, len(classes), _BLOCK):
            size = min(_BLOCK, len(classes) - first)
            least[:] = 1e30
            for k in range(positions.shape[1]):
                distances[:] = 0
                for d in range(len(columns)):
                    values, centre = columns[d, first : first + size], positions[particle, k, d]
                    for row in range(size):
                        distances[row] += (values[row] - centre) * (values[row] - centre)
                for row in range(size):
                    nearest[row] = k if distances[row] < least[row] else nearest[row]
                    least[row] = min(distances[row], least[row])
            truth, wrong = classes[first : first + size], 0
            for row in range(size):
                wrong += nearest[row] != truth[row]
            errors[particle] += wrong
    return errors
