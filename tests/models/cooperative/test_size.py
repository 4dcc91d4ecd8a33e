"""`cooperative` chooses its own number of prototypes."""

import numpy as np
import pytest
from helpers import accuracy
from models.cooperative.common import chessboard, chosen_stage, size, trained

import clcentroid
from clcentroid import Instances
from clcentroid.models.cooperative.training.recipes import EFFORTS, Recipe
from clcentroid.models.cooperative.training.summarising import needed_prototypes, pruned
from clcentroid.models.cooperative.training.targets import Targets
from clcentroid.scoring import Closeness, Curve, Sum
from clcentroid.scoring.inputs import Positions


def test_iris_gets_a_handful(iris):
    model = trained(iris)
    assert size(model) <= 9
    assert accuracy(model, iris) > 0.95


def test_a_noisy_straight_boundary_gets_few(random):
    points = random.normal(size=(2000, 2))
    line = points[:, 0] + random.normal(0, 0.5, 2000) > 0
    assert size(trained(Instances.from_arrays(points, line))) <= 4


def test_easy_data_gets_one_per_class(random, iris):
    classes = np.arange(600) % 3
    blobs = Instances.from_arrays(random.normal(size=(600, 4)) + 10 * classes[:, None], classes)
    assert [size(trained(data)) for data in (blobs, iris[:100])] == [3, 2]


def test_it_grows_as_far_as_the_data_ask(random):
    centres, clusters = random.normal(size=(200, 4)), random.integers(0, 200, 6000)
    data = Instances.from_arrays(random.normal(centres[clusters], 0.1), clusters % 2)
    model = trained(data[:3000])
    assert size(model) > 20
    assert accuracy(model, data[3000:]) > 0.95

    sizes = [stage.centroids for stage in model.history]
    assert sizes == sorted(set(sizes))
    assert size(model) <= chosen_stage(model).centroids
    assert chosen_stage(model).validation_error < 0.08 < model.history[0].validation_error


def test_prototypes_that_attract_no_row_are_dropped(random, monkeypatch):
    large = [Recipe("large", 7, 8, 4, spread=0.7, bending=1.5, penalty=1.5, gain=1.0)]
    oversized = EFFORTS["fast"]._replace(classes=large, students=large)
    monkeypatch.setitem(EFFORTS, "fast", oversized)
    data = chessboard(random, 1600)
    model = trained(data[:800], effort="fast")
    assert size(model) < 0.9 * chosen_stage(model).centroids
    assert accuracy(model, data[800:]) > 0.95


def test_an_idle_prototype_stays_if_it_lowers_the_loss_or_is_its_class_s_last(random):
    places = np.array([[0.0], [-0.1], [-30], [1], [1.1], [40], [50]])
    view = Closeness(places, np.array([0, 0, 0, 1, 1, 2, 2]), 1.0)
    model = Sum.of_views([Curve(0, np.arange(2.0))], np.array([[0.0], [1]]), [view], np.zeros(3))
    positions = Positions(random.random((2000, 1)))
    chances = np.exp(model.scores(positions))
    classes = (random.random(2000) < chances[1] / chances.sum(axis=0)) * 1
    is_idle = np.array([0, 1, 1, 0, 1, 1, 1], bool)
    needed = needed_prototypes(
        model, is_idle, positions, Targets.of_classes(classes, np.ones(2000))
    )
    assert needed[:5].tolist() == [True, True, False, True, True]
    assert needed[5:].sum() == 1


@pytest.mark.parametrize(("effort", "most"), [("fast", 2), ("normal", 7), ("best", 13)])
def test_max_centroids_is_a_bound(random, effort, most):
    model = trained(chessboard(random, 400), effort=effort, max_centroids=most, epochs=10)
    assert size(model) <= most
    assert max(stage.centroids for stage in model.history) <= most


def test_every_class_gets_one_whatever_the_bound(iris, caplog):
    assert trained(iris, max_centroids=2).prototypes().classes.tolist() == [0, 1, 2]
    assert "each of the 3 classes gets a centroid" in caplog.text


def test_no_prototype_is_dropped_for_lack_of_rows_in_a_sample(random):
    """Each of 700 has ten rows, and a neighbour of the other class on either side."""
    places, classes = random.permutation(7000) % 700 * 3.0, np.arange(700) % 2
    data = clcentroid.Instances.from_arrays(places[:, None], places % 2 == 1)
    order = np.argsort(classes, kind="stable")
    view = Closeness(3.0 * order[:, None], classes[order])
    curve = Curve(0, np.array([0.0, 2100]))
    model = Sum.of_views([curve], curve.knots[:, None], [view], np.zeros(2))
    targets = Targets.of_classes(data.classes, data.weights)
    assert len(pruned(model, data, next(model.positions(data)), targets).owners) == 700
