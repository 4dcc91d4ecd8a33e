"""`cooperative` with its defaults against a default random forest: accuracy and calibration."""

import numpy as np

from clcentroid import Instances
from tools.benchmark.common import Setup, print_header, print_row, splits
from tools.benchmark.quality.peers import forest, one_hot

SETS = [
    "iris", "banknote", "wdbc", "breast-cancer", "spectf", "haberman", "balance", "australian",
    "credit-approval", "tae", "hepatitis", "heart", "abalone", "magic", "shuttle", "letter",
    "skin", "pendigits", "spam", "adult",
]  # fmt: skip


def run(setup: Setup) -> None:
    print_header(
        *("Data", "splits", "cooperative", "forest", "lead", "centroids"),
        *("calibration error", "forest's"),
    )
    table = []
    for name, data in setup.data_sets(SETS):
        count = 1 if len(data) > 100_000 else 2 if len(data) > 2000 else 10
        results = [_measure(setup, *split) for split in splits(data, count)]
        table.append(means := np.mean(results, axis=0))
        print_row(name, count, *means[:3], f"{means[3]:.0f}", *means[4:])
    means = np.mean(table, axis=0)
    print_row("**mean**", "", *means[:3], "", *means[4:])


def _measure(setup: Setup, seed: int, train: Instances, test: Instances) -> list[float]:
    model = setup.trained("cooperative", train, seed=seed)
    peer = forest(seed).fit(one_hot(train), train.classes)
    ours, our_error = _scores(model.distributions_for_instances(test), test.classes)
    theirs, their_error = _scores(peer.predict_proba(one_hot(test)), test.classes, peer.classes_)
    return [ours, theirs, ours - theirs, model.measures()["centroids"], our_error, their_error]


def _scores(
    distributions: np.ndarray, actual: np.ndarray, classes: np.ndarray | None = None
) -> tuple[float, float]:
    """In points: the accuracy, and the calibration error over ten bands of confidence."""
    confidences, top = distributions.max(axis=1), distributions.argmax(axis=1)
    hits = (top if classes is None else classes[top]) == actual
    gaps = np.bincount(np.minimum(confidences * 10, 9).astype(int), confidences - hits)
    return 100 * hits.mean(), 100 * np.abs(gaps).sum() / len(hits)
