"""What travels on the pipes. Wire.java is the other end.

Python first writes the line `clcentroid-weka-bridge VERSION`. Then each request gets one reply.
A message is a run of fields, each a 32-bit length and that many bytes, closed by the length -1.
Text is UTF-8, single numbers are text, and arrays are doubles. Everything is big-endian.

| Request                                | Reply, after "ok"                             |
|----------------------------------------|-----------------------------------------------|
| train, name, device, jobs, WORDS, DATA | key, model file, text, (measure, value)...    |
| load, model file                       |                                               |
| predict, key, DATA                     | a block of rows × classes, block...           |
| intervals, key, coverage, DATA         | a block of rows × 2, block...                 |
| graph, key                             | dot text                                      |

The other replies are "error" with a message, and "unknown" for a key that must first be loaded.
A numeric class counts as one class, whose column holds the predicted number.

WORDS is a count and as many texts. DATA is the relation, the class's position or -1, the number
of attributes, each one's name, type and WORDS of labels, and then blocks of whole rows. A row
holds Weka's values, NaN where missing, and then its weight.
"""

import struct
from collections import deque
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.data.columns.attribute import (
    Attribute,
    Column,
    from_floats,
    missing_column,
)
from clcentroid.data.table.instances import Instances

VERSION = 1  # raise it, here and in Wire.java, if an installed package would misunderstand a change

Field = bytes | str

_LENGTH = struct.Struct(">i")
_END = -1

_DOUBLE = np.dtype(">f8")
_BLOCK_VALUES = 1 << 17


class Message:
    """Fields, to be taken in order."""

    def __init__(self, fields: Iterable[bytes]) -> None:
        self._fields = deque(fields)

    def raw(self) -> bytes:
        return self._fields.popleft()

    def text(self) -> str:
        return self.raw().decode()

    def number(self) -> int:
        return int(self.raw())

    def words(self) -> list[str]:
        return [self.text() for _ in range(self.number())]

    def rest(self) -> list[bytes]:
        return [self.raw() for _ in range(len(self._fields))]


def greet(stream: BinaryIO) -> None:
    # The first newline ends whatever a start-up script may have left on the pipe.
    stream.write(f"\nclcentroid-weka-bridge {VERSION}\n".encode())
    stream.flush()


def read_message(stream: BinaryIO) -> Message:
    fields = []
    while (length := _LENGTH.unpack(_read(stream, _LENGTH.size))[0]) != _END:
        fields.append(_read(stream, length))
    return Message(fields)


def write_message(stream: BinaryIO, fields: Iterable[Field]) -> None:
    for field in fields:
        content = field.encode(errors="replace") if isinstance(field, str) else field
        stream.write(_LENGTH.pack(len(content)))
        stream.write(content)
    stream.write(_LENGTH.pack(_END))
    stream.flush()


def _read(stream: BinaryIO, size: int) -> bytes:
    content = stream.read(size)
    if len(content) < size:
        raise EOFError
    return content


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
    is_carried = attribute.type in ("string", "relational")  # no classifier is given those
    return missing_column(attribute, len(values)) if is_carried else from_floats(attribute, values)
