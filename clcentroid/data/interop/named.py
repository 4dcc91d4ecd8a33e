"""The columns of any library's table, with their names. Nothing is converted here."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.errors import ClcentroidError, describe

UNNAMED_INDEX = "__index_level_"  # how Arrow's name for a pandas index without a name begins

_TO_ARROW = ("to_arrow_table", "fetch_arrow_table", "to_table")  # of queries and Arrow's datasets


@dataclass(frozen=True)
class NamedColumns:
    keys: list[Any]  # the names as they were given, of any type
    column: Callable[[int], Any]  # the values at a position
    rows: int
    index: frozenset[str] = frozenset()  # the columns that were a pandas index
    frame: Any = None  # if it is pandas', which can give many columns at once
    targets: Mapping[int, Attribute] = field(default_factory=dict)  # a model's, by position
    source = "the data"  # what messages call it

    @cached_property
    def names(self) -> list[str]:
        return [key if type(key) is str else name_text(key) for key in self.keys]

    def renamed(self, names: Sequence[str]) -> "NamedColumns":
        return replace(self, keys=column_names(names, len(self.keys)))

    def without_index(self, but: Any = None) -> "NamedColumns":
        """The columns to train on. An index is among them only if it is named."""
        if not (left_out := self.index - {name_text(but)}):
            return self
        kept = [place for place, name in enumerate(self.names) if name not in left_out]
        targets = {new: self.targets[old] for new, old in enumerate(kept) if old in self.targets}
        keys = [self.keys[place] for place in kept]
        return NamedColumns(keys, lambda i: self.column(kept[i]), self.rows, targets=targets)

    def numbers(self, places: Iterable[int]) -> dict[int, Column]:
        """Those of these columns that pandas holds as plain numbers. They may share its memory."""
        if self.frame is None:
            return {}
        is_plain = [isinstance(own, np.dtype) and own.kind in "fiu" for own in self.frame.dtypes]
        plain = sorted(place for place in places if is_plain[place])
        part = self.frame if len(plain) == len(is_plain) else self.frame.take(plain, axis=1)
        return dict(zip(plain, part.to_numpy(np.float64).T, strict=True))


def named_columns(given: Any) -> NamedColumns | None:
    """None for what has no names. A stream or a query is read here, which may work only once."""
    if isinstance(given, NamedColumns):
        return given
    if isinstance(given, str | bytes) or hasattr(type(given), "tocsr"):
        return None
    if hasattr(given, "iloc"):  # through Arrow, its names would lose their types
        return _of_pandas(given) if given.ndim == 2 else None
    if isinstance(given, Mapping):
        return _of_mapping(given)
    if isinstance(given, np.ndarray):
        fields = given.dtype.names if given.ndim == 1 else None
        return _of_mapping({name: given[name] for name in fields}) if fields else None
    if isinstance(given, list | tuple):
        return _of_records(given)
    try:
        kinds = given.collect_schema().values() if hasattr(given, "collect_schema") else ()
        if any(map(is_polars_own, kinds)):
            return _of_mapping(given.lazy().collect().to_dict())
        table = _arrow_table(given)
    except MemoryError:
        raise
    except Exception as error:  # each library has its own, for a query that fails
        kind = type(given).__name__
        raise ClcentroidError(f"cannot read a {kind} as a table ({describe(error)})") from error
    if table is None:
        return None
    table = table.drop_columns([n for n in table.column_names if n.startswith(UNNAMED_INDEX)])
    index = (table.schema.pandas_metadata or {}).get("index_columns", ())
    named = frozenset(name for name in index if isinstance(name, str))
    return NamedColumns(table.column_names, table.column, table.num_rows, named)


def is_table(given: Any) -> bool:
    """Told without reading it, where a list or a dictionary of tables might be given instead."""
    if isinstance(given, Mapping):
        return bool(given) and all(map(_is_column, given.values()))
    if isinstance(given, np.ndarray):
        return given.dtype.names is not None
    return any(hasattr(type(given), name) for name in ("columns", "__arrow_c_stream__"))


def array_columns(rows: Any) -> NamedColumns:
    """Those of a bare array, or of a list of rows."""
    if hasattr(rows, "columns"):  # by position, they could be silently swapped
        raise ClcentroidError(
            f"cannot read the columns of this {type(rows).__name__}; convert it to pandas or Arrow"
        )
    rows = with_masks(rows)
    # NumPy would turn the numbers of a list that also holds text into text.
    matrix = rows if isinstance(rows, np.ndarray) else np.array(rows, object)
    if matrix.ndim != 2:
        raise ClcentroidError(f"X must be rows × attributes, not of shape {matrix.shape}")
    columns = (matrix if np.ma.isMaskedArray(matrix) else np.asarray(matrix)).T
    return NamedColumns(default_names(len(columns)), columns.__getitem__, len(matrix))


def with_masks(rows: Any) -> Any:
    """A list of masked rows as one masked array. A plain one would show what the masks hide."""
    is_masked = isinstance(rows, list | tuple) and rows and np.ma.isMaskedArray(rows[0])
    return np.ma.array(rows) if is_masked else rows


def default_names(count: int) -> list[str]:
    return [f"x{number}" for number in range(1, count + 1)]


def column_names(names: Sequence[str] | None, count: int) -> list[str]:
    if names is not None and len(names) != count:
        raise ClcentroidError(f"{len(names)} names for {count} columns")
    return default_names(count) if names is None else list(map(name_text, names))


def record_of(row: Any) -> Mapping[Any, Any] | None:
    """One row's values by name, if it has names."""
    if isinstance(row, Mapping):
        return row
    if isinstance(row, np.void) and row.dtype.names:
        return {name: row[name] for name in row.dtype.names}
    if isinstance(row, tuple) and hasattr(row, "_fields"):
        return dict(zip(row._fields, row, strict=True))
    if hasattr(row, "keys") and getattr(row, "ndim", 1) == 1:  # a Series, or a database's row
        if len(record := dict(zip(row.keys(), row, strict=True))) < len(row):
            raise ClcentroidError("two values of a row have the same name")
        return record
    return None


