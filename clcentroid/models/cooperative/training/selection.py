"""Validating candidates on the same folds, and choosing. More prototypes must earn their place."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.models.cooperative.training.hyperparameters import Effort, Hyperparameters
from clcentroid.models.cooperative.training.initialisation import Fold
from clcentroid.models.cooperative.training.losses import Calibrated, Targets
from clcentroid.opencl.gradient.problem import Checkpoint, Parameters

_SETTLED = 300  # steps, after which one checkpoint without gain ends a fit; before, it takes two
_LEAST_STEPS = 100  # the loss may stand still at first
_TOLERANCE = 0.002  # a smaller share of the loss is no gain
_HOPELESS = 1.05  # times the leader's loss, even after three more gains like the last

_LEAST_ROW_GAIN = 1.0  # summed over the rows; growing merely to be surer is not worth it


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
        result = self._targets.calibrated(scores, candidate.result.inverse_temperature)
        gain = candidate.loss - result.loss
        candidate.idle = 0 if gain > _TOLERANCE * result.loss else candidate.idle + 1
        if gain > 0:
            candidate.steps, candidate.result = step, result
            candidate.scores = self._targets.tempered(scores, result.inverse_temperature)
        return candidate.loss - 3 * max(gain, 0)


def _may_go_on(step: int, idle: int, has_hope: bool) -> bool:
    if step < _SETTLED:
        return step < _LEAST_STEPS or idle < 2
    return has_hope and not idle


def held_out_targets(folds: Sequence[Fold]) -> Targets:
    return folds[0].targets[np.concatenate([fold.held_out for fold in folds])]


class Blend(NamedTuple):
    """Candidates whose scores are averaged."""

    weights: dict[Candidate, float]
    scores: Floats
    losses: Floats

    @property
    def size(self) -> int:
        return sum(member.settings.size for member in self.weights)

    def tempered(self, inverse_temperature: float, targets: Targets) -> "Blend":
        weights = {one: inverse_temperature * weight for one, weight in self.weights.items()}
        scores = targets.tempered(self.scores, inverse_temperature)
        return Blend(weights, scores, targets.losses(scores))


def is_clearly_better(losses: Floats, other: Floats, effort: Effort, loss: str = "log") -> bool:
    gains = other - losses
    error = gains.std() * np.sqrt(len(gains))
    least = _LEAST_ROW_GAIN / len(gains) * (loss == "log")
    return bool(
        gains.sum() > max(effort.least_evidence * error, effort.least_gain * other.sum(), least)
    )


def chosen_blend(
    candidates: Sequence[Candidate],
    targets: Targets,
    effort: Effort,
    is_affordable: Callable[[list[Hyperparameters]], bool],
) -> Blend:
    """Forward selection makes ever larger blends. Of these and the lone candidates, the choice is
    the smallest that the best does not clearly beat.
    """
    blends = [Blend({one: 1.0}, one.scores, one.result.losses) for one in candidates]
    blend = min(blends, key=_loss)
    while len(blend.weights) < effort.most_members:
        members = [one.settings for one in blend.weights]
        others = [
            one
            for one in candidates
            if one not in blend.weights and is_affordable([*members, one.settings])
        ]
        trials = [_joined(blend, one, targets) for one in others]
        if not trials or _loss(larger := min(trials, key=_loss)) >= _loss(blend):
            break
        blends.append(blend := larger)
    return min(
        (b for b in blends if not is_clearly_better(blend.losses, b.losses, effort, targets.loss)),
        key=lambda b: (b.size, _loss(b)),
    )


def _loss(blend: Blend) -> float:
    return float(blend.losses.sum())


def _joined(blend: Blend, candidate: Candidate, targets: Targets) -> Blend:
    """The better of an equal share for the newcomer and half that."""
    count = len(blend.weights) + 1
    mixes = {
        share: (1 - share) * blend.scores + share * candidate.scores
        for share in (1 / count, 0.5 / count)
    }
    share = min(mixes, key=lambda share: targets.losses(mixes[share]).sum())
    inverse_temperature, losses = targets.calibrated(mixes[share])
    weights = {one: (1 - share) * weight for one, weight in blend.weights.items()} | {
        candidate: share
    }
    weights = {one: inverse_temperature * weight for one, weight in weights.items()}
    return Blend(weights, targets.tempered(mixes[share], inverse_temperature), losses)
