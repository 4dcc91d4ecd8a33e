"""An infinite predictor is a value beyond all others, for every classifier and way to predict."""

import numpy as np
import pandas as pd
import pytest
from export.running import RUNNERS
from scipy.sparse import csr_array

import clcentroid
from clcentroid import Instances
from clcentroid.sklearn import J48Classifier

RANDOM = np.random.default_rng(0)
KINDS = np.array(["low", "middle", "high"] * 40)
RATIO = np.select([KINDS == "low", KINDS == "high"], [-np.inf, np.inf], RANDOM.uniform(1, 9, 120))
FRAME = pd.DataFrame({"ratio": RATIO, "kind": KINDS})
PROBES = pd.DataFrame({"ratio": [-np.inf, -1e30, 5, 1e30, np.inf]})
EXPECTED = ["low", "low", "middle", "high", "high"]
QUICK = {"effort": "fast", "epochs": 30}


@pytest.mark.parametrize(
    "name", ["cooperative", "single", "stepwise", "j48", "naive-bayes", "svm", "sads", "psbml"]
)
def test_it_is_learned_and_predicted(name, caplog):
    model = clcentroid.create(name, **QUICK if name == "cooperative" else {})
    model.build_classifier(FRAME).save("m.model")
    model = clcentroid.load_model("m.model")
    assert model.predict(PROBES).tolist() == EXPECTED
    assert [model.predict_one(row) for row in PROBES.to_dict("records")] == EXPECTED
    assert "infinite" not in caplog.text


@pytest.mark.parametrize("name", ["cooperative", "single", "j48"])
def test_exports_agree(name):
    model = clcentroid.create(name, **QUICK if name == "cooperative" else {})
    model.build_classifier(FRAME)
    rows = Instances.from_frame(PROBES, None)
    for run in RUNNERS.values():
        shares = run(model, rows)[1]
        np.testing.assert_allclose(shares, model.distributions_for_instances(rows), atol=1e-4)


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_estimators(form):
    rows = form(RATIO[:, None])
    assert J48Classifier().fit(rows, KINDS).score(rows, KINDS) == 1


def test_held_out_rows_have_no_say_in_the_bounds():
    data = Instances.from_arrays([[0], [2], [np.inf], [1000]], list("aabb"))
    (model,) = clcentroid.create("j48").build_many(data, [[0, 1, 2]], [1])
    assert model.header.attributes[0].upper_bound == 3


def test_an_update_may_bring_it():
    finite = pd.DataFrame({"ratio": np.arange(120.0), "kind": np.repeat(["low", "high"], 60)})
    model = clcentroid.create("cooperative", **QUICK).build_classifier(finite)
    model.update(finite[-20:].assign(ratio=np.inf))
    assert model.predict(pd.DataFrame({"ratio": [5, 110, np.inf]})).tolist() == [
        "low",
        "high",
        "high",
    ]
