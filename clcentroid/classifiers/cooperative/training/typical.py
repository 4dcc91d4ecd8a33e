"""The typical values of groups of rows."""

import numpy as np

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.labels import LEAST_ROWS
from clcentroid.data.table.sparse import sparse_matrix

_CELLS_AT_ONCE = 1 << 16


def typical_values(data: Instances, groups: Ints, rows: Ints, sparse: Ints) -> Floats:
    """Groups × attributes, from pairs of a group and a row. A sparse attribute gets its mean, as
    its median is nearly always 0.
    """
    count, weights = int(groups[-1]) + 1, data.weights[rows]
    values = np.empty((count, data.num_attributes))
    is_nominal = np.array([attribute.is_nominal for attribute in data.attributes])
    is_dense = ~np.isin(np.arange(data.num_attributes), sparse)
    for kind, summary in ((is_nominal, _modes), (~is_nominal, _medians)):
        own, step = np.flatnonzero(kind & is_dense), _CELLS_AT_ONCE // len(rows) + 1
        for first in range(0, len(own), step):
            part = own[first : first + step]
            cells = np.array([data.columns[index][rows] for index in part])
            values[:, part] = summary(cells, groups, weights).T
    if len(sparse):
        values[:, sparse] = _means(data, groups, rows, sparse)
        values[:, is_nominal] = values[:, is_nominal].round()
    return values


def blurred_values(data: Instances, rows: Ints, sparse: Ints) -> Floats:
    """For each line of a few `rows`. Numbers get their mean, as a median would be one row's own."""
    count, size = rows.shape
    if not count or size < LEAST_ROWS:
        return np.full((count, data.num_attributes), np.nan)
    even = data._with_rows(data.columns, np.ones(len(data)))
    values = typical_values(even, np.arange(count).repeat(size), rows.ravel(), sparse)
    for index in np.setdiff1d(range(data.num_attributes), sparse).tolist():
        if data.attributes[index].is_numeric:
            cells = data.columns[index][rows]
            means = (cells[:, 0] / 2 + ((cells / 2 - cells[:, :1] / 2) / size).sum(axis=1)) * 2
            values[:, index] = np.where((cells % 1 == 0).all(axis=1), means.round(), means)
    return values


def _modes(codes: Ints, groups: Ints, weights: Floats) -> Floats:
    """Attributes × groups: the commonest label; NaN if missing values are commoner."""
    size, count = int(codes.max()) + 2, int(groups[-1]) + 1
    keys = (np.arange(len(codes))[:, None] * count + groups) * size + codes % size
    cells, places = np.unique(keys.ravel(), return_inverse=True)
    owners, masses = cells // size, sum_by(places, np.tile(weights, len(codes)))
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    tops = np.flatnonzero(masses == np.maximum.reduceat(masses, firsts)[owners])
    modes = cells[tops[np.searchsorted(tops, firsts)]] % size
    return np.where(modes == size - 1, np.nan, modes).reshape(len(codes), count)


def _medians(numbers: Floats, groups: Ints, weights: Floats) -> Floats:
    """Attributes × groups; NaN where most values are missing."""
    order = numbers.argsort(axis=1)  # NaN comes last
    by_group = groups.astype(np.min_scalar_type(groups[-1]))[order].argsort(axis=1, kind="stable")
    order = np.take_along_axis(order, by_group, axis=1)
    numbers, firsts = np.take_along_axis(numbers, order, axis=1), np.unique(groups, True)[1]
    shares = (weights / sum_by(groups, weights)[groups])[order]
    known = np.add.reduceat(shares * ~np.isnan(numbers), firsts, axis=1)
    is_below = shares.cumsum(axis=1) - groups < known[:, groups] / 2 - 1e-9
    medians = np.take_along_axis(numbers, firsts + np.add.reduceat(is_below, firsts, 1, int), 1)
    return np.where(known >= 0.5 - 1e-9, medians, np.nan)


def _means(data: Instances, groups: Ints, rows: Ints, attributes: Ints) -> Floats:
    from scipy.sparse import csr_array

    weights, matrix = data.weights[rows], sparse_matrix(data, attributes)
    matrix.data = np.nan_to_num(matrix.data)
    shape = int(groups[-1]) + 1, len(data)
    shares = csr_array((weights / sum_by(groups, weights)[groups], (groups, rows)), shape)
    # Three digits are enough to read, and make a smaller file.
    fractions, exponents = np.frexp((shares @ matrix).toarray())
    means: Floats = np.ldexp((fractions * 1024).round() / 1024, exponents)
    return means
