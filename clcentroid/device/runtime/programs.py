"""Turning the .cl files into built programs."""

import re
import warnings
from collections.abc import Iterable, Mapping
from importlib import resources

import pyopencl as cl

from clcentroid.errors import ClcentroidError

FAMILIES = {
    "swarm": ["pso/move.cl", "pso/terms.cl", "pso/bests.cl", "pso/contenders.cl"],
    "cooperative": [
        "gradient/product.cl",
        "gradient/nearest.cl",
        "gradient/descent.cl",
        "gradient/local_swarms.cl",
    ],
}
_ONLY_IN = {
    ("swarm", "vector"): ["pso/fitness_vector.cl", "pso/whole_iteration.cl"],
    ("swarm", "group"): ["pso/fitness_group.cl"],
}
_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)


def kernel_files() -> dict[str, str]:
    root = resources.files("clcentroid.kernels")
    return {
        f"{folder.name}/{file.name}": file.read_text("utf-8")
        for folder in root.iterdir()
        if folder.is_dir()
        for file in folder.iterdir()
        if file.name.endswith(".cl")
    }


def family_source(family: str, shape: str) -> str:
    return assemble(FAMILIES[family] + _ONLY_IN.get((family, shape), []))


def assemble(names: Iterable[str]) -> str:
    """One source text. Drivers differ on include paths, and their caches miss included files."""
    unused = kernel_files()

    def expand(name: str) -> str:
        return _INCLUDE.sub(lambda include: expand(include[1]), unused.pop(name, ""))

    return "\n".join(map(expand, names))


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
        lines = str(error).splitlines()
        cause = next((line for line in lines if "error" in line), lines[0])
        raise ClcentroidError(f"the OpenCL compiler failed: {cause.strip()}") from error
