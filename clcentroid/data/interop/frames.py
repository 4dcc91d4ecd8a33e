"""An attribute and a column from one column of another library's table."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime
from numbers import Number
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.data.columns import spelled_dates
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute, Column, Pair
from clcentroid.data.columns.dates import MILLISECOND_FORMAT
from clcentroid.data.columns.numbers import LONG, exact_texts, remainders_of
from clcentroid.data.columns.values import (
    NO_NUMBER,
    TextArray,
    bare_values,
    having,
    spread,
    to_number,
)
from clcentroid.data.interop.named import is_polars_own
from clcentroid.errors import ClcentroidError, describe, listed, log, needs_extra, quoted

MOST_NUMBER_LABELS = 20  # ratings such as 3.5 are classes, but prices are not

_SPANS = ("interval", "period")  # of pandas, as pd.cut and to_period make them
_SAMPLE = 200  # rows that nearly always show what a column of text holds
_MEASUREMENT = r"^-?(0|[1-9]\d{0,14})([.,]\d+)?$"
_LONG_NUMBER = re.compile(r"-?\d{16,}")
_NOT_A_COLUMN = (pa.ArrowException, TypeError, ValueError, OverflowError)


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
    if isinstance(array.type, pa.BaseExtensionType):  # a period is stored as a count of months
        if array.type.extension_name == "arrow.uuid":
            return pa.array([value and str(value) for value in array.to_pylist()], pa.string())
        is_span = array.type.extension_name.removeprefix("pandas.") in _SPANS
        return as_arrow(array.to_pandas() if is_span else array.storage)
    labels = array.dictionary if pa.types.is_dictionary(array.type) else None
    if labels and len(labels.drop_null().unique()) < len(labels):  # Arrow allows repeats and nulls
        return array.dictionary_decode().dictionary_encode()
    return pc.run_end_decode(array) if pa.types.is_run_end_encoded(array.type) else array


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


def as_labels(attribute: Attribute, column: Column, remainders: Column | None = None) -> Pair:
    return nominal_column(attribute.name, exact_texts(attribute, column, remainders))


def remainders_in(pairs: Iterable[Pair], given: Callable[[int], Any]) -> dict[str, Column]:
    """For a table's `remainders`. `given` returns a column's values or texts as they came."""
    found = {}
    for index, (attribute, column) in enumerate(pairs):
        if attribute.type == "numeric" and (np.abs(column) >= LONG).any():
            with suppress(*_NOT_A_COLUMN):  # values of several types
                if not pa.types.is_floating((values := as_arrow(given(index))).type):
                    found[attribute.name] = remainders_of(column, values)
    return found


def nominal_column(name: str, values: Any) -> Pair:
    """Labels from an Arrow array: a categorical's own, or else those present, sorted."""
    encoded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
    labels = encoded.dictionary.cast(pa.string()).to_pylist()
    ordered = labels if encoded is values else sorted(labels, key=label_order)
    is_ordered = encoded is values and values.type.ordered
    attribute = Attribute(name, "nominal", tuple(ordered), is_ordered=is_ordered)
    codes = np.array([*map(attribute.index_of, labels), MISSING_CODE], np.int32)
    return attribute, spread(codes, encoded)


def is_whole(column: Column) -> bool:
    """Whether a numeric column could be the codes of classes."""
    present = column[~np.isnan(column)]
    return bool(np.isfinite(present).all() and (present == np.floor(present)).all())


