"""One table, trained on from any source and predicted from any other, gives the same answers."""

from datetime import date, datetime
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import clcentroid

ROWS = 12
LABELS = ["red", "Red", "dark blue", "a,b", "it's", "é"]
MOMENTS = st.datetimes(datetime(1950, 1, 1), datetime(2100, 1, 1))
# For each kind of column: its values, its type in Arrow, and its declaration in ARFF.
KINDS = {
    "number": (st.floats(-1e6, 1e6), pa.float64(), "numeric"),
    "whole": (st.integers(-50, 50), pa.int64(), "integer"),
    "truth": (st.booleans(), pa.bool_(), None),
    "label": (st.sampled_from(LABELS), pa.string(), None),
    "day": (MOMENTS.map(datetime.date), pa.date32(), "date yyyy-MM-dd"),
    "moment": (
        MOMENTS.map(lambda moment: moment.replace(microsecond=0)),
        pa.timestamp("us"),
        "date 'yyyy-MM-dd HH:mm:ss'",
    ),
}
CLASSES = [("no", "yes"), (False, True), (0, 1)]


@st.composite
def tables(draw):
    """Each column has a value in its first row, and so a type in every source."""
    columns = {}
    for place, kind in enumerate(
        draw(st.lists(st.sampled_from(list(KINDS)), min_size=2, max_size=6))
    ):
        values, arrow_type, _ = KINDS[kind]
        others = st.lists(values | st.none(), min_size=ROWS - 1, max_size=ROWS - 1)
        columns[f"{kind} {'abcdef'[place]}"] = pa.array([draw(values), *draw(others)], arrow_type)
    classes = draw(st.sampled_from(CLASSES))
    others = st.lists(st.sampled_from(classes), min_size=ROWS - 2, max_size=ROWS - 2)
    return pa.table(columns | {"class": [*classes, *draw(others)]})


def arff(table, like):
    def token(value):
        text = str(value).upper() if isinstance(value, bool) else str(value)
        return "?" if value is None else f'"{text}"' if isinstance(value, str | date) else text

    lines = ["@relation t"]
    for name in table.column_names:
        present = sorted(table[name].drop_null().unique().to_pylist(), reverse=like is not None)
        labels = ",".join(map(token, present))
        declared = None if name == "class" else KINDS[name.split()[0]][2]
        lines.append(f"@attribute '{name}' {declared or '{' + labels + '}'}")
    rows = [",".join(map(token, row.values())) for row in table.to_pylist()]
    Path("t.arff").write_text("\n".join([*lines, "@data", *rows]), "utf-8")
    return clcentroid.load("t.arff", like=like)


def csv(table, like):
    table.to_pandas().to_csv("t.csv", index=False)  # with gaps, it writes 1 as 1.0
    return clcentroid.load("t.csv", like=like)


def parquet(table, like):
    pyarrow.parquet.write_table(table, "t.parquet")
    return clcentroid.load("t.parquet", like=like)


def pandas(table, like):
    return table.to_pandas(strings_to_categorical=like is not None, date_as_object=False)


# To predict, with `like`, ARFF and pandas number the labels otherwise than in training.
SOURCES = {
    "ARFF": arff,
    "CSV": csv,
    "Parquet": parquet,
    "pandas": pandas,
    "Polars": lambda table, _: pl.from_arrow(table),
    "Arrow": lambda table, _: table,
}


def assert_all_pairs_agree(table, order, name, **options):
    """Training must agree as well, so every model is held to the first one's answers."""
    models = {
        source: clcentroid.create(name, **options).build_classifier(write(table, None))
        for source, write in SOURCES.items()
    }
    expected = models["Arrow"].distributions_for_instances(table)
    for trained, source in product(SOURCES, repeat=2):
        rows = SOURCES[source](table.select(order), models[trained].header)
        found = models[trained].distributions_for_instances(rows)
        np.testing.assert_allclose(found, expected, atol=1e-6, err_msg=f"{trained}, then {source}")
    return expected


@pytest.mark.slow
@settings(
    max_examples=10,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(tables(), st.data())
def test_any_table(table, data):
    assert_all_pairs_agree(table, data.draw(st.permutations(table.column_names)), "naive-bayes")


@pytest.mark.slow
def test_cooperative():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({
        "number a": random.normal(size=60),
        "whole b": pd.array(random.integers(9, size=60)),
        "truth c": pd.array(np.arange(60) % 3 > 0),
        "label d": np.resize(sorted(LABELS), 60),
        "day e": [date(2020, 1, day) for day in random.integers(1, 32, 60)],
    })  # fmt: skip
    classes = np.where(frame["number a"] + frame["truth c"] > 0.5, "yes", "no")
    frame = frame.mask(np.eye(60, 5, -10, bool)).assign(**{"class": classes})
    table = pa.table(frame)
    options = {"effort": "fast", "epochs": 20, "max_centroids": 6}
    shares = assert_all_pairs_agree(table, table.column_names[::-1], "cooperative", **options)
    assert (shares.argmax(axis=1) == (classes == "yes")).mean() > 0.8
