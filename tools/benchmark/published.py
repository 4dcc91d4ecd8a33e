"""`single` and `stepwise` with their defaults, beside Cresswell-Miley's table 5.2."""

import numpy as np

import clcentroid
from tools.benchmark.common import Setup, accuracy, print_header, print_row, splits

PUBLISHED = {  # single, stepwise
    "iris": (92.94, 91.63),
    "banknote": (98.66, 99.50),
    "wdbc": (96.85, 96.36),
    "breast-cancer": (96.54, 96.24),
    "spectf": (76.86, 75.89),
    "magic": (79.08, 83.13),
    "shuttle": (97.14, 99.55),
    "skin": (94.76, 99.40),
    "letter": (19.23, 38.38),
}


def run(setup: Setup) -> None:
    print_header("Data", "splits", "single", "published", "stepwise", "published", "centroids")
    for name, data in setup.data_sets(PUBLISHED):
        count = 2 if len(data) > 10_000 else 5
        results = []
        for seed, train, test in splits(data, count):
            single, stepwise = (
                clcentroid.create(kind, seed=seed, device=setup.device).build_classifier(train)
                for kind in ("single", "stepwise")
            )
            results.append(
                (accuracy(single, test), accuracy(stepwise, test), stepwise.measures()["centroids"])
            )
        means, paper = np.mean(results, axis=0), PUBLISHED[name]
        print_row(name, count, means[0], paper[0], means[1], paper[1], f"{means[2]:.0f}")
