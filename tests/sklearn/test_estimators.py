import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import TINY, Majority, file_bytes
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import has_fit_parameter

import clcentroid
import clcentroid.sklearn as ours
from clcentroid import Capabilities, ClcentroidError
from clcentroid.core.catalogue import known_names
from clcentroid.data.columns.attribute import labels_of

SMOOTHED = "probabilities are smoothed by one row's worth, which depends on the number of rows"
HELD_OUT = "rows are held out whole, whereas the copies of a row can fall on both sides"
SMALL_BASE = ours.StepwiseClassifier(**TINY, overstep=1)
SLOW = pytest.mark.slow

# Each estimator, and why a weight does not act exactly like repeating the row, if it does not.
CHECKED = [
    pytest.param(ours.J48Classifier(), None),
    pytest.param(ours.NaiveBayesClassifier(), None, marks=SLOW),
    pytest.param(ours.PsbmlClassifier(grid=2, epochs=2), None, marks=SLOW),
    pytest.param(ours.SvmClassifier(), SMOOTHED, marks=SLOW),
    pytest.param(ours.SingleCentroidClassifier(**TINY), SMOOTHED, marks=SLOW),
    pytest.param(ours.StepwiseClassifier(**TINY, overstep=2), HELD_OUT, marks=SLOW),
    pytest.param(ours.SadsClassifier(base=SMALL_BASE), HELD_OUT, marks=SLOW),
    pytest.param(ours.MadsClassifier(base=SMALL_BASE), HELD_OUT, marks=SLOW),
    pytest.param(
        ours.CooperativeClassifier(effort="fast", epochs=20, max_centroids=6), HELD_OUT, marks=SLOW
    ),
    pytest.param(
        ours.CooperativeRegressor(effort="fast", epochs=20, max_centroids=6), HELD_OUT, marks=SLOW
    ),
]


class Unweighted(Majority):
    """The class shares, of complete and unweighted numbers only."""

    capabilities = Capabilities(numeric=True)


class UnweightedClassifier(ours.Estimator, classifier=Unweighted): ...


@pytest.fixture
def frame(penguins):
    """Categories, text and numbers, each with missing values."""
    columns = {
        attribute.name: labels_of(attribute, column) if attribute.is_nominal else column
        for attribute, column in zip(penguins.attributes, penguins.columns, strict=True)
    }
    rows = pd.DataFrame(columns).astype({"island": "category"})
    rows.loc[::17, "island"] = None
    return rows.drop(columns="species"), rows["species"]


@pytest.mark.parametrize(
    ("estimator", "reason"), CHECKED, ids=[type(case.values[0]).__name__ for case in CHECKED]
)
def test_scikit_learn_s_checks(estimator, reason):
    kinds = ("dense", "sparse") if reason else ()
    expected = {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in kinds}
    results = check_estimator(estimator, expected_failed_checks=expected, on_skip=None)
    assert {result["check_name"] for result in results if result["status"] == "xfail"} == {
        *expected
    }
    assert sum(result["status"] == "passed" for result in results) > 50


@SLOW
@pytest.mark.parametrize("kind", [ours.SadsClassifier, ours.MadsClassifier])
def test_weights_are_repeats_where_the_base_holds_no_rows_out(kind):
    estimator = kind(base=ours.SingleCentroidClassifier(**TINY))
    estimator_checks.check_sample_weight_equivalence_on_dense_data(kind.__name__, estimator)
    estimator_checks.check_sample_weight_equivalence_on_sparse_data(kind.__name__, estimator)


def test_every_built_in_has_a_checked_estimator():
    estimators, bases = [case.values[0] for case in CHECKED], {"Estimator", "Regressor"}
    assert sorted({estimator._unwrapped().name for estimator in estimators}) == known_names()
    assert {type(estimator).__name__ for estimator in estimators} == {*ours.__all__} - bases


@pytest.mark.parametrize("estimator", [ours.SvmClassifier(), ours.SingleCentroidClassifier(**TINY)])
def test_weights_give_the_labels_of_repeated_rows(estimator, iris):
    rows, weights = iris.to_numpy()[:, :4], np.random.default_rng(0).integers(0, 4, len(iris))
    weights[iris.classes == 1] *= 20
    weighted = clone(estimator).fit(rows, iris.classes, weights).predict(rows)
    repeated = clone(estimator).fit(rows.repeat(weights, axis=0), iris.classes.repeat(weights))
    assert (weighted == repeated.predict(rows)).all()
    assert (weighted != clone(estimator).fit(rows, iris.classes).predict(rows)).any()


def test_parameters_and_their_documentation_follow_the_options():
    options = clcentroid.create("stepwise").options
    general = {
        "random_state": options.pop("seed"),
        "text": None,
        "device": None,
        "n_jobs": None,
        "verbose": False,
    }
    assert ours.StepwiseClassifier().get_params() == options | general
    assert inspect.signature(ours.StepwiseClassifier).parameters["particles"].default == 500
    assert "particles in the swarm" in ours.StepwiseClassifier.__doc__
    with pytest.raises(TypeError, match=r"no parameter 'seed'; it has .*random_state"):
        ours.StepwiseClassifier(seed=1)


