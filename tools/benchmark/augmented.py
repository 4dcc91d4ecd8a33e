"""What SADS and MADS gain over `j48` on the same splits, beside Cresswell-Miley's gains."""

import numpy as np

import clcentroid
from clcentroid import Instances
from tools.benchmark.common import Setup, accuracy, print_header, print_row, splits

PUBLISHED = {  # tree, SADS, MADS: tables 5.3 and 5.4
    "iris": (90.20, 91.48, 91.95),
    "wdbc": (95.38, 96.52, 96.41),
    "breast-cancer": (92.70, 96.36, 96.17),
    "haberman": (73.33, 76.52, 76.88),
    "balance": (78.87, 86.47, 87.39),
    "australian": (86.86, 86.82, 84.47),
    "credit-approval": (86.10, 84.41, 81.10),
    "tae": (51.92, 49.93, 52.72),
    "hepatitis": (89.29, 83.50, 84.48),
    "heart": (77.17, 78.26, 80.06),
    "abalone": (22.77, 21.88, 21.28),
    "magic": (84.07, 85.29, 85.17),
    "shuttle": (99.93, 99.92, 99.91),
    "letter": (86.19, 85.15, 85.03),
}


def run(setup: Setup) -> None:
    print_header("Data", "j48", "SADS gain", "published", "MADS gain", "published")
    table = []
    for name, data in setup.data_sets(PUBLISHED):
        count = 1 if len(data) > 4000 else 5
        is_mixed = any(data.attributes[index].is_nominal for index in data.predictors)
        tree, sads = (_accuracies(setup, kind, data, count) for kind in ("j48", "sads"))
        mads = _accuracies(setup, "mads", data, min(count, 2)) if is_mixed else sads
        paper_tree, paper_sads, paper_mads = PUBLISHED[name]
        sads_gain, mads_gain = (sads - tree).mean(), (mads - tree[: len(mads)]).mean()
        table.append(
            [tree.mean(), sads_gain, paper_sads - paper_tree, mads_gain, paper_mads - paper_tree]
        )
        print_row(name, *table[-1])
    print_row("**mean**", *np.mean(table, axis=0))

    print("\nThe bundled set `crossed`, 5 splits\n")
    print_header("j48", "sads", "mads")
    crossed = clcentroid.load_example("crossed")
    print_row(*(_accuracies(setup, kind, crossed, 5).mean() for kind in ("j48", "sads", "mads")))


def _accuracies(setup: Setup, kind: str, data: Instances, count: int) -> np.ndarray:
    scores = []
    for seed, train, test in splits(data, count):
        model = clcentroid.create(kind, seed=seed, device=setup.device)
        scores.append(accuracy(model.build_classifier(train), test))
    return np.array(scores)
