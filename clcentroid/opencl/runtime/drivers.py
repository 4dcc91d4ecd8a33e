"""Drivers that OpenCL's loader does not find by itself, and how to get one that works."""

import ctypes
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import platformdirs

from clcentroid.errors import ClcentroidError, describe, log
from clcentroid.opencl.runtime.bindings import environment

LOADER_VARIABLES = ("OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH")
NVIDIA_LIBRARY = "libnvidia-opencl.so.1"

# A conda environment's loader reads its own folder, and the others the system's.
_VENDOR_FOLDERS = [Path("/etc/OpenCL/vendors"), Path(sys.prefix, "etc/OpenCL/vendors")]
# The second serves a Python whose own folder cannot be written.
_INSTALL_FOLDERS = [Path(sys.prefix, "clcentroid-pocl"), platformdirs.user_data_path("clcentroid")]
_CAN_INSTALL = (sys.platform, platform.machine()) == ("linux", "x86_64")
_GET_POCL = (
    "clcentroid devices --install-driver" if _CAN_INSTALL else "conda install -c conda-forge pocl"
)


@contextmanager
def extra_drivers() -> Iterator[None]:
    """Within the block, the loader reads a copy of its list of drivers, with the unlisted added.

    It reads that list once, at the first call that needs it. A user's own setting is respected.
    """
    with ExitStack() as undo:
        if sys.platform == "linux" and not any(name in os.environ for name in LOADER_VARIABLES):
            with suppress(OSError):  # there is no room for the copy
                files = [file for folder in _VENDOR_FOLDERS for file in folder.glob("*.icd")]
                listed = [file.read_bytes() for file in files if file.is_file()]
                if extra := [*_unlisted_nvidia(listed), *installed_pocl()]:
                    folder = undo.enter_context(tempfile.TemporaryDirectory())
                    for number, library in enumerate(dict.fromkeys(listed + extra)):
                        Path(folder, f"{number:02}.icd").write_bytes(library)
                    undo.enter_context(environment(OCL_ICD_VENDORS=folder))
        yield


def _unlisted_nvidia(listed: list[bytes]) -> list[bytes]:
    """NVIDIA's containers often have its OpenCL library, but not the .icd file that names it."""
    if not any(NVIDIA_LIBRARY.encode() in library for library in listed):
        with suppress(OSError):
            ctypes.CDLL(NVIDIA_LIBRARY)
            return [f"{NVIDIA_LIBRARY}\n".encode()]
    return []


def installed_pocl() -> list[bytes]:
    """The library that `install_pocl` installed, if there is one."""
    for folder in _INSTALL_FOLDERS:
        with suppress(OSError):
            return [(folder / "pocl.icd").read_bytes()]
    return []


def install_pocl() -> None:
    """Install conda-forge's PoCL, which knows processors that the one on PyPI does not."""
    if not _CAN_INSTALL:
        raise ClcentroidError(f"a driver can be installed on Linux x86-64 only; {driver_advice()}")
    folder = _INSTALL_FOLDERS[0 if os.access(sys.prefix, os.W_OK) else 1]
    log.info("installing PoCL from conda-forge into %s (a download of about 130 MB)", folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _install_package("pocl-cpu 7.*", folder / "pocl")
        # Last, so that a driver that is half installed is never loaded.
        shutil.copyfile(folder / "pocl/etc/OpenCL/vendors/pocl.icd", folder / "pocl.icd")
    except Exception as error:  # rattler's errors have no common base
        raise ClcentroidError(f"cannot install PoCL: {describe(error)}") from error


def _install_package(package: str, prefix: Path) -> None:
    import asyncio

    import rattler

    async def install(downloads: Path) -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [package],
            gateway=rattler.Gateway(cache_dir=downloads),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)

    with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
        asyncio.run(install(Path(downloads)))


def driver_advice() -> str:
    for variable in LOADER_VARIABLES:
        if variable in os.environ:
            return f"{variable} is set and may hide drivers: correct or unset it"
    remedy = "Intel's CPU runtime for OpenCL" if sys.platform == "win32" else _GET_POCL
    return f"install your GPU's OpenCL driver, or one for the CPU ({remedy})"


def pocl_advice(output: str) -> str:
    """If what PoCL printed shows that it can build no kernel at all, the cause and the remedy."""
    if "unknown target CPU" in output:
        remedy = "" if installed_pocl() else f"; for a newer one, run: {_GET_POCL}"
        return f"this PoCL is older than the processor{remedy}"
    packages = "(Debian, Ubuntu: apt install gcc libc6-dev; Fedora: dnf install gcc)"
    if not shutil.which("ld"):
        return f"PoCL needs the linker 'ld' {packages}"
    if "cannot find -l" in output or "linking of kernel" in output:
        return f"PoCL needs the C library's development files {packages}"
    return ""
