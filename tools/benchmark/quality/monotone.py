"""What monotone constraints cost `cooperative`, and what the same ones cost LightGBM.

They hold the three numeric attributes that have the strongest rank correlation with the class, in
the training rows, to its direction.
"""

import numpy as np
from scipy.stats import spearmanr

from clcentroid import Instances
from tools.benchmark.common import Setup, print_header, print_row
from tools.benchmark.quality.everyday import (
    Split,
    fitted_peer,
    loss,
    own_loss,
    peer_table,
    tables,
)

_CONSTRAINED = 3


def run(setup: Setup) -> None:
    print_header("Table", "loss over ours without", "LightGBM's over its own", "ours over its")
    ratios = []
    for split, *_ in (*tables(setup, "cls"), *tables(setup, "reg")):
        if split.train.class_attribute.num_values <= 2 and any(signs := _directions(split.train)):
            ours, theirs = _losses(setup, split, signs)
            free = _losses(setup, split, [0] * len(signs))
            ratios.append([ours / free[0], theirs / free[1], ours / theirs])
            print_row(split.name, *(f"{ratio:.3f}" for ratio in ratios[-1]))
    print_row("**geometric mean**", *(f"{r:.3f}" for r in np.exp(np.log(ratios).mean(axis=0))))


def _directions(data: Instances) -> list[int]:
    correlations = np.zeros(len(data.predictors))
    for place, index in enumerate(data.predictors):
        if data.attributes[index].is_numeric and np.nanstd(column := data.columns[index]):
            correlations[place] = spearmanr(column, data.classes, nan_policy="omit").statistic
    correlations[np.argsort(-np.abs(correlations))[_CONSTRAINED:]] = 0
    return np.sign(correlations).astype(int).tolist()


def _losses(setup: Setup, split: Split, signs: list[int]) -> tuple[float, float]:
    _, seed, train, test = split
    model = setup.trained("cooperative", train, seed=seed, monotone=signs)
    known, unknown = (peer_table("LightGBM", part) for part in (train, test))
    peer = fitted_peer("LightGBM", known, train, seed, monotone_constraints=signs)
    predict = peer.predict_proba if train.class_attribute.is_nominal else peer.predict
    return own_loss(model, test), loss(predict(unknown), test)
