"""Reading a Parquet file, or a folder of them, a batch of rows at a time.

pyarrow holds a page and a dictionary of every column that it reads, which for a wide table is most
of a row group. Such a group is read a few columns at a time, through a temporary file.
"""

import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.data import limits
from clcentroid.data.columns.attribute import Attribute, Pair, is_missing, missing_column
from clcentroid.data.columns.spelled_dates import DateError, parse_dates
from clcentroid.data.columns.values import bare_values, format_column
from clcentroid.data.interop import frames
from clcentroid.data.interop.frames import as_arrow, convert, is_text
from clcentroid.data.interop.named import UNNAMED_INDEX
from clcentroid.data.io.options import LateCodesError, LoadOptions
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, describe, listed, log, quoted
from clcentroid.files import PARQUET_MAGIC, TemporaryFile

_COLUMN_BYTES = 2 << 20  # a page and a dictionary, at the sizes that writers usually allow
_CELLS_AT_ONCE = 1 << 20
_FEW_ROWS = 256  # in a batch of fewer, the time goes into handling the columns
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"  # a missing value in a folder's name


class PartFile(NamedTuple):
    """One Parquet file of a table."""

    file: Path | IO[bytes]
    source: str
    partition: dict[str, str | None]  # the columns that its folders' names hold, as in year=2024

    @contextmanager
    def opened(self) -> Iterator[Any]:
        import pyarrow.parquet

        with _reporting(self.source), ExitStack() as files:
            if isinstance(file := self.file, Path):
                file = files.enter_context(file.open("rb"))
            read = partial(pyarrow.parquet.ParquetFile, file, buffer_size=1 << 16, pre_buffer=False)
            parquet = read()
            yield read() if frames.register_pandas_types(parquet.schema_arrow) else parquet


def single_part(file: IO[bytes], source: str, copies: ExitStack | None) -> PartFile:
    """A pipe must go to a temporary file among `copies`, as the index is at the end."""
    if copies is None:
        return PartFile(file, source, {})
    with _reporting(source):
        shutil.copyfileobj(file, copy := copies.enter_context(TemporaryFile()))
    return PartFile(copy, source, {})


def folder_parts(folder: Path) -> list[PartFile]:
    """In the order of their names."""
    with _reporting(str(folder)):
        paths = sorted(_files_in(folder, set()), key=_natural_order)
        others = {path for path in paths if not _is_parquet(path)}
    if len(others) == len(paths):
        raise ClcentroidError(f"{folder} is a folder without Parquet files; name a data file")
    if names := sorted(str(path.relative_to(folder)) for path in others):
        log.warning("%s: files that are not Parquet are left out: %s", folder, listed(names))

    def part(path: Path) -> PartFile:
        pairs = (name.split("=", 1) for name in path.relative_to(folder).parts[:-1] if "=" in name)
        values = {unquote(k): None if text == _NO_PARTITION else unquote(text) for k, text in pairs}
        return PartFile(path, str(path), values)

    return [part(path) for path in paths if path not in others]


def _files_in(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Names that begin with _ or . are their writers' notes. A link adds no folder twice."""
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir(), key=lambda path: (path.is_symlink(), path)):
        if path.name[0] not in "_." or ("=" in path.name and path.is_dir()):
            if not path.is_dir():
                yield path
            elif path.resolve() not in seen:
                yield from _files_in(path, seen)


def _is_parquet(path: Path) -> bool:
    """By its name, so that a damaged part is not skipped; or else by its content."""
    if (is_named := path.suffix.lower() in (".parquet", ".parq", ".pq")) or not path.is_file():
        return is_named
    with path.open("rb") as file:
        return file.read(len(PARQUET_MAGIC)) == PARQUET_MAGIC


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    """So that part-10 follows part-9."""
    pieces = re.split(r"([0-9]+)", path.as_posix())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], str(path)


