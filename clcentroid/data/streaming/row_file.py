"""Rows of numbers in a temporary file."""

import shutil
import tempfile
import threading
from collections.abc import Iterable, Sequence

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.data.columns.attribute import MISSING_CODE, Column
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError
from clcentroid.files import TEMPORARY_ADVICE, TemporaryFile, writing_temporary_files
from clcentroid.memory import size_text


class RowFile:
    """`width` doubles to a row."""

    def __init__(self, width: int) -> None:
        self.width, self._row_bytes = width, 8 * width
        self._lock = threading.Lock()
        with writing_temporary_files():
            self.folder = tempfile.gettempdir()
        self._file = TemporaryFile()

    def close(self) -> None:
        self._file.close()

    def check_room(self, more_rows: int) -> None:
        with writing_temporary_files():
            needed, free = more_rows * self._row_bytes, shutil.disk_usage(self.folder).free
        if needed > free:
            raise ClcentroidError(
                f"the temporary file of rows takes about {size_text(needed)} more in "
                f"{self.folder}, which has {size_text(free)} free; {TEMPORARY_ADVICE}"
            )

    def write(self, first: int, rows: Floats) -> None:
        with self._lock:
            self._file.seek(first * self._row_bytes)
            self._file.write(np.ascontiguousarray(rows, np.float64).data)

    def read(self, starts: Iterable[int], counts: Sequence[int]) -> Floats:
        """Some stretches of rows, joined."""
        rows, done = np.empty((sum(counts), self.width)), 0
        with self._lock, writing_temporary_files():
            for start, count in zip(starts, counts, strict=True):
                if count:
                    self._file.seek(start * self._row_bytes)
                    self._file.readinto(rows[done : done + count].data)
                    done += count
        return rows


def rows_of(columns: Sequence[Column], weights: Floats) -> Floats:
    """Each row's values, and then its weight. A label is its index."""
    return np.array([*columns, weights], np.float64).T


def table_of(rows: Floats, header: Instances) -> Instances:
    """Undoes `rows_of`."""
    *columns, weights = np.ascontiguousarray(rows.T)
    for index, attribute in enumerate(header.attributes):
        if attribute.is_nominal:
            columns[index] = np.nan_to_num(columns[index], nan=MISSING_CODE).astype(np.int32)
    return header._with_rows(columns, weights)
