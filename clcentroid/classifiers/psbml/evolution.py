"""Taking a grid through its epochs, and choosing rows by what happens."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.classifiers.contract import Classifier, child_seed
from clcentroid.classifiers.psbml.fits import FitResult, FitTask, run_fits
from clcentroid.classifiers.psbml.grid import Grid
from clcentroid.data.table.instances import Instances
from clcentroid.parallel.runner import Runner


class Epoch(NamedTuple):
    """Epoch 0 is the start. The error is NaN where no rows were held out."""

    epoch: int
    distinct_rows: int
    validation_error: float


class Choice(NamedTuple):
    hard_rows: Ints
    epoch: int = 0  # whose rows the final model is to be trained on; 0 for all rows
    model: Classifier | None = None  # that model, if it is trained already


class _Candidate(NamedTuple):
    choice: Choice
    validation_error: float
    overall_error: float  # on every row, held out or not


@dataclass
class Evolution:
    data: Instances
    every: Ints  # the rows with a class and a weight
    grid: Grid
    base: Classifier
    replacement: float
    epochs: int
    seed: int
    runner: Runner
    report: Callable[[Epoch], object]

    def boost(self, held_out: Ints, patience: int) -> Choice:
        """The hard rows, with their model if that is better than the one of all rows.

        A tenth of the rows is a noisy judge among many epochs. So the error on all rows, most of
        which a late model has not seen either, nominates one, and the held-out rows confirm it.
        """
        candidates = self._candidates(held_out)
        start = next(candidates)
        validated = overall = next(candidates)
        idle = 0
        for now in candidates:
            validates_better = now.validation_error < validated.validation_error
            idle = 0 if validates_better or now.overall_error < overall.overall_error else idle + 1
            # Of equals, the later one has fewer rows.
            validated = min(now, validated, key=attrgetter("validation_error"))
            overall = min(now, overall, key=attrgetter("overall_error"))
            if patience and idle >= patience:
                break
        confirmed = overall.validation_error < start.validation_error
        if confirmed and overall.overall_error < start.overall_error:
            return overall.choice
        return Choice(validated.choice.hard_rows)

    def shrink(self, size: int) -> Choice:
        """The rows that survive longest, and among those the ones with most copies."""
        last_epochs, copies = np.zeros((2, len(self.data)))
        for epoch in range(self.epochs + 1):
            rows = self.grid.survivors()
            self.report(Epoch(epoch, len(rows), math.nan))
            last_epochs[rows], copies[rows] = epoch, np.bincount(self.grid.slots)[rows]
            if len(rows) <= size or epoch == self.epochs:
                break
            self._advance(epoch, [])
        kept = best_rows(self.data, self.every, size, self.seed, [last_epochs, copies])
        return Choice(kept, epoch)

    def _candidates(self, held_out: Ints) -> Iterator[_Candidate]:
        """The model of each epoch's rows, trained beside the nodes that lead to the next epoch."""
        is_held_out, weights = np.isin(self.every, held_out), self.data.weights[self.every]
        for epoch in range(self.epochs + 1):
            rows, seed = self.grid.survivors(), child_seed(self.seed, "hard", epoch)
            fit = FitTask(f"the hard rows of epoch {epoch}", rows, seed, self.every, True)
            if epoch < self.epochs:
                (result,) = self._advance(epoch, [fit])
            else:
                (result,) = run_fits(self.base, self.data, [fit], self.runner)
            wrong = np.asarray(result.predicted) != self.data.classes[self.every]
            error = float(np.average(wrong[is_held_out], weights=weights[is_held_out]))
            self.report(Epoch(epoch, len(rows), error))
            overall_error = float(np.average(wrong, weights=weights))
            yield _Candidate(Choice(rows, epoch, result.model), error, overall_error)

    def _advance(self, epoch: int, others: list[FitTask]) -> list[FitResult]:
        """Take the grid to the next epoch, making the `others` fits meanwhile."""
        test_rows, fits = self.grid.rows_to_judge(), list(others)
        for node, rows in enumerate(self.grid.node_rows()):
            place = f"node {node + 1} in epoch {epoch + 1}"
            seed = child_seed(self.seed, "node", epoch, node)
            fits.append(FitTask(place, rows, seed, test_rows[node], False))
        results = run_fits(self.base, self.data, fits, self.runner)
        confidences = [result.confidences for result in results[len(others) :]]
        random = np.random.default_rng(child_seed(self.seed, "select", epoch))
        self.grid.select(self.grid.hardness(test_rows, confidences), self.replacement, random)
        return results[: len(others)]


def best_rows(
    data: Instances, rows: Ints, size: int, seed: int, merits: Sequence[Floats] = ()
) -> Ints:
    """`size` of `rows` by each merit in turn and then by lot, but the best of every class first."""
    lots = np.random.default_rng(child_seed(seed, "ties")).random(len(rows))
    ranked = rows[np.lexsort((lots, *(-merit[rows] for merit in reversed(merits))))]
    leads_class = np.zeros(len(rows), bool)
    leads_class[np.unique(data.classes[ranked], return_index=True)[1]] = True
    return np.sort(ranked[np.argsort(~leads_class, kind="stable")[: max(size, leads_class.sum())]])
