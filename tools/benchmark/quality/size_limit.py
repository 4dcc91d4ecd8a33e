"""The accuracy on letter within a number of bytes."""

from clcentroid.export.c.constants import constant_bytes
from tools.benchmark.common import Setup, accuracy, print_header, print_row, splits

_LIMITS = (64_000, 16_000, 8_000, 4_000, 2_000)


def run(setup: Setup) -> None:
    print_header("Limit, bytes", "most bytes taken", "mean accuracy", "worst")
    for _, data in setup.data_sets(["letter"]):
        for limit in _LIMITS:
            sizes, scores = [], []
            for seed, train, test in splits(data, 2):
                model = setup.trained("cooperative", train, seed=seed, max_bytes=limit)
                sizes.append(constant_bytes(model.export_description()))
                scores.append(accuracy(model, test))
            print_row(f"{limit:,}", f"{max(sizes):,}", sum(scores) / len(scores), min(scores))
