"""What needs no Weka. tests/weka compares whole trees with it."""

import inspect
import sys

import numpy as np
import pytest
from helpers import IRIS, loaded

import clcentroid
from clcentroid import ClcentroidError, Instances
from clcentroid.models.tree import splits
from clcentroid.models.tree.tree import estimated_errors


def tree(data, **options):
    return clcentroid.create("j48", **options).build_classifier(data)


def test_missing_values_are_shared_and_empty_leaves_ask_their_parent():
    header = "@relation r\n@attribute n {p,q,r}\n@attribute c {a,b}\n@data\n"
    model = tree(loaded(header + "p,a\n" * 6 + "q,b\n" * 2 + "?,b\n"))
    assert "n = p: a (6.75/0.75)\nn = q: b (2.25)\nn = r: a (0.0)\n" in str(model)
    shares = model.distributions_for_instances(loaded(header + "p,?\n?,?\nr,?\n"))
    np.testing.assert_allclose(shares[:, 0], [6 / 6.75, 6 / 9, 6 / 9])


def test_thresholds_keep_double_precision():
    data = Instances.from_arrays(1e9 + np.arange(8)[:, None] / 8, list("aaaabbbb"))
    assert "x1 <= 1000000000.375: a (4.0)" in str(tree(data))


def test_huge_weights(iris):
    heavy = Instances(iris.attributes, iris.columns, weights=np.full(150, 1e12))
    assert (tree(heavy).classify_instances(iris) == iris.classes).mean() > 0.97


def test_the_error_estimate_matches_its_definition():
    assert estimated_errors(np.array([[6.0, 0]]), 0.25)[0] == pytest.approx(
        6 * (1 - 0.25 ** (1 / 6))
    )


def test_a_near_tie_goes_to_the_first_unless_beaten_by_more_than_the_tolerance():
    scores = np.array([0.5, 0.5 + 6e-7, 0.5 + 12e-7, 0.5 + 18e-7, 0.0, 0.2, 0.2])
    found, best = splits._first_best(scores, np.array([0, 0, 0, 0, 1, 2, 2]))
    assert (found.tolist(), best.tolist()) == ([0, 2], [2, 5])


def test_scoring_attributes_in_parts_changes_nothing(penguins, monkeypatch):
    whole = str(tree(penguins))
    monkeypatch.setattr(splits, "_TABLE_CELLS", 1)
    assert str(tree(penguins)) == whole


@pytest.mark.slow
def test_a_tree_deeper_than_the_recursion_limit():
    rows = np.arange(5000)
    data = Instances.from_arrays(rows[:, None], rows // 25 % 2)
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack(0)) + 120)
    try:
        model = tree(data, mdl_correction=False)
        model.save("deep.model")
        again = clcentroid.load_model("deep.model")
        assert (again.classify_instances(data) == data.classes).all()
        assert "|   " * 180 in str(again)
        assert again.graph.count("->") == model.measures()["nodes"] - 1
    finally:
        sys.setrecursionlimit(limit)


def test_a_saved_tree_with_a_cycle_is_refused(iris):
    model = tree(iris)
    model._tree.child_counts[:2] = 0, 2
    model.save("m.model")
    with pytest.raises(ClcentroidError, match="do not form a tree"):
        clcentroid.load_model("m.model")


@pytest.mark.parametrize(
    "flags", ["-R", "-N 3", "-L", "-Q 2", "-doNotMakeSplitPointActualValue", "-U -S", "-U -C 0.1"]
)
def test_other_flags_are_refused_by_name(cli, flags):
    cli("evaluate", "j48", "-t", IRIS, *flags.split()).refused(flags.split()[0])
