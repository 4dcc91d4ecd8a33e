import sys

import numpy as np
import pytest
from helpers import PENGUINS, TINY, Majority, accuracy, cells, file_bytes, loaded

import clcentroid
from clcentroid import ClcentroidError, Instances
from clcentroid.core.parallel.jobs import task_runner
from clcentroid.core.parallel.runner import Task
from clcentroid.models.psbml.psbml import Grid, neighbours
from clcentroid.opencl.pso.swarm import Swarms
from tools.benchmark.papers.radius import Radius, circle, radii


def boosted(data, **options):
    return clcentroid.create("psbml", **options).build_classifier(data)


@pytest.fixture(scope="module")
def slanted():
    """Correlated attributes, which mislead naive Bayes except near the boundary."""
    random = np.random.default_rng(0)
    points = random.normal(size=(6000, 2))
    copies = points[:, :1] + random.normal(0, 0.1, (6000, 4))
    return Instances.from_arrays(np.hstack([points, copies]), points.sum(axis=1) > 0)


@pytest.mark.parametrize(("name", "expected"), [
    ("L5", [7, 11, 13, 17]),
    ("L9", [2, 7, 10, 11, 13, 14, 17, 22]),
    ("C9", [6, 7, 8, 11, 13, 16, 17, 18]),
    ("C13", [2, 6, 7, 8, 10, 11, 13, 14, 16, 17, 18, 22]),
])  # fmt: skip
def test_neighbourhoods(name, expected):
    assert neighbours(5, name)[12] == expected
    assert all(len(nodes) == len(expected) for nodes in neighbours(5, name))
    assert set(neighbours(2, name)[0]) <= {1, 2, 3}


def test_a_slot_weighs_by_its_least_confident_neighbour():
    grid = Grid(np.arange(90), np.arange(90) % 2, 3, "L5", seed=1)
    assert all(np.bincount(rows % 2).tolist() == [5, 5] for rows in grid.node_rows())
    said = np.random.default_rng(0).random((9, 90))
    judged = grid.rows_to_judge()
    weights = grid.hardness(judged, [said[node, rows] for node, rows in enumerate(judged)])
    least = said[[1, 2, 3, 6]][:, grid.node_rows()[0]].min(axis=0)
    np.testing.assert_allclose(weights[:10], 1 - (least - least.min()) / np.ptp(least))
    assert (grid.hardness(judged, [np.ones(len(rows)) for rows in judged]) == 1).all()


def test_slots_are_refilled_from_the_neighbourhood_by_weight():
    grid = Grid(np.arange(9000), np.zeros(9000, int), 3, "L5", seed=1)
    before = grid.node_rows()
    grid.select(1.0 * (grid.slots % 2), 0.2, np.random.default_rng(0))
    incoming = grid.node_rows()[0][grid.node_rows()[0] != before[0]]
    assert 160 < len(incoming) < 240
    assert (incoming % 2 == 1).all()
    assert {node for node in range(9) if np.isin(incoming, before[node]).any()} == {0, 1, 2, 3, 6}


@pytest.mark.slow
def test_it_lifts_naive_bayes_with_few_rows(slanted):
    train, test = slanted[:4000], slanted[4000:]
    model, alone = boosted(train), clcentroid.create("naive-bayes").build_classifier(train)
    assert accuracy(model, test) > accuracy(alone, test) + 0.05
    epoch = model.history[model.measures()["epoch"]]
    assert epoch.distinct_rows == len(model.hard_rows) < 1000
    assert epoch.validation_error < model.history[0].validation_error
    assert str(model).endswith(str(alone.build_classifier(train[model.hard_rows])))


@pytest.mark.slow
def test_survivors_gather_at_the_circle():
    clcentroid.register("radius", Radius)
    data = circle(4000)
    gaps = np.abs(radii(data) - 0.4)
    hard = boosted(data, base="radius", keep=0.03).hard_rows
    assert len(hard) == 120
    assert gaps[hard].mean() < gaps.mean() / 8


def test_when_hard_rows_do_not_help_all_rows_are_used_and_it_stops_early(penguins):
    model = boosted(penguins, base=Majority(), patience=3)
    assert model.measures()["epoch"] == 0
    assert model._model.counts.sum() == 344
    assert len(model.history) < 10
    assert len(model.hard_rows) < 300