class ParquetTable:
    """Its parts may have their columns in any order, and all but one may lack some."""

    def __init__(self, parts: list[PartFile], source: str, options: LoadOptions) -> None:
        self._parts, self._source, self.rows = parts, source, 0
        self._types: dict[str, tuple[str, str]] = {}  # and the first part that showed each
        schema, names, shared = self._survey()
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        # pandas stores its index last, where it would be taken for the class.
        self.names = names = sorted(names, key=lambda name: name not in index)
        last_shared = max((i for i, name in enumerate(names) if name in shared), default=None)
        roles, known = options.roles(names, source, last_shared), options.model_attributes(names)
        if options.like is None:
            categorical = _categorical(schema, names[roles.class_index])
            places = {place for place, name in enumerate(names) if name in categorical}
            roles.nominal.update(places - roles.numeric - roles.text)
            options = replace(options, nominal=sorted(roles.nominal))
            unused = {place for place, name in enumerate(names) if name in index}
            carried = (unused - {roles.class_index}) | roles.ignored | roles.text
        else:
            carried = {i for i in range(len(names)) if i not in known or known[i].is_text}

        def reader(place: int, name: str) -> Callable[[str, Any], Pair]:
            if place in carried or place in roles.nominal:
                return _as_text if place in carried else frames.number_labels
            if place in known:
                return partial(self._known, known[place])
            is_typed = place == roles.class_index or place in roles.numeric or name in options.codes
            return convert if is_typed else self._guessed

        self._readers = {name: reader(place, name) for place, name in enumerate(names)}
        self._class_index, self.options = roles.class_index, options

    def _survey(self) -> tuple[Any, list[str], set[str]]:
        """The schema and names of the first part with all the columns, and the names of all."""
        schemas, owns = [], []
        for part in self._parts:
            with part.opened() as parquet:
                self.rows += parquet.metadata.num_rows
                schemas.append(parquet.schema_arrow)
            stored = [name for name in schemas[-1].names if not name.startswith(UNNAMED_INDEX)]
            owns.append(stored + [name for name in part.partition if name not in stored])
        widest = owns.index(names := max(owns, key=len))
        self._empty = schemas[widest].empty_table(), self._parts[widest]
        for part, own in zip(self._parts, owns, strict=True):
            if not {*own} <= {*names}:
                raise ClcentroidError(
                    f"{self._parts[widest].source} and {part.source} are not parts of one table, "
                    f"as only one of them has {listed(sorted({*own} ^ {*names}))}"
                )
        shared = set(names).intersection(*owns)
        if lacking := listed([name for name in names if name not in shared]):
            log.warning("%s: some parts lack %s, which is missing there", self._source, lacking)
        limits.check_attributes(len(names))
        return schemas[widest], names, shared

    def blocks(self, reader_bytes: float) -> Generator[Instances]:
        """A table without rows, and then the rows. Each has only the labels that occur in it."""
        with _reporting(self._empty[1].source):
            yield self._table(*self._empty)
        rows = max(_CELLS_AT_ONCE // len(self.names), 1)
        rows = max(rows, min(4 * rows, _FEW_ROWS))
        for part in self._parts:
            with part.opened() as parquet, closing(_batches(parquet, rows, reader_bytes)) as own:
                yield from (self._table(batch, part) for batch in own)

    def _table(self, batch: Any, part: PartFile) -> Instances:
        def constant(name: str) -> Any:
            return pa.repeat(pa.scalar(part.partition.get(name), pa.string()), len(batch))

        stored = set(batch.schema.names)
        given = [batch.column(name) if name in stored else constant(name) for name in self.names]
        pairs = [self._readers[name](name, given[i]) for i, name in enumerate(self.names)]
        for attribute, column in pairs if len(self._parts) > 1 else ():
            # Writers give any type to a column that has no values in a part.
            if (kind := attribute.type) != "string" and not is_missing(column).all():
                earlier, source = self._types.setdefault(attribute.name, (kind, part.source))
                if kind != earlier:
                    cause = f"{quoted(attribute.name)} is {earlier} in {source}"
                    raise ClcentroidError(f"{cause}, but {kind} in {part.source}")
        table = Instances(*zip(*pairs, strict=True), class_index=self._class_index)
        table.source = self._source
        table.remainders = frames.remainders_in(pairs, given.__getitem__)
        if copied := self.options.copied:
            copied.add(len(table), {i: _exact_texts(given[i]) for i in copied.places(table)})
        return table

    def _guessed(self, name: str, values: Any) -> Pair:
        """The first batch that has text decides whether that is dates."""
        if values.null_count == len(values) or not is_text(values := as_arrow(values)):
            return convert(name, values)
        attribute, column = frames.text_column(name, values, self._source, self.options.date_order)
        self._readers[name] = convert if attribute.is_nominal else partial(self._known, attribute)
        return attribute, column

    def _known(self, target: Attribute, name: str, values: Any) -> Pair:
        if target.type != "date" or not is_text(values := as_arrow(values)):
            return frames.convert_for(target, name, values)
        is_guessed = self.options.like is None
        order = target.spelling if is_guessed else self.options.date_order
        try:
            return replace(target, name=name), parse_dates(bare_values(values), target, order)
        except DateError as error:
            cause = f"{self._source}: {quoted(name)}: {error}"
        if is_guessed:
            raise LateCodesError(f"{cause}; correct it, or give --nominal", {name: []})
        raise ClcentroidError(cause)


def _batches(parquet: Any, rows: int, most_bytes: float) -> Generator[Any]:
    names, groups = parquet.schema_arrow.names, range(parquet.num_row_groups)
    largest = max((parquet.metadata.row_group(g).total_byte_size for g in groups), default=0)
    if min(len(names) * _COLUMN_BYTES, 2 * largest) <= most_bytes:
        yield from parquet.iter_batches(rows)
        return
    width = max(int(most_bytes / _COLUMN_BYTES), 1)
    strips = [names[first : first + width] for first in range(0, len(names), width)]
    for group in groups:
        yield from _by_strips(parquet, group, strips, rows)


def _by_strips(parquet: Any, group: int, strips: list[list[str]], rows: int) -> Iterator[Any]:
    spans = defaultdict(list)  # of the strips of each batch, in the temporary file
    with TemporaryFile() as file:
        for names in strips:
            batches = parquet.iter_batches(rows, [group], names, use_threads=False)
            for number, batch in enumerate(batches):
                with pa.ipc.new_stream(content := pa.BufferOutputStream(), batch.schema) as writer:
                    writer.write(batch)
                spans[number].append((file.tell(), file.write(content.getvalue())))
        for own in spans.values():
            columns: dict[str, Any] = {}
            for start, size in own:
                file.seek(start)
                strip = pa.ipc.open_stream(file.read(size)).read_next_batch()
                columns.update(zip(strip.schema.names, strip.columns, strict=True))
            yield pa.record_batch(columns)


@contextmanager
def _reporting(source: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:  # pyarrow's own is an ArrowException too
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise ClcentroidError(f"cannot read {source} as Parquet: {describe(error)}") from error


def _categorical(schema: Any, target: str) -> set[str]:
    """Parquet gives categories of numbers back as plain numbers, but pandas leaves a note.

    A predictor whose categories are ordered keeps that order as numbers.
    """
    names = {field.name for field in schema if pa.types.is_dictionary(field.type)}
    for note in (schema.pandas_metadata or {}).get("columns", []):
        is_ordered = note.get("name") != target and (note.get("metadata") or {}).get("ordered")
        if note.get("pandas_type") == "categorical" and not is_ordered:
            names.add(note.get("name"))
    return names


def _exact_texts(values: Any) -> Any:
    """Of the values that the table's doubles would round or spell otherwise. The rest are null."""
    if pa.types.is_timestamp((values := as_arrow(values)).type):
        texts = values.cast(pa.string())
        return pc.if_else(pc.match_substring_regex(texts, r"\.\d{3}0*[1-9]"), texts, None)
    kinds = pa.types.is_integer, pa.types.is_decimal, pa.types.is_float32, pa.types.is_date
    is_exact = is_text(values) or any(is_kind(values.type) for is_kind in kinds)
    return values.cast(pa.string()) if is_exact else pa.nulls(len(values), pa.string())


def _as_text(name: str, values: Any) -> Pair:
    """A number as an identifier must keep all its digits."""
    attribute = Attribute(name, "string")
    try:
        is_duration = pa.types.is_duration(values.type)  # its ticks mean nothing without their unit
        texts = format_column(*convert(name, values)) if is_duration else as_arrow(values)
        return attribute, np.asarray(texts.cast(pa.string()))
    except pa.ArrowException:  # lists and the like
        return attribute, missing_column(attribute, len(values))
