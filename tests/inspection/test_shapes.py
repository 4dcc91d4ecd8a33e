"""The shapes and bands that a `cooperative` stores."""

import pickle
from dataclasses import replace
from functools import cache
from unittest import mock

import numpy as np
import pytest
from models.cooperative.common import effects_at, trained

import clcentroid
from clcentroid import Attribute, Instances, report
from clcentroid.models.cooperative.training import summarising

GRID = np.tile(np.linspace(-0.95, 0.95, 60)[:, None], 5)


def true_shapes(x):
    """x3 and x4 also have a product, which is no part of a shape. x5 is noise."""
    return np.column_stack([np.sin(3 * x[:, 0]), 2 * x[:, 1] ** 2, x[:, 2] / 2, 0 * x[:, 3:]])


def table(kind, rows):
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (rows, 5))
    totals = true_shapes(x).sum(axis=1) + 3 * x[:, 2] * x[:, 3] - 2 / 3
    if kind == "number":
        return Instances.from_arrays(x, random.normal(totals, 0.5), numeric_class=True)
    return Instances.from_arrays(x, totals + random.logistic(size=rows) > 0)


@cache
def model_of(kind, rows):
    return trained(table(kind, rows))


def drawn(model, rows=GRID):
    """Rows × attributes × outputs: the shapes about their means, and the bands' reach."""
    rows = rows if isinstance(rows, Instances) else Instances.from_arrays(rows, 0 * rows[:, 0])
    shapes, upper = (
        np.stack([effects_at(model.shapes(), rows, a.name, kind) for a in rows.attributes[:-1]], 1)
        for kind in ("effect", "upper")
    )
    return shapes - shapes.mean(axis=0), upper - shapes


def errors(model):
    truth = true_shapes(GRID)
    return drawn(model)[0][..., 0] - (truth - truth.mean(axis=0))


@pytest.mark.parametrize(("kind", "most"), [("number", 0.06), ("two classes", 0.15)])
def test_they_are_the_additive_truth_beside_an_interaction(kind, most):
    assert errors(model_of(kind, 12_000)).std(axis=0).max() < most


@pytest.mark.parametrize("kind", ["number", "two classes"])
def test_a_band_holds_most_of_the_truth_and_narrows_with_more_rows(kind):
    few, many = (model_of(kind, rows) for rows in (300, 12_000))
    assert 0 < drawn(many)[1].mean() < drawn(few)[1].mean() / 2
    for model in few, many:
        gaps, margins = np.abs(errors(model)), drawn(model)[1][..., 0]
        assert (gaps <= margins).mean() > 0.85
        assert margins.mean() < 5 * gaps.mean()


@pytest.mark.slow
def test_a_table_that_is_trained_in_blocks_has_bands_too():
    model = trained(table("number", 210_000), effort="fast", max_centroids=0)
    margins = drawn(model)[1][..., 0]
    assert (np.abs(errors(model)) <= margins).mean() > 0.85
    assert margins.mean() < 0.05


def test_each_class_and_label_gets_its_own_though_the_header_loses_labels():
    random = np.random.default_rng(0)
    x, codes = random.uniform(-1, 1, 5000), random.choice([1, 3, 4], 5000)
    codes[0] = 2  # of a single row
    of_labels = np.array([[0, 0, 0], [1, 0, -1], [0, 0, 0], [-1, 1, 0], [0, -1, 1]])
    truth = np.stack([np.outer(x, [2, -1, -1]), of_labels[codes]], axis=1)
    classes = (truth.sum(axis=1) + random.gumbel(size=(5000, 3))).argmax(axis=1)
    nominal = [
        Attribute("kind", "nominal", tuple("abcde")),
        Attribute("y", "nominal", tuple("pqr")),
    ]
    data = Instances([Attribute("x"), *nominal], [x, codes, classes])
    model = trained(data, effort="fast")
    assert not {"a", "c"} & set(model.header.attribute("kind").values)
    gaps = drawn(model, data[1:])[0] - truth[1:]
    assert gaps.std(axis=0).max() < 0.2


