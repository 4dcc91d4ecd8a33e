"""Rows on a torus of nodes, their selection epoch by epoch, and the choice of the hard ones."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, child_seed
from clcentroid.core.classifier import Classifier, top_classes
from clcentroid.core.parallel.runner import Runner, Task
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.splits import stratified_folds
from clcentroid.errors import ClcentroidError, describe, silenced

_NEAR = list(product(range(-2, 3), repeat=2))
NEIGHBOURHOODS = {
    "L5": [(x, y) for x, y in _NEAR if abs(x) + abs(y) <= 1],
    "L9": [(x, y) for x, y in _NEAR if x * y == 0],
    "C9": [(x, y) for x, y in _NEAR if max(abs(x), abs(y)) <= 1],
    "C13": [(x, y) for x, y in _NEAR if abs(x) + abs(y) <= 2],
}
_LEAST_CLASS_ROWS = 5  # distinct rows of each class that always survive


class FitTask(NamedTuple):
    """Train on some rows, and predict others."""

    place: str  # for a message, such as "node 3 in epoch 2"
    rows: Ints
    seed: int
    test_rows: Ints
    wants_model: bool


class FitResult(NamedTuple):
    confidences: Floats
    predicted: Ints | None
    model: Classifier | None


def run_fits(
    base: Classifier, data: Instances, fits: Sequence[FitTask], runner: Runner
) -> list[FitResult]:
    """Fits that use a device share launches, in one batch for each worker."""
    size = -(-len(fits) // runner.width) if base.uses_device else 1
    batches = [fits[first : first + size] for first in range(0, len(fits), size)]
    tasks = [Task(_fit, data, (base, batch), base.uses_device) for batch in batches]
    return [result for results in runner.results(tasks) for result in results]


def trained(base: Classifier, data: Instances, rows: Ints, seed: int) -> Classifier:
    with _naming_failures(base, " on the final rows"):
        return base.build_many(data, [rows], [seed])[0]


@silenced()
def _fit(data: Instances, base: Classifier, fits: Sequence[FitTask]) -> list[FitResult]:
    with _naming_failures(base, f" on {fits[0].place}" if len(fits) == 1 else ""):
        row_sets, seeds = [fit.rows for fit in fits], [fit.seed for fit in fits]
        models = base.build_many(data, row_sets, seeds, describe=False)
        return [_result(model, data, fit) for model, fit in zip(models, fits, strict=True)]


@contextmanager
def _naming_failures(base: Classifier, place: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ClcentroidError(f"the base {base.name} failed{place}: {describe(error)}") from error


def _result(model: Classifier, data: Instances, fit: FitTask) -> FitResult:
    distributions = model.distributions_for_instances(data[fit.test_rows])
    confidences = distributions.max(axis=1)
    if not (confidences >= 0).all():
        raise ClcentroidError("it gave probabilities that are not numbers")
    if fit.wants_model:
        return FitResult(confidences, top_classes(distributions), model)
    return FitResult(confidences, None, None)


def neighbours(side: int, neighbourhood: str) -> list[list[int]]:
    """Each node's neighbours, without itself, and once each where a small torus wraps onto them."""
    offsets, result = NEIGHBOURHOODS[neighbourhood], []
    for x, y in product(range(side), repeat=2):
        near = {(x + dx) % side * side + (y + dy) % side for dx, dy in offsets}
        result.append(sorted(near - {x * side + y}))
    return result


class Grid:
    """Each node has a fixed number of slots, and each slot holds the number of a row."""

    def __init__(self, rows: Ints, classes: Ints, side: int, neighbourhood: str, seed: int) -> None:
        nodes = stratified_folds(classes[rows], side * side, seed)
        self.slots = rows[np.argsort(nodes, kind="stable")]
        ends = np.bincount(nodes).cumsum().tolist()
        self._spans = list(map(slice, [0, *ends], ends))
        self._neighbours = neighbours(side, neighbourhood)
        self._classes = classes
        self._least_rows = np.minimum(np.bincount(classes[rows]), _LEAST_CLASS_ROWS)

    def node_rows(self) -> list[Ints]:
        return [self.slots[span] for span in self._spans]

    def rows_to_judge(self) -> list[Ints]:
        """For each node, the distinct rows of its neighbours, ascending."""
        return [self._distinct(self.slots[self._slots_of(nodes)]) for nodes in self._neighbours]

    def survivors(self) -> Ints:
        return self._distinct(self.slots)

    def hardness(self, judged: Sequence[Ints], confidences: Sequence[Floats]) -> Floats:
        """Each slot's weight, from what the nodes' models said of `rows_to_judge`."""
        least, said = np.full(len(self.slots), np.inf), np.empty(len(self._classes))
        for nodes, rows, confidence in zip(self._neighbours, judged, confidences, strict=True):
            said[rows] = confidence
            slots = self._slots_of(nodes)
            least[slots] = np.minimum(least[slots], said[self.slots[slots]])
        weights = np.ones(len(least))
        for span in self._spans:
            if spread := np.ptp(least[span]):
                weights[span] = (least[span].max() - least[span]) / spread
        return weights

    def select(self, weights: Floats, replacement: float, random: np.random.Generator) -> None:
        """Refill some slots from each node's and its neighbours' rows, all nodes at once."""
        refilled = self.slots.copy()
        for node, span in enumerate(self._spans):
            pool = self._slots_of([node, *self._neighbours[node]])
            draws = random.random(span.stop - span.start)
            emptied = span.start + np.flatnonzero(draws < replacement)
            chances = weights[pool] / weights[pool].sum()
            refilled[emptied] = self.slots[random.choice(pool, len(emptied), p=chances)]

        # Undoing a refill may take a row from another class, so this may need several rounds.
        while (dying := self._class_sizes(refilled) < self._least_rows).any():
            is_lost = ~np.isin(self.slots, refilled) & dying[self._classes[self.slots]]
            lost = np.flatnonzero(is_lost)
            _, one_per_class = np.unique(self._classes[self.slots[lost]], return_index=True)
            refilled[lost[one_per_class]] = self.slots[lost[one_per_class]]
        self.slots = refilled

    def _class_sizes(self, slots: Ints) -> Ints:
        return np.bincount(self._classes[self._distinct(slots)], minlength=len(self._least_rows))

    def _distinct(self, rows: Ints) -> Ints:
        return np.flatnonzero(np.bincount(rows))

    def _slots_of(self, nodes: Sequence[int]) -> Ints:
        return np.concatenate([np.arange(self._spans[n].start, self._spans[n].stop) for n in nodes])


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
