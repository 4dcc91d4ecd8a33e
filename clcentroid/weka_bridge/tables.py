"""Weka's rows as Instances, and predictions as blocks of doubles."""

from typing import Any

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute, Column, missing_column
from clcentroid.data.table.instances import Instances
from clcentroid.weka_bridge.protocol import Message

_DOUBLE = np.dtype(">f8")
_BLOCK_VALUES = 1 << 17


def read_table(message: Message) -> Instances:
    relation, class_index = message.text(), message.number()
    attributes = [_attribute(message) for _ in range(message.number())]
    *columns, weights = _columns(message.rest(), len(attributes) + 1)
    return Instances(
        attributes,
        list(map(_stored, attributes, columns)),
        weights=weights,
        class_index=None if class_index < 0 else class_index,
        relationname=relation,
    )


def row_blocks(rows: Floats) -> list[bytes]:
    step = max(1, _BLOCK_VALUES // rows.shape[1])
    return [rows[i : i + step].astype(_DOUBLE).tobytes() for i in range(0, len(rows), step)]


def _attribute(message: Message) -> Attribute:
    name = message.text()
    kind: Any = message.text()
    return Attribute(name, kind, tuple(message.words()))


def _columns(blocks: list[bytes], count: int) -> Floats:
    columns = np.empty((count, sum(map(len, blocks)) // (count * _DOUBLE.itemsize)))
    if blocks:
        parts = [np.frombuffer(block, _DOUBLE).reshape(-1, count).T for block in blocks]
        np.concatenate(parts, axis=1, out=columns)
    return columns


def _stored(attribute: Attribute, values: Floats) -> Column:
    if attribute.is_numeric:
        return values
    if attribute.is_nominal:
        return np.where(np.isnan(values), MISSING_CODE, values).astype(np.int32)
    return missing_column(attribute, len(values))  # no classifier is given strings or relations
