"""The words that stand for a missing value in text."""

from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.data.columns.values import TextArray

BLANK = frozenset({"", "?"})
MISSING = BLANK | {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N"}
_ALSO_LABELS = (
    *("-", "--", "–", "—", ".", "n.a.", "NaT", "none", "nil", "missing", "unknown", "#DIV/0!"),
    *("#VALUE!", "#NUM!", "#NULL!", "#REF!", "#NAME?", "0000-00-00", "0000-00-00 00:00:00"),
)
NO_NUMBER = frozenset(
    case(word)
    for word in (*MISSING, *_ALSO_LABELS)
    for case in (str, str.lower, str.upper, str.capitalize)
)


def nulled(texts: TextArray, missing: frozenset[str]) -> TextArray:
    is_missing = pc.is_in(texts, _as_array(missing))
    return pc.if_else(is_missing, None, texts) if is_missing.true_count else texts


def bare_values(texts: TextArray) -> TextArray:
    """Text that should be numbers or dates, without padding, and null where it has no value."""
    return nulled(pc.utf8_trim_whitespace(texts.cast(pa.string())), NO_NUMBER)


@lru_cache(maxsize=64)
def _as_array(words: frozenset[str]) -> TextArray:
    return pa.array(words, pa.string())
