from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import TINY, accuracy, cells, file_bytes, loaded

import clcentroid
from clcentroid import Instances
from clcentroid.models.swarm import classifier
from clcentroid.opencl.pso.swarm import Swarms
from clcentroid.scoring.links import fit_temperature, probabilities

every = pytest.mark.parametrize("name", ["single", "stepwise", "cooperative"])
both = pytest.mark.parametrize("name", ["single", "stepwise"])


def trained(name, data, **options):
    return clcentroid.create(name, **TINY | options).build_classifier(data)


def test_only_stepwise_solves_xor():
    data = clcentroid.load_example("xor")
    single, stepwise = (
        clcentroid.create(n).build_classifier(data[:300]) for n in ("single", "stepwise")
    )
    assert single.measures() == {"centroids": 2}
    assert stepwise.measures()["centroids"] >= 4
    assert accuracy(single, data[300:]) < 0.75 < 0.93 < accuracy(stepwise, data[300:])


@both
def test_mixed_data_with_missing_values(name, penguins):
    assert accuracy(clcentroid.create(name).build_classifier(penguins[::2]), penguins[1::2]) > 0.9


@pytest.mark.slow
@both
def test_the_seed_alone_decides_the_model(name, penguins, monkeypatch):
    files = []
    for shape in ("vector", "group"):
        monkeypatch.setenv("CLCENTROID_KERNEL_SHAPE", shape)
        files.append(file_bytes(trained(name, penguins, seed=5)))
    assert files[0] == files[1]
    assert cells(trained(name, penguins, seed=5).prototypes()) != cells(
        trained(name, penguins).prototypes()
    )


@both
@pytest.mark.parametrize("cells_at_once", [1, 1 << 24])
def test_a_batch_gives_the_models_of_separate_fits(name, penguins, monkeypatch, cells_at_once):
    monkeypatch.setattr(classifier, "_CELLS_AT_ONCE", cells_at_once)
    row_sets = [np.arange(344), np.arange(100, 200), np.arange(0, 344, 7), np.arange(5)]
    batch = clcentroid.create(name, **TINY).build_many(penguins, row_sets, [3, 4, 3, 9])
    for model, rows in zip(batch, row_sets, strict=True):
        assert file_bytes(model) == file_bytes(trained(name, penguins[rows], seed=model.seed))


def test_threads_do_not_disturb_each_other(iris):
    def centroids(seed):
        return cells(trained("stepwise", iris, seed=seed).prototypes())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(centroids, range(8))) == list(map(centroids, range(8)))


def test_stepwise_follows_the_published_steps(monkeypatch):
    steps, run = [], Swarms.run

    def spy(self, searches, advance):
        steps.append((searches[0], (found := run(self, searches, advance))[0]))
        return found

    monkeypatch.setattr(Swarms, "run", spy)
    model = trained("stepwise", clcentroid.load_example("circle"), overstep=4)
    assert [len(search.classes) for search, _ in steps] == list(range(2, 2 + len(steps)))
    assert model.measures()["centroids"] == len(steps[-1][0].classes) - 4
    for (_, before), (search, _) in zip(steps, steps[1:], strict=False):  # noqa: RUF007
        np.testing.assert_array_equal(search.start[~np.isnan(search.start[:, 0])], before.centroids)


def test_predictions_are_the_nearest_prototype(iris):
    model = trained("stepwise", iris)
    prototypes, rows = model.prototypes(), iris.to_numpy()[:, :4]
    distances = (((rows[:, None] - prototypes.to_numpy()[:, :4]) / np.ptp(rows, axis=0)) ** 2).sum(
        axis=2
    )
    np.testing.assert_array_equal(
        model.classify_instances(iris), prototypes.classes[distances.argmin(axis=1)]
    )


def test_probabilities_are_graded_even_on_separable_data(iris):
    shares = trained("single", iris[:100]).distributions_for_instances(iris[:100])
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert len(np.unique(shares[:, 0].round(6))) > 20
    assert (shares[:, 2] == 0).all()


def test_the_temperature_is_recovered():
    random = np.random.default_rng(0)
    gaps = np.column_stack([np.zeros(20_000), random.exponential(0.02, 20_000)])
    classes = (random.random(20_000) < probabilities(gaps, 0.01)[:, 1]).astype(int)
    assert fit_temperature(gaps, classes, np.ones(20_000)) == pytest.approx(0.01, rel=0.05)


def test_the_top_probability_is_the_nearest_class_however_close():
    assert probabilities(np.array([[1e-30, 0], [0, 0]]), 1.0).argmax(axis=1).tolist() == [1, 0]


def test_weights_decide():
    for weights, label in ([5, 1, 1], "a"), ([1, 5, 1], "b"):
        data = Instances.from_arrays([[0], [0], [1]], ["a", "b", "b"], weights=weights)
        assert trained("single", data).predict(data)[0] == label


@every
@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("1,7,a\n2,7,a\n8,7,b\n9,7,b\n", "aabb"),  # a constant column
        ("1,?,a\n2,?,a\n8,?,b\n9,?,b\n", "aabb"),  # an empty one
        ("1,7,a\n1,7,b\n1,7,b\n", "bbb"),  # nothing but constants
        ("1,2,b\n3,4,b\n", "bb"),  # one class
        ("1,1,a\n", "a"),
        ("1,1,a\n9,9,b\n", "ab"),
        ("1,1,a\n1,1,a\n1,1,a\n9,9,b\n", "aaab"),  # a class with one row
        ("-1e308,0,a\n-1e308,0,a\n1e308,1e-320,b\n1e308,1e-320,b\n", "aabb"),
    ],
)
def test_degenerate_data_trains(name, rows, expected):
    data = loaded(
        "@relation r\n@attribute x real\n@attribute y real\n@attribute c {a,b,z}\n@data\n" + rows
    )
    model = clcentroid.create(name).build_classifier(data)
    model.save("m.model")
    assert "".join(clcentroid.load_model("m.model").predict(data)) == expected
    assert "Number of centroids" in str(model)


def test_far_and_missing_values_are_predicted(iris):
    rows = [[np.inf, -1e308, 1, 1], [np.nan] * 4, iris.to_numpy()[:, :4].mean(axis=0)]
    shares = trained("single", iris).distributions_for_instances(np.array(rows))
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    np.testing.assert_allclose(shares[1], shares[2])


@both
def test_progress_bar(name, iris, capsys):
    trained(name, iris)
    assert capsys.readouterr().err == ""
    trained(name, iris, progress=True)
    assert f"{name}:" in capsys.readouterr().err
