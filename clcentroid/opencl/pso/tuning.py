"""Finding the tiles that suit a device, by timing the choices in plans.py on a few searches."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from clcentroid.errors import ClcentroidError
from clcentroid.opencl.pso.problem import RowSet, Search, SwarmSettings
from clcentroid.opencl.pso.swarm import Swarms
from clcentroid.opencl.runtime.caches import writable
from clcentroid.opencl.runtime.checks import check
from clcentroid.opencl.runtime.context import Context
from clcentroid.opencl.runtime.discovery import Device
from clcentroid.opencl.runtime.plans import CHOICES, Tiles, plan_for, store_tiles, tiles_file

# Searches, rows, attributes, classes and centroids. A GPU gets more of the first or the second.
PROBLEMS = {
    "many classes": (1, 2000, 16, 26, 26),
    "wide": (1, 2000, 40, 11, 11),
    "two classes": (1, 20_000, 10, 2, 6),
    "small": (16, 70, 6, 2, 8),
}
_SETTINGS = SwarmSettings(500, 12, True, 0.7968, 1.4962, 1.4962, -1, 1, 0, 1)
_GPU_SCALE = 16
_ROUNDS = 5
_CLEAR_GAIN = 0.97  # less is noise


def tune(device: Device, report: Callable[[str], object]) -> None:
    """Tries each choice against the best so far, and stores the outcome for later fits."""
    result = check(device, "pso")
    if result.shape not in CHOICES:
        raise ClcentroidError(f"the {result.shape} shape, which {device.name} uses, has no choices")
    plan, file = plan_for(device, result.shape), tiles_file(device, result.shape)
    if writable(file.parent) != file.parent:
        raise ClcentroidError(f"cannot write in {file.parent}; set CLCENTROID_CACHE_DIR")
    scale = _GPU_SCALE if device.kind == "gpu" else 1
    problems = [_problem(*sizes, scale) for sizes in PROBLEMS.values()]
    best = _Trial(Context(device, plan, result.contraction_fuses), problems)
    report(f"Tuning {device} in the {result.shape} shape.")
    report(f"Times, as shares of the best so far, for: {', '.join(PROBLEMS)}")
    for tiles in CHOICES[plan.shape]:
        plan = replace(best.context.plan, **tiles).within(best.context.plan.group)
        if plan == best.context.plan:
            continue
        try:
            trial = _Trial(Context(device, plan, result.contraction_fuses), problems)
            if not np.array_equal(trial.answers, best.answers):
                raise ClcentroidError("it gives another answer")
            times = np.min([(trial.seconds(), best.seconds()) for _ in range(_ROUNDS)], axis=0)
        except ClcentroidError as error:
            report(f"{_described(tiles)}: {error}")
            continue
        shares = times[0] / times[1]
        if is_better := np.log(shares).mean() < np.log(_CLEAR_GAIN):
            best = trial
        figures = " ".join(f"{share:.2f}" for share in shares)
        report(f"{_described(tiles)}: {figures}{', better' if is_better else ''}")
    kept = store_tiles(device, best.context.plan)
    report(f"From now on it uses {_described(kept)}.\nTo undo that, delete {file}")


def _described(tiles: Tiles) -> str:
    return ", ".join(f"{name} {value}" for name, value in tiles.items())


def _problem(
    count: int, rows: int, attributes: int, classes: int, centroids: int, scale: int
) -> tuple[list[RowSet], list[Search]]:
    """Classes that overlap, as in real tables."""
    count, rows = (count * scale, rows) if count > 1 else (count, rows * scale)
    random, labels = np.random.default_rng(0), np.arange(rows) % classes
    means = random.uniform(0.3, 0.7, (count, classes, attributes))
    points = random.normal(means[:, labels], 0.2).astype(np.float32)
    owners = np.sort(np.arange(centroids) % classes)
    start = np.full((centroids, attributes), np.nan, np.float32)
    row_sets = [RowSet(own, labels, np.ones(rows)) for own in points]
    return row_sets, [Search(number, owners, start, number) for number in range(count)]


class _Trial:
    def __init__(self, context: Context, problems: list[tuple[list[RowSet], list[Search]]]) -> None:
        self.context = context
        self._runs = [(Swarms(context, _SETTINGS, rows), searches) for rows, searches in problems]
        results = [found for swarms, searches in self._runs for found in swarms.run(searches)]
        self.answers = np.concatenate([part for found in results for part in found], axis=None)

    def seconds(self) -> list[float]:
        clock = [time.perf_counter()]
        for swarms, searches in self._runs:
            swarms.run(searches)
            clock.append(time.perf_counter())
        return list(np.diff(clock))
