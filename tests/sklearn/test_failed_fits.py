"""Training that fails leaves an estimator exactly as it was."""

import numpy as np
import pandas as pd
import pytest

from clcentroid import Classifier
from clcentroid.sklearn import CooperativeClassifier, CooperativeRegressor, J48Classifier

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
Y = (X.a > 0) * 1
OTHER = X[["b", "a"]].assign(c=1)
QUICK = {"effort": "fast", "epochs": 10}
MAKERS = [
    J48Classifier,
    lambda: CooperativeClassifier(**QUICK),
    lambda: CooperativeRegressor(**QUICK),
]


def assert_unchanged_by(error, model, method, *arguments, **keywords):
    before = dict(vars(model))
    with pytest.raises(error):
        getattr(model, method)(*arguments, **keywords)
    assert vars(model).keys() == before.keys()
    assert all(value is before[name] for name, value in vars(model).items())


@pytest.mark.parametrize("make", MAKERS)
def test_bad_input_changes_nothing(make):
    for model in make(), make().fit(X, Y):
        for method in filter(lambda name: hasattr(model, name), ["fit", "partial_fit"]):
            assert_unchanged_by(ValueError, model, method, OTHER, Y + 5, sample_weight=np.zeros(60))
            assert_unchanged_by(ValueError, model, method, OTHER.to_numpy(), Y[:9])


def test_an_interruption_changes_nothing(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    model = J48Classifier().fit(X, Y)
    monkeypatch.setattr(Classifier, "build_classifier", interrupted)
    assert_unchanged_by(KeyboardInterrupt, model, "fit", OTHER, Y)
    assert model.score(X, Y) == 1
