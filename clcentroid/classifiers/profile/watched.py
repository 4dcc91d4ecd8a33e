"""A table's values of the attributes that are compared with the training rows'."""

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.classifiers.profile.profile import Profile
from clcentroid.data.columns.attribute import is_missing
from clcentroid.data.columns.conversion import converted
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import places_of
from clcentroid.data.table.sparse import is_sparse, sparse_matrix


def watched_cells(data: Instances, profile: Profile) -> Floats:
    """Watched attributes × rows: numbers or labels' indices, NaN where missing and -1 if unknown.

    The rows must be as the user gave them, since matching takes unknown labels for missing.
    """
    attributes, watched = profile.header.attributes, profile.watched.tolist()
    places = watched
    if data.attributes != attributes:
        inputs = profile.input_header
        found = places_of(inputs, data.attribute_names())
        places = [found[inputs.index_of(attributes[index].name)] for index in watched]
    elif is_sparse(data):
        return sparse_matrix(data, watched).T.toarray()
    cells = np.empty((len(watched), len(data)))
    for line, index, place in zip(cells, watched, places, strict=True):
        given, target = data.columns[place], attributes[index]
        line[:] = converted(data.attributes[place], given, target)
        if target.is_nominal:
            line[is_missing(given)] = np.nan
    return cells
