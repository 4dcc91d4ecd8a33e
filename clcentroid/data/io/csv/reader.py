"""Reading a CSV file, a block of rows at a time."""

from collections import deque
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import Any

from clcentroid.data.interop.frames import remainders_in
from clcentroid.data.io.csv import columns
from clcentroid.data.io.csv.layout import Cells, data_cells, guess_layout, whole_rows
from clcentroid.data.io.csv.writer import without_guards
from clcentroid.data.io.options import LoadOptions
from clcentroid.data.io.text import BLOCK_BYTES, Block, tall_blocks
from clcentroid.data.table.instances import Instances
from clcentroid.threads import map_ahead

_BLOCKS_AHEAD = 32  # that may be held, to find a date which shows the order of day and month


def read_csv(
    blocks: Iterator[Block], source: str, options: LoadOptions, reader_bytes: float
) -> Iterator[Instances]:
    """One table or more. Each has only the labels that occur in it."""
    first = next(blocks)
    layout = guess_layout(first.text.decode(), source, options)

    def cells_of(pair: tuple[Any, Block | None]) -> Cells:
        block, following = pair
        return data_cells(block, layout, source, is_last=following is None)

    blocks = whole_rows(chain([first], blocks), layout, source)
    blocks = tall_blocks(blocks, len(layout.names), reader_bytes)
    tall = next(blocks)
    blocks_ahead = _BLOCKS_AHEAD // max(len(tall.text) // BLOCK_BYTES, 1)
    unread = map_ahead(cells_of, pairwise(chain([tall], blocks, [None])))
    held = deque([next(unread)])

    def ahead() -> Iterator[Cells]:
        yield from list(held)
        for cells in islice(unread, max(blocks_ahead - len(held), 0)):
            held.append(cells)
            yield cells

    readers = columns.column_readers(layout, source, options)
    class_index = [reader.is_class for reader in readers].index(True)
    while cells := held.popleft() if held else next(unread, None):
        columns.guess_types(readers, cells)
        columns.guess_date_orders(readers, cells, ahead)
        columns.guess_decimal_marks(readers, cells, layout.separator)
        pairs = columns.read_columns(readers, cells)
        table = Instances(*zip(*pairs, strict=True), class_index=class_index)
        table.remainders = remainders_in(pairs, cells.columns.__getitem__)
        if copied := options.copied:
            places = copied.places(table, source)
            copied.add(len(table), {i: without_guards(cells.columns[i]) for i in places})
        yield table
