import numpy as np
import pytest
from helpers import TINY
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor

import clcentroid
import clcentroid.sklearn as ours
from clcentroid.sklearn.tables import as_counts

RANDOM = np.random.default_rng(0)
Y = np.repeat([0, 1, 2], [30, 20, 10])
X = RANDOM.normal(size=(60, 2)) + 3 * np.eye(3, 2)[Y]
WEIGHTS = {"equal": np.ones(60), "counts": RANDOM.integers(0, 5, 60), "any": RANDOM.random(60)}
FAST = {"effort": "fast", "epochs": 20, "max_centroids": 6}
SINGLE = ours.SingleCentroidClassifier(**TINY)
SLOW = [
    ours.SvmClassifier(),
    SINGLE,
    ours.StepwiseClassifier(**TINY, overstep=1),
    ours.SadsClassifier(base=SINGLE),
    ours.MadsClassifier(base=SINGLE),
    ours.PsbmlClassifier(grid=2, epochs=2),
    ours.CooperativeClassifier(**FAST),
]


@pytest.mark.parametrize("weights", WEIGHTS.values(), ids=list(WEIGHTS))
def test_only_the_ratios_matter(weights):
    expected = ours.J48Classifier().fit(X, Y, weights).predict_proba(X)
    for scale in 1 / weights.sum(), 1e-200, 0.3, 1000, 1e200:
        scaled = ours.J48Classifier().fit(X, Y, weights * scale)
        np.testing.assert_array_equal(scaled.predict_proba(X), expected)


@pytest.mark.parametrize(
    ("weights", "counts"),
    [
        ([0, 1, 2, 50_000], [0, 1, 2, 50_000]),
        ([2, 3], [2, 3]),
        ([20, 30], [2, 3]),
        (np.array([0.1, 0.3], np.float32), [1, 3]),
        ([0.3, 0, 0.7], [0.6, 0, 1.4]),
        ([1e-9, 1], [2e-9, 2]),
    ],
)
def test_whole_numbers_count_rows_and_others_have_a_mean_of_one(weights, counts):
    np.testing.assert_allclose(as_counts(np.array(weights, float)), counts, rtol=1e-6)


def test_the_weights_of_a_table_still_count_rows():
    data = clcentroid.Instances.from_arrays(X, Y, weights=np.full(60, 1 / 60))
    assert len(set(clcentroid.create("j48").build_classifier(data).predict(X))) == 1


@pytest.mark.parametrize(
    "estimator",
    [
        ours.J48Classifier(),
        ours.NaiveBayesClassifier(),
        *(pytest.param(estimator, marks=pytest.mark.slow) for estimator in SLOW),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_boosting(estimator):
    boosted = AdaBoostClassifier(estimator, n_estimators=3, random_state=0).fit(X, Y)
    first = boosted.estimators_[0]
    np.testing.assert_array_equal(first.predict_proba(X), clone(first).fit(X, Y).predict_proba(X))
    assert boosted.score(X, Y) >= 0.85


@pytest.mark.slow
def test_boosting_numbers():
    boosted = AdaBoostRegressor(ours.CooperativeRegressor(**FAST), n_estimators=2, random_state=0)
    assert boosted.fit(X, X[:, 0]).score(X, X[:, 0]) > 0.7
