"""How much another seed changes which rows are the riskiest, and the reasons given for them."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from tools.benchmark.common import Setup, print_header, print_row
from tools.benchmark.quality.everyday import Split, tables

SETS = ["bank_marketing", "credit_default", "telco_churn"]
SEEDS = range(1, 6)


def run(setup: Setup) -> None:
    print_header(
        *("Table", "riskiest tenth changed, %", "worst", "same three reasons, %", "worst"),
        "prototypes",
    )
    for first, *_ in tables(replace(setup, only=setup.only or SETS), "cls"):
        print_row(first.name, *measure(setup, first))


def measure(setup: Setup, split: Split) -> list[object]:
    """Over all pairs of seeds. The reasons are compared on the tenth of the pair's first."""
    train, test = split.train, split.test
    risky, found, sizes = np.bincount(train.classes).argmin(), [], []
    for seed in SEEDS:
        model = setup.trained("cooperative", train, seed=seed, effort=setup.effort)
        tenth = np.argsort(-model.distributions_for_instances(test)[:, risky])[: len(test) // 10]
        parts = model.contributions(test)[:, :, :-1]
        reasons = np.argsort(parts[:, 1 - risky] - parts[:, risky], axis=1)[:, :3]
        found.append((tenth, np.sort(reasons, axis=1)))
        sizes.append(f"{model.measures()['centroids']:.0f}")
    changed, same = 100 * np.transpose(
        [
            (1 - np.isin(one, other).mean(), (own[one] == theirs[one]).all(axis=1).mean())
            for (one, own), (other, theirs) in combinations(found, 2)
        ]
    )
    figures = changed.mean(), changed.max(), same.mean(), same.min()
    return [*(f"{one:.1f}" for one in figures), ", ".join(sizes)]
