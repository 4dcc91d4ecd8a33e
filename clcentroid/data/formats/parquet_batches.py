"""The rows of one Parquet file in batches, within a bound on memory.

pyarrow holds a page and a dictionary of every column that it reads, which for a wide table is most
of a row group. Such a group is read a few columns at a time, through a temporary file.
"""

from collections.abc import Generator, Iterator
from typing import Any

import pyarrow as pa

from clcentroid.files import TemporaryFile

_COLUMN_BYTES = 2 << 20  # a page and a dictionary, at the sizes that writers usually allow


def batches(parquet: Any, rows: int, most_bytes: float) -> Generator[Any]:
    names, groups = parquet.schema_arrow.names, range(parquet.num_row_groups)
    largest = max((parquet.metadata.row_group(g).total_byte_size for g in groups), default=0)
    if min(len(names) * _COLUMN_BYTES, 2 * largest) <= most_bytes:
        yield from parquet.iter_batches(rows)
        return
    width = max(int(most_bytes / _COLUMN_BYTES), 1)
    strips = [names[first : first + width] for first in range(0, len(names), width)]
    for group in groups:
        yield from _by_strips(parquet, group, strips, rows)


def _by_strips(parquet: Any, group: int, strips: list[list[str]], rows: int) -> Iterator[Any]:
    with TemporaryFile() as file:

        def stored(batch: Any) -> tuple[int, int]:
            with pa.ipc.new_stream(content := pa.BufferOutputStream(), batch.schema) as writer:
                writer.write(batch)
            return file.tell(), file.write(content.getvalue())

        def restored(start: int, size: int) -> Any:
            file.seek(start)
            return pa.ipc.open_stream(file.read(size)).read_next_batch()

        places = [
            list(map(stored, parquet.iter_batches(rows, [group], names, use_threads=False)))
            for names in strips
        ]
        for own in zip(*places, strict=True):
            pieces = [restored(*place) for place in own]
            yield pa.record_batch(
                [column for piece in pieces for column in piece.columns],
                [name for piece in pieces for name in piece.schema.names],
            )
