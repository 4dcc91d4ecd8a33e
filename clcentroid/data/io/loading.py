"""Loading a table from a file of any supported format."""

import io
import os
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, starmap
from pathlib import Path

import numpy as np

from clcentroid.data import limits
from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.columns.conversion import as_text, converted, folded
from clcentroid.data.interop.classes import guessed_class
from clcentroid.data.interop.frames import as_labels
from clcentroid.data.io.arff.parser import COMMENTED
from clcentroid.data.io.arff.reader import read_arff
from clcentroid.data.io.csv.reader import read_csv
from clcentroid.data.io.options import Attributes, LateCodesError, LoadOptions, Roles
from clcentroid.data.io.parquet import ParquetTable, folder_parts, single_part
from clcentroid.data.io.text import STANDARD_INPUT, TextFile, open_input, source_name
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.joining import concatenate
from clcentroid.data.table.sparse import Part, dense_columns, rebuilt, table_bytes
from clcentroid.data.table.words import looks_like_text
from clcentroid.errors import ClcentroidError, is_first_notice, listed, log, quoted, require
from clcentroid.files import PARQUET_MAGIC, PathLike, bundled_folder
from clcentroid.memory import STREAMING_ADVICE, reporting_lack_of_memory

_ARFF = re.compile(rb"(?:\s*+%[^\n]*+)*+\s*+(?:@(?:relation|attribute)|\Z)", re.IGNORECASE)
_SAMPLE_BYTES = 16 << 20  # of a text file, from which its number of rows is estimated
_MANY_ROWS = 50  # with as many labels, a column is hardly anything but an identifier


def load(
    path: PathLike,
    class_attribute: str | int | None = None,
    *,
    like: Instances | None = None,
    ignore: Attributes = (),
    nominal: Attributes = (),
    numeric: Attributes = (),
    text: Attributes = (),
    separator: str | None = None,
    decimal: str | None = None,
    header_line: int | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
) -> Instances:
    """Read an ARFF, CSV or Parquet file. The text formats may be gzipped; "-" is standard input.
    A folder of Parquet files is one table.

    The class is the last attribute unless `class_attribute` gives a name or a position from 0.
    `ignore` drops attributes, and `nominal` and `numeric` set their types. Those in `text` are
    trained on as bags of words. Each is a list of names or positions from 0, or a range as on the
    command line, such as "1,3-5,age".

    A CSV file's columns take their types from the attributes of the same names in `like`, such as
    a model's header. Its `separator`, `decimal` mark, `header_line` (0: there is no header) and
    `date_order` ("dmy", "mdy" or "ymd") are found unless given.

    A text file is read as UTF-8, unless it has a byte-order mark, or `encoding` names another,
    such as "windows-1252".
    """
    options = LoadOptions(
        class_attribute, like, ignore, nominal, numeric, separator, decimal, header_line, text
    )
    options = replace(options, date_order=date_order, encoding=encoding)
    return without_ignored(load_all(path, options), options)


def load_all(path: PathLike, options: LoadOptions) -> Instances:
    """With the attributes that are to be ignored still in place."""
    try:
        with reporting_lack_of_memory(), opened(path, options, whole=True) as table:
            return table.whole()
    except LateCodesError as error:
        if path == STANDARD_INPUT or not (Path(path).is_file() or Path(path).is_dir()):
            raise  # a pipe is read only once
        options = replace(options, codes=options.codes | error.codes)
    if options.copied:
        options.copied.clear()
    return load_all(path, options)


def without_ignored(data: Instances, options: LoadOptions) -> Instances:
    ignored = options.roles_in(data).ignored
    return data.without(ignored) if ignored else data


def read_blocks(path: PathLike, options: LoadOptions) -> Iterator[Instances]:
    """At least one table. They have the same names, but may differ in their labels."""
    with opened(path, options, whole=False) as table:
        tables = table.blocks()
        first = next(tables)
        filled = filter(len, chain([first], tables))
        yield next(filled, first)
        yield from filled


def load_example(name: str) -> Instances:
    """One of the bundled data sets, such as "iris", "penguins" or "diabetes"."""
    files = {file.stem: file for file in bundled_folder("arff_data").glob("*.arff")}
    if name not in files:
        raise ClcentroidError(f"no example {quoted(name)}; there are {listed(sorted(files))}")
    return load(files[name])


class OpenTable:
    """A file that is being read, a block of rows at a time."""

    def __init__(
        self,
        blocks: Iterator[Instances],
        expected_rows: Callable[[int], int],
        options: LoadOptions,
        is_arff: bool = False,
    ) -> None:
        self.expected_rows = expected_rows  # in the whole file, from those read so far
        self.options = options
        self.is_inferred = not is_arff and options.like is None
        self._unread = blocks
        self._held = deque([next(blocks)])

    def first_header(self) -> Instances:
        """Later blocks may add labels, or settle a type."""
        return self._held[0].header()

    def fits(self, most_bytes: int) -> bool:
        """Reads as far as it takes to know. Those blocks are not lost."""
        size = sum(map(table_bytes, self._held))
        while size <= most_bytes and (block := next(self._unread, None)) is not None:
            self._held.append(block)
            size += table_bytes(block)
        return size <= most_bytes

    def blocks(self) -> Iterator[Instances]:
        while self._held:
            yield self._held.popleft()
        yield from self._unread

    def whole(self) -> Instances:
        blocks, rows, size = [], 0, 0
        for block in self.blocks():
            blocks.append(block)
            limits.check_cells(rows := rows + len(block), len(dense_columns(block)), block.source)
            size += table_bytes(block)
            needed = 2 * size * self.expected_rows(rows) / max(rows, 1)  # as blocks, and joined
            limits.check_memory(needed, f"loading {block.source}", STREAMING_ADVICE)
        data = concatenate(blocks)
        del blocks
        data = retyped(data, self.options.roles_in(data), infer_class=self.is_inferred)
        if self.is_inferred:
            warn_about_labels(data, len(data), lambda i: int((data.columns[i] >= 0).sum()))
        return data


