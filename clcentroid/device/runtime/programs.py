"""Turning the .cl files into built programs."""

import re
import warnings
from collections.abc import Mapping

from clcentroid.device.runtime.families import FAMILIES
from clcentroid.device.runtime.opencl import cl, is_out_of_memory
from clcentroid.errors import ClcentroidError
from clcentroid.files import bundled_folder

_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)


def family_source(family: str) -> str:
    """One source text. Drivers differ on include paths, and their caches miss included files."""
    root, seen = bundled_folder("kernels"), set()

    def expand(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        return _INCLUDE.sub(lambda include: expand(include[1]), (root / name).read_text("utf-8"))

    return "\n".join(map(expand, FAMILIES[family]))


def build(context: cl.Context, source: str, defines: Mapping[str, int]) -> cl.Program:
    options = [
        "-cl-std=CL1.2",
        "-w",
        *(f"-D{name}={int(value)}" for name, value in defines.items()),
    ]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", cl.CompilerWarning)  # some drivers log their successes
            program = cl.Program(context, source)
            program.build(options)
            return program
    except cl.Error as error:
        if is_out_of_memory(error):
            raise
        lines = str(error).splitlines()
        cause = next((line for line in lines if "error" in line), lines[0])
        raise ClcentroidError(f"the OpenCL compiler failed: {cause.strip()}") from error
