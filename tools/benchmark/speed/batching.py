"""The base fits of `mads` and `psbml`, together and one by one; whole fits; a refusal."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

import clcentroid
from clcentroid import Classifier, Instances
from clcentroid.models.augmented.sads import find_subsets
from tools.benchmark.common import (
    Setup,
    first_split,
    print_header,
    print_row,
    seconds,
    training_cost,
)

NODES = 25

# The classifier, the data, the share of its rows, and the seeds. A seed decides how many steps run.
WHOLE_FITS = [
    ("stepwise", "wdbc", 0.66, 20),
    ("stepwise", "spectf", 0.66, 20),
    ("mads", "credit-approval", 1, 1),
]
TIMER = """
import sys, time, numpy, clcentroid
name, path, share, seeds, device = sys.argv[1:]
data, device = clcentroid.load(path), device or None
data = data[numpy.random.default_rng(0).permutation(len(data))[: round(float(share) * len(data))]]
clcentroid.create("sads", device=device).build_classifier(data[::10])
start = time.perf_counter()
for seed in range(1, int(seeds) + 1):
    clcentroid.create(name, device=device, seed=seed).build_classifier(data)
print((time.perf_counter() - start) / int(seeds))
"""


def run(setup: Setup) -> None:
    train, _ = first_split(clcentroid.load(setup.path("credit-approval")))
    row_sets = [subset.rows for subset in find_subsets(train, 30, train.num_attributes, 10_000)]
    numbers = [index for index in train.predictors if train.attributes[index].is_numeric]
    numeric = train.select([*numbers, train.class_index])
    magic, _ = first_split(clcentroid.load(setup.path("magic")))
    nodes = [np.arange(node, len(magic), NODES) for node in range(NODES)]
    print_header("Fits", "base", "number", "batched, s", "one by one, s", "speed-up")
    for title, name, data, sets in [
        ("subsets of credit-approval", "stepwise", numeric, row_sets[::4]),
        ("nodes of psbml on magic", "single", magic, nodes),
        ("nodes of psbml on magic", "stepwise", magic, nodes),
    ]:
        base = setup.trained(name, data[sets[-1]])
        batched = seconds(partial(base.build_many, data, sets, range(len(sets)), describe=False))
        alone = seconds(partial(_fit_alone, base, data, sets))
        print_row(title, name, len(sets), batched, alone, alone / batched)

    print()
    print_header("A warm fit", "seconds", "those of --baseline", "ratio")
    for fit in WHOLE_FITS:
        took = _whole_fit(setup, Path(clcentroid.__file__).parents[1], *fit)
        before = _whole_fit(setup, setup.baseline.resolve(), *fit) if setup.baseline else np.nan
        print_row(f"{fit[0]} on {fit[1]}", took, before, took / before)

    took, megabytes = training_cost("mads", setup.path("adult"))
    print(f"\nmads on adult: {took:.1f} s, {megabytes:.0f} MB")


def _fit_alone(base: Classifier, data: Instances, row_sets: list) -> None:
    for seed, rows in enumerate(row_sets):
        base.build_many(data, [rows], [seed], describe=False)


def _whole_fit(setup: Setup, checkout: Path, classifier: str, data: str, *rest: float) -> float:
    arguments = classifier, setup.path(data), *map(str, rest), setup.device or ""
    output = subprocess.check_output(
        [sys.executable, "-P", "-c", TIMER, *arguments],
        env=os.environ | {"PYTHONPATH": str(checkout)},
    )
    return float(output)
