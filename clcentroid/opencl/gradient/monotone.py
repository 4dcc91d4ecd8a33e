"""The rules by which class 1's score less class 0's is monotone in some curves.

The first coordinate of each view is a corridor. Only the monotone curves move a point along it, and
never out of it. Class 0's prototypes lie beyond its lower end, and class 1's beyond its upper end.
So a step up the corridor nears every prototype of class 1, and leaves every one of class 0. How
much that matters depends on the other coordinates, so other attributes can interact with the curve.

A monotone curve is 0 in the other coordinates. It keeps its direction in the corridors and in class
1's additive term, and the opposite in class 0's.
"""

import numpy as np

from clcentroid.opencl.gradient.problem import Parameters, Rows

CORRIDOR = 2.0  # half its width
_MARGIN = 0.99  # so that rounding to half precision cannot lead out of the corridor


def lane(rows: Rows) -> float:
    """How far one monotone curve may move a point from the corridor's middle; 0 without any."""
    count = int(np.count_nonzero(rows.directions))
    return _MARGIN * CORRIDOR / count if count else 0.0


def within_rules(parameters: Parameters, rows: Rows, lower_prototypes: int) -> Parameters:
    """The engine's steps keep to the rules only to within their rounding."""
    if not (reach := lane(rows)):
        return parameters
    (views, count, rank), table = parameters.prototypes.shape, parameters.table.copy()
    corridors = np.arange(views) * rank
    table[:, corridors] = 0
    signs = np.zeros(table.shape[1])
    signs[corridors], signs[views * rank :] = 1, (-1, 1)
    for curve in np.flatnonzero(rows.directions):
        slots, own = slice(*rows.starts[curve : curve + 2]), signs * rows.directions[curve]
        table[slots] = own * np.maximum.accumulate(own * parameters.table[slots])
    table[:, corridors] = table[:, corridors].clip(-reach, reach)
    prototypes = parameters.prototypes.copy()
    sides = np.where(np.arange(count) < lower_prototypes, -1, 1)
    prototypes[:, :, 0] = sides * np.maximum(sides * prototypes[:, :, 0], CORRIDOR)
    return Parameters(table, prototypes, parameters.biases)