def test_a_frame_gives_the_model_that_the_library_gives(frame):
    rows, labels = frame
    weights = np.arange(len(rows)) % 3
    estimator = ours.StepwiseClassifier(**TINY, random_state=5).fit(rows, labels, weights)
    table = clcentroid.Instances.from_frame(rows.assign(species=labels), weights=weights)
    model = clcentroid.create("stepwise", **TINY, seed=5).build_classifier(table)
    assert file_bytes(estimator.model_) == file_bytes(model)
    assert (pickle.loads(pickle.dumps(estimator)).predict(rows) == model.predict(table)).all()


def test_categories_are_matched_by_label(frame):
    rows, labels = frame
    estimator = ours.J48Classifier().fit(rows[["island"]], labels)
    other = pd.DataFrame({"island": pd.Categorical(["Torgersen", "Biscoe", "Atlantis", None])})
    shares = estimator.predict_proba(other)
    assert list(estimator.predict(other)[:2]) == ["Adelie", "Gentoo"]
    assert (shares[2] == shares[3]).all()


def test_labels_keep_their_type_and_a_column_may_be_called_class():
    rows = pd.DataFrame({"class": [1.0, 2, 3, 7, 8, 9]})
    for labels in ([10, 10, 10, 9, 9, 9], [True] * 3 + [False] * 3):
        predicted = ours.J48Classifier().fit(rows, labels).predict(rows)
        assert (predicted.tolist(), predicted.dtype) == (labels, np.array(labels).dtype)


def test_lists_may_mix_numbers_and_text():
    estimator = ours.J48Classifier().fit([[x, "a"] for x in range(8)], [0] * 4 + [1] * 4)
    assert estimator.predict([[0.5, "a"], [6.5, None]]).tolist() == [0, 1]


@pytest.mark.slow
def test_a_pipeline_in_a_parallel_search(frame):
    sads = ours.SadsClassifier(base="single").set_params(base__iterations=10)
    pipeline = make_pipeline(SimpleImputer(strategy="most_frequent"), sads)
    grid = {"sadsclassifier__base__particles": [1, 30]}
    here, in_workers = (
        GridSearchCV(pipeline, grid, cv=2, n_jobs=jobs, error_score="raise").fit(*frame)
        for jobs in (1, 2)
    )
    scores = in_workers.cv_results_["mean_test_score"]
    assert (scores == here.cv_results_["mean_test_score"]).all()
    assert scores.min() > 0.8
    base = in_workers.best_estimator_[-1].model_.base
    assert (base.particles, base.iterations) == (*in_workers.best_params_.values(), 10)


@pytest.mark.parametrize("base", ["j48", clcentroid.create("j48"), ours.J48Classifier()], ids=repr)
def test_nested_parameters_reach_any_kind_of_base(base, frame):
    estimator = ours.PsbmlClassifier(base=clone(base, safe=False), epochs=1, grid=2)
    assert estimator.get_params()["base__confidence"] == 0.25
    estimator = clone(estimator.set_params(base__confidence=0.1))
    assert estimator.get_params()["base__confidence"] == 0.1
    estimator.fit(*frame).model_.save("m.model")
    assert clcentroid.load_model("m.model").base.confidence == 0.1


def test_bases_nest_and_may_be_foreign(frame):
    deep = ours.PsbmlClassifier().set_params(base="sads", base__base__particles=7)
    assert deep.get_params()["base__base__particles"] == 7
    foreign = ours.SadsClassifier(base=DecisionTreeClassifier()).set_params(base__max_depth=2)
    assert foreign.fit(*frame).model_.base.estimator.max_depth == 2


def test_a_plugin_as_an_estimator(iris):
    rows, labels = iris.to_numpy()[:60, :4], iris.classes[:60]
    estimator = pickle.loads(pickle.dumps(UnweightedClassifier(smoothing=10).fit(rows, labels)))
    assert estimator.predict_proba(rows[:1]).tolist() == [[60 / 80, 20 / 80]]
    assert not has_fit_parameter(estimator, "sample_weight")
    bag = BaggingClassifier(estimator, n_estimators=2, random_state=0).fit(rows, labels)
    assert len({member.model_.seed for member in bag.estimators_}) == 2


@pytest.mark.parametrize(
    ("estimator", "labels", "message"),
    [
        (ours.J48Classifier(confidence=2), [0, 1], "confidence must be a number"),
        (ours.J48Classifier(unpruned=True, confidence=0.1), [0, 1], "cannot be used with -U"),
        (ours.SadsClassifier(base="singel"), [0, 1], "did you mean 'single'"),
        (ours.J48Classifier(), ["a", None], "y has missing labels"),
        (ours.J48Classifier(), pd.Series(["a", None], dtype="category"), "y has missing labels"),
        (ours.Estimator(), [0, 1], "subclass Estimator"),
    ],
)
def test_mistakes_are_errors_of_both_libraries(estimator, labels, message):
    with pytest.raises(ValueError, match=message) as caught:
        estimator.fit([[0], [1]], labels)
    assert isinstance(caught.value, ClcentroidError)
    with pytest.raises(NotFittedError):
        estimator.predict([[0]])
