"""What a fit of `cooperative` asks of a GPU. Without one, the GPU's shape runs on the CPU."""

import os
import time
from collections import Counter
from unittest.mock import patch

import numpy as np

from clcentroid.opencl.runtime.context import Context
from clcentroid.opencl.runtime.plans import SHAPE_VARIABLE
from clcentroid.opencl.runtime.selection import choose, open_device
from tools.benchmark.common import Setup, in_new_process, print_header, print_row
from tools.benchmark.speed.growth import Shape, generated

SHAPES = {"small": Shape(5000, 30), "large": Shape(500_000, 54, classes=5)}
UNITS = 132  # of an H100, whose launches a CPU is given


def run(setup: Setup) -> None:
    device = choose(setup.device, "gradient")
    print(f"{device}\n")
    print_header(
        *("Table", "launches", "work-items in the median one", "waits and blocking reads"),
        "the kernels' CPU time over the vector shape's",
    )
    for name in setup.chosen(SHAPES):
        shape, ratio = SHAPES[name], ""
        *counts, seconds = in_new_process(_counted, device.number, shape, "group")
        if device.kind == "cpu":
            ratio = f"{seconds / in_new_process(_counted, device.number, shape, 'vector')[-1]:.1f}"
        print_row(f"{shape.rows:,} × {shape.attributes}", *(f"{n:,.0f}" for n in counts), ratio)


def _counted(device: int, shape: Shape, kernels: str) -> tuple[int, float, int, float]:
    os.environ[SHAPE_VARIABLE] = kernels
    setup, data = Setup(None, [], str(device), 1), generated(shape)
    context, sizes, waits = open_device(device, "gradient"), [], Counter[str]()
    setup.trained("cooperative", generated(Shape(100)), epochs=1)
    if kernels == "group" and context.device.kind == "cpu":
        context.units = UNITS

    def counted(name: str) -> object:
        def call(context: Context, *arguments: object) -> object:
            sizes.append(arguments[1]) if name == "enqueue" else waits.update([name])
            return method(context, *arguments)

        method = getattr(Context, name)
        return call

    names = "enqueue", "finish", "download"
    start = time.process_time() - time.thread_time()
    with (
        patch.multiple(Context, **{name: counted(name) for name in names}),
        patch("clcentroid.threads.thread_count", lambda: 1),  # so that all others are the driver's
    ):
        setup.trained("cooperative", data)
    seconds = time.process_time() - time.thread_time() - start
    return len(sizes), float(np.median(sizes)), waits.total(), seconds
