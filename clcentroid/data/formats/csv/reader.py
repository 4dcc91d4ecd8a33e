"""Reading a CSV file, a block of rows at a time."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.formats.csv.cells import Cells, cut, pieces
from clcentroid.data.formats.csv.columns import BLANK, MISSING, ColumnReader
from clcentroid.data.formats.csv.layout import Layout, find_layout
from clcentroid.data.formats.options import LoadOptions, Roles
from clcentroid.data.table.instances import Instances
from clcentroid.data.text import Block
from clcentroid.data.threads import map_ahead
from clcentroid.errors import listed, located, log

_ROW_NAMES = "row name"


def read_csv(blocks: Iterator[Block], source: str, options: LoadOptions) -> Iterator[Instances]:
    """One table or more. Each has only the labels that occur in it.

    A column's first values decide its type, unless `options` does.
    """
    first = next(blocks)
    layout = find_layout(first.text.decode(), source, options)
    parts = map_ahead(
        partial(cut, layout=layout, source=source), pieces(chain([first], blocks), layout, source)
    )
    cells = next(parts)
    names = _names(layout, cells, source)
    roles = options.roles(list(names.values()), source)
    known, readers = options.model_attributes(list(names.values())), {}
    for place, (index, name) in enumerate(names.items()):
        reader = readers[index] = ColumnReader(name, source, decimal=options.decimal)
        is_carried = options.like is not None or not layout.names[index]
        _set_type(reader, known.get(place), place, roles, is_carried)
    _notice_missing_words(readers, cells, source)
    for part in chain([cells], parts):
        for index in set(range(len(layout.names))) - set(names):
            if (row := pc.index(pc.not_equal(part.columns[index], ""), True).as_py()) >= 0:
                raise located(
                    source, part.lines[row], f"column {index + 1} needs a name of its own"
                )
        _decide(readers, part, layout.separator)
        pairs = [reader.read(part.columns[index], part.lines) for index, reader in readers.items()]
        yield Instances(*zip(*pairs, strict=True), class_index=roles.class_index)


def _names(layout: Layout, cells: Cells, source: str) -> dict[int, str]:
    """Empty columns without a name are left out. A first one of row names gets one."""
    names = {index: name for index, name in enumerate(layout.names) if name}
    first = cells.columns[0]
    if 0 not in names and pc.any(pc.not_equal(first, "")).as_py():
        if len(first.unique()) < len(first) or _ROW_NAMES in layout.names:
            raise located(source, layout.header_line, "column 1 needs a name of its own")
        return {0: _ROW_NAMES} | names
    return names


def _set_type(
    reader: ColumnReader, known: Attribute | None, place: int, roles: Roles, is_carried: bool
) -> None:
    if known is not None and known.type != "relational":
        reader.known, reader.kind = known, known.type
        reader.missing = tuple(word for word in MISSING if word not in known.codes)
    elif place in roles.numeric:
        reader.kind = "numeric"
    elif place in roles.nominal:
        reader.kind, reader.missing = "nominal", BLANK
    elif place in roles.ignored or is_carried:
        reader.kind = "string"
    elif place == roles.class_index:
        reader.kind = "nominal"  # until all of it is read: see `inference`


def _decide(readers: dict[int, ColumnReader], cells: Cells, separator: str) -> None:
    """A column that shows no decimal mark takes that of the others, if they agree."""
    for index, reader in readers.items():
        reader.decide(cells.columns[index])
    marks = {reader.decimal for reader in readers.values()} - {None}
    for reader in readers.values():
        if reader.kind == "numeric" and reader.decimal is None:
            reader.decimal = next(iter(marks)) if len(marks) == 1 else None
            reader.doubts_points = separator == ";" or len(marks) > 1


def _notice_missing_words(readers: dict[int, ColumnReader], cells: Cells, source: str) -> None:
    """NA may be Namibia."""
    names = []
    for index, reader in readers.items():
        texts = cells.columns[index]
        reader.decide(texts)
        if reader.kind == "nominal" and "NA" in reader.missing and reader.known is None:
            codes = pc.match_substring_regex(texts.unique(), "^[A-Z]{2}$").true_count
            if codes > 1 and pc.is_in(pa.scalar("NA"), texts).as_py():
                names.append(reader.name)
    if names:
        log.warning("%s: NA counts as missing in %s; --nominal keeps it", source, listed(names))
