"""Asking Weka for a listing of its predictions, and reading it."""

import numpy as np

OUTPUT = "weka.classifiers.evaluation.output.prediction."
PROBABILITY_LISTING = "-classifications", OUTPUT + "CSV -distribution -decimals 40"


def probabilities(listing):
    rows = [
        line.replace("*", "").split(",")[4:] for line in listing.split("\n") if line[:1].isdigit()
    ]
    return np.array(rows, float)
