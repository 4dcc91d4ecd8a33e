"""The time of contributions for 10,000 rows against LightGBM's `pred_contrib`, on every core."""

import numpy as np

from tools.benchmark.common import Setup, alternating, print_header, print_row
from tools.benchmark.quality.everyday import Split, fitted_peer, peer_table, tables
from tools.benchmark.speed.boosted_trees import as_frame

ROWS = 10_000


def run(setup: Setup) -> None:
    print_header("Table", "seconds", "LightGBM's", "speed-up")
    speed_ups = []
    for split, *_ in (*tables(setup, "cls"), *tables(setup, "reg")):
        ours, theirs = _measure(setup, split)
        speed_ups.append(theirs / ours)
        print_row(split.name, f"{ours:.3f}", theirs, f"{speed_ups[-1]:.1f}")
    print_row("**geometric mean**", "", "", f"{np.exp(np.log(speed_ups).mean()):.1f}")


def _measure(setup: Setup, split: Split) -> np.ndarray:
    _, seed, train, test = split
    model = setup.trained("cooperative", train, seed=seed)
    peer = fitted_peer("LightGBM", peer_table("LightGBM", train), train, seed)
    rows = test[np.arange(ROWS) % len(test)]
    frame, table = as_frame(rows), peer_table("LightGBM", rows)
    works = [lambda: model.contributions(frame), lambda: peer.predict(table, pred_contrib=True)]
    return alternating(works, 2).min(axis=0)
