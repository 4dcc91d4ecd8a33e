"""`cooperative` against a default random forest: file size, and warm times to fit and predict.

The forest is given its one-hot matrix ready made, while our times include coding the table.
"""

import pickle
import tempfile
from pathlib import Path

import numpy as np

import clcentroid
from clcentroid import Instances
from tools.benchmark.common import Setup, print_header, print_row, seconds, splits
from tools.benchmark.quality.peers import forest, one_hot

ROUNDS = 3


def run(setup: Setup) -> None:
    print_header(
        "Data",
        "file, kB",
        "forest's",
        "ratio",
        "fit, s",
        "forest's",
        "ratio",
        "predict, ms",
        "forest's",
        "speed-up",
    )
    for name, data in setup.data_sets(["letter", "magic", "adult"]):
        _, train, test = next(splits(data, 1))
        print_row(name, *_measure(setup, train, test))


def _measure(setup: Setup, train: Instances, test: Instances) -> list[object]:
    model, peer = clcentroid.create("cooperative", device=setup.device), forest(1)
    known, unknown = one_hot(train), one_hot(test)
    works = [
        (lambda: model.build_classifier(train), 1),
        (lambda: peer.fit(known, train.classes), 1),
        (lambda: model.predict(test), 5),
        (lambda: peer.predict(unknown), 5),
    ]
    times = [[seconds(work, repeats) for work, repeats in works] for _ in range(ROUNDS + 1)]
    fit, peer_fit, predict, peer_predict = np.median(times[1:], axis=0)

    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        size, peer_size = Path(folder, "model").stat().st_size, len(pickle.dumps(peer))
    return [
        *(f"{size / 1000:.0f}", f"{peer_size / 1000:,.0f}", f"1/{peer_size / size:,.0f}"),
        *(fit, peer_fit, fit / peer_fit),
        *(1000 * predict, 1000 * peer_predict, peer_predict / predict),
    ]
