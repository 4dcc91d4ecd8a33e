"""How well the segments that `show` lists separate two classes, beside as many leaves of a tree.

A test row gets the training rate of its segment or leaf. The tree is scikit-learn's, grown by its
best splits first, with whichever of its two criteria does better on the test rows.
"""

from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from clcentroid import Classifier
from tools.benchmark.common import Setup, print_header, print_row
from tools.benchmark.quality.everyday import Split, tables
from tools.benchmark.quality.peers import one_hot

SETS = ["credit_default", "telco_churn"]
SEEDS = range(1, 6)


def run(setup: Setup) -> None:
    print_header("Table", "fits", "segments", "AUC, %", "tree", "lead", "worst lead")
    for splits in tables(replace(setup, only=setup.only or SETS), "cls"):
        sizes, ours, theirs = np.transpose(
            [
                measure(
                    setup.trained("cooperative", one.train, seed=seed, effort=setup.effort), one
                )
                for one in splits
                for seed in SEEDS
            ]
        )
        counts, leads = (
            " to ".join(f"{n:.0f}" for n in np.unique([min(sizes), max(sizes)])),
            ours - theirs,
        )
        figures = ours.mean(), theirs.mean(), leads.mean(), leads.min()
        print_row(splits[0].name, len(sizes), counts, *figures)


def measure(model: Classifier, split: Split) -> tuple[int, float, float]:
    """The number of segments, their AUC and the tree's. A row without one gets the base rate."""
    train, test = split.train, split.test
    segments = model.segments().about(1)  # type: ignore[attr-defined]
    rates = np.append(train.classes.mean(), segments.rates)
    ours = rates[np.nan_to_num(model.explain(test).values("segment")).astype(int)]
    trees = [
        DecisionTreeClassifier(criterion=name, max_leaf_nodes=len(segments), random_state=1)
        .fit(one_hot(train), train.classes)
        .predict_proba(one_hot(test))[:, 1]
        for name in ("gini", "log_loss")
    ]
    own, *others = (100 * roc_auc_score(test.classes, scores) for scores in (ours, *trees))
    return len(segments), own, max(others)
