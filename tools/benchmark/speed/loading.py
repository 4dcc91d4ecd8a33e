"""Reading ARFF against pyarrow on the same rows as CSV, and against liac-arff; and wide files."""

import gzip
import tempfile
import time
from functools import partial
from pathlib import Path

import arff
import numpy as np
import pyarrow.csv

import clcentroid
from clcentroid.data.io.saving import save_blocks
from tools.benchmark.common import (
    Setup,
    alternating,
    in_new_process,
    peak_megabytes,
    print_header,
    print_row,
    seconds,
)

ROWS, ATTRIBUTES = 500_000, 20
LIAC_ROWS = 50_000
ROUNDS = 7
CELLS, NARROW, WIDE = 1_000_000, 50, 5000
MOST_WIDE_RATIO = 8  # a cost of rows × columns² makes it 40


def run(setup: Setup) -> None:
    print(f"Medians of {ROUNDS} alternating rounds. liac-arff reads {LIAC_ROWS:,} rows, scaled.\n")
    print_header(
        *("Data", "seconds", "pyarrow's", "ratio", "lead over liac-arff"),
        *("arrays, MB", "peak above the interpreter's", "ratio"),
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.arff")
        for blocks in (1, 10):
            save_blocks(map(_numbers, range(blocks)), path)
            _measure(f"{blocks * ROWS:,} × {ATTRIBUTES}", path, 3 if blocks > 1 else ROUNDS)
        for name in setup.chosen(["adult", "kdd99"]):
            path.write_bytes(gzip.decompress(setup.path(name).read_bytes()))
            _measure(name, path, ROUNDS)
        widths(Path(folder, "table"))


def widths(path: Path) -> None:
    """Fails if the same cells take much longer to read in many columns than in few."""
    print(f"\nCPU seconds for {CELLS:,} cells, the least of 3 rounds.\n")
    print_header("Cells", f"{NARROW} columns", f"{WIDE:,} columns", "ratio")
    random = np.random.default_rng(0)
    numbers = np.char.mod("%.15g", random.normal(size=CELLS))
    kinds = {
        "CSV, numbers": numbers,
        "CSV, a tenth missing": np.where(random.random(CELLS) < 0.1, "NA", numbers),
        "CSV, decimal commas": np.char.replace(numbers, ".", ","),
        "CSV, labels": random.choice(
            ["homozygous_left", "heterozygous", "homozygous_right"], CELLS
        ),
        "ARFF, numbers": numbers,
    }
    slow = []
    for kind, cells in kinds.items():
        narrow, wide = (_cpu_seconds(path, cells.reshape(-1, n), kind) for n in (NARROW, WIDE))
        print_row(kind, narrow, wide, wide / narrow)
        slow += [kind] * (wide > MOST_WIDE_RATIO * narrow)
    if slow:
        raise SystemExit(f"wide files take over {MOST_WIDE_RATIO} times as long: {'; '.join(slow)}")


def _cpu_seconds(path: Path, cells: np.ndarray, kind: str) -> float:
    names = [f"a{number}" for number in range(cells.shape[1])]
    separator = ";" if "commas" in kind else ","
    header = separator.join(names)
    if kind.startswith("ARFF"):
        header = "".join(f"@attribute {name} numeric\n" for name in names) + "@data"
    path.write_text("\n".join([header, *map(separator.join, cells.tolist()), ""]))
    times = []
    for _ in range(3):
        start = time.process_time()
        clcentroid.load(path)
        times.append(time.process_time() - start)
    return min(times)


def _numbers(seed: int) -> clcentroid.Instances:
    values = np.random.default_rng(seed).normal(size=(ROWS, ATTRIBUTES))
    return clcentroid.Instances.from_arrays(values.round(6))


def _measure(name: str, path: Path, rounds: int) -> None:
    header, _, rows = path.read_bytes().partition(b"@data\n")
    as_csv, sample = path.with_suffix(".csv"), rows.split(b"\n", LIAC_ROWS)[:-1]
    as_csv.write_bytes(rows)
    share = len(sample) / rows.count(b"\n")
    liac = seconds(partial(arff.loads, b"\n".join([header + b"@data", *sample]).decode())) / share
    del rows

    peer = partial(
        pyarrow.csv.read_csv,
        as_csv,
        pyarrow.csv.ReadOptions(autogenerate_column_names=True),
        pyarrow.csv.ParseOptions(quote_char="'"),
        pyarrow.csv.ConvertOptions(null_values=["?"], strings_can_be_null=True),
    )
    times = alternating([partial(clcentroid.load, path), peer], rounds + 1)[1:]
    ours, theirs = np.median(times, axis=0)
    arrays, peak = in_new_process(_memory, path)
    print_row(
        *(name, f"{ours:.3f}", f"{theirs:.3f}", np.median(times[:, 0] / times[:, 1])),
        *(f"{liac / ours:.0f}", f"{arrays:.0f}", f"{peak:.0f}", peak / arrays),
    )


def _memory(path: Path) -> tuple[float, float]:
    clcentroid.load_example("penguins")
    before, data = peak_megabytes(), clcentroid.load(path)
    size = sum(column.nbytes for column in (*data.columns, data.weights))
    return size / 2**20, peak_megabytes() - before
