"""Distilling a committee into the smallest model that predicts about as it does.

Its answers are free of noise, and there are as many as are asked for: on the real rows, and on
synthetic ones that each mix the values of two of those (Bucila and others, 2006).
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, child_seed, in_half_precision, members
from clcentroid.data.table.instances import Instances
from clcentroid.models.cooperative.encoding import Encoding, by_row
from clcentroid.models.cooperative.training.committee import Committee, held_out_targets
from clcentroid.models.cooperative.training.initialisation import USUAL_BATCH, Fold, drawn_batches
from clcentroid.models.cooperative.training.losses import Targets
from clcentroid.models.cooperative.training.options import Options
from clcentroid.models.cooperative.training.recipes import (
    NUMBER_GAIN,
    SHAPES,
    Recipe,
    least_dropout,
)
from clcentroid.opencl.gradient.problem import Checkpoint, Parameters, Rates, Rows
from clcentroid.scoring.dates import PARTS
from clcentroid.scoring.model import Closeness, Sum
from clcentroid.threads import side_by_side

_MOST_SWAPPED = 0.4  # the share of a synthetic row's values that come from the other row
_SYNTHETIC_ROWS = (0.5, 40)  # the least and the most for each real one
_MOST_CELLS = 1 << 23  # rows × inputs, or rows × classes
_JUDGED_ROWS = 2000
_CHECKPOINTS = (1 / 16, 1 / 5, 1 / 2)  # shares of the steps
# Factors on the usual rates, which targets without noise allow.
_HASTE = Rates(slope=1.7, curve=1.2, label=1.7, scale=0.8, prototype=1.7, bias=1.7)
_SPARSE_RATE = 0.05  # of the usual: their lines start right, and steps would mostly add noise
_HOPELESS = 5  # times the tolerance: a gap that no more steps will close, if gains have slowed
_TIME_SHARE = 0.9  # of the limit; the rest is for describing the model


class Sample(NamedTuple):
    """The rows that students learn from: the first real ones, and then synthetic ones."""

    real: int
    sources: Ints  # the real row that each is made from
    partners: Ints  # and the one that gives some of its values
    shares: Floats  # of its values that do
    weights: Floats
    seed: int

    @staticmethod
    def of(targets: Targets, width: int, options: Options) -> "Sample":
        """`width` is the number of cells that a row takes."""
        wanted = min(options.effort.student_rows, max(_MOST_CELLS // width, _JUDGED_ROWS))
        wanted = options.clock.affordable(wanted, options.effort.student_rows, _JUDGED_ROWS)
        least, most = _SYNTHETIC_ROWS
        real = min(len(targets.weights), wanted)
        count = int(np.clip(wanted - real, least * real, most * real))
        seed, weights = child_seed(options.seed, "synthetic rows"), targets.weights
        random, own = np.random.default_rng(seed), np.arange(real)
        sources, partners = random.choice(len(weights), (2, count), p=weights / weights.sum())
        return Sample(
            real,
            np.append(own, sources),
            np.append(own, partners),
            np.append(np.zeros(real), random.uniform(0, _MOST_SWAPPED, count)),
            np.append(weights[:real] / weights[:real].sum(), np.full(count, 1 / count)),
            seed,
        )

    def rows(self, encoding: Encoding, data: Instances) -> Rows:
        """Encoded as new rows would be. They have no targets yet."""

        def mixed_input(number: int) -> Floats:
            one = encoding.inputs[number]
            rows = np.where(self._is_swapped(one.attribute, one.part), self.partners, self.sources)
            if number in encoding.codes:  # the training rows have theirs out of fold
                return one.locate(data.columns[one.attribute][rows])
            return np.asarray(encoding.rows.positions[rows, number])

        numbers, count = range(len(encoding.inputs)), len(self.sources)
        mixed = by_row(list(side_by_side(mixed_input, numbers, count)), count)
        if (entries := encoding.rows.entries) is not None:
            random = np.random.default_rng(self.seed)
            own, other = entries[self.sources], entries[self.partners]
            own.data *= random.random(own.nnz) >= self.shares.repeat(np.diff(own.indptr))
            other.data *= random.random(other.nnz) < self.shares.repeat(np.diff(other.indptr))
            entries = (own + other).tocsr()
        return replace(
            encoding.rows, positions=mixed, entries=entries, targets=np.zeros(len(mixed))
        )

    def _is_swapped(self, attribute: int, part: str) -> Mask:
        """The same for all inputs of an attribute or of a date's part, and under any encoding."""
        random = np.random.default_rng([self.seed, attribute, PARTS.index(part)])
        return random.random(len(self.shares), np.float32) < self.shares


