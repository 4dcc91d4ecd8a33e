"""Each objective's own measure on test rows, beside the default objective's."""

import numpy as np
from sklearn.metrics import balanced_accuracy_score, f1_score

from tools.benchmark.common import Setup, print_header, print_row, splits

SPLITS = 3


def run(setup: Setup) -> None:
    print("Costs: missing a class other than the commonest costs 10, any other error 1.\n")
    print_header("Data", "Measure", "objective accuracy", "its own objective")
    for name, data in setup.data_sets(["shuttle", "adult"]):
        costs = 10 * (1 - np.eye(data.num_classes))
        costs[np.bincount(data.classes).argmax()] /= 10
        objectives = [{"objective": "balanced-accuracy"}, {"objective": "macro-f1"}]
        options = [{}, *objectives, {"cost_matrix": costs}]
        scores = np.zeros((len(options), 3))
        for seed, train, test in splits(data, SPLITS):
            for line, chosen in zip(scores, options, strict=True):
                model = setup.trained("cooperative", train, seed=seed, **chosen)
                pair = test.classes, model.classify_instances(test)
                balanced, f1 = balanced_accuracy_score(*pair), f1_score(*pair, average="macro")
                line += np.multiply([balanced, f1, costs[pair].mean()], 100 / SPLITS)
        for index, measure in enumerate(["balanced accuracy", "macro F1", "cost per 100 rows"]):
            print_row(name, measure, scores[0, index], scores[index + 1, index])
