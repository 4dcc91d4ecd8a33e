"""Carrying on with new rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import IRIS, accuracy, file_bytes, written
from models.cooperative.common import assert_usable, log_loss, trained
from scipy.sparse import random_array

import clcentroid
from clcentroid import ClcentroidError, Instances
from clcentroid.models.cooperative import update
from clcentroid.sklearn import CooperativeClassifier, CooperativeRegressor, J48Classifier


def noisy(rows, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 6))
    scores = x[:, 0] + np.abs(x[:, 1]) - 0.8 + x[:, 2] * x[:, 3]
    return Instances.from_arrays(x, 1.5 * scores + random.logistic(size=rows) > 0)


def shops(rows, names, seed=0):
    """Shops of an odd length of name sell."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"shop": random.choice(names, rows), "x": random.normal(size=rows)})
    sells = frame.shop.str.len() % 2 + frame.x / 5 > 0.5
    return frame.assign(sold=np.where(sells, "yes", "no"))


@pytest.mark.slow
def test_ten_parts_come_close_to_one_fit_on_all():
    data, unseen = noisy(6000), noisy(4000, 1)
    model = trained(data[::10])
    first = log_loss(model, unseen)
    for part in range(1, 10):
        assert model.update(data[part::10]) is model
    assert log_loss(model, unseen) < min(0.98 * first, 1.05 * log_loss(trained(data), unseen))
    weights, views = model.prototypes().weights, model.prototype_views()
    np.testing.assert_allclose(np.bincount(views, weights)[1:], 6000)
    assert_usable(model, unseen[:50])


def test_fewer_rows_than_attributes_correct_a_model_and_do_not_replace_it(monkeypatch):
    x = np.random.default_rng(0).normal(size=(1340, 60))
    data = Instances.from_arrays(x, x.sum(axis=1) > 0)
    model = trained(data[:300], effort="fast")
    before = log_loss(model, data[340:])
    monkeypatch.setattr(update, "learned", lambda task: pytest.fail("a new fit was started"))
    model.update(data[300:340])
    assert log_loss(model, data[340:]) < 1.02 * before


@pytest.mark.slow
def test_rows_that_come_one_at_a_time_add_up():
    data, unseen = noisy(70), noisy(2000, 1)
    model = trained(data[:30], effort="fast")
    first = log_loss(model, unseen)
    for row in range(30, 70):
        model.update(data[row : row + 1])
    assert log_loss(model, unseen) < 0.97 * first


@pytest.mark.parametrize("cuts", [[50, 100], [100], [25, 50, 75, 100, 125]])
def test_classes_may_come_one_after_another(iris, cuts):
    first, *later = np.split(np.arange(150), cuts)
    model = trained(iris[first], effort="fast")
    for rows in later:
        model.update(iris[rows])
    assert accuracy(model, iris) >= 0.9
    assert_usable(model, iris)


def test_a_class_that_the_new_rows_lack_is_not_forgotten():
    model, more, unseen = trained(noisy(2000), effort="fast"), noisy(1200, 1), noisy(2000, 2)
    before = model.distributions_for_instances(unseen)[:, 1]
    model.update(more[more.classes == 1])
    after = model.distributions_for_instances(unseen)[:, 1]
    # A fit on all these rows would have odds 1.6 times as high.
    assert after.mean() == pytest.approx(np.mean(1.6 * before / (1 + 0.6 * before)), abs=0.04)
    assert np.corrcoef(before, after)[0, 1] > 0.9


def test_new_labels_and_classes_are_learned():
    model = trained(shops(400, ["a", "bb"]), effort="fast")
    assert model.predict_one({"shop": "a", "x": 0}) == "yes"
    more = shops(300, ["bb", "ccc", "dddd", "eeeee"], 1)
    more.loc[more.shop == "eeeee", "sold"] = "closed"
    model.update(more[["sold", "x", "shop"]])
    answers = [model.predict_one({"shop": s, "x": 0}) for s in ("a", "bb", "ccc", "dddd", "eeeee")]
    assert answers == ["yes", "no", "yes", "no", "closed"]
    assert_usable(model, Instances.from_frame(more))


def test_a_few_rows_teach_a_new_label_and_leave_the_rest_alone():
    model = trained(earlier := shops(2000, ["a", "bb", "dddd"]), effort="fast")
    unseen = shops(200, ["ccc"], 2)
    before, chance = (model.distributions_for_instances(rows) for rows in (earlier, unseen))
    model.update(shops(20, ["ccc"], 1))
    assert np.abs(model.distributions_for_instances(earlier) - before).mean() < 0.005
    assert model.distributions_for_instances(unseen)[:, 1].mean() > chance[:, 1].mean() + 0.2


