"""Dense and sparse ARFF rows, read at the speed of pyarrow.

pyarrow splits at every comma and converts the numbers. Each distinct other field then goes
through the general parser's own functions. Whatever is unusual or wrong returns None, which
leaves the block, and any message, to the general parser.

As in `bulk`, whatever is unusual or wrong returns None, which leaves the block, and any message,
to the general parser.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.arrays import Ints
from clcentroid.data.columns.attribute import Attribute, Column, missing_column
from clcentroid.data.columns.sparse_columns import columns_of_cells
from clcentroid.data.columns.values import spread
from clcentroid.data.io.arff.header import Mark, Token, tokenize
from clcentroid.data.io.arff.rows import parse_token, take_weight
from clcentroid.data.io.text import split_columns
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError

_FIELDS = pa.dictionary(pa.int32(), pa.string())
_COMMENT_LINE = r"(?m)^[ \t]*%.*"
_UNWEIGHTED_END = r"(?m)([^}\n])$"
# The first comma of a field that begins with a quote. Its escape, \054, reads the same.
_QUOTED_COMMA = r"""(?m)((?:^|,) *(?:'(?:[^'\\\n,]|\\[^\n,])*|"(?:[^"\\\n,]|\\[^\n,])*)),"""
_MOST_QUOTED_COMMAS = 8
_SPARE_COMMAS = r"(?m)^[ \t]*,[ \t,]*|,[ \t,]*$|(,)[ \t]*,[ \t,]*"
_NOT_A_WORD = r"""^$|[\x00-\x20{}%'"]"""

_NO_ROW = r"^[ \t,]*(%|$)"
_ROW = r"^[ \t,]*\{(?P<cells>[^{}%]*)\}[ \t,]*(?:(?P<weight>\{[^{}%,]*\})[ \t,]*)?$"
_INDEX_DIGITS = 9


def parse_bulk(text: bytes, attributes: Sequence[Attribute]) -> Instances | None:
    if b"%" in text:
        text = _replaced(text, _COMMENT_LINE, "")
    if (table := _parse_rows(text, attributes)) is not None:
        return table
    # A row whose empty field is a missing value is now too short, so the general parser gets it.
    plainer = _replaced(_with_escaped_commas(text), _SPARE_COMMAS, r"\1")
    return _parse_rows(plainer, attributes) if plainer != text else None


def _parse_rows(text: bytes, attributes: Sequence[Attribute]) -> Instances | None:
    if b"{" in text:
        table = _parse(_replaced(text, _UNWEIGHTED_END, r"\1,{1}"), attributes, weighted=True)
        if table is not None:
            return table
    return _parse(text, attributes, weighted=False)


def _parse(text: bytes, attributes: Sequence[Attribute], weighted: bool) -> Instances | None:
    types = [pa.float64() if attribute.type == "numeric" else _FIELDS for attribute in attributes]
    types += [_FIELDS] * weighted
    fields = split_columns(text, types, quote_char=False)
    if fields is None or (b"(" in text and any(map(_has_nan, fields))):  # pyarrow takes nan(x)
        return None
    try:
        weights = weights_of(fields[-1]) if weighted else None
        return Instances(attributes, list(map(_column, attributes, fields)), weights=weights)
    except ClcentroidError:
        return None


def _has_nan(fields: Any) -> bool:
    return fields.type == pa.float64() and bool(pc.is_nan(fields).true_count)


def _column(attribute: Attribute, fields: Any) -> Column:
    if attribute.type == "numeric":
        return np.asarray(fields.to_numpy(zero_copy_only=False))
    if (
        attribute.type == "string"
        and not pc.match_substring_regex(fields.dictionary, _NOT_A_WORD).true_count
    ):
        words = pc.if_else(pc.equal(fields.dictionary, "?"), None, fields.dictionary)
        return spread(words.to_numpy(zero_copy_only=False), fields)
    values = missing_column(attribute, len(fields.dictionary))
    for index, field in enumerate(fields.dictionary.to_pylist()):
        if (token := only_token(field)) is not Mark.MISSING:
            values[index] = parse_token(attribute, token)
    return spread(values, fields)


@lru_cache(maxsize=4096)  # every block has much the same labels
def only_token(field: str) -> Token:
    tokens = tokenize(field, keep_comment=True)
    if len(tokens) != 1:
        raise ClcentroidError("not one value")
    return tokens[0]


def weights_of(fields: Any) -> Column:
    values = []
    for field in fields.dictionary.to_pylist():
        tokens = [Mark.COMMA, *tokenize(field, keep_comment=True)]
        values.append(take_weight(tokens))
        if tokens != [Mark.COMMA] or "{" not in field:
            raise ClcentroidError("not a weight")
    return spread(np.array(values, np.float64), fields)


def _with_escaped_commas(text: bytes) -> bytes:
    for _ in range(_MOST_QUOTED_COMMAS):
        before, text = text, _replaced(text, _QUOTED_COMMA, r"\1\\054")
        if len(text) == len(before):
            break
    return text


def _replaced(text: bytes, pattern: str, replacement: str) -> bytes:
    """pyarrow's expressions take linear time, and let other threads run."""
    result = pc.replace_substring_regex(pa.array([text], pa.binary()), pattern, replacement)
    return bytes(result[0].as_py())


def parse_sparse_bulk(text: bytes, attributes: Sequence[Attribute]) -> Instances | None:
    lines = pc.split_pattern(pa.array([text], pa.string()), "\n").flatten()
    rows = pc.extract_regex(lines.filter(pc.invert(pc.match_substring_regex(lines, _NO_ROW))), _ROW)
    if rows.null_count:
        return None
    try:
        return _table(rows.field("cells"), rows.field("weight"), attributes)
    except (ClcentroidError, pa.ArrowInvalid):
        return None


def _table(rows: Any, weights: Any, attributes: Sequence[Attribute]) -> Instances:
    cells = pc.split_pattern(rows, ",")
    texts = pc.ascii_trim_whitespace(cells.flatten())
    numbers = pc.list_parent_indices(cells).to_numpy()
    if (is_filled := pc.not_equal(texts, "")).false_count:  # spare commas, or rows of zeros
        texts, numbers = texts.filter(is_filled), numbers[np.asarray(is_filled)]
    pairs = pc.ascii_split_whitespace(texts, max_splits=1)
    if len(words := pairs.flatten()) != 2 * len(pairs):
        raise ClcentroidError("not a pair")
    indices = _indices(words[::2], len(attributes))
    if ((np.diff(indices) <= 0) & (np.diff(numbers) == 0)).any():
        raise ClcentroidError("not ascending, so an index may appear twice")
    values = _values(words[1::2], indices, attributes)
    columns = columns_of_cells(attributes, len(rows), numbers, indices, values)
    weights = pc.if_else(pc.equal(weights, ""), "{1}", weights).dictionary_encode()
    return Instances(attributes, columns, weights=weights_of(weights))


def _indices(words: Any, count: int) -> Ints:
    is_index = pc.and_(
        pc.ascii_is_decimal(words), pc.less_equal(pc.binary_length(words), _INDEX_DIGITS)
    )
    indices: Ints = words.cast(pa.int64()).to_numpy()
    if is_index.false_count or indices.max(initial=0) >= count:
        raise ClcentroidError("not an index")
    return indices


def _values(words: Any, indices: Ints, attributes: Sequence[Attribute]) -> Column:
    """Numbers at once; and each distinct word of each other attribute through `parse_token`."""
    is_number = np.array([attribute.type == "numeric" for attribute in attributes])[indices]
    numbers = words.filter(is_number)
    if pc.match_substring(numbers, "(").true_count:  # pyarrow takes nan(x)
        raise ClcentroidError("not a number")
    numbers = pc.if_else(pc.equal(numbers, "?"), None, numbers).cast(pa.float64())

    others = words.filter(~is_number).dictionary_encode()
    tokens = list(map(only_token, others.dictionary.to_pylist()))
    keys = others.indices.to_numpy().astype(np.int64) * len(attributes) + indices[~is_number]
    distinct, places = np.unique(keys, return_inverse=True)
    parsed = np.full(len(distinct), None)
    for place, key in enumerate(distinct.tolist()):
        word, index = divmod(key, len(attributes))
        if tokens[word] is not Mark.MISSING:
            parsed[place] = parse_token(attributes[index], tokens[word])

    values = np.empty(len(words), object)
    values[is_number], values[~is_number] = numbers.to_numpy(zero_copy_only=False), parsed[places]
    return values
