"""Attributes and columns from SciPy's sparse matrices, which stay sparse."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from clcentroid.data import limits
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.sparse_columns import SparseColumns, as_matrix, nominal_mask
from clcentroid.data.interop.classes import class_column
from clcentroid.data.interop.frames import class_name, column_names
from clcentroid.errors import ClcentroidError

_ATTRIBUTE_BYTES = 1000  # of the objects that declare one


def matrix_columns(
    rows: Any, labels: ArrayLike | None, names: Sequence[str] | None, numeric_class: bool | None
) -> tuple[list[Attribute], SparseColumns]:
    if rows.ndim != 2:
        raise ClcentroidError(f"X must be rows × attributes, not of shape {rows.shape}")
    if rows.dtype.kind not in "biuf":
        raise ClcentroidError(f"a sparse matrix must hold real numbers, not {rows.dtype}")
    count, width = rows.shape
    limits.check_memory(
        width * _ATTRIBUTE_BYTES, f"naming {width:,} attributes", "drop the empty columns"
    )
    names = column_names(names, width)
    if rows.dtype == bool:
        attributes = [Attribute(name, "nominal", ("false", "true")) for name in names]
    else:
        attributes = list(map(Attribute, names))
    matrix, dense = as_matrix(rows.tocsr()), {}
    if labels is not None:
        target, dense[width] = class_column(class_name(names), labels, numeric_class)
        attributes.append(target)
        matrix = as_matrix((matrix.data, matrix.indices, matrix.indptr), (count, width + 1))
    return attributes, SparseColumns(matrix, nominal_mask(attributes), dense)
