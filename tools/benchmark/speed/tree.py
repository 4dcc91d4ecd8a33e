"""The whole command `evaluate j48 -no-cv` against Weka's. Run tools/fetch-weka first."""

import subprocess
from functools import partial

import numpy as np

from tools.benchmark.common import COMMAND, Setup, alternating, print_header, print_row
from tools.benchmark.weka import run_weka

ROUNDS = 5


def run(setup: Setup) -> None:
    print_header("Data", "clcentroid, s", "Weka, s", "ratio")
    for name in setup.chosen(["letter", "magic", "adult"]):
        flags = ["-t", str(setup.path(name)), "-no-cv"]
        ours = partial(subprocess.check_output, [*COMMAND, "evaluate", "j48", *flags])
        theirs = partial(run_weka, "trees.J48", *flags)
        our_time, weka_time = np.median(alternating([ours, theirs], ROUNDS), axis=0)
        print_row(name, our_time, weka_time, our_time / weka_time)
