"""Every kernel, on problems small enough for a simulator. test_drivers.py runs these."""

import os
from dataclasses import replace

import numpy as np
import pyopencl
import pytest
import swarm_reference as reference
from kernel_problems import (
    SETTINGS,
    assert_found,
    device_scores,
    model_and_rows,
    problem,
    small_batch_results,
)

from clcentroid.opencl.pso.swarm import Swarms
from clcentroid.opencl.runtime.context import Context
from clcentroid.opencl.runtime.discovery import inventory
from clcentroid.opencl.runtime.plans import PLANS

SHAPES = {
    "vector": PLANS["vector"],
    "vector-thin": replace(PLANS["vector"], tile_particles=1),
    "group-256": PLANS["group"],
    "group-8": replace(PLANS["group"], tile_rows=4).within(8),
}


@pytest.fixture(autouse=True, scope="module")
def _buffers_outlive_their_use():
    """Oclgrind takes a new buffer for a released one when it tracks uninitialised values."""
    kept, make = [], pyopencl.Buffer

    def make_and_keep(*arguments, **options):
        kept.append(make(*arguments, **options))
        return kept[-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pyopencl, "Buffer", make_and_keep)
        yield


@pytest.fixture(scope="module", params=SHAPES)
def context(request):
    (device,) = inventory().devices
    assert os.environ["EXPECTED_PLATFORM"] in device.platform.lower()
    return Context(device, SHAPES[request.param], contraction_fuses=False)


def assert_swarms_equal_the_reference(context, settings, sizes):
    row_sets, searches = zip(*(problem(*size, n) for n, size in enumerate(sizes)), strict=True)
    results = Swarms(context, settings, row_sets).run(searches)
    for rows, search, found in zip(row_sets, searches, results, strict=True):
        assert_found(found, reference.run_swarm(settings, rows, search))


@pytest.mark.parametrize("ring", [True, False])
def test_swarms_in_a_ragged_batch(context, ring):
    settings = replace(SETTINGS, particles=17, iterations=3, ring=ring)
    assert_swarms_equal_the_reference(context, settings, [(13, 2, 5, 3), (7, 1, 2, 2)])


def test_swarms_that_find_perfect_particles(context):
    rows, search = problem(3, 1, 2, 2)
    rows = rows._replace(points=rows.classes[:, None].astype(np.float32))
    settings = replace(SETTINGS, particles=40, iterations=3)
    (found,) = Swarms(context, settings, [rows]).run([search])
    assert_found(found, reference.run_swarm(settings, rows, search))
    assert found.error_weight == 0


def test_swarms_in_stages(context, monkeypatch):
    eager = replace(context.plan, stage_products=1, whole_search_rows=0)
    monkeypatch.setattr(context, "plan", eager)
    monkeypatch.setattr("clcentroid.opencl.pso.iterations._STAGE_ENDS", [0.5])
    monkeypatch.setattr("clcentroid.opencl.pso.iterations._STAGE_TILES", 1)
    settings = replace(SETTINGS, particles=9, iterations=3)
    assert_swarms_equal_the_reference(context, settings, [(30, 2, 3, 2)])


def test_swarms_beyond_one_slab_of_local_memory(context):
    settings = replace(SETTINGS, particles=3, iterations=1)
    assert_swarms_equal_the_reference(context, settings, [(4, 33, 3, 2)])


def test_gradient_steps_give_the_bits_of_the_usual_driver(context):
    expected = np.load(os.environ["EXPECTED_RESULTS"])
    np.testing.assert_array_equal(small_batch_results(context), expected)


def test_scores_are_numpy_s(context):
    model, data = model_and_rows(rows=19)
    found = device_scores(context, model, data)
    np.testing.assert_allclose(found, model.scores_of(data), rtol=1e-12, atol=1e-11)
