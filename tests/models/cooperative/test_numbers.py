"""`cooperative` with a numeric class."""

import numpy as np
import pytest
from models.cooperative.common import assert_usable, trained

from clcentroid import ClcentroidError, Instances

each_loss = pytest.mark.parametrize("loss", ["squared", "absolute", "poisson"])


def table(points, numbers, **options):
    return Instances.from_arrays(points, numbers, numeric_class=True, **options)


@pytest.fixture(scope="module")
def waves():
    """The noise grows with x3, and x4 says nothing."""
    random = np.random.default_rng(4)
    x = random.uniform(-1, 1, (4000, 4))
    truth = np.sin(4 * x[:, 0]) + 2 * x[:, 0] * x[:, 1]
    return table(x, truth + random.normal(0, 0.3 + 0.25 * x[:, 2])), truth


@pytest.fixture(scope="module")
def wave_model(waves):
    return trained(waves[0][:1500])


def test_it_finds_curves_and_interactions(wave_model, waves):
    data, truth = waves
    assert np.mean((wave_model.predict(data) - truth)[1500:] ** 2) < 0.03 * truth.var()
    assert wave_model.relevance()["x1"] + wave_model.relevance()["x2"] > 0.95


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_their_share_and_follow_the_noise(wave_model, waves, coverage):
    test = waves[0][1500:]
    low, high = wave_model.predict_interval(test, coverage).T
    assert np.mean((low <= test.classes) & (test.classes <= high)) == pytest.approx(
        coverage, abs=0.05
    )
    noise = test.values("x3")
    assert (high - low)[noise > 0.5].mean() > 1.8 * (high - low)[noise < -0.5].mean()


def test_a_prototype_holds_the_mean_of_its_rows(waves):
    data = waves[0][:300]
    model = trained(data, map="scaling", effort="fast")  # which has one view
    prototypes, winners = model.prototypes(), model.explain(data).values("prototype") - 1
    for number in np.flatnonzero(prototypes.weights):
        own = data.classes[winners == number]
        assert prototypes.weights[number] == len(own)
        assert prototypes.classes[number] == pytest.approx(own.mean())
        assert model.segments()[number].outcome.endswith(f" ± {own.std():.3g}")


@pytest.mark.parametrize(("loss", "factor"), [("squared", 1), ("absolute", 0.693), ("poisson", 1)])
def test_each_loss_aims_at_the_mean_or_the_median(random, loss, factor):
    x = random.uniform(0, 2, (3000, 1))
    model = trained(table(x, random.exponential(np.exp(x[:, 0]))), loss=loss, effort="fast")
    assert model.predict(x).mean() / np.exp(x).mean() == pytest.approx(factor, rel=0.1)


def test_counts_are_never_predicted_below_zero(random):
    x = random.normal(size=(600, 2))
    data = table(x, random.poisson(np.exp(2 * x[:, 0] - 2)))
    model = trained(data, loss="poisson", effort="fast")
    assert model.predict_interval(data, 0.99).min() >= 0 < model.predict(data).min()
    with pytest.raises(ClcentroidError, match=r"amounts of 0 or more, but .* is -1 in row \d"):
        trained(table(x, data.classes - 1), loss="poisson")


@pytest.mark.parametrize(("offset", "unit"), [(0, 1e-200), (0, 1e200), (1e9, 1e-3)])
def test_the_unit_of_the_class_does_not_matter(random, offset, unit):
    x = random.uniform(size=(200, 2))
    data = table(x, offset + unit * x.sum(axis=1))
    assert_usable(model := trained(data, effort="fast"), data)
    assert np.abs((model.predict(data) - data.classes) / unit).mean() < 0.05


@each_loss
@pytest.mark.parametrize("rows", [[0], [0, 1], [0, 200, 300], [0, 1, 2, 300, 301]], ids=str)
def test_a_few_rows(penguins, loss, rows):
    masses = penguins.with_class("body_mass_g")
    assert_usable(model := trained(masses[rows], loss=loss), masses)
    assert 2500 < np.median(model.predict(masses)) < 6000


@each_loss
@pytest.mark.parametrize("number", [0, 2.5])
def test_a_constant_class(random, loss, number):
    data = table(random.normal(size=(30, 2)), np.full(30, number))
    assert_usable(model := trained(data, loss=loss), data)
    np.testing.assert_allclose(model.predict_interval(data, 0.9), number)


@pytest.mark.parametrize(("loss", "best"), [("squared", 3), ("absolute", 1), ("poisson", 3)])
def test_constant_attributes_leave_the_best_constant(loss, best):
    data = table(np.ones((3, 1)), [1, 2, 10], weights=[3, 1, 1])
    assert_usable(model := trained(data, loss=loss), data)
    np.testing.assert_allclose(model.predict(data), best)


@pytest.mark.parametrize(
    "options",
    [{"effort": "best", "epochs": 5}, {"epochs": 0}, {"map": "none"}, {"max_centroids": 1}],
    ids=str,
)
def test_the_options_for_classes_serve_numbers_too(penguins, options):
    masses = penguins[4:300].with_class("body_mass_g")
    masses = masses[~np.isnan(masses.classes)]
    assert_usable(model := trained(masses, **options), masses)
    assert np.std(model.predict(masses) - masses.classes) < 0.7 * masses.classes.std()


def test_options_for_the_other_kind_of_class_are_refused(iris):
    with pytest.raises(ClcentroidError, match="loss is for a numeric class"):
        trained(iris, loss="absolute")
    with pytest.raises(ClcentroidError, match="objective is for a nominal class"):
        trained(iris.with_class(0), objective="macro-f1")
