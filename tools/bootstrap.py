"""Installs the checkout into .venv, for `demo` and `test`. It needs only the standard library."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
_OPEN_DEVICE = "from clcentroid.opencl.runtime.selection import choose; choose('auto', 'gradient')"


def run(*command: object) -> None:
    """In the checkout. A failure ends this program, with the command's status."""
    if status := subprocess.call(list(map(str, command)), cwd=ROOT):
        sys.exit(status)


def install(extras: str = "") -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - any Python may be given this script
        sys.exit(f"clcentroid needs Python 3.11 or later, and this is {sys.version.split()[0]}")
    if sys.platform == "linux":
        _install_system_packages()
    if not shutil.which("pip", path=PYTHON.parent):
        run(sys.executable, "-m", "venv", ".venv")
    run(PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".{extras}")
    if subprocess.call([PYTHON, "-c", _OPEN_DEVICE], stderr=subprocess.DEVNULL):
        print("No OpenCL driver here can train, so another one is needed", file=sys.stderr)
        run(PYTHON, "-m", "clcentroid", "devices", "--install-driver")


def _install_system_packages() -> None:
    """PoCL links each kernel with the system's tools, and Debian ships venv apart from Python."""
    if shutil.which("gcc") and Path("/usr/include/stdio.h").exists() and find_spec("ensurepip"):
        return
    packages = ["gcc", "libc6-dev", "python3-venv"]
    if not shutil.which("apt-get"):
        sys.exit(f"Install your system's equivalents of these first: {' '.join(packages)}")
    print("Installing", *packages, file=sys.stderr)
    apt = ["sudo", "apt-get"] if os.geteuid() else ["apt-get"]
    run(*apt, "update", "-qq")
    run(*apt, "install", "-y", "-qq", *packages)
