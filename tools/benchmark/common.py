"""What the suites share: data, splits, timing and tables."""

import multiprocessing
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import clcentroid
from clcentroid import Classifier, Instances
from clcentroid.data.table.splits import stratified_split

COMMAND = [sys.executable, "-m", "clcentroid"]


@dataclass(frozen=True)
class Setup:
    folder: Path | None
    only: list[str]
    device: str | None
    jobs: int
    pictures: Path = Path("build")
    effort: str = "normal"
    baseline: Path | None = None

    def path(self, name: str) -> Path:
        if self.folder is None:
            raise SystemExit("this suite needs --data DIR")
        return self.folder / f"{name}.arff.gz"

    def chosen(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not self.only or name in self.only]

    def data_sets(self, names: Iterable[str]) -> Iterator[tuple[str, Instances]]:
        return ((name, clcentroid.load(self.path(name))) for name in self.chosen(names))

    def trained(self, name: str, data: Instances, **options: Any) -> Classifier:
        return clcentroid.create(name, device=self.device, **options).build_classifier(data)


def splits(
    data: Instances, count: int, test_share: float = 0.34
) -> Iterator[tuple[int, Instances, Instances]]:
    """Stratified splits with seeds from 1, as (seed, training rows, test rows)."""
    for seed in range(1, count + 1):
        train, test = stratified_split(data.classes, test_share, seed)
        yield seed, data[train], data[test]


def first_split(data: Instances, test_share: float = 0.34) -> tuple[Instances, Instances]:
    return next(splits(data, 1, test_share))[1:]


def accuracy(model: Classifier, test: Instances) -> float:
    return 100 * float((model.classify_instances(test) == test.classes).mean())


def with_interval(samples: Sequence[np.ndarray]) -> str:
    """The mean over data sets of the means over their runs, ± half its 95% interval (Welch's)."""
    from scipy.stats import t

    runs = np.array([len(sample) for sample in samples])
    variances = np.array([sample.var(ddof=1) for sample in samples]) / runs
    freedom = variances.sum() ** 2 / (variances**2 / (runs - 1)).sum() if variances.any() else 1
    half = t.ppf(0.975, freedom) * variances.sum() ** 0.5 / len(samples)
    return f"{np.mean([sample.mean() for sample in samples]):.2f} ± {half:.2f}"


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least of some wall-clock times, as disturbances only ever add."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def alternating(works: list[Callable[[], object]], rounds: int) -> np.ndarray:
    """Seconds, as rounds × works. They take turns, so that a drifting machine slows all alike."""
    return np.array([[seconds(work) for work in works] for _ in range(rounds)])


def training_cost(classifier: str, data: Path) -> tuple[float, float]:
    """The seconds and the megabytes that the command `train` takes, whatever its exit status."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*COMMAND, "train", classifier, "-t", data, "-d", f"{folder}/model"]
        start = time.perf_counter()
        _, _, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
        return time.perf_counter() - start, usage.ru_maxrss / 1024


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def peak_megabytes() -> float:
    """Of this process so far, on Linux. Unlike getrusage, it leaves out the parent's."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def restart_peak() -> float:
    """Makes `peak_megabytes` forget the past, and returns the megabytes that are held now."""
    Path("/proc/self/clear_refs").write_text("5")
    return peak_megabytes()


def print_header(*titles: str) -> None:
    print_row(*titles)
    print("|---" + "|--:" * (len(titles) - 1) + "|")


def print_row(*cells: object) -> None:
    texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)
