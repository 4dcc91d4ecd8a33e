"""Making one table of the blocks of a file, whose labels may differ."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from clcentroid.data import limits
from clcentroid.data.columns.attribute import Attribute, Column, Pair, is_missing, missing_column
from clcentroid.data.interop.frames import label_order
from clcentroid.data.table.headers import new_codes
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import dense_columns, is_sparse, sparse_matrix, sparse_table
from clcentroid.threads import map_ahead

_LONG = 50_000  # rows, from which threads pay


def concatenate(blocks: Sequence[Instances]) -> Instances:
    header, rows = blocks[0].header(), sum(map(len, blocks))
    blocks = [block for block in blocks if len(block)] or blocks[:1]
    if 2 * sum(len(block) for block in blocks if is_sparse(block)) > rows:
        columns = _sparse_columns(header, blocks)
    else:
        limits.check_cells(rows, header.num_attributes, header.source)
        each = map_ahead if rows > _LONG else map
        attributes, columns = zip(*each(_joined, _by_attribute(blocks)), strict=True)
        if attributes != header.attributes:
            header = header.with_columns(attributes, [c[:0] for c in columns], header.class_index)
    table = header._with_rows(columns, np.concatenate([block.weights for block in blocks]))
    table.remainders = {
        name: np.concatenate([one.remainders.get(name, np.zeros(len(one))) for one in blocks])
        for name in {name for block in blocks for name in block.remainders}
    }
    return table


def common_header(header: Instances, block: Instances) -> Instances:
    """`header`, with any labels that `block` adds."""
    attributes = list(map(_common_attribute, _by_attribute([header, block])))
    return Instances(attributes, class_index=header.class_index, relationname=header.relationname)


def _sparse_columns(header: Instances, blocks: Sequence[Instances]) -> Sequence[Column]:
    """Only ARFF has sparse blocks, and it declares the labels of all."""
    from scipy.sparse import vstack

    held = dense_columns(next(filter(is_sparse, blocks)))
    dense = {index: np.concatenate([block.columns[index] for block in blocks]) for index in held}
    others = np.delete(np.arange(header.num_attributes), list(held))
    matrix = vstack([sparse_matrix(block, others) for block in blocks], format="csr")
    return sparse_table(header.attributes, dense, matrix).columns


def _by_attribute(blocks: Sequence[Instances]) -> Iterator[Sequence[Pair]]:
    return zip(*(zip(one.attributes, one.columns, strict=True) for one in blocks), strict=True)


def _common_attribute(pairs: Sequence[Pair]) -> Attribute:
    """With the labels of all. A block without any value has no say in the type."""
    first = pairs[0][0]
    if all(attribute is first or attribute == first for attribute, _ in pairs):
        return first
    typed = next((attribute for attribute, column in pairs if not is_missing(column).all()), first)
    if not typed.is_nominal:
        return typed
    labels = {label for attribute, _ in pairs for label in attribute.values}
    return Attribute(first.name, "nominal", tuple(sorted(labels, key=label_order)))


def _joined(pairs: Sequence[Pair]) -> Pair:
    common, parts = _common_attribute(pairs), []
    for attribute, column in pairs:
        if attribute is common or attribute == common:
            parts.append(column)
        elif attribute.is_nominal and common.is_nominal:
            parts.append(new_codes(attribute, common).take(column))
        else:
            parts.append(missing_column(common, len(column)))
    if parts[0].dtype == object:
        return common, np.concatenate(parts)
    # In pyarrow's memory, which parsing has just released. Fresh memory is slow to touch.
    buffer = pa.allocate_buffer(sum(part.nbytes for part in parts))
    return common, np.concatenate(parts, out=np.frombuffer(buffer, parts[0].dtype))
