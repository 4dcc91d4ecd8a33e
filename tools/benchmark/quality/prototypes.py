"""`cooperative` against per-class k-means and sklvq's GLVQ, with as many prototypes in all.

sklvq needs old packages, so it runs in an environment of its own, named by SKLVQ_PYTHON:

    pip install sklvq scikit-learn==1.3.2 scipy==1.10.1 'numpy<2'

Each peer gets the better of two allotments of prototypes to classes: ours, and by class size.
"""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin

from clcentroid.arrays import Floats, Ints
from tools.benchmark.common import Setup, accuracy, first_split, print_header, print_row
from tools.benchmark.quality import forest
from tools.benchmark.quality.peers import standardised

# sklvq takes minutes on each of these, so they run only if --sets names them.
LARGE = ["magic", "shuttle", "letter", "skin", "pendigits", "adult"]
GLVQ = """
import sys, numpy as np, sklvq
np.int = int  # sklvq still uses this alias
data = np.load(sys.argv[1])
model = sklvq.GLVQ(prototype_n_per_class=data["counts"], random_state=1)
print(*model.fit(data["known"], data["classes"]).predict(data["unknown"]))
"""


def run(setup: Setup) -> None:
    print_header("Data", "prototypes", "cooperative", "k-means", "GLVQ")
    table = []
    for name, data in setup.data_sets(n for n in forest.SETS if setup.only or n not in LARGE):
        train, test = first_split(data)
        model = setup.trained("cooperative", train)
        known, unknown = standardised(train, test)
        labels, sizes = np.unique(train.classes, return_counts=True)
        ours = np.bincount(model.prototypes().classes)[labels]
        by_size = _by_size(sizes, ours.sum())
        allotments = np.unique(np.minimum([ours, by_size], sizes), axis=0)
        peers = [
            max(np.mean(peer(n, known, train.classes, unknown) == test.classes) for n in allotments)
            for peer in (_k_means, _glvq)
        ]
        table.append([accuracy(model, test), *np.multiply(peers, 100)])
        print_row(name, ours.sum(), *table[-1])
    print_row("**mean**", "", *np.mean(table, axis=0))


def _by_size(sizes: np.ndarray, total: int) -> np.ndarray:
    counts = np.ones(len(sizes), int)
    while counts.sum() < total:
        counts[np.argmax(sizes / (counts + 0.5))] += 1
    return counts


def _k_means(counts: Ints, known: Floats, classes: Ints, unknown: Floats) -> Ints:
    labels = np.unique(classes)
    centres = [
        KMeans(count, n_init=3, random_state=1).fit(known[classes == label]).cluster_centers_
        for label, count in zip(labels, counts, strict=True)
    ]
    return np.repeat(labels, counts)[pairwise_distances_argmin(unknown, np.vstack(centres))]


def _glvq(counts: Ints, known: Floats, classes: Ints, unknown: Floats) -> Ints:
    if "SKLVQ_PYTHON" not in os.environ:
        raise SystemExit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "problem.npz")
        np.savez(path, counts=counts, known=known, classes=classes, unknown=unknown)
        printed = subprocess.check_output([os.environ["SKLVQ_PYTHON"], "-c", GLVQ, path])
    return np.array(printed.split(), int)
