"""What users of LightGBM and NumPy expect: eval sets, scores, saving, and masks."""

import numpy as np
import pandas as pd
import pytest
from helpers import file_bytes
from scipy.sparse import csr_array
from scipy.special import expit, softmax
from sklearn.base import clone

import clcentroid
from clcentroid import Attribute, Instances
from clcentroid.sklearn import (
    CooperativeClassifier,
    CooperativeRegressor,
    J48Classifier,
    SadsClassifier,
)

FAST = {"effort": "fast", "max_centroids": 0, "epochs": 10}
X = np.random.default_rng(0).normal(size=(300, 3)).round(2)
Y = (X[:, 0] + X[:, 1] > 0) * 1
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])


def least_loss(estimator):
    return min(point.loss for point in estimator.loss_curve_)


def test_the_forms_of_an_eval_set_give_one_model():
    def fitted(eval_set):
        own = CooperativeClassifier(**FAST).fit(FRAME[:200], Y[:200], eval_set=eval_set)
        return file_bytes(own.model_)

    pair = FRAME[200:], Y[200:]
    forms = [pair], [(FRAME, Y), pair], (pair[0][["c", "b", "a"]], pair[1] * 1.0, np.ones(100))
    assert {*map(fitted, forms)} == {fitted(pair)} != {fitted(None)}
    with pytest.raises(ValueError, match=r"must be \(X, y\)"):
        fitted(FRAME)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["array", "sparse", "text and group"])
def test_an_eval_set_judges_a_regressor(kind):
    rows, y, options = X, X[:, 0] + 0.1 * X[:, 2], {}
    if kind == "sparse":
        words = np.random.default_rng(1).random((300, 600)) < 0.02
        rows = csr_array(np.hstack([X, words]))
    elif kind != "array":
        notes = np.where(y > 0, "very good", "very bad")
        rows = pd.DataFrame({"g": np.arange(300) // 4, "note": notes, "c": X[:, 2]})
        options = {"text": [1], "group": "g"}
    valid = rows[200:].drop(columns="g") if options else rows[200:]
    estimator = CooperativeRegressor(**FAST, **options)
    assert least_loss(estimator.fit(rows[:200], y[:200], eval_set=(valid, y[200:]))) < 0.6
    assert least_loss(estimator.fit(rows[:200], y[:200], eval_set=(valid, -y[200:]))) > 0.95


@pytest.mark.parametrize(
    ("y", "weights"), [(Y, {1: 30}), (Y > 0, {0: 1, 1: 30}), (Y * 1.0, {1: 30})]
)
def test_class_weight_takes_labels_of_any_type(y, weights):
    estimator = clone(CooperativeClassifier(**FAST, class_weight=weights)).fit(X[:, 1:], y)
    assert estimator.predict(X[:, 1:]).mean() > 0.85


def test_the_decision_function_gives_the_probabilities():
    two = CooperativeClassifier(**FAST).fit(X, Y)
    assert expit(two.decision_function(X)) == pytest.approx(two.predict_proba(X)[:, 1])
    three = J48Classifier().fit(X, Y + (X[:, 2] > 1))
    assert softmax(three.decision_function(X), axis=1) == pytest.approx(three.predict_proba(X))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([0, 1], np.int8),
        np.array([2**63 + 1, 2**63 + 2], np.uint64),
        np.array([False, True]),
        np.array([-1.0, 1.0]),
        np.array(["0", "1"]),
        np.array(["0", "1"], object),
    ],
    ids=lambda labels: labels.dtype.name,
)
def test_saved_labels_keep_their_type(labels):
    estimator = J48Classifier().fit(X, labels[Y])
    estimator.save("m.model")
    loaded, wanted = J48Classifier.load("m.model"), estimator.predict(X)
    assert loaded.predict(X).dtype == wanted.dtype
    assert loaded.predict(X).tolist() == wanted.tolist()
    assert not hasattr(loaded, "feature_names_in_")
    model = clcentroid.load_model("m.model")
    assert model.predict(X).tolist() == wanted.tolist()
    assert model.predict_one(dict(zip(["x1", "x2", "x3"], X[0], strict=True))) == wanted[0]
    table = Instances.from_arrays(X, Y)
    assert {*model.build_classifier(table).predict(table)} == {"0", "1"}


