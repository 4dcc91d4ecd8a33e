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
from typing import BinaryIO

VERSION = 1  # raise it, here and in Wire.java, if an installed package would misunderstand a change

Field = bytes | str

_LENGTH = struct.Struct(">i")
_END = -1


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
