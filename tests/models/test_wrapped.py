"""scikit-learn's classifiers as bases, and in evaluations."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import accuracy
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OutputCodeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import clcentroid
from clcentroid import ClcentroidError, Evaluation, Instances
from clcentroid.core.composite import as_classifier
from clcentroid.data.columns.attribute import labels_of
from clcentroid.evaluation.folds import cross_validation_folds
from clcentroid.sklearn import J48Classifier


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier(), LinearSVC()], ids=repr)
def test_a_wrapped_classifier_keeps_the_contract(estimator):
    clcentroid.check_classifier(as_classifier(estimator))


@pytest.mark.parametrize("name", ["psbml", "sads", "mads"])
def test_as_a_base_it_trains_but_is_not_saved(name, penguins, caplog):
    pipeline = make_pipeline(StandardScaler(), LinearSVC())
    options = {"psbml": {"epochs": 2, "grid": 2}, "mads": {"max_conditions": 1}}.get(name, {})
    model = clcentroid.create(name, base=pipeline, base__linearsvc__C=5, **options)
    assert caplog.messages == ["a model around Pipeline can be trained, but not saved"]

    model.build_classifier(penguins[::2])
    assert accuracy(pickle.loads(pickle.dumps(model)), penguins[1::2]) > 0.93
    assert (model.base.estimator[-1].C, pipeline[-1].C) == (5, 1)
    assert not hasattr(pipeline[-1], "coef_")
    assert len(caplog.messages) == 1
    with pytest.raises(ClcentroidError, match="Pipeline can be trained, but not saved"):
        model.save("m.model")
    assert not Path("m.model").exists()


def test_our_seed_decides_an_open_random_state(iris):
    def shares(seed, **parameters):
        model = as_classifier(ExtraTreesClassifier(2, **parameters)).make_copy(seed=seed)
        return model.build_classifier(iris[::2]).distributions_for_instances(iris).tolist()

    assert shares(1) == shares(1) != shares(2)
    assert shares(1, random_state=0) == shares(2, random_state=0)


@pytest.mark.parametrize(
    "estimator",
    [
        KNeighborsClassifier(),
        SVC(),
        SVC(decision_function_shape="ovo"),
        OutputCodeClassifier(LinearSVC(), random_state=0),
    ],
    ids=repr,
)
def test_cross_validation_agrees_with_scikit_learn_s(estimator, iris):
    evaluation = Evaluation(iris)
    evaluation.crossvalidate_model(estimator, iris, 3, seed=2)
    folds = cross_validation_folds(iris.classes, 3, 2)
    expected = cross_val_predict(estimator, iris.to_numpy()[:, :4], iris.classes, cv=folds)
    assert (evaluation.predictions.predicted == expected[evaluation.predictions.rows]).all()


def test_a_decision_function_ranks_the_rows(iris):
    two = iris[50:]
    shares = as_classifier(LinearSVC()).build_classifier(two).distributions_for_instances(two)
    scores = LinearSVC().fit(two.to_numpy()[:, :4], two.classes).decision_function
    assert np.allclose(shares[:, 2], 1 / (1 + np.exp(-scores(two.to_numpy()[:, :4]))))


def test_an_estimator_that_takes_missing_values_sees_them():
    data = Instances.from_arrays([[0.0], [2.0], [1.0], [np.nan]] * 3, ["a", "a", "a", "gap"] * 3)
    assert accuracy(as_classifier(DecisionTreeClassifier()).build_classifier(data), data) == 1


@pytest.mark.parametrize("by_label", [True, False])
@pytest.mark.parametrize("by_name", [True, False])
def test_testing_a_fitted_estimator(iris, by_label, by_name):
    rows = iris.to_numpy()[:, :4]
    if by_name:
        rows = pd.DataFrame(rows, columns=iris.attribute_names()[:4]).iloc[:, [3, 0]]
    labels = labels_of(iris.class_attribute, iris.classes) if by_label else iris.classes
    fitted = LogisticRegression().fit(rows[50:], labels[50:])
    evaluation = Evaluation(iris)
    evaluation.test_model(fitted, iris)
    assert np.allclose(evaluation.predictions.distributions[:, 1:], fitted.predict_proba(rows))


def test_our_own_estimators_are_unwrapped(penguins, caplog):
    assert clcentroid.create("psbml", base=J48Classifier(laplace=True)).base.laplace
    assert not caplog.messages


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"base": LinearRegression()}, "LinearRegression predicts only numbers, so it cannot be"),
        ({"base": StandardScaler()}, "StandardScaler is not a scikit-learn classifier"),
        ({"base": SVC}, r"give an instance, SVC\(\)"),
        ({"base": SVC(), "base__depth": 1}, "SVC has no parameter 'depth'"),
        ({"base": SVC(C=-1)}, "SVC.fit failed: .*'C' parameter"),
        ({"base": KNeighborsClassifier()}, "row weights, which KNeighborsClassifier cannot use"),
    ],
)
def test_unfit_bases(options, message, iris):
    weighted = Instances(iris.attributes, iris.columns, weights=np.full(len(iris), 2))
    with pytest.raises(ClcentroidError, match=message):
        clcentroid.create("sads", **options).build_classifier(weighted)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (SVC(), "SVC is not fitted yet"),
        (SVC().fit(np.eye(4), list("abab")), "classes that this evaluation lacks: 'a', 'b'"),
        (SVC().fit(np.eye(2), [0, 1]), "has 4 features, but SVC is expecting 2"),
        (SVC().fit(pd.DataFrame({"x": [0, 1]}), [0, 1]), "no attribute 'x'"),
    ],
)
def test_estimators_that_cannot_be_tested(estimator, message, iris):
    with pytest.raises(ClcentroidError, match=message):
        Evaluation(iris).test_model(estimator, iris)
