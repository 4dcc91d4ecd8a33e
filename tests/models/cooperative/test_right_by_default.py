"""Copies of rows, totals and very rare classes, under the default settings."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import clcentroid
from clcentroid import Instances
from clcentroid.models.cooperative.training import blocks
from clcentroid.models.cooperative.training.options import Clock
from clcentroid.sklearn import CooperativeClassifier, CooperativeRegressor


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "_ROWS", (500, 1000))


def noisy(rows, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 4))
    classes = (x[:, :3] * [1, 2, 0] + [2, 0, -1] + random.gumbel(size=(rows, 3))).argmax(axis=1)
    costs = random.lognormal(x[:, 0], 1.2) * (random.random(rows) < 0.6)
    return x, classes, costs, random.uniform(0.2, 3, rows)


def test_a_table_with_each_row_twice_gives_the_same_model():
    x, classes, costs, _ = noisy(300)
    twice = np.tile(np.arange(300), 2)
    for model, y in (CooperativeClassifier(), classes), (CooperativeRegressor(), costs):
        answer = model.predict_proba if y is classes else lambda x, m=model: m.predict_interval(x)
        model.set_params(effort="fast").fit(x, y)
        once = answer(x)
        model.fit(x[twice], y[twice])
        np.testing.assert_allclose(answer(x), once, rtol=1e-4, atol=1e-6)


def test_copies_do_not_give_a_label_its_class_away(small_blocks):
    """Not even from another block of a file."""
    random = np.random.default_rng(0)
    labels = random.integers(600, size=1000)
    y = random.normal(size=600)[labels] + 2 * random.normal(size=1000)
    frame = {"label": labels.astype(str), "x": random.normal(size=1000), "y": y}
    data = Instances.from_frame(frame)
    model = clcentroid.create("cooperative", effort="fast")
    model._header = data.header()
    model._fit_blocks([data] * 6)
    assert model.predict(data).std() < 0.6 * y.std()


def test_intervals_hold_after_an_update_with_copies():
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 12))
    y = x[:, 0] + random.normal(size=3000)
    rows = np.tile(np.arange(1000, 1120), 20)
    model = (
        CooperativeRegressor(effort="fast").fit(x[:1000], y[:1000]).partial_fit(x[rows], y[rows])
    )
    lower, upper = model.predict_interval(x[1200:], 0.9).T
    assert np.mean((lower <= y[1200:]) & (y[1200:] <= upper)) > 0.83


def test_a_table_of_few_different_rows_is_learned_whole():
    random = np.random.default_rng(0)
    x = random.integers(3, size=(3000, 3))
    truth = random.integers(2, size=(3, 3, 3))[tuple(x.T)]
    model = CooperativeClassifier().fit(x, truth ^ (random.random(3000) < 0.1))
    assert (model.predict(x) == truth).all()


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.parametrize("options", [{}, {"max_bytes": 1500}, {"epochs": 0, "swarm_iterations": 1}])
def test_totals_match_on_the_training_rows(request, in_blocks, options):
    if in_blocks:
        request.getfixturevalue("small_blocks")
    x, classes, costs, weights = noisy(2500)
    model = CooperativeClassifier(effort="fast", **options).fit(x, classes, weights)
    expected = weights @ model.predict_proba(x)
    np.testing.assert_allclose(expected, np.bincount(classes, weights), rtol=1e-3)
    for loss in ("squared", "poisson"):
        model = CooperativeRegressor(effort="fast", loss=loss, **options).fit(x, costs, weights)
        assert weights @ model.predict(x) == pytest.approx(weights @ costs, rel=1e-3)
        assert model.predict(3 * x).min() >= 0


def test_totals_of_all_rows_stay_near_after_an_update():
    x, classes, costs, _ = noisy(4000)
    model = CooperativeClassifier(effort="fast").fit(x[:2000], classes[:2000])
    expected = model.partial_fit(x[2000:], classes[2000:]).predict_proba(x).sum(axis=0)
    np.testing.assert_allclose(expected, np.bincount(classes), rtol=0.02)
    model = CooperativeRegressor(effort="fast").fit(x[:2000], costs[:2000])
    expected = model.partial_fit(x[2000:], costs[2000:]).predict(x).sum()
    assert expected == pytest.approx(costs.sum(), rel=0.02)


def test_one_negative_target_lifts_the_floor(small_blocks):
    x = np.random.default_rng(0).normal(size=(3000, 2))
    y = x[:, 0].clip(min=0)
    model = CooperativeRegressor(effort="fast").fit(x, y)
    assert model.predict_interval(x).min() == 0
    assert model.partial_fit(x[:500], x[:500, 0]).predict_interval(x).min() < 0
    assert model.fit(x, np.append(y[:-1], -0.1)).predict_interval(x).min() < 0


def rare(rows, seed):
    x, y = np.random.default_rng(seed).normal(size=(rows, 6)), np.arange(rows) < rows // 10_000
    x[y, :2] += 3
    return x, y


@pytest.mark.parametrize(
    "kind",
    [
        "two classes",
        "count",
        *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("three classes", "blocks")),
    ],
)
def test_one_in_ten_thousand_is_ranked_and_counted(monkeypatch, kind):
    if kind == "blocks":
        monkeypatch.setattr(blocks, "_ROWS", (1000, 10_000))
    (x, y), (new, is_rare) = rare(120_000, 1), rare(300_000, 2)
    if kind == "count":
        chances = CooperativeRegressor(loss="poisson").fit(x, y * 1.0).predict(new)
    else:
        classes = np.where(y, 2, (x[:, 3] > 0) & (kind == "three classes"))
        chances = CooperativeClassifier().fit(x, classes).predict_proba(new)[:, -1]
    assert roc_auc_score(is_rare, chances) > 0.98
    assert 15 < chances.sum() < 60


@pytest.mark.parametrize("kind", ["numbers", "classes"])
def test_an_ordinary_table_is_trained_on_whole(kind):
    x, classes, costs, _ = noisy(8001)
    data = Instances.from_arrays(x, classes if kind == "classes" else costs + x[:, 0])
    first, later = blocks.ShuffledBlocks([data], 1, Clock()).for_training()
    assert (len(first), later) == (8001, None)


@pytest.mark.parametrize("options", [{}, {"time": "day"}], ids=str)
def test_copies_that_differ_in_a_day_do_not_narrow_the_intervals(options):
    random = np.random.default_rng(0)
    x = random.normal(size=(2300, 5))
    y, twice = x[:, 0] - x[:, 1] + random.normal(size=2300), np.tile(np.arange(300), 2)
    table = pd.DataFrame(x, columns=list("abcde"))
    model = CooperativeRegressor(**options)
    model.fit(table.iloc[twice].assign(day=np.arange(600) // 3), y[twice])
    new = table[300:].assign(day=np.arange(2000) % 200)
    lower, upper = model.predict_interval(new, 0.9).T
    assert model.score(new, y[300:]) > 0.55
    assert np.mean((lower <= y[300:]) & (y[300:] <= upper)) > 0.84


@pytest.mark.parametrize("text", [[], ["thing"]], ids=["labels", "words"])
def test_things_that_recur_are_learned(text):
    random = np.random.default_rng(0)
    kinds, sold = random.choice(list("abc"), 50), random.integers(50, size=900)
    table = pd.DataFrame({"thing": [f"item{one} shop{one}" for one in sold], "kind": kinds[sold]})
    data = Instances.from_frame(table[:500], "kind", text=text)
    model = clcentroid.create("cooperative", effort="fast").build_classifier(data)
    assert np.mean(model.predict(table[500:]) == table.kind[500:]) > 0.95
