"""Reading an ARFF file, a block of lines at a time."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

from clcentroid.data import limits
from clcentroid.data.formats.arff.bulk import parse_bulk
from clcentroid.data.formats.arff.header import read_header
from clcentroid.data.formats.arff.rows import RowParser
from clcentroid.data.table.instances import Instances
from clcentroid.data.text import Block
from clcentroid.data.threads import map_ahead
from clcentroid.errors import ClcentroidError, located

_CELLS_AT_ONCE = 1 << 22


def read_arff(blocks: Iterator[Block], source: str, whole: bool) -> Iterator[Instances]:
    """A table without rows, and then the rows. With `whole`, all must fit in memory together."""
    header, rest = read_header(blocks, source)
    yield header
    body: Iterable[Block] = chain(rest, blocks)
    if whole and any(b"{" in block.text and b"\n{" in block.text for block in rest):
        body = list(body)  # sparse rows are small as text, so count them before they are made dense
        rows = sum(block.text.count(b"\n{") for block in body)
        limits.check_cells(rows, header.num_attributes, source)
    pieces = (piece for block in body for piece in _pieces(block, header.num_attributes))
    yield from map_ahead(partial(_parse, header), pieces)


def parse_lines(text: str, header: Instances, first_line: int) -> Instances:
    """Parse with the general parser, placing any error at its line."""
    lines = text.split("\n")
    rows = RowParser(header.attributes, len(lines))
    for offset, line in enumerate(lines):
        try:
            rows.add(line)
        except ClcentroidError as error:
            unfinished = offset == len(lines) - 1
            hint = "; the file looks cut off, as its last line has no end" if unfinished else ""
            raise located(header.source, first_line + offset, f"{error}{hint}") from None
    return rows.table()


def _parse(header: Instances, block: Block) -> Instances:
    table = parse_bulk(block.text, header.attributes)
    if table is None:
        table = parse_lines(block.text.decode(), header, block.line)
    return header._with_rows(table.columns, table.weights)


def _pieces(block: Block, attributes: int) -> Iterator[Block]:
    """A block of dense rows whole; one of sparse rows, or of blank lines, in parts."""
    most = max(_CELLS_AT_ONCE // attributes, 64)
    if block.lines <= most:
        yield block
        return
    lines = block.text.splitlines(keepends=True)
    for first in range(0, len(lines), most):
        part = lines[first : first + most]
        yield Block(b"".join(part), block.line + first, len(part))
