"""The setting of `mads` that the manual recommends, against `j48`."""

import numpy as np

import clcentroid
from tools.benchmark.common import Setup, print_header, print_row, with_interval

MIXED = ["tae", "hepatitis", "heart", "australian", "credit-approval", "abalone"]
TREE = "-B -C 0.03"
# Chosen on the splits with seeds 101 to 120. This suite's seeds end at 50.
MADS = f"mads {TREE} --cross-fit 5 --min-subset 100 --max-conditions 1 -W svm"
RIVALS = ["j48", f"j48 {TREE}"]


def run(setup: Setup) -> None:
    print(f"{MADS}\n")
    titles = "runs", "j48", "mads", "gain", "p", "p, uncorrected", f"gain over {RIVALS[1]}"
    print_header("Data", *titles)
    gains = [_compare(name, data) for name, data in setup.data_sets(MIXED)]
    means = [with_interval(column) for column in zip(*gains, strict=True)]
    print_row("**mean**", "", "", "", means[0], "", "", means[1])
    for name, data in [
        *setup.data_sets(["balance"]),
        ("crossed", clcentroid.load_example("crossed")),
    ]:
        _compare(name, data)


def _compare(name: str, data: clcentroid.Instances) -> list[np.ndarray]:
    count = 10 if len(data) > 4000 else 50
    runs = clcentroid.compare([*RIVALS, MADS], {name: data}, runs=count)
    ours, (tree, pruned) = runs.scores(name, MADS), (runs.scores(name, one) for one in RIVALS)
    tests = [runs.p_value(name, MADS, "j48", test=test) for test in ("corrected", "paired")]
    gains = [ours - tree, ours - pruned]
    print_row(name, count, tree.mean(), ours.mean(), gains[0].mean(), *tests, gains[1].mean())
    return gains
