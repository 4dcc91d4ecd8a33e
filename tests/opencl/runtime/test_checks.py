"""A bad driver or cache never ends the job."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from helpers import IRIS, TINY, TINY_FLAGS, file_bytes, written

import clcentroid
from clcentroid import ClcentroidError
from clcentroid.opencl.runtime import checks, context, discovery, selection
from clcentroid.opencl.runtime.bindings import cl
from clcentroid.opencl.runtime.caches import pocl_cache
from clcentroid.opencl.runtime.context import family_source
from clcentroid.opencl.runtime.families import FAMILIES, TRAINING_FAMILIES, WrongAnswerError, expect
from clcentroid.opencl.runtime.plans import plan_for
from tools import profiling

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and locks")

TRAIN = ["train", "single", "-t", IRIS, *TINY_FLAGS, "--quiet", "-d"]
CAUSES = {
    "abort": "a small test crashed (LLVM ERROR: out of cheese)",
    "hang": "a small test hung for 2 s",
    "wrong": "it gives a wrong answer to a known problem",
}


class Machine:
    """Two processors, whose checks run stand_in.py."""

    def __init__(self, device, patch):
        self.patch = patch
        self.devices = [replace(device, number=0, kind="cpu")]
        self.devices.append(replace(device, number=1, kind="cpu", name="Spare"))
        for module in (selection, discovery):
            patch.setattr(module, "inventory", lambda: discovery.Inventory(self.devices, [], 0))
        patch.setattr(checks, "_CHILD", [sys.executable, Path(__file__).with_name("stand_in.py")])
        patch.setenv("CLCENTROID_CACHE_DIR", "cache")
        patch.setenv("WARM_POCL_CACHE", str(pocl_cache()))
        patch.delenv("CLCENTROID_DEVICE", raising=False)
        patch.delenv("CLCENTROID_KERNEL_SHAPE", raising=False)

    def restart(self, faults):
        """As a new process finds it."""
        self.patch.setenv("FAULTS", json.dumps(faults))
        self.patch.setenv("CLCENTROID_CHECK_SECONDS", "2" if "hang" in faults.values() else "")
        self.patch.setattr(checks, "_results", {})
        self.patch.setattr(selection, "_warn_once", cache(selection._warn_once.__wrapped__))
        written("", "trials")

    @property
    def trials(self):
        return Path("trials").read_text().splitlines()


@pytest.fixture
def machine(device, monkeypatch):
    return Machine(device, monkeypatch)


def everywhere(fault):
    return {f"0:{shape}": fault for shape in ("vector", "group", "small-group")}


@pytest.mark.parametrize("fault", CAUSES)
def test_a_fault_leads_to_a_narrower_shape_and_is_paid_for_once(machine, caplog, fault):
    for trials in (["0:vector pso", "0:group pso"], []):
        machine.restart({"0:vector": fault})
        caplog.clear()
        assert [selection.choose(None, "pso").number for _ in range(2)] == [0, 0]
        assert checks.check(machine.devices[0], "pso").shape == "group"
        assert machine.trials == trials
        (notice,) = caplog.messages
        assert notice.startswith("using the slower group shape")
        assert CAUSES[fault] in notice
        assert "\n" not in notice


def test_the_next_device_follows_unless_one_was_named(machine, caplog):
    machine.restart(everywhere("abort"))
    assert selection.choose(None, "gradient").number == 1
    assert machine.trials == [f"{trial} gradient" for trial in [*everywhere(""), "1:vector"]]
    (notice,) = caplog.messages
    assert notice.startswith(f"not using {machine.devices[0].name}: {CAUSES['abort']}")
    with pytest.raises(ClcentroidError, match=r"no usable OpenCL device: .* out of cheese"):
        selection.choose(0, "gradient")
    assert selection.choose_equals() == machine.devices[1:]


def test_scoring_waits_for_one_shape_of_each_device(machine):
    machine.restart({"0:vector": "hang", "1:vector": "abort"})
    machine.patch.setattr(discovery.Device, "has_doubles", True)
    with pytest.raises(ClcentroidError, match=r"hung for 2 s; Spare: .* out of cheese"):
        selection.open_for_scoring(None)
    assert machine.trials == ["0:vector scoring", "1:vector scoring"]


def test_a_remembered_failure_is_tried_again_before_a_job_is_refused(machine):
    machine.restart(everywhere("abort"))
    assert selection.choose(None, "pso").number == 1
    machine.restart({})
    assert (selection.choose(None, "pso").number, machine.trials) == (1, [])
    assert (selection.choose(0, "pso").number, machine.trials) == (0, ["0:vector pso"])


def test_a_check_that_was_killed_is_not_held_against_the_shape(machine):
    for faults, shape in [({"0:vector": "killed"}, "group"), ({}, "vector")]:
        machine.restart(faults)
        assert checks.check(machine.devices[0], "pso").shape == shape


def test_a_new_driver_or_kernel_is_checked_anew(machine, monkeypatch):
    def is_checked(device):
        machine.restart({})
        return checks.check(device, "pso").is_fresh

    first = machine.devices[0]
    assert [is_checked(first), is_checked(first)] == [True, False]
    assert is_checked(replace(first, driver="newer"))
    monkeypatch.setattr(checks, "family_source", lambda family: "// newer")
    assert is_checked(first)


def test_devices_says_what_passed_and_why_the_rest_did_not(machine, cli):
    machine.restart(everywhere("abort") | {"1:vector": "abort"})
    first, second = cli("devices").out.split("1: Spare")
    assert "passed" not in first
    assert f"scoring kernels: failed in the vector shape: {CAUSES['abort']}" in first
    for family in TRAINING_FAMILIES:
        assert f"{family} kernels: failed in the small-group shape: {CAUSES['abort']}" in first
        assert f"{family} kernels: passed in the group shape" in second
    assert second.endswith("Training will use device 1.\n")


def test_the_narrower_shape_trains_the_same_model(request, iris):
    usual = file_bytes(clcentroid.create("single", **TINY).build_classifier(iris))
    request.getfixturevalue("machine").restart({"0:vector": "abort", "real": ""})
    assert file_bytes(clcentroid.create("single", **TINY).build_classifier(iris)) == usual
    assert selection.open_device(None, "pso").plan.shape == "group"


@pytest.mark.parametrize("family", FAMILIES)
def test_the_known_answer_launches_every_kernel(family):
    opened = selection.open_device(None, family)
    with profiling.timing(opened) as seconds:
        import_module(f"clcentroid.opencl.{family}.known_answer").verify(opened)
    assert seconds.keys() == profiling.needs(opened, family).keys()


def verified(device, monkeypatch, family, line, replacement):
    """The known answer, from a driver that compiles a line of the kernels as something else."""
    if not (device.is_pocl and checks.check(device, family).contraction_fuses):
        pytest.skip("needs PoCL's compiler, on a processor that can fuse")
    source = family_source(family)
    assert line in source
    monkeypatch.setattr(context, "family_source", lambda _: source.replace(line, replacement))
    faulty = context.Context(device, plan_for(device, "vector"), contraction_fuses=True)
    return import_module(f"clcentroid.opencl.{family}.known_answer").verify(faulty)


@pytest.mark.parametrize(
    ("family", "line", "fault"),
    [
        *((family, "FP_CONTRACT ON", "FP_CONTRACT OFF") for family in FAMILIES),
        ("gradient", "#pragma OPENCL FP_CONTRACT OFF", "#pragma clang fp contract(fast)"),
    ],
)
def test_a_driver_that_fuses_less_or_more_is_inexact(device, monkeypatch, family, line, fault):
    assert verified(device, monkeypatch, family, line, fault) is False


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_a_driver_whose_products_are_a_thousandth_off_is_wrong(device, monkeypatch, family):
    with pytest.raises(WrongAnswerError):
        verified(device, monkeypatch, family, "(a) * (b) + sum", "(a) * (b) * 1.001f + sum")


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("fault", [1e-3, np.nan, np.inf])
def test_one_wrong_number_is_a_wrong_answer(monkeypatch, family, fault):
    known_answer = import_module(f"clcentroid.opencl.{family}.known_answer")

    def spoiled(family, results, tolerance):
        first, *rest = results
        first.flat[-1] += fault
        return expect(family, [first, *rest], tolerance)

    opened = selection.open_device(None, family)
    known_answer.verify(opened)
    monkeypatch.setattr(known_answer, "expect", spoiled)
    with pytest.raises(WrongAnswerError):
        known_answer.verify(opened)


def test_a_device_that_rounds_differently_is_used_with_a_notice(machine, caplog, cli):
    for trials in (["0:vector pso"], []):
        machine.restart({"0:vector": "inexact"})
        caplog.clear()
        assert (selection.choose(None, "pso").number, machine.trials) == (0, trials)
        (notice,) = caplog.messages
        assert "its models may differ in the last digits" in notice
    assert selection.choose_equals() == machine.devices[:1]
    first, second = cli("devices").out.split("1: Spare")
    assert first.count("passed in the vector shape; its results may differ") == len(FAMILIES)
    assert "differ" not in second


def test_the_check_itself_finds_that_a_device_rounds_differently(machine):
    machine.restart({"0:vector": "inexact", "real": ""})
    result = checks.check(machine.devices[0], "pso")
    assert (result.shape, result.is_exact, result.failures) == ("vector", False, {})


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("MEM_OBJECT_ALLOCATION_FAILURE", "ran out of memory; use fewer rows"),
        ("OUT_OF_RESOURCES", "ran out of memory; use fewer rows"),
        ("OUT_OF_HOST_MEMORY", "ran out of memory; use fewer rows"),
        ("INVALID_VALUE", "failed: .*INVALID_VALUE"),
    ],
)
def test_a_driver_s_error_becomes_advice(code, message):
    record = cl._cl._ErrorRecord(msg="", code=getattr(cl.status_code, code), routine="launch")
    with pytest.raises(ClcentroidError, match=message), selection.open_device(None, "pso").in_use():
        raise cl.RuntimeError(record)


@pytest.fixture
def home(device, monkeypatch, tmp_path):
    """An empty home folder, which all caches go to."""
    if not device.is_pocl:
        pytest.skip("is about PoCL's cache")
    for name in ("XDG_CACHE_HOME", "POCL_CACHE_DIR", "CLCENTROID_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def builds(home):
    return {file: file.stat().st_mtime_ns for file in home.rglob("*.so")}


@pytest.mark.slow
def test_a_killed_compile_a_crowd_and_a_spoiled_cache_all_end_in_a_model(home, process):
    command = [sys.executable, "-m", "clcentroid", *map(str, TRAIN), "killed"]
    with subprocess.Popen(command, start_new_session=True) as first:
        while first.poll() is None and not any("program.bc" in f for *_, f in os.walk(home)):
            time.sleep(0.02)
        os.killpg(first.pid, signal.SIGKILL)

    with ThreadPoolExecutor() as pool:
        assert set(pool.map(lambda name: process(*TRAIN, name)[::2], "abc")) == {(0, "")}
    before = builds(home)
    assert process(*TRAIN, "d")[::2] == (0, "")
    assert builds(home) == before

    # The builds alone, so that the record of the pass is still there.
    for file in [*before, *home.rglob("program.bc")]:
        file.write_bytes(file.read_bytes()[:100])
    assert process(*TRAIN, "e")[::2] == (0, "")
    assert len({Path(name).read_bytes() for name in "abcde"}) == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["stepwise", "cooperative"])
def test_the_check_compiles_all_that_training_needs_and_no_more(home, process, name):
    assert process("train", name, "-t", IRIS, "-d", "m").status == 0
    (checksums,) = home.rglob("clcentroid-checksums.json")
    checked = {checksums.parent / file for file in json.loads(checksums.read_text())}
    assert set(builds(home)) == {file for file in checked if file.suffix == ".so"}


@pytest.mark.slow
def test_a_home_that_cannot_be_written(home, process):
    home.touch()  # not even root can make a folder under a file
    assert process(*TRAIN, "m")[::2] == (0, "")
