import math

import numpy as np
import pytest
from helpers import DIABETES, Linear, Majority
from sklearn.linear_model import LinearRegression

import clcentroid
from clcentroid import ClcentroidError, Evaluation, Instances
from clcentroid.evaluation.folds import cross_validation_folds

RMSE = "root_mean_squared_error"


class Echo(Linear):
    def _predict_numbers(self, data):
        return data.values(0)


def table(said, actual, weights=None):
    return Instances.from_arrays(np.c_[said], actual, weights=weights, numeric_class=True)


def evaluated(data):
    evaluation = Evaluation(data)
    evaluation.test_model(Echo().build_classifier(data), data)
    return evaluation


@pytest.fixture(scope="module")
def diabetes():
    return clcentroid.load_example("diabetes")


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e9, 1), (0, 1e-9), (-10, 1)])
def test_measures_worked_by_hand(offset, scale):
    said, actual = np.array([[1, 1, 5, 9], [0, 2, 3, np.nan]]) * scale + offset
    evaluation = evaluated(table(said, actual, [1, 1, 2, 0.5]))
    assert evaluation.to_dict() == pytest.approx(
        {
            "num_instances": 4,
            "unclassified": 0,
            "percent_unclassified": 0,
            "missing_class": 0.5,
            "correlation_coefficient": 8 / math.sqrt(16 * 6),
            "mean_absolute_error": 1.5 * scale,
            RMSE: math.sqrt(2.5) * scale,
            "relative_absolute_error": 150,
            "root_relative_squared_error": 100 * math.sqrt(10 / 6),
        },
        rel=1e-9,
        abs=0,
    )
    np.testing.assert_array_equal(evaluation.predictions.predicted, said)


def test_a_constant_class_has_no_relative_errors():
    measures = evaluated(table([0.1] * 7, [0.1] * 7, np.arange(7) / 3)).to_dict()
    assert measures[RMSE] == measures["correlation_coefficient"] == 0
    assert measures["relative_absolute_error"] is None


def test_folds_are_wekas():
    folds = cross_validation_folds(np.arange(8.0), 2, 1)
    assert [test.tolist() for _, test in folds] == [[2, 6, 7, 0], [3, 1, 4, 5]]


@pytest.mark.parametrize(
    "ask",
    [
        lambda e: e.percent_correct,
        lambda e: e.weighted_precision,
        lambda e: e.recall(0),
        lambda e: e.confusion_matrix,
        Evaluation.class_details,
        Evaluation.threshold_curve,
        lambda e: Evaluation(e.header, [[0]]),
    ],
)
def test_what_needs_labels_is_refused(ask):
    with pytest.raises(ClcentroidError, match="needs a nominal class, but 'class' is numeric"):
        ask(evaluated(table([1, 2], [1, 3])))


def test_other_refusals(iris, diabetes):
    with pytest.raises(ClcentroidError, match="needs a numeric class"):
        _ = Evaluation(iris).correlation_coefficient
    with pytest.raises(ClcentroidError, match="model's class is nominal, but this evaluation's is"):
        Evaluation(diabetes).test_model(Majority().build_classifier(iris), diabetes)
    data = table([1, 2], [1, 3])
    with pytest.raises(ClcentroidError, match="infinite value of 'class' in row 2"):
        Evaluation(data).test_model(Echo().build_classifier(data), table([1, 2], [1, np.inf]))


def test_scikit_learns_regressors(diabetes):
    data = diabetes.select([2, 3, 10])
    ours, theirs, fitted = Evaluation(data), Evaluation(data), Evaluation(data)
    ours.crossvalidate_model(Linear(), data, 3)
    theirs.crossvalidate_model(LinearRegression(), data, 3)
    assert theirs.to_dict() == pytest.approx(ours.to_dict())
    with pytest.raises(ClcentroidError, match="not fitted yet"):
        fitted.test_model(LinearRegression(), data)
    estimator = LinearRegression().fit(data.to_numpy()[:, :2], data.classes)
    expected = Linear().build_classifier(data).predict(data)
    assert fitted.test_model(estimator, data) == pytest.approx(expected)


@pytest.mark.parametrize("folds", [None, 3])
def test_compare(folds, caplog, cli):
    models = {"mean": Linear(slopes=False), "linear": Linear(), "j48": "j48"}
    comparison = clcentroid.compare(models, DIABETES, runs=4, folds=folds, store="runs.sqlite")
    scores = comparison.scores("diabetes", "linear")
    assert 50 < scores.mean() < 60 < comparison.scores("diabetes", "mean").mean()
    assert comparison.scores("diabetes", "linear", "test_rows").mean() == pytest.approx(150, abs=3)
    assert comparison.p_value("diabetes", "linear", "mean") < 0.01
    report = comparison.report()
    assert report.startswith(RMSE)
    assert f"{scores.std(ddof=1):.3f} *" in report
    assert "For an error, lower is better" in report
    assert "use cooperative" in report
    assert "percent_correct" not in comparison.measures

    caplog.set_level("INFO", "clcentroid")
    again = clcentroid.compare(models, DIABETES, runs=4, folds=folds, store="runs.sqlite")
    assert "in the store already" in caplog.text
    assert again.report() == report
    assert "correlation_coefficient" in cli("show", "runs.sqlite").out


def test_compare_with_both_kinds_of_class(iris, diabetes):
    comparison = clcentroid.compare(["j48", Linear()], [iris, diabetes], runs=2)
    assert comparison.scores("iris", "j48").min() > 85
    assert 45 < comparison.scores("diabetes", "Linear").max() < 65
    assert comparison.report().startswith("percent_correct")
    assert f"\n{RMSE}" in comparison.report()
    assert "(0/0/0)" in comparison.report(measures=["percent_correct"])  # no score is no tie


def test_compare_shows_small_errors():
    data = table(np.arange(30), np.arange(30) ** 2 * 1e-9)
    assert "e-08 ± " in clcentroid.compare([Linear()], data, runs=2).report()
