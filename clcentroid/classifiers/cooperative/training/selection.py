"""Choosing among validated candidates. More prototypes must earn their place."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.classifiers.cooperative.training.hyperparameters import Effort, Hyperparameters
from clcentroid.classifiers.cooperative.training.losses import Targets
from clcentroid.classifiers.cooperative.training.validation import Candidate

_LEAST_ROW_GAIN = 1.0  # summed over the rows; growing merely to be surer is not worth it


class Blend(NamedTuple):
    """Candidates whose scores are averaged."""

    weights: dict[Candidate, float]
    scores: Floats
    losses: Floats

    @property
    def size(self) -> int:
        return sum(member.settings.size for member in self.weights)

    def sharpened(self, sharpness: float, targets: Targets) -> "Blend":
        weights = {one: sharpness * weight for one, weight in self.weights.items()}
        scores = targets.sharpened(self.scores, sharpness)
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
    has_room: Callable[[list[Hyperparameters]], bool],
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
            if one not in blend.weights and has_room([*members, one.settings])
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
    sharpness, losses = targets.calibrated(mixes[share])
    weights = {one: (1 - share) * weight for one, weight in blend.weights.items()} | {
        candidate: share
    }
    weights = {one: sharpness * weight for one, weight in weights.items()}
    return Blend(weights, targets.sharpened(mixes[share], sharpness), losses)
