"""Free text: what a word is, and which words become attributes.

A stored model relies on the rule for words, so that must not change.
"""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.arrays import Ints
from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.columns.sparse_columns import Matrix, as_matrix
from clcentroid.data.columns.values import TextArray, format_column, map_distinct

LENGTH = "(words)"  # stands for the number of all words, and cannot be one itself
MOST_WORDS = 50_000  # in one attribute's vocabulary

_LONGEST_WORD = 40  # characters
_ROWS_AT_ONCE = 4096
_SAMPLE = 200
_LEAST_LENGTH = 3  # the words in a usual value of free text
_FEW_LABELS = 10  # are a choice of answers, however wordy
_MANY_LABELS = 200
_ASCII_WORD = re.compile("[a-z0-9]+")


def as_text(attribute: Attribute, column: Column) -> tuple[Attribute, Column]:
    if attribute.type != "string":
        column = format_column(attribute, column).to_numpy(zero_copy_only=False)
    return text_attribute(attribute.name), column


def text_attribute(name: str) -> Attribute:
    return Attribute(name, "string", text=name)


def vocabulary(attribute: Attribute, column: Column) -> list[Attribute]:
    """An attribute for the length, and one for each word of two rows or more, commonest first."""
    tables = [_rows_by_word(format_column(attribute, part)) for part in _parts(column)]
    table = pa.concat_tables(tables).group_by("word").aggregate([("rows", "sum")])
    is_short = pc.utf8_length(pc.field("word")) <= _LONGEST_WORD
    table = table.filter(is_short & (pc.field("rows_sum") > 1))
    kept = table.sort_by([("rows_sum", "descending"), ("word", "ascending")])["word"][:MOST_WORDS]
    name = attribute.name
    return [Attribute(f"{name}:{word}", text=name) for word in (LENGTH, *kept.to_pylist())]


def word_counts(attribute: Attribute, column: Column, wanted: Sequence[Attribute]) -> Matrix:
    """Rows × `wanted`, which come from `vocabulary`. A missing text has a missing length."""
    from scipy.sparse import vstack

    known = pa.array([one.name.removeprefix(f"{one.text}:") for one in wanted])
    return as_matrix(
        vstack([_counts(format_column(attribute, part), known) for part in _parts(column)])
    )


def words_of(text: str) -> list[str]:
    """Those that `word_counts` finds in one text."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    _, codes, words = _words(pa.array([text]))
    found: list[str] = words.take(codes).to_pylist()
    return found


def looks_like_text(attribute: Attribute, rows: int, strings: Column | None = None) -> bool:
    """Whether labels, or else some `strings`, have several words each and seldom repeat."""
    if strings is not None:
        texts = format_column(attribute, strings[:: len(strings) // _SAMPLE + 1]).drop_null()
    elif attribute.num_values > min(max(_FEW_LABELS, rows / 4), _MANY_LABELS):
        texts = pa.array(attribute.values[:: attribute.num_values // _SAMPLE + 1])
    else:
        return False
    spelled = pc.count_substring_regex(texts, r"\p{Han}|\pL[\pL\pM]+(\s|$)").to_numpy()
    return bool(len(spelled) and spelled.mean() >= _LEAST_LENGTH)


def _parts(column: Column) -> list[Column]:
    """Words in the making take many times the memory of their text."""
    return np.array_split(column, len(column) // _ROWS_AT_ONCE + 1)


def _rows_by_word(texts: TextArray) -> pa.Table:
    rows, codes, words = _words(texts)
    present = as_matrix((np.ones(len(rows)), (rows, codes)), (len(texts), len(words)))
    return pa.table({"word": words, "rows": np.bincount(present.indices, minlength=len(words))})


def _counts(texts: TextArray, known: TextArray) -> Matrix:
    rows, codes, words = _words(texts)
    places, count = pc.index_in(words, known).fill_null(-1).to_numpy()[codes], len(texts)
    cells = [(np.ones(len(rows))[places >= 0], rows[places >= 0], places[places >= 0])]
    if (place := known.index(LENGTH).as_py()) >= 0:
        lengths = np.where(texts.is_null(), np.nan, np.bincount(rows, minlength=count))
        cells.append((lengths, np.arange(count), np.full(count, place)))
    values, *indices = map(np.concatenate, zip(*cells, strict=True))
    return as_matrix((values, tuple(indices)), (count, len(known)))


def _words(texts: TextArray) -> tuple[Ints, Ints, TextArray]:
    """The row and the code of every word, and the word for each code."""
    if pc.string_is_ascii(texts).false_count:
        texts = map_distinct(_folded, texts)
        texts = pc.replace_substring_regex(texts, r"\p{Han}", r" \0 ")  # written without blanks
    # Blanks are much quicker to find than letters, and leave few distinct pieces to look into.
    pieces = pc.ascii_split_whitespace(texts)
    distinct = pieces.flatten().dictionary_encode()
    parts = pc.split_pattern_regex(pc.ascii_lower(distinct.dictionary), r"[^\pL\pM\pN]+")
    words = parts.flatten().dictionary_encode()
    by_piece = pa.ListArray.from_arrays(parts.offsets, words.indices).take(distinct.indices)
    rows = pc.list_parent_indices(pieces).take(pc.list_parent_indices(by_piece)).to_numpy()
    codes = by_piece.flatten().to_numpy()
    is_word = codes != words.dictionary.index("").as_py()
    return rows[is_word], codes[is_word], words.dictionary


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
