"""A table's values of the attributes that are compared with the training rows'."""

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.classifiers.profile.profile import Profile
from clcentroid.data.columns.attribute import as_floats, is_missing
from clcentroid.data.columns.conversion import converted
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import places_of

UNKNOWN_LABEL = -1  # in place of the index of a label that the header lacks


def watched_cells(data: Instances, profile: Profile) -> Floats:
    """Watched attributes × rows: numbers or labels' indices, and NaN where missing.

    The rows must be as the user gave them, since matching takes unknown labels for missing.
    """
    cells, inputs = np.empty((len(profile.watched), len(data))), profile.input_header
    places = places_of(inputs, data.attribute_names())
    for line, index in zip(cells, profile.watched.tolist(), strict=True):
        target = profile.header.attributes[index]
        place = places[inputs.index_of(target.name)]
        column = converted(data.attributes[place], given := data.columns[place], target)
        line[:] = as_floats(column)
        if column is not given and target.is_nominal:
            line[(column < 0) & ~is_missing(given)] = UNKNOWN_LABEL
    return cells
