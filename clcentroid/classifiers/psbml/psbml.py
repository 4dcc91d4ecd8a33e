"""The classifier `psbml`."""

import math
from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask
from clcentroid.classifiers.base import Classifier
from clcentroid.classifiers.capabilities import Capabilities
from clcentroid.classifiers.composite import BaseOption, Composite
from clcentroid.classifiers.options import Option
from clcentroid.classifiers.psbml.fits import Order, Outcome, carry_out
from clcentroid.classifiers.psbml.grid import NEIGHBOURHOODS, Grid
from clcentroid.classifiers.seeds import child_seed
from clcentroid.classifiers.state import State
from clcentroid.data.instances import Instances
from clcentroid.data.splits import stratified_split
from clcentroid.errors import log
from clcentroid.parallel import Runner, task_runner
from clcentroid.progress import progress_bar

_NODE_ROWS = 10  # the fewest that make a node worth having


class Epoch(NamedTuple):
    """Epoch 0 is the start. The error is NaN where no rows were held out."""

    epoch: int
    distinct_rows: int
    validation_error: float


class _Contender(NamedTuple):
    epoch: int
    rows: Ints
    model: Classifier
    mistakes: Mask  # on the held-out rows
    validation_error: float
    overall_error: float  # on every row, held out or not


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
        0.0,
        "keep this share of the rows, instead of the best epoch's; 0: off",
        minimum=0,
        maximum=1,
    )

    _model: Classifier
    _hard_rows: Ints
    _history: list[Epoch]
    _epoch: int  # whose rows the model was trained on

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.capabilities = replace(self.base.capabilities, idle_rows=True)

    @property
    def hard_rows(self) -> Ints:
        """Positions in the training data, ascending: the rows that survived to the best epoch."""
        self._require_trained()
        return self._hard_rows.copy()

    @property
    def history(self) -> list[Epoch]:
        self._require_trained()
        return list(self._history)

    def _fit(self, data: Instances) -> None:
        every = np.flatnonzero((data.classes >= 0) & (data.weights > 0))
        rows, held_out = every, every[:0]
        if not self.keep:
            parts = stratified_split(
                data.classes[every], self.validation, child_seed(self.seed, "split")
            )
            rows, held_out = every[parts[0]], every[parts[1]]
        side = min(self.grid, math.isqrt(len(rows) // _NODE_ROWS))
        if side < self.grid:
            remedy = (
                f"the grid shrinks to {side} × {side}"
                if side > 1
                else f"{self.base.name} is trained alone"
            )
            log.warning(
                "too few rows for a grid of %d × %d nodes, so %s", self.grid, self.grid, remedy
            )

        self._history, self._hard_rows, self._epoch = [], every, 0
        with task_runner(1 if self.uses_device else self.run.jobs) as run:
            grid = (
                Grid(rows, data.classes, side, self.neighborhood, child_seed(self.seed, "deal"))
                if side > 1
                else None
            )
            if self.keep:
                self._shrink(data, every, grid, run)
            elif grid and len(held_out) and self._boost(data, every, held_out, grid, run):
                return
        last = Order(
            "the final rows", self._hard_rows if self.keep else every, self.seed, every[:0], True
        )
        with task_runner(1) as run:
            self._model = _model_of(carry_out(self._new_base(), data, [last], run)[0])

    def _boost(self, data: Instances, every: Ints, held_out: Ints, grid: Grid, run: Runner) -> bool:
        """Find the hard rows, and return whether their model is better than that of all rows.

        A tenth of the rows is a noisy judge among many epochs. So the error on all rows, most of
        which a late model has not seen either, nominates one, and the held-out rows confirm it.
        """
        contenders = self._contenders(data, every, held_out, grid, run)
        start = next(contenders)
        by_validation = overall = next(contenders)
        last_gain = 1
        for now in contenders:
            if (
                now.validation_error < by_validation.validation_error
                or now.overall_error < overall.overall_error
            ):
                last_gain = now.epoch
            # Of equals, the later one has fewer rows.
            by_validation = min(now, by_validation, key=attrgetter("validation_error"))
            overall = min(now, overall, key=attrgetter("overall_error"))
            if self.patience and now.epoch - last_gain >= self.patience:
                break

        leads = data.weights[held_out] * (1.0 * start.mistakes - overall.mistakes)
        if overall.overall_error < start.overall_error and leads.sum() > 0:
            self._model, self._epoch, self._hard_rows = overall.model, overall.epoch, overall.rows
            return True
        self._hard_rows = by_validation.rows
        return False

    def _contenders(
        self, data: Instances, every: Ints, held_out: Ints, grid: Grid, run: Runner
    ) -> Iterator[_Contender]:
        """The model of each epoch's rows, trained beside the nodes that lead to the next epoch."""
        is_held_out, weights = np.isin(every, held_out), data.weights[every]
        with progress_bar(self.run.progress, self.name, " epochs", self.epochs) as bar:
            for epoch in range(self.epochs + 1):
                rows, seed = grid.survivors(), child_seed(self.seed, "hard", epoch)
                order = Order(f"the hard rows of epoch {epoch}", rows, seed, every, True)
                (outcome,) = self._advance(
                    data, grid, epoch, run, [order], move_on=epoch < self.epochs
                )
                wrong: Mask = data.classes[every] != outcome.predicted
                error = float(np.average(wrong[is_held_out], weights=weights[is_held_out]))
                self._history.append(Epoch(epoch, len(rows), error))
                bar.set_postfix_str(f"{len(rows)} rows, error {error:.2%}", refresh=False)
                bar.update(epoch > 0)
                yield _Contender(
                    epoch,
                    rows,
                    _model_of(outcome),
                    wrong[is_held_out],
                    error,
                    float(np.average(wrong, weights=weights)),
                )

    def _shrink(self, data: Instances, every: Ints, grid: Grid | None, run: Runner) -> None:
        """Keep the rows that survive longest, and among those the ones with most copies."""
        classes = data.classes[every]
        size = max(round(self.keep * len(data)), len(np.unique(classes)))
        last_epoch, copies = np.zeros(len(data)), np.zeros(len(data))
        with progress_bar(self.run.progress, self.name, " epochs") as bar:
            while grid:
                rows = grid.survivors()
                self._history.append(Epoch(self._epoch, len(rows), math.nan))
                last_epoch[rows], copies[rows] = self._epoch, np.bincount(grid.slots)[rows]
                if len(rows) <= size or self._epoch == self.epochs:
                    break
                self._advance(data, grid, self._epoch, run, [], move_on=True)
                self._epoch += 1
                bar.update()
        lots = np.random.default_rng(child_seed(self.seed, "ties")).random(len(every))
        ranked = np.lexsort((lots, -copies[every], -last_epoch[every]))
        first_of_class = np.zeros(len(every), bool)
        first_of_class[np.unique(classes[ranked], return_index=True)[1]] = True
        self._hard_rows = np.sort(every[ranked[np.argsort(~first_of_class, kind="stable")[:size]]])

    def _advance(
        self,
        data: Instances,
        grid: Grid,
        epoch: int,
        run: Runner,
        others: list[Order],
        move_on: bool,
    ) -> list[Outcome]:
        """Take the grid to the next epoch, carrying out `others` meanwhile."""
        judged = grid.rows_to_judge() if move_on else []
        nodes = [
            Order(
                f"node {node + 1} in epoch {epoch + 1}",
                rows,
                child_seed(self.seed, "node", epoch, node),
                theirs,
                False,
            )
            for node, (rows, theirs) in enumerate(zip(grid.node_rows(), judged, strict=False))
        ]
        outcomes = carry_out(self._new_base(progress=False, jobs=1), data, others + nodes, run)
        if move_on:
            weights = grid.hardness(
                judged, [outcome.confidences for outcome in outcomes[len(others) :]]
            )
            grid.select(
                weights,
                self.replacement,
                np.random.default_rng(child_seed(self.seed, "select", epoch)),
            )
        return outcomes[: len(others)]

    def _distributions(self, data: Instances) -> Floats:
        return self._model.distributions_for_instances(data)

    def _explain(self, data: Instances) -> Instances:
        return self._model.explain(data)

    def _measures(self) -> dict[str, float]:
        return self._model.measures() | {"hard_rows": len(self._hard_rows), "epoch": self._epoch}

    def _describe(self) -> str:
        count = len(self._hard_rows)
        basis = f"all rows, as the {count} hard rows did not do clearly better"
        if self._epoch or self.keep:
            basis = f"the {count} hard rows of epoch {self._epoch}"
        return f"PSBML over {self.base.name}\nThe model was trained on {basis}.\n\n{self._model}"

    def _get_state(self) -> State:
        arrays = {"hard_rows": self._hard_rows, "history": np.reshape(self._history, (-1, 3)) * 1.0}
        return State({"epoch": self._epoch}, arrays, {"model": self._model})

    def _set_state(self, state: State) -> None:
        self._model, self._epoch = state.children["model"], int(state.values["epoch"])
        self._hard_rows = state.arrays["hard_rows"]
        self._history = [
            Epoch(int(epoch), int(rows), error)
            for epoch, rows, error in state.arrays["history"].tolist()
        ]


def _model_of(outcome: Outcome) -> Classifier:
    assert outcome.model is not None
    return outcome.model
