"""Drivers that OpenCL's loader does not find by itself, and how to get one that works."""

import ctypes
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import platformdirs

from clcentroid.errors import ClcentroidError, describe, log
from clcentroid.opencl.runtime.bindings import cl, environment

LOADER_VARIABLES = ("OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH", "OCL_ICD_FILENAMES")
NVIDIA_LIBRARY = "libnvidia-opencl.so.1"

_SYSTEM = Path("/")
# pip's PyOpenCL reads only the system's list of drivers, and conda's only its environment's.
_PREFIXES = [Path(sys.prefix), Path(sys.base_prefix)]
# The second serves a Python whose own folder cannot be written.
_INSTALL_FOLDERS = [Path(sys.prefix, "clcentroid-pocl"), platformdirs.user_data_path("clcentroid")]
_GET_POCL = "clcentroid devices --install-driver"
_ONLY_APPLE = (
    "pip's PyOpenCL can use only Apple's driver, which trains on the GPU; for the CPU, run "
    "`pip uninstall pyopencl` and `conda install -c conda-forge pyopencl pocl-cpu "
    "ocl_icd_wrapper_apple`"
)


@contextmanager
def extra_drivers() -> Iterator[None]:
    """Within the block, the loader is told of more drivers. It looks once, at the first call that
    needs one. A user's own setting is respected.
    """
    with ExitStack() as undo:
        if not any(name in os.environ for name in LOADER_VARIABLES):
            prefixes = [*_PREFIXES, *installed_pocl()]
            extra = [library for prefix in prefixes for library in _libraries(prefix)]
            with suppress(OSError):  # there is no room for the list
                undo.enter_context(environment(**_loader_settings(extra, undo)))
        yield


def _loader_settings(extra: list[str], undo: ExitStack) -> dict[str, str]:
    if sys.platform == "win32":  # its loader adds these to the drivers in the registry
        for library in extra:
            with suppress(OSError):  # unlike the loader, this finds the DLLs that lie beside it
                ctypes.CDLL(library)
        return {"OCL_ICD_FILENAMES": ";".join(dict.fromkeys(extra))} if extra else {}
    listed = _libraries(_SYSTEM)
    if not any(NVIDIA_LIBRARY in library for library in listed):
        with suppress(OSError):  # NVIDIA's containers often have it, but no file that names it
            extra = [ctypes.CDLL(NVIDIA_LIBRARY)._name, *extra]
    if not extra:
        return {}
    folder = undo.enter_context(tempfile.TemporaryDirectory())
    for number, library in enumerate(dict.fromkeys(listed + extra)):
        Path(folder, f"{number:02}.icd").write_bytes(os.fsencode(f"{library}\n"))
    return {"OCL_ICD_VENDORS": folder}


def _libraries(prefix: Path) -> list[str]:
    """Those that its .icd files name. On Windows, conda and pip put them under Library."""
    libraries = []
    for root, code in (prefix, "lib"), (prefix / "Library", "bin"):
        for file in sorted(root.glob("etc/OpenCL/vendors/*.icd")):
            with suppress(OSError):
                named = os.fsdecode(file.read_bytes()).strip()
                own = root / code / Path(named).name  # as the name may be bare, or a placeholder
                libraries.append(str(own) if own.is_file() else named)
    return libraries


def installed_pocl() -> list[Path]:
    """The prefix that `install_pocl` made, if there is one."""
    return [one / "pocl" for one in _INSTALL_FOLDERS if os.access(one / "pocl.icd", os.F_OK)][:1]


def install_pocl() -> None:
    """Install conda-forge's PoCL, which knows processors that the one on PyPI does not."""
    if _has_only_apple_s_driver():
        raise ClcentroidError(_ONLY_APPLE)
    folder = _INSTALL_FOLDERS[0 if _can_write_in(sys.prefix) else 1]
    # Without the wrapper, a loader on macOS does not see the GPU.
    packages = ["pocl-cpu 7.*", *["ocl_icd_wrapper_apple"] * (sys.platform == "darwin")]
    log.info("installing PoCL from conda-forge into %s (a download of about 130 MB)", folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _install_packages(packages, folder / "pocl")
    except Exception as error:  # rattler's errors have no common base
        raise ClcentroidError(f"cannot install PoCL: {describe(error)}") from error
    (folder / "pocl.icd").touch()  # last, so that a driver that is half installed is never loaded


def _can_write_in(folder: str) -> bool:
    """On Windows, os.access says so of every folder."""
    with suppress(OSError):
        (trial := Path(folder, f"clcentroid-{os.getpid()}")).mkdir()
        trial.rmdir()
        return True
    return False


def _install_packages(packages: list[str], prefix: Path) -> None:
    import asyncio

    import rattler

    async def install(downloads: Path) -> None:
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=downloads),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)

    with tempfile.TemporaryDirectory(dir=prefix.parent, ignore_cleanup_errors=True) as downloads:
        asyncio.run(install(Path(downloads)))


def _has_only_apple_s_driver() -> bool:
    """A PyOpenCL that is linked to Apple's framework has no loader, and so no other driver."""
    return sys.platform == "darwin" and b"OpenCL.framework" in Path(cl._cl.__file__).read_bytes()


def driver_advice() -> str:
    if _has_only_apple_s_driver():
        return _ONLY_APPLE
    for variable in LOADER_VARIABLES:
        if variable in os.environ:
            return f"{variable} is set and may hide drivers: correct or unset it"
    if sys.platform == "win32" and installed_pocl() and ctypes.windll.shell32.IsUserAnAdmin():
        return "Windows hides the downloaded driver from an administrator: use an ordinary prompt"
    return f"install your GPU's OpenCL driver, or one for the CPU ({_GET_POCL})"


def pocl_advice(output: str) -> str:
    """If what PoCL printed shows that it can build no kernel at all, the cause and the remedy."""
    if "unknown target CPU" in output:
        remedy = "" if installed_pocl() else f"; for a newer one, run: {_GET_POCL}"
        return f"this PoCL is older than the processor{remedy}"
    if sys.platform != "linux":
        return ""
    packages = "(Debian, Ubuntu: apt install gcc libc6-dev; Fedora: dnf install gcc)"
    if not shutil.which("ld"):
        return f"PoCL needs the linker 'ld' {packages}"
    if "cannot find -l" in output or "linking of kernel" in output:
        return f"PoCL needs the C library's development files {packages}"
    return ""
