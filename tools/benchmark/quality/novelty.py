"""Each digit in turn is left out of training, and its test rows are told from the others'."""

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from tools.benchmark.common import Setup, first_split, print_header, print_row


def run(setup: Setup) -> None:
    for _, data in setup.data_sets(["pendigits"]):
        train, test = first_split(data)
        print_header("Left out", "AUC", "of 1 - confidence", "of an isolation forest")
        lines = []
        for code, label in enumerate(data.class_attribute.values):
            known = train[train.classes != code]
            model = setup.trained("cooperative", known, effort=setup.effort)
            forest = IsolationForest(random_state=1).fit(known.select(data.predictors).to_numpy())
            scores = (
                model.novelty(test),
                -model.distributions_for_instances(test).max(axis=1),
                -forest.score_samples(test.select(data.predictors).to_numpy()),
            )
            lines.append([roc_auc_score(test.classes == code, score) for score in scores])
            print_row(label, *(f"{area:.3f}" for area in lines[-1]))
        for title, summary in (("**mean**", np.mean), ("**worst**", np.min)):
            print_row(title, *(f"{area:.3f}" for area in summary(lines, axis=0)))
