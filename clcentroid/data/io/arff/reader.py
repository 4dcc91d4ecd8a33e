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
from clcentroid.data.io.text import Block, TextFile, split_columns, tall_blocks
from clcentroid.data.io.verbatim import CopiedColumns
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import attributes_where
from clcentroid.errors import ClcentroidError
from clcentroid.threads import map_ahead

_CELLS_AT_ONCE = 1 << 22
_MISSING = frozenset("?")
_FIELDS = pa.dictionary(pa.int32(), pa.string())
_COMMENT_LINE = r"(?m)^[ \t]*%.*"
_UNWEIGHTED_END, _WEIGHTED_END = r"(?m)([^}\n])$", r"(?m),[ \t]*\{([^{},\n]*)\}$"
# The first comma of a field that begins with a quote. Its escape, \054, reads the same.
_QUOTED_COMMA = r"""(?m)((?:^|,) *(?:'(?:[^'\\\n,]|\\[^\n,])*|"(?:[^"\\\n,]|\\[^\n,])*)),"""
_MOST_QUOTED_COMMAS = 8
_SPARE_COMMAS = r"(?m)^[ \t,]+|,[ \t,]*$|(,)[ \t]*,[ \t,]*"
_NOT_A_WORD = r"""^$|[\x00-\x20{}%'"]"""
_SPARSE_START = re.compile(rb"(?:\s*+%[^\n]*+)*+[\s,]*+\{")
_NO_ROW = r"^[ \t,]*(%|$)"
_SPARSE_ROW = r"^[ \t,]*\{(?P<cells>[^{}%]*)\}[ \t,]*(?:\{ *(?P<weight>[^{} ]+) *\}[ \t,]*)?$"


