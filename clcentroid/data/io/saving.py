"""Writing tables: as ARFF that reads back unchanged, or as CSV in which text stays text."""

import gzip
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.arrays import offsets
from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.columns.dates import date_pattern
from clcentroid.data.columns.sparse_columns import SparseColumns
from clcentroid.data.columns.values import TextArray, arff_fields, arff_rows, format_column, quote
from clcentroid.data.io.verbatim import PLAIN_NUMBER, Verbatim
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.joining import common_header
from clcentroid.data.table.matching import as_table
from clcentroid.data.table.sparse import stored_values
from clcentroid.errors import ClcentroidError
from clcentroid.files import PathLike, TemporaryFile, atomic_write

Stream = IO[bytes] | gzip.GzipFile

_BLOCK_CELLS = 1 << 20
_NOT_WRITTEN = (".parquet", ".xlsx", ".xls", ".ods", ".json", ".zip", ".bz2", ".xz")
_NEEDS_QUOTES = r"""[,;|"\t\r\n]|^\s|\s$|^\??$"""
# A spreadsheet would run this as a formula, unless an apostrophe guards it. Text that has such a
# guard already gets another, so that reading can always take one away.
_FORMULA = r"^'*[\s\x00-\x1f]*[-+=@＝＋－＠]|^'*[\t\r]"
_HARMLESS = rf"^'*({PLAIN_NUMBER}|[-+]+|[=@])$"
# Copied without a guard: a blank, or a formatted number, in which there is nothing to run.
_BARE = r"^\??$|^[-+][$€£¥₹]?\d[\d.,'’\pZ]*\d\pZ?[%$€£¥₹]?$"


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


def writer_for(path: PathLike) -> Callable[[Iterable[Instances], Stream], None]:
    suffix = Path(str(path).lower().removesuffix(".gz")).suffix
    if suffix in _NOT_WRITTEN:
        raise ClcentroidError(f"cannot write {path}: name it .csv, .tsv or .arff")
    separator = "\t" if suffix == ".tsv" else ","
    return write_arff if suffix == ".arff" else partial(write_csv, separator=separator)


def _parts(data: Instances, values_per_row: int) -> Iterator[Instances]:
    step = max(_BLOCK_CELLS // max(values_per_row, 1), 1)
    return (data[start : start + step] for start in range(0, len(data), step))


def _joined(lines: TextArray) -> bytes:
    whole = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
    return bytes(whole[0].as_buffer()) + b"\n"


def write_arff(blocks: Iterable[Instances], stream: Stream) -> None:
    """The header must declare the labels of every block, so the rows wait for it."""
    header = None
    with TemporaryFile(bytes_in_memory=16 << 20) as rows:
        for block in blocks:
            header = block.header() if header is None else common_header(header, block)
            for part in _parts(block, stored_values(block) // max(len(block), 1)):
                if isinstance(part.columns, SparseColumns):
                    fields = [_sparse_rows(part.attributes, part.columns)]
                else:
                    fields = list(map(arff_fields, part.attributes, part.columns))
                rows.write(_joined(arff_rows(fields, part.weights)))
        assert header is not None
        start = f"@relation {quote(header.relationname)}\n\n"
        text = "".join([start, *map(_declaration, header.attributes), "\n@data\n"])
        stream.write(text.encode(errors="replace"))  # the relation may be any file's name
        rows.seek(0)
        shutil.copyfileobj(rows, stream)


def _declaration(attribute: Attribute) -> str:
    name = quote(attribute.name)
    if isinstance(attribute, Verbatim):
        attribute = attribute.declared or attribute
    kind: str = attribute.type
    if attribute.is_nominal:
        kind = "{" + ",".join(map(quote, attribute.values)) + "}"
    elif kind == "date":
        kind += " " + quote(date_pattern(attribute.date_format).pattern)
    elif kind == "relational":
        kind += "\n" + "".join(map(_declaration, attribute.attributes)) + f"@end {name}"
    return f"@attribute {name} {kind}\n"


def _sparse_rows(attributes: Sequence[Attribute], columns: SparseColumns) -> TextArray:
    """A column that is held dense is never omitted."""
    cells, count, dense = columns.matrix.tocoo(), columns.matrix.shape[0], columns.dense
    texts = arff_fields(Attribute(""), cells.data)
    if (is_label := columns.is_nominal[cells.col] & ~np.isnan(cells.data)).any():
        labels = pa.array([quote(label) for own in attributes for label in own.values])
        firsts = offsets([own.num_values for own in attributes])[cells.col[is_label]]
        chosen = labels.take(firsts + cells.data[is_label].astype(np.int64))
        texts = pc.replace_with_mask(texts, is_label, chosen)
    texts = pa.concat_arrays([texts, *(arff_fields(attributes[i], dense[i]) for i in dense)])
    rows = np.append(cells.row, np.tile(np.arange(count), len(dense)))
    indices = np.append(cells.col, np.array(list(dense), np.intp).repeat(count))
    pairs = pc.binary_join_element_wise(pa.array(indices).cast(pa.string()), texts, " ")
    ends = np.append(0, np.bincount(rows, minlength=count).cumsum())
    lists = pa.ListArray.from_arrays(ends, pairs.take(np.lexsort((indices, rows))))
    return pc.binary_join_element_wise("{", pc.binary_join(lists, ","), "}", "")


def write_csv(blocks: Iterable[Instances], stream: Stream, separator: str = ",") -> None:
    for number, block in enumerate(blocks):
        if number == 0:
            names = text_fields(pa.array(block.attribute_names())).to_pylist()
            stream.write(f"{separator.join(names)}\n".encode())
        for part in _parts(block, block.num_attributes):
            fields = (own.fill_null("?") for own in map(_csv_fields, part.attributes, part.columns))
            stream.write(_joined(pc.binary_join_element_wise(*fields, separator)))


def _csv_fields(attribute: Attribute, column: Column) -> TextArray:
    if attribute.is_nominal:
        labels = text_fields(pa.array(attribute.values, pa.string()))
        return labels.take(pa.array(column, mask=column < 0))
    texts = format_column(attribute, column)
    if isinstance(attribute, Verbatim):
        bare = _quoted(texts, pc.match_substring(texts, ","))
        return pc.if_else(pc.match_substring_regex(texts, _BARE), bare, text_fields(texts))
    return texts if attribute.type == "numeric" else text_fields(texts)


def text_fields(texts: TextArray) -> TextArray:
    """Guarded and quoted where CSV needs that."""
    is_formula = _is_formula(texts)
    texts = pc.if_else(is_formula, pc.binary_join_element_wise("'", texts, ""), texts)
    return _quoted(texts, pc.or_(is_formula, pc.match_substring_regex(texts, _NEEDS_QUOTES)))


def without_guards(texts: TextArray) -> TextArray:
    """For the reader of CSV."""
    if not (is_guarded := pc.starts_with(texts, "'")).true_count:
        return texts
    is_guarded = pc.and_(is_guarded, _is_formula(texts))
    return pc.if_else(is_guarded, pc.utf8_slice_codeunits(texts, 1), texts)


def _is_formula(texts: TextArray) -> TextArray:
    is_harmless = pc.match_substring_regex(texts, _HARMLESS)
    return pc.and_not(pc.match_substring_regex(texts, _FORMULA), is_harmless)


def _quoted(texts: TextArray, where: Any) -> TextArray:
    in_quotes = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(where, in_quotes, texts)
