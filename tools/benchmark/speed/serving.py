"""A freshly loaded model predicts 10,000 rows in a process without OpenCL, as on a server."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import clcentroid
from tools.benchmark.common import Setup, in_new_process, print_header, print_row, seconds
from tools.benchmark.quality.everyday import fitted_peer, peer_table, tables
from tools.benchmark.speed.boosted_trees import as_frame

ROWS = 10_000


def run(setup: Setup) -> None:
    print_header("Table", "prototypes", "ms", "over LightGBM's")
    ratios = []
    for kind in ("cls", "reg"):
        for (name, seed, train, test), *_ in tables(setup, kind):
            model, rows = setup.trained("cooperative", train), test[np.arange(ROWS) % len(test)]
            peer = fitted_peer("LightGBM", peer_table("LightGBM", train), train, seed)
            with tempfile.TemporaryDirectory() as folder:
                model.save(Path(folder, "ours"))
                peer.booster_.save_model(Path(folder, "theirs"))
                frames = as_frame(rows), peer_table("LightGBM", rows)
                ours, theirs = in_new_process(_times, Path(folder), *frames)
            ratios.append(ours / theirs)
            print_row(name, int(model.measures()["centroids"]), 1000 * ours, ratios[-1])
    print_row("**geometric mean**", "", "", float(np.exp(np.log(ratios).mean())))


def _times(folder: Path, frame: pd.DataFrame, their_frame: pd.DataFrame) -> np.ndarray:
    """The least of five first predictions, each by a model that was loaded just before."""
    from lightgbm import Booster

    times = []
    for _ in range(5):
        model, peer = clcentroid.load_model(folder / "ours"), Booster(model_file=folder / "theirs")
        works = (lambda m=model: m.predict(frame)), (lambda p=peer: p.predict(their_frame))
        times.append(list(map(seconds, works)))
    if "pyopencl" in sys.modules:
        raise RuntimeError("the prediction used OpenCL")
    return np.min(times, axis=0)
