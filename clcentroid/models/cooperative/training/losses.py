"""The losses and objectives that judge held-out scores. Scores are classes × rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.scoring.losses import Loss

_INVERSE_TEMPERATURES = (0.02, 4.0)  # the least and the most
_BRACKET = 1.25
_LEAST_SIZE = 0.003  # of the mean class; with more, a few rare rows are learned by heart
_RARE_EVENTS = 0.02  # of the rows; so few above the median are the high class by themselves

OBJECTIVES = ("accuracy", "balanced-accuracy", "macro-f1", "cost")


@dataclass(frozen=True)
class Targets:
    """What is to be learned. Numbers are split into two classes, low and high, for prototypes."""

    loss: str  # log, or the family of a `Loss`
    values: Floats  # classes from 0, or numbers of about unit size
    classes: Ints
    weights: Floats  # of mean 1
    prior: Floats  # the best scores without any attribute
    soft: Floats | None = None  # trained on in place of `values`; a selection of rows has none
    parameter: float = 0.0  # of that `Loss`

    def __getitem__(self, rows: Ints) -> "Targets":
        parts = (self.values[rows], self.classes[rows], self.weights[rows])
        return Targets(self.loss, *parts, self.prior, parameter=self.parameter)

    @property
    def number_loss(self) -> Loss:
        return Loss(self.loss, self.parameter)

    @property
    def taught(self) -> Floats:
        return self.values if self.soft is None else self.soft

    @property
    def signals(self) -> Floats:
        """What target codes are the means of: the number, or the commonest classes' indicators."""
        if self.loss != "log":
            return self.values[None]
        commonest = np.argsort(-self.prior, kind="stable")[: min(len(self.prior) - 1, 8)]
        indicators: Floats = np.equal.outer(commonest, self.classes) * 1.0
        return indicators

    @property
    def minority(self) -> int:
        """The number of rows outside the commonest class, or 1 if there are none."""
        return max(len(self.classes) - int(np.bincount(self.classes).max()), 1)

    def losses(self, scores: Floats) -> Floats:
        """Of each row, times its share of the weight."""
        if self.loss == "log":
            gaps = scores - scores.max(axis=0)
            # Smoothed by one row's worth, or separable classes would ask for certainty.
            doubt = 1 / (len(self.values) + 2)
            losses = (doubt - 1) * gaps.take(self._own_cells) - doubt * gaps.mean(axis=0)
            losses += np.log(np.exp(gaps, out=gaps).sum(axis=0))
        else:
            numbers = self.soft_values(scores)
            if self.loss == "quantile":  # noisy steps push its level outward, so that is set last
                numbers += self.shortfall(scores)
            losses = self.number_loss.of(self.values, numbers)
        weighted: Floats = losses * self._shares
        return weighted

    def shortfall(self, scores: Floats) -> float:
        """What to add to a quantile, so that its share of the rows is below it."""
        return quantile_of(self.values - self.soft_values(scores), self.weights, self.parameter)

    def tempered(self, scores: Floats, inverse_temperature: float) -> Floats:
        return inverse_temperature * scores + (1 - inverse_temperature) * self.prior[:, None]

    def calibrated(self, scores: Floats, factor: float = 1.0) -> tuple[float, float]:
        """Temperature scaling, by parabolas through three losses, from a first guess.

        Returns the inverse temperature, and the loss at it.
        """
        for _ in range(8):
            low, middle, high = (
                self.losses(self.tempered(scores, factor * _BRACKET**power)).sum()
                for power in (-1, 0, 1)
            )
            move = (low - high) / 2 / max(low - 2 * middle + high, 1e-12)
            factor = float(
                np.clip(factor * _BRACKET ** np.clip(move, -3, 3), *_INVERSE_TEMPERATURES)
            )
            if abs(move) < 1.5 or factor in _INVERSE_TEMPERATURES:
                break
        factor = float(f"{factor:.3g}")  # further digits would differ between machines
        return factor, float(self.losses(self.tempered(scores, factor)).sum())

    def soft_values(self, scores: Floats) -> Floats:
        """The values that these scores expect: rows × classes, or numbers."""
        if self.loss == "log":
            odds = np.exp(scores - scores.max(axis=0))
            return np.asarray((odds / odds.sum(axis=0)).T)
        values: Floats = scores[1] - scores[0]
        return np.exp(values.clip(-100, 30)) if self.loss == "tweedie" else values

    def divergence(self, truth: Floats, scores: Floats) -> float:
        """How much more loss these scores would have than the `truth`, if that were right."""
        expected, found = self.soft_values(truth), self.soft_values(scores)
        if self.loss != "log":
            loss = Loss("squared") if self.loss == "quantile" else self.number_loss
            return float(self._shares @ loss.of(expected, found))
        ratios = (expected + 1e-12) / (found + 1e-12)
        return float(np.sum(self._shares @ (expected * np.log(ratios) - expected + found)))

    def error(self, scores: Floats) -> float:
        """The share that is misclassified; for numbers, the share of the prior's loss."""
        if self.loss == "log":
            return float(self._shares @ (scores.argmax(axis=0) != self.classes))
        return float(self.losses(scores).sum() / (self.losses(self.tempered(scores, 0)).sum() or 1))

    @cached_property
    def dispersion(self) -> float:
        """A factor on penalties. Under a log link, numbers cannot be scaled to a variance of 1, and
        ones that vary little would have too little say.
        """
        variance = self._shares @ (self.values - 1) ** 2 if self.loss == "tweedie" else 1
        return round(float(np.clip(variance, 0.01, 1)), 4)

    @cached_property
    def _shares(self) -> Floats:
        shares: Floats = self.weights / self.weights.sum()
        return shares

    @cached_property
    def _own_cells(self) -> Ints:
        return self.classes * len(self.classes) + np.arange(len(self.classes))


def quantile_of(values: Floats, weights: Floats, level: float) -> float:
    uneven = weights if np.ptp(weights) else None  # without, it needs no sorting
    return float(np.quantile(values, level, weights=uneven, method="inverted_cdf"))


def lifts_of(sizes: Floats) -> Floats:
    """Factors on the classes' weights in training, which their biases undo afterwards. Otherwise
    most batches would lack a rare class, and a fit would end before it had learned that.
    """
    lifts: Floats = np.maximum(_LEAST_SIZE * sizes.mean() / np.where(sizes, sizes, np.inf), 1)
    return lifts


def class_targets(classes: Ints, weights: Floats) -> Targets:
    prior = np.log(sum_by(classes, weights) / weights.sum())
    return Targets("log", classes * 1.0, classes, weights / weights.mean(), prior)


def number_targets(loss: Loss, values: Floats, weights: Floats) -> Targets:
    """`values` must be scaled so that a score of 0 is the best constant."""
    is_high = np.argsort(np.argsort(values, kind="stable")) >= len(values) // 2
    if 0 < np.mean(is_event := values > np.median(values)) < _RARE_EVENTS:
        is_high = is_event
    parts = values, is_high * 1, weights / weights.mean(), np.zeros(2)
    return Targets(loss.family, *parts, parameter=loss.parameter)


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
