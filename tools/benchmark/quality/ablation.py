"""`cooperative` with one part left out at a time: the loss without it, over the loss with it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from clcentroid.models.cooperative.training.hyperparameters import EFFORTS
from sklearn.metrics import f1_score

from clcentroid import Instances
from clcentroid.models.cooperative.training.learner import Learner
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
    forced: dict[str, Any]  # or hyperparameters that do, in every candidate
    blends: bool = True  # whether candidates may still be blended, which adds up their views


PARTS = {
    "Bends in the curves": Part("log loss", {}, {}, {"bending": 0.0}),
    "Blending": Part("log loss", {}, {}, {}, blends=False),
    "Several views, and blending": Part("log loss", {}, {}, {"views": 1}, blends=False),
    "The additive term": Part("log loss", {}, {}, {"is_additive": False}),
    "The swarm on settings, under `best`": Part("log loss", {"effort": "best"}, NO_SWARMS, {}),
    "The swarm on the objective": Part("1 − macro F1", {"objective": "macro-f1"}, NO_SWARMS, {}),
    "The swarm on prototypes, with `epochs=0`": Part("error rate", {"epochs": 0}, NO_SWARMS, {}),
}


def run(setup: Setup) -> None:
    chosen = [own[0] for own in tables(replace(setup, only=setup.chosen(SETS)), "cls")]
    print_header("Part", "Loss", *(split.name for split in chosen), "geometric mean")
    whole: dict[str, list[float]] = {}
    for title, (measure, options, without, forced, blends) in PARTS.items():
        if str(options) not in whole:
            whole[str(options)] = [_loss(setup, s, measure, options, {}) for s in chosen]
        lone = {name: effort._replace(most_members=1) for name, effort in EFFORTS.items()}
        with mock.patch.dict(EFFORTS, {} if blends else lone):
            reduced = [_loss(setup, split, measure, options | without, forced) for split in chosen]
        ratios = np.divide(reduced, whole[str(options)])
        print_row(title, measure, *(f"{r:.3f}" for r in (*ratios, np.exp(np.log(ratios).mean()))))


def _loss(
    setup: Setup, split: Split, measure: str, options: dict[str, Any], forced: dict[str, Any]
) -> float:
    bounded = Learner._bounded
    with mock.patch.object(
        Learner, "_bounded", lambda me, one: bounded(me, replace(one, **forced))
    ):
        model = setup.trained("cooperative", split.train, seed=split.seed, **options)
    return MEASURES[measure](model.distributions_for_instances(split.test), split.test)
