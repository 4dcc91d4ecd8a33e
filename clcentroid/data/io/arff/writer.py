"""Writing ARFF that Weka and our reader read back unchanged."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.arrays import offsets
from clcentroid.data.columns.attribute import Attribute, Verbatim
from clcentroid.data.columns.dates import date_pattern
from clcentroid.data.columns.sparse_columns import SparseColumns
from clcentroid.data.columns.values import (
    TextArray,
    arff_fields,
    arff_rows,
    map_distinct,
    quote,
    with_weights,
)
from clcentroid.data.table.instances import Instances


def format_header(data: Instances) -> str:
    declarations = [line for attribute in data.attributes for line in _declare(attribute)]
    relation = data.relationname.encode(errors="replace").decode()  # it may be a file's name
    return "\n".join([f"@relation {quote(relation)}", "", *declarations, "", "@data", ""])


def _declare(attribute: Attribute) -> Iterator[str]:
    start = f"@attribute {quote(attribute.name)}"
    if isinstance(attribute, Verbatim):
        attribute = attribute.declared or attribute
    if attribute.is_nominal:
        yield f"{start} {{{','.join(map(quote, attribute.values))}}}"
    elif attribute.type == "date":
        yield f"{start} date {quote(date_pattern(attribute.date_format).pattern)}"
    else:
        yield f"{start} {attribute.type}"
    if attribute.type == "relational":
        for inner in attribute.attributes:
            yield from _declare(inner)
        yield f"@end {quote(attribute.name)}"


def format_rows(data: Instances) -> TextArray:
    """One line for each row, which is sparse if the table is held so."""
    if isinstance(data.columns, SparseColumns):
        return with_weights([_sparse_rows(data.attributes, data.columns)], data.weights)
    return arff_rows(data.attributes, data.columns, data.weights)


def _sparse_rows(attributes: Sequence[Attribute], columns: SparseColumns) -> TextArray:
    """A column that is held dense is never omitted."""
    matrix, count = columns.matrix, columns.matrix.shape[0]
    rows, indices = [np.repeat(np.arange(count), np.diff(matrix.indptr))], [matrix.indices]
    texts = [_matrix_fields(attributes, columns)]
    for index, column in columns.dense.items():
        rows.append(np.arange(count))
        indices.append(np.full(count, index, np.int32))
        texts.append(arff_fields(attributes[index], column))
    row, place = np.concatenate(rows), np.concatenate(indices)
    cells = pc.binary_join_element_wise(
        pa.array(place).cast("string"), pa.concat_arrays(texts), " "
    )
    ends = np.append(0, np.bincount(row, minlength=count).cumsum())
    lists = pa.ListArray.from_arrays(ends, cells.take(np.lexsort((place, row))))
    return pc.binary_join_element_wise("{", pc.binary_join(lists, ","), "}", "")


def _matrix_fields(attributes: Sequence[Attribute], columns: SparseColumns) -> TextArray:
    indices, values = columns.matrix.indices, columns.matrix.data
    fields = arff_fields(Attribute(""), values)
    if not (is_label := columns.is_nominal[indices] & ~np.isnan(values)).any():
        return fields
    labels = pa.array([label for attribute in attributes for label in attribute.values])
    firsts = offsets([attribute.num_values for attribute in attributes])
    chosen = labels.take(firsts[indices[is_label]] + values[is_label].astype(np.int64))
    return pc.replace_with_mask(fields, is_label, map_distinct(quote, chosen))
