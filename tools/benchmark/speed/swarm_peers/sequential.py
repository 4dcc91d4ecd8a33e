"""Builds sequential.c with `cc -O2`, and calls it."""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from clcentroid.arrays import Floats, Ints
from tools.benchmark.speed.swarm_peers import INERTIA, PULL


def fit(points: Floats, classes: Ints, particles: int, iterations: int) -> Floats:
    points, classes = np.ascontiguousarray(points, np.float32), classes.astype(np.intc)
    winner = np.empty((classes.max() + 1, points.shape[1]), np.float32)
    _library().fit(
        *(points.ctypes, classes.ctypes, *points.shape, len(winner), particles, iterations),
        *(ctypes.c_float(INERTIA), ctypes.c_float(PULL), winner.ctypes),
    )
    return winner


@cache
def _library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_suffix(".c"), f"{folder}/sequential.so"
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", built], check=True)
        return ctypes.CDLL(built)
