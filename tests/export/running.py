"""Each target's export, run for real on a table. Every runner gives labels and probabilities."""

import ctypes
import itertools
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
from helpers import gcc

STRICT_C = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]

_EPOCH = datetime(1970, 1, 1)
_numbers = itertools.count()


class Answers(NamedTuple):
    predicted: list  # labels or numbers
    probabilities: np.ndarray | None
    quantiles: np.ndarray | None = None


def quantile_names(model):
    levels = getattr(model, "levels", [])
    return [f"quantile_{level}" for level in levels] * (len(levels) > 1)


def raw_values(rows, name):
    """Numbers with NaN for a missing one, or labels with None."""
    attribute, column = rows.attribute(name), rows.columns[rows.index_of(name)]
    return np.array([*attribute.values, None], object)[column] if attribute.is_nominal else column


def compiled(model, flags=("-O0",), **options):
    name = f"model{next(_numbers)}"  # a library of the same name would not be loaded again
    model.export(f"{name}.c", **options)
    gcc(*STRICT_C, *flags, "-shared", "-fPIC", f"{name}.c", "-o", f"{name}.so", "-lm")
    return ctypes.CDLL(str(Path(f"{name}.so").resolve()))


def run_c(model, rows, **options):
    library, header = compiled(model, **options), model.header
    library.model_label_value.restype = ctypes.c_double
    values = np.empty((len(rows), len(header.predictors)))
    for place, attribute in enumerate(map(header.attribute, header.predictors)):
        column = raw_values(rows, attribute.name)
        if attribute.is_nominal:
            texts = [None if label is None else label.encode() for label in column]
            column = [library.model_label_value(place, text) for text in texts]
        values[:, place] = column
    if header.class_attribute.is_numeric:
        library.model_predict.restype = ctypes.c_double
        quantiles = np.empty((len(rows), len(quantile_names(model))))
        for row, own in zip(values, quantiles, strict=True) if quantiles.size else ():
            library.model_quantiles(row.ctypes, own.ctypes)
        return Answers([library.model_predict(row.ctypes) for row in values], None, quantiles)
    library.model_class_name.restype = ctypes.c_char_p
    shares = np.empty((len(rows), header.num_classes))
    codes = [library.model_predict(r.ctypes, s.ctypes) for r, s in zip(values, shares, strict=True)]
    return Answers([library.model_class_name(code).decode() for code in codes], shares)


def run_onnx(model, rows, **options):
    model.export("model.onnx", **options)
    onnx.checker.check_model("model.onnx", full_check=True)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession("model.onnx", settings, ["CPUExecutionProvider"])
    feed = {one.name: raw_values(rows, one.name)[:, None] for one in session.get_inputs()}
    feed = {
        n: np.where(np.equal(v, None), "", v) if v.dtype == object else v for n, v in feed.items()
    }
    if model.header.class_attribute.is_numeric:
        found = np.hstack(session.run(["value", *quantile_names(model)], feed))
        return Answers(found[:, 0], None, found[:, 1:])
    return Answers(*session.run(["label", "probabilities"], feed))


def run_sqlite(model, rows, **options):
    with closing(sqlite3.connect(":memory:")) as connection:
        return _run_sql(connection, "sqlite", model, rows, options)


def run_duckdb(model, rows, **options):
    settings = {"threads": 2, "autoinstall_known_extensions": False}
    with duckdb.connect(config=settings) as connection:
        return _run_sql(connection, "duckdb", model, rows, options)


def run_postgres(connection, model, rows, **options):
    try:
        return _run_sql(connection, "postgres", model, rows, options)
    finally:
        connection.rollback()


def _run_sql(connection, dialect, model, rows, options):
    """Also checks that the table's own columns come back, in the rows' order."""
    model.export("model.sql", dialect=dialect, **options)
    names = ["line", *rows.attribute_names()]
    columns = [[min(line, len(rows) - 2) for line in range(len(rows))]]
    columns += [_cells(rows, attribute, dialect) for attribute in rows.attributes]
    _fill(connection, dialect, ["numeric", *(a.type for a in rows.attributes)], names, columns)
    cursor = connection.execute(Path("model.sql").read_bytes().decode())
    outputs = ["predicted", *(f"p_{label}" for label in model.header.class_attribute.values)]
    assert [column[0] for column in cursor.description] == names + outputs + quantile_names(model)
    found = list(zip(*cursor.fetchall(), strict=True))
    stored = connection.execute("SELECT * FROM data").fetchall()
    assert list(zip(*found[: len(names)], strict=True)) == stored
    order = np.argsort(found[0], kind="stable")  # PostgreSQL fills gaps in a table's pages
    predicted, *shares = (np.array(column, object)[order] for column in found[len(names) :])
    return Answers(list(predicted), *[np.array(shares, float).T] * 2)


def _cells(rows, attribute, dialect):
    """Missing values are None. A database's dates have a range, and SQLite's may be numbers."""
    values = [None if v != v else v for v in raw_values(rows, attribute.name).tolist()]
    if attribute.type != "date":
        return values
    moments = [None if v is None else _EPOCH + timedelta(milliseconds=v) for v in values]
    return [m and m.isoformat() for m in moments] if dialect == "sqlite" else moments


def _fill(connection, dialect, kinds, names, columns):
    if dialect == "duckdb":  # which inserts single rows slowly
        types = {"numeric": pa.float64(), "date": pa.timestamp("us"), "nominal": pa.string()}
        arrays = [pa.array(c, types[kind]) for c, kind in zip(columns, kinds, strict=True)]
        connection.from_arrow(pa.table(arrays, names)).create("data")
        return
    types = {"numeric": "DOUBLE PRECISION", "date": "TIMESTAMP", "nominal": "TEXT"}
    quoted = ['"{}"'.format(name.replace('"', '""')) for name in names]
    declared = (f"{name} {types[kind]}" for name, kind in zip(quoted, kinds, strict=True))
    connection.execute(f"CREATE TABLE data ({', '.join(declared)})")
    marks = ", ".join(["?" if dialect == "sqlite" else "%s"] * len(names))
    lines = list(zip(*columns, strict=True))
    connection.cursor().executemany(f"INSERT INTO data VALUES ({marks})", lines)


RUNNERS = {"c": run_c, "onnx": run_onnx, "sqlite": run_sqlite, "duckdb": run_duckdb}
