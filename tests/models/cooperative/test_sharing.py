"""Many small models share the gradient engine's launches, and equal those trained one by one."""

import numpy as np
import pytest
from helpers import DIABETES, PENGUINS, file_bytes

import clcentroid
from clcentroid.errors import NoRoomOnDeviceError
from clcentroid.models.cooperative.training import sharing
from clcentroid.opencl.gradient import merging


@pytest.fixture
def shared_calls(monkeypatch):
    """How many learners each joint training served."""
    sizes, real = [], merging.train_together

    def counted(context, calls):
        sizes.append(len(calls))
        return real(context, calls)

    monkeypatch.setattr(merging, "train_together", counted)
    return sizes


@pytest.mark.parametrize(
    ("path", "options"),
    [
        (PENGUINS, {"epochs": 4, "max_centroids": 12, "swarm_iterations": 0}),
        (PENGUINS, {"epochs": 0, "swarm_iterations": 2, "effort": "fast"}),
        (DIABETES, {"epochs": 12, "effort": "fast"}),
    ],
    ids=["labels", "swarms", "numbers"],
)
def test_many_at_once_equal_each_alone(path, options, shared_calls):
    data, base = clcentroid.load(path), clcentroid.create("cooperative", **options)
    row_sets = [slice(None), slice(None, None, 9), [0, 1], [0, 200, 300], slice(100, 250)]
    together = base.build_many(data, row_sets, range(5))
    assert max(shared_calls) >= 4
    for seed, (rows, model) in enumerate(zip(row_sets, together, strict=True)):
        alone = base.make_copy(seed=seed).build_classifier(data[rows])
        assert file_bytes(model) == file_bytes(alone)


@pytest.mark.parametrize(
    ("name", "options"),
    [("mads", {"max_conditions": 1}), pytest.param("psbml", {"epochs": 1}, marks=pytest.mark.slow)],
)
def test_composites_share_launches(penguins, shared_calls, name, options):
    base = clcentroid.create("cooperative", effort="fast", epochs=2)
    clcentroid.create(name, base=base, **options).build_classifier(penguins)
    assert max(shared_calls) >= 4


def test_models_with_a_time_limit_do_not_wait_for_each_other(iris, shared_calls):
    base = clcentroid.create("cooperative", effort="fast", epochs=2, time_limit=60)
    assert len(base.build_many(iris, [slice(None)] * 2, [1, 2])) == 2
    assert shared_calls == []


def test_models_that_do_not_fit_the_device_together_take_turns(iris, monkeypatch):
    def refuse(*_):
        raise NoRoomOnDeviceError("no room")

    monkeypatch.setattr(merging, "train_together", refuse)
    base = clcentroid.create("cooperative", effort="fast", epochs=2)
    _, second = base.build_many(iris, [slice(None)] * 2, [5, 1])
    assert file_bytes(second) == file_bytes(base.build_classifier(iris))


def test_a_group_is_bounded_in_models_and_cells():
    def sizes(*shapes):
        tables = (clcentroid.Instances.from_arrays(np.zeros(shape)) for shape in shapes)
        return [len(group) for group in sharing.groups(enumerate(tables))]

    assert sizes(*[(5, 1)] * 33) == [32, 1]
    assert sizes((5, 1), (300_000, 1), (5, 1), (5, 1)) == [1, 1, 2]
    assert sizes(*[(1000, 100)] * 3) == [2, 1]