def test_they_are_those_of_the_model_that_is_left_after_pruning():
    def only_the_first(model, is_idle, positions, targets):
        return np.diff(model.view_numbers * 2 + model.owners, prepend=-1) > 0

    def all_at_the_first(model, positions, targets):
        return model.first_prototypes[:, None].repeat(len(positions), axis=1)

    data = table("number", 600)
    patches = {"needed_prototypes": only_the_first, "attraction": all_at_the_first}
    with mock.patch.multiple(summarising, **patches):
        model = trained(data, effort="fast")
    assert len(model.prototypes()) < model.history[-1].centroids
    own, columns = model._predictor.model, data.columns

    def mean_score(value):
        rows = Instances(data.attributes, [np.full(600, value), *columns[1:]])
        return model._predictor.scaling.unit * np.diff(own.scores_of(rows), axis=0).mean()

    dependence = np.array([mean_score(value) for value in GRID[:, 0]])
    assert (drawn(model)[0][:, 0, 0] - dependence).std() < 0.02


def test_a_monotone_attribute_has_a_monotone_shape_and_a_small_model_has_its_own():
    rises = np.diff(drawn(trained(table("number", 600), monotone="x1=+"))[0][:, 0, 0])
    assert rises.min() > -1e-3
    assert rises.sum() > 1
    small = trained(table("number", 2000), max_bytes=4000, effort="fast")
    assert len(small._predictor.model.table) < len(model_of("number", 300)._predictor.model.table)
    assert errors(small).std(axis=0).max() < 0.15


def test_they_are_stored_and_checked():
    (model := model_of("number", 300)).save("a.model")
    for again in clcentroid.load_model("a.model"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(drawn(again), drawn(model))
    state = model._get_state()

    damages = [("shape margins", -state.arrays["shape margins"]), ("pairs", np.array([[0, 9]]))]
    for name in "shapes of views", "shape shares", "shape margins", "pair cells":
        damages += [(name, state.arrays[name][1:]), (name, state.arrays[name] + np.inf)]
    for name, array in damages:
        with pytest.raises(ValueError, match=r"shape|pair"):
            again._set_state(replace(state, arrays=state.arrays | {name: array}))


def test_show_says_what_the_model_is_made_of():
    random = np.random.default_rng(0)
    x = random.normal(size=(1500, 2))
    data = Instances.from_arrays(x, x[:, 0] / 2 + random.logistic(size=1500) > 3.5)
    words = " ".join(str(trained(data, max_centroids=2, effort="fast")).split())
    assert "a base value and a shape for each attribute" in words
    assert "Its 2 prototypes" in words
    assert "A segment is the training rows that meet a rule" in words
    assert "shape" not in str(trained(data, map="scaling", effort="fast")).lower()


@pytest.mark.parametrize("most", [0, 12])
def test_they_follow_an_update(most):
    data = table("number", 3000)
    trained(data[:300], effort="fast", max_centroids=most).update(data[300:]).save("a.model")
    model = clcentroid.load_model("a.model")
    assert len(model.prototypes()) <= most
    assert errors(model).std(axis=0).max() < 0.15
    assert "a shape for each attribute" in str(model)


def test_a_band_has_no_spike_between_the_values_that_rows_have():
    random = np.random.default_rng(0)
    codes = random.integers(0, 80, 4000)
    y = random.normal(random.normal(size=80)[codes], 0.3)
    data = Instances.from_arrays(1000.0 + codes[:, None] ** 2, y, numeric_class=True)
    shape = trained(data, max_centroids=0, effort="fast").shapes()["x1"][:-1]
    reach, is_empty = shape.values("upper") - shape.values("effect"), shape.values("share") == 0
    assert is_empty.any()
    assert reach[is_empty].max() <= reach[~is_empty].max() * 1.01


def test_a_wide_band_is_not_called_chance_if_a_twin_is_the_cause():
    random = np.random.default_rng(0)
    x, noise = random.normal(size=(2, 2000))
    rows = np.column_stack([x, x + random.normal(0, 1e-3, 2000), noise])
    model = trained(Instances.from_arrays(rows, random.logistic(2 * x) > 0), effort="fast")
    assert [model.shapes().is_beyond_chance(name) for name in ("x1", "x2", "x3")] == [1, 1, 0]
    assert "That is more than chance. The band is wide because related" in report.html(model)
