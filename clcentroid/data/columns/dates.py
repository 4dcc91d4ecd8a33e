"""Dates in the patterns of Java's SimpleDateFormat, which ARFF uses.

A date without a zone is taken as UTC, so a file gives the same numbers on every machine.
"""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from clcentroid.errors import ClcentroidError, quoted

MILLISECOND_FORMAT = "yyyy-MM-dd'T'HH:mm:ss.SSS"
ISO_DATE = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:?\d\d)?)?$"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
MONTHS = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_ZONE_HOURS = {
    "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3,
    "JST": 9, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6,
    "PST": -8, "PDT": -7,
}  # fmt: skip
_PIECE = re.compile(r"([A-Za-z])\1*|'(?:[^']|'')*'|[^A-Za-z]")
_NUMBERS = "yMdDHkKhmsSu"
_ZONES = "zZX"


class DatePattern:
    """Reads and writes one pattern, such as `yyyy-MM-dd HH:mm`."""

    def __init__(self, pattern: str) -> None:
        pieces = [match[0] for match in _PIECE.finditer(pattern)]
        # Authors write YYYY-MM-DD for yyyy-MM-dd; Java's week year and day of year are not meant.
        has_month = any(piece[0] in "ML" for piece in pieces)
        meant = str.maketrans("YLD", "yMd" if has_month else "yMD")
        self._pieces = [piece if piece[0] == "'" else piece.translate(meant) for piece in pieces]
        self.pattern = "".join(self._pieces)  # as Java must be told it
        self._fields = [piece for piece in self._pieces if _is_field(piece)]
        if odd := [field[0] for field in self._fields if field[0] not in _NUMBERS + _ZONES + "Ea"]:
            cause = f"the date format {quoted(pattern)} has the unsupported letter {odd[0]!r}"
            raise ClcentroidError(cause)
        expression = "".join(map(_expression, self._pieces, [*self._pieces[1:], " "]))
        self._expression = re.compile(expression, re.ASCII | re.IGNORECASE)

    def parse(self, text: str) -> float:
        """Milliseconds from the start of 1970."""
        if match := self._expression.fullmatch(text.strip()):
            with suppress(ValueError, OverflowError):
                fields = dict(map(_read_field, self._fields, match.groups()))
                return (_moment(fields) - _EPOCH) / _MILLISECOND
        raise ClcentroidError(f"{quoted(text)} is not a date of the form {quoted(self.pattern)}")

    def format(self, milliseconds: float) -> str:
        try:
            moment = _EPOCH + round(milliseconds) * _MILLISECOND
        except OverflowError as error:
            raise ClcentroidError(f"{milliseconds} ms is outside the years 1 to 9999") from error
        return "".join(_write_piece(piece, moment) for piece in self._pieces)


date_pattern = lru_cache(maxsize=64)(DatePattern)


def _is_field(piece: str) -> bool:
    return piece[0].isascii() and piece[0].isalpha()


def _is_number(piece: str) -> bool:
    return piece[0] in _NUMBERS and not piece.startswith("MMM")


def _literal(piece: str) -> str:
    return piece[1:-1].replace("''", "'") or "'" if piece[0] == "'" else piece


def _expression(piece: str, following: str) -> str:
    if not _is_field(piece):
        return re.escape(_literal(piece))
    if _is_number(piece):  # only the pattern's widths can part numbers that touch
        return rf"(\d{{{len(piece)}}})" if _is_number(following) else r"(\d{1,9})"
    if piece[0] in _ZONES:
        return r"((?:GMT|UTC)?[+-]\d\d?(?::?\d\d)?|[A-Z]{1,4})"
    return r"([AP]M)" if piece[0] == "a" else r"([A-Z]{3,9})"


def _read_field(field: str, text: str) -> tuple[str, Any]:
    letter = field[0]
    if letter == "y" and len(field) <= 2 and len(text) == 2:
        return "y", full_year(text)
    if _is_number(field):
        return letter, int(text)
    if letter in _ZONES:
        return "z", zone_minutes(text)
    if letter == "a":
        return "a", 12 * (text.upper() == "PM")
    return letter, number_of(text, MONTHS if letter == "M" else WEEKDAYS)


def number_of(start: str, names: tuple[str, ...]) -> int:
    """From 1, of the name that begins so."""
    return [name.startswith(start.title()) for name in names].index(True) + 1


def full_year(text: str) -> int:
    """Two digits follow POSIX's fixed rule."""
    return int(text) + (0 if len(text) > 2 else 2000 if int(text) < 69 else 1900)


def zone_minutes(zone: str) -> float:
    """East of Greenwich, or NaN for an unknown name."""
    if not (offset := re.search(r"([+-])(\d\d??):?(\d\d)?$", zone)):
        return 60 * _ZONE_HOURS.get(zone.upper() or "Z", math.nan)
    return int(offset[1] + "1") * (60 * int(offset[2]) + int(offset[3] or 0))


def _moment(fields: dict[str, int]) -> datetime:
    get = fields.get
    if get("k", 0) > 24 or get("h", 0) > 12 or get("K", 0) > 11 or not 1 <= get("D", 1) <= 366:
        raise ValueError
    hour = get("H", get("k", get("K", get("h", 0) % 12) + get("a", 0)) % 24)
    clock = hour, get("m", 0), get("s", 0), 1000 * get("S", 0)
    moment = datetime(get("y", 1970), get("M", 1), get("d", 1), *clock, tzinfo=UTC)
    return moment + timedelta(days=get("D", 1) - 1, minutes=-get("z", 0))


def _write_piece(piece: str, moment: datetime) -> str:
    letter = piece[0]
    if not _is_field(piece):
        return _literal(piece)
    if _is_number(piece):
        number = {
            "y": moment.year % 100 if piece == "yy" else moment.year,
            "M": moment.month,
            "d": moment.day,
            "D": moment.timetuple().tm_yday,
            "u": moment.isoweekday(),
            "H": moment.hour,
            "k": moment.hour or 24,
            "K": moment.hour % 12,
            "h": moment.hour % 12 or 12,
            "m": moment.minute,
            "s": moment.second,
            "S": moment.microsecond // 1000,
        }[letter]
        return str(number).zfill(len(piece))
    if letter in _ZONES:
        return {"z": "UTC", "Z": "+0000", "X": "Z"}[letter]
    if letter == "a":
        return "PM" if moment.hour >= 12 else "AM"
    name = MONTHS[moment.month - 1] if letter == "M" else WEEKDAYS[moment.weekday()]
    return name if len(piece) > 3 else name[:3]
