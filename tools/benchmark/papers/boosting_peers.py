"""Other boosters on the splits of `boosting`. ParallelBoost's figures are quoted from the paper."""

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.ensemble import AdaBoostClassifier
from sklearn.naive_bayes import GaussianNB

from tools.benchmark.common import Setup, print_header, print_row, splits
from tools.benchmark.papers.boosting import SETS, SPLITS
from tools.benchmark.quality.peers import one_hot

ADABOOST_ROWS = 40_000  # it is too slow on the larger sets
PUBLISHED_ADABOOST = [92.83, 93.89, 86.9, 83.22, 85.13, 97.45, 92.43, 78.72, 99.14]
PUBLISHED_PARALLELBOOST = [92.9, 93.8, 77.21, 83.9, 85.7, 97.9, 93.21, 82.1, 99.18]


def run(setup: Setup) -> None:
    print_header(
        "Data", "AdaBoost over GaussianNB", "published", "ParallelBoost, published", "LightGBM"
    )
    for name, data in setup.data_sets(SETS):
        scores = []
        for seed, train, test in splits(data, SPLITS, 0.2):
            known, unknown = one_hot(train), one_hot(test)
            peers = [LGBMClassifier(reg_lambda=1, random_state=seed, n_jobs=setup.jobs, verbose=-1)]
            if len(data) <= ADABOOST_ROWS:
                peers.append(AdaBoostClassifier(GaussianNB(), random_state=seed))
            fitted = [peer.fit(known, train.classes) for peer in peers]
            scores.append([100 * peer.score(unknown, test.classes) for peer in fitted])
        lightgbm, *adaboost = np.mean(scores, axis=0)
        published = PUBLISHED_ADABOOST[SETS.index(name)], PUBLISHED_PARALLELBOOST[SETS.index(name)]
        print_row(name, *adaboost or [""], *published, lightgbm)
