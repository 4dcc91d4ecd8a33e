"""Dates as people and spreadsheets spell them, where no pattern is declared.

A text is cut into its day and its clock. Days repeat, so each distinct one is read once, in every
order of day, month and year. The clocks are read all at once.
"""

import re
from contextlib import suppress
from datetime import date
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.arrays import Floats
from clcentroid.data.columns import dates
from clcentroid.data.columns.attribute import DEFAULT_DATE_FORMAT, Attribute, Column
from clcentroid.data.columns.values import TextArray, spread
from clcentroid.errors import ClcentroidError, log, quoted

ORDERS = ("dmy", "mdy", "ymd")

_ADVICE = "--date-order dmy, mdy or ymd (in Python, date_order of clcentroid.load, or timestamps)"
_DAY = 86_400_000  # milliseconds
_SERIAL_1970 = 25_569  # spreadsheets count days from the end of 1899
_FEW_YEARS = 20  # a last field with more values than this may well be the day
_CLOCK = (
    r"(?i)^(?:(?P<day>.*?)(?:[T_]|,?\pZ+(?:at )?))??"
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?\pZ*(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<zone>(?:GMT|UTC)?[-+]\d\d?(?::?\d\d)?|[A-Z]{1,4})?(?P<year> \d{4})?$"
)
_FILLERS = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |(?<=\d)(st|nd|rd|th)\b( of)?")
_IN_ANY_ORDER = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d\d|\d{4})\.?")
_WITH_DOTS = re.compile(r"\d\d?\. ?\d\d?\. ?\d{4}\.?|\d\d\.\d\d\.\d\d")  # nobody puts months first
_NAME, _GAP, _YEAR = r"(?P<m>[a-z]{3,9})", r"[-/., ]*", r"(?P<y>(?:19|20)\d\d)"
_IN_ONE_ORDER = [
    re.compile(form)
    for form in (
        r"(?P<y>\d{4})[-/.年년] ?(?P<m>\d\d?)[-/.月월] ?(?P<d>\d\d?)[.日일]?",
        rf"{_YEAR}-(?P<m>\d\d)-(?P<d>\d\d)/\d{{4}}-\d\d-\d\d",  # a week, as pandas writes it
        rf"(?P<d>\d\d?){_GAP}{_NAME}{_GAP}(?P<y>\d\d|\d{{4}})",
        rf"{_NAME}{_GAP}(?P<d>\d\d?)[-/., ]+(?P<y>\d\d|\d{{4}})",
        rf"(?P<y>\d{{4}}){_GAP}{_NAME}{_GAP}(?P<d>\d\d?)?",
        rf"{_YEAR}[-/m](?P<m>\d\d)",
        rf"{_YEAR}[- ]?q(?P<quarter>[1-4])",
        rf"q(?P<quarter>[1-4]){_GAP}{_YEAR}",
        rf"(?P<m>\d\d)[-/]{_YEAR}",
        rf"{_NAME}{_GAP}{_YEAR}",
    )
]
_SERIAL = re.compile(r"\d{5}([.,]\d+)?")
_COMPACT = re.compile(rf"{_YEAR}((?P<m>\d\d)(?P<d>\d\d))?(\.0)?")


class DateError(ClcentroidError):
    def __init__(self, cause: str, row: int = 0) -> None:
        super().__init__(cause)
        self.row = row


