"""Loading a table from a file of any supported format."""

import os
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from itertools import starmap
from pathlib import Path

import numpy as np

from clcentroid.data import limits
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.conversion import as_text, converted, folded
from clcentroid.data.interop.classes import guessed_class
from clcentroid.data.interop.frames import as_labels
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

_ARFF = re.compile(r"(?i)(?:\s*+%[^\n]*+)*+\s*+(?:@(?:relation|attribute)|\Z)")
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
    `date_order` ("dmy", "mdy" or "ymd") are found unless given. A text file is read as UTF-8,
    unless it has a byte-order mark, or `encoding` names another, such as "windows-1252".
    """
    options = LoadOptions(class_attribute, like, ignore, nominal, numeric, text, separator, decimal)
    options = replace(options, header_line=header_line, date_order=date_order, encoding=encoding)
    return without_ignored(load_all(path, options), options)


def load_example(name: str) -> Instances:
    """One of the bundled data sets, such as "iris", "penguins" or "diabetes"."""
    files = {file.stem: file for file in bundled_folder("arff_data").glob("*.arff")}
    if name not in files:
        raise ClcentroidError(f"no example {quoted(name)}; there are {listed(sorted(files))}")
    return load(files[name])


def load_all(path: PathLike, options: LoadOptions) -> Instances:
    """With the attributes that are to be ignored still in place."""
    try:
        with reporting_lack_of_memory(), opened(path, options, whole=True) as table:
            return table.whole()
    except LateCodesError as error:
        if _is_pipe(path):
            raise
        options = replace(options, codes=options.codes | error.codes)
    if options.copied:
        options.copied.blocks.clear()
    return load_all(path, options)


def without_ignored(data: Instances, options: LoadOptions) -> Instances:
    ignored = options.roles_in(data).ignored
    return data.without(ignored) if ignored else data


def read_blocks(path: PathLike, options: LoadOptions) -> Iterator[Instances]:
    """At least one table. They have the same names, but may differ in their labels."""
    with opened(path, options, whole=False) as table:
        header, filled = table.first_header(), filter(len, table.blocks())
        yield next(filled, header)
        yield from filled


@dataclass
class OpenTable:
    """A file that is being read, a block of rows at a time."""

    unread: Iterator[Instances]
    expected_rows: Callable[[int], int]  # in the whole file, from those read so far
    options: LoadOptions
    is_inferred: bool  # whether its types are, as neither ARFF nor a model declares them

    def __post_init__(self) -> None:
        self._held = deque([next(self.unread)])

    def first_header(self) -> Instances:
        """Later blocks may add labels, or settle a type."""
        return self._held[0].header()

    def fits(self, most_bytes: int) -> bool:
        """Reads as far as it takes to know. Those blocks are not lost."""
        size = sum(map(table_bytes, self._held))
        while size <= most_bytes and (block := next(self.unread, None)) is not None:
            self._held.append(block)
            size += table_bytes(block)
        return size <= most_bytes

    def blocks(self) -> Iterator[Instances]:
        while self._held:
            yield self._held.popleft()
        yield from self.unread

    def whole(self) -> Instances:
        blocks, rows, size = [], 0, 0
        for block in self.blocks():
            blocks.append(block)
            rows, size = rows + len(block), size + table_bytes(block)
            limits.check_cells(rows, len(dense_columns(block)), block.source)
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
    source, name = source_name(path), Path(re.sub(r"(?i)\.gz$", "", str(path)))

    def named(table: Instances) -> Instances:
        table.relationname = name.stem if name.stem.strip("-") else "data"
        return table

    def expected_rows(rows: int) -> int:
        """Too few rather than too many, as the file is read ahead of the rows."""
        if is_pipe or (position := file.tell()) < _SAMPLE_BYTES:
            return rows
        return max(rows * os.fstat(file.fileno()).st_size // position, rows)

    with ExitStack() as files:
        if not (is_pipe := _is_pipe(path)) and Path(path).is_dir():
            parts = folder_parts(Path(path))
        elif (file := files.enter_context(open_input(path))).peek(4).startswith(PARQUET_MAGIC):
            parts = [single_part(file, source, files if is_pipe else None)]
        else:
            if not (text := TextFile(file, source, options.encoding)).start:
                raise ClcentroidError(f"{source} is empty")
            if name.suffix.lower() == ".arff" or (text.start.strip() and _ARFF.match(text.start)):
                tables = read_arff(text, options.copied, reader_bytes)
                yield OpenTable(tables, expected_rows, options, is_inferred=False)
            else:
                tables = map(named, read_csv(text, options, reader_bytes))
                yield OpenTable(tables, expected_rows, options, options.like is None)
            return
        parquet = ParquetTable(parts, source, options)
        limits.check_cells(parquet.rows * whole, len(parquet.names), source)
        tables = map(named, files.enter_context(closing(parquet.blocks(reader_bytes))))
        yield OpenTable(tables, lambda _: parquet.rows, parquet.options, options.like is None)


def _is_pipe(path: PathLike) -> bool:
    """Whether it can be read only once. On Windows, a pipe says that it is `seekable`."""
    is_stored = os.path.isfile(path) or os.path.isdir(path)  # noqa: PTH112, PTH113 - "" is not "."
    return path == STANDARD_INPUT or not is_stored


def retyped(data: Instances, roles: Roles, infer_class: bool = False) -> Instances:
    """As `roles` ask. With `infer_class`, the class gets the type that its values suggest."""

    def part(index: int, attribute: Attribute) -> Part:
        if index in roles.text:
            return as_text(attribute, data.columns[index])
        if index in roles.nominal and not attribute.is_nominal:
            return as_labels(attribute, data.columns[index], data.remainders.get(attribute.name))
        if index in roles.numeric and attribute.type != "numeric":
            own, column = Attribute(attribute.name), data.columns[index]
            try:
                return own, column if attribute.is_numeric else converted(attribute, column, own)
            except ClcentroidError as error:
                cause = f"{quoted(attribute.name)} cannot be numeric: {error}"
                raise ClcentroidError(f"{data.source}: {cause}") from None
        if index != roles.class_index or index in roles.nominal | roles.numeric:
            return attribute, index
        pair = attribute, data.columns[index]  # which a sparse table holds dense from here on
        return guessed_class(*pair, data.remainders.get(attribute.name)) if infer_class else pair

    parts = starmap(part, enumerate(data.attributes))
    return rebuilt(data.with_class(roles.class_index), parts, roles.class_index)


def warn_about_labels(data: Instances, rows: int, present: Callable[[int], int]) -> None:
    """Inferred labels may not be what the user meant. `present` counts a column's values."""
    for index, attribute in enumerate(data.attributes):
        if attribute.is_guessed or (index != data.class_index and looks_like_text(attribute, rows)):
            continue  # training points that out
        if attribute.num_values >= _MANY_ROWS and attribute.num_values == present(index):
            is_first_notice(attribute)  # so that training does not say it again
            notice = "%s: every row has its own label in %s; if it is an identifier, give --ignore"
            log.warning(notice, data.source, quoted(attribute.name))
            continue
        counts = Counter((keys := {label: folded(label) for label in attribute.values}).values())
        # Single letters often differ by case on purpose.
        if alike := [label for label, key in keys.items() if counts[key] > 1 and len(key) > 1]:
            notice = "%s: %s has labels that differ only in spelling, and count as different: %s"
            log.warning(notice, data.source, quoted(attribute.name), listed(alike))
