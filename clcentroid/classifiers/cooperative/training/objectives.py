"""What a model is judged on. Gradients see it as class weights, and a swarm sees it exactly."""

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

    def losses(self, confusions: Floats) -> Floats:
        """Of each of some confusion matrices."""
        losses: Floats = (self._costs * confusions).sum(axis=(1, 2))
        if self.name == "macro-f1":
            sizes = np.maximum(confusions.sum(axis=1) + confusions.sum(axis=2), 1e-12)
            losses = 1 - np.mean(2 * confusions.diagonal(axis1=1, axis2=2) / sizes, axis=1)
        return losses
