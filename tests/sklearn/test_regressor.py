import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import Linear, file_bytes
from sklearn.base import clone, is_regressor
from sklearn.model_selection import cross_val_score
from sklearn.utils.validation import has_fit_parameter

import clcentroid
import clcentroid.sklearn as ours
from clcentroid import ClcentroidError

QUICK = {"effort": "fast", "epochs": 20}
X = np.arange(6.0)[:, None]


class LinearRegressor(ours.Regressor, classifier=Linear): ...


@pytest.fixture(scope="module")
def houses():
    """Whole prices, which must not become labels; categories, text and gaps."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame({
        "area": random.uniform(40, 200, 150),
        "town": pd.Categorical(random.choice(["north", "south"], 150)),
        "roof": random.choice(["flat", "tiled", None], 150),
    })  # fmt: skip
    prices = 10 * rows.area + 500 * (rows.town == "south") + random.normal(0, 30, 150)
    rows.loc[::29, "area"] = np.nan
    return rows, prices.astype(int).rename("price")


def test_a_frame_gives_the_model_that_the_library_gives(houses):
    rows, prices = houses
    weights = np.arange(len(rows)) % 3
    estimator = ours.CooperativeRegressor(**QUICK, loss="absolute", random_state=5)
    estimator = pickle.loads(pickle.dumps(estimator.fit(rows, prices, weights)))
    table = clcentroid.Instances.from_frame(
        rows.assign(price=prices), weights=weights, numeric_class=True
    )
    model = clcentroid.create("cooperative", **QUICK, loss="absolute", seed=5)
    assert file_bytes(estimator.model_) == file_bytes(model.build_classifier(table))
    assert (estimator.predict(rows) == model.predict(table)).all()
    assert (estimator.predict_interval(rows, 0.5) == model.predict_interval(table, 0.5)).all()
    assert estimator.score(rows, prices) > 0.8
    with pytest.raises(ValueError, match="coverage must be above 0 and below 1"):
        estimator.predict_interval(rows, 90)


def test_both_estimators_take_every_option():
    regressor = ours.CooperativeRegressor()
    assert regressor.get_params() == ours.CooperativeClassifier().get_params()
    assert {"effort", "loss"} <= regressor.get_params().keys()
    assert is_regressor(regressor)
    assert "classes_" not in regressor.__doc__


@pytest.mark.parametrize(
    "y",
    [[0, 1] * 3, [False, True] * 3, ["0", "1"] * 3, pd.Series([0, 1] * 3, dtype="category")],
    ids=["whole", "Boolean", "text", "categories"],
)
def test_whatever_can_be_a_number_is_one(y):
    assert LinearRegressor(slopes=False).fit(X, y).predict(X[:1]) == pytest.approx([0.5])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 2, np.nan, 4, 5, 6], "NaN, first at position 2"),
        ([1, None, 3, 4, 5, 6], "NaN, first at position 1"),
        (pd.Series([1, 2, 3, None, 5, 6], dtype="Int64"), "NaN, first at position 3"),
        ([1, 2, 3, 4, -np.inf, 6], "infinity, first at position 4"),
        (list("abcabc"), "'a' is not a number"),
        (pd.Series(pd.date_range("2020", periods=6)), "dates or durations"),
    ],
)
def test_unfit_targets(y, message):
    with pytest.raises(ValueError, match=message) as caught:
        ours.CooperativeRegressor().fit(X, y)
    assert isinstance(caught.value, ClcentroidError)


def test_a_plugin_as_a_regressor():
    class Plain(Linear):
        capabilities = replace(Linear.capabilities, weights=False)
        _intervals = clcentroid.Classifier._intervals

    class PlainRegressor(ours.Regressor, classifier=Plain): ...

    assert cross_val_score(PlainRegressor(), X, 3 * X[:, 0], cv=2) == pytest.approx([1, 1])
    assert not hasattr(PlainRegressor(), "predict_interval")
    assert not has_fit_parameter(PlainRegressor(), "sample_weight")


def test_evaluation_takes_it_fitted_or_not():
    data = clcentroid.load_example("diabetes")
    data = data.select([i for i, attribute in enumerate(data.attributes) if attribute.is_numeric])
    fitted = LinearRegressor().fit(data.to_numpy()[:, data.predictors], data.classes)
    predicted = clcentroid.Evaluation(data).test_model(fitted, data)
    assert predicted == pytest.approx(Linear().build_classifier(data).predict(data))
    reports = []
    for model in clone(fitted), Linear():
        (evaluation := clcentroid.Evaluation(data)).crossvalidate_model(model, data, 3)
        reports.append(evaluation.summary())
    assert reports[0] == reports[1]
