"""Writing a table as ARFF or CSV, whole or a block at a time."""

import gzip
import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.data.columns.values import TextArray
from clcentroid.data.io.arff import writer as arff
from clcentroid.data.io.csv import writer as csv
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.joining import common_header
from clcentroid.data.table.matching import as_table
from clcentroid.data.table.sparse import stored_values
from clcentroid.errors import ClcentroidError
from clcentroid.files import PathLike, TemporaryFile, atomic_write

Stream = IO[bytes] | gzip.GzipFile
Writer = Callable[[Iterable[Instances], Stream], None]

_BLOCK_CELLS = 1 << 20
_NOT_WRITTEN = (".parquet", ".xlsx", ".xls", ".ods", ".json", ".zip", ".bz2", ".xz")


def save(data: Instances, path: PathLike) -> None:
    """By the name's ending: .arff, .tsv, or else CSV; with .gz after that, compressed."""
    save_blocks([as_table(data, "the table to save")], path)


def save_blocks(blocks: Iterable[Instances], path: PathLike) -> None:
    """Tables with the same attributes, but for their labels, as one."""
    write = writer_for(path)
    with atomic_write(path) as stream:
        if str(path).lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", fileobj=stream, mtime=0) as compressed:
                write(blocks, compressed)
        else:
            write(blocks, stream)


def writer_for(path: PathLike) -> Writer:
    suffix = Path(str(path).lower().removesuffix(".gz")).suffix
    if suffix in _NOT_WRITTEN:
        raise ClcentroidError(f"cannot write {path}: name it .csv, .tsv or .arff")
    if suffix == ".arff":
        return write_arff
    return partial(write_csv, separator="\t" if suffix == ".tsv" else ",")


def write_csv(blocks: Iterable[Instances], stream: Stream, separator: str = ",") -> None:
    for number, block in enumerate(blocks):
        if number == 0:
            stream.write(csv.format_header(block, separator).encode())
        for part in _parts(block, block.num_attributes):
            stream.write(_joined(csv.format_rows(part, separator)))


def write_arff(blocks: Iterable[Instances], stream: Stream) -> None:
    """The header must declare the labels of every block, so the rows wait for it."""
    header = None
    with TemporaryFile(bytes_in_memory=16 << 20) as rows:
        for block in blocks:
            header = block.header() if header is None else common_header(header, block)
            for part in _parts(block, stored_values(block) // max(len(block), 1)):
                rows.write(_joined(arff.format_rows(part)))
        assert header is not None
        stream.write(arff.format_header(header).encode())
        rows.seek(0)
        shutil.copyfileobj(rows, stream)


def _parts(data: Instances, values_per_row: int) -> Iterator[Instances]:
    step = max(_BLOCK_CELLS // max(values_per_row, 1), 1)
    return (data[start : start + step] for start in range(0, len(data), step))


def _joined(lines: TextArray) -> bytes:
    ended = pc.binary_join_element_wise(lines, "\n", "")
    whole = pc.binary_join(pa.ListArray.from_arrays([0, len(ended)], ended), "")
    return bytes(whole[0].as_buffer())
