"""Dense comma-separated ARFF rows, read at the speed of pyarrow.

pyarrow splits at every comma and converts the numbers. Each distinct other field then goes
through the general parser's own functions. Whatever is unusual or wrong returns None, which
leaves the block, and any message, to the general parser.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.data.columns.attribute import Attribute, Column, missing_column
from clcentroid.data.columns.values import spread
from clcentroid.data.formats.arff.rows import parse_token, take_weight
from clcentroid.data.formats.arff.tokens import Mark, Token, tokenize
from clcentroid.data.table.instances import Instances
from clcentroid.data.text import split_columns
from clcentroid.errors import ClcentroidError

_FIELDS = pa.dictionary(pa.int32(), pa.string())
_COMMENT_LINE = r"(?m)^[ \t]*%.*"
_UNWEIGHTED_END = r"(?m)([^}\n])$"
# The first comma of a field that begins with a quote. Its escape, \054, reads the same.
_QUOTED_COMMA = r"""(?m)((?:^|,) *(?:'(?:[^'\\\n,]|\\[^\n,])*|"(?:[^"\\\n,]|\\[^\n,])*)),"""
_MOST_QUOTED_COMMAS = 8
_SPARE_COMMAS = r"(?m)^[ \t]*,[ \t,]*|,[ \t,]*$|(,)[ \t]*,[ \t,]*"
_NOT_A_WORD = r"""^$|[\x00-\x20{}%'"]"""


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
