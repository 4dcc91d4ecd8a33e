"""What is to be learned, the losses that judge scores, and the biases that match totals.

Scores are classes × rows.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.data.table.instances import Instances
from clcentroid.models.cooperative.training.blocks import ShuffledBlocks
from clcentroid.models.cooperative.training.options import Options
from clcentroid.scoring import Description, Number, Softmax, Sum
from clcentroid.scoring.batch import BatchPredictor
from clcentroid.scoring.losses import Loss, as_rates
from clcentroid.threads import map_ahead

Scored = tuple[Floats, Floats]  # some rows' scores, and their weights

_INVERSE_TEMPERATURES = (0.02, 4.0)  # the least and the most
_BRACKET = 1.25
_LEAST_SIZE = 0.003  # of the mean class; with more, a few rare rows are learned by heart
_RARE_EVENTS = 0.02  # of the rows; so few above the median are the high class by themselves

_CELLS_AT_ONCE = 1 << 18
_EXACT, _NEAR = 1e-4, 0.01  # relative gaps of totals: one to be left, and one that a step closes
_MOST_STEPS = 40
_LONGEST_STEP = 4.0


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

    @staticmethod
    def of_classes(classes: Ints, weights: Floats, prior: Floats | None = None) -> "Targets":
        prior = np.log(sum_by(classes, weights) / weights.sum()) if prior is None else prior
        return Targets("log", classes * 1.0, classes, weights / weights.mean(), prior)

    @staticmethod
    def of_numbers(loss: Loss, values: Floats, weights: Floats) -> "Targets":
        """`values` must be scaled so that a score of 0 is the best constant."""
        is_high = np.argsort(np.argsort(values, kind="stable")) >= len(values) // 2
        if 0 < np.mean(is_event := values > np.median(values)) < _RARE_EVENTS:
            is_high = is_event
        parts = values, is_high * 1, weights / weights.mean(), np.zeros(2)
        return Targets(loss.family, *parts, parameter=loss.parameter)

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
        """For target codes: the number, or the commonest classes' indicators, less their mean."""
        commonest = np.argsort(-self.prior, kind="stable")[: min(len(self.prior) - 1, 8)]
        lines = self.classes == commonest[:, None] if self.loss == "log" else self.values[None]
        return np.asarray(lines - np.average(lines, axis=1, weights=self.weights)[:, None])

    @property
    def prior_loss(self) -> float:
        return float(self.losses(np.tile(self.prior[:, None], len(self.values))).sum())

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
        return np.asarray(losses * self._shares)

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
            factor = np.clip(factor * _BRACKET ** np.clip(move, -3, 3), *_INVERSE_TEMPERATURES)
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
        return float(self.losses(scores).sum() / (self.prior_loss or 1))

    @cached_property
    def dispersion(self) -> float:
        """A factor on penalties. Under a log link, numbers cannot be scaled to a variance of 1, and
        ones that vary little would have too little say.
        """
        variance = self._shares @ (self.values - 1) ** 2 if self.loss == "tweedie" else 1
        return round(float(np.clip(variance, 0.01, 1)), 4)

    @cached_property
    def _shares(self) -> Floats:
        return np.asarray(self.weights / self.weights.sum())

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
    return np.maximum(_LEAST_SIZE * float(sizes.mean()) / np.where(sizes, sizes, np.inf), 1)


def shifted(model: Sum, offsets: Floats) -> Sum:
    return replace(model, biases=model.biases + offsets)


def full_table(model: Sum) -> Floats:
    """A copy, with an additive term of zeros if it has none."""
    width = sum(view.width for view in model.views) + model.count
    return np.pad(model.table, ((0, 0), (0, width - model.table.shape[1])))


def with_totals(
    model: Sum, blocks: ShuffledBlocks, wanted: Floats, scaling: Number | None, options: Options
) -> Sum:
    """`wanted` has each class's share of the rows' weight, or else their mean number."""
    first, step = blocks[0], _CELLS_AT_ONCE // len(model.biases) + 1
    batches = BatchPredictor(Description(first.header(), model, Softmax()))

    def scored(tables: Iterable[Instances]) -> Iterator[Scored]:
        parts = (own[at : at + step] for own in tables for at in range(0, len(own), step))
        for part in options.clock.until_late(parts, 1.0, least=1):
            yield batches.scores(part, options.device), as_rates(part, options.exposure).weights

    if len(blocks) == 1 or (blocks.are_in_memory and not options.clock.limit):
        kept = list(scored(blocks if len(blocks) == 1 else blocks.tables()))
        return shifted(model, matching_offsets(lambda: kept, wanted, scaling))
    # The first part gives a start from which one pass over all is usually enough.
    kept = [next(scored([first]))]
    start = matching_offsets(lambda: kept, wanted, scaling)
    return shifted(model, matching_offsets(lambda: scored(blocks), wanted, scaling, start))


def matching_offsets(
    scored: Callable[[], Iterable[Scored]],
    wanted: Floats,
    scaling: Number | None,
    start: Floats | None = None,
) -> Floats:
    """What to add to each class's score, by Newton's method. A `start` is taken to be close."""
    near = _EXACT if start is None else _NEAR
    offsets = np.zeros(2 if scaling else len(wanted)) if start is None else start.copy()
    free, reach, last = offsets[-len(wanted) :], _LONGEST_STEP, np.zeros(len(wanted))
    sizes = np.minimum(np.abs(wanted), scaling.unit if scaling else 1)
    for _ in range(_MOST_STEPS):
        means, slopes = expectation(scored(), offsets, scaling)
        gaps: Floats = wanted - means
        if (np.abs(gaps) <= _EXACT * sizes).all():
            break
        if not scaling or scaling.is_logarithmic:  # a rare class's mean grows exponentially
            gaps = means * np.log(wanted / means)
        step = np.linalg.solve(slopes, gaps)
        step -= 0 if scaling else step @ wanted
        reach /= 2 if step @ last < 0 else 1
        free += (last := step * min(reach / (np.abs(step).max() or 1), 1))
        if (np.abs(gaps) <= near * sizes).all() or np.abs(last).max() < 1e-9:
            break
    return offsets.round(8)  # further digits would differ between machines


def expectation(
    scored: Iterable[Scored], offsets: Floats, scaling: Number | None
) -> tuple[Floats, Floats]:
    """The mean prediction, and its derivatives by the biases, kept just clear of singular."""

    def sums(part: Scored) -> tuple[float, Floats, Floats]:
        scores, weights = part[0] + offsets[:, None], part[1]
        if scaling:
            values = scaling.numbers(scores)[None]
            rates = values if scaling.is_logarithmic else scaling.unit * (values > scaling.least)
            own = np.maximum(rates, 1e-9 * scaling.unit)[None] @ weights
        else:
            values = np.exp((scores - scores.max(axis=0)).clip(min=-300))
            values /= values.sum(axis=0)
            own = np.diag((1 + 1e-6) * values @ weights) - (values * weights) @ values.T
        return float(weights.sum()), values @ weights, own

    parts = zip(*map_ahead(sums, scored), strict=True)
    total, means, slopes = (np.sum(own, axis=0) for own in parts)
    return means / total, slopes / total
