"""Distilling a committee into the smallest model that predicts about as it does.

Its answers are free of noise, and there are as many as are asked for: on the real rows, and on
synthetic ones that each mix the values of two of those (Bucila and others, 2006). The student of a
large table then goes on with the true targets of all rows.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from clcentroid.arrays import Floats, Mask, child_seed, in_half_precision, members
from clcentroid.data.table.duplicates import fingerprints
from clcentroid.models.cooperative.encoding import Encoding, by_row
from clcentroid.models.cooperative.predictor import Stage
from clcentroid.models.cooperative.training import recipes
from clcentroid.models.cooperative.training.blocks import ShuffledBlocks
from clcentroid.models.cooperative.training.committee import Committee, held_out, held_out_targets
from clcentroid.models.cooperative.training.folds import Task, holding_eval_set
from clcentroid.models.cooperative.training.initialisation import USUAL_BATCH, Fold, drawn_batches
from clcentroid.models.cooperative.training.recipes import Recipe
from clcentroid.opencl.gradient.problem import Checkpoint, Fit, Parameters, Rows
from clcentroid.scoring.dates import PARTS
from clcentroid.scoring.inputs import Input
from clcentroid.scoring.model import Closeness, Sum
from clcentroid.threads import side_by_side

_MOST_SWAPPED = 0.4  # the share of a synthetic row's values that come from the other row
_SYNTHETIC_ROWS = (0.5, 40)  # the least and the most for each real one
_MOST_CELLS = 1 << 23  # rows × inputs, or rows × classes
_JUDGED_ROWS = 2000
_CHECKPOINTS = (1 / 16, 1 / 5, 1 / 2)  # shares of the steps
_SPARSE_RATE = 0.05  # of the usual: their lines start right, and steps would mostly add noise
_HOPELESS = 5  # times the tolerance: a gap that no more steps will close, if gains have slowed
_FEW = 0.04  # of the rows
_WAYS = (0, 0.25, 0.5, 0.75, 1)  # from the distilled student to the one trained on all blocks
_TIME_SHARE = 0.9  # of the limit; the rest is for describing the model


@dataclass(eq=False)
class Student:
    recipe: Recipe
    fold: Fold  # of all rows, under its encoding
    parameters: Parameters
    factor: float = 1.0  # its inverse temperature
    loss: float = np.inf  # how much more than the committee it has, if that is the truth
    error: float = np.nan  # as in `Stage`
    history: Sequence[Stage] = ()  # of those that it was chosen from

    @property
    def model(self) -> Sum:
        (table, prototypes, biases), recipe, fold = self.parameters, self.recipe, self.fold
        owners, gain = members(fold.allotted(recipe.prototypes))[0], self.factor * recipe.view_gain
        views = [Closeness(own.astype(np.float16), owners, gain) for own in prototypes if gain]
        coordinates, additive = np.hsplit(table, [prototypes[:, 0].size])
        table = in_half_precision(
            np.hstack([coordinates, self.factor * additive]) if views else additive
        )
        biases = fold.targets.tempered(biases[:, None].astype(np.float64), self.factor)[:, 0]
        return Sum.of_views(fold.encoding.inputs, table, views, biases, fold.encoding.sparse)


class _Sample:
    """The rows that students learn from: the first real ones, and then synthetic ones. Each is a
    source row, in which a share of the values is replaced by a partner's.
    """

    def __init__(self, task: Task, cells_per_row: int) -> None:
        options, weights, self._data = task.options, task.targets.weights, task.data
        wanted = min(options.effort.student_rows, max(_MOST_CELLS // cells_per_row, _JUDGED_ROWS))
        wanted = options.clock.affordable(wanted, options.effort.student_rows, _JUDGED_ROWS)
        self.real = real = min(len(weights), wanted)
        count = int(np.clip(wanted - real, *np.multiply(_SYNTHETIC_ROWS, real)))
        self._seed = child_seed(options.seed, "synthetic rows")
        random = np.random.default_rng(self._seed)
        drawn = random.choice(len(weights), (2, count), p=weights / weights.sum())
        self._sources, self._partners = (np.append(np.arange(real), own) for own in drawn)
        self._shares = np.append(np.zeros(real), random.uniform(0, _MOST_SWAPPED, count))
        self.weights = np.append(weights[:real] / weights[:real].sum(), np.full(count, 1 / count))

    def rows(self, encoding: Encoding) -> Rows:
        """Encoded as new rows would be. They have no targets yet."""
        count, shares = len(self._shares), self._shares

        def mixed(one: Input) -> Floats:
            # The same for all inputs of an attribute or of a date's part, and under any encoding.
            random = np.random.default_rng([self._seed, one.attribute, PARTS.index(one.part)])
            is_swapped = random.random(count, np.float32) < shares
            rows = np.where(is_swapped, self._partners, self._sources)
            return one.locate(self._data.columns[one.attribute][rows])

        positions = by_row(list(side_by_side(mixed, encoding.inputs, count)), count)
        if (entries := encoding.rows.entries) is not None:
            random = np.random.default_rng(self._seed)
            own, other = entries[self._sources], entries[self._partners]
            own.data *= random.random(own.nnz) >= shares.repeat(np.diff(own.indptr))
            other.data *= random.random(other.nnz) < shares.repeat(np.diff(other.indptr))
            entries = (own + other).tocsr()
        return replace(encoding.rows, positions=positions, entries=entries, targets=np.zeros(count))


class Teacher:
    """A committee, with its answers for the rows that students learn from."""

    def __init__(self, committee: Committee, task: Task) -> None:
        options, targets, encoding = task.options, task.targets, committee.whole.encoding
        self._committee, self._options, self._targets = committee, options, targets
        self._sample = _Sample(task, max(encoding.cells_per_row, 8 * len(targets.prior)))
        self._rows = self._sample.rows(encoding)
        self._scores = committee.scores(self._rows, options)
        held, scores = held_out_targets(committee.folds), committee.held_out_scores
        self._error, self._loss = held.error(scores), float(held.losses(scores).sum())
        if targets.loss == "quantile":  # students are judged by squares, so it becomes a variance
            self._loss *= self._loss / (targets.parameter * (1 - targets.parameter))
        # As by Akaike's criterion, a gain of under 1 in the log likelihood is worth no prototype.
        least = (targets.loss == "log") / len(task.data)
        self.tolerance = max(options.effort.tolerance * self._loss, least)

    def best_student(
        self, fold: Fold, cut: Callable[[Recipe], Recipe] = lambda recipe: recipe
    ) -> Student:
        """The smallest that comes within the tolerance or, if none does, about as near as the best.

        They train two at a time, under the encoding of `fold`, with recipes that are `cut` down.
        """
        rows = self._rows if fold is self._committee.whole else self._sample.rows(fold.encoding)
        rows = replace(rows, targets=self._targets.soft_values(self._scores))
        waiting, taught = self._untrained(fold, cut), list[Student]()
        while waiting:
            pair, waiting = waiting[:2], waiting[2:]
            sizes = " and ".join(str(one.recipe.size) for one in pair)
            self._options.report(f"distilling into {sizes} prototypes")
            self._teach(pair, rows, has_larger=bool(waiting))
            taught += pair
            least = min(one.loss for one in taught)
            if least <= self.tolerance or self._options.clock.is_late(_TIME_SHARE):
                break
        bar = self.tolerance if least <= self.tolerance else least + self.tolerance / 2
        best = min(taught, key=lambda one: (one.loss > bar, one.recipe.size, one.loss))
        by_size = {one.recipe.size: one for one in [*taught, best]}
        history = [Stage(size, round(one.error, 6), one is best) for size, one in by_size.items()]
        return replace(best, history=history)

    def _untrained(self, fold: Fold, cut: Callable[[Recipe], Recipe]) -> list[Student]:
        """The effort's students and one like the leading member, the smallest first. Where their
        encoding is the committee's, they start from what it has learned.
        """
        committee, options, classes = self._committee, self._options, len(self._targets.prior)
        gain = 1 if self._targets.loss == "log" else recipes.NUMBER_GAIN
        wanted = [fold.sized(replace(one, gain=one.gain * gain)) for one in options.effort.students]
        free = {name: getattr(wanted[-1], name) for name in ("penalty", "input_dropout")}
        like_leader = replace(committee.leader.recipe, view_dropout=0, **free)
        if recipes.least_dropout(len(fold.encoding.inputs)):  # large ones would fit only their rows
            del wanted[1:]
        wanted += [like_leader] * (like_leader.size > wanted[0].size)
        wanted = wanted if options.max_centroids else [fold.sized(recipes.SHAPES)]
        is_own, students = fold is committee.whole, {}
        additive_term = committee.additive_term(options) if is_own else 0
        for recipe in (cut(one.within(classes, options.max_centroids)) for one in wanted):
            if is_own and recipe == like_leader:
                start = committee.leader.fits[-1].start
            elif (start := fold.start(recipe)) and recipe.is_additive:
                start.table[:, -classes:] = additive_term
            kind = recipe.size, recipe.views, recipe.rank, recipe.on_axes
            students[kind] = Student(recipe, fold, start)
        return [students[kind] for kind in sorted(students)]

    def _teach(self, students: list[Student], rows: Rows, has_larger: bool) -> None:
        """Each ends once it is close, a smaller one will do, or only a larger one can."""
        options, judged = self._options, np.arange(min(self._sample.real, _JUDGED_ROWS))
        targets, truth = self._targets[judged], self._scores[:, judged]

        def monitor(step: int, checkpoints: Mapping[int, Checkpoint]) -> list[int]:
            going = []
            for number, checkpoint in checkpoints.items():
                student, scores = students[number], checkpoint.scores.astype(np.float64)
                gain = student.loss - (loss := targets.divergence(truth, scores))
                if gain > 0:
                    student.parameters, student.loss = checkpoint.parameters(), loss
                    student.error = self._error_of(truth, scores, loss)
                is_needed = all(smaller.loss > self.tolerance for smaller in students[:number])
                has_hope = not has_larger or loss - gain < _HOPELESS * self.tolerance
                going += [number] * (is_needed and has_hope and loss > self.tolerance / 2)
            return going

        fold, seed = students[0].fold, child_seed(options.seed, "students")
        fold = replace(fold, batch_size=max(fold.batch_size, USUAL_BATCH))
        order = drawn_batches(self._sample.weights, 2, fold.batch_size, seed)
        steps = min(fold.steps_for(options.effort.student_steps), options.epochs * len(order))
        loss = "squared" if targets.loss == "quantile" else targets.loss  # the quantiles are known
        pace = 1 if rows.entries is None else _SPARSE_RATE
        fits = []
        for student in students:
            fit = fold.fit(student.recipe, steps, student.parameters, order)
            rates = fit.rates._replace(label=pace * fit.rates.label)
            fits.append(replace(fit, rows=rows, loss=loss, held_out=judged, rates=rates))
        checkpoints = [math.ceil(share * steps) for share in _CHECKPOINTS]
        options.train(fits, _TIME_SHARE, monitor=monitor, checkpoints=checkpoints)

    def _error_of(self, truth: Floats, scores: Floats, loss: float) -> float:
        """The committee's held-out error, and what it expects a student to add."""
        if self._targets.loss != "log":
            return self._error * (1 + loss / (self._loss or 1))
        shares = self._targets.soft_values(truth)
        added = shares.max(axis=1) - shares[np.arange(len(shares)), scores.argmax(axis=0)]
        return self._error + float(added.mean())


