from dataclasses import replace

import numpy as np
import pytest
import swarm_reference as reference
from kernel_problems import SETTINGS, assert_found, problem

from clcentroid.opencl.pso import tuning
from clcentroid.opencl.pso.swarm import Swarms
from clcentroid.opencl.runtime import plans
from clcentroid.opencl.runtime.checks import check
from clcentroid.opencl.runtime.context import Context
from clcentroid.opencl.runtime.plans import CHOICES, PLANS, plan_for, tiles_file


@pytest.fixture
def shape(device, monkeypatch, tmp_path):
    """The device's own, with an empty folder for its tiles."""
    monkeypatch.setattr(plans, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(plans, "KNOWN_TILES", [])
    return check(device, "pso").shape


def test_tuned_tiles_come_before_those_of_the_kind_and_those_before_the_default(device, shape):
    assert plan_for(device, "group").tile_rows == 8
    plans.KNOWN_TILES += [
        ("vector", "", {"task_particles": 48}),
        ("group", "no such device", {"task_particles": 256}),
        ("group", r", \d+ lanes", {"tile_rows": 4, "task_particles": 32}),
    ]
    plan = plan_for(device, "group")
    assert (plan.tile_rows, plan.task_particles) == (4, 32)
    plans.store_tiles(device, tuned := replace(plan, task_particles=128))
    assert plan_for(device, "group") == tuned
    assert plan_for(replace(device, name="another"), "group") == plan


@pytest.mark.parametrize("text", ["", "[1]", '{"tile_rows": 7}', '{"tile_rows": 4.0}', '{"a": 1}'])
def test_a_damaged_file_of_tiles_is_ignored(device, shape, text):
    before = plan_for(device, "group")
    tiles_file(device, "group").write_text(text)
    assert plan_for(device, "group") == before


@pytest.mark.parametrize(
    ("seconds", "answers", "verdict"),
    [(0.5, 0, "0.50, better"), (0.99, 0, "0.99"), (0.5, 1, "it gives another answer")],
)
def test_the_command_keeps_only_what_is_clearly_faster_and_right(
    cli, device, shape, monkeypatch, seconds, answers, verdict
):
    before = plan_for(device, shape)
    other = 96 if shape == "vector" else 32

    class Trial:
        def __init__(self, context, problems):
            self.context, is_new = context, context.plan != before
            self.answers = np.array([answers * is_new])
            self.seconds = lambda: [seconds if is_new else 1]

    monkeypatch.setattr(tuning, "_Trial", Trial)
    monkeypatch.setitem(CHOICES, shape, [{"task_particles": other}])
    outcome = cli("devices", "--tune")
    assert f"task_particles {other}: {verdict}\n" in outcome.out
    assert str(tiles_file(device, shape)) in outcome.out
    after = replace(before, task_particles=other) if "better" in verdict else before
    assert plan_for(device, shape) == after


@pytest.mark.slow
def test_the_group_shape_is_tuned_on_real_searches(cli, device, shape, monkeypatch):
    monkeypatch.setenv("CLCENTROID_KERNEL_SHAPE", "group")
    monkeypatch.setattr(tuning, "PROBLEMS", {"one": (1, 90, 3, 3, 4), "two": (2, 20, 2, 2, 2)})
    monkeypatch.setitem(CHOICES, "group", [{"task_particles": 256}])
    timed = cli("devices", "--tune").out.splitlines()[2]
    assert float(timed.removeprefix("task_particles 256: ").split()[0]) > 0
    assert tiles_file(device, "group").exists()


@pytest.mark.slow
def test_the_largest_vector_tiles_give_the_reference_s_result(device):
    plan = replace(PLANS["vector"], tile_rows=32, tile_particles=6, task_particles=48)
    context = Context(device, plan, check(device, "pso").contraction_fuses)
    settings = replace(SETTINGS, particles=70)
    for sizes in [(50, 3, 4, 3), (101, 2, 2, 2), (900, 2, 5, 2)]:
        rows, search = problem(*sizes)
        (found,) = Swarms(context, settings, [rows]).run([search])
        assert_found(found, reference.run_swarm(settings, rows, search))
