"""A nearest-centroid model in the steps that exports are written from.

The nearest centroid c has the largest 2 x·c - c·c, which is a sum over the attributes. So each
centroid gets one coordinate, however many labels the attributes have.
"""

from collections.abc import Iterator

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.classifiers.common.encoding import FAR, Encoder
from clcentroid.classifiers.description import Curve, Largest, Lookup, Sum
from clcentroid.data.table.instances import Instances


def described_scores(
    encoder: Encoder, header: Instances, centroids: Floats, classes: Ints, temperature: float
) -> Sum:
    inputs, lines = zip(*_inputs(encoder, header, centroids.astype(np.float64).T), strict=True)
    table = np.vstack(lines) / temperature
    return Sum(inputs, table, [Largest(classes)], np.zeros(classes[-1] + 1))


def _inputs(
    encoder: Encoder, header: Instances, coordinates: Floats
) -> Iterator[tuple[Curve | Lookup, Floats]]:
    for index, span in encoder.spans().items():
        own, means = coordinates[span], encoder.means[span]
        squares = (own**2).sum(axis=0)
        if header.attributes[index].is_nominal:
            positions = np.full(header.attributes[index].num_values + 1, float(len(own)))
            positions[encoder.labels[span]] = range(len(own))
            lines = 2 * np.vstack([own, means @ own]) - squares
            yield Lookup(index, len(lines), positions), lines
        else:
            attribute, knots = header.attributes[index], encoder.ranges[index]
            bounds = np.array([attribute.lower_bound, attribute.upper_bound], np.float64)
            places = (bounds / 2 - knots[0] / 2) / np.diff(knots / 2)
            low, high = np.where(np.isnan(bounds), (-FAR, FAR), places).clip(-FAR, FAR).tolist()
            curve = Curve(index, knots, float(means[0]), (low, high))
            yield curve, np.vstack([-squares, 2 * own - squares])
