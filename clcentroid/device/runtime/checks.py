"""Trying a device in a child process, so that a driver that aborts cannot take us with it."""

import contextlib
import hashlib
import json
import os
import shutil
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from clcentroid.device.runtime.discovery import Device, linker_advice
from clcentroid.device.runtime.plans import Plan
from clcentroid.device.runtime.programs import kernel_files
from clcentroid.errors import ClcentroidError, describe
from clcentroid.files import atomic_write, cache_folder

_TIME_LIMIT_SECONDS = 180


@dataclass(frozen=True)
class Verdict:
    problem: str = ""  # empty when the device is usable
    contraction_fuses: bool = False


_verdicts: dict[tuple[Device, Plan], Verdict] = {}


def check(device: Device, plan: Plan, afresh: bool = False) -> Verdict:
    if afresh or (device, plan) not in _verdicts:
        _verdicts[device, plan] = _recall_or_check(device, _record_path(device, plan), afresh)
    return _verdicts[device, plan]


def _recall_or_check(device: Device, record: Path, afresh: bool) -> Verdict:
    """Only a pass is kept on disk, so a device that was mended is noticed at once."""
    if not afresh:
        with contextlib.suppress(OSError, ValueError, TypeError):
            return Verdict(**json.loads(record.read_bytes()))
    verdict = _check_in_child(device)
    with contextlib.suppress(OSError, ClcentroidError):  # without a cache we just check again
        if verdict.problem:
            record.unlink()
        else:
            record.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(record) as stream:
                stream.write(json.dumps(asdict(verdict)).encode())
    return verdict


def _record_path(device: Device, plan: Plan) -> Path:
    linker = device.is_pocl and bool(shutil.which("ld"))
    facts = device.name, device.driver, linker, plan, sorted(kernel_files().items())
    return cache_folder() / f"device-{hashlib.sha256(repr(facts).encode()).hexdigest()[:24]}.json"


def _check_in_child(device: Device) -> Verdict:
    try:
        child = subprocess.run(
            [
                sys.executable,
                "-P",
                "-m",
                "clcentroid.device.runtime.known_answer",
                str(device.number),
            ],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIME_LIMIT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return Verdict(f"it did not finish a small test in {_TIME_LIMIT_SECONDS} s")
    except OSError as error:
        return Verdict(f"cannot start Python to test it: {describe(error)}")
    try:
        verdict = Verdict(**json.loads(child.stdout.splitlines()[-1]))
    except (IndexError, ValueError, TypeError):
        last_words = child.stderr.strip().rpartition("\n")[2] or f"exit status {child.returncode}"
        verdict = Verdict(f"a small test crashed ({last_words})")
    if verdict.problem and device.is_pocl:
        return Verdict(_pocl_advice(verdict.problem + child.stderr) or verdict.problem)
    return verdict


def _pocl_advice(output: str) -> str:
    if "unknown target CPU" in output:
        return "this PoCL is older than the processor (conda install -c conda-forge pocl)"
    if not shutil.which("ld") or "link" in output.lower():
        return linker_advice()
    return ""
