"""Reading back what a picture shows."""

from xml.etree import ElementTree

import numpy as np
from matplotlib.collections import PathCollection

from clcentroid import Evaluation


def evaluated(model, data):
    evaluation = Evaluation(data)
    evaluation.test_model(model, data)
    return evaluation


def svg_texts(path):
    return [element.text for element in ElementTree.parse(path).iterfind(".//{*}text")]


def notes(figure):
    return figure.axes[0].texts[-1].get_text()


def scattered(ax):
    return [np.asarray(c.get_offsets()) for c in ax.collections if isinstance(c, PathCollection)]
