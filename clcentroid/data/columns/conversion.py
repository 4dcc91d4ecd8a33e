"""A column's values as another attribute stores them, in whatever spelling they come.

The rule works on one character at a time, so that an exported model can follow it.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.data.columns.attribute import Attribute, Column, Pair, is_missing, missing_column
from clcentroid.data.columns.numbers import decimal_mark, plain_numbers
from clcentroid.data.columns.spelled_dates import certain_moments, parse_dates
from clcentroid.data.columns.values import bare_values, format_column, parse_value, to_number
from clcentroid.errors import ClcentroidError, listed

Key = Callable[[str], Hashable]  # equal for texts that mean the same; None where it has no say

MARKS = dict(zip("‘’“”„‐‑–—−", '\'\'"""-----', strict=True))

_TRUTHS: dict[Hashable, float] = {"true": 1.0, "false": 0.0, 1: 1.0, 0: 0.0}
_ANSWERS = dict.fromkeys(["true", "t", "yes", "y"], 1) | dict.fromkeys(["false", "f", "no", "n"], 0)
# Narrower than a number in a numeric column, since 01, 1e5 and 3d may well be codes.
_PLAIN_NUMBER = re.compile(
    r"[-+]?((0|[1-9]\d*)(\.\d*)?([eE][-+]0{1,3})?|[1-9](\.\d*)?[eE][-+]\d{1,3})", re.ASCII
)
_MAY_BE_DATE = re.compile(r"\d{4}|\d[-/.:]\d|\d[- ][A-Za-z]{3}")
_PLAIN_MARKS = str.maketrans(MARKS)


def plain_text(text: str) -> str:
    """Without padding, with accents apart from their letters, and as on a plain keyboard."""
    text = text.strip()
    if text.isascii() and text.isprintable():
        return text
    return unicodedata.normalize("NFD", "".join(map(plain_character, text)))


def plain_character(character: str) -> str:
    """Any blank is a space, quotes and dashes are straight, and letters have their usual width."""
    if character.isspace():
        return " "
    form: Final = "NFKD" if "\uff01" <= character <= "\uff9f" else "NFD"
    return MARKS.get(character) or unicodedata.normalize(form, character)


def without_stop(text: str) -> str:
    return text.removesuffix(".").rstrip()


def name_positions(names: Sequence[str], known: Sequence[str]) -> list[int]:
    """Of each name in `known`, or else of the only one that is like it, or else -1."""
    return _positions(names, known, [plain_text, _words, _inner_words, _exact_number])


def label_positions(
    labels: Sequence[str], known: Sequence[str], are_numbers: bool = False
) -> list[int]:
    """As `name_positions`, for the same value written in another way.

    Labels that `are_numbers` have lost their spelling: 1 may stand for "01" or "1.0".
    Exports follow the same rules, through export/spellings.py.
    """
    keys: list[Key] = [plain_text, _rounded_number if are_numbers else _exact_number, _truth]
    if len(known) == 2 and {*map(_answer, known)} == {0, 1}:
        # If yes comes first, 0 and 1 could be the labels' indices, and mean the opposite.
        keys.append(_answer if _answer(known[0]) else _answer_or_bit)
    positions = _positions(labels, known, keys)
    if -1 not in positions or are_numbers or not any(map(_MAY_BE_DATE.search, labels)):
        return positions
    return _completed(positions, list(_moments(labels)), _moments(known))


def _loose_positions(labels: Sequence[str], known: Sequence[str]) -> list[int]:
    """Of the label that differs only in case or a final full stop, or else -1.

    Among several, it is the only one that differs in just one of those ways.
    """
    plain, groups = list(map(plain_text, known)), defaultdict(list)
    for place, label in enumerate(plain):
        groups[without_stop(label).casefold()].append(place)

    def position(label: str) -> int:
        stem, lower = without_stop(label), label.casefold()
        own = groups.get(stem.casefold(), []) if stem else []
        if len(own) > 1:
            own = [p for p in own if without_stop(plain[p]) == stem or plain[p].casefold() == lower]
        return own[0] if len(own) == 1 else -1

    return [position(plain_text(label)) for label in labels]


def folded(label: str) -> str:
    """What two typings of a label share, whatever their case, blanks, marks or full stop."""
    return " ".join(_typed(label).casefold().rstrip(".").split())


def number_in(label: str) -> float | None:
    """The number that a label stands for: true and yes are 1, and false and no are 0."""
    number = to_number(label)
    return _answer(label) if number is None and len(label.strip()) > 1 else number


def truth_values(labels: Sequence[str]) -> list[float] | None:
    """0 for false and 1 for true, if the labels are those in any spelling."""
    truths = [truth for truth in map(_answer_or_bit, labels) if truth is not None]
    return truths if len(set(truths)) == len(labels) else None


def _positions(texts: Sequence[str], known: Sequence[str], keys: Iterable[Key]) -> list[int]:
    exact = {text: position for position, text in enumerate(known)}
    positions = [exact.get(text, -1) for text in texts]
    for key in keys:
        if -1 in positions:
            own = [key(t) if p < 0 else None for t, p in zip(texts, positions, strict=True)]
            positions = _completed(positions, own, map(key, known))
    return positions


def _completed(positions: list[int], keys: Sequence[Any], known_keys: Iterable[Any]) -> list[int]:
    """Where there is no position yet, that of the only equal key."""
    if all(key is None for key in keys):
        return positions
    only: dict[Hashable, int] = {None: -1}
    for place, key in enumerate(known_keys):
        only[key] = -1 if key in only else place
    pairs = zip(positions, keys, strict=True)
    return [only.get(key, -1) if position < 0 else position for position, key in pairs]


