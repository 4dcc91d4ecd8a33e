"""Trying a device in a child process, so that a driver that aborts or hangs cannot stop us."""

import hashlib
import json
import os
import subprocess
import sys
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field, replace
from importlib import resources
from pathlib import Path
from typing import Any

from clcentroid.errors import ClcentroidError, describe, quoted
from clcentroid.files import atomic_write, cache_folder
from clcentroid.opencl.runtime.caches import is_intact, publish_builds, staging_folder, writable
from clcentroid.opencl.runtime.context import family_source
from clcentroid.opencl.runtime.discovery import Device
from clcentroid.opencl.runtime.drivers import pocl_advice
from clcentroid.opencl.runtime.families import TRAINING_FAMILIES
from clcentroid.opencl.runtime.plans import plan_for, shapes_for

TIME_LIMIT_VARIABLE = "CLCENTROID_CHECK_SECONDS"
_PASSING_CAUSES = ("was killed", "ran out of memory")  # these say nothing about the next try
_CHILD = [sys.executable, "-P", "-m", "clcentroid.opencl.runtime.trial"]


@dataclass
class CheckResult:
    shape: str = ""  # the first that passed; empty if none did
    failures: dict[str, str] = field(default_factory=dict)  # why the shapes before it did not
    contraction_fuses: bool = False  # so a * b + c can stand in for fma()
    is_exact: bool = True  # otherwise it is right within a tolerance, but rounds in its own way
    builds: list[str] = field(default_factory=list)  # what it left in PoCL's cache
    is_fresh: bool = False  # found by this process, rather than remembered

    @property
    def problem(self) -> str:
        return next(iter(self.failures.values()), "")


_results: dict[tuple[Device, str, tuple[str, ...]], CheckResult] = {}


def check(device: Device, family: str, afresh: bool = False) -> CheckResult:
    """The widest shape in which the device gives the family's known answer."""
    key = device, family, shapes_for(device)
    if afresh or key not in _results:
        record = writable(cache_folder()) / f"device-{_version(*key)}.json"
        _results[key] = (None if afresh else _remembered(record)) or _in_turn(key, record, afresh)
    return _results[key]


def _in_turn(key: tuple[Device, str, tuple[str, ...]], record: Path, afresh: bool) -> CheckResult:
    """Of several processes, only the first checks. A killed one gives up its lock."""
    from filelock import FileLock

    with ExitStack() as undo:
        with suppress(OSError, NotImplementedError):  # some file systems have no locks
            undo.enter_context(FileLock(record.with_suffix(".lock")))
        if afresh or (result := _remembered(record)) is None:
            result = _try_shapes(*key)
            _remember(result, record)
    return result


def _version(device: Device, family: str, shapes: tuple[str, ...]) -> str:
    """A digest of everything that the result depends on."""
    plans = [plan_for(device, shape) for shape in shapes]
    engine = resources.files(f"clcentroid.opencl.{family}").iterdir()
    host = sorted(file.read_bytes() for file in engine if file.is_file())
    # PyOpenCL gives the compiler its own path, so each installation has builds of its own.
    compiling = sys.prefix, os.environ.get("PYOPENCL_BUILD_OPTIONS")
    facts = device.identity, plans, family_source(family), host, compiling
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]


def _remember(result: CheckResult, record: Path) -> None:
    if not any(cause in str(result.failures) for cause in _PASSING_CAUSES):
        with suppress(ClcentroidError), atomic_write(record) as stream:
            stream.write(json.dumps(asdict(result) | {"is_fresh": False}).encode())


def _remembered(record: Path) -> CheckResult | None:
    with suppress(OSError, ValueError, TypeError):
        result = CheckResult(**json.loads(record.read_bytes()))
        if all(map(is_intact, result.builds)):
            return result
    return None


def _try_shapes(device: Device, family: str, shapes: tuple[str, ...]) -> CheckResult:
    result = CheckResult(is_fresh=True)
    for shape in shapes:
        with staging_folder() as staging:
            reply, output = _run_child(device, family, shape, staging)
            if "problem" not in reply:
                result = replace(result, shape=shape, **reply)
                with suppress(OSError):  # then this process compiles for itself
                    result.builds = publish_builds(Path(staging))
                break
        advice = device.is_pocl and pocl_advice(output)
        result.failures[shape] = advice or reply["problem"]
        if advice:  # no other shape would help
            break
        if family not in TRAINING_FAMILIES:  # NumPy is a better second choice, and needs no wait
            break
    return result


def _run_child(device: Device, family: str, shape: str, staging: str) -> tuple[dict[str, Any], str]:
    """The reply of trial.py, and all that it printed."""
    seconds = os.environ.get(TIME_LIMIT_VARIABLE) or ("90" if family in TRAINING_FAMILIES else "20")
    if not (seconds.isdecimal() and 0 < int(seconds) < 10**6):
        raise ClcentroidError(f"{TIME_LIMIT_VARIABLE} must be 1 to 999999, not {quoted(seconds)}")
    request = {"number": device.number, "identity": device.identity, "family": family}
    path = os.pathsep.join(filter(None, sys.path))
    try:
        child = subprocess.Popen(
            [*_CHILD, json.dumps(request | {"shape": shape, "seconds": int(seconds)})],
            env=os.environ | {"PYTHONPATH": path, "POCL_CACHE_DIR": staging},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
    except OSError as error:
        raise ClcentroidError(f"cannot start Python to test {device}: {describe(error)}") from error
    output = _output_unless_stuck(child, staging, int(seconds))
    if output is None:
        return {"problem": f"a small test hung for {seconds} s"}, ""
    if replies := [line for line in output.splitlines() if line.startswith('{"')]:
        return json.loads(replies[-1]), output
    if child.returncode in (-9, -15):  # SIGKILL and SIGTERM come from outside
        return {"problem": "a small test was killed"}, ""
    last_words = output.strip().rpartition("\n")[2] or f"exit status {child.returncode}"
    return {"problem": f"a small test crashed ({last_words})"}, output


def _output_unless_stuck(child: subprocess.Popen[str], staging: str, seconds: int) -> str | None:
    """Each kernel that PoCL compiles starts the clock again, so a slow machine is not a hang."""
    most_folders, waited = 0, 0
    with child:
        try:
            while waited < seconds:
                with suppress(subprocess.TimeoutExpired):
                    return child.communicate(timeout=1)[0]
                folders = len(list(os.walk(staging)))
                waited = 1 if folders > most_folders else waited + 1
                most_folders = max(folders, most_folders)
        finally:
            child.kill()
    return None
