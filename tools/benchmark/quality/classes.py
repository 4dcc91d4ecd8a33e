"""`cooperative` against boosted trees and a forest on everyday tables with a nominal class."""

import numpy as np
from sklearn.metrics import roc_auc_score

from clcentroid.core.classifier import model_bytes
from tools.benchmark.common import Setup, print_header, print_row
from tools.benchmark.quality.everyday import (
    PACKAGES,
    Split,
    groups,
    loss,
    peer_result,
    tables,
    takes_part,
)


def run(setup: Setup) -> None:
    print_header(
        *("Table", "AUC", *PACKAGES, "log loss", *PACKAGES, "prototypes", "file over LightGBM's")
    )
    results = {}
    for splits in tables(setup, "cls"):
        name = splits[0].name
        results[name] = means = np.mean([_measure(setup, split) for split in splits], axis=0)
        print_row(name, *_cells(means[:4], means[4:8]), f"{means[8]:.0f}", means[9])
    for title, lines in groups(results):
        ratios = np.exp(np.log(lines[:, 4:8] / lines[:, 5:6]).mean(axis=0))
        print_row(title, *_cells(lines[:, :4].mean(axis=0), ratios), "", np.median(lines[:, 9]))


def _cells(areas: np.ndarray, losses: np.ndarray) -> list[str]:
    cells = [*(f"{area:.2f}" for area in areas), *(f"{one:.3f}" for one in losses)]
    return [cell.replace("nan", "") for cell in cells]


def _measure(setup: Setup, split: Split) -> list[float]:
    model = setup.trained("cooperative", split.train, seed=split.seed, effort=setup.effort)
    found = {"ours": model.distributions_for_instances(split.test)}
    found |= {p: peer_result(p, split)[0] for p in PACKAGES if takes_part(p, split.train)}
    names, actual = ["ours", *PACKAGES], split.test.classes
    return [
        *(_mean_auc(found[name], actual) if name in found else np.nan for name in names),
        *(loss(found[name], split.test) if name in found else np.nan for name in names),
        model.measures()["centroids"],
        len(model_bytes(model)) / peer_result("LightGBM", split)[1],
    ]


def _mean_auc(distributions: np.ndarray, actual: np.ndarray) -> float:
    areas = [roc_auc_score(actual == label, distributions[:, label]) for label in np.unique(actual)]
    return 100 * float(np.mean(areas))
