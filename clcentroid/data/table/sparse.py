"""Any table's values that are not zero, and the memory that a table takes.

A nominal value counts as its label's index. A missing value is NaN, and so not zero.
"""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask
from clcentroid.data import limits
from clcentroid.data.columns.attribute import Attribute, Column, as_floats
from clcentroid.data.columns.sparse_columns import (
    Matrix,
    SparseColumns,
    as_matrix,
    fits_matrix,
    moved,
    nominal_mask,
)
from clcentroid.data.table.instances import Instances

Part = tuple[Attribute, int | Column]  # with its values, or with their position in some table

LABEL_BYTES = 150  # a short text, and its places in the attribute's tuple and dictionary


def assembled(
    attributes: Sequence[Attribute], dense: Mapping[int, Column], *pieces: tuple[Matrix, Ints]
) -> SparseColumns:
    """From `dense` columns by their positions, and matrices with the positions of theirs."""
    first, *others = (moved(matrix, places, len(attributes)) for matrix, places in pieces)
    whole = as_matrix(sum(others, first)) if others else first
    return SparseColumns(whole, nominal_mask(attributes), dense)


def sparse_table(
    attributes: Sequence[Attribute], dense: Mapping[int, Column], matrix: Matrix, **options: Any
) -> Instances:
    """`matrix` has, in order, the columns that `dense` lacks. `options` are for `Instances`."""
    places = np.delete(np.arange(len(attributes)), list(dense))
    return Instances(attributes, assembled(attributes, dense, (matrix.tocsr(), places)), **options)


def rebuilt(data: Instances, parts: Iterable[Part], class_index: int | None) -> Instances:
    """The same rows with other columns. If `data` is sparse, new ones that are mostly zero are
    too, so that `parts` may make any number of them in turn.
    """
    if not isinstance(data.columns, SparseColumns):
        pairs = [(a, data.columns[own] if isinstance(own, int) else own) for a, own in parts]
        return data.with_columns([a for a, _ in pairs], [own for _, own in pairs], class_index)
    attributes: list[Attribute] = []
    kept, dense, compressed, rows = {}, {}, {}, len(data)
    for place, (attribute, own) in enumerate(parts):
        attributes.append(attribute)
        if isinstance(own, int):
            kept[place] = own
        elif place != class_index and fits_matrix(attribute) and 2 * np.count_nonzero(own) < rows:
            compressed[place] = _entries(as_floats(own))
        else:
            dense[place] = own
            limits.check_cells(rows, len(dense), f"{data.source}, once converted")
    old, places = data.columns.of_columns(list(kept.values())), np.array(list(kept), np.intp)
    dense |= {int(places[index]): column for index, column in old.dense.items()}
    new = [(_compressed(compressed.values(), rows), np.array([*compressed]))] if compressed else []
    columns = assembled(attributes, dense, (old.matrix, places), *new)
    return data.with_columns(attributes, columns, class_index)


def replaced(data: Instances, parts: Mapping[int, Part]) -> Instances:
    """The same table, but for the parts at these positions."""
    every = (parts.get(index, (own, index)) for index, own in enumerate(data.attributes))
    return rebuilt(data, every, data.class_index) if parts else data


def with_column(data: Instances, index: int, column: Column) -> Instances:
    """The same table with other values for one attribute."""
    return replaced(data, {index: (data.attributes[index], column)})


def is_sparse(data: Instances) -> bool:
    return isinstance(data.columns, SparseColumns)


def made_dense(data: Instances) -> Instances:
    return data._with_rows(tuple(data.columns), data.weights) if is_sparse(data) else data


def stored_values(data: Instances) -> int:
    in_matrix = data.columns.matrix.nnz if isinstance(data.columns, SparseColumns) else 0
    return in_matrix + len(data) * len(dense_columns(data))


def attributes_where(data: Instances, test: Callable[[Floats], Mask]) -> list[int]:
    """The numeric and nominal attributes with a value that passes `test`, as zero must not."""
    dense = dense_columns(data).items()
    found = [i for i, column in dense if column.dtype != object and test(as_floats(column)).any()]
    if isinstance(data.columns, SparseColumns):
        matrix = data.columns.matrix
        found += np.unique(matrix.indices[test(matrix.data)]).tolist()
    return sorted(found)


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
    if isinstance(data.columns, SparseColumns):
        columns = data.columns.of_columns(indices)
        if not columns.dense:
            return columns.matrix
        places = np.array(list(columns.dense))
        others = _compressed(map(_entries, map(data.values, indices[places].tolist())), len(data))
        return as_matrix(columns.matrix + moved(others, places, len(indices)))
    return _compressed(map(_entries, map(data.values, indices.tolist())), len(data))


def _entries(values: Floats) -> tuple[Ints, Floats]:
    rows = np.flatnonzero(values).astype(np.int32)
    return rows, values[rows]


def _compressed(columns: Iterable[tuple[Ints, Floats]], count: int) -> Matrix:
    from scipy.sparse import csc_array

    rows, values = zip(_entries(np.empty(0)), *columns, strict=True)
    entries = np.concatenate(values), np.concatenate(rows), np.cumsum(list(map(len, rows)))
    return as_matrix(csc_array(entries, shape=(count, len(rows) - 1)))


def table_bytes(data: Instances) -> int:
    """Roughly. Labels count only as far as the rows could bring them, as blocks share the rest."""
    size = data.weights.nbytes
    if isinstance(data.columns, SparseColumns):
        size += data.columns.matrix.data.nbytes + data.columns.matrix.indices.nbytes
    for index, column in dense_columns(data).items():
        size += column.nbytes + LABEL_BYTES * min(data.attributes[index].num_values, len(column))
        if column.dtype == object:
            size += sum(map(sys.getsizeof, column))
    return size


def check_room_to_train(data: Instances, working_bytes: int, advice: str = "") -> None:
    """Refuse a fit whose working copies do not fit beside its dense table."""
    limits.check_memory(
        8 * len(data) * data.num_attributes + working_bytes,
        f"training on {data.source}",
        f"{advice}use fewer rows, or cooperative, which takes them in blocks",
    )
