"""Groups, times, thresholds and warnings of leaks, as scikit-learn's users reach them."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import FixedThresholdClassifier, GroupKFold, cross_val_score

from clcentroid.sklearn import CooperativeClassifier, J48Classifier, NaiveBayesClassifier

RANDOM = np.random.default_rng(0)
WHO = RANDOM.permutation(300) // 5
X = pd.DataFrame({"a": RANDOM.random(60)[WHO], "who": WHO, "b": RANDOM.normal(size=300)})
Y = (X.b + RANDOM.normal(size=60)[WHO] > 0).to_numpy()


@pytest.mark.slow
def test_groups_are_a_column_or_an_argument():
    by_column = CooperativeClassifier(effort="fast", group="who").fit(X, Y)
    rest = X[["a", "b"]]
    by_argument = CooperativeClassifier(effort="fast").fit(rest, Y, groups=[f"p{n}" for n in WHO])
    expected = by_argument.predict_proba(rest)
    for rows in X, rest, X[["b", "a"]]:
        np.testing.assert_array_equal(by_column.predict_proba(rows), expected)
    plain = CooperativeClassifier(effort="fast").fit(rest, Y)
    assert (plain.predict_proba(rest) != expected).any()

    shares = dict(zip(X.columns, by_column.feature_importances_, strict=True))
    assert shares["who"] == 0 < shares["b"]
    parts = by_column.contributions(X)
    assert parts.shape == (300, 2, 4)
    assert parts.any(axis=(0, 1))[1:3].tolist() == [False, True]


def test_an_array_s_group_is_named_as_its_columns_are():
    model = CooperativeClassifier(effort="fast", group="x2").fit(X.to_numpy(), Y)
    assert model.model_.header.attribute_names() == ["x1", "x3", "class"]
    assert model.score(X.to_numpy(), Y) > 0.65


def test_unfit_groups_are_refused():
    with pytest.raises(ValueError, match="inconsistent numbers"):
        CooperativeClassifier().fit(X, Y, groups=WHO[1:])
    with pytest.raises(ValueError, match="parameter time is set"):
        CooperativeClassifier(time="a").fit(X, Y, groups=WHO)


def test_routed_groups_may_be_for_the_splitter_alone():
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(J48Classifier(), X, Y, cv=GroupKFold(2), params={"groups": WHO})
    assert scores.min() > 0.5


def test_scikit_learn_s_threshold_is_ours():
    wrapper = FixedThresholdClassifier(NaiveBayesClassifier(), threshold=0.2).fit(X, Y)
    ours = wrapper.estimator_.model_.predict(X, threshold={True: 0.2})
    np.testing.assert_array_equal(wrapper.predict(X), ours == "True")


def test_a_leak_is_said_once_for_all_folds(caplog):
    cross_val_score(J48Classifier(), X.assign(outcome=Y * 1), Y, cv=3)
    assert caplog.text.count("'outcome' alone predicts") == 1
