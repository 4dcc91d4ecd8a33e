"""`max_centroids=0`: a base value and a shape for each attribute, wherever a model can go."""

import json
import pickle
from functools import cache

import numpy as np
import pytest
from helpers import PENGUINS
from models.cooperative.common import assert_adds_up, effects_at, size, trained
from scipy.sparse import random_array

import clcentroid
from clcentroid import ClcentroidError, Instances, plots, report
from clcentroid.export.c.constants import constant_bytes
from clcentroid.sklearn import CooperativeClassifier, CooperativeRegressor

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(-1, 1, (400, 3))
SIGNAL = 2 * X[:, 0] + np.sin(3 * X[:, 1]) + RANDOM.normal(0, 0.3, len(X))


def numbers(values, x=X):
    return Instances.from_arrays(x, values, numeric_class=True)


def words():
    matrix = random_array((600, 700), density=0.02, format="csr", rng=0).ceil()
    return Instances.from_arrays(matrix, matrix[:, :40].sum(axis=1) > 0)


def texts():
    notes = [f"{'good' if own > 0 else 'bad'} item {i % 7}x" for i, own in enumerate(SIGNAL)]
    return Instances.from_arrays(np.array(notes, object)[:, None], SIGNAL > 0, text=[0])


CASES = {
    "two classes": lambda: (Instances.from_arrays(X, SIGNAL > 0), {}),
    "three classes": lambda: (clcentroid.load(PENGUINS), {}),
    "costs": lambda: (Instances.from_arrays(X, SIGNAL > 0), {"cost_matrix": "[0 1; 5 0]"}),
    "number": lambda: (numbers(SIGNAL), {}),
    "median": lambda: (numbers(SIGNAL), {"loss": "absolute"}),
    "counts": lambda: (numbers(np.exp(SIGNAL / 2).round()), {"loss": "poisson"}),
    "monotone": lambda: (numbers(SIGNAL), {"monotone": "x2=+"}),
    "small": lambda: (numbers(SIGNAL), {"max_bytes": 300}),
    "sparse": lambda: (words(), {}),
    "text": lambda: (texts(), {}),
    "one class": lambda: (Instances.from_arrays(X, np.zeros(len(X), int)), {}),
    "one number": lambda: (numbers(np.full(len(X), 3.0)), {}),
    "constant attributes": lambda: (Instances.from_arrays(0 * X, SIGNAL > 0), {}),
}
CONSTANT = ["one class", "one number", "constant attributes"]


@cache
def case(name):
    data, options = CASES[name]()
    return trained(data, max_centroids=0, effort="fast", **options), data


@pytest.mark.parametrize("name", CASES)
def test_it_answers_all_that_needs_no_prototype(name):
    model, data = case(name)
    answers = model.distributions_for_instances(data)
    assert size(model) == len(model.prototypes()) == len(model.prototype_views()) == 0
    segments = model.segments().to_frame()
    assert segments.empty == (data.class_attribute.num_values > 2)
    assert sum(model.relevance().values()) == pytest.approx(int(name not in CONSTANT), abs=1e-3)
    assert_adds_up(model, data[:50])
    assert len(model.reasons(data[:5], 1)) == len(model.novelty(data[:5])) == 5
    assert model.classify_instance(data[3]) == pytest.approx(model.classify_instances(data)[3])
    if data.class_attribute.is_numeric:
        low, high = model.predict_interval(data, 0.9).T
        assert ((low <= data.classes) & (data.classes <= high)).mean() > 0.85
    elif name not in CONSTANT:
        assert (answers.argmax(axis=1) == data.classes).mean() > 0.8
    for page in str(model), model._repr_html_(), report.html(model), report.html(model, data):
        assert "It has no prototypes" in page
        assert ("segment" not in page.lower()) == segments.empty
    if segments.empty:
        with pytest.raises(ClcentroidError, match=r"no prototypes.*max_centroids is 0.*reasons"):
            model.explain(data)
    else:
        (named,) = model.explain(data).columns
        assert np.bincount(named.astype(int))[1:] == pytest.approx(segments.rows.tolist())

    model.save("shapes.model")
    for again in clcentroid.load_model("shapes.model"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(again.distributions_for_instances(data), answers)
        assert str(again) == str(model)


@pytest.mark.parametrize("name", ["two classes", "three classes", "number", "sparse"])
def test_its_contributions_are_its_shapes(name):
    model, data = case(name)
    shapes, parts = model.shapes(), model.contributions(data)
    if data.num_classes == 2:
        parts = np.diff(parts, axis=1)
    found = np.dstack([effects_at(shapes, data, a.name) for a in data.attributes[:-1]])
    assert found.std() > 0.01
    np.testing.assert_allclose(parts[:, :, :-1], found, atol=1e-5)
    np.testing.assert_allclose(parts[0, :, -1], shapes.base, atol=1e-5)


def test_it_keeps_to_a_direction_and_to_a_size():
    grid = np.column_stack([np.zeros(50), np.linspace(-1, 1, 50), np.zeros(50)])
    assert (np.diff(case("number")[0].predict(grid)) < 0).any()
    rises = np.diff(case("monotone")[0].predict(grid))
    assert rises.min() >= 0
    assert rises.sum() > 1
    free, small = (constant_bytes(case(n)[0].export_description()) for n in ("number", "small"))
    assert small <= 300 < free


def test_the_commands_and_pictures(cli):
    cli("train", "cooperative", "-t", PENGUINS, "-d", "m", "--max-centroids", 0, "--effort", "fast")
    assert "Shapes alone" in cli("show", "m", "--all").out
    assert json.loads(cli("show", "m", "--json").out)["segments"] == []
    cli("show", "m", "--segment", 1).refused("no prototypes")
    cli("predict", "-l", "m", "-T", PENGUINS, "--explain").refused("no prototypes", "reasons")
    model, data = case("number")
    assert 'id="effects"' in report.html(model)
    assert plots.regions(model, data).axes
    assert plots.history(model).axes
    with pytest.raises(ClcentroidError, match=r"no prototypes.*max_centroids"):
        plots.profiles(case("three classes")[0])


def test_the_estimators():
    options = {"max_centroids": 0, "effort": "fast"}
    assert CooperativeRegressor(**options).fit(X, SIGNAL).score(X, SIGNAL) > 0.9
    classifier = CooperativeClassifier(**options).fit(X, SIGNAL > 0)
    assert classifier.score(X, SIGNAL > 0) > 0.9
    assert classifier.feature_importances_.argmin() == 2
