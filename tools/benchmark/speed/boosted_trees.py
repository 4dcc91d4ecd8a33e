"""Warm times of `cooperative` against LightGBM, which gets its frames ready made."""

import numpy as np
import pandas as pd

import clcentroid
from tools.benchmark.common import Setup, alternating, print_header, print_row
from tools.benchmark.quality.everyday import (
    Split,
    fitted_peer,
    loss,
    peer_table,
    tables,
)

LARGE_ROWS, LARGE_CELLS = 100_000, 10**7  # a large batch repeats the test rows up to either


def run(setup: Setup) -> None:
    print_header(
        *("Table", "fit, s", "over LightGBM's", "`fast` over LightGBM's"),
        *("`fast`: loss over LightGBM's", "predicting: speed-up on LightGBM"),
        "the same, for a large batch",
    )
    lines = []
    for kind in ("cls", "reg"):
        for first, *_ in tables(setup, kind):
            lines.append(line := _measure(setup, first))
            print_row(first.name, *line)
    print_row("**geometric mean**", *np.exp(np.mean(np.log(lines), axis=0)))


def as_frame(data: clcentroid.Instances) -> pd.DataFrame:
    columns = {}
    for index in data.predictors:
        attribute, column = data.attributes[index], data.columns[index]
        is_nominal = attribute.is_nominal
        columns[attribute.name] = (
            pd.Categorical.from_codes(column, attribute.values) if is_nominal else column
        )
    return pd.DataFrame(columns)


def _measure(setup: Setup, split: Split) -> list[float]:
    _, seed, train, test = split
    normal, fast = (
        clcentroid.create("cooperative", device=setup.device, effort=effort, seed=seed)
        for effort in ("normal", "fast")
    )
    known, unknown = peer_table("LightGBM", train), peer_table("LightGBM", test)
    is_nominal = train.class_attribute.is_nominal
    peer = fitted_peer("LightGBM", known, train, seed)
    theirs = peer.predict_proba if is_nominal else peer.predict
    fast.build_classifier(train)
    works = [
        lambda: normal.build_classifier(train),
        lambda: fast.build_classifier(train),
        lambda: fitted_peer("LightGBM", known, train, seed),
    ]
    is_wide = len(train.predictors) > 100
    fit, fast_fit, light = alternating(works, 1 if is_wide else 2).min(axis=0)

    def speed_up(rows: clcentroid.Instances) -> float:
        frame, their_frame = as_frame(rows), peer_table("LightGBM", rows)
        times = alternating([lambda: normal.predict(frame), lambda: theirs(their_frame)], 5)
        return float(times[:, 1].min() / times[:, 0].min())

    large = test[np.arange(min(LARGE_ROWS, LARGE_CELLS // test.num_attributes)) % len(test)]
    ours = fast.distributions_for_instances(test) if is_nominal else fast.predict(test)
    ratio = loss(ours, test) / loss(theirs(unknown), test)
    on_large = speed_up(large)  # first, as it opens the device for every later batch
    return [fit, fit / light, fast_fit / light, ratio, speed_up(test), on_large]
