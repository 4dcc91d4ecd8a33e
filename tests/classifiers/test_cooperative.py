import csv
import io
import itertools
from pathlib import Path

import numpy as np
import pytest
from clcentroid.classifiers.cooperative.coding import fit_coding
from clcentroid.classifiers.cooperative.objectives import Objective
from helpers import PENGUINS, accuracy, file_bytes, written

import clcentroid
from clcentroid import Attribute, ClcentroidError, Instances
from clcentroid.classifiers.cooperative import cooperative, trainer


def trained(data, **options):
    return clcentroid.create("cooperative", **options).build_classifier(data)


def held_out_accuracy(data, **options):
    return accuracy(trained(data[::2], **options), data[1::2])


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def penguin_model(penguins):
    return trained(penguins)


@pytest.fixture(scope="module")
def lopsided():
    """One row in ten is of class 1, and the classes overlap."""
    random = np.random.default_rng(1)
    classes = (random.random(12_000) < 0.1) * 1
    return Instances.from_arrays(random.normal(size=(12_000, 2)) + classes[:, None], classes)


@pytest.mark.parametrize("name", ["xor", "circle", "crossed", "penguins", "wdbc"])
def test_the_examples(name, random):
    data = clcentroid.load_example(name)
    assert held_out_accuracy(data[random.permutation(len(data))]) > 0.93


@pytest.mark.parametrize("options", [{"epochs": 0}, {"swarm_iterations": 0}])
def test_swarms_and_gradients_each_work_alone(options):
    data = clcentroid.load_example("circle")
    neither = held_out_accuracy(data, epochs=0, swarm_iterations=0, max_centroids=8)
    assert held_out_accuracy(data, max_centroids=8, **options) > neither + 0.05


@pytest.mark.xfail(strict=True, reason="a lucky held-out score can win a doubling: this gets 8")
def test_a_noisy_straight_boundary_gets_few_centroids(random):
    points = random.normal(size=(2000, 2))
    line = points[:, 0] + random.normal(0, 0.5, 2000) > 0
    assert trained(Instances.from_arrays(points, line)).measures()["centroids"] <= 4


def test_it_grows_as_far_as_the_data_ask_and_the_bound_allows(random):
    points = random.normal(size=(2000, 2))
    board = np.floor(points).sum(axis=1) % 2
    assert trained(Instances.from_arrays(points, board)).measures()["centroids"] > 20
    assert (
        trained(Instances.from_arrays(points, board), max_centroids=7).measures()["centroids"] <= 7
    )


def test_easy_data_gets_one_centroid_per_class(random, iris):
    classes = np.arange(600) % 3
    blobs = Instances.from_arrays(random.normal(size=(600, 4)) + 10 * classes[:, None], classes)
    assert [trained(data).measures()["centroids"] for data in (blobs, iris[:100])] == [3, 2]


@pytest.mark.parametrize("rows_each", [1, 5])
def test_many_tiny_classes_close_together(random, rows_each):
    classes = np.repeat(np.arange(12), rows_each)
    data = Instances.from_arrays(random.normal(classes, 0.02)[:, None], classes)
    assert accuracy(trained(data), data) == 1


