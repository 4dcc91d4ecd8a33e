"""Making one table of the blocks of a file, whose labels may differ."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from clcentroid.data import limits
from clcentroid.data.columns.attribute import Attribute, Column, Pair, is_missing, missing_column
from clcentroid.data.interop.frames import label_order
from clcentroid.data.table.headers import new_codes
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import dense_columns, is_sparse, sparse_matrix, sparse_table
from clcentroid.threads import map_ahead


def concatenate(blocks: Sequence[Instances]) -> Instances:
    first = blocks[0]
    blocks = [block for block in blocks if len(block)] or [first]
    if 2 * sum(len(block) for block in blocks if is_sparse(block)) > sum(map(len, blocks)):
        return _with_remainders(_sparse(first.header(), blocks), blocks)
    limits.check_cells(sum(map(len, blocks)), first.num_attributes, first.source)

    def joined(index: int) -> Pair:
        pairs = [(block.attributes[index], block.columns[index]) for block in blocks]
        attribute = _common_attribute(pairs)
        return attribute, _joined([_recoded(*pair, attribute) for pair in pairs])

    # Threads pay only for long columns.
    each = map_ahead if sum(map(len, blocks)) > 50_000 else map
    attributes, columns = zip(*each(joined, range(first.num_attributes)), strict=True)
    header = first.header()
    if attributes != first.attributes:
        header = header.with_columns(attributes, [c[:0] for c in columns], first.class_index)
    weights = np.concatenate([block.weights for block in blocks])
    return _with_remainders(header._with_rows(columns, weights), blocks)


def _with_remainders(joined: Instances, blocks: Sequence[Instances]) -> Instances:
    joined.remainders = {
        name: np.concatenate([one.remainders.get(name, np.zeros(len(one))) for one in blocks])
        for name in {name for block in blocks for name in block.remainders}
    }
    return joined


def _sparse(header: Instances, blocks: Sequence[Instances]) -> Instances:
    """Only ARFF has sparse blocks, and it declares the labels of all."""
    from scipy.sparse import vstack

    held = dense_columns(next(filter(is_sparse, blocks)))
    dense = {index: np.concatenate([block.columns[index] for block in blocks]) for index in held}
    others = np.delete(np.arange(header.num_attributes), list(held))
    matrix = vstack([sparse_matrix(block, others) for block in blocks], format="csr")
    columns = sparse_table(header.attributes, dense, matrix).columns
    return header._with_rows(columns, np.concatenate([block.weights for block in blocks]))


def common_header(header: Instances, block: Instances) -> Instances:
    """`header`, with any labels that `block` adds."""
    pairs = (zip(table.attributes, table.columns, strict=True) for table in (header, block))
    attributes = list(map(_common_attribute, zip(*pairs, strict=True)))
    return Instances(attributes, class_index=header.class_index, relationname=header.relationname)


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


def _joined(parts: list[Column]) -> Column:
    """In pyarrow's memory, which parsing has just released. Fresh memory is slow to touch."""
    if parts[0].dtype == object:
        return np.concatenate(parts)
    buffer = pa.allocate_buffer(sum(part.nbytes for part in parts))
    return np.concatenate(parts, out=np.frombuffer(buffer, parts[0].dtype))


def _recoded(attribute: Attribute, column: Column, common: Attribute) -> Column:
    if attribute is common or attribute == common:
        return column
    if not (attribute.is_nominal and common.is_nominal):
        return missing_column(common, len(column))
    return new_codes(attribute, common).take(column)
