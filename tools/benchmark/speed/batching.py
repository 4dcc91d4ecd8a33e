"""The base fits of `mads` and `psbml`, together and one by one; a whole `mads`; its refusal."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

import clcentroid
from clcentroid import Classifier, Instances
from clcentroid.models.augmented.subsets import find_subsets
from tools.benchmark.common import (
    Setup,
    first_split,
    print_header,
    print_row,
    seconds,
    training_cost,
)

NODES = 25

WHOLE_FIT = """
import sys, time, clcentroid
data, device = clcentroid.load(sys.argv[1]), sys.argv[2] or None
clcentroid.create("sads", device=device).build_classifier(data[::10])
start = time.perf_counter()
model = clcentroid.create("mads", device=device).build_classifier(data)
print(time.perf_counter() - start, model, sep="\\n")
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

    took, model = _whole_fit(setup, Path(clcentroid.__file__).parents[1])
    print(f"\nmads on all of credit-approval, warm: {took:.1f} s")
    if setup.baseline:
        before, earlier = _whole_fit(setup, setup.baseline.resolve())
        alike = "the same" if model == earlier else "another"
        print(f"The baseline: {before:.1f} s, or {before / took:.2f} times that, and {alike} model")

    took, megabytes = training_cost("mads", setup.path("adult"))
    print(f"\nmads on adult: {took:.1f} s, {megabytes:.0f} MB")


def _fit_alone(base: Classifier, data: Instances, row_sets: list) -> None:
    for seed, rows in enumerate(row_sets):
        base.build_many(data, [rows], [seed], describe=False)


def _whole_fit(setup: Setup, checkout: Path) -> tuple[float, str]:
    """Its seconds, and the model as text."""
    arguments = setup.path("credit-approval"), setup.device or ""
    output = subprocess.check_output(
        [sys.executable, "-P", "-c", WHOLE_FIT, *arguments],
        env=os.environ | {"PYTHONPATH": str(checkout)},
        text=True,
    )
    took, _, model = output.partition("\n")
    return float(took), model
