"""NVIDIA's containers often have its OpenCL library, but not the .icd file that names it."""

import ctypes
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

LIBRARY = "libnvidia-opencl.so.1"
LOADER_VARIABLES = ("OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH")

# A conda environment's loader reads its own folder, and the others the system's.
_VENDOR_FOLDERS = [Path("/etc/OpenCL/vendors"), Path(sys.prefix, "etc/OpenCL/vendors")]


@contextmanager
def nvidia_made_visible() -> Iterator[None]:
    """Within the block, the loader reads a copy of the list of drivers that names NVIDIA's too.

    It reads that list once, at the first call that needs it. A user's own setting is respected.
    """
    with ExitStack() as undo:
        with suppress(OSError):  # there is no such library, or no room for the copy
            files = [file for folder in _VENDOR_FOLDERS for file in folder.glob("*.icd")]
            if _is_left_out(files):
                ctypes.CDLL(LIBRARY)
                folder = undo.enter_context(tempfile.TemporaryDirectory())
                for file in filter(Path.is_file, files):
                    shutil.copyfile(file, Path(folder, file.name))
                Path(folder, "nvidia.icd").write_text(f"{LIBRARY}\n")
                os.environ["OCL_ICD_VENDORS"] = folder
                undo.callback(os.environ.pop, "OCL_ICD_VENDORS")
        yield


def _is_left_out(files: list[Path]) -> bool:
    if sys.platform != "linux" or any(variable in os.environ for variable in LOADER_VARIABLES):
        return False
    return not any(LIBRARY.encode() in file.read_bytes() for file in filter(Path.is_file, files))
