"""The option `monotone`."""

from html import unescape

import numpy as np
import pandas as pd
import pytest
from helpers import DIABETES, PENGUINS
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from models.cooperative.common import trained

import clcentroid
from clcentroid import Attribute, ClcentroidError, Instances, report
from clcentroid.sklearn import CooperativeRegressor

DIRECTIONS = {"x1": 1, "x2": -1}
GRID = np.concatenate([[-np.inf, -1e9], np.linspace(-1.2, 1.2, 97), [1e9, np.inf]])
CASES = [
    *(
        (loss, effort)
        for loss in ("log", "squared", "absolute", "poisson")
        for effort in ("fast", "normal")
    ),
    *(
        pytest.param((loss, "best"), marks=pytest.mark.slow)
        for loss in ("log", "squared", "absolute", "poisson")
    ),
]


def table(loss, rows=600, seed=0):
    """The truth turns against both directions in places, and values of x1 repeat as codes do."""
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (rows, 4)).round(2)
    truth = x[:, 0] + np.sin(9 * x[:, 0]) + 2 * x[:, 1] * x[:, 2] - x[:, 1] + x[:, 3] ** 2
    x[random.random(x.shape) < 0.03] = np.nan
    if loss == "log":
        return Instances.from_arrays(x, 2 * truth + random.logistic(size=rows) > 0)
    y = random.poisson(np.exp(truth / 2)) if loss == "poisson" else random.normal(truth, 0.2)
    return Instances.from_arrays(x, y, numeric_class=True)


def worst_turn(model, others):
    """The largest step in a wrong direction, and the least rise in all, along each attribute."""
    turns, rises = [], []
    for index, direction in enumerate(DIRECTIONS.values()):
        rows = np.repeat(others, len(GRID), axis=0)
        rows[:, index] = np.tile(GRID, len(others))
        lines = direction * model.distributions_for_instances(rows)[:, -1].reshape(len(others), -1)
        turns.append(-np.diff(lines).min())
        rises.append((lines[:, -1] - lines[:, 0]).max())
    return max(turns), min(rises)


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def constrained(request):
    loss, effort = request.param
    options = {"effort": effort, "swarm_iterations": 4} | ({} if loss == "log" else {"loss": loss})
    return trained(table(loss), monotone=DIRECTIONS, **options)


@settings(max_examples=8)
@given(others=arrays(float, (10, 4), elements=st.floats(-1, 1) | st.floats(), fill=st.nothing()))
def test_a_prediction_never_moves_the_wrong_way(constrained, others):
    assert worst_turn(constrained, others)[0] <= 0


def test_the_attributes_still_count(constrained, random):
    assert worst_turn(constrained, random.uniform(-1, 1, (20, 4)))[1] > 0.2


def test_without_the_option_the_same_data_do_turn(random):
    assert worst_turn(trained(table("squared")), random.uniform(-1, 1, (20, 4)))[0] > 0.05


@pytest.mark.parametrize("loss", ["log", "squared"])
def test_updates_keep_the_directions(loss, random):
    model = trained(table(loss, 150), monotone=DIRECTIONS, effort="fast")
    for seed, rows in enumerate([300, 5, 900, 2000], 1):
        more = table(loss, rows, seed)
        model.update(more[more.columns[2] > 0] if rows == 900 else more)
        turn, rise = worst_turn(model, random.uniform(-1.5, 1.5, (40, 4)))
        assert turn <= 0 < rise


def test_another_attribute_can_set_how_steep_the_effect_is(random):
    x = random.uniform(0, 1, (2000, 2))
    y = 4 * x[:, 0] * (x[:, 1] > 0.5) + random.normal(0, 0.1, 2000)
    model = trained(Instances.from_arrays(x, y, numeric_class=True), monotone="x1=+")
    flat, steep = np.diff(model.predict([[0.1, 0.2], [0.9, 0.2], [0.1, 0.8], [0.9, 0.8]]))[::2]
    assert 0 <= flat < 0.8
    assert steep > 2.5


def test_every_attribute_may_be_constrained(random):
    x = random.uniform(0, 1, (400, 2))
    estimator = CooperativeRegressor(monotone=[1, -1], effort="fast").fit(x, x[:, 0] - x[:, 1])
    assert estimator.score(x, x[:, 0] - x[:, 1]) > 0.95


@pytest.mark.parametrize(
    "given",
    [
        "x1=+,x2=-",
        " x1 = 1, x2=-1, x3=0",
        [1, -1, 0, 0],
        np.array([1.0, -1, 0, 0]),
        "+,-,0,0",
        {0: 1, 1: "-"},
        pd.Series(DIRECTIONS),
    ],
)
def test_each_spelling_means_the_same(given):
    data = table("log", 60)
    found, wanted = (trained(data, monotone=m, effort="fast") for m in (given, DIRECTIONS))
    np.testing.assert_array_equal(*(m.distributions_for_instances(data) for m in (found, wanted)))


def test_names_may_hold_commas_and_are_saved():
    name = 'debt, "net" =+'
    data = Instances.from_arrays(
        [[i] for i in range(40)], range(40), names=[name], numeric_class=True
    )
    trained(data, monotone={name: -1}, effort="fast").save("falling.model")
    model = clcentroid.load_model("falling.model").make_copy().build_classifier(data)
    assert (np.diff(model.predict(data)) <= 0).all()


@pytest.mark.parametrize(
    ("data", "option", "causes"),
    [
        (PENGUINS, "body_mass_g=+", ["two classes", "'species' has 3"]),
        (PENGUINS, "island=+", ["'island'", "nominal"]),
        (DIABETES, "bmj=+", ["'bmj'", "did you mean 'bmi'"]),
        (DIABETES, "bmi=up", ["'bmi'", "+ or -"]),
        (DIABETES, "bmi", ["+ or -", "debt=+"]),
        (DIABETES, "bmi=+,bmi=-", ["two directions"]),
        (DIABETES, "+,-", ["each of the 10 attributes"]),
    ],
)
def test_refusals_name_the_cause(cli, data, option, causes):
    cli("train", "cooperative", "-t", data, "-d", "m", "--monotone", option).refused(*causes)


def test_it_needs_learned_curves():
    with pytest.raises(ClcentroidError, match="default map"):
        trained(table("log", 60), monotone=DIRECTIONS, map="none")


@pytest.mark.parametrize("labels", [["no", "yes"], ["yes", "no"]])
def test_the_class_that_is_bound_is_named(labels, cli, caplog):
    rows = table("log", 100)
    data = Instances([*rows.attributes[:-1], Attribute("y", "nominal", labels)], rows.columns)
    model = trained(data, monotone=DIRECTIONS | {"x3": 1}, effort="fast", epochs=5)
    assert ("'no', the second of the two classes" in caplog.text) == (labels[1] == "no")
    model.save("m.model")
    outcome = f'the probability of "{labels[1]}"'
    said = f"As x1 or x3 rises, {outcome} never falls. As x2 rises, {outcome} never rises."
    assert said in " ".join(cli("show", "m.model").out.split())
    assert said in unescape(report.html(model))
