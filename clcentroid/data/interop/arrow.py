"""Any library's column as one plain Arrow array."""

from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.extras import needs_extra

_SPANS = ("interval", "period")  # of pandas, as pd.cut and to_period make them


def as_arrow(values: Any) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        array = values
    elif is_polars_own(getattr(values, "dtype", None)):
        return as_arrow(values.to_list())
    elif hasattr(values, "__arrow_c_stream__") and not hasattr(values, "iloc"):
        array = pa.chunked_array(values)
    else:
        try:
            array = pa.array(_plain(values), from_pandas=True)
        except OverflowError:  # whole numbers beyond 63 bits
            wholes = [int(one) if isinstance(one, np.integer) else one for one in values]
            array = pa.array(wholes, pa.decimal128(38), from_pandas=True)
        if pa.types.is_date(array.type) and _has_times(values):
            raise TypeError("days without a time are mixed with timestamps")
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if isinstance(array.type, pa.BaseExtensionType):
        return _of_extension(array)
    if pa.types.is_dictionary(array.type) and not _are_distinct(array.dictionary):
        return array.dictionary_decode().dictionary_encode()
    return pc.run_end_decode(array) if pa.types.is_run_end_encoded(array.type) else array


def is_polars_own(kind: Any) -> bool:
    """Arrow refuses these types of Polars, or gets the addresses of their values."""
    return type(kind).__name__ in ("Int128", "UInt128", "Object")


def is_text(array: Any) -> bool:
    """Of a plain array. Categories are not text: they are meant as labels."""
    kinds = pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view, pa.types.is_time
    return any(is_kind(array.type) for is_kind in kinds)


def register_pandas_types(schema: Any) -> bool:
    """Whether it has periods or intervals that Arrow took for the numbers that store them.

    Arrow knows them from here on. It learns them when pandas first hands it one.
    """
    unknown = {(field.metadata or {}).get(b"ARROW:extension:name") for field in schema}
    if unknown.isdisjoint(f"pandas.{kind}".encode() for kind in _SPANS):
        return False
    with needs_extra("pandas", "reading pandas' periods and intervals"):
        import pandas

    pa.array(pandas.period_range("2000", periods=1).array)
    return True


def _has_times(values: Any) -> bool:
    """Arrow takes the first value's type for all, and would cut off the times of the others."""
    is_of_objects = str(getattr(values, "dtype", "object")) == "object"
    kinds = set(map(type, values)) if is_of_objects else ()
    return any(issubclass(kind, datetime) and kind.__name__ != "NaTType" for kind in kinds)


def _are_distinct(categories: Any) -> bool:
    """Arrow allows one twice, and a null among them."""
    return not categories.null_count and len(categories.unique()) == len(categories)


def _plain(values: Any) -> Any:
    """What Arrow would refuse or disguise. Intervals and periods become their text."""
    kind = getattr(values, "dtype", None)
    if isinstance(kind, np.dtype):
        if kind.kind in "mM" and np.datetime_data(kind)[0] not in ("s", "ms", "us", "ns"):
            return values.astype(f"{kind.kind}8[ms]")
        return values if kind.isnative else values.astype(kind.newbyteorder())
    if str(kind).startswith("Sparse"):
        return np.asarray(values)
    if str(kind).startswith(_SPANS):
        values = values.astype("category")
    categories = getattr(getattr(values, "dtype", None), "categories", None)
    if categories is not None and str(categories.dtype).startswith(_SPANS):
        return getattr(values, "cat", values).rename_categories(str)
    return values


def _of_extension(array: Any) -> Any:
    """What is stored is not the value: for a period, it is a count of months or days."""
    if array.type.extension_name.removeprefix("pandas.") in _SPANS:
        return as_arrow(array.to_pandas())
    if array.type.extension_name == "arrow.uuid":
        return pa.array([value and str(value) for value in array.to_pylist()], pa.string())
    return as_arrow(array.storage)
