"""Writing a table as ARFF or CSV."""

import gzip
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.data.arff.writer import format_header, format_rows
from clcentroid.data.instances import Instances
from clcentroid.data.values import TextArray, format_column
from clcentroid.errors import require
from clcentroid.files import PathLike, atomic_write

_BLOCK_CELLS = 1 << 20


def save(data: Instances, path: PathLike) -> None:
    """By the name's ending: .arff, .tsv, or else CSV; with .gz after that, compressed."""
    require(data, Instances, "the table to save")
    name = str(path).lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    write = (
        write_arff
        if suffix == ".arff"
        else partial(write_csv, separator="\t" if suffix == ".tsv" else ",")
    )
    with atomic_write(path) as stream:
        if name.endswith(".gz"):
            with gzip.GzipFile("", "wb", fileobj=stream, mtime=0) as compressed:
                write(data, compressed)
        else:
            write(data, stream)


def write_arff(data: Instances, stream: BinaryIO | gzip.GzipFile) -> None:
    stream.write(format_header(data).encode())
    for block in _blocks(data):
        stream.write(_joined(format_rows(block)))


def write_csv(data: Instances, stream: BinaryIO | gzip.GzipFile, separator: str = ",") -> None:
    """Quotes only where they are needed, and `?` for a missing value."""
    stream.write(
        (separator.join(_csv_fields(pa.array(data.attribute_names())).to_pylist()) + "\n").encode()
    )
    for block in _blocks(data):
        fields = map(_csv_fields, map(format_column, block.attributes, block.columns))
        stream.write(_joined(pc.binary_join_element_wise(*fields, separator)))


def _blocks(data: Instances) -> Iterator[Instances]:
    step = max(_BLOCK_CELLS // data.num_attributes, 1)
    return (data[start : start + step] for start in range(0, len(data), step))


def _joined(lines: TextArray) -> bytes:
    return "\n".join([*lines.to_pylist(), ""]).encode()


def _csv_fields(texts: TextArray) -> TextArray:
    in_quotes = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, '[,;|"\t\r\n]'), in_quotes, texts).fill_null(
        "?"
    )
