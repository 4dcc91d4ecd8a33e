"""The classifier `psbml`: rows on a torus of nodes, and their selection epoch by epoch."""

import math
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, child_seed
from clcentroid.core.capabilities import Capabilities, labelled_rows
from clcentroid.core.classifier import Classifier, top_classes
from clcentroid.core.composite import BaseOption, Composite
from clcentroid.core.options import Option
from clcentroid.core.parallel.jobs import for_worker, runner_for
from clcentroid.core.parallel.runner import Runner, Task
from clcentroid.core.protocols import rules_of
from clcentroid.data.table.duplicates import originals
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.splits import stratified_folds, stratified_split
from clcentroid.display import progress_bar
from clcentroid.errors import ClcentroidError, describe, log, silenced
from clcentroid.inspection.trees import Rules
from clcentroid.scoring import Description
from clcentroid.scoring.checks import checked_description
from clcentroid.scoring.one_row import own_description
from clcentroid.scoring.state import State

_NEAR = list(product(range(-2, 3), repeat=2))
NEIGHBOURHOODS = {
    "L5": [(x, y) for x, y in _NEAR if abs(x) + abs(y) <= 1],
    "L9": [(x, y) for x, y in _NEAR if x * y == 0],
    "C9": [(x, y) for x, y in _NEAR if max(abs(x), abs(y)) <= 1],
    "C13": [(x, y) for x, y in _NEAR if abs(x) + abs(y) <= 2],
}
_LEAST_CLASS_ROWS = 5  # distinct rows of each class that always survive
_NODE_ROWS = 10  # the fewest that make a node worth having


class Epoch(NamedTuple):
    """Epoch 0 is the start. The error is NaN where no rows were held out."""

    epoch: int
    distinct_rows: int
    validation_error: float


class _Fit(NamedTuple):
    """Train on some rows, and predict others."""

    place: str  # for a message, such as "node 3 in epoch 2"
    rows: Ints
    seed: int
    test_rows: Ints
    is_node: bool = True  # it gives its confidences, and any other its model and its classes


class _Trial(NamedTuple):
    """An epoch's distinct rows, and their model if one was trained."""

    epoch: int
    rows: Ints
    model: Classifier | None = None
    validation_error: float = math.nan
    overall_error: float = math.nan  # on every row, held out or not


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
        self._spans = np.split(np.arange(len(rows)), np.bincount(nodes).cumsum()[:-1])
        self._neighbours, self._classes = neighbours(side, neighbourhood), classes
        self._least_rows = np.minimum(np.bincount(classes[rows]), _LEAST_CLASS_ROWS)

    def node_rows(self) -> list[Ints]:
        return [self.slots[span] for span in self._spans]

    def rows_to_judge(self) -> list[Ints]:
        """For each node, the distinct rows of its neighbours, ascending."""
        return [_distinct(self.slots[self._slots_of(nodes)]) for nodes in self._neighbours]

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
            emptied = span[random.random(len(span)) < replacement]
            chances = weights[pool] / weights[pool].sum()
            refilled[emptied] = self.slots[random.choice(pool, len(emptied), p=chances)]

        # Undoing a refill may take a row from another class, so this may need several rounds.
        while (dying := self._class_sizes(refilled) < self._least_rows).any():
            lost = np.flatnonzero(~np.isin(self.slots, refilled) & dying[self._classes[self.slots]])
            _, one_per_class = np.unique(self._classes[self.slots[lost]], return_index=True)
            refilled[lost[one_per_class]] = self.slots[lost[one_per_class]]
        self.slots = refilled

    def _class_sizes(self, slots: Ints) -> Ints:
        return np.bincount(self._classes[_distinct(slots)], minlength=len(self._least_rows))

    def _slots_of(self, nodes: Sequence[int]) -> Ints:
        return np.concatenate([self._spans[node] for node in nodes])


def _distinct(rows: Ints) -> Ints:
    return np.flatnonzero(np.bincount(rows))


