"""The parts of a date that an input may read in its place. All are in UTC."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clcentroid.data.columns.attribute import MISSING_CODE, Attribute, Column
from clcentroid.data.columns.dates import WEEKDAYS
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.names import unused_name
from clcentroid.data.table.sparse import rebuilt

DAY = 86_400_000.0  # milliseconds
YEAR = 365.25 * DAY
PARTS = WHOLE, HOUR, WEEKDAY, DAY_OF_YEAR = "", "hour of day", "weekday", "day of year"

Source = tuple[int, str]  # an attribute, and one of `PARTS`

_MARCH_2000 = 11_017  # days after 1970


def part_number(dates: Any, part: str) -> Any:
    """No step is rounded, so every export finds the same.

    Monday is 0. Every year's days are numbered as in a leap year, so that 25 December is always
    360. That is exact from March 1900 to February 2100, and then slips by a day in most centuries.
    """
    if part == HOUR:
        return _modulo(dates, DAY) / (DAY / 24)
    days = np.floor(dates / DAY)
    if part == WEEKDAY:
        return _modulo(days + 3, 7)
    since_march = np.floor(_modulo(days + (0.75 - _MARCH_2000), 365.25))  # leap days come last
    return _modulo(since_march + 60, 366) + 1


def _modulo(value: Any, period: float) -> Any:
    return value - np.floor(value / period) * period


def part_of(dates: Any, part: str) -> Any:
    """Of a column or of one value, stored as `part_attribute` would have it."""
    found = part_number(dates, part) if part else dates
    return np.fmin(np.fmax(found, MISSING_CODE), 6).astype(np.int32) if part == WEEKDAY else found


def part_attribute(date: Attribute, part: str) -> Attribute:
    name = f"{date.name} ({part})"
    return Attribute(name, "nominal", WEEKDAYS) if part == WEEKDAY else Attribute(name)


def with_parts(data: Instances, sources: Sequence[Source]) -> Instances:
    """With these parts as further attributes, after all others."""
    added: dict[str, tuple[Attribute, Column]] = {}
    for index, part in sources:
        own = part_attribute(data.attributes[index], part)
        name = unused_name(own.name, [*data.attribute_names(), *added])
        added[name] = replace(own, name=name), part_of(data.columns[index], part)
    kept = zip(data.attributes, range(data.num_attributes), strict=True)
    return rebuilt(data, [*kept, *added.values()], data.class_index) if added else data
