"""Reading a CSV file, a block of rows at a time."""

from collections.abc import Iterator
from itertools import chain

import pyarrow.compute as pc

from clcentroid.data.formats.csv.cells import Cells, cut, whole_rows
from clcentroid.data.formats.csv.guessing import TypeGuesser, data_rows, guess_layout
from clcentroid.data.formats.options import LoadOptions
from clcentroid.data.table.instances import Instances
from clcentroid.data.text import Block
from clcentroid.data.threads import map_ahead
from clcentroid.errors import located


def read_csv(blocks: Iterator[Block], source: str, options: LoadOptions) -> Iterator[Instances]:
    """One table or more. Each has only the labels that occur in it."""
    first = next(blocks)
    layout = guess_layout(first.text.decode(), source, options)

    def cells_of(piece: tuple[Block, bool]) -> Cells:
        block, is_last = piece
        return data_rows(cut(block, layout, source), layout, source, is_last)

    types = None
    for cells in map_ahead(cells_of, whole_rows(chain([first], blocks), layout, source)):
        types = types or TypeGuesser(layout, cells, source, options)
        for index in set(range(len(layout.names))) - set(types.readers):
            if (row := pc.index(pc.not_equal(cells.columns[index], ""), True).as_py()) >= 0:
                cause = f"column {index + 1} needs a name of its own"
                raise located(source, cells.lines[row], cause)
        types.update(cells)
        pairs = [reader.read(cells.columns[i], cells.lines) for i, reader in types.readers.items()]
        yield Instances(*zip(*pairs, strict=True), class_index=types.class_index)