def read_arff(
    file: TextFile, copied: CopiedColumns | None, reader_bytes: float
) -> Iterator[Instances]:
    """A table without rows, and then the rows."""
    blocks = file.blocks(parser.COMMENTED)
    header, rest = parser.read_header(blocks, file.source)
    header.source = file.source
    if copied:
        copied.is_of_arff = True
    yield header
    # Short sparse rows can fill many columns of text or dates, which are always held dense.
    always_dense = sum(not fits_matrix(attribute) for attribute in header.attributes)
    most_lines = max(_CELLS_AT_ONCE // max(always_dense, 1), 64)
    blocks = tall_blocks(chain([rest], blocks), header.num_attributes, reader_bytes)
    pieces = (piece for block in blocks for piece in _pieces(block, most_lines))
    for table, texts in map_ahead(partial(_parse_with_texts, header, copied), pieces):
        if copied:
            copied.add(len(table), texts)
        yield table


def _pieces(block: Block, most_lines: int) -> Iterator[Block]:
    lines = block.text.splitlines(keepends=True) if block.lines > most_lines else [block.text]
    for first in range(0, len(lines), most_lines):
        text = b"".join(lines[first : first + most_lines])
        yield Block(text, block.line + first, min(block.lines - first, most_lines))


def _parse_with_texts(
    header: Instances, copied: CopiedColumns | None, block: Block
) -> tuple[Instances, dict[int, TextArray]]:
    """The texts of numbers and dates come from parsing the block again, with those as strings."""
    attributes = list(header.attributes)

    def parsed() -> Instances:
        if (rows := parse_bulk(block.text, attributes)) is not None:
            return rows
        return parser.parse_lines(block.text.decode(), attributes, header.source, block.line)

    rows = parsed()
    table = header._with_rows(rows.columns, rows.weights)
    places = [i for i in (copied.places(table) if copied else ()) if attributes[i].is_numeric]
    long = attributes_where(table, lambda values: abs(values) >= LONG)
    for place in (as_text := {*places, *long}):
        attributes[place] = Attribute(attributes[place].name, "string")
    columns = parsed().columns if as_text else ()
    # A sparse row's omitted string is empty.
    texts = {i: pa.array(columns[i], pa.string(), columns[i] == "") for i in as_text}
    table.remainders = {attributes[i].name: remainders_of(table.columns[i], texts[i]) for i in long}
    return table, {place: texts[place] for place in places}


def parse_bulk(text: bytes, attributes: Sequence[Attribute]) -> Instances | None:
    """None if the rows need the general parser."""
    if _SPARSE_START.match(text):
        with suppress(ClcentroidError, pa.ArrowInvalid):
            return _sparse_table(text, attributes)
        return None
    for rows in _regular_forms(text):
        for has_weights in (True, False) if b"{" in rows else (False,):
            with suppress(ClcentroidError):
                return _dense_table(rows, attributes, has_weights)
    return None


def _regular_forms(text: bytes) -> Iterator[bytes]:
    """Dense rows without comment lines, and then with commas only between their values."""
    text = plainer = _replaced(text, _COMMENT_LINE, "") if b"%" in text else text
    yield text
    for _ in range(_MOST_QUOTED_COMMAS):
        before, plainer = plainer, _replaced(plainer, _QUOTED_COMMA, r"\1\\054")
        if len(plainer) == len(before):
            break
    # A row whose empty field is a missing value is now too short, so the general parser gets it.
    if (plainer := _replaced(plainer, _SPARE_COMMAS, r"\1")) != text:
        yield plainer


def _replaced(text: bytes, pattern: str, replacement: str) -> bytes:
    """pyarrow's expressions take linear time, and let other threads run."""
    result = pc.replace_substring_regex(pa.array([text], pa.binary()), pattern, replacement)
    return bytes(result[0].as_py())


def _dense_table(text: bytes, attributes: Sequence[Attribute], has_weights: bool) -> Instances:
    types = [pa.float64() if attribute.type == "numeric" else _FIELDS for attribute in attributes]
    if has_weights:  # they become one more column of numbers
        text = _replaced(_replaced(text, _UNWEIGHTED_END, r"\1,1"), _WEIGHTED_END, r",\1")
        types.append(pa.float64())
    if (fields := split_columns(text, types, quote_char=False)) is None:
        raise ClcentroidError("not regular")
    if b"(" in text and any(f.type == pa.float64() and pc.is_nan(f).true_count for f in fields):
        raise ClcentroidError("not a number")  # pyarrow takes nan(x)
    weights = np.asarray(fields[-1]) if has_weights else None
    return Instances(attributes, list(map(_column, attributes, fields)), weights=weights)


def _column(attribute: Attribute, fields: Any) -> Column:
    if attribute.type == "numeric":
        return np.asarray(fields)
    if attribute.type == "string" and not len(having(fields.dictionary, _NOT_A_WORD)):
        return spread(np.asarray(nulled(fields.dictionary, _MISSING)), fields)
    values = [parser.parse_token(attribute, _only_token(f)) for f in fields.dictionary.to_pylist()]
    return spread(parser.column_of(attribute, values), fields)


@lru_cache(maxsize=4096)  # every block has much the same labels
def _only_token(field: str) -> parser.Token:
    if len(tokens := parser.tokenize(field, keep_comment=True)) != 1:
        raise ClcentroidError("not one value")
    return tokens[0]


def _sparse_table(text: bytes, attributes: Sequence[Attribute]) -> Instances:
    lines = pc.split_pattern(pa.array([text], pa.string()), "\n").flatten()
    lines = lines.filter(pc.invert(pc.match_substring_regex(lines, _NO_ROW)))
    rows = pc.extract_regex(lines, _SPARSE_ROW)
    lists = pc.split_pattern(rows.field("cells"), ",")
    cells, owners = pc.ascii_trim_whitespace(lists.flatten()), pc.list_parent_indices(lists)
    is_filled = pc.not_equal(cells, "")  # unlike spare commas, and rows of zeros
    cells, owners = cells.filter(is_filled), owners.filter(is_filled).to_numpy()
    words = pc.ascii_split_whitespace(cells, max_splits=1).flatten()
    if rows.null_count or len(words) != 2 * len(cells):
        raise ClcentroidError("not rows of pairs")
    indices = (digits := words[::2]).cast(pa.int64()).to_numpy()
    is_right = np.asarray(pc.ascii_is_decimal(digits)) & (indices < len(attributes))
    is_right &= np.asarray(pc.binary_length(digits)) <= parser.INDEX_DIGITS
    if not is_right.all() or ((np.diff(indices) <= 0) & (np.diff(owners) == 0)).any():
        raise ClcentroidError("not indices in rising order")
    values = _values(words[1::2], indices, attributes)
    columns = columns_of_cells(attributes, len(rows), owners, indices, values)
    weights = pc.utf8_lpad(rows.field("weight"), 1, "1").cast(pa.float64())
    return Instances(attributes, columns, weights=weights)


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
    values[is_number] = np.asarray(nulled(numbers, _MISSING).cast(pa.float64()))
    values[~is_number] = np.fromiter(parsed, object)[places]
    return values
