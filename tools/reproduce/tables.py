"""Tables 5.1 to 5.4. The published figures are in brackets."""

from functools import partial

import numpy as np

import clcentroid
from clcentroid.evaluation.experiments.comparison import Comparison
from tools.benchmark.common import first_split, print_header, print_row, seconds, with_interval
from tools.benchmark.speed.fits import peer_timer
from tools.benchmark.speed.swarm_peers import sequential
from tools.reproduce import published
from tools.reproduce.experiment import Experiment


def table_5_1(experiment: Experiment) -> None:
    print("\n## Table 5.1: seconds\n")
    print_header("Data", "stepwise", "sequential, quoted", "single", "sequential C", "speed-up")
    model = clcentroid.create("single", device=experiment.device)
    model.build_classifier(clcentroid.load_example("iris"))  # compiles the kernels
    for name, data in experiment.data_sets(published.SECONDS):
        runs = experiment.compare(["stepwise"], name, data, 1)
        (stepwise,) = runs.scores(name, "stepwise", "training_seconds")
        train, _ = first_split(data)
        single = seconds(partial(model.build_classifier, train), repeats=2)  # beside its peer
        in_c = peer_timer(sequential.fit, 1 if len(data) > 4000 else 100, train)()
        their_stepwise, quoted, their_single, their_c = published.SECONDS[name]
        print_row(
            *(name, f"{stepwise:.3g} ({their_stepwise:.3g})", f"({quoted:,.0f})"),
            *(f"{single:.3g} ({their_single:.3g})", f"{in_c:.3g} ({their_c:.3g})"),
            f"{in_c / single:.0f} ({their_c / their_single:.1f})",
        )


def table_5_2(experiment: Experiment) -> None:
    print("\n## Table 5.2: accuracy\n")
    print_header("Data", "stepwise", "on training rows", "single", "on training rows", "centroids")
    for name, data in experiment.data_sets(published.ACCURACY):
        runs = experiment.compare(["stepwise", "single"], name, data, experiment.runs)
        cells, figures = [], np.reshape(published.ACCURACY[name], (2, 2))
        for classifier, (test, training) in zip(runs.classifiers, figures, strict=True):
            ours = runs.scores(name, classifier, "training_percent_correct").mean()
            cells += [_accuracy(runs, classifier, test), f"{ours:.2f} ({training:.2f})"]
        centroids = runs.scores(name, "stepwise", "centroids").mean()
        print_row(name, *cells, f"{centroids:.0f}")


def tree_table(experiment: Experiment, number: str, augmented: str) -> None:
    print(f"\n## Table {number}: {augmented}\n")
    print_header("Data", "j48", augmented, "gain", "j48's leaves", "leaves")
    gains, their_gains = [], []
    for name, data in experiment.data_sets(published.TREES):
        is_mixed = any(data.attributes[index].is_nominal for index in data.predictors)
        trained = augmented if is_mixed else "sads"  # without labels to split by, they are one
        runs = experiment.compare(["j48", trained], name, data, experiment.runs)
        theirs = {"j48": published.TREES[name]["j48"], trained: published.TREES[name][augmented]}
        gains.append(runs.scores(name, trained) - runs.scores(name, "j48"))
        their_gains.append(theirs[trained][0] - theirs["j48"][0])
        print_row(
            *(name, *(_accuracy(runs, c, theirs[c][0]) for c in theirs)),
            f"{with_interval(gains[-1:])} ({their_gains[-1]:.2f})",
            *(f"{runs.scores(name, c, 'leaves').mean():.0f} ({theirs[c][1]:.0f})" for c in theirs),
        )
    if gains:
        mean = f"{with_interval(gains)} ({np.mean(their_gains):.2f})"
        print_row("**mean**", "", "", mean, "", "")
        by_run = np.mean(gains, axis=0)  # the paper too has one split of each set
        print(f"\nThe mean gain of a single run goes from {min(by_run):.2f} to {max(by_run):.2f}.")


def _accuracy(runs: Comparison, classifier: str, theirs: float) -> str:
    """With the paper's mark for the significantly better of the two, by its plain paired test."""
    (name,), (other,) = runs.data_sets, set(runs.classifiers) - {classifier}
    scores = runs.scores(name, classifier)
    is_better = scores.mean() > runs.scores(name, other).mean()
    mark = r"\*" * bool(is_better and runs.p_value(name, classifier, other, test="paired") < 0.05)
    return f"{scores.mean():.2f}{mark} ± {scores.std(ddof=1):.2f} ({theirs:.2f})"
