"""PSBML as a first stage: a costlier learner on the hard rows, against a random sample."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from clcentroid import Instances
from clcentroid.data.table.splits import stratified_split
from tools.benchmark.common import Setup, accuracy, print_header, print_row, splits

SETS = ["magic", "shuttle", "skin"]
LEARNERS = ["svm", "stepwise"]
SHARE = 0.1
SPLITS = 3


def run(setup: Setup) -> None:
    print(f"Means of {SPLITS} splits. Samples are {SHARE:.0%} of the training rows.\n")
    titles = (title for learner in LEARNERS for title in (learner, "its s"))
    print_header("Data", "Rows", "choosing them, s", *titles)
    ways = {
        "all": lambda train, seed: train,
        "random": lambda train, seed: train[stratified_split(train.classes, SHARE, seed)[1]],
        **{f"reduce -W {base}": partial(_hard, setup, base) for base in ("naive-bayes", "svm")},
    }
    for name, data in setup.data_sets(SETS):
        for way, choose in ways.items():
            results = []
            for seed, train, test in splits(data, SPLITS):
                rows, took = _timed(choose, train, seed)
                results.append([took])
                for learner in LEARNERS:
                    model, took = _timed(setup.trained, learner, rows, seed=seed)
                    results[-1] += accuracy(model, test), took
            print_row(name, way, *np.mean(results, axis=0))


def _hard(setup: Setup, base: str, train: Instances, seed: int) -> Instances:
    return train[setup.trained("psbml", train, base=base, keep=SHARE, seed=seed).hard_rows]


def _timed(work: Callable[..., Any], *arguments: object, **options: object) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - start
