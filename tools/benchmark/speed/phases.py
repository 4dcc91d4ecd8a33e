"""The work and depth of each phase of a large fit, measured on one core, and their projection.

A piece that is shared out takes its work over the cores, or its depth if that is more: the time of
its longest task, or of as many as one thread must take.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from clcentroid import threads
from clcentroid.opencl.runtime.context import Context, Kernel
from clcentroid.opencl.runtime.selection import open_device
from tools.benchmark.common import Setup, print_header, print_row
from tools.benchmark.speed.growth import Shape, generated
from tools.benchmark.speed.large import SHAPE

_TRAINING = "clcentroid.models.cooperative.training."
STARTS = {  # a phase lasts until the next one's function is called
    _TRAINING + "learner.Folds": "encoding",
    _TRAINING + "committee.trained_committee": "committee",
    _TRAINING + "learner.Teacher": "distilling",
    _TRAINING + "learner.trained_on_all": "all rows",
    _TRAINING + "learner.with_totals": "totals",
    _TRAINING + "learner.with_summary": "describing",
    "clcentroid.models.cooperative.cooperative.profile_of": "describing",
}
CORES = 2, 16, 64
# Assumed: the seconds that a launch adds, and the cores that a GPU's kernels are worth.
CPU_LAUNCH, GPU_LAUNCH, GPU_CORES = 50e-6, 20e-6, 100


class Piece(NamedTuple):
    work: float
    depth: float
    is_launch: bool


def projected(serial: float, pieces: list[Piece], cores: int, has_gpu: bool = False) -> float:
    def seconds(work: float, depth: float, is_launch: bool) -> float:
        if is_launch and has_gpu:  # which has three launches for a CPU's two
            return work / GPU_CORES + 1.5 * GPU_LAUNCH
        return max(work / cores, depth) + CPU_LAUNCH * is_launch

    return serial + sum(seconds(*piece) for piece in pieces)


def run(setup: Setup) -> None:
    with threads.limited(1):
        setup = replace(setup, device="cpu")
        setup.trained("cooperative", generated(Shape(60_000, 8)), effort="fast")
        totals, pieces = _recorded(setup)
    totals["**all**"], pieces["**all**"] = (
        sum(totals.values()),
        [*np.concatenate([*filter(None, pieces.values())])],
    )
    print_header(
        *("Phase", "work, s", "serial share", "depth, s"),
        *(f"projected: {cores} cores" for cores in CORES),
        "16 and a GPU",
    )
    for phase, total in totals.items():
        own = [Piece(*piece) for piece in pieces[phase]]
        serial = total - sum(piece.work for piece in own)
        print_row(
            *(phase, total, f"{serial / total:.0%}", serial + sum(piece.depth for piece in own)),
            *(projected(serial, own, cores) for cores in CORES),
            projected(serial, own, 16, True),
        )


def _recorded(setup: Setup) -> tuple[dict[str, float], dict[str, list[Piece]]]:
    """Each phase's CPU seconds, and the pieces of it that more cores would share."""
    data, context, enqueue = generated(SHAPE), open_device("cpu", "gradient"), Context.enqueue
    totals, pieces = defaultdict[str, float](float), defaultdict[str, list[Piece]](list)
    phase, since, is_inside = "taking the rows in", time.process_time(), False

    def begin(name: str) -> None:
        nonlocal phase, since
        totals[phase] += (now := time.process_time()) - since
        phase, since = name, now

    def starting(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *arguments: (begin(name), function(*arguments))[1]

    def in_turn(function: Callable[[Any], Any], items: Iterable[Any], most: int) -> Iterator[Any]:
        nonlocal is_inside
        times, was_inside = [], is_inside
        for item in items:
            start, is_inside = time.process_time(), True
            result = function(item)
            times.append(time.process_time() - start)
            is_inside = was_inside
            yield result
        if times and not was_inside:
            pieces[phase].append(Piece(sum(times), max(*times, sum(times) / most), False))

    def launch(own: Context, kernel: Kernel, items: int, arguments: Any) -> Any:
        start = time.process_time() - time.thread_time()
        (event := enqueue(own, kernel, items, arguments)).wait()
        work = time.process_time() - time.thread_time() - start
        # The gradient kernels have a list of fits, and so many jobs for each; see steps.cl.
        jobs = arguments[10] * arguments[14] if own is context else max(CORES)
        pieces[phase].append(Piece(work, work / jobs, True))
        return event

    with ExitStack() as patches:
        for target, name in STARTS.items():
            module, function = target.rsplit(".", 1)
            original = getattr(__import__(module, fromlist=[function]), function)
            patches.enter_context(patch(target, starting(name, original)))
        patches.enter_context(patch.object(threads, "_in_threads", in_turn))
        patches.enter_context(patch.object(Context, "enqueue", launch))
        spread = replace(context.plan, spreading_products=-1)  # as many cores would have it
        patches.enter_context(patch.object(context, "plan", spread))
        setup.trained("cooperative", data, effort=setup.effort)
    begin("")
    return totals, pieces