def test_whole_numbers_do_not_give_a_new_class_away(random):
    classes = np.arange(2400) % 3
    x = (10 * random.normal(size=(2400, 6)) + 15 * np.eye(3, 6)[classes]).round()
    known, unseen = (Instances.from_arrays(x[n::2], classes[n::2]) for n in range(2))
    model = trained(known[known.classes < 2], effort="fast").update(known[known.classes == 2])
    assert accuracy(model, unseen) > accuracy(trained(known, effort="fast"), unseen) - 0.04


def test_small_updates_keep_the_totals_and_the_intervals_of_counts(random):
    x = random.normal(size=(6000, 3))
    data = Instances.from_arrays(x, random.poisson(np.exp(1 + 0.7 * x[:, 0])), numeric_class=True)
    model, unseen = trained(data[:2000], effort="fast", loss="poisson"), data[3000:]
    for first in range(2000, 2060, 10):
        model.update(data[first : first + 10])
    assert model.predict(data[:2060]).sum() == pytest.approx(data[:2060].classes.sum(), rel=0.01)
    low, high = model.predict_interval(unseen, 0.9).T
    assert 0.87 < np.mean((low <= unseen.classes) & (unseen.classes <= high)) < 0.94


@pytest.mark.parametrize(
    "options", [{"max_centroids": 0}, {"max_centroids": 2}, {"group": "day"}, {"time": "day"}]
)
def test_options_stay_in_force(options):
    frame = noisy(1300).to_frame()
    frame.insert(0, "day", np.arange(1300).clip(max=1220) // 20)
    model, unseen = trained(frame[:300], effort="fast", **options), noisy(2000, 1).to_frame()
    unseen.insert(0, "day", 30)
    first = log_loss(model, unseen := Instances.from_frame(unseen))
    model.update(frame[300:1200]).update(frame[1200:])  # the last rows are of two days
    assert log_loss(model, unseen) < first
    assert model.measures()["centroids"] <= options.get("max_centroids", 1000)
    assert model._predictor.shapes is not None


def test_an_objective_is_not_applied_twice():
    data, unseen = noisy(2100), noisy(2000, 1)
    model = trained(data[:2000], effort="fast", cost_matrix="[0 1; 4 0]")
    before = model.distributions_for_instances(unseen).argmax(axis=1).mean()
    model.update(data[2000:2010]).update(data[2010:])
    after = model.distributions_for_instances(unseen).argmax(axis=1).mean()
    assert before > 0.65
    assert after == pytest.approx(before, abs=0.08)


def test_attributes_that_were_constant_or_empty_come_into_use(random):
    x = random.uniform(-1, 1, (1600, 3))
    x[:600, 1:] = 0, np.nan
    data = Instances.from_arrays(x, np.nansum(x, axis=1), numeric_class=True)
    model = trained(data[:600], effort="fast").update(data[600:1400])
    assert np.abs(model.predict(data[1400:]) - data[1400:].classes).mean() < 0.25


@pytest.mark.parametrize("loss", ["squared", "absolute", "poisson"])
def test_numbers_beyond_the_earlier_range_are_learned_with_honest_intervals(loss, random):
    x = random.uniform(0, 2, (3000, 2))
    data = Instances.from_arrays(x, random.poisson(10 + 10 * x[:, 0]), numeric_class=True)
    known, unseen = data[:2000], data[2000:]
    model = trained(known[known.columns[0] < 1], loss=loss, effort="fast")
    model.update(known[known.columns[0] >= 1])
    np.testing.assert_allclose(model.predict([[0.2, 1], [1.8, 1]]), [12, 28], rtol=0.12)
    low, high = model.predict_interval(unseen, 0.9).T
    assert 0.85 < np.mean((low <= unseen.classes) & (unseen.classes <= high)) < 0.95
    assert np.mean(model.novelty(unseen) > 0.99) < 0.05


def test_sparse_rows_and_text():
    matrix = random_array((1800, 700), density=0.02, format="csr", rng=0).ceil()
    data = Instances.from_arrays(matrix, matrix[:, :40].sum(axis=1) > 0)
    model = trained(data[:500], effort="fast")
    first, more = log_loss(model, data[1400:]), data[1000:1400]
    assert log_loss(model.update(data[500:1000]), data[1400:]) < first
    assert log_loss(model.update(more[more.classes == 1]), data[1400:]) < first

    notes = pd.DataFrame({"note": ["so good", "so bad", "not good", "good day"] * 20})
    texts = Instances.from_frame(notes.assign(y=["a", "b", "b", "a"] * 20), text=["note"])
    model = trained(texts[:40], effort="fast").update(texts[40:])
    assert accuracy(model, texts) == 1


def test_the_same_rows_give_the_same_model_from_a_file_too():
    trained(noisy(300), effort="fast").save("first.model")
    models = [trained(noisy(300), effort="fast"), clcentroid.load_model("first.model")]
    assert len({file_bytes(model.update(noisy(200, 1))) for model in models}) == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda frame: frame[:0], "no rows"),
        (lambda frame: frame.assign(sold=None), "known class"),
        (lambda frame: frame.drop(columns="x"), "lacks the attribute 'x'"),
        (lambda frame: frame.drop(columns="sold"), "'sold'"),
        (lambda frame: frame.assign(x="tall"), "'x' is numeric"),
        (lambda frame: frame.assign(sold="maybe"), "two classes"),
    ],
)
def test_a_failed_update_names_the_cause_and_changes_nothing(change, cause):
    model = trained(frame := shops(60, ["a", "bb"]), effort="fast", monotone="x=+")
    before = file_bytes(model)
    with pytest.raises(ClcentroidError, match=cause):
        model.update(change(frame))
    assert file_bytes(model) == before


