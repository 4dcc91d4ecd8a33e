"""Free text as bags of words: what a word is, and which words become attributes.

A stored model relies on the rule for words, so that must not change. Its header lists its words
as numeric attributes, and so is its vocabulary too.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.arrays import Ints, offsets
from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.columns.conversion import distinct_texts, text_attribute
from clcentroid.data.columns.sparse_columns import Matrix, as_matrix
from clcentroid.data.columns.values import TextArray, format_column, map_distinct
from clcentroid.data.table.duplicates import originals
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import assembled, dense_columns, replaced, sparse_matrix

LENGTH = "(words)"  # stands for the number of all words, and cannot be one itself
MOST_WORDS = 50_000  # in one attribute's vocabulary

_LONGEST_WORD = 40  # characters
_ROWS_AT_ONCE = 4096
_SAMPLE = 200
_LEAST_LENGTH = 3  # the words in a usual value of free text
_FEW_LABELS = 10  # are a choice of answers, however wordy
_MANY_LABELS = 200
_ASCII_WORD = re.compile("[a-z0-9]+")


def _vocabulary(attribute: Attribute, column: Column) -> list[Attribute]:
    """An attribute for the length, and one for each word of two rows or more, commonest first."""
    tables = []
    for texts in _parts(attribute, column):
        rows, codes, words = _words(texts)
        present = as_matrix((np.ones(len(rows)), (rows, codes)), (len(texts), len(words)))
        counts = np.bincount(present.indices, minlength=len(words))
        tables.append(pa.table({"word": words, "rows": counts}))
    table = pa.concat_tables(tables).group_by("word").aggregate([("rows", "sum")])
    is_short = pc.utf8_length(pc.field("word")) <= _LONGEST_WORD
    table = table.filter(is_short & (pc.field("rows_sum") > 1))
    kept = table.sort_by([("rows_sum", "descending"), ("word", "ascending")])["word"][:MOST_WORDS]
    name = attribute.name
    return [Attribute(f"{name}:{word}", text=name) for word in (LENGTH, *kept.to_pylist())]


def _word_counts(attribute: Attribute, column: Column, wanted: Sequence[Attribute]) -> Matrix:
    """Rows × `wanted`, which come from `_vocabulary`. A missing text has a missing length."""
    from scipy.sparse import vstack

    known, matrices = pa.array([one.name.removeprefix(f"{one.text}:") for one in wanted]), []
    for texts in _parts(attribute, column):
        rows, codes, words = _words(texts)
        places, count = pc.index_in(words, known).fill_null(-1).to_numpy()[codes], len(texts)
        cells = [(np.ones(len(rows))[places >= 0], rows[places >= 0], places[places >= 0])]
        if (place := known.index(LENGTH).as_py()) >= 0:
            lengths = np.where(texts.is_null(), np.nan, np.bincount(rows, minlength=count))
            cells.append((lengths, np.arange(count), np.full(count, place)))
        values, *indices = map(np.concatenate, zip(*cells, strict=True))
        matrices.append(as_matrix((values, tuple(indices)), (count, len(known))))
    return vstack(matrices, format="csr")


def words_of(text: str) -> list[str]:
    """Those that are counted in one text."""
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


def _parts(attribute: Attribute, column: Column) -> Iterator[TextArray]:
    """Words in the making take many times the memory of their text."""
    for part in np.array_split(column, len(column) // _ROWS_AT_ONCE + 1):
        yield format_column(attribute, part)


def _words(texts: TextArray) -> tuple[Ints, Ints, TextArray]:
    """The row and the code of every word, and the word for each code."""
    if pc.string_is_ascii(texts).false_count:
        texts = map_distinct(lambda text: unicodedata.normalize("NFKC", text).casefold(), texts)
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


def has_text(data: Instances) -> bool:
    return any(attribute.is_text for attribute in data.attributes)


def with_words_of(data: Instances, training: Instances) -> Instances:
    """All of `data`, with the vocabularies that its `training` rows alone give."""
    texts = {i: attribute for i, attribute in enumerate(data.attributes) if attribute.is_text}
    # Copies of a row must not make its words look shared. To find them, texts count as labels.
    labelled = {}
    for index, text in texts.items():
        distinct, codes = distinct_texts(text, training.columns[index])
        numbers = tuple(map(str, range(len(distinct))))
        labelled[index] = Attribute(text.name, "nominal", numbers), codes
    rows = np.unique(originals(replaced(training, labelled)))
    bags = {i: _vocabulary(text, training.columns[i][rows]) for i, text in texts.items()}
    return with_words(data, bags)


def with_words(data: Instances, bags: Mapping[int, Sequence[Attribute]]) -> Instances:
    """Each bag of words takes the place of the attribute at its position."""
    groups = [bags.get(index, (attribute,)) for index, attribute in enumerate(data.attributes)]
    attributes, firsts = list(chain(*groups)), offsets(list(map(len, groups)))
    dense = {int(firsts[i]): own for i, own in dense_columns(data).items() if i not in bags}
    held = np.delete(np.arange(data.num_attributes), [*dense_columns(data), *bags])
    pieces = [(sparse_matrix(data, held), firsts[held])]
    for index, words in bags.items():
        counts = _word_counts(data.attributes[index], data.columns[index], words)
        pieces.append((counts, firsts[index] + np.arange(len(words))))
    target = None if data.class_index is None else int(firsts[data.class_index])
    return data.with_columns(attributes, assembled(attributes, dense, *pieces), target)


def bags_of(header: Instances) -> dict[str, list[Attribute]]:
    """The attributes that count words, by the name of their text."""
    bags = defaultdict(list)
    for attribute in header.attributes:
        if attribute.text is not None and attribute.is_numeric:
            bags[attribute.text].append(attribute)
    return bags


def input_header(header: Instances) -> Instances:
    """The attributes that a model's user supplies: each text, and not its words."""
    texts = {name: text_attribute(name) for name in bags_of(header)}
    if not texts:
        return header
    own = {a.name if a.text is None else a.text: a for a in header.attributes} | texts
    table = Instances(list(own.values()), class_index=None, relationname=header.relationname)
    return table.with_class(None if header.class_index is None else header.class_attribute.name)
