"""`predict_one` gives the answers of `predict`, whatever form a row's values have."""

import pickle
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError

import clcentroid
from clcentroid import ClcentroidError, Instances
from clcentroid.data.table.words import _words, words_of
from clcentroid.models.tree.j48 import J48
from clcentroid.sklearn import CooperativeRegressor, J48Classifier

NOON = datetime(2021, 6, 1, 12, 30, 15, 250_600)
FORMS = {
    "size": [
        *(None, np.nan, pd.NA, 2, True, "1.5", " -2e0 ", "", "?", Decimal("0.5"), 1e308, -np.inf),
        *(np.float32(0.1), np.int8(1), np.bool_(False), 10**18, "big", [1], NOON),
    ],
    "price": [None, 7, 7.5, -1, 99],
    "colour": [None, np.nan, pd.NA, "", " red", "RED", "pink", np.str_("red"), 3, True],
    "grade": [1, 2.0, "3", "2.0", np.int64(1), True, 4, 2.5],
    "member": [True, False, np.bool_(True), 1, 0.0, "TRUE", "no", None],
    "seen": [
        *(None, pd.NaT, NOON, NOON.date(), pd.Timestamp(NOON), np.datetime64(NOON), date.min),
        *(NOON.replace(tzinfo=timezone(timedelta(hours=9))), pd.Timestamp(NOON, tz="Etc/GMT+5")),
        *("2021-06-01", "2021-06-01 12:30:15", str(NOON), "1 June 2021", "2021-13-45", 20210601),
    ],
}


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    columns = {
        "size": np.where(random.random(800) < 0.1, np.nan, random.normal(size=800)),
        "price": random.integers(0, 30, 800),
        "colour": random.choice(["red", "blue", "green"], 800),
        "grade": pd.Categorical(random.choice(["1", "2", "3"], 800)),
        "member": random.random(800) < 0.5,
        "seen": pd.Timestamp("2021-05-31") + pd.to_timedelta(random.integers(0, 72, 800), "h"),
        "shop": random.integers(0, 40, 800).astype(str),
    }
    table = pd.DataFrame(columns)
    parts = [table["size"].fillna(2), table["price"] % 2 * 3, table["colour"] == "red"]
    parts += [table["grade"].cat.codes, table["member"], table["seen"].dt.day % 31]
    return table.assign(amount=sum(part * 1.0 for part in [*parts, table["shop"].map(int) % 3]))


@pytest.fixture(
    scope="module",
    params=[
        ("cooperative", {"effort": "fast", "epochs": 20}),
        ("cooperative", {"effort": "fast", "epochs": 20, "loss": "poisson"}),
        ("single", {"particles": 8, "iterations": 5}),
        ("j48", {"unpruned": True}),
        ("mads", {"base": "j48", "max_conditions": 1, "min_subset": 200}),
        ("j48", {"binary_splits": True, "laplace": True}),
    ],
    ids=str,
)
def model(request, frame):
    name, options = request.param
    amounts = frame["amount"].clip(0) if "loss" in options else pd.qcut(frame["amount"], 3)
    data = Instances.from_frame(frame.assign(amount=amounts), numeric_class="loss" in options)
    return clcentroid.create(name, **options).build_classifier(data)


def assert_agrees(model, rows, table):
    shares = [model.distribution_for_instance(row) for row in rows]
    np.testing.assert_allclose(shares, model.distributions_for_instances(table), 1e-6, 1e-6)
    assert list(map(model.predict_one, rows)) == pytest.approx(list(model.predict(table)))


def test_ordinary_rows_need_no_table_and_may_come_from_threads(model, frame, monkeypatch):
    rows = frame[:200].to_dict("records")
    assert_agrees(model, rows, frame[:200])
    expected = list(map(model.predict_one, rows))
    monkeypatch.setattr(Instances, "__init__", None)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.predict_one, rows * 3)) == expected * 3


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_value_is_taken_or_refused_as_in_a_table(model, frame, name):
    for row in (frame.iloc[0].to_dict() | {name: value} for value in FORMS[name]):
        try:
            model.predict([row])
        except ClcentroidError:
            with pytest.raises(ClcentroidError):
                model.predict_one(row)
        else:
            assert_agrees(model, [row, row], [row, row])


