"""Warm fits of `cooperative` on large tables, beside boosted trees that get a frame ready made.

On a GPU, XGBoost runs on the same card if it is installed.
"""

import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from clcentroid import Instances
from clcentroid.opencl.runtime.selection import choose
from clcentroid.threads import thread_count
from tools.benchmark.common import Setup, alternating, first_split, print_header, print_row
from tools.benchmark.quality.everyday import fitted_peer, loss, own_loss, peer_table
from tools.benchmark.speed.growth import Shape, generated

SHAPE = Shape(500_000, 40, classes=5)
SETS = ["skin", "cod-rna", "kdd99", "covertype-sample"]
ROUNDS = 2


def run(setup: Setup) -> None:
    device = choose(setup.device, "gradient")
    has_card = device.kind == "gpu" and find_spec("xgboost")
    peers = {"LightGBM": _lightgbm} | ({"XGBoost": _xgboost} if has_card else {})
    print(f"{device}; {thread_count()} cores; the least of {ROUNDS} alternating rounds.\n")
    print_header(
        *("Table", "seconds", "loss", "calling thread's share", "speed-up on one core"),
        *(title for peer in peers for title in (f"time over {peer}'s", "its loss")),
    )
    setup.trained("cooperative", generated(Shape(60_000, 8)), effort="fast")  # builds the kernels
    if setup.chosen(["generated"]):
        tables = generated(SHAPE), generated(SHAPE._replace(rows=100_000), seed=0)
        print_row("500,000 × 40, generated", *_measure(setup, *tables, peers, jobs=[None, 1]))
    for name, data in setup.data_sets(SETS if setup.folder else []):
        print_row(name, *_measure(setup, *first_split(data), peers, jobs=[None]))


def _measure(
    setup: Setup, train: Instances, test: Instances, peers: dict[str, Any], jobs: list[int | None]
) -> list[object]:
    test = test[np.isin(test.classes, train.classes)]
    known, unknown = peer_table("LightGBM", train), peer_table("LightGBM", test)
    models, shares = {}, []

    def ours(jobs: int | None) -> None:
        own, total = time.thread_time(), time.process_time()
        models[jobs] = setup.trained("cooperative", train, effort=setup.effort, jobs=jobs)
        if jobs is None:
            shares.append((time.thread_time() - own) / (time.process_time() - total))

    def theirs(name: str) -> None:
        models[name] = peers[name](known, train)

    works: list[Callable[[], None]] = [partial(theirs, name) for name in peers]
    times = alternating([*works, *(partial(ours, count) for count in jobs)], ROUNDS).min(axis=0)
    took, *alone = times[len(peers) :]
    cells = [took, f"{own_loss(models[None], test):.4f}", f"{min(shares):.0%}"]
    cells.append(alone[0] / took if alone else "")
    for name, seconds in zip(peers, times, strict=False):
        distributions = np.zeros((len(test), test.num_classes))
        distributions[:, np.unique(train.classes)] = models[name].predict_proba(unknown)
        cells += [took / seconds, f"{loss(distributions, test):.4f}"]
    return cells


def _lightgbm(table: Any, data: Instances) -> Any:
    return fitted_peer("LightGBM", table, data, 1)


def _xgboost(table: Any, data: Instances) -> Any:
    from xgboost import XGBClassifier

    classes = np.unique(data.classes, return_inverse=True)[1]
    return XGBClassifier(device="cuda", enable_categorical=True).fit(table, classes)