@dataclass(eq=False)
class Student:
    recipe: Recipe
    fold: Fold  # of all rows, under its encoding
    parameters: Parameters
    gap: float = np.inf  # how much more loss than the committee it has, if that is the truth
    error: float = np.nan  # as in `Stage`

    def model(self, factor: float = 1.0) -> Sum:
        """At this inverse temperature."""
        (table, prototypes, biases), recipe = self.parameters, self.recipe
        owners = members(self.fold.allotted(recipe.prototypes))[0]
        views = [
            Closeness(own.astype(np.float16), owners, factor * recipe.view_gain)
            for own in prototypes
        ]
        coordinates, additive = np.hsplit(table, [prototypes[:, 0].size])
        table = np.hstack([coordinates, factor * additive] if recipe.size else [additive])
        table = in_half_precision(table)
        biases = self.fold.targets.tempered(biases[:, None].astype(np.float64), factor)[:, 0]
        encoding = self.fold.encoding
        return Sum.of_views(
            encoding.inputs, table, views * bool(recipe.size), biases, encoding.sparse
        )


class Teacher:
    """A committee, with its answers for the rows that students learn from."""

    def __init__(self, committee: Committee, data: Instances, options: Options) -> None:
        self._committee, self._data, self._options = committee, data, options
        whole, held = committee.whole, held_out_targets(committee.folds)
        self._targets = targets = whole.targets
        self._sample = Sample.of(
            targets, max(whole.encoding.cells_per_row, 8 * len(targets.prior)), options
        )
        self._rows = self._sample.rows(whole.encoding, data)
        self._scores = committee.scores(self._rows, options)
        self._additive_term = committee.additive_term(options)
        self._error = held.error(committee.held_out_scores)
        loss = float(held.losses(committee.held_out_scores).sum())
        if targets.loss == "quantile":  # students are judged by squares, so it becomes a variance
            loss *= loss / (targets.parameter * (1 - targets.parameter))
        self._loss = loss
        # As by Akaike's criterion, a gain of under 1 in the log likelihood is worth no prototype.
        self.tolerance = max(
            options.effort.tolerance * self._loss, (targets.loss == "log") / len(data)
        )

    def students(self, fold: Fold, fitted: Callable[[Recipe], Recipe]) -> list[Student]:
        """Those that it takes to come within the tolerance: two at a time, the smallest first.

        `fold` gives their encoding, and `fitted` cuts a recipe down to what is allowed.
        """
        is_own = fold is self._committee.whole
        rows = self._rows if is_own else self._sample.rows(fold.encoding, self._data)
        rows = replace(rows, targets=self._targets.soft_values(self._scores))
        untrained, students = self._untrained(fold, fitted), list[Student]()
        for first in range(0, len(untrained), 2):
            students += (pair := untrained[first : first + 2])
            sizes = " and ".join(str(one.recipe.size) for one in pair)
            self._options.report(f"distilling into {sizes} prototypes")
            self._teach(pair, rows, first + 2 < len(untrained))
            if min(one.gap for one in pair) <= self.tolerance or self._options.clock.is_late(
                _TIME_SHARE
            ):
                break
        return students

    def smallest_good(self, students: Sequence[Student]) -> Student:
        """Within the tolerance or, if none is, about as good as the best."""
        least = min(one.gap for one in students)
        bar = self.tolerance if least <= self.tolerance else least + self.tolerance / 2
        good = (one for one in students if one.gap <= bar)
        return min(good, key=lambda one: (one.recipe.size, one.gap))

    def _untrained(self, fold: Fold, fitted: Callable[[Recipe], Recipe]) -> list[Student]:
        """The effort's students, and one like the leading member. Where their encoding is the
        committee's, they start from what it has learned.
        """
        committee, options, classes = self._committee, self._options, len(self._targets.prior)
        leader, is_own = next(iter(committee.factors)), fold is committee.whole
        gain = 1 if self._targets.loss == "log" else NUMBER_GAIN
        wanted = [fold.sized(replace(one, gain=one.gain * gain)) for one in options.effort.students]
        free = {name: getattr(wanted[-1], name) for name in ("penalty", "input_dropout")}
        like_leader = replace(leader.recipe, view_dropout=0, **free)
        if least_dropout(len(fold.encoding.inputs)):  # large new ones would fit only their rows
            del wanted[1:]
        wanted += [like_leader] * (like_leader.size > wanted[0].size)
        wanted = wanted if options.max_centroids else [fold.sized(SHAPES)]
        students = {}
        for recipe in (fitted(one.within(classes, options.max_centroids)) for one in wanted):
            if is_own and recipe == like_leader:
                start = committee.start(leader, len(committee.folds) - 1)
            elif (start := fold.start(recipe)) and is_own and recipe.is_additive:
                start.table[:, -classes:] = self._additive_term
            students[recipe.size, recipe.views, recipe.rank, recipe.on_axes] = Student(
                recipe, fold, start
            )
        return [students[key] for key in sorted(students)]

    def _teach(self, students: list[Student], rows: Rows, has_larger: bool) -> None:
        """Each ends once it is close, a smaller one will do, or only a larger one can."""
        options, judged = self._options, np.arange(min(self._sample.real, _JUDGED_ROWS))
        targets, truth = self._targets[judged], self._scores[:, judged]

        def monitor(step: int, checkpoints: Mapping[int, Checkpoint]) -> list[int]:
            going = []
            for number, checkpoint in checkpoints.items():
                student, scores = students[number], checkpoint.scores.astype(np.float64)
                gain = student.gap - (gap := targets.divergence(truth, scores))
                if gain > 0:
                    student.parameters, student.gap = checkpoint.parameters(), gap
                    student.error = self._error_of(truth, scores, gap)
                is_needed = all(smaller.gap > self.tolerance for smaller in students[:number])
                has_hope = not has_larger or gap - gain < _HOPELESS * self.tolerance
                going += [number] * (is_needed and has_hope and gap > self.tolerance / 2)
            return going

        fold = replace(students[0].fold, batch_size=max(students[0].fold.batch_size, USUAL_BATCH))
        order = drawn_batches(
            self._sample.weights, 2, fold.batch_size, child_seed(options.seed, "students")
        )
        steps = min(fold.steps_for(options.effort.student_steps), options.epochs * len(order))
        checkpoints = [math.ceil(share * steps) for share in _CHECKPOINTS]
        loss = "squared" if targets.loss == "quantile" else targets.loss  # the quantiles are known
        plain = (fold.fit(one.recipe, steps, "full", one.parameters, order) for one in students)
        fits = [replace(fit, rows=rows, loss=loss, held_out=judged) for fit in plain]
        haste = _HASTE if rows.entries is None else _HASTE._replace(label=_SPARSE_RATE)
        fits = [replace(fit, rates=Rates(*np.multiply(fit.rates, haste))) for fit in fits]
        options.train(fits, _TIME_SHARE, monitor, checkpoints=checkpoints)

    def _error_of(self, truth: Floats, scores: Floats, gap: float) -> float:
        """The committee's held-out error, and what it expects a student to add."""
        if self._targets.loss != "log":
            return self._error * (1 + gap / (self._loss or 1))
        shares = self._targets.soft_values(truth)
        added = shares.max(axis=1) - shares[np.arange(len(shares)), scores.argmax(axis=0)]
        return self._error + float(added.mean())
