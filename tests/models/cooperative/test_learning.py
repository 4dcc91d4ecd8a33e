"""The kinds of pattern that `cooperative` must find, and noise, in which it must find none."""

import numpy as np
import pytest
from helpers import accuracy
from models.cooperative.common import chosen_stage, held_out_accuracy, log_loss, trained
from scipy.special import expit

import clcentroid
from clcentroid import Attribute, Instances


@pytest.mark.parametrize("name", ["xor", "circle", "crossed", "penguins", "wdbc"])
def test_the_examples(name, random):
    data = clcentroid.load_example(name)
    assert held_out_accuracy(data[random.permutation(len(data))]) > 0.93


def test_thresholds_on_skewed_amounts(random):
    income, debt, other = random.lognormal(8, 2, (3, 4000))
    age = random.integers(18, 80, 4000)
    chances = expit(-3 + 4 * (income < 1000) + 3 * (debt > 20_000) + 3 * (abs(age - 40) < 6))
    classes = random.random(4000) < chances
    data = Instances.from_arrays(np.column_stack([income, debt, other, age]), classes)
    least = -np.log(np.where(classes, chances, 1 - chances))[2000:].mean()
    assert log_loss(trained(data[:2000]), data[2000:]) < 1.2 * least  # a straight line has 1.6


def test_slanted_structure_among_noise(random):
    points = random.normal(size=(4000, 12))
    data = Instances.from_arrays(points, np.abs(points[:, 0] + points[:, 1]) < 0.9)
    model = trained(data[::2], max_centroids=8)
    assert accuracy(model, data[1::2]) > 0.95
    assert model.relevance()["x1"] + model.relevance()["x2"] > 0.8


def test_classes_that_differ_in_spread_only(random):
    classes = random.integers(0, 2, 3000)
    points = random.normal(size=(3000, 10)) * (1 + classes[:, None])
    best = np.mean(((points**2).sum(axis=1) > 80 / 3 * np.log(2)) == classes)
    assert held_out_accuracy(Instances.from_arrays(points, classes)) > best - 0.035


def test_hundreds_of_noise_attributes(random):
    points = random.normal(size=(1600, 300))
    data = Instances.from_arrays(points, points[:, 7] + points[:, 70] - points[:, 170] ** 2 > -1)
    model = trained(data[::2], effort="fast")
    assert accuracy(model, data[1::2]) > 0.9
    assert set(list(model.relevance())[:3]) == {"x8", "x71", "x171"}


def test_more_attributes_than_rows(random):
    classes = np.arange(160) // 2 % 2
    points = random.normal(size=(160, 500))
    points[:, :20] += 1.5 * classes[:, None]
    assert held_out_accuracy(Instances.from_arrays(points, classes), epochs=4) > 0.9


def test_heavy_tails_and_gaps(random):
    signal = random.normal(size=1200)
    wild = np.where(np.arange(1200) % 5 == 0, np.nan, np.exp(8 * signal))
    data = Instances.from_arrays(wild[:, None], np.where(np.isnan(wild), 2, signal > 0))
    model = trained(data[::2])
    assert accuracy(model, data[1::2]) > 0.95
    prototypes = model.prototypes()
    assert np.isnan(prototypes.columns[0][prototypes.classes == 2]).all()


def test_other_attributes_stand_in_for_missing_ones(random):
    classes = random.integers(0, 2, 1200)
    points = random.normal(size=(1200, 6)) + 3 * classes[:, None]
    points[random.random(points.shape) < 0.4] = np.nan
    assert held_out_accuracy(Instances.from_arrays(points, classes), effort="fast") > 0.96


def test_thousands_of_labels_beside_an_identifier(random):
    towns = random.integers(0, 2000, 24_000)
    labels = [f"t{number}" for number in range(24_000)]
    attributes = [
        Attribute("town", "nominal", labels[:2000]),
        Attribute("id", "nominal", labels),
        Attribute("c", "nominal", "ab"),
    ]
    data = Instances(attributes, [towns, np.arange(24_000), random.integers(0, 2, 2000)[towns]])
    model = trained(data[::2], epochs=4)
    assert accuracy(model, data[1::2]) > 0.97
    assert model.relevance()["id"] < 0.01


def test_a_rare_class_keeps_its_place(random):
    points = np.vstack(
        [random.normal(size=(3000, 3)), random.normal(6, 0.3, (4, 3)), [[-7, 7, -7]]]
    )
    data = Instances.from_arrays(points, [*(points[:3000, 0] > 0) * 1, 2, 2, 2, 2, 3])
    model = trained(data, objective="balanced-accuracy")
    assert model.classify_instances(data[3000:]).tolist() == [2, 2, 2, 2, 3]


def test_weights_count_as_repeated_rows(random):
    points = np.tile(random.normal(size=(400, 2)), (2, 1))
    classes = np.repeat([0, 1], 400)
    weights = np.where((points[:, 0] > 0) == classes, 4, 1)
    model = trained(Instances.from_arrays(points, classes, weights=weights), effort="fast")
    shares = model.distributions_for_instances([[-1, 0], [1, 0]])[:, 1]
    assert shares == pytest.approx([0.2, 0.8], abs=0.12)


def test_rows_of_weight_zero_do_not_count(iris):
    points, classes = np.tile(iris.to_numpy()[:, :4], (2, 1)), [*iris.classes, *iris.classes[::-1]]
    both = Instances.from_arrays(points, classes, weights=np.repeat([1, 0], 150))
    assert str(trained(both, effort="fast")) == str(trained(both[:150], effort="fast"))


def test_probabilities_are_calibrated(random):
    classes = (random.random(12_000) < 0.1) * 1
    data = Instances.from_arrays(random.normal(size=(12_000, 2)) + classes[:, None], classes)
    shares = trained(data[:6000]).distributions_for_instances(data[6000:])[:, 1]
    bands = np.minimum(shares * 10, 9).astype(int)
    assert np.abs(np.bincount(bands, shares - classes[6000:])).sum() / 6000 < 0.03


def assert_at_chance(tables, rows):
    """A leak would show as a validation error far below a half."""
    models = [trained(data[:rows]) for data in tables]
    error = np.mean([chosen_stage(model).validation_error for model in models])
    # Four standard errors, as the folds share their training rows and the best stage is chosen.
    assert error == pytest.approx(0.5, abs=2 / (rows * len(tables)) ** 0.5)
    for model, data in zip(models, tables, strict=True):
        assert log_loss(model, data[rows:]) < 1.03 * np.log(2)


@pytest.mark.parametrize(
    ("attributes", "tables"), [(20, 4), pytest.param(500, 1, marks=pytest.mark.slow)]
)
def test_pure_noise_is_at_chance_in_validation_too(random, attributes, tables):
    points = random.normal(size=(tables, 2400, attributes))
    assert_at_chance([Instances.from_arrays(own, np.arange(2400) % 2) for own in points], 400)


def test_rare_labels_do_not_give_their_class_away(random):
    labels = [f"t{number}" for number in range(400)]
    attributes = [Attribute(f"x{number}", "nominal", labels) for number in range(12)]
    columns = [*random.integers(0, 400, (12, 3000)), np.arange(3000) % 2]
    columns[0] %= 2  # without one that is common, the model would be a constant
    assert_at_chance([Instances([*attributes, Attribute("c", "nominal", "ab")], columns)], 1000)
