"""Training columns that are not what they seem: empty, with a sentinel, or dates as text."""

from collections.abc import Collection
from dataclasses import replace
from weakref import WeakValueDictionary

import numpy as np
import pyarrow as pa

from clcentroid.arrays import Floats, Mask
from clcentroid.data.columns.attribute import Attribute, is_missing
from clcentroid.data.columns.spelled_dates import are_mostly_dates, certain_moments
from clcentroid.data.columns.values import format_column
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import attributes_where, dense_columns, is_sparse, rebuilt
from clcentroid.errors import log, quoted

# What programs and surveys write for "no answer": 99, -999, 9998, 9999.99, and the limits of types.
_USUAL_CODES = np.array(
    [10.0**digits - less for digits in range(2, 16) for less in (1, 2, 0.1, 0.01)]
    + [2.0**bits - less for bits in (15, 16, 31, 32) for less in (0, 1)]
)
_CODE_GAP, _ANY_GAP = 3, 100  # from the other values, in multiples of their range
_MOST_CODES = 2  # at each end
_CUTS = sorted(np.ndindex(_MOST_CODES + 1, _MOST_CODES + 1), key=sum, reverse=True)[:-1]
_FEW_ROWS = 20
_SAMPLE = 1000
_POINTED_OUT: WeakValueDictionary[int, Attribute] = WeakValueDictionary()


def with_empty_marked(data: Instances, empty: Collection[int] | None = None) -> Instances:
    """With `is_empty` on the predictors that have no value, or else on those in `empty`."""
    if empty is None:
        if not len(data):
            return data
        columns = dense_columns(data).items()
        empty = {i for i, own in columns if is_missing(own[:1])[0] and is_missing(own).all()}
    marks = [
        index in empty and index != data.class_index and own.text is None
        for index, own in enumerate(data.attributes)
    ]
    if marks == [own.is_empty for own in data.attributes]:
        return data
    pairs = enumerate(zip(data.attributes, marks, strict=True))
    return rebuilt(data, ((replace(a, is_empty=m), i) for i, (a, m) in pairs), data.class_index)


def point_out_sentinels(data: Instances) -> None:
    """Once for a table, however many folds and base classifiers are trained on it."""
    places = set(dense_columns(data) if len(data) >= _FEW_ROWS else ())
    if is_sparse(data) and len(data) >= _FEW_ROWS:
        places.update(attributes_where(data, _is_usual_code))
    for index in sorted(places):
        attribute = data.attributes[index]
        if not attribute.is_numeric or attribute.text or id(attribute) in _POINTED_OUT:
            continue
        if found := _far_value(data.columns[index]):
            _POINTED_OUT[id(attribute)] = attribute
            value, low, high = format_column(attribute, np.array(found)).to_pylist()
            log.warning(
                "%s: %s has the value %s, far from the rest (%s to %s), which can spoil a model; "
                "if it stands for no value, replace it with a missing one",
                *(data.source, quoted(attribute.name), value, low, high),
            )


def point_out_dates(data: Instances) -> None:
    """Only CSV leaves types open, so the text of other sources is not made into dates."""
    for index, attribute in enumerate(data.attributes):
        if attribute.num_values < _FEW_ROWS or index == data.class_index:
            continue
        if id(attribute) in _POINTED_OUT or not are_mostly_dates(pa.array(attribute.values[:1])):
            continue
        labels = pa.array(attribute.values[:: attribute.num_values // _SAMPLE + 1])
        if np.isfinite(certain_moments(labels)).all():
            _POINTED_OUT[id(attribute)] = attribute
            log.warning(
                "%s: %s holds dates as text, so each is taken for a label; to learn from their "
                "order, give the column a type of date, as pandas' to_datetime does",
                *(data.source, quoted(attribute.name)),
            )


def _far_value(column: Floats) -> tuple[float, float, float] | None:
    """With the range of the rest. Only a column that a sample makes suspect is sorted."""
    if len(column) > _SAMPLE:
        ends = np.fmin.reduce(column), np.fmax.reduce(column)
        sample = np.append(column[:: len(column) // _SAMPLE], ends)
        if (~np.isnan(sample)).sum() >= _FEW_ROWS and not _far_among(sample):
            return None
    return _far_among(column)


def _far_among(column: Floats) -> tuple[float, float, float] | None:
    present = column[~np.isnan(column)]
    values = np.unique(present)
    if len(present) < _FEW_ROWS or len(values) < 3:
        return None
    lows, highs = values[: _MOST_CODES + 1].tolist(), values[: -_MOST_CODES - 2 : -1].tolist()
    for below, above in _CUTS:
        low, high = lows[below], highs[above]
        gaps = {v: low - v for v in lows[:below]} | {v: v - high for v in highs[:above]}
        if high <= low or min(gaps.values()) <= _CODE_GAP * (high - low):
            continue
        # Other numbers must be much further out, and rare, as long tails are common.
        is_rare = 10 * np.count_nonzero((present < low) | (present > high)) < len(present)
        is_far = is_rare and min(gaps.values()) > _ANY_GAP * (high - low)
        if is_far or _is_usual_code(np.array(list(gaps))).all():
            return max(gaps, key=gaps.__getitem__), low, high
    return None


def _is_usual_code(values: Floats) -> Mask:
    return np.isin(np.abs(values), _USUAL_CODES)
