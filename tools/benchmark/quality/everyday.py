"""Everyday tables, and the boosted trees and forest that people use on them today."""

import pickle
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from scipy.sparse import csr_array

import clcentroid
from clcentroid import Classifier, Instances
from clcentroid.data.table.splits import stratified_split
from tools.benchmark.common import Setup
from tools.benchmark.quality.peers import one_hot

PACKAGES = {"LightGBM": "lightgbm", "CatBoost": "catboost", "forest": "scikit-learn"}
# No default was chosen with these in sight.
SET_ASIDE = {"elevators"}
_SMALL_ROWS = 10_000
_CATBOOST_MOST_WORK = 5000  # attributes × classes; it takes over ten minutes on mnist_sample


class Split(NamedTuple):
    name: str
    seed: int
    train: Instances
    test: Instances


def tables(setup: Setup, kind: str) -> Iterator[list[Split]]:
    """The splits of each Parquet file in the folder `kind`: cls, or reg for numeric classes."""
    if setup.folder is None:
        raise SystemExit("this suite needs --data DIR")
    for name in setup.chosen(sorted(path.stem for path in setup.folder.glob(f"{kind}/*.parquet"))):
        path = setup.folder / kind / f"{name}.parquet"
        data = clcentroid.load(path, numeric=pq.read_schema(path).names[-1:] * (kind == "reg"))
        strata = data.classes if kind == "cls" else np.zeros(len(data), int)
        seeds = [1, 2, 3] if len(data) < _SMALL_ROWS else [1]
        parts = [stratified_split(strata, 0.34, seed) for seed in seeds]
        yield [Split(name, s, data[a], data[b]) for s, (a, b) in zip(seeds, parts, strict=True)]


def groups(results: dict[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    """The tables' lines of figures, to be averaged: only those on which every peer ran."""
    complete = {name for name, line in results.items() if not np.isnan(line).any()}
    for title, names in {
        "used in development": complete - SET_ASIDE,
        "set aside": complete & SET_ASIDE,
        "in all": complete,
    }.items():
        if names:
            yield f"**{len(names)} {title}**", np.array([results[name] for name in sorted(names)])


def loss(predicted: np.ndarray, test: Instances) -> float:
    """The log loss of distributions, or the root mean squared error of numbers."""
    if predicted.ndim == 1:
        return float(np.sqrt(np.mean((predicted - test.classes) ** 2)))
    return float(-np.log(predicted[np.arange(len(test)), test.classes].clip(1e-15)).mean())


def own_loss(model: Classifier, test: Instances) -> float:
    is_nominal = test.class_attribute.is_nominal
    return loss((model.distributions_for_instances if is_nominal else model.predict)(test), test)


def takes_part(peer: str, data: Instances) -> bool:
    work = len(data.predictors) * max(data.class_attribute.num_values, 1)
    return peer != "CatBoost" or work <= _CATBOOST_MOST_WORK


def peer_table(peer: str, data: Instances) -> Any:
    """Nominal attributes as each peer takes them: categories, text, or a column per label."""
    if peer == "forest":
        matrix = one_hot(data)  # with thousands of labels, it is far slower on a dense one
        return csr_array(matrix) if np.count_nonzero(matrix) < matrix.size / 100 else matrix
    columns = {}
    for index in data.predictors:
        attribute, column = data.attributes[index], data.columns[index]
        if attribute.is_nominal and peer == "LightGBM":
            column = pd.Categorical.from_codes(column, range(attribute.num_values))
        elif attribute.is_nominal:
            column = column.astype(str).astype(object)
        columns[f"x{index}"] = column
    return pd.DataFrame(columns)


def fitted_peer(peer: str, table: Any, data: Instances, seed: int, **options: Any) -> Any:
    """At its defaults, on every core. Without an L2 penalty LightGBM diverges on rare classes."""
    is_nominal, target = data.class_attribute.is_nominal, data.columns[data.class_index]
    if peer == "LightGBM":
        from lightgbm import LGBMClassifier, LGBMRegressor

        kind = LGBMClassifier if is_nominal else LGBMRegressor
        return kind(reg_lambda=1, random_state=seed, verbose=-1, **options).fit(table, target)
    if peer == "CatBoost":
        from catboost import CatBoostClassifier, CatBoostRegressor

        kind = CatBoostClassifier if is_nominal else CatBoostRegressor
        labels = [f"x{index}" for index in data.predictors if data.attributes[index].is_nominal]
        model = kind(random_seed=seed, verbose=False, allow_writing_files=False, **options)
        return model.fit(table, target, cat_features=labels)
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    kind = RandomForestClassifier if is_nominal else RandomForestRegressor
    return kind(random_state=seed, n_jobs=-1, **options).fit(table, target)


def peer_result(peer: str, split: Split) -> tuple[np.ndarray, int]:
    """Its distributions or numbers for the test rows, and its file's bytes. Kept between runs."""
    rows = [list(part.columns) for part in (split.train, split.test)]
    key = peer, version(PACKAGES[peer]), split.seed, joblib.hash(rows)
    memory = joblib.Memory("build/peers", verbose=0)
    return memory.cache(_peer_result, ignore=["split"])(key, split)


def _peer_result(key: tuple[Any, ...], split: Split) -> tuple[np.ndarray, int]:
    peer = key[0]
    model = fitted_peer(peer, peer_table(peer, split.train), split.train, split.seed)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        if peer == "forest":
            path.write_bytes(pickle.dumps(model))
        else:
            (model.booster_ if peer == "LightGBM" else model).save_model(str(path))
        size = path.stat().st_size
    table = peer_table(peer, split.test)
    if not split.test.class_attribute.is_nominal:
        return model.predict(table), size
    distributions = np.zeros((len(split.test), split.test.num_classes))
    distributions[:, model.classes_] = model.predict_proba(table)
    return distributions, size
