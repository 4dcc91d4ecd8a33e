"""Tables in which free text is replaced by the counts of its words.

A model's header lists those words as numeric attributes, so it is the model's vocabulary too.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, starmap

import numpy as np

from clcentroid.arrays import offsets
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.sparse_columns import SparseColumns, as_matrix, moved, nominal_mask
from clcentroid.data.columns.values import format_column
from clcentroid.data.columns.words import text_attribute, vocabulary, word_counts
from clcentroid.data.table.duplicates import originals
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import Part, dense_columns, rebuilt, sparse_matrix


def has_text(data: Instances) -> bool:
    return any(attribute.is_text for attribute in data.attributes)


def with_words_of(data: Instances, training: Instances) -> Instances:
    """All of `data`, with the vocabularies that its `training` rows alone give."""
    texts = {i: attribute for i, attribute in enumerate(data.attributes) if attribute.is_text}

    def numbered(index: int, attribute: Attribute) -> Part:
        if index not in texts:
            return attribute, index
        distinct = format_column(attribute, training.columns[index]).dictionary_encode()
        return Attribute(attribute.name), distinct.indices.fill_null(-1).to_numpy() + 0.5

    # Copies of a row must not make its words look shared.
    table = rebuilt(training, starmap(numbered, enumerate(data.attributes)), data.class_index)
    rows = np.unique(originals(table))
    bags = {i: vocabulary(text, training.columns[i][rows]) for i, text in texts.items()}
    return with_words(data, bags)


def with_words(data: Instances, bags: Mapping[int, Sequence[Attribute]]) -> Instances:
    """Each bag of words takes the place of the attribute at its position."""
    groups = [bags.get(index, (attribute,)) for index, attribute in enumerate(data.attributes)]
    attributes, firsts = list(chain(*groups)), offsets(list(map(len, groups)))
    dense = {index: column for index, column in dense_columns(data).items() if index not in bags}
    held = np.delete(np.arange(data.num_attributes), [*dense, *bags])
    matrix = moved(sparse_matrix(data, held), firsts[held], len(attributes))
    for index, words in bags.items():
        counts = word_counts(data.attributes[index], data.columns[index], words)
        matrix = matrix + moved(counts, firsts[index] + np.arange(len(words)), len(attributes))
    dense = {int(firsts[index]): column for index, column in dense.items()}
    columns = SparseColumns(as_matrix(matrix), nominal_mask(attributes), dense)
    target = None if data.class_index is None else int(firsts[data.class_index])
    return data.with_columns(attributes, columns, target)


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
