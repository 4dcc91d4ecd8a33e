"""The memory that a table takes."""

import sys

from clcentroid.data import limits
from clcentroid.data.columns.sparse_columns import SparseColumns
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import dense_columns

LABEL_BYTES = 150  # a short text, and its places in the attribute's tuple and dictionary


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
