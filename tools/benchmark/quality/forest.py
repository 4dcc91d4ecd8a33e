"""`cooperative` with its defaults against a default random forest: accuracy and calibration."""

import numpy as np

import clcentroid
from tools.benchmark.common import Setup, accuracy, print_header, print_row, splits
from tools.benchmark.quality.peers import forest, one_hot

SETS = [
    "iris", "banknote", "wdbc", "breast-cancer", "spectf", "haberman", "balance", "australian",
    "credit-approval", "tae", "hepatitis", "heart", "abalone", "magic", "shuttle", "letter",
    "skin", "pendigits", "spam", "adult",
]  # fmt: skip


def run(setup: Setup) -> None:
    print_header(
        "Data",
        "splits",
        "cooperative",
        "forest",
        "lead",
        "centroids",
        "calibration error",
        "forest's",
    )
    table = []
    for name, data in setup.data_sets(SETS):
        count, results = 1 if len(data) > 100_000 else 2 if len(data) > 2000 else 10, []
        for seed, train, test in splits(data, count):
            model = clcentroid.create(
                "cooperative", seed=seed, device=setup.device
            ).build_classifier(train)
            peer = forest(seed).fit(one_hot(train), train.classes)
            ours, theirs = (
                model.distributions_for_instances(test),
                peer.predict_proba(one_hot(test)),
            )
            our_hits, their_hits = (
                ours.argmax(axis=1) == test.classes,
                peer.classes_[theirs.argmax(axis=1)] == test.classes,
            )
            results.append([
                accuracy(model, test),
                100 * their_hits.mean(),
                100 * (our_hits.mean() - their_hits.mean()),
                model.measures()["centroids"],
                calibration_error(ours.max(axis=1), our_hits),
                calibration_error(theirs.max(axis=1), their_hits),
            ])  # fmt: skip
        table.append(means := np.mean(results, axis=0))
        print_row(name, count, *means[:3], f"{means[3]:.0f}", *means[4:])
    means = np.mean(table, axis=0)
    print_row("**mean**", "", *means[:3], "", *means[4:])


def calibration_error(confidences: np.ndarray, hits: np.ndarray) -> float:
    """In points: how far confidence is from accuracy, over ten bands of confidence."""
    bands = np.minimum(confidences * 10, 9).astype(int)
    return 100 * float(np.abs(np.bincount(bands, confidences - hits)).sum() / len(hits))