def parse_dates(texts: TextArray, target: Attribute, order: str | None = None) -> Column:
    """Milliseconds from 1970 for the date attribute `target`, and NaN for a null.

    Where day and month could be swapped, `order` decides; or else the texts that can be read in
    only one way; or else, with a notice, the order that `target` was trained with.
    """
    is_iso = target.date_format in (dates.MILLISECOND_FORMAT, DEFAULT_DATE_FORMAT, "yyyy-MM-dd")
    if is_iso and (moments := _as_iso(texts)) is not None:
        return moments
    encoded, usual = texts.dictionary_encode(), _usual_order(target)
    distinct = encoded.dictionary
    if not is_iso and (usual is None or order in (None, usual)):
        with suppress(ClcentroidError):
            return spread(np.array([*_as_declared(distinct, target), np.nan]), encoded)
    readings = _readings(distinct, numbers_too=True)
    orders = [order] if order else _likely_orders(distinct, readings, target)
    chosen = usual if usual in orders else orders[0]
    moments = readings[ORDERS.index(chosen)]
    for place in np.flatnonzero(np.isnan(moments)).tolist():
        is_in_other_order, text = np.isfinite(readings[:, place]).any(), distinct[place].as_py()
        if not is_in_other_order:
            with suppress(ClcentroidError):
                moments[place] = dates.date_pattern(target.date_format).parse(text)
                continue
        how = f" in the order {chosen}" if is_in_other_order else ""
        raise DateError(f"{quoted(text)} is not a date{how}", texts.index(text).as_py())
    others = readings[[ORDERS.index(other) for other in orders]]
    if (differs := (np.abs(others - moments) > 0).any(axis=0)).any():
        text = distinct[differs.argmax()].as_py()
        doubt = f"day and month cannot be told apart in dates such as {quoted(text)}"
        if usual not in orders:
            raise DateError(f"{doubt}; give {_ADVICE}", texts.index(text).as_py())
        notice = f"{quoted(target.name)}: {doubt}, so they are read as in training ({usual})"
        topic = f"the order of {target.name}"
        log.warning(f"{notice}; otherwise give {_ADVICE}", extra={"topic": topic})
    return spread(np.append(moments, np.nan), encoded)


def date_orders(texts: TextArray, target: Attribute | None = None) -> list[str]:
    """Those that the texts leave open. None at all if no text depends on the order."""
    distinct = texts.drop_null().unique()
    if not pc.match_substring_regex(distinct, r"(^|\s)\d\d?[-/.] ?\d\d?[-/.]").true_count:
        return []
    return _likely_orders(distinct, _readings(distinct), target)


def certain_moments(texts: TextArray) -> Floats:
    """The milliseconds of each text, or NaN where it is no date or could be several."""
    readings = _readings(texts)
    likely = readings[list(map(ORDERS.index, _likely_orders(texts, readings, None)))]
    return np.where((likely == likely[0]).all(axis=0), likely[0], np.nan)


def are_mostly_dates(texts: TextArray) -> bool:
    """Bare numbers do not count, although `parse_dates` takes some for dates."""
    return bool(2 * np.isfinite(_readings(texts)).any(axis=0).sum() > len(texts))


def _as_iso(texts: TextArray) -> Column | None:
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            texts[:1].cast(kind := pa.timestamp("us", zone))  # each failure is slow
            ticks = texts.cast(kind).cast(pa.int64()).cast(pa.float64(), safe=False)
            return np.asarray(ticks, np.float64) // 1000
    return None


def _as_declared(texts: TextArray, target: Attribute) -> list[float]:
    """Java's patterns are lenient: to yyyy, "21" is the year 21."""
    pattern, moments = dates.date_pattern(target.date_format), []
    for text in texts.to_pylist():
        moments.append(pattern.parse(text))
        if moments[-1] < _midnight("1000", "1", "1") and pattern.format(moments[-1]) != text:
            raise ClcentroidError("another spelling")
    return moments


def _usual_order(target: Attribute) -> str | None:
    """A pattern that begins with a full year says nothing about dates that end with one."""
    letters = "".join(dict.fromkeys(re.findall("[yMd]", target.date_format))).lower()
    has_order = letters in ORDERS and not re.match("yyy|.*MMM", target.date_format)
    return target.spelling or (letters if has_order else None)


