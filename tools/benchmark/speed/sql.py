"""The rows a second of `cooperative`'s exported SQL in SQLite and DuckDB, each on one thread."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from clcentroid import Classifier
from tools.benchmark.common import Setup, print_header, print_row, seconds
from tools.benchmark.quality.everyday import tables

ROWS = {"sqlite": 500, "duckdb": 10_000}


def run(setup: Setup) -> None:
    print(f"SQLite {sqlite3.sqlite_version} and DuckDB {duckdb.__version__}, with compiling.\n")
    print_header("Table", "attributes", "prototypes", "SQLite", "DuckDB")
    speeds = []
    for (name, seed, train, test), *_ in (*tables(setup, "cls"), *tables(setup, "reg")):
        model: Any = setup.trained("cooperative", train, seed=seed)
        frame = test.to_frame()
        speeds.append([rows_a_second(model, frame, dialect) for dialect in ROWS])
        sizes = len(train.predictors), len(model.prototypes())
        print_row(name, *sizes, *(f"{speed:,.0f}" for speed in speeds[-1]))
    print_row("**median**", "", "", *(f"{speed:,.0f}" for speed in np.median(speeds, axis=0)))


def rows_a_second(model: Classifier, frame: pd.DataFrame, dialect: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        model.export(path := Path(folder, "model.sql"), dialect=dialect)
        query = path.read_text("utf-8")
    rows = frame.iloc[np.arange(ROWS[dialect]) % len(frame)]
    database: Any
    if dialect == "sqlite":
        rows.to_sql("data", database := sqlite3.connect(":memory:"), index=False)
    else:
        database = duckdb.connect(config={"threads": 1})
        database.from_df(rows).create("data")
    with closing(database):
        return len(rows) / seconds(lambda: database.execute(query).fetchall(), repeats=2)
