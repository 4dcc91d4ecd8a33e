"""Reading an ARFF file, a block of lines at a time."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain

import pyarrow as pa

from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.numbers import LONG, remainders_of
from clcentroid.data.columns.sparse_columns import fits_matrix
from clcentroid.data.columns.values import TextArray
from clcentroid.data.io.arff.bulk import parse_bulk, parse_sparse_bulk
from clcentroid.data.io.arff.header import read_header
from clcentroid.data.io.arff.rows import RowParser
from clcentroid.data.io.text import Block, tall_blocks
from clcentroid.data.io.verbatim import Transcript
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import attributes_where
from clcentroid.data.threads import map_ahead
from clcentroid.errors import ClcentroidError, located

_CELLS_AT_ONCE = 1 << 22
_SPARSE_START = re.compile(rb"(?:\s*+%[^\n]*+)*+[\s,]*+\{")


def read_arff(
    blocks: Iterator[Block], source: str, transcript: Transcript | None, reader_bytes: float
) -> Iterator[Instances]:
    """A table without rows, and then the rows."""
    header, rest = read_header(blocks, source)
    if transcript:
        transcript.is_of_arff = True
    yield header
    always_dense = sum(not fits_matrix(attribute) for attribute in header.attributes)
    blocks = tall_blocks(chain(rest, blocks), header.num_attributes, reader_bytes)
    pieces = (piece for block in blocks for piece in _pieces(block, always_dense))
    for table, texts in map_ahead(partial(_parse_with_texts, header, transcript), pieces):
        if transcript:
            transcript.add(len(table), texts)
        yield table


def parse_lines(text: str, header: Instances, first_line: int) -> Instances:
    """Parse with the general parser, placing any error at its line."""
    lines = text.split("\n")
    rows = RowParser(header.attributes)
    for offset, line in enumerate(lines):
        try:
            rows.add(line)
        except ClcentroidError as error:
            unfinished = offset == len(lines) - 1
            hint = "; the file looks cut off, as its last line has no end" if unfinished else ""
            raise located(header.source, first_line + offset, f"{error}{hint}") from None
    return rows.table()


def _parse(header: Instances, block: Block) -> Instances:
    parse = parse_sparse_bulk if _SPARSE_START.match(block.text) else parse_bulk
    table = parse(block.text, header.attributes)
    if table is None:
        table = parse_lines(block.text.decode(), header, block.line)
    return header._with_rows(table.columns, table.weights)


def _parse_with_texts(
    header: Instances, transcript: Transcript | None, block: Block
) -> tuple[Instances, dict[int, TextArray]]:
    """The texts of numbers and dates come from parsing the block again, with those as strings."""
    table, attributes = _parse(header, block), list(header.attributes)
    wanted = transcript.places(table, header.source) if transcript else []
    places = [place for place in wanted if attributes[place].is_numeric]
    long = attributes_where(table, lambda values: abs(values) >= LONG)
    if not (places or long):
        return table, {}
    for place in {*places, *long}:
        attributes[place] = Attribute(attributes[place].name, "string")
    columns = _parse(Instances(attributes), block).columns
    # A sparse row's omitted string is empty.
    texts = {i: pa.array(columns[i], pa.string(), columns[i] == "") for i in {*places, *long}}
    table.remainders = {attributes[i].name: remainders_of(table.columns[i], texts[i]) for i in long}
    return table, {place: texts[place] for place in places}


def _pieces(block: Block, always_dense: int) -> Iterator[Block]:
    """A block whole, unless its short sparse rows fill many columns of text or dates."""
    most = max(_CELLS_AT_ONCE // max(always_dense, 1), 64)
    if block.lines <= most:
        yield block
        return
    lines = block.text.splitlines(keepends=True)
    for first in range(0, len(lines), most):
        part = lines[first : first + most]
        yield Block(b"".join(part), block.line + first, len(part))
