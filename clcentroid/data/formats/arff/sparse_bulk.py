"""Sparse ARFF rows, read at the speed of pyarrow.

As in `bulk`, whatever is unusual or wrong returns None, which leaves the block, and any message,
to the general parser.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.arrays import Ints
from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.columns.sparse_columns import columns_of_cells
from clcentroid.data.formats.arff.bulk import only_token, weights_of
from clcentroid.data.formats.arff.rows import parse_token
from clcentroid.data.formats.arff.tokens import Mark
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError

_NO_ROW = r"^[ \t,]*(%|$)"
_ROW = r"^[ \t,]*\{(?P<cells>[^{}%]*)\}[ \t,]*(?:(?P<weight>\{[^{}%,]*\})[ \t,]*)?$"
_INDEX_DIGITS = 9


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
