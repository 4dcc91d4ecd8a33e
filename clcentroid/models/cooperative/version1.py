"""Converting a model of state version 1: one linear map of coded attributes, then the nearest
prototype. Each code, times its lines of the map, becomes an input with its lines of the table.
"""

from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.data.columns.attribute import MISSING_CODE
from clcentroid.data.table.instances import Instances
from clcentroid.models.cooperative.predictor import Predictor, PrototypeSummary, stored_curve
from clcentroid.models.swarm.nearest import stored_classes
from clcentroid.scoring.inputs import Input, Lookup
from clcentroid.scoring.links import Link, Power, Shares
from clcentroid.scoring.model import Description, Nearest, Sum
from clcentroid.scoring.state import State

_LABEL_SIZE = 1.3  # of a label's code, beside a number's deviation of 1
_LEAST_DISTANCE = 1e-5


class _Coded(NamedTuple):
    """One attribute, read from centroids whose first coordinates are its own."""

    inputs: list[Input]
    codes: Floats  # the inputs' lines × the attribute's lines of the map
    typical: Floats  # its value in each prototype


def converted(state: State, header: Instances) -> Predictor:
    labels, classes = stored_classes(state, header.num_classes)
    mapping = state.numbers("map", None, None)
    centroids = state.numbers("centroids", len(classes), len(mapping))
    values = np.full((len(classes), header.num_attributes), np.nan)
    values[:, header.class_index] = labels[classes]

    inputs, lines, used, first = [], [np.empty((0, mapping.shape[1]))], [], 0
    for index in header.predictors:
        attribute = header.attributes[index]
        if attribute.is_numeric and f"knots {index}" in state.arrays:
            coded = _coded_number(state, index, centroids[:, first:])
        elif attribute.is_nominal and f"table {index}" in state.arrays:
            coded = _coded_label(state, index, attribute.num_values, centroids[:, first:])
        else:
            continue
        inputs += coded.inputs
        lines.append(coded.codes @ mapping[first : (first := first + coded.codes.shape[1])])
        values[:, index] = coded.typical
        used.append(index)
    if first != len(mapping):
        raise ValueError("the map does not fit the attributes")

    link: Link = Power(
        float(state.values["power"]), state.positive("bend"), state.positive("temperature")
    )
    biases: Floats = np.full(len(labels), -_LEAST_DISTANCE)
    priors = state.numbers("priors", len(labels))
    if not inputs:
        link, biases = Shares(), priors
    view = Nearest(centroids.astype(np.float64) @ mapping, classes)
    description = Description(header, Sum(inputs, np.vstack(lines), [view], biases), link, labels)
    relevance = np.zeros(header.num_attributes)
    relevance[used] = state.numbers("relevance", len(used))
    cover = state.numbers("cover", len(classes), 2)
    summary = PrototypeSummary(values, np.zeros(len(classes), np.intp), cover, relevance)
    return Predictor(description, summary, np.empty((0, 0)), version1=state)


def _coded_number(state: State, index: int, centroids: Floats) -> _Coded:
    """A rising broken line. Where missing values were common, they have a second code."""
    knots, heights = state.numbers(f"knots {index}", 2, None).astype(np.float64)
    typical = 2 * np.interp(centroids[:, 0], heights, knots / 2)  # halves cannot overflow
    if not len(gap_share := state.numbers(f"gap_share {index}", None)):
        return _Coded([stored_curve(index, knots)], heights[:, None], typical)
    codes = np.zeros((len(knots) + 2, 2))
    codes[:-2, 0], codes[-2:, 1] = heights, _LABEL_SIZE * (np.arange(2.0) - gap_share)
    typical[centroids[:, 1] / _LABEL_SIZE + gap_share > 0.5] = np.nan
    gaps = Lookup(index, 2, np.arange(2.0), np.empty(0))
    return _Coded([stored_curve(index, knots), gaps], codes, typical)


def _coded_label(state: State, index: int, labels: int, centroids: Floats) -> _Coded:
    """The last line of codes serves for a missing or unseen label."""
    codes = state.numbers(f"table {index}", None, labels + 1).T.astype(np.float64)
    shown = state.indices(f"shown {index}", None, least=MISSING_CODE, below=labels)
    own = centroids[:, : codes.shape[1]]
    distances = (codes[shown] ** 2).sum(axis=1) - 2 * own @ codes[shown].T
    lookup = Lookup(index, labels + 1, np.arange(labels + 1.0))
    return _Coded([lookup], codes, shown[distances.argmin(axis=1)] * 1.0)