def _likely_orders(texts: TextArray, readings: Floats, target: Attribute | None) -> list[str]:
    """Those in which the most texts are dates, less those that are not customary."""
    counts = np.isfinite(readings).sum(axis=1)
    orders = [order for order, count in zip(ORDERS, counts, strict=True) if count == counts.max()]
    days = pc.replace_substring_regex(texts, r"^[^\d]*|[ T,_]+\d\d?:.*", "").unique().to_pylist()
    fields = [found for found in map(_IN_ANY_ORDER.fullmatch, days) if found]
    firsts, lasts = ({found[place] for found in fields} for place in (1, 4))
    if "ymd" in orders and len(lasts) > max(len(firsts), _FEW_YEARS):
        return orders
    has_dots = all(_WITH_DOTS.fullmatch(found[0]) for found in fields)
    if "dmy" in orders and has_dots and not (target and "M.d" in target.date_format):
        return ["dmy"]
    return [order for order in orders if order != "ymd"] or orders


def _readings(texts: TextArray, numbers_too: bool = False) -> Floats:
    """Orders × texts: the milliseconds, or NaN."""
    days, clocks = texts, np.zeros(len(texts))
    if (is_timed := pc.match_substring(texts, ":")).true_count:
        parts = pc.extract_regex(texts.filter(is_timed), _CLOCK)
        fields = dict(zip((field.name for field in parts.type), parts.flatten(), strict=True))
        clocks[np.flatnonzero(is_timed)] = _clocks(fields)
        own = pc.binary_join_element_wise(fields["day"], fields["year"], "").fill_null("?")
        own = pc.if_else(pc.equal(own, ""), "1970-01-01", own)  # a time of day alone
        days = pc.replace_with_mask(texts, is_timed, own.cast(texts.type))
    encoded = days.dictionary_encode()
    midnights = [_day(text, numbers_too) for text in encoded.dictionary.to_pylist()]
    readings: Floats = np.reshape(midnights, (-1, len(ORDERS)))[np.asarray(encoded.indices)].T
    return readings + clocks


def _clocks(fields: dict[str, TextArray]) -> Floats:
    """Milliseconds from midnight in UTC."""
    digits = (pc.replace_substring(fields[name], ",", ".") for name in ("hour", "minute", "second"))
    hour, minute, second = (np.asarray(pc.utf8_lpad(own, 1, "0").cast("double")) for own in digits)
    half = pc.ascii_lower(fields["half"]).fill_null("")
    is_am, is_pm = (np.asarray(pc.equal(half, letter)) for letter in "ap")
    is_valid = (hour < np.where(is_am | is_pm, 13, 24)) & (minute < 60) & (second < 61)
    hour = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
    zones = fields["zone"].dictionary_encode()
    minutes = np.array([*map(dates.zone_minutes, zones.dictionary.to_pylist()), np.nan])
    clocks = 60_000 * (60 * hour + minute - spread(minutes, zones)) + np.round(second * 1e6) // 1000
    return np.where(is_valid, clocks, np.nan)


@lru_cache(maxsize=1 << 14)  # every block of a file has much the same days
def _day(text: str, numbers_too: bool) -> tuple[float, ...]:
    """Its midnight in each of the orders."""
    text = _FILLERS.sub("", " ".join(text.lower().split()))
    if found := _IN_ANY_ORDER.fullmatch(text):
        first, _, second, last = found.groups()
        in_front = _midnight(first, second, last) if len(last) == 2 else np.nan
        return _midnight(last, second, first), _midnight(last, first, second), in_front
    if numbers_too and _SERIAL.fullmatch(text):
        return (round((float(text.replace(",", ".")) - _SERIAL_1970) * 86_400) * 1000.0,) * 3
    for form in [*_IN_ONE_ORDER, _COMPACT] if numbers_too else _IN_ONE_ORDER:
        if found := form.fullmatch(text):
            fields = found.groupdict()
            month = fields.get("m") or str(3 * int(fields.get("quarter", 1)) - 2)
            return (_midnight(fields["y"], month, fields.get("d") or "1"),) * 3
    return (np.nan,) * 3


def _midnight(year: str, month: str, day: str) -> float:
    try:
        number = dates.number_of(month, dates.MONTHS) if month.isalpha() else int(month)
        when = date(dates.full_year(year), number, int(day))
    except ValueError:
        return np.nan
    return float((when - date(1970, 1, 1)).days * _DAY) if len(year) > 1 else np.nan