def test_a_loaded_estimator_has_its_parameters_and_columns(cli):
    rows = FRAME.assign(g=np.arange(300) // 3, note=np.where(Y, "so good", "so bad"))
    estimator = CooperativeClassifier(**FAST, group="g", text=["note"], random_state=4).fit(rows, Y)
    estimator.save("m.model")
    loaded = CooperativeClassifier.load("m.model")
    assert loaded.get_params() == estimator.get_params()
    assert (loaded.feature_names_in_ == rows.columns).all()
    assert (loaded.feature_importances_ == estimator.feature_importances_).all()
    assert (loaded.predict_proba(rows) == estimator.predict_proba(rows)).all()
    assert loaded.partial_fit(rows[:40], Y[:40]).classes_.tolist() == [0, 1]
    assert "cooperative" in cli("show", "m.model").out
    for wrong in CooperativeRegressor, J48Classifier:
        with pytest.raises(ValueError, match="holds cooperative with a nominal class"):
            wrong.load("m.model")


@pytest.mark.slow
def test_regressors_and_estimators_with_a_base_are_saved():
    for estimator in CooperativeRegressor(**FAST), SadsClassifier(base="naive-bayes"):
        estimator.fit(X, Y).save("m.model")
        loaded = type(estimator).load("m.model")
        assert (loaded.predict(X) == estimator.predict(X)).all()
        assert (clone(loaded).fit(X, Y).predict(X) == estimator.predict(X)).all()


@pytest.mark.parametrize("labels", [[0, 1], [False, True], ["01", "1"], ["no", "yes"]], ids=str)
def test_any_model_file_loads_as_an_estimator(labels):
    estimator = J48Classifier().fit(FRAME, np.array(labels)[Y])
    estimator.model_.save("m.model")
    loaded = J48Classifier.load("m.model")
    assert repr(loaded.classes_.tolist()) == repr(labels)
    assert (loaded.predict(FRAME[["c", "a", "b"]]) == estimator.predict(FRAME)).all()


@pytest.mark.parametrize("kind", [float, np.float32, int, bool, object, str])
def test_a_masked_value_is_a_missing_one(kind):
    mask, values = np.random.default_rng(1).random(X.shape) < 0.2, (X > 0) * 1
    masked = np.ma.masked_array(np.where(mask, 1 - values, values).astype(kind), mask)
    plain = np.where(mask, None, masked.data.astype(float if kind is bool else object))
    wanted, found = (J48Classifier().fit(rows, Y) for rows in (plain, masked))
    assert file_bytes(found.model_) == file_bytes(wanted.model_)
    shares = wanted.predict_proba(plain)
    for rows in masked, list(masked):
        assert (found.predict_proba(rows) == shares).all()
    row = mask[:, 0].argmax()
    for one in masked[row], dict(zip(["x1", "x2", "x3"], masked[row], strict=True)):
        assert found.model_.distribution_for_instance(one) == pytest.approx(shares[row])


def test_masked_targets_and_weights_are_refused():
    masked = np.ma.masked_array(Y + 1, np.arange(300) == 7)
    for estimator in J48Classifier(), CooperativeRegressor(**FAST):
        with pytest.raises(ValueError, match="y has masked values"):
            estimator.fit(X, masked)
        with pytest.raises(ValueError, match="weights must be finite"):
            estimator.fit(X, Y, masked)
        with pytest.raises(ValueError, match="y has masked values"):
            estimator.fit(X, Y).score(X, masked)


def test_a_table_takes_masked_values_for_missing_ones():
    masked = np.ma.masked_array([1, 0, 1], [False, True, False])
    table = Instances([Attribute("x"), Attribute("y", "nominal", ("a", "b"))], [masked, masked])
    assert np.isnan(table.to_numpy()[1]).all()
    assert np.isnan(Instances.from_arrays(X[:3], masked).to_numpy()[1, -1])


def test_an_update_takes_its_labels_from_y_even_if_x_has_a_column_of_that_name():
    y = pd.Series(Y, name="y")
    estimator = CooperativeClassifier(**FAST).fit(FRAME, y).partial_fit(FRAME.assign(y=7), y)
    assert estimator.model_.header.class_attribute.values == ("0", "1")
    assert estimator.score(FRAME, y) > 0.9


def test_an_update_with_an_exposure_learns_from_a_column_that_was_empty():
    estimator = CooperativeRegressor(**FAST, loss="poisson")
    estimator.fit(FRAME.assign(b=np.nan), Y, exposure=2).partial_fit(FRAME, Y, exposure=2)
    low, high = estimator.predict(pd.DataFrame({"a": 0, "b": [-1, 1], "c": 0}))
    assert low < high


def test_a_scorecard_takes_any_label_that_equals_a_class():
    estimator = CooperativeClassifier(**FAST).fit(FRAME, Y * 1.0)
    whole, exact, other = (str(estimator.scorecard(label)) for label in (0, 0.0, 1))
    assert whole == exact != other


@pytest.mark.parametrize("quantile", [0.9, [0.1, 0.5, 0.9]], ids=str)
def test_a_loaded_estimator_has_its_quantiles_as_numbers(quantile):
    CooperativeRegressor(**FAST, loss="quantile", quantile=quantile).fit(X, X[:, 0]).save("m.model")
    assert CooperativeRegressor.load("m.model").quantile == quantile
    assert CooperativeRegressor().quantile == 0.5
