"""`cooperative` with one part left out at a time: test accuracy, and centroids in brackets."""

import numpy as np

from tools.benchmark.common import Setup, accuracy, print_header, print_row, splits

SETS = ["letter", "magic", "shuttle", "pendigits", "spam", "balance", "heart"]
VARIANTS = {
    "everything": {},
    "no swarms": {"swarm_iterations": 0},
    "scaling only, no map": {"map": "scaling"},
    "no scaling or map": {"map": "none"},
    "swarms only": {"epochs": 0},
    "neither swarms nor gradients": {"epochs": 0, "swarm_iterations": 0},
}


def run(setup: Setup) -> None:
    tables = dict(setup.data_sets(SETS))
    print_header("Variant", *tables, "mean")
    for variant, options in VARIANTS.items():
        means = []
        for data in tables.values():
            results = []
            for seed, train, test in splits(data, 2 if len(data) > 2000 else 5):
                model = setup.trained("cooperative", train, seed=seed, **options)
                results.append((accuracy(model, test), model.measures()["centroids"]))
            means.append(np.mean(results, axis=0))
        cells = [f"{right:.2f} ({size:.0f})" for right, size in means]
        print_row(variant, *cells, np.mean(means, axis=0)[0])
