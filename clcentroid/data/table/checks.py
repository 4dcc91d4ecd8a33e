"""What a table's names, columns and weights must be like, and how they are then held."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clcentroid.data.columns.attribute import MISSING_CODE, Attribute, Column, missing_column
from clcentroid.data.columns.sparse_columns import SparseColumns, fits_matrix, nominal_mask
from clcentroid.errors import ClcentroidError, quoted


def check_names(names: Sequence[str]) -> None:
    if not names:
        raise ClcentroidError("a table needs at least one attribute")
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise ClcentroidError(f"two attributes are named {quoted(repeated)}")


def checked_column(attribute: Attribute, values: ArrayLike) -> Column:
    name = f"attribute {quoted(attribute.name)}"
    storage = missing_column(attribute, 0).dtype
    try:
        column = np.asarray(values, None if attribute.is_nominal else storage)
    except (TypeError, ValueError) as error:
        raise ClcentroidError(f"{name}: {error}") from error
    if column.ndim != 1:
        raise ClcentroidError(f"{name} needs one value per row, not shape {column.shape}")
    if attribute.is_nominal and column.size:
        whole = column.dtype.kind in "iu"
        if not whole or column.min() < MISSING_CODE or column.max() >= attribute.num_values:
            raise ClcentroidError(f"{name} needs the indices of its labels, or -1 for missing")
    return read_only(column.astype(storage, copy=False))


def checked_sparse(attributes: Sequence[Attribute], columns: SparseColumns) -> SparseColumns:
    """The matrix is our own work, but a caller may have given it to other attributes."""
    dense = {i: checked_column(attributes[i], column) for i, column in columns.dense.items()}
    is_nominal = nominal_mask(attributes)
    is_wrong = (is_nominal != columns.is_nominal) | ~np.array(list(map(fits_matrix, attributes)))
    is_wrong[list(dense)] = False
    if is_nominal.sum() > is_nominal[list(dense)].sum():
        sizes = np.array([attribute.num_values for attribute in attributes])
        places, values = columns.matrix.indices, columns.matrix.data
        is_wrong[places[is_nominal[places] & (values >= sizes[places])]] = True
    for index in np.flatnonzero(is_wrong).tolist():  # converted or refused, as any column is
        dense[index] = checked_column(attributes[index], columns[index])
    matrix = columns.matrix
    if is_wrong.any():
        matrix = matrix.copy()
        matrix.data[is_wrong[matrix.indices]] = 0
        matrix.eliminate_zeros()
    return SparseColumns(matrix, is_nominal, dense)


def checked_weights(values: ArrayLike | None, rows: int) -> NDArray[np.float64]:
    try:
        weights = np.ones(rows) if values is None else np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise ClcentroidError(f"row weights: {error}") from error
    if weights.shape != (rows,):
        raise ClcentroidError(f"{rows} rows need {rows} weights, not shape {weights.shape}")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ClcentroidError("row weights must be finite and not negative")
    return read_only(weights)


def read_only(array: Column) -> Column:
    view = array.view()
    view.flags.writeable = False
    return view
