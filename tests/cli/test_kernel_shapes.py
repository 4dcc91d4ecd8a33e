"""The main job, from an ARFF file to predictions, in the shapes for a CPU and for a GPU."""

import csv
from pathlib import Path

import pytest
from helpers import PENGUINS, TINY_FLAGS, cells

from clcentroid.opencl.runtime.context import Context

SMALL_SWARMS = ["--base", "stepwise", "--", *TINY_FLAGS]
FLAGS = {
    "stepwise": TINY_FLAGS,
    "sads": SMALL_SWARMS,
    "mads": SMALL_SWARMS,
    "cooperative": ["--effort", "fast", "--epochs", "5"],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FLAGS)
def test_both_shapes_give_the_same_good_predictions(cli, monkeypatch, penguins, name):
    shapes, results, enqueue = set(), [], Context.enqueue

    def noted(context, *arguments):
        shapes.add(context.plan.shape)
        return enqueue(context, *arguments)

    monkeypatch.setattr(Context, "enqueue", noted)
    for shape in ("vector", "group"):
        shapes.clear()
        monkeypatch.setattr("clcentroid.scoring.batch._contexts", {})  # opened in another shape
        monkeypatch.setenv("CLCENTROID_KERNEL_SHAPE", shape)
        assert cli("train", name, "-t", PENGUINS, "-d", shape, *FLAGS[name]).status == 0
        outcome = cli("predict", "-l", shape, "-T", PENGUINS, "--distribution")
        assert (outcome.status, shapes) == (0, {shape})
        results.append((Path(shape).read_bytes(), outcome.out))
    assert results[0] == results[1]

    predicted = [row["predicted"] for row in csv.DictReader(outcome.out.splitlines())]
    actual = [row[penguins.class_index] for row in cells(penguins)]
    assert sum(map(str.__eq__, predicted, actual)) > 0.85 * len(actual)
