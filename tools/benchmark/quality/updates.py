"""A model that gets its rows in ten shuffled parts, against one fit on them all."""

import numpy as np

from tools.benchmark.common import Setup, print_header, print_row
from tools.benchmark.quality.everyday import Split, own_loss, tables

_PARTS = 10


def run(setup: Setup) -> None:
    print_header("Table", "loss of one fit", "first part, over that", "all parts, over that")
    for kind in ("cls", "reg"):
        ratios = []
        for split, *_ in tables(setup, kind):
            whole, *others = _losses(setup, split)
            ratios.append(np.array(others) / whole)
            print_row(split.name, f"{whole:.4g}", *(f"{ratio:.3f}" for ratio in ratios[-1]))
        if ratios:
            means = np.exp(np.log(ratios).mean(axis=0))
            print_row("**geometric mean**", "", *(f"{mean:.3f}" for mean in means))


def _losses(setup: Setup, split: Split) -> tuple[float, float, float]:
    _, seed, train, test = split
    first, *later = np.array_split(np.random.default_rng(seed).permutation(len(train)), _PARTS)
    model = setup.trained("cooperative", train[first], seed=seed)
    at_first = own_loss(model, test)
    for rows in later:
        model.update(train[rows])
    whole = setup.trained("cooperative", train, seed=seed)
    return own_loss(whole, test), at_first, own_loss(model, test)