@contextmanager
def opened(
    path: PathLike, options: LoadOptions, whole: bool, reader_bytes: float = np.inf
) -> Iterator[OpenTable]:
    """With `whole`, all the blocks must fit in memory together. `reader_bytes` bounds what is
    held of the file besides the blocks.
    """
    require(path, str | os.PathLike, "the file to load")
    source, name = source_name(path), Path(str(path).removesuffix(".gz"))

    def named(table: Instances) -> Instances:
        table.source, table.relationname = source, name.stem if name.stem.strip("-") else "data"
        return table

    with ExitStack() as undo:
        if path != STANDARD_INPUT and os.path.isdir(path):  # noqa: PTH112 - Path("") is a folder
            parts = folder_parts(Path(path))
        elif (file := undo.enter_context(open_input(path))).peek(4).startswith(PARQUET_MAGIC):
            parts = [single_part(file, source, undo)]
        else:
            blocks = (text := TextFile(file, source, options.encoding)).blocks()
            if (first := next(blocks, None)) is None:
                raise ClcentroidError(f"{source} is empty")
            blocks, expected_rows = chain([first], blocks), partial(_expected_rows, file)
            if name.suffix.lower() == ".arff" or (first.text.strip() and _ARFF.match(first.text)):
                blocks = (text.checked(block, COMMENTED) for block in blocks)
                tables = read_arff(blocks, source, options.copied, reader_bytes)
                yield OpenTable(tables, expected_rows, options, is_arff=True)
            else:
                tables = read_csv(map(text.checked, blocks), source, options, reader_bytes)
                yield OpenTable(map(named, tables), expected_rows, options)
            return
        parquet = ParquetTable(parts, source, options)
        limits.check_cells(parquet.rows * whole, len(parquet.names), source)
        batches = undo.enter_context(closing(parquet.blocks(reader_bytes)))
        yield OpenTable(map(named, batches), lambda _: parquet.rows, parquet.options)


def _expected_rows(file: io.BufferedReader, rows: int) -> int:
    """Too few rather than too many, as the file is read ahead of the rows."""
    if not file.seekable() or (position := file.tell()) < _SAMPLE_BYTES:
        return rows
    return max(rows * os.fstat(file.fileno()).st_size // position, rows)


def retyped(data: Instances, roles: Roles, infer_class: bool = False) -> Instances:
    """As `roles` ask. With `infer_class`, the class gets the type that its values suggest."""

    def part(index: int, attribute: Attribute) -> Part:
        if index in roles.text:
            return as_text(attribute, data.columns[index])
        if index in roles.nominal and not attribute.is_nominal:
            return as_labels(attribute, data.columns[index], data.remainders.get(attribute.name))
        if index in roles.numeric and attribute.type != "numeric":
            return _as_numeric(attribute, data.columns[index], data.source)
        if index != roles.class_index or index in roles.nominal | roles.numeric:
            return attribute, index
        column = data.columns[index]  # which a sparse table holds dense from here on
        if not infer_class:
            return attribute, column
        return guessed_class(attribute, column, data.remainders.get(attribute.name))

    parts = starmap(part, enumerate(data.attributes))
    return rebuilt(data.with_class(roles.class_index), parts, roles.class_index)


def _as_numeric(attribute: Attribute, column: Column, source: str) -> tuple[Attribute, Column]:
    numeric = Attribute(attribute.name)
    try:
        return numeric, column if attribute.is_numeric else converted(attribute, column, numeric)
    except ClcentroidError as error:
        cause = f"{quoted(attribute.name)} cannot be numeric: {error}"
        raise ClcentroidError(f"{source}: {cause}") from None


def warn_about_labels(data: Instances, rows: int, present: Callable[[int], int]) -> None:
    """Inferred labels may not be what the user meant. `present` counts a column's values."""
    for index, attribute in enumerate(data.attributes):
        if attribute.is_guessed or (index != data.class_index and looks_like_text(attribute, rows)):
            continue  # training points that out
        if attribute.num_values >= _MANY_ROWS and attribute.num_values == present(index):
            is_first_notice(attribute)  # so that training does not say it again
            notice = "%s: every row has its own label in %s; if it is an identifier, give --ignore"
            log.warning(notice, data.source, quoted(attribute.name))
        elif alike := _near_duplicates(attribute):
            notice = "%s: %s has labels that differ only in spelling, and count as different: %s"
            log.warning(notice, data.source, quoted(attribute.name), listed(alike))


def _near_duplicates(attribute: Attribute) -> list[str]:
    """Single letters often differ by case on purpose."""
    counts = Counter((keys := {label: folded(label) for label in attribute.values}).values())
    return [label for label, key in keys.items() if counts[key] > 1 and len(key) > 1]
