"""Finding the OpenCL devices of this machine."""

import os
import shutil
import sys
from dataclasses import dataclass
from functools import cache

from clcentroid.device.runtime.nvidia import LOADER_VARIABLES, nvidia_made_visible
from clcentroid.errors import ClcentroidError, describe

try:
    import pyopencl as cl
except (ImportError, OSError) as _error:
    raise ClcentroidError(f"training needs pyopencl: {describe(_error)}") from _error


@dataclass(frozen=True)
class Device:
    number: int
    kind: str  # gpu, cpu or other
    name: str
    platform: str
    driver: str  # enough to tell one installed driver from another
    handle: cl.Device

    def __str__(self) -> str:
        return f"{self.name} ({self.kind}, {self.platform})"

    @property
    def is_pocl(self) -> bool:
        return self.platform.startswith("Portable Computing Language")


@dataclass(frozen=True)
class Inventory:
    devices: list[Device]
    problems: list[str]  # about drivers that offer no device
    process: int


def inventory() -> Inventory:
    found = _discover()
    if found.process != os.getpid():
        raise ClcentroidError(
            "OpenCL cannot be used in a process forked after its first use; "
            "start workers with the 'spawn' method"
        )
    return found


def linker_advice() -> str:
    """PoCL links each kernel with the system's tools, and aborts the process if it cannot."""
    cause = (
        "PoCL needs the C library's development files"
        if shutil.which("ld")
        else "PoCL needs the linker 'ld'"
    )
    return f"{cause} (Debian, Ubuntu: apt install gcc libc6-dev; Fedora: dnf install gcc)"


def driver_advice() -> str:
    for variable in LOADER_VARIABLES:
        if variable in os.environ:
            return f"{variable} is set and may hide drivers: correct or unset it"
    remedy = "conda install -c conda-forge pocl"
    if sys.platform == "win32":
        remedy = "Intel's CPU runtime for OpenCL"
    return f"install your GPU's OpenCL driver, or one for the CPU ({remedy})"


@cache
def _discover() -> Inventory:
    devices: list[Device] = []
    problems: list[str] = []
    try:
        with nvidia_made_visible():
            platforms = cl.get_platforms()
    except cl.Error:
        platforms = []
    for platform in platforms:
        title = f"{platform.name.strip()}, {' '.join(platform.version.split()[:4])}"
        try:
            handles = platform.get_devices()
        except cl.Error:
            handles = []
        if not handles:
            hint = (
                "; its cache folder (POCL_CACHE_DIR) must be writable"
                if "pocl" in title.lower()
                else ""
            )
            problems.append(f"{title} offers no device{hint}")
        for handle in handles:
            driver = f"{platform.version} {handle.version} {handle.driver_version}"
            devices.append(
                Device(len(devices), _kind(handle), handle.name.strip(), title, driver, handle)
            )
    return Inventory(devices, problems, os.getpid())


def _kind(handle: cl.Device) -> str:
    if handle.type & cl.device_type.GPU:
        return "gpu"
    return "cpu" if handle.type & cl.device_type.CPU else "other"
