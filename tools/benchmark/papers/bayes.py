"""The share of test rows on which `naive-bayes` and Weka's agree. Run tools/fetch-weka first."""

import tempfile
from pathlib import Path

import numpy as np

import clcentroid
from tools.benchmark.common import Setup, first_split, print_header, print_row
from tools.benchmark.papers.boosting import SETS
from tools.benchmark.weka import run_weka


def run(setup: Setup) -> None:
    print_header("Data", "agreement", "with -D")
    for name, data in setup.data_sets(SETS):
        train, test = first_split(data, 0.2)
        shares = []
        with tempfile.TemporaryDirectory() as folder:
            files = [str(Path(folder, part)) for part in ("train.arff", "test.arff")]
            clcentroid.save(train, files[0])
            clcentroid.save(test, files[1])
            for flags in ([], ["-D"]):
                words = ["-t", files[0], "-T", files[1], "-p", "0", *flags]
                listing = run_weka("bayes.NaiveBayes", *words)
                rows = [line.split() for line in listing.splitlines() if ":" in line]
                theirs = np.array([int(row[2].partition(":")[0]) - 1 for row in rows])
                model = setup.trained("naive-bayes", train, discretize=bool(flags))
                shares.append(100 * np.mean(model.classify_instances(test) == theirs))
        print_row(name, *shares)
