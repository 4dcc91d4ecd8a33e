"""PSBML's time against the number of jobs, and its memory on the largest set."""

import os
from functools import partial

import clcentroid
from tools.benchmark.common import (
    Setup,
    first_split,
    print_header,
    print_row,
    seconds,
    training_cost,
)

EPOCHS = 4


def run(setup: Setup) -> None:
    for _, data in setup.data_sets(["cod-rna"]):
        print(f"psbml over j48 on 80% of cod-rna, {EPOCHS} epochs, with starting the workers\n")
        print_header("Jobs", "seconds", "speed-up")
        train, _ = first_split(data, 0.2)
        times = {}
        for jobs in (count for count in (1, 2, 4, 8) if count <= (os.cpu_count() or 1)):
            model = clcentroid.create("psbml", base="j48", epochs=EPOCHS, jobs=jobs)
            times[jobs] = seconds(partial(model.build_classifier, train))
            print_row(jobs, times[jobs], times[1] / times[jobs])

    for name in setup.chosen(["kdd99"]):
        took, megabytes = training_cost("psbml", setup.path(name))
        print(f"\npsbml over naive-bayes on all of kdd99: {took:.0f} s, {megabytes:.0f} MB")
