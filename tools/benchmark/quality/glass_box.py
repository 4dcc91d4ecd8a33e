"""`cooperative` against an Explainable Boosting Machine at its defaults, on each first split."""

import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import joblib
import numpy as np
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

from tools.benchmark.common import Setup, print_header, print_row
from tools.benchmark.quality.everyday import Split, loss, own_loss, peer_table, tables

_MOST_ATTRIBUTES = 100  # it ranks all pairs of them, and boosts on a few pairs for each


def run(setup: Setup) -> None:
    for kind in ("cls", "reg"):
        compare(setup, [split for split, *_ in tables(setup, kind)], {}, {})


def compare(setup: Setup, splits: list[Split], own: dict[str, Any], others: dict[str, Any]) -> None:
    """With these options for `cooperative`, and those for the EBM."""
    print_header("Table", "loss", "EBM's", "ratio", "fit, CPU s", "EBM's", "ratio")
    ratios = []
    for split in splits:
        if len(split.train.predictors) <= _MOST_ATTRIBUTES:
            (ours, our_time), (theirs, their_time) = _ours(setup, split, own), peer(split, others)
            ratios.append([ours / theirs, our_time / their_time])
            losses = f"{ours:.4g}", f"{theirs:.4g}", f"{ratios[-1][0]:.3f}"
            print_row(split.name, *losses, our_time, their_time, f"{ratios[-1][1]:.3f}")
    if ratios:
        means, worst = np.exp(np.log(ratios).mean(axis=0)), np.max(ratios, axis=0)
        for title, (losses, times) in ("geometric mean", means), ("worst", worst):
            print_row(f"**{title}**", "", "", f"{losses:.3f}", "", "", f"{times:.3f}")


def _ours(setup: Setup, split: Split, options: dict[str, Any]) -> tuple[float, float]:
    setup.trained("cooperative", split.train[:100], **options)  # builds the kernels
    model, spent = _timed(
        lambda: setup.trained("cooperative", split.train, seed=split.seed, **options)
    )
    return own_loss(model, split.test), spent


def peer(split: Split, options: dict[str, Any]) -> tuple[float, float]:
    """Its loss and its time, which are kept between runs."""
    rows = [list(part.columns) for part in (split.train, split.test)]
    key = version("interpret-core"), split.seed, joblib.hash(rows)
    memory = joblib.Memory("build/peers", verbose=0)
    return memory.cache(_theirs, ignore=["split"])(key, split, options)


def _theirs(key: tuple[Any, ...], split: Split, options: dict[str, Any]) -> tuple[float, float]:
    """In this process, so that its CPU time is counted."""
    train, test = split.train, split.test
    is_nominal = train.class_attribute.is_nominal
    kind = ExplainableBoostingClassifier if is_nominal else ExplainableBoostingRegressor
    types = ["nominal" if train.attributes[i].is_nominal else "auto" for i in train.predictors]
    model = kind(feature_types=types, random_state=split.seed, n_jobs=1, **options)
    known, unknown = (peer_table("CatBoost", part) for part in (train, test))
    spent = _timed(lambda: model.fit(known, train.classes))[1]
    if not is_nominal:
        return loss(model.predict(unknown), test), spent
    distributions = np.zeros((len(test), test.num_classes))
    distributions[:, model.classes_] = model.predict_proba(unknown)
    return loss(distributions, test), spent


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    """CPU seconds, over all threads."""
    start = time.process_time()
    return work(), time.process_time() - start
