"""Writing ARFF that Weka and our reader read back unchanged."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.data.formats.arff.tokens import quote
from clcentroid.data.table.attribute import Attribute, Column
from clcentroid.data.table.dates import date_pattern
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.values import TextArray, format_column


def format_header(data: Instances) -> str:
    declarations = [line for attribute in data.attributes for line in _declare(attribute)]
    relation = data.relationname.encode(errors="replace").decode()  # it may be a file's name
    return "\n".join([f"@relation {quote(relation)}", "", *declarations, "", "@data", ""])


def format_rows(data: Instances) -> TextArray:
    """One line, without its end, for each row."""
    fields = list(map(_fields, data.attributes, data.columns))
    weighted = data.weights != 1
    if weighted.any():
        weights = pa.array(data.weights, mask=~weighted).cast(pa.string())
        fields.append(pc.binary_join_element_wise("{", weights, "}", ""))
    return pc.binary_join_element_wise(*fields, ",", null_handling="skip")


def _declare(attribute: Attribute) -> Iterator[str]:
    start = f"@attribute {quote(attribute.name)}"
    if attribute.is_nominal:
        yield f"{start} {{{','.join(map(quote, attribute.values))}}}"
    elif attribute.type == "date":
        yield f"{start} date {quote(date_pattern(attribute.date_format).pattern)}"
    else:
        yield f"{start} {attribute.type}"
    if attribute.type == "relational":
        for inner in attribute.attributes:
            yield from _declare(inner)
        yield f"@end {quote(attribute.name)}"


def _fields(attribute: Attribute, column: Column) -> TextArray:
    texts = format_column(attribute, column)
    if attribute.type != "numeric":
        distinct = texts.dictionary_encode()
        words = pa.array(map(quote, distinct.dictionary.to_pylist()), pa.string())
        texts = words.take(distinct.indices)
    elif np.isinf(column).any():
        texts = pc.replace_substring(texts, "inf", "Infinity")  # the only spelling Java reads
    return texts.fill_null("?")
