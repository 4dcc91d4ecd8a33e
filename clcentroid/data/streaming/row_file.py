"""Rows of numbers in a temporary file."""

import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.data.columns.attribute import MISSING_CODE, Column
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, describe
from clcentroid.memory import size_text

_ADVICE = "set TMPDIR to a folder with more room"


class RowFile:
    """`width` doubles to a row. The file has no name, so even a kill leaves nothing behind."""

    def __init__(self, width: int) -> None:
        self.width, self._row_bytes = width, 8 * width
        self._lock = threading.Lock()
        self.folder = "any folder"
        with self._reporting():
            self.folder = tempfile.gettempdir()
            self._file = tempfile.TemporaryFile(prefix="clcentroid-")  # noqa: SIM115

    def close(self) -> None:
        self._file.raw.close()  # unflushed, as that would fail again on a full disk

    def check_room(self, more_rows: int) -> None:
        with self._reporting():
            needed, free = more_rows * self._row_bytes, shutil.disk_usage(self.folder).free
        if needed > free:
            raise ClcentroidError(
                f"shuffling the rows takes about {size_text(needed)} more in {self.folder}, "
                f"which has {size_text(free)} free; {_ADVICE}"
            )

    def write(self, first: int, rows: Floats) -> None:
        with self._lock, self._reporting():
            self._file.seek(first * self._row_bytes)
            self._file.write(np.ascontiguousarray(rows, np.float64).data)
            self._file.flush()

    def read(self, starts: Iterable[int], counts: Sequence[int]) -> Floats:
        """Some stretches of rows, joined."""
        rows, done = np.empty((sum(counts), self.width)), 0
        with self._lock, self._reporting():
            for start, count in zip(starts, counts, strict=True):
                if count:
                    self._file.seek(start * self._row_bytes)
                    self._file.readinto(rows[done : done + count].data)
                    done += count
        return rows

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ClcentroidError(
                f"cannot keep the rows in {self.folder}: {describe(error)}; {_ADVICE}"
            ) from error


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
