"""How much of a warm `stepwise` fit on small data passes outside kernels."""

from functools import partial

import numpy as np

import clcentroid
from clcentroid.opencl.runtime.selection import open_device
from tools.benchmark.common import Setup, first_split, print_header, print_row, seconds
from tools.profiling import timing

SETS = ["iris", "breast-cancer", "banknote", "spectf", "wdbc"]
ROUNDS = 5


def run(setup: Setup) -> None:
    context = open_device(setup.device, "pso")
    print(f"{context.device}; medians of {ROUNDS} seeds, by the driver's clock for kernels\n")
    print_header("Data", "rows", "ms", "outside kernels")
    for name, data in setup.data_sets(SETS):
        train, _ = first_split(data)
        setup.trained("stepwise", train)
        rounds = []
        for seed in range(ROUNDS):
            model = clcentroid.create("stepwise", device=setup.device, seed=seed)
            with timing(context) as kernel_seconds:
                took = seconds(partial(model.build_classifier, train))
            rounds.append((took, 1 - sum(kernel_seconds.values()) / took))
        took, outside = np.median(rounds, axis=0)
        print_row(name, len(train), f"{1000 * took:.0f}", f"{outside:.0%}")
