"""Processors on which the bundled PoCL is known to fail, emulated by tools/with-driver."""

import platform
from pathlib import Path

import pytest
from helpers import IRIS, TINY_FLAGS
from other_drivers import with_driver

from clcentroid.opencl.runtime import drivers
from clcentroid.opencl.runtime.families import FAMILIES

pytestmark = [
    pytest.mark.drivers,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="PoCL is bundled on x86-64 only"),
]

WIDE_BUILT_IN = """
import pyopencl as cl
queue = cl.CommandQueue(context := cl.create_some_context(False))
source = "kernel void wide(global float *a) { vstore16(fabs(vload16(1, a)), 0, a); }"
buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 128)
cl.Program(context, source).build().wide(queue, (1,), (1,), buffer).wait()
"""


@pytest.fixture(autouse=True)
def _empty_home(monkeypatch, tmp_path):
    for variable in ("POCL_CACHE_DIR", "XDG_DATA_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))


def test_the_emulated_zen_4_has_the_fault():
    assert "Do not know how to scalarize" in with_driver("zen4", "-c", WIDE_BUILT_IN).stderr


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_runs_vectorised_on_zen_4(family):
    script = f"""
from clcentroid.opencl.runtime.discovery import inventory
from clcentroid.opencl.runtime.trial import trial
(device,) = inventory().devices
print(device.driver, trial(0, device.identity, "vector", "{family}")["is_exact"])
"""
    done = with_driver("zen4", "-c", script)
    assert done.stdout.endswith("True\n"), done.stderr
    assert "znver3" in done.stdout


@pytest.mark.skipif(bool(drivers.installed_pocl()), reason="the driver is installed already")
def test_on_zen_5_the_error_s_command_leads_to_a_model(cli, monkeypatch, tmp_path):
    train = ["-m", "clcentroid", "train", "single", "-t", IRIS, *TINY_FLAGS, "-d", tmp_path / "m"]
    refusal = with_driver("zen5", *train)
    assert refusal.returncode == 2
    assert refusal.stderr.endswith("run: clcentroid devices --install-driver\n")

    monkeypatch.setattr(drivers, "_INSTALL_FOLDERS", [tmp_path / "clcentroid"] * 2)
    assert cli("devices", "--install-driver").status == 0
    done = with_driver("zen5", *train)
    assert "PoCL 7" in done.stderr.splitlines()[0]
    assert "clcentroid devices" not in done.stderr  # no notice of a failure
    assert Path("m").exists()
