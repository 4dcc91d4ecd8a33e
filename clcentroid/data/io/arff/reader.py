"""Reading an ARFF file, a block of lines at a time, at the speed of pyarrow.

pyarrow splits at every comma and converts the numbers. Each distinct other field then goes
through the general parser's own functions. A block with anything unusual or wrong is left to the
general parser, which also words the error.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.arrays import Ints
from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.columns.numbers import LONG, remainders_of
from clcentroid.data.columns.sparse_columns import columns_of_cells, fits_matrix
from clcentroid.data.columns.values import TextArray, having, nulled, spread
from clcentroid.data.io.arff import parser
from clcentroid.data.io.text import Block, split_columns, tall_blocks
from clcentroid.data.io.verbatim import CopiedColumns
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import attributes_where
from clcentroid.errors import ClcentroidError
from clcentroid.threads import map_ahead

_CELLS_AT_ONCE = 1 << 22
_MISSING = frozenset("?")
_FIELDS = pa.dictionary(pa.int32(), pa.string())
_COMMENT_LINE = r"(?m)^[ \t]*%.*"
_UNWEIGHTED_END = r"(?m)([^}\n])$"
# The first comma of a field that begins with a quote. Its escape, \054, reads the same.
_QUOTED_COMMA = r"""(?m)((?:^|,) *(?:'(?:[^'\\\n,]|\\[^\n,])*|"(?:[^"\\\n,]|\\[^\n,])*)),"""
_MOST_QUOTED_COMMAS = 8
_SPARE_COMMAS = r"(?m)^[ \t]*,[ \t,]*|,[ \t,]*$|(,)[ \t]*,[ \t,]*"
_NOT_A_WORD = r"""^$|[\x00-\x20{}%'"]"""
_SPARSE_START = re.compile(rb"(?:\s*+%[^\n]*+)*+[\s,]*+\{")
_NO_ROW = r"^[ \t,]*(%|$)"
_ROW = r"^[ \t,]*\{(?P<cells>[^{}%]*)\}[ \t,]*(?:(?P<weight>\{[^{}%,]*\})[ \t,]*)?$"


def read_arff(
    blocks: Iterator[Block], source: str, copied: CopiedColumns | None, reader_bytes: float
) -> Iterator[Instances]:
    """A table without rows, and then the rows."""
    header, rest = parser.read_header(blocks, source)
    if copied:
        copied.is_of_arff = True
    yield header
    always_dense = sum(not fits_matrix(attribute) for attribute in header.attributes)
    blocks = tall_blocks(chain(rest, blocks), header.num_attributes, reader_bytes)
    pieces = (piece for block in blocks for piece in _pieces(block, always_dense))
    for table, texts in map_ahead(partial(_parse_with_texts, header, copied), pieces):
        if copied:
            copied.add(len(table), texts)
        yield table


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


def _parse_with_texts(
    header: Instances, copied: CopiedColumns | None, block: Block
) -> tuple[Instances, dict[int, TextArray]]:
    """The texts of numbers and dates come from parsing the block again, with those as strings."""
    table, attributes = _parse(header, block), list(header.attributes)
    wanted = copied.places(table, header.source) if copied else []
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


def _parse(header: Instances, block: Block) -> Instances:
    table = parse_bulk(block.text, header.attributes)
    if table is None:
        text = block.text.decode()
        table = parser.parse_lines(text, header.attributes, header.source, block.line)
    return header._with_rows(table.columns, table.weights)


def parse_bulk(text: bytes, attributes: Sequence[Attribute]) -> Instances | None:
    """None if the rows need the general parser."""
    if _SPARSE_START.match(text):
        with suppress(ClcentroidError, pa.ArrowInvalid):
            return _sparse_table(text, attributes)
        return None
    for rows, has_weights in _regular_forms(text):
        with suppress(ClcentroidError):
            return _dense_table(rows, attributes, has_weights)
    return None


def _regular_forms(text: bytes) -> Iterator[tuple[bytes, bool]]:
    """Rewritings of dense rows that pyarrow may split, and whether each row ends in a weight."""

    def forms(rows: bytes) -> Iterator[tuple[bytes, bool]]:
        if b"{" in rows:
            yield _replaced(rows, _UNWEIGHTED_END, r"\1,{1}"), True
        yield rows, False

    text = plainer = _replaced(text, _COMMENT_LINE, "") if b"%" in text else text
    yield from forms(text)
    for _ in range(_MOST_QUOTED_COMMAS):
        before, plainer = plainer, _replaced(plainer, _QUOTED_COMMA, r"\1\\054")
        if len(plainer) == len(before):
            break
    # A row whose empty field is a missing value is now too short, so the general parser gets it.
    if (plainer := _replaced(plainer, _SPARE_COMMAS, r"\1")) != text:
        yield from forms(plainer)


def _replaced(text: bytes, pattern: str, replacement: str) -> bytes:
    """pyarrow's expressions take linear time, and let other threads run."""
    result = pc.replace_substring_regex(pa.array([text], pa.binary()), pattern, replacement)
    return bytes(result[0].as_py())


def _dense_table(text: bytes, attributes: Sequence[Attribute], has_weights: bool) -> Instances:
    types = [pa.float64() if attribute.type == "numeric" else _FIELDS for attribute in attributes]
    if (fields := split_columns(text, types + [_FIELDS] * has_weights, quote_char=False)) is None:
        raise ClcentroidError("not regular")
    if b"(" in text and any(f.type == pa.float64() and pc.is_nan(f).true_count for f in fields):
        raise ClcentroidError("not a number")  # pyarrow takes nan(x)
    weights = _weights(fields[-1]) if has_weights else None
    return Instances(attributes, list(map(_column, attributes, fields)), weights=weights)


def _column(attribute: Attribute, fields: Any) -> Column:
    if attribute.type == "numeric":
        return np.asarray(fields.to_numpy(zero_copy_only=False))
    if attribute.type == "string" and not len(having(fields.dictionary, _NOT_A_WORD)):
        return spread(nulled(fields.dictionary, _MISSING).to_numpy(zero_copy_only=False), fields)
    values = [parser.parse_token(attribute, _only_token(f)) for f in fields.dictionary.to_pylist()]
    return spread(parser.column_of(attribute, values), fields)


@lru_cache(maxsize=4096)  # every block has much the same labels
def _only_token(field: str) -> parser.Token:
    tokens = parser.tokenize(field, keep_comment=True)
    if len(tokens) != 1:
        raise ClcentroidError("not one value")
    return tokens[0]


def _weights(fields: Any) -> Column:
    values = []
    for field in fields.dictionary.to_pylist():
        row: list[parser.Token] = ["value", *parser.tokenize(field, keep_comment=True)]
        values.append(parser.take_weight(row))
        if len(row) > 1 or "{" not in field:
            raise ClcentroidError("not a weight")
    return spread(np.array(values, np.float64), fields)


def _sparse_table(text: bytes, attributes: Sequence[Attribute]) -> Instances:
    lines = pc.split_pattern(pa.array([text], pa.string()), "\n").flatten()
    rows = pc.extract_regex(lines.filter(pc.invert(pc.match_substring_regex(lines, _NO_ROW))), _ROW)
    if rows.null_count:
        raise ClcentroidError("not a sparse row")
    lists = pc.split_pattern(rows.field("cells"), ",")
    cells = pc.ascii_trim_whitespace(lists.flatten())
    numbers = pc.list_parent_indices(lists).to_numpy()
    if (is_filled := pc.not_equal(cells, "")).false_count:  # spare commas, or rows of zeros
        cells, numbers = cells.filter(is_filled), numbers[np.asarray(is_filled)]
    if len(words := pc.ascii_split_whitespace(cells, max_splits=1).flatten()) != 2 * len(cells):
        raise ClcentroidError("not a pair")
    indices = _indices(words[::2], len(attributes))
    if ((np.diff(indices) <= 0) & (np.diff(numbers) == 0)).any():
        raise ClcentroidError("not ascending, so an index may appear twice")
    values = _values(words[1::2], indices, attributes)
    columns = columns_of_cells(attributes, len(rows), numbers, indices, values)
    weights = pc.if_else(pc.equal(rows.field("weight"), ""), "{1}", rows.field("weight"))
    return Instances(attributes, columns, weights=_weights(weights.dictionary_encode()))


def _indices(words: TextArray, count: int) -> Ints:
    is_short = pc.less_equal(pc.binary_length(words), parser.INDEX_DIGITS)
    indices: Ints = words.cast(pa.int64()).to_numpy()
    if pc.and_(pc.ascii_is_decimal(words), is_short).false_count or indices.max(initial=0) >= count:
        raise ClcentroidError("not an index")
    return indices


def _values(words: TextArray, indices: Ints, attributes: Sequence[Attribute]) -> Column:
    """Numbers at once; and each distinct word of each other attribute through `parse_token`."""
    is_number = np.array([attribute.type == "numeric" for attribute in attributes])[indices]
    numbers, others = words.filter(is_number), words.filter(~is_number).dictionary_encode()
    if pc.match_substring(numbers, "(").true_count:  # pyarrow takes nan(x)
        raise ClcentroidError("not a number")
    tokens, count = list(map(_only_token, others.dictionary.to_pylist())), len(attributes)
    keys = others.indices.to_numpy().astype(np.int64) * count + indices[~is_number]
    distinct, places = np.unique(keys, return_inverse=True)
    pairs = (divmod(key, count) for key in distinct.tolist())
    parsed = (parser.parse_token(attributes[index], tokens[word]) for word, index in pairs)
    values = np.empty(len(words), object)
    values[is_number] = nulled(numbers, _MISSING).cast(pa.float64()).to_numpy(zero_copy_only=False)
    values[~is_number] = np.fromiter(parsed, object)[places]
    return values