def text_column(name: str, texts: TextArray, source: str, order: str | None = None) -> Pair:
    """Dates, if all of them are. Numbers stay labels, as they may be codes."""
    present = texts.cast(pa.large_string()).drop_null()
    sample = bare_values(present[:: len(present) // _SAMPLE + 1]).drop_null().unique()
    if len(having(sample, _MEASUREMENT)) == len(sample) > MOST_NUMBER_LABELS:
        log.warning(
            f"{source}: {quoted(name)} holds numbers as text, so each is taken for a label; "
            "give it a numeric type"
        )
    elif len(having(sample, r"\d")) and spelled_dates.are_mostly_dates(sample):
        days = bare_values(texts)
        orders = [order] if order else spelled_dates.date_orders(days)
        order = orders[0] if len(orders) == 1 else None
        attribute = Attribute(name, "date", date_format=MILLISECOND_FORMAT, spelling=order)
        try:
            return attribute, spelled_dates.parse_dates(days, attribute, order)
        except spelled_dates.DateError as error:
            notice = "%s: %s: %s; as it is, the column is taken for labels and not for dates"
            log.warning(notice, source, quoted(name), error)
    return convert(name, texts)


def convert(name: str, values: Any) -> Pair:
    with _reporting(name):
        array = plain_array(name, values)
        kind = array.type
        if pa.types.is_timestamp(kind) and kind.unit in ("us", "ns"):  # as text is rounded
            array = pc.floor_temporal(array.cast(pa.timestamp(kind.unit)), 1, "millisecond")
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            ticks = array.cast(pa.timestamp("ms"), safe=False).cast(pa.int64())
            return Attribute(name, "date", date_format=MILLISECOND_FORMAT), _floats(ticks)
        if pa.types.is_duration(kind):
            ticks = array.cast(pa.duration("us"), safe=False).cast(pa.int64())
            return Attribute(name), _floats(ticks) / 1e6
        if pa.types.is_decimal(kind):  # a direct cast may miss the nearest double
            array = array.cast(pa.string()).cast(kind := pa.float64())
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_null(kind):
            return Attribute(name), _floats(array)
        return nominal_column(name, array)


def convert_for(target: Attribute, name: str, values: Any) -> Pair:
    """For a model's attribute, which will say what each value means."""
    categories = getattr(values.dtype, "categories", None) if hasattr(values, "iloc") else None
    is_alike = categories is not None and tuple(categories.tolist()) == target.values != ()
    if is_alike and name == target.name:  # then pandas' codes are the model's
        return target, values.array.codes.astype(np.int32)
    try:
        array = as_arrow(values)
    except _NOT_A_COLUMN:  # of several types, such as True, 1 and "true"
        return convert(name, [_text(value) for value in values])
    # As doubles, long identifiers would lose digits, and narrow floats would gain some.
    is_long = _is_of_wholes(array) and any(map(_LONG_NUMBER.fullmatch, target.values))
    is_inexact = target.is_nominal and (is_long or pa.types.is_float32(array.type))
    return (number_labels if is_inexact else convert)(name, array)


def number_labels(name: str, array: Any) -> Pair:
    """As `convert`, but the numbers of an Arrow array become labels, with all their digits."""
    if pa.types.is_floating((array := as_arrow(array)).type):
        return nominal_column(name, pc.if_else(pc.is_nan(array), None, array).cast(pa.string()))
    return (nominal_column if _is_of_wholes(array) else convert)(name, array)


def _is_of_wholes(array: Any) -> bool:
    kind = array.type
    return bool(pa.types.is_integer(kind) or (pa.types.is_decimal(kind) and not kind.scale))


@contextmanager
def _reporting(name: str) -> Iterator[None]:
    try:
        yield
    except _NOT_A_COLUMN as error:
        rule = "must hold only numbers, only labels or only dates"
        raise ClcentroidError(f"column {quoted(name)} {rule} ({describe(error)})") from error


def plain_array(name: str, values: Any) -> Any:
    """Text among numbers makes labels of all, as in a CSV file, unless they are measurements."""
    with _reporting(name):
        try:
            return as_arrow(values)
        except _NOT_A_COLUMN:
            distinct = {value for value in set(values) if (_text(value) or "") not in NO_NUMBER}
            if all(isinstance(value, Number) for value in distinct):
                return pa.array([float(v) if v in distinct else None for v in values], pa.float64())
            if all(isinstance(value, date) for value in distinct):  # some with a time, or a zone
                return pa.array(map(_text, values), pa.string())
            words = sorted(value for value in distinct if isinstance(value, str))
            fractions = [value for value in distinct if isinstance(value, float) and value % 1 > 0]
            if not words or len(fractions) > MOST_NUMBER_LABELS:
                raise
        log.warning(
            f"the data: {quoted(name)} has {listed(words, 3)} among other values, "
            "so all its values are taken for labels"
        )
        return pa.array(map(_text, values), pa.string())


def _text(value: Any) -> str | None:
    """NumPy prints a masked value as two dashes."""
    is_missing = not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT", "--")
    return None if is_missing else str(value)


def _floats(array: Any) -> Column:
    return np.array(array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def label_order(label: str) -> tuple[bool, float, str]:
    """Numbers by value, so that class 10 follows class 9; then text."""
    number = to_number(label)
    return (True, 0.0, label) if number is None or np.isnan(number) else (False, number, label)
