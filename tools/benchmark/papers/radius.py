"""The learner of the PSBML paper's circle experiment, as a plugin."""

import numpy as np

from clcentroid import Capabilities, Classifier, Instances


class Radius(Classifier):
    """A circle round the origin, midway between the facing edges of two classes."""

    capabilities = Capabilities(numeric=True)

    def _fit(self, data: Instances) -> None:
        distances = radii(data)
        inner, outer = distances[data.classes == 0], distances[data.classes == 1]
        edges = [edge(side) for edge, side in ((np.max, inner), (np.min, outer)) if len(side)]
        self.radius = np.mean(edges)

    def _distributions(self, data: Instances) -> np.ndarray:
        outside = 0.5 + 0.5 * np.tanh(radii(data) - self.radius)  # less sure near the edge
        return np.column_stack([1 - outside, outside])


def radii(data: Instances) -> np.ndarray:
    return np.linalg.norm(data.to_numpy()[:, data.predictors], axis=1)


def circle(rows: int, radius: float = 0.4) -> Instances:
    points = np.random.default_rng(0).uniform(-1, 1, (rows, 2))
    return Instances.from_arrays(points, (np.linalg.norm(points, axis=1) > radius) * 1)
