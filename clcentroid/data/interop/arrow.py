"""Any library's column as one plain Arrow array."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_SPANS = ("interval", "period")  # of pandas, as pd.cut and to_period make them


def as_arrow(values: Any) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        array = values
    elif hasattr(values, "__arrow_c_stream__") and not hasattr(values, "iloc"):
        array = pa.chunked_array(values)
    else:
        array = pa.array(_plain(values), from_pandas=True)
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if isinstance(array.type, pa.BaseExtensionType):
        return _of_extension(array)
    return pc.run_end_decode(array) if pa.types.is_run_end_encoded(array.type) else array


def _plain(values: Any) -> Any:
    """What Arrow would refuse or disguise. Intervals and periods become their text."""
    kind = getattr(values, "dtype", None)
    if isinstance(kind, np.dtype):
        if kind.kind == "M" and np.datetime_data(kind)[0] not in ("s", "ms", "us", "ns"):
            return values.astype("datetime64[ms]")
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
