"""None for an option means its default."""

import inspect

import numpy as np
import pytest
from helpers import IRIS, Linear, assert_same_table

import clcentroid
from clcentroid.core.catalogue import known_names
from clcentroid.sklearn import SadsClassifier


def nones(function):
    parameters = inspect.signature(function).parameters.values()
    return {one.name: None for one in parameters if one.default is not one.empty}


@pytest.mark.parametrize("name", known_names())
def test_a_classifier_s_options(name):
    usual = clcentroid.create(name)
    none = dict.fromkeys(usual.options | vars(usual.run))
    changed = clcentroid.create(name, seed=5, jobs=2)
    for model in clcentroid.create(name, **none), changed.make_copy(**none):
        assert (repr(model.options), model.run) == (repr(usual.options), usual.run)
    changed.seed = None
    assert changed.seed == usual.seed


def test_an_estimator_s_parameters(iris):
    estimator = SadsClassifier(base="j48").set_params(base__confidence=None)
    estimator.set_params(**dict.fromkeys(estimator.get_params(deep=False).keys() - {"base"}))
    model = estimator.fit(iris.to_numpy()[:, :4], iris.classes).model_
    assert repr(model.make_copy(seed=1)) == repr(clcentroid.create("sads", base="j48"))


def test_the_arguments_of_reading(iris):
    assert_same_table(clcentroid.load(IRIS, **nones(clcentroid.load)), iris)
    j48 = clcentroid.create("j48")
    from_file = str(j48.build_from_file(IRIS, "1G", **nones(clcentroid.load)))
    assert from_file == str(j48.build_classifier(iris))
    from_arrays = clcentroid.Instances.from_arrays
    assert_same_table(from_arrays([[1]], **nones(from_arrays)), from_arrays([[1]]))


def test_the_arguments_of_testing(iris):
    results = clcentroid.compare("naive-bayes", iris, **nones(clcentroid.compare)).results
    assert len(results) == 10
    evaluation = clcentroid.Evaluation(iris, None)
    evaluation.crossvalidate_model(clcentroid.create("naive-bayes"), iris, None, None)
    assert len(evaluation.folds) == 10
    line = Linear().build_classifier({"x": [1, 2, 3, 4], "y": [1, 3, 2, 7]})
    np.testing.assert_array_equal(line.predict_interval([[1]], None), line.predict_interval([[1]]))
