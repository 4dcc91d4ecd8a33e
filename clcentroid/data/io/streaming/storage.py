"""How much of a table stays in memory, and the file that holds the rest."""

import threading
from dataclasses import dataclass

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.data.columns.attribute import from_floats
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, log
from clcentroid.files import TemporaryFile, writing_temporary_files
from clcentroid.memory import memory_limit, size_in_bytes, size_text

OWN_BYTES = 384 << 20  # the interpreter, its libraries and the OpenCL driver
LEAST_BYTES = 512 << 20
MOST_BLOCK_ROWS = 100_000
_COPIES = 8  # training takes up to so many times the size of its table


@dataclass(frozen=True)
class Budget:
    """It does not go by what is free, so that the same size gives the same model."""

    total: int

    @staticmethod
    def of(memory: str | int) -> "Budget":
        if (total := size_in_bytes(memory)) < LEAST_BYTES:
            raise ClcentroidError(
                f"memory must be at least {size_text(LEAST_BYTES)}, not {size_text(total)}, as the "
                f"program itself takes up to {size_text(OWN_BYTES)}; give a size such as 1G"
            )
        if total > (limit := max(memory_limit(), LEAST_BYTES)):
            log.warning("there is only %s of memory, so training keeps to that", size_text(limit))
        return Budget(min(total, limit))

    @property
    def table_bytes(self) -> int:
        """The most that a table may take to be trained on at once."""
        return (self.total - OWN_BYTES) // _COPIES

    def block_rows(self, attributes: int) -> int:
        return max(min(self.table_bytes // (8 * (attributes + 1)), MOST_BLOCK_ROWS), 1)


class RowFile(TemporaryFile):
    """Rows of `width` doubles: the values, then the key if there is one, and then the weight."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width, self._lock = width, threading.Lock()

    def write_rows(self, start: int, rows: Floats) -> None:
        with self._lock:
            self.seek(8 * self.width * start)
            self.write(np.ascontiguousarray(rows, np.float64).data)

    def read_rows(self, start: int, end: int) -> Floats:
        with self._lock, writing_temporary_files():
            self.seek(8 * self.width * start)
            self.readinto((rows := np.empty((end - start, self.width))).data)
        return rows


def table_of(rows: Floats, header: Instances) -> Instances:
    *columns, weights = np.ascontiguousarray(rows.T)
    pairs = zip(header.attributes, columns, strict=False)  # which leaves out the key
    return header._with_rows([from_floats(own, column) for own, column in pairs], weights)
