"""Reading a Parquet file, a batch of rows at a time."""

import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Any

import pyarrow as pa

from clcentroid.data import limits
from clcentroid.data.columns.attribute import Attribute, Column, missing_column
from clcentroid.data.formats.options import LoadOptions
from clcentroid.data.interop.frames import convert
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, describe

MAGIC = b"PAR1"

_CELLS_AT_ONCE = 1 << 20


def read_parquet(
    file: io.BufferedReader, source: str, options: LoadOptions, whole: bool
) -> Iterator[Instances]:
    """One table or more. Each has only the labels that occur in it."""
    import pyarrow.parquet

    try:
        with ExitStack() as files:
            seekable: IO[bytes] = file
            if not file.seekable():  # the index is at the end
                seekable = files.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(file, seekable)
            parquet = pyarrow.parquet.ParquetFile(seekable, buffer_size=1 << 16, pre_buffer=False)
            yield from _tables(parquet, source, options, whole)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise ClcentroidError(f"cannot read {source} as Parquet: {describe(error)}") from error


def _tables(parquet: Any, source: str, options: LoadOptions, whole: bool) -> Iterator[Instances]:
    schema = parquet.schema_arrow
    # pandas stores its index last, where it would be taken for the class.
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    names = sorted(
        (name for name in schema.names if not name.startswith("__index_level_")),
        key=lambda name: name not in index,
    )
    limits.check_attributes(len(names))
    limits.check_cells(parquet.metadata.num_rows * whole, len(names), source)
    roles = options.roles(names, source)
    if options.like is None:
        carried = {names[place] for place in roles.ignored}
        carried |= set(filter(index.__contains__, names)) - {names[roles.class_index]}
    else:
        carried = set(names) - {names[place] for place in options.model_attributes(names)}

    def table(batch: Any) -> Instances:
        pairs = [
            (_as_text if name in carried else convert)(name, batch.column(name)) for name in names
        ]
        return Instances(*zip(*pairs, strict=True), class_index=roles.class_index)

    yield table(schema.empty_table())
    yield from map(table, parquet.iter_batches(max(_CELLS_AT_ONCE // len(names), 64)))


def _as_text(name: str, values: Any) -> tuple[Attribute, Column]:
    """A number as an identifier must keep all its digits."""
    attribute = Attribute(name, "string")
    try:
        return attribute, values.cast(pa.string()).to_numpy(zero_copy_only=False)
    except pa.ArrowException:  # lists and the like
        return attribute, missing_column(attribute, len(values))