def trained_on_all(
    student: Student, committee: Committee, task: Task, blocks: ShuffledBlocks
) -> Student:
    """After the true targets of all blocks.

    Those are noisy, and a pass cannot stop early. So a twin trains without the committee's
    held-out rows, which then tell how much of the way from the start is worth going.
    """
    fold, rows, count, options = student.fold, held_out(committee.folds), len(blocks), task.options
    leader, trust = committee.leader, sum(committee.factors.values())
    steps = min(leader.steps * count**0.5, fold.steps_for(options.effort.most_steps))
    turns = count * max(round(steps / count / fold.epoch_steps), 1)
    # A committee that had to be tempered has learned noise, so its penalty was too weak.
    recipe = replace(student.recipe, penalty=leader.recipe.penalty / min(trust, 1) ** 2 / count)
    fit = fold.fit(recipe, round(turns * fold.epoch_steps), student.parameters)
    is_held = np.isin(fold.training, rows)
    is_alone = bool(is_held.mean() < _FEW * count)  # the twin will do, if it lacks only a few rows
    encoded = _block_encoder(fold, is_held, task, blocks)

    def on_block(turn: int) -> list[Fit]:
        own, weights, is_hidden = encoded(turn % count)
        others = weights if is_hidden.all() else weights * ~is_hidden
        seed, steps = child_seed(fold.seed, f"block {turn}"), round((turn + 1) * fold.epoch_steps)
        orders = [drawn_batches(w, 1, fold.batch_size, seed) for w in (weights, others)[is_alone:]]
        return [replace(fit, rows=own, order=order, steps=steps) for order in orders]

    def towards(goal: Parameters, way: float) -> Parameters:
        return Parameters(*(a + way * (b - a) for a, b in zip(fit.start, goal, strict=True)))

    ends = options.train(on_block(0), _TIME_SHARE, sequels=map(on_block, range(1, turns)))
    judge = holding_eval_set(fold, task)
    trial = replace(fit, rows=judge.encoding.rows, held_out=rows)
    trials = options.scores([replace(trial, start=towards(ends[-1], way)) for way in _WAYS])
    factors, losses = np.transpose([*map(judge.targets[rows].calibrated, trials)])
    best = losses.round(12).argmin()  # the last bits would break ties differently between machines
    # By time, the other blocks have rows as new as these, so only the committee saw no future.
    factor = float(min(factors[best], 1, trust if committee.is_refitted else 1))
    return replace(student, parameters=towards(ends[0], _WAYS[best]), factor=factor)


