"""`cooperative` on TabArena's tables, against the errors that it publishes for the same split.

The folder has NAME.parquet, whose test rows have 0 in the column `fold` and whose last column is
the class, and published.csv with the columns dataset, metric, method, variant, error and train_s.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import gmean
from sklearn.metrics import roc_auc_score

from clcentroid import Instances, load_example
from tools.benchmark.common import Setup, print_header, print_row
from tools.benchmark.quality.everyday import own_loss

CATBOOST = "CatBoost", "default"
PEERS = {"LightGBM": ("LightGBM", "default"), "EBM": ("ExplainableBM", "default")}
_LEAST_DRAWN = 0.55  # one far lower ratio would squeeze the rest together


def run(setup: Setup) -> None:
    if setup.folder is None:
        raise SystemExit("this suite needs --data DIR")
    names = setup.chosen(sorted(path.stem for path in setup.folder.glob("*.parquet")))
    published = pd.read_csv(setup.folder / "published.csv")
    by_method = published.pivot(index="dataset", columns=["method", "variant"]).loc[names]
    errors = by_method["error"].dropna(axis="columns")
    peers = PEERS | {"best published": errors.apply(gmean).idxmin()}
    setup.trained("cooperative", load_example("iris"))  # builds the kernels
    print_header("Table", "error", "over CatBoost's", *peers, "prototypes", "CPU seconds")
    lines = []
    for name in names:
        error, size, seconds = _measure(setup, name, by_method["metric"][CATBOOST][name])
        ratios = np.append(error, errors.loc[name, [*peers.values()]]) / errors[CATBOOST][name]
        print_row(name, f"{error:.4g}", *(f"{one:.3f}" for one in ratios), size, seconds)
        lines.append([*ratios, size, seconds])
    table = np.array(lines)
    for title, (*ratios, size, seconds) in {
        "geometric mean": gmean(table),
        "median": np.median(table, axis=0),
        "worst": table.max(axis=0),
    }.items():
        print_row(f"**{title}**", "", *(f"{one:.3f}" for one in ratios), f"{size:.0f}", seconds)
    print_row("**wins over CatBoost**", "", *(table[:, :-2] < 1).sum(axis=0), "", "")
    print("\nPublished seconds of training, as geometric means:")
    for method in CATBOOST, *peers.values():
        print(f"- {', '.join(method)}: {gmean(by_method['train_s'][method]):.1f}")
    _draw(dict(zip(["cooperative", *peers], table.T, strict=False)), setup.pictures)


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


def _draw(ratios: dict[str, np.ndarray], folder: Path) -> None:
    figure = Figure((8, 2.9), dpi=100, layout="constrained")
    axes, methods = figure.subplots(), sorted(ratios, key=lambda name: -gmean(ratios[name]))
    axes.axvline(1, color="0.3", linewidth=1)
    for row, name in enumerate(methods):
        colour, mean = "#0072b2" if name == "cooperative" else "0.45", gmean(ratios[name])
        spread = np.linspace(-0.14, 0.14, len(ratios[name]))
        axes.scatter(ratios[name], row + spread, 22, colour, alpha=0.5, linewidths=0)
        axes.vlines(mean, row - 0.25, row + 0.25, colour, linewidth=3)
        axes.text(mean, row + 0.28, f"{mean:.2f}", color=colour, ha="center", weight="bold")
        if beyond := [f"{ratio:.2f}" for ratio in np.sort(ratios[name]) if ratio < _LEAST_DRAWN]:
            axes.text(_LEAST_DRAWN, row + 0.28, f" ← also {', '.join(beyond)}", color=colour)
    axes.text(1, -0.48, " CatBoost", color="0.3", va="bottom")
    axes.set_xscale("log")
    axes.set_xticks(ticks := [0.6, 0.8, 1, 1.25, 1.5, 2, 3], map(str, ticks))
    axes.set_yticks(range(len(methods)), methods)
    axes.set(xlim=(_LEAST_DRAWN, 1.05 * np.max([*ratios.values()])), ylim=(-0.5, row + 0.6))
    axes.set_xlabel("Error over CatBoost's; lower is better. Dots: tables. Bars: geometric means")
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(picture := folder / "tabarena.png")
    print(f"\nPlotted in {picture}")
