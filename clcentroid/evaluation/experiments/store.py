"""Finished runs in an SQLite file. docs/experiments.md has the format."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from typing import Any

import joblib
import numpy as np

from clcentroid.classifiers import registry
from clcentroid.classifiers.base import Classifier
from clcentroid.data.instances import Instances
from clcentroid.errors import ClcentroidError
from clcentroid.evaluation.experiments.runs import Measures, Split
from clcentroid.files import PathLike

VERSION = 1
_APPLICATION = int.from_bytes(b"clce")


def data_digest(data: Instances) -> str:
    """Of all that a classifier can see, whatever the file's name or format."""
    digest = hashlib.sha256(f"{data.class_index} {len(data)}".encode())
    for attribute, column in zip(data.attributes, data.columns, strict=True):
        digest.update(json.dumps([attribute.name, attribute.type, attribute.values]).encode())
        if attribute.is_numeric or attribute.is_nominal:
            digest.update(np.where(np.isnan(column), np.nan, column).astype("<f8").data)  # one NaN
    digest.update(data.weights.astype("<f8").data)
    return digest.hexdigest()


def run_key(digest: str, model: Classifier, split: Split) -> str:
    facts = {
        "data": digest,
        "classifier": model,
        "split": asdict(split),
        "version": _version("clcentroid"),
    }
    return json.dumps(facts, sort_keys=True, default=_as_json)


class Store:
    """Each run is one transaction, so a kill at any moment leaves the others whole."""

    def __init__(self, path: PathLike | None) -> None:
        self._path = path
        with self._reporting():
            self._database = sqlite3.connect(path or ":memory:", timeout=60, isolation_level=None)
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise

    def get(self, key: str) -> Measures | None:
        with self._reporting():
            rows = self._database.execute("SELECT measures FROM runs WHERE key = ?", [key])
            return next((json.loads(text) for (text,) in rows.fetchall()), None)

    def put(self, key: str, measures: Measures) -> None:
        with self._reporting():
            self._database.execute(
                "INSERT OR IGNORE INTO runs VALUES (?, ?)", [key, json.dumps(measures)]
            )

    def close(self) -> None:
        self._database.close()

    def _prepare(self) -> None:
        execute = self._database.execute
        execute("BEGIN IMMEDIATE")  # finds a file that cannot be written before any training
        (application,), (stored_version,), (tables,) = (
            execute(query).fetchone()
            for query in (
                "PRAGMA application_id",
                "PRAGMA user_version",
                "SELECT count(*) FROM sqlite_master",
            )
        )
        if tables and application != _APPLICATION:
            raise ClcentroidError(f"{self._path} is a database of another program")
        if stored_version > VERSION:
            raise ClcentroidError(
                f"{self._path} has format version {stored_version}; upgrade clcentroid to read it"
            )
        execute("CREATE TABLE IF NOT EXISTS runs (key TEXT PRIMARY KEY, measures TEXT NOT NULL)")
        execute(f"PRAGMA application_id = {_APPLICATION}")
        execute(f"PRAGMA user_version = {VERSION}")
        execute("COMMIT")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, json.JSONDecodeError) as error:
            raise ClcentroidError(f"cannot use {self._path} as a store: {error}") from error


def _as_json(value: Any) -> Any:
    if not isinstance(value, Classifier):
        return joblib.hash(value)
    package = registry.provider(value.name)
    return {"name": value.name, "version": package and _version(package), "options": value.options}


_version = cache(version)
