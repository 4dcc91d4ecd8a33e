"""Each option of `cooperative` does what its help says."""

import itertools
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import PENGUINS, accuracy, file_bytes, written
from models.cooperative.common import (
    assert_usable,
    chessboard,
    held_out_accuracy,
    log_loss,
    trained,
)

import clcentroid
from clcentroid import ClcentroidError, Instances


@pytest.fixture(scope="module")
def lopsided():
    """One row in ten is of class 1, and the classes overlap."""
    random = np.random.default_rng(1)
    classes = (random.random(12_000) < 0.1) * 1
    return Instances.from_arrays(random.normal(size=(12_000, 2)) + classes[:, None], classes)


@pytest.mark.slow
def test_each_effort_learns_more_than_the_last(random):
    data = chessboard(random, 1600)
    models = [trained(data[:600], effort=effort) for effort in ("fast", "normal", "best")]
    assert min(accuracy(model, data[600:]) for model in models) > 0.87
    fast, normal, best = (log_loss(model, data[600:]) for model in models)
    assert fast > normal > best
    assert_usable(models[2], data)


@pytest.mark.parametrize("options", [{"epochs": 0}, {"swarm_iterations": 0}], ids=str)
def test_swarms_and_gradients_each_work_alone(options):
    data = clcentroid.load_example("circle")
    neither = held_out_accuracy(data, epochs=0, swarm_iterations=0, max_centroids=8)
    assert held_out_accuracy(data, max_centroids=8, **options) > neither + 0.05


def test_without_swarms_best_still_trains(iris):
    assert held_out_accuracy(iris, effort="best", swarm_iterations=0) > 0.9


def test_each_kind_of_map_learns_more_than_the_last(random):
    """Scaling can mute the noise, but only a full map can bend an attribute's axis."""
    points = random.normal(size=(2000, 12))
    band = Instances.from_arrays(points, np.abs(points[:, 0]) < 0.67)
    stripes = Instances.from_arrays(points[:, :2], np.floor(1.5 * points[:, 0]) % 2)

    def score(data, kind):
        return held_out_accuracy(data, map=kind, max_centroids=4)

    assert score(band, "none") + 0.01 < score(band, "scaling") > 0.95
    assert score(stripes, "scaling") + 0.05 < score(stripes, "full") > 0.9


def test_each_objective_improves_its_own_measure(lopsided):
    train, test = lopsided[:6000], lopsided[6000:]

    def measures(**options):
        said = trained(train, **options).classify_instances(test)
        matrix = np.bincount(2 * test.classes + said).reshape(2, 2)
        hits, actual = matrix.diagonal(), matrix.sum(axis=1)
        return (
            np.mean(hits / actual),
            np.mean(2 * hits / (actual + matrix.sum(axis=0))),
            matrix[0, 1] + 20 * matrix[1, 0],
        )

    balanced, f1, cost = measures()
    assert measures(objective="balanced-accuracy")[0] > balanced + 0.1
    assert measures(objective="macro-f1")[1] > f1 + 0.03
    assert measures(cost_matrix=[[0, 1], [20, 0]])[2] < 0.6 * cost


def test_costs_that_depend_on_the_predicted_class(random):
    """Every class has the same total cost, so weights on the classes could not express these."""
    classes = random.integers(0, 3, 6000)
    data = Instances.from_arrays(random.normal(size=(6000, 3)) + np.eye(3)[classes], classes)
    costs = np.array([[0, 1, 9], [1, 0, 9], [5, 5, 0]])
    plain, wary = (
        trained(data[:3000], effort="fast", **options).classify_instances(data[3000:])
        for options in ({}, {"cost_matrix": costs})
    )
    assert costs[classes[3000:], wary].sum() < 0.95 * costs[classes[3000:], plain].sum()


@pytest.mark.parametrize("costs", ["[0 0 0; 0 0 0; 0 0 0]", "[0 0 0; 1 0 1; 1 1 0]"])
def test_errors_that_cost_nothing(iris, costs):
    assert_usable(model := trained(iris, effort="fast", cost_matrix=costs), iris)
    assert accuracy(model, iris[50:]) > 0.9


def test_costs_from_a_file_are_kept_in_the_model(cli):
    written("3 3\n0 1 1\n2.5 0 1\n1 1 0\n", "a.cost")
    words = "train", "cooperative", "-t", PENGUINS, "-d", "m.model", "--epochs", "1"
    assert cli(*words, "--cost-matrix", "a.cost").status == 0
    Path("a.cost").unlink()
    assert "2.5 0.0 1.0" in clcentroid.load_model("m.model").cost_matrix
    cli(*words, "--cost-matrix", "[0 1; 1 0]").refused("2 × 2, but the data has 3 classes")
    cli(*words, "--objective", "cost").refused("needs the option cost_matrix")
    with pytest.raises(ClcentroidError, match="cannot be used with the objective macro-f1"):
        clcentroid.create("cooperative", objective="macro-f1", cost_matrix=np.eye(2))


@pytest.mark.parametrize("effort", ["normal", pytest.param("best", marks=pytest.mark.slow)])
def test_the_time_limit_keeps_the_best_so_far(monkeypatch, caplog, random, effort):
    ticks = SimpleNamespace(monotonic=itertools.count().__next__)  # a second for each look at it
    monkeypatch.setattr("clcentroid.models.cooperative.training.options.time", ticks)
    data = chessboard(random, 600)
    cut, later = (trained(data, effort=effort, time_limit=limit) for limit in (0.5, 45))
    assert "time limit" in caplog.text
    assert accuracy(cut, data) + 0.05 < accuracy(later, data)
    assert_usable(cut, data)


def test_a_time_limit_that_is_not_reached_changes_nothing(iris, caplog):
    limited, free = (trained(iris, effort="fast", time_limit=limit) for limit in (1e6, 0))
    assert (str(limited), limited.history, caplog.text) == (str(free), free.history, "")


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"objective": "macro-f1"}, {"epochs": 0}], ids=str)
def test_the_seed_alone_decides_the_model(penguins, monkeypatch, options):
    files, small = [], {"effort": "fast", "epochs": 1, "max_centroids": 6, "swarm_iterations": 2}
    for shape, seed in ("vector", 1), ("group", 1), ("vector", 2):
        monkeypatch.setenv("CLCENTROID_KERNEL_SHAPE", shape)
        files.append(file_bytes(trained(penguins[::3], seed=seed, **small | options)))
    assert files[0] == files[1] != files[2]


def test_the_same_seed_gives_the_same_file_with_the_best_effort(penguins):
    one, other = (file_bytes(trained(penguins[::3], effort="best", epochs=5)) for _ in range(2))
    assert one == other
