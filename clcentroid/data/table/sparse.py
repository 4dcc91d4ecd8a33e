"""Any table's values that are not zero, however it is stored, and tables made of such values.

A nominal value counts as its label's index. A missing value is NaN, and so not zero.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from clcentroid.arrays import Ints
from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.columns.sparse_columns import Matrix, SparseColumns, as_matrix, moved
from clcentroid.data.table.instances import Instances


def sparse_table(
    attributes: Sequence[Attribute],
    dense: Mapping[int, Column],
    matrix: Matrix,
    *,
    weights: ArrayLike | None = None,
    class_index: int | None = -1,
    relationname: str = "data",
) -> Instances:
    """`dense` has some columns by their positions, and `matrix` all the others, in order."""
    places = np.delete(np.arange(len(attributes)), list(dense))
    is_nominal = np.array([attribute.is_nominal for attribute in attributes])
    columns = SparseColumns(moved(as_matrix(matrix), places, len(attributes)), is_nominal, dense)
    return Instances(
        attributes, columns, weights=weights, class_index=class_index, relationname=relationname
    )


def dense_columns(data: Instances) -> Mapping[int, Column]:
    """The columns that are held dense, by their positions."""
    columns = data.columns
    return columns.dense if isinstance(columns, SparseColumns) else dict(enumerate(columns))


def nonzero_counts(data: Instances) -> Ints:
    """For each attribute, the number of rows whose value is not zero."""
    counts = np.zeros(data.num_attributes, np.int64)
    if isinstance(data.columns, SparseColumns):
        counts += np.bincount(data.columns.matrix.indices, minlength=len(counts))
    for index, column in dense_columns(data).items():
        counts[index] = len(column) if column.dtype == object else np.count_nonzero(column)
    return counts


def sparse_matrix(data: Instances, attributes: Sequence[int] | Ints) -> Matrix:
    """Rows × these numeric or nominal attributes, as a new matrix with sorted indices."""
    indices = np.asarray(attributes, np.intp)
    if not isinstance(data.columns, SparseColumns):
        return _compressed(data, indices.tolist())
    columns = data.columns.of_columns(indices)
    if not columns.dense:
        return columns.matrix
    places = np.array(list(columns.dense))
    others = moved(_compressed(data, indices[places].tolist()), places, len(indices))
    return as_matrix(columns.matrix + others)


def _compressed(data: Instances, indices: Iterable[int]) -> Matrix:
    from scipy.sparse import csc_array

    rows, values = [np.empty(0, np.int32)], [np.empty(0)]
    for column in map(data.values, indices):
        rows.append(np.flatnonzero(column).astype(np.int32))
        values.append(column[rows[-1]])
    entries = np.concatenate(values), np.concatenate(rows), np.cumsum(list(map(len, rows)))
    return as_matrix(csc_array(entries, shape=(len(data), len(rows) - 1)))
