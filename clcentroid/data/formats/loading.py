"""Loading a table from a file of any supported format."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from clcentroid.data import limits
from clcentroid.data.formats.arff.reader import read_arff
from clcentroid.data.formats.csv.reader import read_csv
from clcentroid.data.formats.inference import retyped, warn_about_labels
from clcentroid.data.formats.options import Attributes, LoadOptions
from clcentroid.data.formats.parquet import MAGIC, read_parquet
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.joining import concatenate
from clcentroid.data.text import Block, line_blocks, open_input, source_name
from clcentroid.errors import ClcentroidError, listed, quoted, require
from clcentroid.files import PathLike, bundled_folder

_ARFF_START = re.compile(rb"(?:\s*+%[^\n]*+)*+\s*+(?:@(?:relation|attribute)|\Z)", re.IGNORECASE)


def load(
    path: PathLike,
    class_attribute: str | int | None = None,
    *,
    like: Instances | None = None,
    ignore: Attributes = (),
    nominal: Attributes = (),
    numeric: Attributes = (),
    separator: str | None = None,
    decimal: str | None = None,
    header_line: int | None = None,
) -> Instances:
    """Read an ARFF, CSV or Parquet file. The text formats may be gzipped; "-" is standard input.

    The class is the last attribute unless `class_attribute` gives a name or a position from 0.
    `ignore` drops attributes, and `nominal` and `numeric` set their types. Each is a list of names
    or positions from 0, or a range as on the command line, such as "1,3-5,age".

    A CSV file's columns take their types from the attributes of the same names in `like`, such as
    a model's header. Its `separator`, `decimal` mark and `header_line` (0: there is no header) are
    found unless given.
    """
    options = LoadOptions(
        class_attribute, like, ignore, nominal, numeric, separator, decimal, header_line
    )
    return without_ignored(load_all(path, options), options)


def load_all(path: PathLike, options: LoadOptions) -> Instances:
    """With the attributes that are to be ignored still in place."""
    blocks, rows = [], 0
    with _opened(path, options, whole=True) as (tables, is_arff):
        for block in tables:
            blocks.append(block)
            limits.check_cells(rows := rows + len(block), block.num_attributes, block.source)
    data = concatenate(blocks)
    del blocks
    roles = options.roles(data.attribute_names(), data.source, data.class_index)
    is_inferred = not is_arff and options.like is None
    data = retyped(data.with_class(roles.class_index), roles, infer_class=is_inferred)
    if is_inferred:
        warn_about_labels(data, roles)
    return data


def without_ignored(data: Instances, options: LoadOptions) -> Instances:
    ignored = options.roles(data.attribute_names(), data.source, data.class_index).ignored
    kept = [index for index in range(data.num_attributes) if index not in ignored]
    return data.select(kept) if ignored else data


def read_blocks(path: PathLike, options: LoadOptions) -> Iterator[Instances]:
    """At least one table. They have the same names, but may differ in their labels."""
    with _opened(path, options, whole=False) as (tables, _):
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


@contextmanager
def _opened(
    path: PathLike, options: LoadOptions, whole: bool
) -> Iterator[tuple[Iterator[Instances], bool]]:
    """A file's blocks, and whether it is ARFF. With `whole`, all must fit in memory together."""
    require(path, str | os.PathLike, "the file to load")
    source, name = source_name(path), Path(str(path).removesuffix(".gz"))

    def named(table: Instances) -> Instances:
        table.source, table.relationname = source, name.stem if name.stem.strip("-") else "data"
        return table

    with open_input(path) as file:
        if file.peek(4).startswith(MAGIC):
            yield map(named, read_parquet(file, source, options, whole)), False
            return
        blocks = line_blocks(file, source)
        if (first := next(blocks, None)) is None:
            raise ClcentroidError(f"{source} is empty")
        if _is_arff(first, name):
            yield read_arff(chain([first], blocks), source, whole), True
        else:
            yield map(named, read_csv(chain([first], blocks), source, options)), False


def _is_arff(first: Block, name: Path) -> bool:
    if name.suffix.lower() == ".arff":
        return True
    return bool(first.text.strip() and _ARFF_START.match(first.text))