def _words(name: str) -> str:
    """Other programs change a name's case, and what parts its words. Arrow quotes every part of
    a name that is a tuple.
    """
    unquoted = name.replace("'", "") if name.startswith("(") else name
    return re.sub(r"[\s_.]+", " ", _typed(unquoted).casefold())


def _inner_words(name: str) -> str:
    """Also those of netMass and net-mass."""
    return _words(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\w)-(?=\w)", " ", name))


def _typed(text: str) -> str:
    """As on a plain keyboard: no full-width letters, curly quotes or no-break spaces."""
    text = text.strip()
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_PLAIN_MARKS)


def _exact_number(text: str) -> Decimal | None:
    """So that 1.0 finds 1, while identifiers that differ in their 19th digit stay apart."""
    return Decimal(plain) if _PLAIN_NUMBER.fullmatch(plain := plain_text(text)) else None


def _rounded_number(text: str) -> float | None:
    return None if re.search(r"\d[dDfF]", text) else to_number(text)


def _truth(text: str) -> float | None:
    """Python, R, databases and spreadsheets each write these in their own way."""
    number = _exact_number(text)
    return _TRUTHS.get(plain_text(text).casefold() if number is None else number)


def _answer(text: str) -> int | None:
    return _ANSWERS.get(plain_text(text).casefold())


def _answer_or_bit(text: str) -> float | None:
    return _ANSWERS.get(plain_text(text).casefold(), _truth(text))


def _moments(texts: Iterable[str]) -> Iterator[float | None]:
    moments = certain_moments(pa.array(map(_typed, texts), pa.string()))
    yield from (None if np.isnan(moment) else moment for moment in moments.tolist())


@dataclass
class Doubts:
    """The labels that the user should hear of."""

    unknown: list[str] = field(default_factory=list)
    guessed: dict[str, str] = field(default_factory=dict)  # and what each was taken for


def is_stored_alike(given: Attribute, target: Attribute) -> bool:
    return given.type == target.type and (not given.is_nominal or given.values == target.values)


def converted(
    given: Attribute, column: Column, target: Attribute, doubts: Doubts | None = None
) -> Column:
    """An unknown label becomes `other_code`. Any other value that does not fit is refused."""
    if is_stored_alike(given, target):
        return column
    if is_missing(column).all():
        return missing_column(target, len(column))
    texts, places = distinct_texts(given, column)
    values = missing_column(target, len(texts) + 1)
    if target.is_nominal:
        values[:-1] = _codes(given, texts, target, doubts or Doubts())
    elif target.type == "numeric":
        values[:-1] = _numbers(texts, target)
    elif target.type != "date" or (given.type == "numeric" and {*map(len, texts)} != {8}):
        # As a date, a number other than 20240131 could count anything, from any day on.
        values[:-1] = [parse_value(target, text) for text in texts]
    else:
        values[:-1] = parse_dates(bare_values(pa.array(texts, pa.string())), target)
    return values.take(places)


def _codes(given: Attribute, texts: list[str], target: Attribute, doubts: Doubts) -> Column:
    known, are_numbers = target.values, given.type == "numeric"
    codes = np.array(label_positions(texts, known, are_numbers))
    if (left := np.flatnonzero(codes < 0)).size == 0:
        return codes
    if are_numbers:
        # Training may have had only one of true and false.
        is_unseen_truth = {*texts} <= {"0", "1"} and len({*map(number_in, known)} & {0, 1}) == 1
        has_words = all(to_number(label) is None for label in known) and known != (target.other,)
        if has_words and known and not is_unseen_truth:
            raise ClcentroidError(f"it needs labels such as {listed(known, 3)}")
    elif given.type == "date":
        moments = [float(parse_value(given, texts[place])) for place in left]
        # A period, such as a year, stands for its first moment.
        starts = (f"{label}-01" if re.fullmatch(r"[12]\d{3}", label) else label for label in known)
        codes[left] = _completed([-1] * len(left), moments, _moments(starts))
    else:
        codes[left] = _loose_positions([texts[place] for place in left], known)
        doubts.guessed |= {texts[place]: known[codes[place]] for place in left if codes[place] >= 0}
    doubts.unknown += [texts[place] for place in left if codes[place] < 0]
    return np.where((codes < 0) & np.array(list(map(bool, texts))), target.other_code, codes)


def _numbers(texts: list[str], target: Attribute) -> list[float]:
    """As in a CSV file. The unit must be the one that the attribute had in training."""
    bare = bare_values(pa.array(texts, pa.string()))
    if target.spelling:
        bare = pc.replace_substring(bare, target.spelling, "", max_replacements=1)
        bare = pc.utf8_trim_whitespace(bare)
    numbers = map(number_in, plain_numbers(bare, decimal_mark(bare)).fill_null("nan").to_pylist())
    return [
        float(parse_value(target, text)) if number is None else number
        for text, number in zip(texts, numbers, strict=True)
    ]


def distinct_texts(attribute: Attribute, column: Column) -> tuple[list[str], Column]:
    """Those that occur, and each row's place among them, or -1."""
    if attribute.is_nominal:
        used = np.flatnonzero(np.bincount(column[column >= 0], minlength=attribute.num_values))
        places = np.full(attribute.num_values + 1, -1)
        places[used] = np.arange(len(used))
        return [attribute.values[code] for code in used], places.take(column)
    distinct = format_column(attribute, column).dictionary_encode()
    return distinct.dictionary.to_pylist(), distinct.indices.fill_null(-1).to_numpy()


def as_text(attribute: Attribute, column: Column) -> Pair:
    texts = column if attribute.type == "string" else np.asarray(format_column(attribute, column))
    return text_attribute(attribute.name), texts


def text_attribute(name: str) -> Attribute:
    return Attribute(name, "string", text=name)
