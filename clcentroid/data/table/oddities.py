"""Training columns that are not what they seem: empty, with a sentinel, or unread dates."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, Mask
from clcentroid.data.columns.attribute import is_missing
from clcentroid.data.columns.dates import MONTHS
from clcentroid.data.columns.notices import is_first_notice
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
_FEW_ROWS, _FEW_LABELS, _SAMPLE = 20, 10, 1000
_MONTH, _YEAR = "|".join(month[:3] for month in MONTHS), r"(19|20)\d\d"
_DATE_LIKE = re.compile(  # how a date begins in nearly any spelling
    rf"(?i)\d+\W*({_MONTH})|({_MONTH})[a-z]*\W+\d|{_YEAR}([-/._ ]W?\d\d(\D|$)|\d{{4}}T)"
    rf"|\d\d?\W+\w+\W+{_YEAR}|(0\d|1[0-2])/\d\d$"
)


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


def point_out_sentinels(data: Instances, earlier: Callable[[int], Floats] | None = None) -> None:
    """Once for a table, however many folds and base classifiers are trained on it.

    For a few new rows, `earlier` gives a sample of each attribute's values before them.
    """
    places = set(dense_columns(data) if len(data) >= _FEW_ROWS or earlier else ())
    if is_sparse(data) and len(data) >= _FEW_ROWS:
        places.update(attributes_where(data, _is_usual_code))
    for index in sorted(places):
        if not (attribute := data.attributes[index]).is_numeric or attribute.text:
            continue
        column = data.columns[index]
        found = _far_value(np.append(column, earlier(index)) if earlier else column)
        if found and found[0] in column and is_first_notice(attribute, "sentinel"):
            value, low, high = format_column(attribute, np.array(found)).to_pylist()
            log.warning(
                "%s: %s has the value %s, far from the rest (%s to %s), which can spoil a model; "
                "if it stands for no value, replace it with a missing one",
                *(data.source, quoted(attribute.name), value, low, high),
            )


def point_out_dates(data: Instances) -> None:
    """Those that were declared as labels, or are in a spelling that is not read."""
    for attribute in (data.attributes[index] for index in data.predictors):
        is_dates = attribute.num_values >= _FEW_LABELS and all(
            map(_DATE_LIKE.match, attribute.values)
        )
        if is_dates and is_first_notice(attribute, "dates"):
            log.warning(
                "%s: %s seems to hold dates, such as %s, but each is taken for a label; to learn "
                "from their order, write them like 2021-03-14, in a column of text or dates",
                *(data.source, quoted(attribute.name), quoted(attribute.values[0])),
            )


def _far_value(column: Floats) -> tuple[float, float, float] | None:
    """With the range of the rest. Only a column that a sample makes suspect is sorted."""
    if len(column) > 2 * _SAMPLE + 2:
        ends = np.fmin.reduce(column), np.fmax.reduce(column)
        sample = np.append(column[:: len(column) // _SAMPLE], ends)
        if (~np.isnan(sample)).sum() >= _FEW_ROWS and not _far_value(sample):
            return None
    values = np.unique(present := column[~np.isnan(column)])
    lows, highs = values[: _MOST_CODES + 1].tolist(), values[: -_MOST_CODES - 2 : -1].tolist()
    for below, above in _CUTS if len(present) >= _FEW_ROWS and len(values) > 2 else ():
        low, high = lows[below], highs[above]
        gaps = {v: low - v for v in lows[:below]} | {v: v - high for v in highs[:above]}
        is_long = min(map(abs, gaps)) > 90_000  # such as 99999, which is seldom met by chance
        if high <= low or min(gaps.values()) <= (0.5 if is_long else _CODE_GAP) * (high - low):
            continue
        # Other numbers must be much further out, and rare, as long tails are common.
        is_rare = 10 * np.count_nonzero((present < low) | (present > high)) < len(present)
        is_far = is_rare and min(gaps.values()) > _ANY_GAP * (high - low)
        if is_far or _is_usual_code(np.array(list(gaps))).all():
            return max(gaps, key=gaps.__getitem__), low, high
    return None


def _is_usual_code(values: Floats) -> Mask:
    return np.isin(np.abs(values), _USUAL_CODES)
