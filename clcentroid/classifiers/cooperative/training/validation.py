"""Training candidates side by side on the same folds, each while its held-out loss falls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.classifiers.cooperative.training.hyperparameters import Hyperparameters
from clcentroid.classifiers.cooperative.training.initialisation import Fold
from clcentroid.classifiers.cooperative.training.losses import Calibrated, Targets
from clcentroid.device.gradient.problem import Checkpoint, Parameters

_SETTLED = 300  # steps, after which one checkpoint without gain ends a fit; before, it takes two
_LEAST_STEPS = 100  # the loss may stand still at first
_TOLERANCE = 0.002  # a smaller share of the loss is no gain
_HOPELESS = 1.05  # times the leader's loss, even after three more gains like the last


@dataclass(eq=False)
class Candidate:
    """Hyperparameters, and how they fared on held-out rows at their best step."""

    settings: Hyperparameters
    steps: int = 0
    scores: Floats = field(default_factory=lambda: np.empty(0))  # calibrated
    result: Calibrated = field(default_factory=lambda: Calibrated(1.0, np.array([np.inf])))
    parameters: Parameters | None = None  # on the first fold, if they were asked for
    idle: int = 0  # checkpoints since its last gain

    @property
    def loss(self) -> float:
        return self.result.loss


class EarlyStopping:
    """A monitor for the gradient engine. Fit `c * folds + f` is candidate c on fold f."""

    def __init__(
        self,
        settings: Sequence[Hyperparameters],
        folds: Sequence[Fold],
        leading_loss: float,
        keeps_parameters: bool,
    ) -> None:
        self._keeps_parameters = keeps_parameters
        self.candidates = [Candidate(one) for one in settings]
        self._folds, self._leading_loss = len(folds), leading_loss
        self._targets = held_out_targets(folds)

    def __call__(self, step: int, checkpoints: Mapping[int, Checkpoint]) -> list[int]:
        prospects = {}
        for number in sorted({fit // self._folds for fit in checkpoints}):
            candidate, own = self.candidates[number], [checkpoints[f] for f in self._fits(number)]
            pooled = np.hstack([one.scores.T for one in own], dtype=np.float64)
            prospects[number] = self._record(candidate, step, pooled)
            if self._keeps_parameters and candidate.steps == step:
                candidate.parameters = own[0].parameters()
        bar = _HOPELESS * min(self._leading_loss, *(one.loss for one in self.candidates))
        return [
            fit
            for number, prospect in prospects.items()
            if _may_go_on(step, self.candidates[number].idle, prospect < bar)
            for fit in self._fits(number)
        ]

    def _fits(self, number: int) -> range:
        return range(number * self._folds, (number + 1) * self._folds)

    def _record(self, candidate: Candidate, step: int, scores: Floats) -> float:
        """Returns the loss that the candidate may hope for."""
        result = self._targets.calibrated(scores, candidate.result.sharpness)
        gain = candidate.loss - result.loss
        candidate.idle = 0 if gain > _TOLERANCE * result.loss else candidate.idle + 1
        if gain > 0:
            candidate.steps, candidate.result = step, result
            candidate.scores = self._targets.sharpened(scores, result.sharpness)
        return candidate.loss - 3 * max(gain, 0)


def _may_go_on(step: int, idle: int, has_hope: bool) -> bool:
    if step < _SETTLED:
        return step < _LEAST_STEPS or idle < 2
    return has_hope and not idle


def held_out_targets(folds: Sequence[Fold]) -> Targets:
    return folds[0].targets[np.concatenate([fold.held_out for fold in folds])]