def test_rows_go_by_name(model, frame):
    row = frame.iloc[0].to_dict()
    shouted = {name.upper(): value for name, value in row.items()}
    assert_agrees(model, [frame.iloc[0], shouted, row | {"other": object()}], frame.iloc[[0] * 3])
    del row["size"], row["colour"]
    for lacking in (row, defaultdict(float, row)):
        with pytest.raises(ClcentroidError, match="lacks the attribute 'size', 'colour'"):
            model.predict_one(lacking)


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("tests/models/saved/*.model")), ids=lambda path: path.stem
)
def test_every_classifier_has_it(path, penguins):
    rows = [
        {a.name: row.get_string_value(i) for i, a in enumerate(penguins.attributes)}
        for row in penguins[3::60]
    ]
    rows = [{name: None if text == "?" else text for name, text in row.items()} for row in rows]
    assert_agrees(clcentroid.load_model(path), rows, penguins[3::60])


@pytest.mark.parametrize("words", [20, 900])  # few stay dense
def test_text(words):
    random = np.random.default_rng(0)
    codes = random.integers(0, words, (600, 6))
    texts = [" ".join(f"W{code}é"[: 5 - code % 2] for code in row) for row in codes]
    frame = pd.DataFrame({"note": texts, "class": (codes < words / 3).sum(axis=1) > 1})
    model = clcentroid.create("cooperative", effort="fast", epochs=10)
    model.build_classifier(Instances.from_frame(frame, text="note"))
    rows = [{"note": text} for text in (*texts[:20], "w1, w1;w3 new", "", "?", None, 5)]
    for row in rows:
        assert_agrees(model, [row], [row])


@given(st.text(st.characters(max_codepoint=127)))
def test_the_quick_rule_for_words_is_the_rule(text):
    _, codes, words = _words(pa.array([text]))
    assert words_of(text) == words.take(codes).to_pylist()


@pytest.mark.parametrize("unit", [1e-300, 1e-90, 1e90, 1e307, 0])
def test_numbers_of_any_size(unit):
    steps = np.linspace(-9, 9, 40)
    data = Instances.from_arrays(unit * steps[:, None], steps, numeric_class=True)
    model = clcentroid.create("cooperative", effort="fast", epochs=3).build_classifier(data)
    rows = [{"x1": value} for value in (*unit * steps[::5] * 1.01, -1.7e308, 1.7e308, None)]
    assert_agrees(model, rows, rows)


def test_it_follows_training_and_subclasses(iris):
    class Contrary(J48):
        def _distributions(self, data):
            return super()._distributions(data)[:, ::-1]

    row = dict(zip(iris.attribute_names(), iris[0].values, strict=True))
    model, labels = clcentroid.create("j48"), iris.class_attribute.values
    with pytest.raises(ClcentroidError, match="not trained"):
        model.predict_one(row)
    assert model.build_classifier(iris).predict_one(row) == labels[0]
    assert model.build_classifier(iris[50:]).predict_one(row) == labels[1]
    assert pickle.loads(pickle.dumps(model)).predict_one(row) == labels[1]
    assert Contrary().build_classifier(iris).predict_one(row) == labels[2]


def test_the_estimators_have_it(frame):
    table, row = frame.drop(columns="amount"), frame.iloc[0].to_dict()
    pairs = (
        (J48Classifier(), frame["amount"] > 5),
        (CooperativeRegressor(effort="fast", epochs=2), frame["amount"]),
    )
    for estimator, target in pairs:
        with pytest.raises(NotFittedError):
            estimator.predict_one(row)
        expected = estimator.fit(table, target).predict(table[:1])[0]
        assert estimator.predict_one(row) == pytest.approx(expected)
        with pytest.raises(ValueError, match="lacks the attribute 'price'"):
            estimator.predict_one({"size": 1})