def name_text(key: Any) -> str:
    """An attribute's name for a column's, which may be a number, a tuple or anything else."""
    return str(_plain(key))


def _is_column(values: Any) -> bool:
    is_sequence = isinstance(values, list | tuple | range | pa.Array | pa.ChunkedArray)
    has_fields = getattr(getattr(values, "dtype", None), "names", None)
    return is_sequence or (hasattr(type(values), "dtype") and not has_fields)


def _plain(key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(map(_plain, key))
    if isinstance(key, bytes):
        return key.decode(errors="replace")
    return key.item() if isinstance(key, np.number | np.str_ | np.bool_) else key


def _of_pandas(frame: Any) -> NamedColumns:
    if not isinstance(frame.shape[0], int):  # Dask's frames only look like it
        frame = frame.compute()
    keys = frame.columns.tolist()
    if frame.columns.is_unique and all(type(key) is str for key in keys):  # by name is faster
        return NamedColumns(keys, lambda place: frame[keys[place]], len(frame), frame=frame)
    return NamedColumns(keys, lambda place: frame.iloc[:, place], len(frame), frame=frame)


def _of_mapping(columns: Mapping[Any, Any]) -> NamedColumns:
    """A single value for each name is one row."""
    values = list(columns.values())
    single = [
        isinstance(v, str | bytes) or not isinstance(v, Sized) or getattr(v, "ndim", 1) == 0
        for v in values
    ]
    if values and all(single):
        return _of_mapping({key: [value] for key, value in columns.items()})
    if any(single) or any(isinstance(value, Mapping | set) for value in values):
        raise ClcentroidError("a dictionary of columns needs a list or an array for every name")
    if len(lengths := sorted({*map(len, values)})) > 1:
        raise ClcentroidError(f"columns differ in length: {lengths[0]} and {lengths[-1]} rows")
    indexes = [value.index for value in values if hasattr(value, "iloc")]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise ClcentroidError("the Series have different indexes; align them in a DataFrame first")
    return NamedColumns(list(columns), values.__getitem__, sum(lengths))


def _of_records(rows: Sequence[Any]) -> NamedColumns | None:
    """A value that only some rows name is missing in the others."""
    if not rows or record_of(rows[0]) is None:
        return None
    records = [record for record in map(record_of, rows) if record is not None]
    if len(records) < len(rows):
        raise ClcentroidError("some rows have names for their values, and others have none")
    keys = list({key: None for record in records for key in record})
    return NamedColumns(keys, lambda i: [record.get(keys[i]) for record in records], len(rows))


def _arrow_table(given: Any) -> pa.Table | None:
    if isinstance(given, pa.Table | pa.Array | pa.ChunkedArray):
        return given if isinstance(given, pa.Table) else None
    if hasattr(given, "__arrow_c_stream__"):
        is_series = len(getattr(given, "shape", ())) == 1
        return None if is_series else pa.RecordBatchReader.from_stream(given).read_all()
    for method in _TO_ARROW:
        if hasattr(given, method):
            return _arrow_table(getattr(given, method)())
    import narwhals.stable.v2 as narwhals

    frame = narwhals.from_native(given, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame | narwhals.DataFrame):
        return frame.lazy().collect().to_arrow()
    return None


def is_polars_own(kind: Any) -> bool:
    """Arrow refuses these types of Polars, or gets the addresses of their values."""
    return type(kind).__name__ in ("Int128", "UInt128", "Object")
