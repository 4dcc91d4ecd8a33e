import sys
from statistics import NormalDist

import numpy as np
import pytest
from helpers import accuracy
from sklearn.svm import LinearSVC

import clcentroid
from clcentroid import ClcentroidError, Instances
from clcentroid.models.baselines.naive_bayes import cut_points


def test_naive_bayes_by_its_definition():
    data = Instances.from_arrays(
        [[0, "p"], [4, "p"], [2, "q"], [np.nan, "q"]], list("aabb"), weights=[1, 1, 3, 1]
    )
    model = clcentroid.create("naive-bayes").build_classifier(data)
    wide, floored = NormalDist(2, 2), NormalDist(2, 2 / 6)  # the values are 2 apart
    odds = np.array(
        [3 * 3 / 4 * (wide.cdf(3) - wide.cdf(1)), 5 * 1 / 6 * (floored.cdf(3) - floored.cdf(1))]
    )
    shares = model.distributions_for_instances([[2.4, "p"], [None, None], [np.inf, None]])
    np.testing.assert_allclose(shares, [odds / odds.sum(), [3 / 8, 5 / 8], [3 / 8, 5 / 8]])


def test_exact_tails_still_tell_classes_apart_far_from_both():
    data = Instances.from_arrays([[0], [1], [2], [3]], list("aabb"))
    floored, exact = (
        clcentroid.create("naive-bayes", exact_tails=on).build_classifier(data)
        for on in (False, True)
    )
    assert floored.distribution_for_instance([50]).tolist() == [0.5, 0.5]
    assert exact.distribution_for_instance([50])[1] > 0.999
    assert exact.distribution_for_instance([1])[0] == pytest.approx(1 / (1 + np.exp(-4)))


def test_only_cuts_that_pay_are_made():
    values = np.arange(90.0)
    assert cut_points(values, np.arange(90) // 30, np.ones(90)).tolist() == [29.5, 59.5]
    assert cut_points(values, np.arange(90) % 2, np.ones(90)).tolist() == []


def test_svm_is_scikit_learn_s_with_graded_confidences(iris):
    points = iris.to_numpy()[:, :4]
    scaled = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    model = clcentroid.create("svm", complexity=3).build_classifier(iris)
    assert (
        model.classify_instances(iris) == LinearSVC(C=3).fit(scaled, iris.classes).predict(scaled)
    ).all()
    assert len(np.unique(model.distributions_for_instances(iris).max(axis=1).round(4))) > 50


def test_only_training_an_svm_needs_scikit_learn(penguins, monkeypatch):
    clcentroid.create("svm").build_classifier(penguins).save("m.model")
    monkeypatch.setitem(sys.modules, "sklearn.svm", None)
    assert accuracy(clcentroid.load_model("m.model"), penguins) > 0.98
    with pytest.raises(ClcentroidError, match=r'pip install "\.\[sklearn\]"'):
        clcentroid.create("svm").build_classifier(penguins)
