"""The classifier `psbml`."""

import math
import sys
from dataclasses import replace
from typing import Any

import numpy as np

from clcentroid.arrays import Floats, Ints, child_seed
from clcentroid.core.capabilities import Capabilities, labelled_rows
from clcentroid.core.classifier import Classifier
from clcentroid.core.composite import BaseOption, Composite
from clcentroid.core.options import Option
from clcentroid.core.parallel.jobs import for_worker, runner_for
from clcentroid.core.protocols import rules_of
from clcentroid.data.table.duplicates import originals
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.splits import stratified_split
from clcentroid.display import progress_bar
from clcentroid.errors import log
from clcentroid.inspection.trees import Rules
from clcentroid.models.psbml.evolution import (
    NEIGHBOURHOODS,
    Choice,
    Epoch,
    Evolution,
    Grid,
    best_rows,
    trained,
)
from clcentroid.scoring import Description
from clcentroid.scoring.checks import checked_description
from clcentroid.scoring.one_row import own_description
from clcentroid.scoring.state import State

_NODE_ROWS = 10  # the fewest that make a node worth having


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
        every = labelled_rows(data)
        self._history = []
        self._hard_rows, self._epoch, model = self._choose(data, every)
        rows = self._hard_rows if self.keep else every
        self._model = model or trained(self._new_base(), data, rows, self.seed)
        if model:  # a trial, which has not described its rows
            model._describe_rows(data[self._hard_rows])
        self._header = self._model.header  # which has only the labels in use

    def _choose(self, data: Instances, every: Ints) -> Choice:
        rows, held_out, size = every, every[:0], round(self.keep * len(data))
        if not self.keep:
            seed = child_seed(self.seed, "split")
            if data.row_keys:
                parts = data.row_keys[every].split(1 - self.validation, data.classes[every], seed)
            else:
                parts = stratified_split(data.classes[every], self.validation, seed)
            firsts = originals(data[every])  # a copy goes where its original does
            rows, held_out = (every[np.isin(firsts, part)] for part in parts)
        side = self._fitting_side(len(rows))
        if side < 2 or not (self.keep or len(held_out)):
            return Choice(best_rows(data, every, size, self.seed) if self.keep else every)

        grid = Grid(rows, data.classes, side, self.neighborhood, child_seed(self.seed, "deal"))
        base = for_worker(self._new_base(), self.run)
        with (
            runner_for(self.run, base.uses_device) as runner,
            progress_bar(self.run.progress, self.name, " epochs", self.epochs) as bar,
        ):

            def report(now: Epoch) -> None:
                self._history.append(now)
                error = "" if self.keep else f", error {now.validation_error:.2%}"
                bar.set_postfix_str(f"{now.distinct_rows} rows{error}", refresh=False)
                bar.update(now.epoch > 0)

            evolution = Evolution(
                data, every, grid, base, self.replacement, self.epochs, self.seed, runner, report
            )
            return evolution.shrink(size) if self.keep else evolution.boost(held_out, self.patience)

    def _fitting_side(self, rows: int) -> int:
        side = min(self.grid, math.isqrt(rows // _NODE_ROWS))
        if side < self.grid:
            remedy = f"the grid shrinks to {side} × {side}"
            if side < 2:
                remedy = f"{self.base.name} is trained alone"
            log.warning("too few rows for a grid of %d nodes, so %s", self.grid**2, remedy)
        return side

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