@pytest.mark.slow
def test_the_number_of_jobs_changes_nothing(slanted):
    assert file_bytes(boosted(slanted, epochs=3, jobs=2)) == file_bytes(boosted(slanted, epochs=3))


@pytest.mark.slow
def test_workers_share_the_data_and_their_death_is_reported(slanted):
    with task_runner(2) as runner:
        is_mapped = Task(lambda data: isinstance(data.columns[0], np.memmap), slanted)
        assert runner.results([is_mapped] * 2) == [True, True]
        with pytest.raises(ClcentroidError, match="worker process died"):
            runner.results([Task(lambda data: sys.modules["os"]._exit(1), None)])


def test_centroid_bases_share_launches_across_nodes(slanted, monkeypatch):
    sizes, run = [], Swarms.run
    monkeypatch.setattr(
        Swarms, "run", lambda self, s, advance: sizes.append(len(s)) or run(self, s, advance)
    )
    boosted(slanted, base=clcentroid.create("single", **TINY), epochs=2)
    assert sizes[:3] == [26, 26, 1]


@pytest.mark.parametrize("base", ["j48", "svm", "cooperative"])
def test_other_bases(base, penguins):
    penguins = penguins[np.random.default_rng(0).permutation(344)]
    options = {"base__epochs": 2} if base == "cooperative" else {}
    assert (
        accuracy(boosted(penguins[::2], base=base, grid=2, epochs=2, **options), penguins[1::2])
        > 0.9
    )


@pytest.mark.parametrize(
    ("rows", "notice"), [(120, "shrinks to 3 × 3"), (30, "naive-bayes is trained alone")]
)
def test_few_rows_shrink_the_grid(slanted, caplog, rows, notice):
    boosted(slanted[:rows], epochs=1)
    assert notice in caplog.text


@pytest.mark.parametrize("options", [{"patience": 0}, {"keep": 0.002}])
def test_a_rare_class_is_never_lost(options):
    random = np.random.default_rng(0)
    points = np.vstack([random.normal(size=(2000, 2)), [[50, 50], [51, 50], [-90, 0]]])
    data = Instances.from_arrays(points, [*(points[:2000, 0] > 0) * 1, 2, 2, 3])
    assert set(data.classes[boosted(data, replacement=0.9, epochs=20, **options).hard_rows]) == {
        0,
        1,
        2,
        3,
    }


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_failing_base_is_named_with_its_cause(slanted, jobs):
    class Fussy(Majority):
        def _fit(self, data):
            if len(data) < 1000:
                raise ZeroDivisionError("too few rows")
            super()._fit(data)

    clcentroid.register("fussy", Fussy)
    with pytest.raises(
        ClcentroidError,
        match=r"base fussy failed on node 1 in epoch 1: ZeroDivisionError: too few",
    ):
        boosted(slanted, base="fussy", jobs=jobs)


def test_reduce_keeps_the_original_header_and_rows(cli):
    lines = "".join(
        f"r{i},{i % 97},{'?' if i < 50 else 'ab'[i % 97 > 40]},{{2}}\n" for i in range(600)
    )
    data = loaded(
        "@relation r\n@attribute id string\n@attribute x real\n@attribute c {z,b,a}\n@data\n"
        + lines
    )
    flags = "--keep", "0.1", "--epochs", "3", "--grid", "2", "-W", "j48"
    outcome = cli("reduce", "-t", "data.arff", "--output", "hard.arff", *flags)
    assert outcome.err.endswith("kept 60 of 600 rows\n")
    hard = clcentroid.load("hard.arff")
    assert hard.attributes == data.attributes
    assert cells(hard) == cells(
        data[boosted(data, keep=0.1, epochs=3, grid=2, base="j48").hard_rows]
    )
    assert (hard.weights == 2).all()
    assert (hard.classes >= 0).all()


def test_reduce_to_standard_output(cli, penguins):
    hard = loaded(cli("reduce", "-t", PENGUINS, "--epochs", "3").out)
    assert cells(hard) == cells(penguins[boosted(penguins, epochs=3).hard_rows])
    cli("reduce", "-t", PENGUINS, "--jobs", "0").refused("jobs must be 1 or more")
