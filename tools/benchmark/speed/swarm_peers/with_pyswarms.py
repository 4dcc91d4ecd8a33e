"""pyswarms, with a float32 matrix product as the fitness. Its fastest topology is the global."""

import contextlib
import tempfile

import numpy as np

from clcentroid.arrays import Floats, Ints
from tools.benchmark.speed.swarm_peers import INERTIA, PULL

_SCORES_AT_ONCE = 1 << 21  # so that they stay in the cache


def fit(points: Floats, classes: Ints, particles: int, iterations: int) -> Floats:
    count, attributes = int(classes.max()) + 1, points.shape[1]
    with_ones = np.column_stack([points, np.ones(len(points))]).astype(np.float32)
    step = max(_SCORES_AT_ONCE // (particles * count), 1)

    def errors(positions: Floats) -> Ints:
        centroids = positions.reshape(-1, attributes).astype(np.float32)
        terms = np.vstack([-2 * centroids.T, (centroids**2).sum(axis=1)])
        total = np.zeros(particles, int)
        for first in range(0, len(points), step):
            scores = (with_ones[first : first + step] @ terms).reshape(-1, particles, count)
            total += (scores.argmin(axis=2) != classes[first : first + step, None]).sum(axis=0)
        return total

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):  # it writes a log
        from pyswarms.single import GlobalBestPSO

        size = count * attributes
        swarm = GlobalBestPSO(
            *(particles, size, {"w": INERTIA, "c1": PULL, "c2": PULL}),
            bounds=(np.zeros(size), np.ones(size)),
            bh_strategy="nearest",
            velocity_clamp=(-1, 1),
        )
        return swarm.optimize(errors, iterations, verbose=False)[1].reshape(count, attributes)
