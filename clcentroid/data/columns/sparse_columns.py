"""Columns that are mostly zero, held in one sparse matrix and made dense one at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import numpy as np

from clcentroid.arrays import Ints, Mask
from clcentroid.data.columns.attribute import MISSING_CODE, Column

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Matrix: TypeAlias = "csr_array[np.float64, tuple[int, int]]"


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

    def __iter__(self) -> Iterator[Column]:
        return map(self.__getitem__, range(len(self)))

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
