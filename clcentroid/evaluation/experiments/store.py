"""Finished runs in an SQLite file. docs/reference/stored-files.md has the format."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, astuple
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from clcentroid.core import catalogue
from clcentroid.core.capabilities import is_usable
from clcentroid.core.classifier import Classifier
from clcentroid.core.options import key_options
from clcentroid.data import limits
from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import sparse_matrix
from clcentroid.errors import ClcentroidError
from clcentroid.evaluation.experiments.code import value_digest
from clcentroid.evaluation.experiments.comparison import Comparison
from clcentroid.evaluation.experiments.runs import Measures, Result, Split
from clcentroid.files import PathLike

VERSION = 1
_APPLICATION = int.from_bytes(b"clce")
_COLUMNS = "key TEXT PRIMARY KEY, data TEXT, classifier TEXT, run INT, fold INT, measures TEXT"
_version = cache(version)


def data_digest(data: Instances) -> str:
    """Of all that a classifier can see, whatever the file's name or format."""
    digest = hashlib.sha256(f"{data.class_index} {len(data)}".encode())
    is_huge = len(data) * data.num_attributes > limits.CELLS  # so it is sparse, and zeros are many
    usable = [index for index, attribute in enumerate(data.attributes) if is_usable(attribute)]
    for index, attribute in enumerate(data.attributes):
        digest.update(json.dumps([attribute.name, attribute.type, attribute.values]).encode())
        if is_usable(attribute) and not is_huge:
            digest.update(_as_bytes(data.columns[index]))
        elif attribute.is_text:
            digest.update(json.dumps(data.columns[index].tolist()).encode())
    if is_huge:
        matrix = sparse_matrix(data, usable)
        for part in (matrix.indptr, matrix.indices, matrix.data):
            digest.update(_as_bytes(part))
    digest.update(data.weights.astype("<f8").data)
    if keys := data.row_keys:
        digest.update(keys.kind.encode())
        digest.update(_as_bytes(keys.values))
    return digest.hexdigest()


def _as_bytes(values: Column) -> memoryview:
    return np.where(np.isnan(values), np.nan, values).astype("<f8").data  # one NaN


def run_key(digest: str, model: Classifier, split: Split, **conditions: object) -> str:
    """`conditions` are whatever else the scores depend on."""
    facts = {"data": digest, "classifier": model, "split": asdict(split), **conditions}
    facts["version"] = _version("clcentroid")
    return json.dumps(facts, sort_keys=True, default=_as_json)


@contextmanager
def opened(path: PathLike | None, writes: bool = False) -> Iterator[sqlite3.Connection]:
    """Without a path, one in memory. Each statement is a transaction, so a kill spoils no run."""
    try:
        store = sqlite3.connect(path or ":memory:", timeout=60, isolation_level=None)
        with closing(store):
            if writes:
                store.execute("BEGIN IMMEDIATE")  # a read-only file should show before training
            _check_format(store, path)
            if writes:
                store.execute(f"CREATE TABLE IF NOT EXISTS runs ({_COLUMNS})")
                store.execute(f"PRAGMA application_id = {_APPLICATION}")
                store.execute(f"PRAGMA user_version = {VERSION}")
                store.execute("COMMIT")
            yield store
    except (sqlite3.Error, json.JSONDecodeError) as error:
        raise ClcentroidError(f"cannot use {path} as a store: {error}") from error


def stored_measures(store: sqlite3.Connection, key: str) -> Measures | None:
    rows = store.execute("SELECT measures FROM runs WHERE key = ?", [key])
    return next((json.loads(text) for (text,) in rows.fetchall()), None)


def keep(store: sqlite3.Connection, key: str, result: Result) -> None:
    row = key, *astuple(result)[:4], json.dumps(result.measures)
    store.execute("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?, ?, ?)", row)


def is_store(path: PathLike) -> bool:
    with suppress(OSError), Path(path).open("rb") as file:
        return file.read(15) == b"SQLite format 3"
    return False


def stored_runs(path: PathLike) -> Instances:
    """Every run, of whatever version, under the names that it first had."""
    with opened(path) as store:
        rows = store.execute("SELECT * FROM runs ORDER BY rowid").fetchall()
        results = [
            Result(data, name, run, fold, json.loads(measures))
            for _, data, name, run, fold, measures in rows
        ]
    if not results:
        raise ClcentroidError(f"{path} holds no runs")
    table = Comparison(results).to_instances()
    keys = np.array([key for key, *_ in rows], object)
    return table.with_columns(
        [*table.attributes, Attribute("key", "string")], [*table.columns, keys], None
    )


def _check_format(database: sqlite3.Connection, path: PathLike | None) -> None:
    queries = "PRAGMA application_id", "PRAGMA user_version", "SELECT count(*) FROM sqlite_master"
    application, stored_version, tables = (database.execute(q).fetchone()[0] for q in queries)
    if tables and application != _APPLICATION:
        raise ClcentroidError(f"{path} is a database of another program")
    if stored_version > VERSION:
        raise ClcentroidError(
            f"{path} has format version {stored_version}; upgrade clcentroid to read it"
        )


def _as_json(value: Any) -> Any:
    if not isinstance(value, Classifier):
        return value_digest(value)
    package = catalogue.provider(value.name)
    unset = [name for name in key_options(type(value)) if not getattr(value, name)]
    options = {name: option for name, option in value.options.items() if name not in unset}
    return {"name": value.name, "version": package and _version(package), "options": options}
