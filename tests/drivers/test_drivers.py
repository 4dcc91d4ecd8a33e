"""The kernels on other OpenCL implementations, from tools/fetch-drivers."""

from pathlib import Path

import numpy as np
import pytest
from kernel_problems import small_batch_results
from other_drivers import with_driver

from clcentroid.opencl.runtime.selection import open_device

pytestmark = pytest.mark.drivers

RACE = """
import pyopencl as cl
queue = cl.CommandQueue(context := cl.create_some_context(False))
program = cl.Program(context, "kernel void race(global int *a) { *a = get_global_id(0); }").build()
program.race(queue, (4,), None, cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)).wait()
"""


# Oclgrind takes a minute over the gradient steps in groups of 256.
# rusticl emulates fma(), and takes minutes to compile kernels that unroll many of them.
@pytest.mark.parametrize(
    ("driver", "chosen"),
    [
        ("oclgrind", "not thin and not (gradient and 256)"),
        ("rusticl", "swarms and (thin or group)"),
    ],
)
def test_the_kernels_pass(driver, chosen):
    np.save("results.npy", small_batch_results(open_device(None, "gradient")))
    done = with_driver(
        *(driver, "-m", "pytest", "-q", "--durations=8", "-k", chosen),
        Path(__file__).with_name("small_kernel_tests.py"),
        EXPECTED_PLATFORM=driver,
        EXPECTED_RESULTS=str(Path("results.npy").resolve()),
    )
    print(done.stdout)
    assert done.returncode == 0, done.stderr


def test_a_race_on_oclgrind_is_a_failure():
    done = with_driver("oclgrind", "-c", RACE)
    assert done.returncode == 1
    assert "data race" in done.stderr
