"""Run one or more suites, and print their tables as Markdown."""

import argparse
from importlib import import_module
from pathlib import Path

from tools.benchmark.common import Setup

SUITES = {  # by module, each of which has `run(setup)`
    "quality.tabarena": "cooperative against the errors that TabArena publishes",
    "quality.stability": "how much another seed changes its riskiest rows and their reasons",
    "quality.segments": "how well its segments separate two classes, against a tree's leaves",
    "quality.classes": "it against LightGBM, CatBoost and a forest on everyday tables",
    "quality.numbers": "the same for numeric classes, and its prediction intervals",
    "quality.losses": "its deviances, totals and quantiles against LightGBM's with that objective",
    "quality.glass_box": "its loss and time against an Explainable Boosting Machine's",
    "quality.additive": "the same for its shapes alone, against an EBM without pairs",
    "quality.shapes": "how well its shapes, bands and interactions recover known effects",
    "quality.forest": "its accuracy against a random forest's on the papers' data",
    "quality.footprint": "its size and speed against the forest's",
    "quality.prototypes": "its accuracy against k-means and GLVQ with as many prototypes",
    "quality.objectives": "what each of its objectives gains",
    "quality.ablation": "what each of its parts contributes",
    "quality.monotone": "what monotone constraints cost it, and what they cost LightGBM",
    "quality.size_limit": "its accuracy on letter within a number of bytes",
    "quality.updates": "its loss when the rows come in ten parts, against one fit on all",
    "quality.dates": "its forecasts from a date alone against LightGBM with calendar columns",
    "quality.novelty": "how well its novelty finds a digit that was left out of pendigits",
    "quality.alarms": "how often its novelty and its notices of shifts fire, rightly or not",
    "speed.boosted_trees": "its time against LightGBM's",
    "speed.contributions": "the time of its contributions against LightGBM's",
    "speed.serving": "the time of a loaded model without OpenCL against LightGBM's",
    "speed.one_row": "its time for a single row against LightGBM's booster",
    "speed.sql": "the rows a second of its exported SQL in SQLite and DuckDB",
    "speed.large": "its time on large tables against boosted trees', and against one core's",
    "speed.phases": "the work and depth of each phase of a large fit, and a projection",
    "speed.launches": "the launches, work-items and waits of a fit in the GPU's shape",
    "speed.growth": "its time on two million rows against LightGBM's, and by each dimension",
    "speed.gradient": "its kernels against a float32 matrix product",
    "speed.kernel": "the fitness kernel and a whole fit against a matrix product, and Numba",
    "speed.fits": "a whole single fit against sequential C, pyswarms and, on a GPU, PyTorch",
    "speed.scaling": "its time and memory by rows and attributes",
    "speed.overhead": "the time of a small stepwise fit outside kernels",
    "speed.sparse": "cooperative on 50,000 sparse attributes, against logistic regression",
    "speed.tree": "the time of evaluate j48 against Weka's",
    "speed.batching": "base fits of mads and psbml, batched and alone; mads against --baseline",
    "speed.jobs": "psbml's time by number of jobs, and its memory",
    "speed.bridge": "cross-validation through the Weka package against evaluate",
    "speed.loading": "reading ARFF against pyarrow and liac-arff, in time and memory",
    "speed.streaming": "the memory and loss of train --memory on a table of 4 GB",
    "speed.experiment": "compare with one job and with two",
    "papers.cross_fit": "the recommended setting of mads against j48, on mixed data",
    "papers.reduce": "stepwise and svm on psbml's hard rows, against a random sample",
    "papers.boosting": "psbml over each base, beside the paper's table 2",
    "papers.boosting_peers": "AdaBoost and LightGBM on the same splits, beside the paper's table 3",
    "papers.spatial": "psbml on the circle, and by neighbourhood and replacement",
    "papers.bayes": "the agreement of naive-bayes with Weka's",
}
SPEED = ["kernel", "fits", "scaling", "overhead"]


def main() -> None:
    modules = {module.partition(".")[2]: module for module in SUITES}
    parser = argparse.ArgumentParser(
        "python -m tools.benchmark",
        description="\n".join(f"{name:16} {SUITES[module]}" for name, module in modules.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    choices = [*modules, "speed"]
    add("suites", nargs="+", choices=choices, metavar="SUITE", help=f"speed: {', '.join(SPEED)}")
    add("--data", type=Path, help="folder of NAME.arff.gz files, or of cls/ and reg/")
    add("--sets", nargs="+", default=[], help="only these data sets")
    add("--device", help="as for clcentroid train")
    add("--jobs", type=int, default=1, help="processes for the boosting suites")
    add("--pictures", type=Path, default=Path("build"), help="folder for plots")
    add(
        "--effort",
        default="normal",
        help="of cooperative, in tabarena, stability, classes, numbers, novelty, growth and sparse",
    )
    add("--baseline", type=Path, help="a checkout of an earlier version, for the suite batching")
    given = parser.parse_args()
    setup = Setup(
        folder=given.data,
        only=given.sets,
        device=given.device,
        jobs=given.jobs,
        pictures=given.pictures,
        effort=given.effort,
        baseline=given.baseline,
    )
    for name in given.suites:
        for suite in SPEED if name == "speed" else [name]:
            print(f"\n## {suite}: {SUITES[modules[suite]]}\n", flush=True)
            import_module(f"tools.benchmark.{modules[suite]}").run(setup)


if __name__ == "__main__":
    main()
