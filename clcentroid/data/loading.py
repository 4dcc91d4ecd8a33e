"""Loading a table from a file of any supported format."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from importlib import resources
from itertools import chain
from pathlib import Path

import numpy as np

from clcentroid.data import limits
from clcentroid.data.arff.reader import read_arff
from clcentroid.data.attribute import Attribute
from clcentroid.data.csv.reader import read_csv
from clcentroid.data.instances import Instances
from clcentroid.data.joining import concatenate
from clcentroid.data.parquet import MAGIC, read_parquet
from clcentroid.data.reading import Attributes, Reading
from clcentroid.data.retyping import retyped
from clcentroid.data.text import Block, line_blocks, open_input, source_name
from clcentroid.errors import ClcentroidError, listed, log, quoted, require
from clcentroid.files import PathLike

_ARFF_START = re.compile(rb"(?:\s*+%[^\n]*+)*+\s*+(?:@(?:relation|attribute)|\Z)", re.IGNORECASE)
_MANY_ROWS = 50  # with as many labels, a column is hardly anything but an identifier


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
    reading = Reading(
        class_attribute, like, ignore, nominal, numeric, separator, decimal, header_line
    )
    return without_ignored(load_all(path, reading), reading)


def load_all(path: PathLike, reading: Reading) -> Instances:
    """With the attributes that are to be ignored still in place."""
    blocks, rows, is_inferred = [], 0, False
    for block, is_inferred in _blocks(path, reading, whole=True):  # noqa: B007 - the last one counts
        blocks.append(block)
        limits.check_cells(rows := rows + len(block), block.num_attributes, block.source)
    data = concatenate(blocks)
    del blocks
    roles = reading.roles(data.attribute_names(), data.source, data.class_index)
    is_new = is_inferred and reading.like is None
    data = retyped(data.with_class(roles.class_index), roles, settles_class=is_new)
    if is_new:
        _notice_doubtful_labels(data)
    return data


def without_ignored(data: Instances, reading: Reading) -> Instances:
    ignored = reading.roles(data.attribute_names(), data.source, data.class_index).ignored
    kept = [index for index in range(data.num_attributes) if index not in ignored]
    return data.select(kept) if ignored else data


def read_blocks(path: PathLike, reading: Reading) -> Iterator[Instances]:
    """At least one table. They have the same names, but may differ in their labels."""
    empty, has_rows = None, False
    for block, _ in _blocks(path, reading, whole=False):
        if len(block):
            has_rows = True
            yield block
        empty = block.header()
    if empty is not None and not has_rows:
        yield empty


def load_example(name: str) -> Instances:
    """One of the bundled data sets, such as "iris", "wdbc" or "penguins"."""
    files = {
        file.name.removesuffix(".arff"): file
        for file in resources.files("clcentroid.arff_data").iterdir()
        if file.name.endswith(".arff")
    }
    if name not in files:
        raise ClcentroidError(f"no example {quoted(name)}; there are {listed(sorted(files))}")
    with resources.as_file(files[name]) as path:
        return load(path)


def _blocks(path: PathLike, reading: Reading, whole: bool) -> Iterator[tuple[Instances, bool]]:
    """Each with whether its format leaves the labels to be inferred."""
    require(path, str | os.PathLike, "the file to load")
    source, name = source_name(path), Path(str(path).removesuffix(".gz"))
    with open_input(path) as file:
        is_arff = False
        if file.peek(4).startswith(MAGIC):
            tables = read_parquet(file, source, reading, whole)
        else:
            blocks = line_blocks(file, source)
            first = next(blocks, None)
            if first is None:
                raise ClcentroidError(f"{source} is empty")
            is_arff, blocks = _is_arff(first, name), chain([first], blocks)
            tables = (
                read_arff(blocks, source, whole) if is_arff else read_csv(blocks, source, reading)
            )
        for table in tables:
            table.source = source
            if not is_arff:
                table.relationname = name.stem if name.stem.strip("-") else "data"
            yield table, not is_arff


def _is_arff(first: Block, name: Path) -> bool:
    if name.suffix.lower() == ".arff":
        return True
    return bool(first.text.strip() and _ARFF_START.match(first.text))


def _notice_doubtful_labels(data: Instances) -> None:
    for attribute, column in zip(data.attributes, data.columns, strict=True):
        if _MANY_ROWS <= attribute.num_values == np.count_nonzero(column >= 0):
            log.warning(
                "%s: every row has its own label in %s; if it is an identifier, give --ignore",
                *(data.source, quoted(attribute.name)),
            )
        elif twins := _twins(attribute):
            log.warning(
                "%s: %s has labels that differ only in spelling, and count as different: %s",
                *(data.source, quoted(attribute.name), listed(twins)),
            )


def _twins(attribute: Attribute) -> list[str]:
    folded = [
        " ".join(unicodedata.normalize("NFKC", v).casefold().split()) for v in attribute.values
    ]
    counts = Counter(folded)
    # Single letters often differ by case on purpose.
    pairs = zip(attribute.values, folded, strict=True)
    return [label for label, key in pairs if counts[key] > 1 and len(key) > 1]
