"""`cooperative` against a default random forest: file size, and warm times to fit and predict.

The forest is given its one-hot matrix ready made, while our times include coding the table.
"""

import pickle

import numpy as np

import clcentroid
from clcentroid import Instances
from clcentroid.core.classifier import model_bytes
from tools.benchmark.common import Setup, first_split, print_header, print_row, seconds
from tools.benchmark.quality.peers import forest, one_hot

ROUNDS = 3


def run(setup: Setup) -> None:
    print_header(
        *("Data", "file, kB", "forest's", "ratio", "fit, s", "forest's", "ratio"),
        *("predict, ms", "forest's", "speed-up"),
    )
    for name, data in setup.data_sets(["letter", "magic", "adult"]):
        print_row(name, *_measure(setup, *first_split(data)))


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

    size, peer_size = len(model_bytes(model)), len(pickle.dumps(peer))
    return [
        *(f"{size / 1000:.0f}", f"{peer_size / 1000:,.0f}", f"1/{peer_size / size:,.0f}"),
        *(fit, peer_fit, fit / peer_fit),
        *(1000 * predict, 1000 * peer_predict, peer_predict / predict),
    ]
