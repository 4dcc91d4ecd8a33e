"""`cooperative` with one part left out at a time: the loss without it, over the loss with it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from sklearn.metrics import f1_score

from clcentroid import Instances
from clcentroid.models.cooperative.training import committee, distillation
from tools.benchmark.common import Setup, print_header, print_row
from tools.benchmark.quality.everyday import Split, loss, tables

SETS = ["amazon_access", "electricity", "hr_attrition", "telco_churn", "wine_quality"]
NO_SWARMS = {"swarm_iterations": 0}


def _error_rate(distributions: np.ndarray, test: Instances) -> float:
    return float(np.mean(distributions.argmax(axis=1) != test.classes))


def _f1_shortfall(distributions: np.ndarray, test: Instances) -> float:
    return 1 - float(f1_score(test.classes, distributions.argmax(axis=1), average="macro"))


MEASURES: dict[str, Callable[[np.ndarray, Instances], float]] = {
    "log loss": loss, "error rate": _error_rate, "1 − macro F1": _f1_shortfall,
}  # fmt: skip


class Part(NamedTuple):
    measure: str
    options: dict[str, Any]  # of both models
    without: dict[str, Any]  # options that leave it out
    patch: AbstractContextManager[Any] = nullcontext()  # or a change to the code that does


PARTS = {
    "Prototypes": Part("log loss", {}, {"max_centroids": 0}),
    "Averaging recipes": Part("log loss", {}, {}, mock.patch.object(committee, "_PICKS", 1)),
    "Mixing rows": Part("log loss", {}, {}, mock.patch.object(distillation, "_MOST_SWAPPED", 0)),
    "The swarm on the objective": Part("1 − macro F1", {"objective": "macro-f1"}, NO_SWARMS),
    "The swarm on prototypes, with `epochs=0`": Part("error rate", {"epochs": 0}, NO_SWARMS),
    "The swarm on recipes, under `best`": Part("log loss", {"effort": "best"}, NO_SWARMS),
}


def run(setup: Setup) -> None:
    chosen = [own[0] for own in tables(replace(setup, only=setup.chosen(SETS)), "cls")]
    print_header("Part", "Loss", *(split.name for split in chosen), "geometric mean")
    whole: dict[str, list[float]] = {}
    for title, (measure, options, without, patch) in PARTS.items():
        if str(options) not in whole:
            whole[str(options)] = [_loss(setup, split, measure, options) for split in chosen]
        with patch:
            reduced = [_loss(setup, split, measure, options | without) for split in chosen]
        ratios = np.divide(reduced, whole[str(options)])
        print_row(title, measure, *(f"{r:.3f}" for r in (*ratios, np.exp(np.log(ratios).mean()))))


def _loss(setup: Setup, split: Split, measure: str, options: dict[str, Any]) -> float:
    model = setup.trained("cooperative", split.train, seed=split.seed, **options)
    return MEASURES[measure](model.distributions_for_instances(split.test), split.test)
