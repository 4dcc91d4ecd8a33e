"""`cooperative` against boosted trees and a forest on everyday tables with a numeric class."""

import numpy as np

from clcentroid.core.classifier import model_bytes
from tools.benchmark.common import Setup, print_header, print_row
from tools.benchmark.quality.everyday import PACKAGES, Split, groups, loss, peer_result, tables

COVERAGE = 0.9


def run(setup: Setup) -> None:
    print_header(
        *("Table", "rows", "RMSE", *(f"over {peer}'s" for peer in PACKAGES)),
        *(f"in {COVERAGE:.0%} interval", "prototypes", "file over LightGBM's"),
    )
    results = {}
    for splits in tables(setup, "reg"):
        name, _, train, test = splits[0]
        error, *others, covered, size, file = np.mean([_measure(setup, s) for s in splits], axis=0)
        results[name] = ratios = error / np.array(others)
        print_row(
            *(name, f"{len(train) + len(test):,}", f"{error:.6g}", *(f"{r:.3f}" for r in ratios)),
            *(f"{covered:.1%}", f"{size:.0f}", file),
        )
    for title, lines in groups(results):
        means = np.exp(np.log(lines).mean(axis=0))
        print_row(title, "", "", *(f"{mean:.3f}" for mean in means), "", "", "")


def _measure(setup: Setup, split: Split) -> list[float]:
    model = setup.trained("cooperative", split.train, seed=split.seed, effort=setup.effort)
    found = [model.predict(split.test), *(peer_result(peer, split)[0] for peer in PACKAGES)]
    lower, upper = model.predict_interval(split.test, COVERAGE).T
    return [
        *(loss(numbers, split.test) for numbers in found),
        np.mean((lower <= split.test.classes) & (split.test.classes <= upper)),
        model.measures()["centroids"],
        len(model_bytes(model)) / peer_result("LightGBM", split)[1],
    ]