def test_the_command_leaves_the_old_file_whole(cli, iris):
    trained(iris[:100], effort="fast").save("old.model")
    before = Path("old.model").read_bytes()
    more = written(iris[100:].to_frame().to_csv(index=False, sep=";"), "more.csv")
    assert "new rows: 50" in cli("update", "-l", "old.model", "-t", more, "-d", "new.model").err
    assert accuracy(clcentroid.load_model("new.model"), iris) > 0.9
    cli("update", "-l", "old.model", "-t", more, "-d", "old.model").refused("old.model")
    assert Path("old.model").read_bytes() == before

    clcentroid.create("j48").build_classifier(iris).save("tree.model")
    cli("update", "-l", "tree.model", "-t", IRIS, "-d", "x").refused("j48 cannot be updated")
    earlier = Path(__file__).parents[1] / "saved" / "cooperative-v1.model"
    cli("update", "-l", earlier, "-t", IRIS, "-d", "x").refused("earlier version", "train again")


def test_partial_fit_keeps_the_classes_sorted(iris):
    x, y = np.array(iris.columns[:-1]).T, np.array([30, 2, 10])[iris.classes]
    estimator = CooperativeClassifier(effort="fast").partial_fit(x[:100], y[:100])
    assert estimator.classes_.tolist() == [2, 30]
    estimator.partial_fit(x[100:], y[100:] * 1.0)
    assert estimator.classes_.tolist() == [2, 10, 30]
    assert (estimator.classes_[estimator.predict_proba(x).argmax(axis=1)] == y).mean() > 0.9
    with pytest.raises(ValueError, match="all text or all numbers"):
        estimator.partial_fit(x[:2], ["a", "b"])

    declared = CooperativeClassifier(effort="fast").partial_fit(x[:50], y[:50], classes=[2, 10, 30])
    assert declared.predict_proba(x[:1]).tolist() == [[0, 0, 1]]
    assert not hasattr(J48Classifier(), "partial_fit")


def test_partial_fit_of_numbers_takes_frames_by_name():
    frame = shops(300, ["a", "bb", "ccc"])
    x, y = frame[["shop", "x"]], frame.shop.str.len() + frame.x
    estimator = CooperativeRegressor(effort="fast").partial_fit(x[y < 2], y[y < 2])
    estimator.partial_fit(
        x[y >= 2][["x", "shop"]], y[y >= 2], sample_weight=np.ones((y >= 2).sum())
    )
    assert estimator.score(x, y) > 0.85


@pytest.mark.parametrize(("key", "ratio"), [("time", 0.9), ("group", 1)])
def test_the_rows_of_a_single_day_are_taken(key, ratio):
    """One group says little about the next, so it need only do no harm, over three tables."""
    errors = []
    for random in map(np.random.default_rng, range(3)):
        x, days = random.normal(size=(3300, 3)), np.minimum(np.arange(3300) // 10, 10)
        y = np.sin(3 * x[:, 0]) + x[:, 1] + random.normal(0, 0.3, 3300)
        data = Instances.from_frame({"day": days, "a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "y": y})
        model = trained(data[:100], effort="fast", **{key: "day"})
        before = model.predict(data[1300:]) - y[1300:]
        errors.append([before, model.update(data[100:350]).predict(data[1300:]) - y[1300:]])
    before, after = np.std(errors, axis=2).mean(axis=0)
    assert after < ratio * before
