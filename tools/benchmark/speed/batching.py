"""The base fits of `mads`, in shared launches and one by one; and its refusal of a large set."""

from functools import partial

import clcentroid
from clcentroid.classifiers.augmented.subsets import find_subsets
from tools.benchmark.common import (
    Setup,
    first_split,
    print_header,
    print_row,
    seconds,
    training_cost,
)

PARTS = 8  # the two ways take turns, so that a drifting machine slows both alike


def run(setup: Setup) -> None:
    train, _ = first_split(clcentroid.load(setup.path("credit-approval")))
    row_sets = [subset.rows for subset in find_subsets(train, 30, train.num_attributes, 10_000)]
    numbers = [index for index in train.predictors if train.attributes[index].is_numeric]
    numeric = train.select([*numbers, train.class_index])
    base = clcentroid.create("stepwise", device=setup.device)
    base.make_copy().build_classifier(numeric)

    def fit_together(sets: list) -> None:
        base.build_many(numeric, sets, range(len(sets)))

    def fit_alone(sets: list) -> None:
        for seed, rows in enumerate(sets):
            base.build_many(numeric, [rows], [seed])

    batched = alone = 0.0
    for part in range(PARTS):
        batched += seconds(partial(fit_together, row_sets[part::PARTS]))
        alone += seconds(partial(fit_alone, row_sets[part::PARTS]))
    print_header("Data", "fits", "batched, s", "one by one, s", "speed-up")
    print_row("credit-approval", len(row_sets), batched, alone, alone / batched)

    took, megabytes = training_cost("mads", setup.path("adult"))
    print(f"\nmads on adult: {took:.1f} s, {megabytes:.0f} MB")
