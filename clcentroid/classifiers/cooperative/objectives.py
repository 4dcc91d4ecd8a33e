"""What a model is judged on. Each objective becomes costs that swarms can add up row by row."""

import numpy as np

from clcentroid.arrays import Floats

OBJECTIVES = ("accuracy", "balanced-accuracy", "macro-f1", "cost")


class Objective:
    """`priors` are the classes' shares of the weight. A confusion matrix here sums to 1."""

    def __init__(self, name: str, priors: Floats, costs: Floats | None) -> None:
        self.name = name
        self._costs: Floats
        errors = 1 - np.eye(len(priors))
        if costs is not None:
            self._costs = costs - costs.min(axis=1, keepdims=True)
        else:
            # Rare classes weigh as much as common ones in F1's recall, but not in its precision.
            power = {"accuracy": 0, "balanced-accuracy": 1, "macro-f1": 0.5}[name]
            self._costs = errors / priors[:, None] ** power
        stakes = (self._costs * errors).sum(axis=1) / max(len(priors) - 1, 1)
        stakes = np.maximum(stakes, 1e-3 * stakes.max() or 1)
        self._costs /= stakes @ priors
        self.class_weights: Floats = stakes / (stakes @ priors)  # for the smooth loss

    def loss(self, confusion: Floats) -> float:
        if self.name == "macro-f1":
            return float(1 - np.mean(2 * confusion.diagonal() / _sizes(confusion)))
        return float((self._costs * confusion).sum())

    def costs(self, confusion: Floats) -> Floats:
        """What a row in each cell adds to `loss`; for F1, that is to first order."""
        if self.name != "macro-f1":
            return self._costs
        sizes = _sizes(confusion)
        per_size = 2 * confusion.diagonal() / sizes**2
        costs: Floats = (per_size[:, None] + per_size - np.diag(2 / sizes)) / len(sizes)
        costs -= costs.diagonal().copy()[:, None]
        return costs


def _sizes(confusion: Floats) -> Floats:
    sizes: Floats = np.maximum(confusion.sum(axis=0) + confusion.sum(axis=1), 1e-12)
    return sizes
