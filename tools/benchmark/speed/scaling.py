"""How a `single` fit grows with random data of two classes: the paper's figure 5.1, and beyond."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from clcentroid import Instances
from tools.benchmark.common import (
    Setup,
    in_new_process,
    peak_megabytes,
    print_header,
    print_row,
    restart_peak,
    seconds,
)
from tools.benchmark.speed.fits import peer_timer
from tools.benchmark.speed.swarm_peers import sequential

EXPERIMENTS = {
    "rows": [(int(rows), 10) for rows in np.linspace(1000, 100_000, 8).round(-3)],
    "attributes": [(1000, int(width)) for width in np.linspace(10, 1000, 8).round(-1)],
}
LARGE_ROWS = [20_000, 200_000, 2_000_000]


def run(setup: Setup) -> None:
    model = setup.trained("single", _random_table(1000, 10))
    figure = Figure((9, 6), layout="constrained")
    print("Seconds. Sequential C is timed for 1 of 100 iterations, and scaled.")
    for panels, (what, shapes) in zip(figure.subplots(2, 2).T, EXPERIMENTS.items(), strict=True):
        print()
        print_header(what.capitalize(), "single", "sequential C", "lead")
        sizes, times = [shape[what == "attributes"] for shape in shapes], []
        for size, shape in zip(sizes, shapes, strict=True):
            data = _random_table(*shape)
            ours = seconds(partial(model.build_classifier, data))
            times.append((ours, peer_timer(sequential.fit, 1, data)()))
            print_row(f"{size:,}", *times[-1], f"{times[-1][1] / ours:.0f}")
        titles = "single", "sequential C, scaled from one iteration"
        for axes, title, line in zip(panels, titles, np.transpose(times), strict=True):
            axes.plot(sizes, line, "o-")
            axes.set(title=title, xlabel=what, ylabel="seconds", xlim=0, ylim=0)
    setup.pictures.mkdir(parents=True, exist_ok=True)
    figure.savefig(picture := setup.pictures / "scaling.png")
    print(f"\nPlotted in {picture}\n")
    _ten_times_the_rows(setup)


def _ten_times_the_rows(setup: Setup) -> None:
    print_header("Rows", "seconds", "growth", "MB, with the table", "growth")
    before = np.full(2, np.nan)
    for rows in LARGE_ROWS:
        now = np.array(in_new_process(_cost, rows, setup))
        growth = ["" if np.isnan(factor) else f"{factor:.1f}" for factor in now / before]
        print_row(f"{rows:,}", now[0], growth[0], f"{now[1]:.0f}", growth[1])
        before = now


def _cost(rows: int, setup: Setup) -> tuple[float, float]:
    """The seconds of a fit, and the most memory that it adds to a warm process. Linux only."""
    model = setup.trained("single", _random_table(2000, 10))
    before = restart_peak()
    took = seconds(partial(model.build_classifier, _random_table(rows, 10)))
    return took, peak_megabytes() - before


def _random_table(rows: int, attributes: int) -> Instances:
    random = np.random.default_rng(0)
    return Instances.from_arrays(random.random((rows, attributes)), random.integers(2, size=rows))
