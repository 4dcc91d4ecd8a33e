"""`sads` over `cooperative` with cross-fitting, against `j48`, on the mixed sets."""

import numpy as np
from scipy import stats

from tools.benchmark.common import Setup, accuracy, print_header, print_row, splits

SETS = ["australian", "credit-approval", "tae", "hepatitis", "heart", "abalone"]
SPLITS = 10


def run(setup: Setup) -> None:
    print_header("Data", "j48", "sads", "gain", "p, paired t-test")
    table = []
    for name, data in setup.data_sets(SETS):
        scores = []
        for seed, train, test in splits(data, SPLITS):
            sads = setup.trained("sads", train, base="cooperative", cross_fit=5, seed=seed)
            scores.append([accuracy(setup.trained("j48", train), test), accuracy(sads, test)])
        tree, augmented = np.transpose(scores)
        table.append([tree.mean(), augmented.mean(), (augmented - tree).mean()])
        print_row(name, *table[-1], float(stats.ttest_rel(augmented, tree).pvalue))
    print_row("**mean**", *np.mean(table, axis=0), "")
