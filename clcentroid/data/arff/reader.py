"""Reading a whole ARFF file, a block of lines at a time."""

from collections.abc import Iterator
from typing import TextIO

from clcentroid.data.arff.bulk import parse_bulk
from clcentroid.data.arff.header import read_header
from clcentroid.data.arff.rows import RowParser
from clcentroid.data.instances import Instances, concatenate
from clcentroid.errors import ClcentroidError, located

BLOCK_CHARACTERS = 1 << 22


def read_arff(stream: TextIO, source: str) -> Instances:
    header, line, rest = read_header(stream, source)
    blocks = [header]
    for text in _line_blocks(rest, stream):
        blocks.append(parse_bulk(text, header.attributes) or parse_lines(text, header, line))
        line += text.count("\n")
    return concatenate(blocks)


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


def _line_blocks(first: str, stream: TextIO) -> Iterator[str]:
    yield first
    while text := stream.read(BLOCK_CHARACTERS):
        yield text + stream.readline()
