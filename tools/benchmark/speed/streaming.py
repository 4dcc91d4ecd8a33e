"""Training on generated tables that are too large for the memory allowed, and sorted by class."""

import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

import clcentroid
from clcentroid import Instances
from clcentroid.data.io.saving import save_blocks
from clcentroid.memory import size_in_bytes
from tools.benchmark.common import COMMAND, Setup, in_new_process, print_header, print_row

MEMORY = "1G"
CASES = {"parquet": "4G", "csv": "256M", "arff": "256M"}  # the table's size as doubles
ATTRIBUTES, CLASSES, PART_ROWS = 30, 3, 200_000
PART_BYTES = 8 * (ATTRIBUTES + 1) * PART_ROWS


def run(setup: Setup) -> None:
    print(f"With --memory {MEMORY}. The least loss is that of the true probabilities.\n")
    print_header(
        *("Format", "rows", "table, MB", "file, MB", "peak memory, MB", "seconds", "CPU seconds"),
        *("test log loss", f"from {PART_ROWS:,} rows", "least"),
    )
    test, truth = _sample(0, PART_ROWS)
    small = setup.trained("cooperative", _sample(1, PART_ROWS)[0])
    for kind in setup.chosen(CASES):
        size = size_in_bytes(CASES[kind])
        parts = -(-size // PART_BYTES)
        with tempfile.TemporaryDirectory() as folder:
            data, model = Path(folder, f"data.{kind}"), Path(folder, "model")
            in_new_process(_write, data, parts)
            costs = in_new_process(_training_cost, data, model, setup)  # free of our own peak
            stored = sum(path.stat().st_size for path in [data, *data.glob("*")]) / 2**20
            models = clcentroid.load_model(model), small
        answers = [*(one.distributions_for_instances(test) for one in models), truth]
        losses = (-np.log(shares[range(len(test)), test.classes]).mean() for shares in answers)
        sizes = parts * PART_ROWS, parts * PART_BYTES / 2**20, stored
        print_row(kind, *(f"{x:,.0f}" for x in (*sizes, *costs)), *(f"{x:.4f}" for x in losses))


def _sample(seed: int, rows: int) -> tuple[Instances, np.ndarray]:
    """Rows, and the probabilities from which their classes were drawn."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(ATTRIBUTES, rows)).round(4)
    scores = 2 * np.array([
        x[0] * x[1] + np.sin(2 * x[2]) + x[3:12].sum(axis=0) / 3,
        np.abs(x[12]) - 0.8 + x[13] * (x[14] > 0) + x[15:20].sum(axis=0) / 3,
        np.cos(x[0] + x[20]) + x[21] / 2,
    ]).T  # fmt: skip
    shares = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    classes = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    return Instances.from_arrays(x.T, classes), shares


def _sorted_parts(parts: int) -> Iterator[Instances]:
    """The same random rows are made once for each class, and only that class's are kept."""
    for label in range(CLASSES):
        for seed in range(1, parts + 1):
            data = _sample(seed, PART_ROWS)[0]
            yield data[data.classes == label]


def _write(path: Path, parts: int) -> None:
    if path.suffix != ".parquet":
        save_blocks(_sorted_parts(parts), path)
        return
    path.mkdir()
    for number, part in enumerate(_sorted_parts(parts)):
        table = pa.table(list(part.columns), names=part.attribute_names())
        pyarrow.parquet.write_table(table, path / f"{number}.parquet", use_dictionary=False)


def _training_cost(data: Path, model: Path, setup: Setup) -> tuple[float, float, float]:
    """Megabytes, seconds, and seconds on all cores together."""
    command = [*COMMAND, "train", "cooperative", "-t", data, "-d", model, "--memory", MEMORY]
    command += ["--device", setup.device] * bool(setup.device)
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    if status:
        raise SystemExit("training failed")
    return usage.ru_maxrss / 1024, time.perf_counter() - start, usage.ru_utime + usage.ru_stime
