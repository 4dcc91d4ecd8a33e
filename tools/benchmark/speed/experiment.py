"""A `j48` experiment as a whole command, with one job and with two."""

import subprocess
from functools import partial

import numpy as np

from tools.benchmark.common import COMMAND, Setup, alternating, print_header, print_row

SETS = ["letter", "magic"]
ROUNDS = 3


def run(setup: Setup) -> None:
    names = setup.chosen(SETS)
    command = [*COMMAND, "compare", "j48", "--no-store"]
    command += ["-t", *(str(setup.path(name)) for name in names), "--jobs"]
    works = [partial(subprocess.check_output, [*command, jobs]) for jobs in "12"]
    times = alternating(works, ROUNDS)
    print(f"10 runs on each of {', '.join(names)}; medians of {ROUNDS} alternating rounds\n")
    print_header("1 job, s", "2 jobs, s", "speed-up")
    print_row(*np.median(times, axis=0), np.median(times[:, 0] / times[:, 1]))
