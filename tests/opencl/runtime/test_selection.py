import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import IRIS, TINY_FLAGS, written

from clcentroid import ClcentroidError
from clcentroid.opencl.runtime import checks, discovery, selection
from clcentroid.opencl.runtime.plans import shapes_for

TRAIN = ["train", "single", "-t", IRIS, "-d", "m.model", *TINY_FLAGS]


def choose(wanted=None):
    return selection.choose(wanted, "pso")


@pytest.fixture
def machine(device, monkeypatch):
    """A CPU and two GPUs. Returns the problems of its devices, by name, for the test to set."""
    kinds = {"Plain Processor": "cpu", "First Card": "gpu", "Second Card": "gpu"}
    devices = [
        replace(device, number=n, name=name, kind=kinds[name]) for n, name in enumerate(kinds)
    ]
    problems = {}
    monkeypatch.delenv(selection.DEVICE_VARIABLE, raising=False)
    monkeypatch.setattr(selection, "inventory", lambda: discovery.Inventory(devices, [], 0))

    def check(device, family):
        failures = {"group": problems[device.name]} if device.name in problems else {}
        return checks.CheckResult("" if failures else "group", failures, is_fresh=True)

    monkeypatch.setattr(selection, "check", check)
    return problems


@pytest.mark.parametrize(
    ("wanted", "number"), [(None, 1), ("CPU", 0), ("gpu", 1), (2, 2), ("second", 2)]
)
def test_choosing(machine, wanted, number):
    assert choose(wanted).number == number


def test_the_argument_overrides_the_environment(machine, monkeypatch):
    monkeypatch.setenv("CLCENTROID_DEVICE", "cpu")
    assert (choose().number, choose("auto").number) == (0, 1)


def test_a_broken_gpu_is_passed_over_unless_it_was_asked_for(machine, caplog):
    machine.update({"First Card": "on fire", "Second Card": "asleep"})
    assert choose().kind == "cpu"
    assert "not using First Card: on fire" in caplog.text
    with pytest.raises(
        ClcentroidError, match="no usable OpenCL device: First Card: on fire; Second"
    ):
        choose("gpu")
    with pytest.raises(ClcentroidError, match="no OpenCL device matches '7'; there is 0: Plain"):
        choose(7)


@pytest.mark.slow
def test_pocl_without_a_linker_gives_advice_instead_of_aborting(device, process, tmp_path):
    if not device.is_pocl:
        pytest.skip("only PoCL calls the system's linker")
    bare = {
        "PATH": str(tmp_path),
        "POCL_CACHE_DIR": str(tmp_path / "pocl"),
        "CLCENTROID_DEVICE": str(device.number),
    }
    written("old", "m.model")
    process(*TRAIN, **bare).refused("no usable OpenCL device", "linker", "apt install gcc")
    assert Path("m.model").read_text() == "old"
    assert "vector shape: PoCL needs the linker" in process("devices", **bare).out


@pytest.mark.skipif(sys.platform != "linux", reason="uses the variables of Linux's driver loader")
def test_without_drivers_training_is_refused_but_predicting_works(cli, process):
    assert cli(*TRAIN).status == 0
    none = {"OCL_ICD_VENDORS": "/no/such/driver.icd", "OCL_ICD_FILENAMES": ""}
    process(*TRAIN, **none).refused("no OpenCL device was found", "OCL_ICD_VENDORS")
    written("raise ImportError('not installed')", "pyopencl.py")
    assert process("predict", "-l", "m.model", "-T", IRIS, PYTHONPATH=".").out.count("\n") == 151
    process(*TRAIN, PYTHONPATH=".").refused("training needs pyopencl")


def test_a_forked_process_is_refused_rather_than_left_to_hang(device, monkeypatch):
    monkeypatch.setattr(os, "getpid", lambda: -1)
    with pytest.raises(ClcentroidError, match="forked"):
        selection.open_device(None, "pso")


def test_devices_lists_and_tests(cli, device):
    outcome = cli("devices")
    assert f"{device.number}: {device}" in outcome.out
    assert outcome.out.endswith(f"Training will use device {device.number}.\n")


@pytest.mark.parametrize(
    ("kind", "platform", "shape"),
    [("cpu", "Any", "vector"), ("cpu", "rusticl", "group"), ("other", "Any", "group")],
)
def test_the_shape_follows_the_device(device, monkeypatch, kind, platform, shape):
    monkeypatch.delenv("CLCENTROID_KERNEL_SHAPE", raising=False)
    assert shapes_for(replace(device, kind=kind, platform=platform))[0] == shape


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_real_fork_trains_or_is_refused():
    script = """
import multiprocessing, clcentroid
def fit():
    try:
        clcentroid.create("single", iterations=2).build_classifier(clcentroid.load_example("iris"))
        return "trained"
    except clcentroid.ClcentroidError as error:
        return str(error)
for _ in range(2):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.apply_async(fit).get(120))
    fit()
"""
    before, after = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert before == "trained"
    assert "forked after its first use" in after


@pytest.mark.parametrize(
    ("wanted", "products", "number"),
    [(None, 1e4, 0), (None, 1e10, 1), ("gpu", 1e4, 1), ("second", 1e4, 2), ("cpu", 1e10, 0)],
)
def test_small_work_stays_on_the_cpu_unless_a_device_is_named(
    machine, monkeypatch, wanted, products, number
):
    monkeypatch.setattr(selection, "_opened", lambda device, family: device)
    assert selection.open_device(wanted, "gradient", products).number == number


def test_small_work_stays_on_the_gpu_if_the_cpu_cannot_take_it(machine, monkeypatch):
    monkeypatch.setattr(selection, "_opened", lambda device, family: device)
    machine["Plain Processor"] = "no linker"
    assert selection.open_device(None, "gradient", 1e4).number == 1
    assert selection.for_jobs(None, 4) == ["1", "2"]


@pytest.mark.parametrize(
    ("wanted", "devices"), [(None, "auto 2 0 0"), ("gpu", "1 2"), ("cpu", "0 0 0 0")]
)
def test_jobs_without_a_gpu_of_their_own_use_the_cpu(machine, wanted, devices):
    assert selection.for_jobs(wanted, 4) == devices.split()
