"""Columns that are mostly zero, held in one sparse matrix and made dense one at a time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import numpy as np

from clcentroid.arrays import Ints, Mask
from clcentroid.data import limits
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute, Column, missing_column

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Matrix: TypeAlias = "csr_array[np.float64, tuple[int, int]]"
_OMITTED = {"date": 0, "string": ""}  # by a sparse row; a relational value is then missing


def as_matrix(entries: Any, shape: tuple[int, int] | None = None) -> Matrix:
    """A new CSR matrix of floats with sorted indices, without repeated entries or stored zeros."""
    from scipy.sparse import csr_array

    matrix: Matrix = csr_array(entries, shape=shape, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if max(matrix.nnz, *matrix.shape) < 2**31:
        matrix.indices = matrix.indices.astype(np.int32, copy=False)
        matrix.indptr = matrix.indptr.astype(np.int32, copy=False)
    return matrix


def moved(matrix: Matrix, places: Ints, width: int) -> Matrix:
    """The matrix with each column at its place among `width`, and zeros in the others."""
    entries = matrix.data, places.astype(np.int32)[matrix.indices], matrix.indptr
    return as_matrix(entries, shape=(matrix.shape[0], width))


@dataclass(frozen=True, eq=False)
class SparseColumns(Sequence[Column]):
    """The columns of a table. Each is either in `dense`, by its position, or in `matrix`."""

    # Rows × all columns, as `as_matrix` makes it: numbers or labels' indices, NaN if missing.
    matrix: Matrix
    is_nominal: Mask
    dense: Mapping[int, Column]

    def __len__(self) -> int:
        return len(self.is_nominal)

    @overload
    def __getitem__(self, index: int) -> Column: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Column, ...]: ...
    def __getitem__(self, index: int | slice) -> Column | tuple[Column, ...]:
        if isinstance(index, slice):
            return tuple(self[place] for place in range(len(self))[index])
        index = range(len(self))[index]
        column = self.dense[index].view() if index in self.dense else self._made_dense(index)
        column.flags.writeable = False
        return column

    def __reduce__(self) -> Any:
        return SparseColumns, (self.matrix, self.is_nominal, self.dense)  # not the cache

    def of_rows(self, rows: Ints) -> SparseColumns:
        dense = {index: column[rows] for index, column in self.dense.items()}
        return SparseColumns(self.matrix[rows], self.is_nominal, dense)

    def of_columns(self, indices: Sequence[int] | Ints) -> SparseColumns:
        kept = np.arange(len(self))[np.asarray(indices, np.intp)]
        dense = {new: self.dense[old] for new, old in enumerate(kept.tolist()) if old in self.dense}
        matrix = self.matrix[:, kept]
        matrix.sort_indices()
        return SparseColumns(matrix, self.is_nominal[kept], dense)

    @cached_property
    def _by_column(self) -> Any:
        return self.matrix.tocsc()

    def _made_dense(self, index: int) -> Column:
        entries = slice(*self._by_column.indptr[index : index + 2])
        rows, values = self._by_column.indices[entries], self._by_column.data[entries]
        is_nominal = self.is_nominal[index]
        column = np.zeros(self.matrix.shape[0], np.int32 if is_nominal else np.float64)
        column[rows] = np.where(np.isnan(values), MISSING_CODE, values) if is_nominal else values
        return column


def fits_matrix(attribute: Attribute) -> bool:
    """Other attributes are held dense in any table."""
    return attribute.type == "numeric" or (attribute.is_nominal and attribute.num_values > 0)


def nominal_mask(attributes: Sequence[Attribute]) -> Mask:
    return np.array([attribute.type == "nominal" for attribute in attributes], bool)


def columns_of_rows(
    attributes: Sequence[Attribute], rows: Sequence[Mapping[int, Any]]
) -> SparseColumns:
    """Each row has stored values, or None for a missing one, by their attributes' positions."""
    numbers = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    indices = np.fromiter(chain.from_iterable(rows), np.intp, len(numbers))
    values = np.fromiter(chain.from_iterable(row.values() for row in rows), object, len(numbers))
    return columns_of_cells(attributes, len(rows), numbers, indices, values)


def columns_of_cells(
    attributes: Sequence[Attribute], count: int, rows: Ints, indices: Ints, values: Column
) -> SparseColumns:
    """`count` rows, from each cell's row, attribute and value, as in `columns_of_rows`."""
    is_dense = ~np.array(list(map(fits_matrix, attributes)))
    limits.check_cells(count, int(is_dense.sum()), "the sparse rows")
    kept = ~is_dense[indices]
    entries = values[kept].astype(np.float64), (rows[kept], indices[kept])
    matrix = as_matrix(entries, shape=(count, len(attributes)))
    dense = {i: missing_column(attributes[i], count) for i in np.flatnonzero(is_dense).tolist()}
    for index, column in dense.items():
        if (kind := attributes[index].type) in _OMITTED:
            column[:] = _OMITTED[kind]
    for row, index, value in zip(rows[~kept], indices[~kept], values[~kept], strict=True):
        dense[index][row] = missing_column(attributes[index], 1)[0] if value is None else value
    return SparseColumns(matrix, nominal_mask(attributes), dense)
