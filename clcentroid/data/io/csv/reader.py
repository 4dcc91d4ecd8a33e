"""Reading a CSV file, a block of rows at a time."""

from collections import deque
from collections.abc import Iterator
from itertools import chain, islice, pairwise

import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.columns.values import NO_NUMBER, nulled
from clcentroid.data.interop.frames import remainders_in
from clcentroid.data.io.csv.cells import Cells, cut, whole_rows
from clcentroid.data.io.csv.columns import ColumnReader, read_alike
from clcentroid.data.io.csv.layout import data_rows, guess_layout
from clcentroid.data.io.csv.types import TypeGuesser, codes_among
from clcentroid.data.io.csv.writer import without_guards
from clcentroid.data.io.options import LoadOptions
from clcentroid.data.io.text import BLOCK_BYTES, Block, tall_blocks
from clcentroid.data.table.instances import Instances
from clcentroid.data.threads import map_ahead
from clcentroid.errors import ClcentroidError, located

_BLOCKS_AHEAD = 32  # that may be held, to find a date which shows the order of day and month


class LateCodesError(ClcentroidError):
    """A column that began with numbers or dates holds labels. Another reading can take it so."""

    def __init__(self, cause: str, codes: dict[str, list[str]] | None = None) -> None:
        super().__init__(cause)
        self.codes = codes or {}


def read_csv(
    blocks: Iterator[Block], source: str, options: LoadOptions, reader_bytes: float
) -> Iterator[Instances]:
    """One table or more. Each has only the labels that occur in it."""
    first = next(blocks)
    layout = guess_layout(first.text.decode(), source, options)

    def cells_of(pair: tuple[Block | None, Block | None]) -> Cells:
        block, following = pair
        assert block is not None
        return data_rows(cut(block, layout, source), layout, source, is_last=following is None)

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

    types = TypeGuesser(layout, source, options)
    while cells := held.popleft() if held else next(unread, None):
        for index in set(range(len(layout.names))) - set(types.readers):
            if (row := pc.index(pc.not_equal(cells.columns[index], ""), True).as_py()) >= 0:
                cause = f"column {index + 1} needs a name of its own"
                raise located(source, cells.lines[row], cause)
        types.update(cells, ahead)
        done = dict(read_alike(types.readers, cells))
        pairs = [done.get(i) or _read(reader, cells, i) for i, reader in types.readers.items()]
        table = Instances(*zip(*pairs, strict=True), class_index=types.class_index)
        columns = [cells.columns[index] for index in types.readers]
        table.remainders = remainders_in(pairs, columns.__getitem__)
        if transcript := options.transcript:
            places = transcript.places(table, source)
            # Copies, as a slice would keep the text of all the columns.
            texts = {i: pa.concat_arrays([without_guards(columns[i])]) for i in places}
            transcript.add(len(table), texts)
        yield table


def _read(reader: ColumnReader, cells: Cells, index: int) -> tuple[Attribute, Column]:
    try:
        return reader.read(cells.columns[index], cells.lines)
    except ClcentroidError as error:
        texts = nulled(cells.columns[index], NO_NUMBER).drop_null()
        if reader.is_guessed and reader.kind == "numeric" and (codes := codes_among(texts)):
            raise LateCodesError(str(error), {reader.name: codes}) from None
        raise
