"""`cooperative` on wide sparse tables: against logistic regression, and by the number of values.

Linux only. Each fit has a process of its own, whose peak memory is measured.
"""

import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

import clcentroid
from clcentroid import Instances
from tools.benchmark.common import (
    Setup,
    accuracy,
    in_new_process,
    peak_megabytes,
    print_header,
    print_row,
    restart_peak,
)

SIZE = 50_000  # rows, and attributes
PER_ROW = 50
TEST_ROWS = 20_000
STRENGTHS = 0.1, 0.3, 1  # logistic regression's C, around the best


class Shape(NamedTuple):
    rows: int = SIZE
    per_row: int = PER_ROW
    is_skewed: bool = True  # some attributes are far commoner than others, as words are


class Fit(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak: float  # MB, of the whole process
    added: float  # MB, to a process that has trained on a small table
    accuracy: float


def run(setup: Setup) -> None:
    print(f"{SIZE:,} rows and attributes, with {PER_ROW} values in each row, read from ARFF.")
    print("Logistic regression gets the C that does best on the test rows.\n")
    print_header("Attributes", "seconds", "CPU seconds", "peak MB", "accuracy", "logistic", "lead")
    fits = {}
    for name, shape in ("like words", Shape()), ("equally common", Shape(is_skewed=False)):
        fit = fits[shape] = _measured(shape, setup)
        peer = _logistic_accuracy(shape)
        print_row(name, *fit[:2], round(fit.peak), fit.accuracy, peer, fit.accuracy - peer)

    print("\nThe first table costs so many times what one with a tenth of its values does.\n")
    print_header("A tenth of the", "seconds", "CPU seconds", "peak memory", "added memory")
    smaller = {"rows": Shape(rows=SIZE // 10), "values in a row": Shape(per_row=PER_ROW // 10)}
    for name, shape in smaller.items():
        print_row(name, *np.divide(fits[Shape()], _measured(shape, setup))[:4])


def _measured(shape: Shape, setup: Setup) -> Fit:
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "train.arff"), Path(folder, "test.arff")
        for path, part in zip(paths, _parts(shape), strict=True):
            clcentroid.save(Instances.from_arrays(*part), path)
        fit: Fit = in_new_process(_fit, *paths, setup)
    return fit


def _fit(train: Path, test: Path, setup: Setup) -> Fit:
    """Loading and saving count too."""
    matrix, classes = _parts(Shape(rows=500))[0]
    setup.trained("cooperative", Instances.from_arrays(matrix[:, :2000], classes), effort="fast")
    before, started = restart_peak(), (time.perf_counter(), time.process_time())
    model = setup.trained("cooperative", clcentroid.load(train), effort=setup.effort)
    model.save(train.with_suffix(".model"))
    took, peak = np.subtract((time.perf_counter(), time.process_time()), started), peak_megabytes()
    return Fit(*took.tolist(), peak, peak - before, accuracy(model, clcentroid.load(test)))


def _logistic_accuracy(shape: Shape) -> float:
    from sklearn.linear_model import LogisticRegression

    train, test = _parts(shape)
    peers = (LogisticRegression(C=strength, solver="liblinear") for strength in STRENGTHS)
    return 100 * max(float(peer.fit(*train).score(*test)) for peer in peers)


def _parts(shape: Shape) -> list[tuple[Any, Any]]:
    """Training and test rows. A tenth of the attributes bear on the class, by a logistic model."""
    random = np.random.default_rng(0)
    effects = random.normal(size=SIZE) * (random.random(SIZE) < 0.1)
    shares = 1 / (np.arange(SIZE) + 100.0) if shape.is_skewed else np.ones(SIZE)
    parts = []
    for rows in shape.rows, min(TEST_ROWS, 4 * shape.rows):
        places = random.choice(SIZE, rows * shape.per_row, p=shares / shares.sum())
        ends = np.arange(rows + 1, dtype=np.int32) * shape.per_row
        matrix = csr_array((np.ones(len(places)), places.astype(np.int32), ends), (rows, SIZE))
        matrix.sum_duplicates()
        scores = matrix @ effects - shape.per_row * np.average(effects, weights=shares)
        parts.append((matrix, (3 * scores + random.logistic(size=rows) > 0).astype(int)))
    return parts
