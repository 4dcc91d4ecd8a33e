"""Each kernel's registers, spills and local memory in the GPU shape, for an H100, with no GPU.

Needs tools/fetch-drivers and CUDA's ptxas. Clang is not NVIDIA's OpenCL compiler, so the figures
show a trend and no more.
"""

import os
import platform
import re
import subprocess
import tempfile
from pathlib import Path

from clcentroid.opencl.runtime.context import family_source
from clcentroid.opencl.runtime.families import FAMILIES
from clcentroid.opencl.runtime.plans import PLANS
from tools.benchmark.common import print_header, print_row

USR = Path("build/drivers/usr")


def assembler_report(source: str) -> str:
    clang = [USR / "lib/llvm-15/bin/clang", "-x", "cl", "-cl-std=CL1.2", "-O3", "-w", "-S"]
    clang += ["-target", "nvptx64-unknown-nvidiacl", "-march=sm_80"]
    clang += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", USR / "lib/clc/nvptx64--nvidiacl.bc"]
    clang += [f"-D{name}={value}" for name, value in PLANS["group"].defines.items()]
    libraries = {"LD_LIBRARY_PATH": f"{USR}/lib/{platform.machine()}-linux-gnu"}
    with tempfile.TemporaryDirectory() as folder:
        ptx, cubin = f"{folder}/kernels.ptx", f"{folder}/kernels.cubin"
        subprocess.run(
            [*clang, "-", "-o", ptx],
            input=source,
            text=True,
            env=os.environ | libraries,
            check=True,
        )
        ptxas = ["ptxas", "-v", "-arch=sm_90", ptx, "-o", cubin]
        return subprocess.check_output(ptxas, stderr=subprocess.STDOUT, text=True)


if __name__ == "__main__":
    print_header("Kernel", "registers", "spilled bytes", "local bytes")
    for family in FAMILIES:
        for entry in assembler_report(family_source(family)).split("Compiling entry")[1:]:
            patterns = r"'(\w+)'", r"(\d+) registers", r"(\d+) bytes spill st", r"(\d+) bytes smem"
            print_row(*([*re.findall(pattern, entry), 0][0] for pattern in patterns))