class Psbml(Composite):
    """Spatial boosting: a grid of classifiers finds the hard rows, and one trains on them."""

    capabilities = Capabilities(
        numeric=True, nominal=True, missing_values=True, weights=True, idle_rows=True
    )

    base = BaseOption("naive-bayes", "the classifier of every node, and of the result")
    grid = Option(5, "nodes along each side of the torus", minimum=2, maximum=100)
    neighborhood = Option("C9", "the nodes that exchange rows", choices=tuple(NEIGHBOURHOODS))
    replacement = Option(0.2, "the chance that a slot is refilled in an epoch", above=0, maximum=1)
    epochs = Option(50, "the most epochs", minimum=1)
    patience = Option(15, "epochs without gain before it stops; 0: never stop early", minimum=0)
    validation = Option(0.1, "share of the rows held out to judge each epoch", above=0, below=1)
    keep = Option(
        0.0, "keep this share of the rows, not the best epoch's; 0: off", minimum=0, maximum=1
    )

    _model: Classifier
    _hard_rows: Ints
    _history: list[Epoch]
    _epoch: int  # whose rows the model was trained on

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.capabilities = replace(self.base.capabilities, idle_rows=True, numeric_class=False)

    @property
    def hard_rows(self) -> Ints:
        """Positions in the training data, ascending: the rows that survived to the best epoch."""
        self._require_trained()
        return self._hard_rows.copy()

    @property
    def history(self) -> list[Epoch]:
        self._require_trained()
        return list(self._history)

    def rules(self) -> Rules | None:
        """Those of the base, if that is a tree."""
        self._require_trained()
        return rules_of(self._model)

    def export_description(self) -> Description:
        self._require_trained()
        return checked_description(self._model)

    def check_drawable(self) -> None:
        self.base.check_drawable()

    def _fit(self, data: Instances) -> None:
        every, self._history = labelled_rows(data), []
        choice = self._shrink(data, every) if self.keep else self._boost(data, every)
        self._epoch, self._hard_rows = choice.epoch, choice.rows
        if choice.model:
            self._model = choice.model
            self._model._describe_rows(data[choice.rows])
        else:
            base, rows = self._new_base(), choice.rows if self.keep else every
            with _naming_failures(base, " on the final rows"):
                (self._model,) = base.build_many(data, [rows], [self.seed])
        self._header = self._model.header  # which has only the labels in use

    def _boost(self, data: Instances, every: Ints) -> _Trial:
        """The hard rows, with their model if that is better than the one of all rows.

        A tenth of the rows is a noisy judge among many epochs. So the error on all rows, most of
        which a late model has not seen either, nominates one, and the held-out rows confirm it.
        """
        seed, classes = child_seed(self.seed, "split"), data.classes[every]
        if data.row_keys:
            parts = data.row_keys[every].split(1 - self.validation, classes, seed)
        else:
            parts = stratified_split(classes, self.validation, seed)
        firsts = originals(data[every])  # a copy goes where its original does
        is_dealt, is_held_out = (np.isin(firsts, part) for part in parts)
        if not ((grid := self._dealt(data, every[is_dealt])) and is_held_out.any()):
            return _Trial(0, every)
        with closing(self._trials(data, grid, every, is_held_out)) as trials:
            start, validated = next(trials), next(trials)
            overall, idle = validated, 0
            for now in trials:
                gains = now.validation_error < validated.validation_error
                idle = 0 if gains or now.overall_error < overall.overall_error else idle + 1
                # Of equals, the later one has fewer rows.
                validated = min(now, validated, key=lambda trial: trial.validation_error)
                overall = min(now, overall, key=lambda trial: trial.overall_error)
                if 0 < self.patience <= idle:
                    break
        confirmed = overall.validation_error < start.validation_error
        is_better = confirmed and overall.overall_error < start.overall_error
        return overall if is_better else _Trial(0, validated.rows)

    def _shrink(self, data: Instances, every: Ints) -> _Trial:
        """The rows that survive longest, then those with most copies, and then some by lot. The
        best row of every class comes first.
        """
        last_epochs, copies = np.zeros((2, len(data)))
        if grid := self._dealt(data, every):
            for epoch, rows, *_ in self._trials(data, grid, every, None):
                last_epochs[rows], copies[rows] = epoch, np.bincount(grid.slots)[rows]
        lots = np.random.default_rng(child_seed(self.seed, "ties")).random(len(every))
        ranked = every[np.lexsort((lots, -copies[every], -last_epochs[every]))]
        leaders = np.unique(data.classes[ranked], return_index=True)[1]
        more = max(round(self.keep * len(data)) - len(leaders), 0)
        kept = np.append(ranked[leaders], np.delete(ranked, leaders)[:more])
        return _Trial(int(last_epochs.max()), np.sort(kept))

    def _dealt(self, data: Instances, rows: Ints) -> Grid | None:
        side = min(self.grid, math.isqrt(len(rows) // _NODE_ROWS))
        if side < self.grid:
            alone = f"{self.base.name} is trained alone"
            remedy = f"the grid shrinks to {side} × {side}" if side > 1 else alone
            log.warning("too few rows for a grid of %d nodes, so %s", self.grid**2, remedy)
        seed = child_seed(self.seed, "deal")
        return Grid(rows, data.classes, side, self.neighborhood, seed) if side > 1 else None

    def _trials(
        self, data: Instances, grid: Grid, every: Ints, is_held_out: Mask | None
    ) -> Generator[_Trial, None, None]:
        """Each epoch. If rows are held out, its model trains beside the nodes that lead on."""
        base, weights = for_worker(self._new_base(), self.run), data.weights[every]
        with (
            runner_for(self.run, base.uses_device) as runner,
            progress_bar(self.run.progress, self.name, " epochs", self.epochs) as bar,
        ):
            for epoch in range(self.epochs + 1):
                now, fits = _Trial(epoch, _distinct(grid.slots)), []
                if is_held_out is not None:
                    seed = child_seed(self.seed, "hard", epoch)
                    place = f"the hard rows of epoch {epoch}"
                    fits.append(_Fit(place, now.rows, seed, every, is_node=False))
                is_last = epoch == self.epochs or len(now.rows) <= round(self.keep * len(data))
                judged = grid.rows_to_judge()
                for node, rows in enumerate([] if is_last else grid.node_rows()):
                    seed = child_seed(self.seed, "node", epoch, node)
                    place = f"node {node + 1} in epoch {epoch + 1}"
                    fits.append(_Fit(place, rows, seed, judged[node]))
                results, status = _run_fits(base, data, fits, runner), f"{len(now.rows)} rows"
                if is_held_out is not None:
                    model, predicted = results.pop(0)
                    wrong = predicted != data.classes[every]
                    error = float(np.average(wrong[is_held_out], weights=weights[is_held_out]))
                    now = _Trial(epoch, now.rows, model, error, np.average(wrong, weights=weights))
                    status += f", error {error:.2%}"
                self._history.append(Epoch(epoch, len(now.rows), now.validation_error))
                bar.set_postfix_str(status, refresh=False)
                bar.update(epoch > 0)
                yield now
                if is_last:
                    return
                random = np.random.default_rng(child_seed(self.seed, "select", epoch))
                grid.select(grid.hardness(judged, results), self.replacement, random)

    def _distributions(self, data: Instances) -> Floats:
        return self._model.distributions_for_instances(data)

    def _scoring_model(self) -> Description | None:
        self._require_trained()
        return own_description(self._model)

    def _explain(self, data: Instances) -> Instances:
        return self._model.explain(data)

    def _measures(self) -> dict[str, float]:
        return self._model.measures() | {"hard_rows": len(self._hard_rows), "epoch": self._epoch}

    def _describe(self) -> str:
        count = len(self._hard_rows)
        basis = f"all rows, as the {count} hard rows did no better"
        if self._epoch or self.keep:
            basis = f"the {count} hard rows of epoch {self._epoch}"
        return f"PSBML over {self.base.name}\nThe model was trained on {basis}.\n\n{self._model}"

    def _graph(self) -> str:
        return self._model.graph

    def _get_state(self) -> State:
        arrays = {"hard_rows": self._hard_rows, "history": np.reshape(self._history, (-1, 3)) * 1.0}
        return State({"epoch": self._epoch}, arrays, {"model": self._model})

    def _set_state(self, state: State) -> None:
        self._check_children(state)
        self._model, self._epoch = state.children["model"], int(state.values["epoch"])
        self._hard_rows = state.indices("hard_rows", None, below=sys.maxsize)
        history = state.numbers("history", None, 3, gaps=True).tolist()
        self._history = [Epoch(int(epoch), int(rows), error) for epoch, rows, error in history]


def _run_fits(base: Classifier, data: Instances, fits: list[_Fit], runner: Runner) -> list[Any]:
    """Fits that use a device share launches, in one batch for each worker."""
    size = -(-len(fits) // runner.width) if base.uses_device and fits else 1
    batches = [fits[first : first + size] for first in range(0, len(fits), size)]
    tasks = [Task(_results, data, (base, batch), base.uses_device) for batch in batches]
    return [result for results in runner.results(tasks) for result in results]


@silenced()
def _results(data: Instances, base: Classifier, fits: Sequence[_Fit]) -> list[Any]:
    row_sets, seeds, results = [fit.rows for fit in fits], [fit.seed for fit in fits], []
    with _naming_failures(base, f" on {fits[0].place}" if len(fits) == 1 else ""):
        models = base.build_many(data, row_sets, seeds, describe=False)
        for model, fit in zip(models, fits, strict=True):
            shares = model.distributions_for_instances(data[fit.test_rows])
            if not ((confidences := shares.max(axis=1)) >= 0).all():
                raise ClcentroidError("it gave probabilities that are not numbers")
            results.append(confidences if fit.is_node else (model, top_classes(shares)))
    return results


@contextmanager
def _naming_failures(base: Classifier, place: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ClcentroidError(f"the base {base.name} failed{place}: {describe(error)}") from error
