"""The fitness kernel's rate on random data in the shapes of the paper's large training sets."""

import time

import numpy as np

from clcentroid.device.batch import Batch
from clcentroid.device.context import Context
from clcentroid.device.device_rows import DeviceRows
from clcentroid.device.iterations import StagedIteration
from clcentroid.device.problem import RowSet, Search, SwarmSettings
from clcentroid.device.selection import open_device
from tools.benchmark.common import Setup, print_header, print_row, seconds

SHAPES = {  # rows, attributes, centroids
    "letter": (13_200, 16, 26),
    "shuttle": (28_707, 9, 7),
    "magic": (12_553, 10, 2),
    "skin": (161_737, 3, 2),
}
SETTINGS = SwarmSettings(500, 100, True, 0.7968, 1.4962, 1.4962, -1, 1, 0, 1, shortcuts=False)
ROUNDS = 7
PRODUCT_SIZE = 2048


def run(setup: Setup) -> None:
    context = open_device(setup.device)
    print(f"{context.device}; medians of {ROUNDS} alternating rounds\n")
    print_header(
        "Shape", "rows × attributes × centroids", "kernel GFLOP/s", "NumPy GFLOP/s", "ratio"
    )
    for name in setup.chosen(SHAPES):
        shape = SHAPES[name]
        batch = _placed_batch(context, *shape)
        operations = 2 * SETTINGS.particles * int(np.prod(shape))
        rates = np.array(
            [(_kernel_rate(context, batch, operations), product_rate()) for _ in range(ROUNDS)]
        )
        kernel, product = np.median(rates, axis=0) / 1e9
        ratio = np.median(rates[:, 0] / rates[:, 1])
        print_row(
            name, " × ".join(map(str, shape)), f"{kernel:.0f}", f"{product:.0f}", f"{ratio:.0%}"
        )


def product_rate() -> float:
    matrix = np.random.default_rng(0).random((PRODUCT_SIZE, PRODUCT_SIZE), np.float32)
    result = matrix @ matrix
    rate = 2 * PRODUCT_SIZE**3 / seconds(lambda: np.matmul(matrix, matrix, out=result))
    time.sleep(0.2)  # BLAS threads spin for a while, and would slow whatever is timed next
    return rate


def _placed_batch(context: Context, rows: int, attributes: int, centroids: int) -> Batch:
    points = np.random.default_rng(0).random((rows, attributes), np.float32)
    row_set = RowSet(points, np.arange(rows) % centroids, np.ones(rows))
    search = Search(
        0, np.arange(centroids), np.full((centroids, attributes), np.nan, np.float32), 1
    )
    batch = Batch(context, DeviceRows(context, [row_set], shortcuts=False), SETTINGS, [search])
    iteration = StagedIteration(batch)
    iteration.make_terms()
    return iteration


def _kernel_rate(context: Context, batch: Batch, operations: int) -> float:
    launches = max(2 * PRODUCT_SIZE**3 // operations, 1)  # as much work as the product

    def count() -> None:
        for _ in range(launches):
            batch.count_errors()
        context.queue.finish()

    count()
    return launches * operations / seconds(count)
