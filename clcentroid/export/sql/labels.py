"""From a column of labels to their indices, in two stages: a folded text, and its look-up."""

from collections.abc import Mapping

import numpy as np

from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.conversion import converted
from clcentroid.data.columns.values import to_number
from clcentroid.export.spellings import (
    BLANKS,
    WIDE,
    WIDE_SHIFT,
    Key,
    Tables,
    number_key,
    replacements,
    spellings,
)
from clcentroid.export.sql.dialects import Dialect
from clcentroid.export.sql.stages import bisected

_DECIDED = "L"  # before an index. No folded text has a capital


def folded_text(dialect: Dialect, attribute: Attribute, column: str) -> str:
    """Where an earlier key decides, the index stands in the text's place."""
    tables, text = spellings(attribute.values), f"CAST({column} AS TEXT)"
    text, steps = text if "" in attribute.codes else f"nullif({text}, '')", []

    def decided(value: str, table: Mapping[str, int]) -> str:
        return dialect.looked_up(value, {key: f"'{_DECIDED}{code}'" for key, code in table.items()})

    if numbers := _numbers(dialect, attribute):
        key = _number_key(dialect, text)
        steps.append(f"CASE WHEN {dialect.is_number(column)} THEN {decided(key, numbers)} END")
    if Key.EXACT in tables:
        steps.append(decided(text, tables[Key.EXACT]))
        steps.append(decided(_plain(dialect, text, tables, False), tables[Key.PLAIN]))
    folded = dialect.lower(_plain(dialect, text, tables, True))
    return f"coalesce({', '.join([*steps, folded])})" if steps else folded


def label_index(dialect: Dialect, attribute: Attribute, text: str) -> str:
    """Of a `folded_text`. NULL for a missing value."""
    tables = spellings(attribute.values)
    steps = [
        f"CASE WHEN substr({text}, 1, 1) = '{_DECIDED}' THEN CAST(substr({text}, 2) AS INTEGER) END"
    ]
    if numbers := tables.get(Key.NUMBER):
        found = dialect.looked_up(_number_key(dialect, text), _with_exponents(numbers))
        steps.append(f"CASE WHEN {dialect.is_number_text(text)} THEN {found} END")
    stem = f"rtrim(substr({text}, 1, length({text}) - 1))"
    stem = f"CASE WHEN {text} LIKE '%.' THEN {stem} ELSE {text} END"
    for key, value in (Key.FOLDED, text), (Key.STEM, stem):
        steps += [_found(dialect, value, tables[key])] if key in tables else []
    index = f"nullif(coalesce({', '.join(steps)}, -1), -1)"
    if attribute.other is None:
        return index
    return f"CASE WHEN {text} IS NOT NULL THEN coalesce({index}, {attribute.other_code}) END"


def _plain(dialect: Dialect, text: str, tables: Tables, is_folded: bool) -> str:
    point = f"{dialect.code_point}(c)"
    pairs = replacements([tables], is_folded).items()
    own = " ".join(f"WHEN {number} THEN {dialect.text(new)}" for number, new in pairs)
    changed = (
        f"CASE WHEN {point} BETWEEN 32 AND 127 THEN c"
        f" WHEN {point} IN ({', '.join(map(str, BLANKS))}) THEN ' '"
        f" WHEN {point} BETWEEN {WIDE[0]} AND {WIDE[-1]}"
        f" THEN {dialect.character}({point} - {WIDE_SHIFT})"
        f"\n    ELSE CASE {point} {own} ELSE c END END"
    )
    return f"trim({dialect.each_character(text, changed)}, ' ')"


def _number_key(dialect: Dialect, text: str) -> str:
    """As `Key.NUMBER`, but always with an exponent."""
    e = f"{dialect.find}({text} || 'e', 'e')"
    point = f"CASE WHEN {text} LIKE '%.%' THEN '' ELSE '.' END"
    digits = f"rtrim(rtrim(ltrim(substr({text}, 1, {e} - 1), '+') || {point}, '0'), '.')"
    exponent = f"coalesce(CAST(nullif(substr({text}, {e} + 1), '') AS INTEGER), 0)"
    return f"({digits} || 'e' || {exponent})"


def _with_exponents(table: Mapping[str, int]) -> dict[str, int]:
    return {key + "e0" * ("e" not in key): code for key, code in table.items()}


def _numbers(dialect: Dialect, attribute: Attribute) -> dict[str, int]:
    """What a column of numbers finds, unlike text: 1 may stand for the label 01."""
    tables = spellings(attribute.values)
    numbers = {n for n in map(to_number, attribute.values) if n is not None and abs(n) < 10**15}
    column = np.array(sorted(numbers))
    codes = converted(Attribute(attribute.name), column, attribute).tolist()
    found = dict(zip(map(number_key, map(repr, column.tolist())), codes, strict=True))
    if dialect.has_numbers_for_truths:
        words = tables.get(Key.FOLDED, {}) | tables.get(Key.STEM, {})
        truths = {"0": words.get("false", -1), "1": words.get("true", -1)}
        found = truths | found
    usual = tables.get(Key.NUMBER, {})
    return _with_exponents({key: code for key, code in found.items() if code != usual.get(key, -1)})


def _found(dialect: Dialect, value: str, table: Mapping[str, int]) -> str:
    """Many labels are found by bisection, if they are ASCII, whose order all encodings share."""
    texts = sorted(table)
    step = dialect.labels_at_once if all(map(str.isascii, texts)) else len(texts)
    groups = [texts[first : first + step] for first in range(0, len(texts), step)]
    ordered = f"{value} COLLATE {dialect.collation}"
    tests = [f"{ordered} <= ({dialect.text(group[-1])})" for group in groups[:-1]]
    return bisected(tests, [dialect.looked_up(value, {t: table[t] for t in own}) for own in groups])
