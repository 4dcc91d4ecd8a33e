"""PSBML over each base, as in table 2 of Kamath and others, tested on held-out rows."""

import numpy as np

from clcentroid.core.flags import create_classifier
from tools.benchmark.common import Setup, accuracy, print_header, print_row, splits

SLOW_SETS = ["w8a", "cod-rna", "covertype-sample", "kdd99"]
SETS = ["chess", "spam", "pendigits", "magic", "adult", *SLOW_SETS]
PUBLISHED = {  # with PSBML, in the order of SETS
    "naive-bayes": [93, 94, 90, 83.1, 89.01, 98.1, 90.01, 85.1, 99.65],
    "j48": [99.64, 96.1, 80.12, 86.1, 85.61],
    "svm": [97.1, 78, 88.45, 80.12, 86.1],
}
BASES = ["naive-bayes", "naive-bayes --exact-tails", "naive-bayes -D", "j48", "svm"]
SPLITS = 3


def run(setup: Setup) -> None:
    print_header("Data", "Base", "alone", "PSBML", "gain", "published", "hard rows", "share")
    for name, data in setup.data_sets(SETS):
        for label in BASES:
            kind, *flags = label.split()
            published = dict(zip(SETS, PUBLISHED[kind], strict=False))
            if name not in published or ("--exact-tails" in flags and name in SLOW_SETS):
                continue
            results = []
            for seed, train, test in splits(data, SPLITS, 0.2):
                base = create_classifier(kind, flags)
                boosted = setup.trained("psbml", train, base=base, seed=seed, jobs=setup.jobs)
                hard = boosted.measures()["hard_rows"]
                alone = accuracy(base.build_classifier(train), test)
                results.append([alone, accuracy(boosted, test), hard, hard / len(train)])
            alone, with_psbml, hard, share = np.mean(results, axis=0)
            accuracies = alone, with_psbml, with_psbml - alone, float(published[name])
            print_row(name, label, *accuracies, f"{hard:,.0f}", f"{share:.0%}")
