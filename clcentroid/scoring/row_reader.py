"""A dict's values as a model's attributes store them, without making a table of them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta
from math import isfinite, isinf, nan
from operator import itemgetter
from typing import Any

import numpy as np

from clcentroid.data.columns.attribute import MISSING_CODE, Attribute
from clcentroid.data.columns.values import to_number
from clcentroid.data.columns.words import LENGTH, words_of
from clcentroid.data.interop.frames import convert_for
from clcentroid.data.table.bags_of_words import bags_of
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import match
from clcentroid.errors import ClcentroidError

Values = dict[int, Any]  # by attribute: a number or NaN, or a label's index or -1; 0 if not there

_MOST_REMEMBERED = 10_000  # spellings of one attribute's values
_PLAIN_NUMBERS = {float, int, np.float64, np.float32, np.int64, np.int32}
_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
_ISO_DATE = re.compile(r"[12]\d{3}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d{1,6})?)?", re.ASCII)


class _UnusualValueError(Exception):
    pass


class RowReader:
    def __init__(self, header: Instances) -> None:
        own = [(index, header.attributes[index]) for index in header.predictors]
        plain = [(i, a) for i, a in own if a.text is None and not a.is_empty]
        self._empty = {i: MISSING_CODE if a.is_nominal else nan for i, a in own if a.is_empty}
        numeric = {i: a for i, a in plain if a.type == "numeric"}
        self._numeric, self._numbers = list(numeric), getter([a.name for a in numeric.values()])
        self._converters = list(map(_converter, numeric.values()))
        self._dates = [(i, a.name, a, _converter(a)) for i, a in plain if a.type == "date"]
        self._labels = [(i, a.name, a.codes, _converter(a)) for i, a in plain if a.is_nominal]
        self._texts = {
            name: {a.name.removeprefix(f"{name}:"): header.index_of(a.name) for a in words}
            for name, words in bags_of(header).items()
        }

    def values(self, row: dict[Any, Any]) -> Values | None:
        """None for a row that needs the way of tables, which has all the errors and notices."""
        try:
            return self._values(row)
        except (KeyError, OverflowError, ClcentroidError, _UnusualValueError):
            return None

    def _values(self, row: dict[Any, Any]) -> Values:
        given = self._numbers(row)
        is_plain = _PLAIN_NUMBERS.issuperset(map(type, given))
        numbers = list(map(float, given) if is_plain else map(_number, given, self._converters))
        if not isfinite(sum(numbers)) and any(map(isinf, numbers)):
            raise _UnusualValueError
        values: Values = defaultdict(int, zip(self._numeric, numbers))  # noqa: B905 - it is slow
        if self._empty:
            values.update(self._empty)
        for index, name, codes, converted in self._labels:
            code = codes.get(value) if type(value := row[name]) is str else None
            values[index] = converted(value) if code is None else code
        for index, name, attribute, converted in self._dates:
            values[index] = _date(row[name], attribute, converted)
        for name, vocabulary in self._texts.items():
            values.update(_word_counts(row[name], vocabulary))
        return values


def _converter(attribute: Attribute) -> Callable[[Any], Any]:
    """Converts a value as a table's would be, but only the first time that it comes."""
    missing = MISSING_CODE if attribute.is_nominal else nan
    known: dict[Any, Any] = {}

    def converted(value: Any) -> Any:
        if _is_missing(value):
            return missing
        if type(value).__hash__ is None or isinstance(value, tuple):
            raise _UnusualValueError
        # True equals 1, and equal moments may be in different zones.
        if (found := known.get(key := (type(value), str(value)))) is None:
            given, column = convert_for(attribute, attribute.name, [value])
            header = Instances([attribute], class_index=None)
            matched = match(Instances([given], [column], class_index=None), header, [0])
            if len(known) >= _MOST_REMEMBERED:
                known.clear()
            found = known[key] = matched.columns[0].item()
        return found

    return converted


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and value != value)


def _number(value: Any, converted: Callable[[Any], Any]) -> Any:
    if type(value) in _PLAIN_NUMBERS:
        return float(value)
    number = to_number(value) if type(value) is str else None
    return converted(value) if number is None else number


def _date(value: Any, attribute: Attribute, converted: Callable[[Any], Any]) -> Any:
    """Milliseconds from 1970. A moment without a zone is in UTC."""
    is_iso = type(value) is str and attribute.date_format.startswith("yyyy-MM-dd")
    if is_iso and _ISO_DATE.fullmatch(value):
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            raise _UnusualValueError from None
    elif type(value) is date:
        value = datetime(value.year, value.month, value.day)
    if not isinstance(value, datetime) or value != value:  # pandas' NaT is a datetime too
        return converted(value)
    plain = datetime.combine(value.date(), value.time(), UTC)  # pandas' own arithmetic is slow
    return float((plain - _EPOCH - (value.utcoffset() or timedelta())) // _MILLISECOND)


def _word_counts(text: Any, vocabulary: dict[str, int]) -> Values:
    if _is_missing(text):
        counts: dict[str, Any] = {LENGTH: nan}
    elif isinstance(text, str):
        words = words_of(text)
        counts = Counter(words) | Counter({LENGTH: len(words)})
    else:
        raise _UnusualValueError
    return {vocabulary[word]: count for word, count in counts.items() if word in vocabulary}


def getter(keys: Sequence[Any]) -> Callable[[Any], tuple[Any, ...]]:
    """`itemgetter`, but a tuple for any number of keys."""
    return itemgetter(*keys) if len(keys) > 1 else lambda row: tuple(row[key] for key in keys)
