"""A column's values as another attribute stores them."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.data.columns.attribute import Attribute, Column, is_missing, missing_column
from clcentroid.data.columns.numbers import decimal_mark, plain_numbers
from clcentroid.data.columns.spelled_dates import parse_dates
from clcentroid.data.columns.spellings import (
    label_positions,
    loose_positions,
    moment_positions,
    number_in,
)
from clcentroid.data.columns.values import bare_values, format_column, parse_value, to_number
from clcentroid.errors import ClcentroidError, listed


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
    elif target.type == "date":
        values[:-1] = _dates(given, texts, target)
    elif target.type == "numeric":
        values[:-1] = _numbers(texts, target)
    else:
        values[:-1] = texts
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
        codes[left] = moment_positions(moments, known)
    else:
        codes[left] = loose_positions([texts[place] for place in left], known)
        doubts.guessed |= {texts[place]: known[codes[place]] for place in left if codes[place] >= 0}
    doubts.unknown += [texts[place] for place in left if codes[place] < 0]
    return np.where((codes < 0) & np.array(list(map(bool, texts))), target.other_code, codes)


def _dates(given: Attribute, texts: list[str], target: Attribute) -> Column:
    """A number other than 20240131 could count anything, from any day on."""
    if given.type == "numeric" and any(len(text) != 8 for text in texts):
        return np.array([parse_value(target, text) for text in texts])
    return parse_dates(bare_values(pa.array(texts, pa.string())), target)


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
