from itertools import product

import numpy as np
import pytest
from helpers import PENGUINS, TINY, Majority, accuracy

import clcentroid
from clcentroid import Attribute, ClcentroidError, Instances
from clcentroid.models.augmented.sads import find_subsets
from clcentroid.opencl.pso.swarm import Swarms

QUICK = {"base__particles": 100, "base__iterations": 40, "base__overstep": 3}


def nominal_data(rows, attributes, labels=2):
    codes = np.random.default_rng(0).integers(0, labels, (attributes + 1, rows))
    declared = [
        Attribute(f"n{i}", "nominal", list("abcdef"[:labels])) for i in range(attributes + 1)
    ]
    return Instances([Attribute("x"), *declared], [np.arange(rows), *codes])


@pytest.fixture(scope="module")
def crossed():
    return clcentroid.load_example("crossed")


@pytest.mark.parametrize("cross_fit", [0, 3])
def test_mads_beats_sads_and_the_tree_where_a_label_turns_the_boundary(crossed, cross_fit):
    train, test = crossed[:200], crossed[200:]
    mads, sads = (
        clcentroid.create(n, cross_fit=cross_fit, **QUICK).build_classifier(train)
        for n in ("mads", "sads")
    )
    others = max(
        accuracy(sads, test), accuracy(clcentroid.create("j48").build_classifier(train), test)
    )
    assert accuracy(mads, test) > others + 0.03
    assert "stepwise[category=a] = yes: yes" in str(mads)
    assert "stepwise[category=b]:\n\nNearest-centroid model" in str(mads)


@pytest.mark.parametrize("max_conditions", [1, 2, 9])
def test_subsets_are_those_of_the_cartesian_product(max_conditions):
    data = nominal_data(200, 5, labels=3)
    columns = [column.copy() for column in data.columns]
    columns[2], columns[3] = columns[1], columns[3] * 0  # a copy and a constant
    columns[4][::7] = -1
    columns[6][columns[5] == 2] = 0  # subsets of one class
    data = Instances(data.attributes, columns)

    def rows_of(conditions):
        return tuple(
            np.flatnonzero(
                np.all([columns[0] >= 0, *(columns[i] == v for i, v in conditions)], axis=0)
            )
        )

    every = (
        [(i, v) for i, v in enumerate(values, 1) if v is not None]
        for values in product([None, 0, 1, 2], repeat=5)
    )
    expected = {rows_of(conditions) for conditions in every if len(conditions) <= max_conditions}
    expected = {
        rows for rows in expected if len(rows) >= 8 and len(set(data.classes[list(rows)])) > 1
    }
    subsets = find_subsets(data, 8, max_conditions, 10_000)
    assert sorted(tuple(subset.rows) for subset in subsets) == sorted(expected)
    assert all(rows_of(subset.conditions) == tuple(subset.rows) for subset in subsets)


@pytest.mark.parametrize(("attributes", "count"), [(5, "of 243 subsets"), (60, "of at least")])
def test_too_many_subsets_are_refused_with_the_count_and_the_remedies(attributes, count):
    with pytest.raises(ClcentroidError, match=f"{count}.*--min-subset.*--max-conditions"):
        clcentroid.create("mads", max_models=100).build_classifier(nominal_data(3000, attributes))


def test_the_fits_share_launches(monkeypatch):
    sizes, run = [], Swarms.run
    monkeypatch.setattr(
        Swarms, "run", lambda self, s, advance: sizes.append(len(s)) or run(self, s, advance)
    )
    clcentroid.create("mads", base=clcentroid.create("single", **TINY)).build_classifier(
        nominal_data(400, 3)
    )
    assert sizes == [27]


def test_only_tested_base_models_are_saved(penguins):
    model = clcentroid.create("mads", **QUICK).build_classifier(penguins)
    model.save("m.model")
    again = clcentroid.load_model("m.model")
    tested = {line.strip("| ").split(" = ")[0] for line in str(again).split("\n") if "] = " in line}
    assert (
        0 < again.measures()["base_models"] == len(tested) < len(find_subsets(penguins, 30, 9, 99))
    )
    assert (again.predict(penguins) == model.predict(penguins)).all()


def test_without_nominal_attributes_mads_is_sads(iris):
    mads, sads = (
        str(clcentroid.create(n, **QUICK).build_classifier(iris)) for n in ("mads", "sads")
    )
    assert mads.replace("MADS", "SADS") == sads


def test_without_numeric_attributes_it_is_the_plain_tree(penguins):
    data = penguins.select([0, 5, 7])
    assert str(clcentroid.create("mads").build_classifier(data)).endswith(
        str(clcentroid.create("j48").build_classifier(data))
    )


def test_cross_fitting_hides_a_base_that_only_memorises():
    class Memory(Majority):
        def _fit(self, data):
            assert data.attribute_names() == ["x", "n2"]
            self.known = np.zeros(300, int)
            self.known[data.columns[0].astype(int)] = data.classes

        def _distributions(self, data):
            return np.eye(2)[self.known[data.columns[0].astype(int)]]

    fooled, wary = (
        clcentroid.create("sads", base=Memory(), cross_fit=k).build_classifier(nominal_data(300, 2))
        for k in (0, 5)
    )
    assert (fooled.measures()["base_models"], wary.measures()["base_models"]) == (1, 0)


def test_bases_nest_on_the_command_line(cli):
    words = ["-C", "0.1", "-W", "sads", "--", "-M", "3", "-W", "single", "--", "--particles", "9"]
    assert cli("train", "mads", "-t", PENGUINS, "-d", "m.model", *words).status == 0
    model = clcentroid.load_model("m.model")
    assert (model.confidence, model.base.min_instances, model.base.base.particles) == (0.1, 3, 9)
    cli("train", "sads", "-W", "j48", "--", "--particles", "9").refused(
        "j48 has no option --particles"
    )
