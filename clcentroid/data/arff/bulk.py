"""Plain comma-separated ARFF rows, read at the speed of pyarrow.

pyarrow splits at every comma and converts the numbers. Each distinct other field then goes
through the general parser's own functions. Whatever is unusual or wrong returns None, which
leaves the block, and any message, to the general parser.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from clcentroid.data.arff.rows import parse_token
from clcentroid.data.arff.tokens import Mark, tokenize
from clcentroid.data.attribute import Attribute, Column, missing_column
from clcentroid.data.instances import Instances
from clcentroid.errors import ClcentroidError

_COMMENT_LINE = re.compile(r"^[ \t]*%.*", re.MULTILINE)
_FIELDS = pa.dictionary(pa.int32(), pa.string())


def parse_bulk(text: str, attributes: Sequence[Attribute]) -> Instances | None:
    if "%" in text:
        text = _COMMENT_LINE.sub("", text)
    if text.startswith("\ufeff") or ("(" in text and "nan(" in text.lower()):
        return None  # pyarrow would drop the first and accept the second
    types = {
        str(index): pa.float64() if attribute.type == "numeric" else _FIELDS
        for index, attribute in enumerate(attributes)
    }
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text.encode()),
            pyarrow.csv.ReadOptions(column_names=list(types)),
            pyarrow.csv.ParseOptions(quote_char=False),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=["?", " ?"]),
        )
        return Instances(attributes, list(map(_column, attributes, table.columns)))
    except (pa.ArrowException, ClcentroidError):
        return None


def _column(attribute: Attribute, chunks: Any) -> Column:
    if attribute.type == "numeric":
        return np.asarray(chunks.to_numpy())
    fields = chunks.combine_chunks()
    values = missing_column(attribute, len(fields.dictionary))
    for index, field in enumerate(fields.dictionary.to_pylist()):
        tokens = tokenize(field, keep_comment=True)
        if len(tokens) != 1:
            raise ClcentroidError("not one value")
        if tokens[0] is not Mark.MISSING:
            values[index] = parse_token(attribute, tokens[0])
    column: Column = values[fields.indices.to_numpy()]
    return column
