"""A model in production: updated while it predicts, and given frames."""

import logging
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest

import clcentroid
from clcentroid.sklearn import CooperativeClassifier, CooperativeRegressor


def table(count=600, seed=0):
    rows = pd.DataFrame(np.random.default_rng(seed).normal(size=(count, 2)), columns=["a", "b"])
    return rows.assign(y=np.where(rows.a > 0, "m", "z"))


def with_new_class(seed=1):
    return table(200, seed).assign(y=lambda rows: rows.y.where(rows.b < 1, "added"))


def fast(data):
    return clcentroid.create("cooperative", effort="fast").build_classifier(data)


class Interrupting(dict):
    """Runs something at the moment when a model first reads the row or table."""

    def __init__(self, values, interruption):
        super().__init__(values)
        self.interruptions = [interruption]

    def keys(self):
        while self.interruptions:
            self.interruptions.pop()()
        return super().keys()

    def __iter__(self):
        return iter(self.keys())

    def items(self):
        return [(key, self[key]) for key in self]


@pytest.mark.parametrize("is_one", [True, False])
@pytest.mark.parametrize("is_estimator", [True, False])
def test_an_update_in_the_middle_of_a_prediction_changes_no_label(is_one, is_estimator):
    rows, new = table(), with_new_class()
    if is_estimator:
        model = CooperativeClassifier(effort="fast").fit(rows[["a", "b"]], rows.y)
    else:
        model = fast(rows)

    def update():
        model.partial_fit(new[["a", "b"]], new.y) if is_estimator else model.update(new)

    given = Interrupting({"a": 2.0, "b": -1.0} if is_one else {"a": [2.0], "b": [-1.0]}, update)
    assert (model.predict_one(given) if is_one else model.predict(given)[0]) == "m"
    assert not given.interruptions
    assert model.predict_one({"a": 0.0, "b": 2.5}) == "added"


def test_two_updates_at_the_same_time_both_count():
    model = fast(table())
    threads = [threading.Thread(target=model.update, args=[table(100, seed)]) for seed in (1, 2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert model.training_profile().rows == 800


@pytest.mark.parametrize("count", [3, 100])
def test_every_update_checks_its_rows_as_training_does(caplog, count):
    rows = table(1000).assign(y=lambda rows: rows.a + rows.b)
    model = fast(rows[:600])
    for name in ("b", "y"):
        new = rows[600 : 600 + count].copy()
        new.loc[601, name] = 999999
        caplog.clear()
        model.update(new)
        assert f"'{name}' has the value 999999" in caplog.text


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, dict, np.asarray])
def test_shifts_are_told_for_any_table(caplog, kind):
    rows = table()
    features, later = rows[["a", "b"]], table(seed=1)[["a", "b"]]
    model, classifier = fast(rows), CooperativeClassifier(effort="fast").fit(features, rows.y)
    regressor = CooperativeRegressor(effort="fast").fit(features, rows.a + rows.b)
    calls = [model.predict, model.distributions_for_instances]
    if kind is not np.asarray:
        calls += [classifier.predict, classifier.predict_proba]
        calls += [regressor.predict, regressor.predict_interval]
    for call in calls:
        for factor, count in (1, 0), (1000, 1):
            given = later.assign(b=later.b * factor + factor - 1)
            caplog.clear()
            with caplog.at_level(logging.WARNING):
                call(kind(given if kind is np.asarray else given.to_dict("list")))
            assert ["'b' has" in message for message in caplog.messages] == [True] * count
