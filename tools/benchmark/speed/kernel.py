"""The fitness kernel's rate on random data in the shapes of the paper's large training sets."""

import time
from collections.abc import Callable
from importlib.util import find_spec

import numpy as np

from clcentroid import Instances
from clcentroid.opencl.pso.iterations import Batch, StagedIteration
from clcentroid.opencl.pso.problem import RowSet, Search, SwarmSettings
from clcentroid.opencl.pso.rows import DeviceRows
from clcentroid.opencl.runtime.context import Context
from clcentroid.opencl.runtime.selection import open_device
from tools.benchmark.common import Setup, first_split, print_header, print_row, seconds
from tools.benchmark.speed.fits import torch_peer

SHAPES = {  # rows, attributes, centroids
    "letter": (13_200, 16, 26),
    "shuttle": (28_707, 9, 7),
    "magic": (12_553, 10, 2),
    "skin": (161_737, 3, 2),
}
SETTINGS = SwarmSettings(500, 100, True, 0.7968, 1.4962, 1.4962, -1, 1, 0, 1, shortcuts=False)
ROUNDS = 9
PRODUCT_SIZE = 2048

Rate = Callable[[], float]  # measures operations per second, afresh at each call


def run(setup: Setup) -> None:
    context = open_device(setup.device, "pso")
    torch = torch_peer(context.device)
    product = torch.product_rate if torch else numpy_rate
    print(f"{context.device}; GFLOP/s, as medians of {ROUNDS} alternating rounds.")
    print(f"The product is {'PyTorch on the GPU' if torch else 'NumPy on the CPU'}.\n")
    print_header(
        *("Shape", "rows × attributes × centroids", "kernel", "product", "ratio"),
        *("ratio of work done", "Numba", "lead"),
    )
    for name in setup.chosen(SHAPES):
        rows, attributes, centroids = shape = SHAPES[name]
        points = np.random.default_rng(0).random((rows, attributes), np.float32)
        row_set = RowSet(points, np.arange(rows) % centroids, np.ones(rows))
        operations = 2 * SETTINGS.particles * rows * attributes * centroids
        rates = [_kernel_rate(context, row_set, operations), product]
        rates.append(_numba_rate(row_set, operations) if find_spec("numba") else lambda: np.nan)
        rounds = np.array([[rate() for rate in rates] for _ in range(ROUNDS)]) / 1e9
        ours, by_product, by_numba = (f"{rate:.0f}" for rate in np.median(rounds, axis=0))
        _, ratio, lead = np.median(rounds[:, :1] / rounds, axis=0)
        done = ratio * (centroids - 1) / centroids  # the first centroid takes no products
        print_row(
            *(name, " × ".join(map(str, shape)), ours, by_product),
            *(f"{ratio:.0%}", f"{done:.0%}", by_numba, f"{lead:.1f}"),
        )
    whole_fits(setup, product)


def whole_fits(setup: Setup, product: Rate, rounds: int = 5) -> None:
    print("\nA whole fit of `single`, with its shortcuts:\n")
    print_header("Data", "fit", "product", "ratio", "less the first centroid")
    real = setup.data_sets(["letter", "shuttle"] if setup.folder else [])
    tables = {name: first_split(data)[0] for name, data in real}
    random, labels = np.random.default_rng(0), np.arange(3600) % 11
    points = random.normal(random.random((11, 40))[labels], 0.3)  # the classes overlap
    tables["3,600 × 40, 11 classes"] = Instances.from_arrays(points, labels)
    for name, data in tables.items():
        rates = [_fit_rate(setup, data), product]
        figures = np.array([[rate() for rate in rates] for _ in range(rounds)]) / 1e9
        ratio = np.median(figures[:, 0] / figures[:, 1])
        print_row(
            *(name, *(f"{rate:.0f}" for rate in np.median(figures, axis=0))),
            *(f"{ratio:.0%}", f"{ratio * (1 - 1 / data.num_classes):.0%}"),
        )


def _fit_rate(setup: Setup, data: Instances) -> Rate:
    setup.trained("single", data, iterations=2)
    cells = len(data) * len(data.predictors) * data.num_classes
    operations = 2 * SETTINGS.particles * SETTINGS.iterations * cells
    return lambda: operations / seconds(lambda: setup.trained("single", data))


def numpy_rate() -> float:
    matrix = np.random.default_rng(0).random((PRODUCT_SIZE, PRODUCT_SIZE), np.float32)
    result = matrix @ matrix
    rate = 2 * PRODUCT_SIZE**3 / seconds(lambda: np.matmul(matrix, matrix, out=result))
    time.sleep(0.2)  # BLAS threads spin for a while, and would slow whatever is timed next
    return rate


def _kernel_rate(context: Context, rows: RowSet, operations: int) -> Rate:
    classes = np.unique(rows.classes)
    start = np.full((len(classes), rows.points.shape[1]), np.nan, np.float32)
    device_rows = DeviceRows(context, [rows], shortcuts=False)
    iteration = StagedIteration(
        Batch(context, device_rows, SETTINGS, [Search(0, classes, start, 1)])
    )
    iteration.compute_coefficients()
    launches = max(2 * PRODUCT_SIZE**3 // operations, 2)  # as much work as the product

    def count() -> None:
        for _ in range(launches):
            iteration.count_errors()
        context.queue.finish()

    def rate() -> float:
        count()
        return launches * operations / seconds(count)

    return rate


def _numba_rate(rows: RowSet, operations: int) -> Rate:
    from tools.benchmark.speed.swarm_peers.with_numba import count_errors

    shape = SETTINGS.particles, rows.classes.max() + 1, rows.points.shape[1]
    positions = np.random.default_rng(1).random(shape, np.float32)
    arguments = rows.points.T.copy(), rows.classes.astype(np.int32), positions
    return lambda: operations / seconds(lambda: count_errors(*arguments), repeats=2)
