"""Whole numbers that a double cannot tell apart stay apart as classes, labels, groups and times."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from helpers import loaded

import clcentroid
from clcentroid import Instances
from clcentroid.data.table.groups import KeyAttribute, keyed
from clcentroid.sklearn import J48Classifier
from clcentroid.sklearn.tables import keyed_table

STEPS = np.arange(60) % 6
FIRSTS = 1700000000000000001, -1700000000000000009, 18000000000000000001


def codes(first):
    return [first + step for step in STEPS.tolist()]


def series(first, nullable=False):
    kind = "UInt64" if first > 2**63 else "Int64"
    return pd.Series(codes(first), dtype=kind if nullable else kind.lower())


def from_parquet(table, **options):
    pa.parquet.write_table(pa.table(table), "t.parquet")
    return clcentroid.load("t.parquet", **options)


def from_arff(first, **options):
    rows = "".join(f"{code},{code % 2}\n" for code in codes(first))
    return loaded(
        f"@relation r\n@attribute k numeric\n@attribute y {{0,1}}\n@data\n{rows}", **options
    )


def frame(column):
    return pd.DataFrame({"k": column, "y": STEPS % 2})


FILES = {
    "csv": lambda first, **how: loaded(frame(series(first)).to_csv(index=False), "t.csv", **how),
    "arff": from_arff,
    "parquet": lambda first, **how: from_parquet(frame(series(first)), **how),
    "decimals": lambda first, **how: from_parquet(
        {"k": pa.array(codes(first), pa.decimal128(20)), "y": STEPS % 2}, **how
    ),
}
TABLES = {
    "pandas": lambda first: frame(series(first)),
    "nullable": lambda first: frame(series(first, nullable=True)),
    "polars": lambda first: pl.DataFrame({"k": series(first).to_numpy(), "y": STEPS % 2}),
    "lists": lambda first: {"k": codes(first), "y": STEPS % 2},
}
firsts = pytest.mark.parametrize("first", FIRSTS)


def tables(first, **how):
    yield from (read(first, **how) for read in FILES.values())
    yield from (Instances.from_frame(make(first), **how) for make in TABLES.values())


@firsts
def test_groups_and_times(first):
    for data in tables(first):
        for kind in "group", "time":
            assert keyed(data, KeyAttribute(kind, "k")).row_keys.values.tolist() == STEPS.tolist()
            assert keyed(data[6:9], KeyAttribute(kind, "k")).row_keys.count == 3
    for groups in series(first), series(first, nullable=True), codes(first):
        assert keyed_table(data, None, groups).row_keys.count == 6
    labels = FILES["csv"](first, nominal="k")
    assert keyed(labels, KeyAttribute("time", "k")).row_keys.values.tolist() == STEPS.tolist()


@firsts
def test_classes(first):
    for data in tables(first, class_attribute="k"):
        if data.source.endswith("arff"):  # which declares it numeric
            continue
        labels = np.array(data.class_attribute.values)[data.classes]
        assert labels.tolist() == list(map(str, codes(first)))


@firsts
def test_labels_in_training_and_predicting(first):
    for read in FILES.values():
        assert read(first, nominal="k").attributes[0].num_values == 6
    assert from_parquet(frame(series(first).astype("category"))).attributes[0].num_values == 6
    training = FILES["csv"](first, nominal="k")
    model = clcentroid.create("j48").build_classifier(training)
    for rows in *tables(first), *(make(first) for make in TABLES.values()):
        assert model.predict(rows).tolist() == list(map(str, STEPS % 2))
    assert [model.predict_one({"k": code}) for code in codes(first)[:2]] == ["0", "1"]


@firsts
def test_estimators(first):
    for y in series(first), series(first, nullable=True), codes(first):
        model = J48Classifier().fit(STEPS[:, None], y)
        assert model.predict(STEPS[:, None]).tolist() == codes(first)
        assert model.score(np.zeros((60, 1)), y) == pytest.approx(1 / 6)
