"""A small problem whose result is known. `checks` runs this module as a child process."""

import json
import sys

import numpy as np
import pyopencl as cl

from clcentroid.device.pso.problem import RowSet, Search, SwarmSettings
from clcentroid.device.pso.swarm import Swarms
from clcentroid.device.runtime.context import Context
from clcentroid.device.runtime.discovery import Device, inventory
from clcentroid.device.runtime.plans import plan_for
from clcentroid.device.runtime.programs import assemble, build
from clcentroid.errors import ClcentroidError, describe

_POINTS = (np.arange(1, 102)[:, None] * [37, 59] % 101 / 101).astype(np.float32)
ROWS = RowSet(
    _POINTS, (_POINTS[:, 1] > _POINTS[:, 0] ** 2).astype(int), np.resize([1.0, 2.0, 3.0], 101)
)
SETTINGS = SwarmSettings(70, 6, True, 0.75, 1.5, 1.25, -1, 1, 0, 1)
SEARCH = Search(0, np.array([0, 1, 1]), np.full((3, 2), np.nan, np.float32), 0x0123456789ABCDEF)

# From the NumPy reference in the tests, which also keep these up to date.
CENTROIDS = [[0.85218, 0.0], [0.0, 1.0], [0.136737, 0.487634]]
ERROR_WEIGHT = 8


def contraction_fuses(device: Device) -> bool:
    """Whether a * b + c may stand in for fma(), which only PoCL makes slow."""
    if not (device.is_pocl and device.kind == "cpu"):
        return False
    near_one = 1 + 2.0**-12
    operands = np.repeat(np.array([near_one, near_one, -(1 + 2.0**-11)], np.float32), 16)
    context = cl.Context([device.handle])
    queue = cl.CommandQueue(context)
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=operands)
    program = build(context, assemble(["common/probe.cl"]), {"CONTRACTION_FUSES": 1})
    cl.Kernel(program, "probe")(queue, (1,), (1,), buffer)
    cl.enqueue_copy(queue, operands, buffer)
    return bool((operands[:21] == 2.0**-24).all())


def verify(context: Context) -> None:
    (found,) = Swarms(context, SETTINGS, [ROWS]).run([SEARCH])
    if found.error_weight != ERROR_WEIGHT or not np.allclose(found.centroids, CENTROIDS, atol=1e-5):
        raise ClcentroidError("it gives a wrong answer to a known problem; try a newer driver")


def main(number: int) -> dict[str, object]:
    try:
        device = inventory().devices[number]
        fuses = contraction_fuses(device)
        verify(Context(device, plan_for(device), fuses))
    except (ClcentroidError, cl.Error) as error:
        return {"problem": describe(error)}
    return {"contraction_fuses": fuses}


if __name__ == "__main__":
    print("\n" + json.dumps(main(int(sys.argv[1]))))  # a driver may have printed before us
