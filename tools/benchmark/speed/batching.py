"""The base fits of `mads`, in shared launches and one by one; and its refusal of a large set."""

import sys
import tempfile

import clcentroid
from clcentroid.classifiers.augmented.subsets import find_subsets
from tools.benchmark.common import Setup, peak_memory, print_header, print_row, seconds, splits

PARTS = 8  # the two ways take turns, so that a drifting machine slows both alike


def run(setup: Setup) -> None:
    _, train, _ = next(splits(clcentroid.load(setup.path("credit-approval")), 1))
    row_sets = [subset.rows for subset in find_subsets(train, 30, train.num_attributes, 10_000)]
    numeric = train.select(
        [i for i, a in enumerate(train.attributes) if a.is_numeric] + [train.num_attributes - 1]
    )
    base = clcentroid.create("stepwise", device=setup.device)
    base.make_copy().build_classifier(numeric)

    batched = alone = 0.0
    for part in range(PARTS):
        sets = row_sets[part::PARTS]
        batched += seconds(lambda sets=sets: base.build_many(numeric, sets, range(len(sets))))
        alone += seconds(
            lambda sets=sets: [
                base.build_many(numeric, [rows], [seed]) for seed, rows in enumerate(sets)
            ]
        )
    print_header("Data", "fits", "batched, s", "one by one, s", "speed-up")
    print_row("credit-approval", len(row_sets), batched, alone, alone / batched)

    with tempfile.TemporaryDirectory() as folder:
        words = ["train", "mads", "-t", str(setup.path("adult")), "-d", f"{folder}/model"]
        took, megabytes = peak_memory([sys.executable, "-m", "clcentroid", *words])
    print(f"\nmads on adult: {took:.1f} s, {megabytes:.0f} MB")
