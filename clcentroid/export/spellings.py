"""The texts that `predict` takes for each label, as tables that an export looks a text up in.

An export makes one key of the text after another, and the first that is in its table decides.
Most attributes need only the last table.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from decimal import Decimal
from enum import IntEnum
from functools import cache, lru_cache

import numpy as np
import pyarrow as pa

from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.conversion import (
    MARKS,
    converted,
    plain_character,
    plain_text,
    without_stop,
)
from clcentroid.data.columns.spelled_dates import certain_moments


class Key(IntEnum):
    EXACT = 0
    PLAIN = 1  # as `plain_text` gives it
    NUMBER = 2  # of a FOLDED that is a NUMBER_TEXT: no plus signs, idle zeros or point, or e0
    FOLDED = 3  # PLAIN in lower case
    STEM = 4  # FOLDED without a final full stop


Tables = dict[Key, dict[str, int]]  # of labels' indices, where -1 decides for a missing value

NUMBER_TEXT = "[-+]?(0|[1-9][0-9]*)([.][0-9]*)?(e[-+][0-9][0-9]?[0-9]?)?"
BLANKS = [point for point in range(0x3001) if chr(point).isspace()]
WIDE, WIDE_SHIFT = range(0xFF01, 0xFF5F), 0xFEE0  # the full-width forms of ASCII

_WORDS = "true", "false", "t", "f", "yes", "no", "y", "n"
_LAST_FOLDED = 0x2FA1D  # no later character has a case or another form


@lru_cache(maxsize=4096)
def label_tables(labels: tuple[str, ...], other_code: int) -> Tables:
    """In the order of their use, and without empty ones."""
    tables: Tables = {key: {} for key in Key}
    plain = list(map(plain_text, labels))
    stems = [without_stop(text).casefold() for text in plain]
    counts, close = Counter(stems), []
    for code, (text, stem) in enumerate(zip(plain, stems, strict=True)):
        if stem and counts[stem] == 1:
            tables[Key.STEM][stem] = code
        else:  # labels of one stem need the finer keys
            tables[Key.EXACT][labels[code]], folded = code, text.casefold()
            tables[Key.FOLDED][folded] = other_code if folded in tables[Key.FOLDED] else code
            close += [text, *(without_stop(text) + end for end in ("", ".", " ."))]
    found = meanings({text.strip(): text for text in close}, labels)
    tables[Key.PLAIN] = {key: other_code if code < 0 else code for key, code in found.items()}

    known = {text.casefold() for text in plain}
    others = {t.casefold(): t for t in (*_WORDS, *_date_texts(plain)) if t.casefold() not in known}
    numbers = [Decimal(t) for t in ("0", "-0", "1", *known) if re.fullmatch(NUMBER_TEXT, t)]
    keys = {number_key(format(n, f)): f"{n:f}e+000" for n in numbers for f in ("fe" if n else "f")}
    for kind, texts in (Key.NUMBER, keys), (Key.FOLDED, others):
        tables[kind] |= {key: code for key, code in meanings(texts, labels).items() if code >= 0}
    for key in Key.PLAIN, Key.FOLDED, Key.STEM:
        tables[key] |= {_marks_swapped(text): code for text, code in tables[key].items()}
    return {key: dict(sorted(table.items())) for key, table in tables.items() if table}


def replacements(tables: Iterable[Tables], is_folded: bool) -> dict[int, str]:
    """By code point, what becomes of the characters that may take part in these tables' keys.

    It leaves out ASCII, `BLANKS` and `WIDE`, which are the same for every model.
    """
    keys = "\n".join(text for own in tables for table in own.values() for text in table) + "\n+-."
    letters = set(keys)
    pairs = _replacements(is_folded).items()
    return {point: text for point, text in pairs if text[0] in letters and text in keys}


@cache
def _replacements(is_folded: bool) -> dict[int, str]:
    found = {}
    for one in map(chr, range(128, _LAST_FOLDED + 1)):
        if unicodedata.normalize("NFKD", one).casefold() != one or one in MARKS:
            text = plain_character(one).casefold() if is_folded else plain_character(one)
            if text not in (one, " ") and ord(one) not in WIDE:
                found[ord(one)] = text
    return found


def meanings(texts: dict[str, str], labels: tuple[str, ...]) -> dict[str, int]:
    """For each key, what `predict` takes its text for, where that is not a label's exact one."""
    padded = [f"\t {text} \t" for text in texts.values()]
    given = Attribute("", "nominal", tuple(dict.fromkeys(padded)))
    column = np.array([given.codes[text] for text in padded], np.int32)
    codes = converted(given, column, Attribute("", "nominal", labels))
    return dict(zip(texts, codes.tolist(), strict=True))


def number_key(number: str) -> str:
    digits, _, exponent = number.partition("e")
    digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
    return f"{digits}e{int(exponent or 0)}".removesuffix("e0")


def _date_texts(labels: list[str]) -> Iterator[str]:
    """The usual ways, ISO 8601 among them. `predict` reads more than a table could list."""
    dated = [label for label in labels if re.search(r"\d[-/.: ]|[-/.: ]\d", label)]
    moments = certain_moments(pa.array(dated, pa.string()))
    for milliseconds in moments[~np.isnan(moments)].tolist():
        moment = datetime(1970, 1, 1) + timedelta(milliseconds=milliseconds)
        yield from map(moment.strftime, ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y"))
        if moment.day > 12:  # any other day could be the month
            yield from map(moment.strftime, ("%d/%m/%Y", "%m/%d/%Y"))
        for gap, zones in ("T", ("", "Z", "+00:00")), (" ", ("", "+00", "+00:00")):
            yield from (moment.isoformat(gap) + zone for zone in zones)
        yield moment.isoformat("T", "milliseconds") + "Z"


def _marks_swapped(text: str) -> str:
    """Two accents on one letter may be typed in either order, as in Vietnamese."""
    swapped = re.sub("([\u0300-\u036f])([\u0300-\u036f])", r"\2\1", text)
    return swapped if unicodedata.normalize("NFD", swapped) == text else text