def _block_encoder(
    first: Fold, is_held: Mask, task: Task, blocks: ShuffledBlocks
) -> Callable[[int], tuple[Rows, Floats, Mask]]:
    """It gives a block's rows, their weights, and which are held out or of a held-out group.

    The first block alone has set the knots and target codes, so the others cannot leak into these.
    Its own rows may come again in other blocks, and then keep the codes that other rows gave them.
    """
    known, places = np.unique(fingerprints(task.data), return_index=True)
    keys, encoding = task.data.row_keys, first.encoding
    groups = keys.values[is_held] if keys and keys.kind == "group" else places[:0]

    @lru_cache(maxsize=len(blocks) * blocks.are_in_memory)
    def encoded(number: int) -> tuple[Rows, Floats, Mask]:
        if not number:
            return encoding.rows, first.targets.weights, is_held
        targets = task.targets_of(data := blocks[number])
        rows, prints = encoding.rows_of(data, targets.taught), fingerprints(data)
        order = prints.argsort()  # which makes the search several times faster
        matches = np.empty_like(order)
        matches[order] = np.searchsorted(known[:-1], prints[order])
        is_known = known[matches] == prints
        rows.positions[is_known] = encoding.rows.positions[places[matches[is_known]]]
        is_hidden = is_known & is_held[places[matches]]
        is_hidden |= np.isin(data.row_keys.values, groups) if data.row_keys else False
        return rows, targets.weights, is_hidden

    return encoded
