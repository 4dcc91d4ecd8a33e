"""Writing ARFF that Weka and our reader read back unchanged."""

from collections.abc import Iterator

from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.dates import date_pattern
from clcentroid.data.columns.values import quote
from clcentroid.data.table.instances import Instances


def format_header(data: Instances) -> str:
    declarations = [line for attribute in data.attributes for line in _declare(attribute)]
    relation = data.relationname.encode(errors="replace").decode()  # it may be a file's name
    return "\n".join([f"@relation {quote(relation)}", "", *declarations, "", "@data", ""])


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