def test_the_time_limit_keeps_the_best_so_far(monkeypatch, caplog):
    clock = itertools.count()
    for module in (cooperative, trainer):
        monkeypatch.setattr(module, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    data = clcentroid.load_example("circle")
    cut, later = trained(data, time_limit=0.5), trained(data, time_limit=3.5)
    assert 2 == cut.measures()["centroids"] < later.measures()["centroids"] <= 16
    assert accuracy(cut, data) < accuracy(later, data)
    assert "time limit" in caplog.text


def test_the_map_finds_slanted_structure_among_noise(random):
    points = random.normal(size=(4000, 12))
    data = Instances.from_arrays(points, np.abs(points[:, 0] + points[:, 1]) < 0.9)
    model = trained(data[::2], max_centroids=8)
    assert accuracy(model, data[1::2]) > 0.95
    assert set(list(model.relevance())[:2]) == {"x1", "x2"}
    assert sum(list(model.relevance().values())[:2]) > 0.8
    assert np.array_equal(trained(data[:99], map="none")._model.map, np.eye(12))


def test_heavy_tails_and_gaps(random):
    signal = random.normal(size=1200)
    wild = np.where(np.arange(1200) % 5 == 0, np.nan, np.exp(8 * signal))
    data = Instances.from_arrays(wild[:, None], np.where(np.isnan(wild), 2, signal > 0))
    model = trained(data[::2])
    assert accuracy(model, data[1::2]) > 0.95
    prototypes = model.prototypes()
    assert np.isnan(prototypes.columns[0][prototypes.classes == 2]).all()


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


def test_more_inputs_than_rows(random):
    classes = np.arange(160) // 2 % 2
    points = random.normal(size=(160, 500))
    points[:, :20] += 1.5 * classes[:, None]
    assert held_out_accuracy(Instances.from_arrays(points, classes), epochs=4) > 0.9


def test_a_rare_class_keeps_its_place(random):
    points = np.vstack(
        [random.normal(size=(3000, 3)), random.normal(6, 0.3, (4, 3)), [[-7, 7, -7]]]
    )
    data = Instances.from_arrays(points, [*(points[:3000, 0] > 0) * 1, 2, 2, 2, 2, 3])
    assert trained(data, objective="balanced-accuracy").classify_instances(
        data[3000:]
    ).tolist() == [2, 2, 2, 2, 3]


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


def test_the_costs_of_f1_are_its_slopes(random):
    confusion = random.random((3, 3))
    objective = Objective("macro-f1", confusion.sum(axis=1) / confusion.sum(), None)
    nudged = confusion.copy()
    nudged[1] += [1e-6, -1e-6, 0]
    slope = (objective.loss(nudged) - objective.loss(confusion)) / 1e-6
    assert objective.costs(confusion)[1, 0] == pytest.approx(slope, rel=1e-4)


def test_probabilities_are_calibrated(lopsided):
    shares = trained(lopsided[:6000]).distributions_for_instances(lopsided[6000:])[:, 1]
    bands = np.minimum(shares * 10, 9).astype(int)
    assert np.abs(np.bincount(bands, shares - lopsided.classes[6000:])).sum() / 6000 < 0.03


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


def test_the_seed_alone_decides_the_model(penguins, monkeypatch):
    files = []
    for shape, seed in ("vector", 1), ("group", 1), ("vector", 2):
        monkeypatch.setenv("CLCENTROID_KERNEL_SHAPE", shape)
        files.append(file_bytes(trained(penguins, epochs=1, max_centroids=6, seed=seed)))
    assert files[0] == files[1] != files[2]


def test_numbers_decode_to_themselves(random):
    data = Instances.from_arrays(
        np.column_stack([random.lognormal(0, 3, 500), random.integers(0, 4, 500)]), [0] * 500
    )
    coding, points = fit_coding(data)
    np.testing.assert_allclose(coding.encode(data), points, atol=1e-6)
    for index, column in coding.decode(coding.encode(data)).items():
        np.testing.assert_allclose(column, data.columns[index], rtol=1e-6, atol=1e-9)


def test_prototypes_are_plausible_rows_of_their_own_class(penguin_model, penguins):
    prototypes = penguin_model.prototypes()
    assert (penguin_model.classify_instances(prototypes) == prototypes.classes).all()
    masses = prototypes.values("body_mass_g")
    assert (
        4500
        < np.average(
            masses[prototypes.classes == 2], weights=prototypes.weights[prototypes.classes == 2]
        )
        < 5700
    )
    winners = penguin_model.explain(penguins).values("prototype").astype(int) - 1
    assert np.bincount(winners).tolist() == prototypes.weights.tolist()

    first = str(penguin_model).split("\n")[4].split()
    purity = np.mean(penguins.classes[winners == 0] == 0)
    assert first[:4] == ["1", "Adelie", f"{prototypes.weights[0]:.0f}", f"{purity:.1%}"]


@pytest.mark.parametrize("name", ["cooperative", "single"])
def test_explain(cli, name):
    cli("train", name, "-t", PENGUINS, "-d", "m.model")
    owners = [row.get_string_value(7) for row in clcentroid.load_model("m.model").prototypes()]
    rows = list(
        csv.DictReader(
            io.StringIO(cli("predict", "-l", "m.model", "-T", PENGUINS, "--explain").out)
        )
    )
    assert len(rows) == 344
    for row in rows:
        assert owners[int(row["prototype"]) - 1] == row["predicted"]
        assert owners[int(row["rival"]) - 1] == row["rival_class"] != row["predicted"]
        assert float(row["distance"]) <= float(row["rival_distance"])


def test_a_tree_cannot_explain(cli):
    cli("train", "j48", "-t", PENGUINS, "-d", "m.model")
    cli("predict", "-l", "m.model", "-T", PENGUINS, "--explain").refused("j48 cannot explain")
