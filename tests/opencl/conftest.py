from dataclasses import replace

import pytest

from clcentroid.opencl.runtime.checks import check
from clcentroid.opencl.runtime.context import Context
from clcentroid.opencl.runtime.plans import PLANS
from clcentroid.opencl.runtime.selection import choose

SHAPES = {
    "vector": PLANS["vector"],
    "vector-staged": replace(PLANS["vector"], whole_search_rows=0),
    "group-256": PLANS["group"],
    "group-8": replace(PLANS["group"], group=8, tile_rows=4, task_particles=16),
    "group-1": replace(PLANS["group"], group=1),
}


@pytest.fixture(scope="session")
def device():
    """The one that training would use; CLCENTROID_DEVICE picks another."""
    return choose(None, "pso")


@pytest.fixture(scope="session", params=SHAPES)
def context(request, device):
    plan = SHAPES[request.param].within(device.handle.max_work_group_size)
    # One shape always uses fma(), so that both forms of the multiply-add are tested.
    fuses = check(device, "pso").contraction_fuses and request.param != "group-8"
    return Context(device, plan, fuses)
