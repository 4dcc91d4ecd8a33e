"""`cooperative` on TabArena's tables, against the errors that it publishes for the same split.

The folder has NAME.parquet, whose test rows have 0 in the column `fold` and whose last column is
the class, and published.csv with the columns dataset, metric, method, variant and error.
"""

import time

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from clcentroid import Instances, load_example
from tools.benchmark.common import Setup, print_header, print_row
from tools.benchmark.quality.everyday import own_loss

PEERS = {"LightGBM": "LightGBM", "EBM": "ExplainableBM"}


def run(setup: Setup) -> None:
    if setup.folder is None:
        raise SystemExit("this suite needs --data DIR")
    published = pd.read_csv(setup.folder / "published.csv").query("variant == 'default'")
    errors = published.pivot(index="dataset", columns="method", values="error")
    metrics = published.groupby("dataset")["metric"].first()
    setup.trained("cooperative", load_example("iris"))  # builds the kernels
    print_header("Table", "error", "over CatBoost's", *PEERS, "prototypes", "CPU seconds")
    lines = []
    for name in setup.chosen(sorted(path.stem for path in setup.folder.glob("*.parquet"))):
        error, size, seconds = _measure(setup, name, metrics[name])
        ratios = np.append(error, errors.loc[name, [*PEERS.values()]]) / errors.CatBoost[name]
        print_row(name, f"{error:.4g}", *(f"{one:.3f}" for one in ratios), size, seconds)
        lines.append([*ratios, size, seconds])
    table = np.array(lines)
    for title, (*ratios, size, seconds) in {
        "geometric mean": np.exp(np.log(table).mean(axis=0)),
        "median": np.median(table, axis=0),
        "worst": table.max(axis=0),
    }.items():
        print_row(f"**{title}**", "", *(f"{one:.3f}" for one in ratios), f"{size:.0f}", seconds)
    print_row("**wins over CatBoost**", "", *(table[:, :-2] < 1).sum(axis=0), "", "")


def _measure(setup: Setup, name: str, metric: str) -> tuple[float, int, float]:
    frame = pd.read_parquet(setup.folder / f"{name}.parquet")
    is_test = frame.pop("fold").to_numpy() == 0
    data = Instances.from_frame(frame, numeric_class=metric == "rmse")
    train, test, start = data[~is_test], data[is_test], time.process_time()
    model = setup.trained("cooperative", train, effort=setup.effort)
    seconds = time.process_time() - start
    if metric == "1-roc_auc":
        error = 1 - roc_auc_score(test.classes, model.distributions_for_instances(test)[:, 1])
    else:
        error = own_loss(model, test)
    return error, int(model.measures()["centroids"]), seconds
