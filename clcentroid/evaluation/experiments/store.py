"""Finished runs in an SQLite file. docs/reference/stored-files.md has the format."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from clcentroid.core import catalogue
from clcentroid.core.capabilities import is_usable
from clcentroid.core.classifier import Classifier
from clcentroid.core.options import key_options
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import sparse_matrix
from clcentroid.errors import ClcentroidError
from clcentroid.evaluation.experiments.comparison import Comparison, Result, table_of
from clcentroid.files import PathLike

VERSION = 1
_APPLICATION = int.from_bytes(b"clce")
_COLUMNS = "key TEXT PRIMARY KEY, data TEXT, classifier TEXT, run INT, fold INT, measures TEXT"
_CELLS_AT_ONCE = 1 << 23
_version = cache(version)


def data_digest(data: Instances) -> str:
    """Of all that a classifier can see, whatever the file's name or format."""
    declared = [(one.name, one.type, one.values) for one in data.attributes]
    texts = [data.columns[i].tolist() for i, one in enumerate(data.attributes) if one.is_text]
    keys = data.row_keys and (data.row_keys.kind, data.row_keys.values.tolist())
    digest = hashlib.sha256(json.dumps([data.class_index, declared, texts, keys]).encode())
    digest.update(data.weights.astype("<f8").data)
    usable = [index for index, attribute in enumerate(data.attributes) if is_usable(attribute)]
    step = max(_CELLS_AT_ONCE // len(data), 1)
    for first in range(0, len(usable), step):
        matrix = sparse_matrix(data, usable[first : first + step])
        for part in matrix.indptr, matrix.indices, matrix.data:
            digest.update(np.where(np.isnan(part), np.nan, part).astype("<f8").data)  # one NaN
    return digest.hexdigest()


def run_key(facts: dict[str, Any]) -> str:
    """From all that a run's scores depend on."""
    return json.dumps(facts | {"version": _version("clcentroid")}, sort_keys=True, default=_as_json)


def _as_json(value: Any) -> Any:
    if not isinstance(value, Classifier):  # such as an estimator, which the code's digest covers
        return type(value).__name__
    package = catalogue.provider(value.name)
    unset = [name for name in key_options(type(value)) if not getattr(value, name)]
    options = {name: option for name, option in value.options.items() if name not in unset}
    return {"name": value.name, "version": package and _version(package), "options": options}


@contextmanager
def opened(path: PathLike | None, writes: bool = False) -> Iterator[sqlite3.Connection]:
    """Without a path, one in memory. Each statement is a transaction, so a kill spoils no run."""
    try:
        with closing(sqlite3.connect(path or ":memory:", 60, isolation_level=None)) as store:
            if writes:
                store.execute("BEGIN IMMEDIATE")  # a read-only file should show before training
            ((application, found, tables),) = store.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master) "
                "FROM pragma_application_id, pragma_user_version"
            )
            if tables and application != _APPLICATION:
                raise ClcentroidError(f"{path} is a database of another program")
            if found > VERSION:
                raise ClcentroidError(f"{path} has format version {found}; upgrade clcentroid")
            if writes:
                store.execute(f"CREATE TABLE IF NOT EXISTS runs ({_COLUMNS})")
                store.execute(f"PRAGMA application_id = {_APPLICATION}")
                store.execute(f"PRAGMA user_version = {VERSION}")
                store.execute("COMMIT")
            yield store
    except (sqlite3.Error, json.JSONDecodeError) as error:
        raise ClcentroidError(f"cannot use {path} as a store: {error}") from error


def recalled(store: sqlite3.Connection, key: str, run: Result) -> Result:
    """The run with its stored measures, if there are any."""
    rows = store.execute("SELECT measures FROM runs WHERE key = ?", [key]).fetchall()
    return replace(run, measures=json.loads(rows[0][0])) if rows else run


def keep(store: sqlite3.Connection, key: str, run: Result) -> None:
    row = key, run.data, run.classifier, run.run, run.fold, json.dumps(run.measures)
    store.execute("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?, ?, ?)", row)


def is_store(path: PathLike) -> bool:
    with suppress(OSError), Path(path).open("rb") as file:
        return file.read(15) == b"SQLite format 3"
    return False


def stored_runs(path: PathLike) -> Instances:
    """Every run, of whatever version, under the names that it first had."""
    with opened(path) as store:
        rows = store.execute("SELECT * FROM runs ORDER BY rowid").fetchall()
        runs = [replace(Result(*row[1:5]), measures=json.loads(row[5])) for row in rows]
    if not runs:
        raise ClcentroidError(f"{path} holds no runs")
    records = zip(Comparison(runs)._records(), rows, strict=True)
    return table_of([record | {"key": row[0]} for record, row in records])
