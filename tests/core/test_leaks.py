"""Warnings of identifiers, and of attributes that give the class away."""

import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLES, Linear

import clcentroid
from clcentroid import Evaluation, Instances
from clcentroid.data.checks import identifiers_and_leaks

ROWS = 400
RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.normal(size=(2, ROWS))
CHURNED = X + NOISE > 0.5


def table(target=CHURNED, **columns):
    return Instances.from_frame(pd.DataFrame({"x": X, **columns, "churned": target}))


def names(data):
    return [[attribute.name for attribute in found] for found in identifiers_and_leaks(data)]


@pytest.mark.parametrize(
    "column",
    [
        CHURNED * 5 + RANDOM.random(ROWS),
        np.where(CHURNED ^ (np.arange(ROWS) % 100 == 0), "closed", "open"),
        np.where(CHURNED, RANDOM.random(ROWS), np.nan),
        RANDOM.integers(0, 3, ROWS) * 2 + CHURNED,
    ],
    ids=["number", "label with errors", "missing or not", "codes"],
)
def test_a_leak_is_found(column):
    assert names(table(leak=column)) == [[], ["leak"]]


def test_a_leak_of_a_number_is_found():
    assert names(table(X + NOISE, leak=np.exp(X + NOISE).round(2))) == [[], ["leak"]]


def test_a_rare_class_is_no_excuse_and_no_alarm():
    random = np.random.default_rng(1)
    is_fraud = random.random(30_000) < 0.002
    columns = np.c_[random.normal(size=30_000), is_fraud + random.random(30_000)]
    assert names(Instances.from_arrays(columns, is_fraud)) == [[], ["x2"]]


@pytest.mark.parametrize(
    ("name", "column", "is_identifier"),
    [
        ("row", RANDOM.permutation(2 * ROWS)[:ROWS], True),
        ("customer", [f"C{n:05}" for n in range(ROWS)], True),
        ("customerID", RANDOM.integers(0, 10**9, ROWS), True),
        ("paid", RANDOM.integers(0, 10**9, ROWS), False),
        ("store_id", RANDOM.integers(0, 100, ROWS), False),
        ("day", pd.date_range("2024-01-01", periods=ROWS), False),
    ],
)
def test_identifiers(name, column, is_identifier):
    assert names(table(**{name: column})) == [[name] * is_identifier, []]


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.arff")), ids=lambda path: path.stem)
def test_ordinary_tables_and_their_parts_raise_no_alarm(path):
    data = clcentroid.load(path)
    parts = [data[np.random.default_rng(n).random(len(data)) < 0.8] for n in range(10)]
    assert all(names(part) == [[], []] for part in [data, *parts])


@pytest.mark.parametrize("ending", ["csv", "arff"])
@pytest.mark.parametrize(
    "words",
    [
        "train j48 -d m",
        "evaluate sads -W naive-bayes -x 2",
        "evaluate psbml --grid 2 --epochs 1 -x 2",
        "compare j48 naive-bayes --runs 2",
    ],
)
def test_each_is_said_once_with_its_remedy(cli, words, ending):
    clcentroid.save(table(who=[f"C{n}" for n in range(ROWS)], leak=CHURNED * 1), f"data.{ending}")
    said = cli(*words.split(), "-t", f"data.{ending}").err
    assert (said.count("identifier"), said.count("suspiciously")) == (1, 1)
    assert "--ignore leak" in said
    said = cli(*words.split(), "-t", f"data.{ending}", "--ignore", "who,leak").err
    assert "--ignore" not in said


def test_python_says_it_once_for_a_table(caplog):
    data = table(X + NOISE, leak=X + NOISE)
    Evaluation(data).crossvalidate_model(Linear(), data, 3)
    assert caplog.text.count("'leak' alone predicts 'churned'") == 1
    Linear().build_classifier(data)
    assert len(caplog.records) == 1


def test_a_base_s_predictions_are_no_leak(caplog):
    data = clcentroid.load_example("circle")
    model = clcentroid.create("sads", base="j48").build_classifier(data)
    assert (model.classify_instances(data) == data.classes).mean() > 0.98
    assert not caplog.records


def test_the_time_to_validate_by_is_no_identifier(caplog):
    data = table(step=np.arange(ROWS))
    Evaluation(data).crossvalidate_model(clcentroid.create("j48"), data, 2, time="step")
    assert not caplog.records
