"""Fitting other data to a model's attributes, by attribute and label names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from itertools import starmap

import numpy as np

from clcentroid.data.columns.attribute import (
    MISSING_CODE,
    Attribute,
    Column,
    is_missing,
    missing_column,
)
from clcentroid.data.columns.values import format_column, parse_value, to_number
from clcentroid.data.interop.named import default_names
from clcentroid.data.table.bags_of_words import bags_of, input_header, with_words
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import Part, attributes_where, is_sparse, rebuilt
from clcentroid.errors import ClcentroidError, listed, log, quoted, suggestion


def match(data: Instances, header: Instances, wanted: Collection[int]) -> Instances:
    """`data` under the attributes of `header`. Those not `wanted` are left missing."""
    if data.attributes != header.attributes and (bags := bags_of(header)):
        data = _with_words(data, header, bags)
    is_same, is_wanted = data.attributes == header.attributes, set(wanted)
    places = range(header.num_attributes) if is_same else _needed_places(data, header, wanted)
    unseen: list[str] = []

    def part(index: int, target: Attribute) -> Part:
        if index not in is_wanted:
            return target, missing_column(target, len(data))
        if is_same or _is_stored_alike(data.attributes[places[index]], target):
            return target, places[index]
        return target, _matched_column(data, places[index], target, unseen)

    matched = rebuilt(data, starmap(part, enumerate(header.attributes)), header.class_index)
    if unseen:
        log.warning(
            "%s: labels that the model does not know count as missing: %s",
            *(data.source, "; ".join(unseen[:4]) + "; and more" * (len(unseen) > 4)),
            extra={"topic": f"unseen labels in {data.source}"},
        )
    return matched


def warn_about_infinity(data: Instances) -> None:
    """Training refuses it, so no model has learned what it means."""
    if is_sparse(data):
        infinite = attributes_where(data, np.isinf)
    else:  # labels are skipped, for speed
        columns = enumerate(data.columns)
        infinite = [i for i, own in columns if own.dtype == np.float64 and np.isinf(own).any()]
    if infinite:
        log.warning(
            "%s: there are infinite values of %s, so those rows' predictions may mean little",
            *(data.source, listed([data.attributes[index].name for index in infinite], 4)),
            extra={"topic": f"infinite values in {data.source}"},
        )


def converted(given: Attribute, column: Column, target: Attribute) -> Column:
    """The same values as another attribute stores them. An unknown label becomes missing."""
    if _is_stored_alike(given, target):
        return column
    if is_missing(column).all():
        return missing_column(target, len(column))
    texts, places = _distinct_texts(given, column)
    values = missing_column(target, len(texts) + 1)
    if not target.is_nominal:
        values[:-1] = [parse_value(target, text) for text in texts]
    elif given.type == "numeric" and all(to_number(label) is None for label in target.values):
        raise ClcentroidError(f"it needs labels such as {listed(target.values, 3)}")
    else:
        # A column of numbers has lost its spelling: 1 may stand for the label "01" or "1.0".
        by_number = to_number if given.type == "numeric" else _number_with_point
        values[:-1] = _positions(texts, target.values, _spelling, by_number, _truth)
    return values.take(places)


def places_of(header: Instances, names: Sequence[str]) -> list[int]:
    """For each of a model's attributes, the position in `names` that stands for it, or -1."""
    ours = header.attribute_names()
    if _are_numbered_differently(ours[: (count := len(header.predictors))], names[:count]):
        names = [*ours[:count], *names[count:]]
    places = _positions(ours, names, _spelling, _words)
    claims = Counter(places)
    return [
        place if place >= 0 and (claims[place] == 1 or names[place] == name) else -1
        for name, place in zip(ours, places, strict=True)
    ]


def _are_numbered_differently(these: Sequence[str], those: Sequence[str]) -> bool:
    """An array's columns are x1, x2, ... here, but 0, 1, ... once pandas has held it."""
    if {*these[:1], *those[:1]} != {"x1", "0"}:
        return False
    count = len(these)
    return sorted([[*these], [*those]]) == [list(map(str, range(count))), default_names(count)]


def _with_words(data: Instances, header: Instances, bags: dict[str, list[Attribute]]) -> Instances:
    """A table without the text may have the counts already, as a model's prototypes do."""
    inputs = input_header(header)
    places = places_of(inputs, data.attribute_names())
    found = {places[inputs.index_of(name)]: words for name, words in bags.items()}
    found.pop(-1, None)
    return with_words(data, found) if found else data


def _is_stored_alike(given: Attribute, target: Attribute) -> bool:
    return given.type == target.type and (not given.is_nominal or given.values == target.values)


def _needed_places(data: Instances, header: Instances, wanted: Collection[int]) -> list[int]:
    places = places_of(header, data.attribute_names())
    lacking = [header.attributes[index] for index in wanted if places[index] < 0]
    if absent := list(dict.fromkeys(attribute.text or attribute.name for attribute in lacking)):
        unused = set(data.attribute_names()) - set(header.attribute_names())
        raise ClcentroidError(
            f"{data.source} lacks the attribute {listed(absent)}, which the model needs"
            f"{suggestion(absent[0], unused)}"
        )
    return places


def _matched_column(data: Instances, place: int, target: Attribute, unseen: list[str]) -> Column:
    """Adds any labels that `target` lacks to `unseen`."""
    given, column = data.attributes[place], data.columns[place]
    try:
        matched = converted(given, column, target)
    except ClcentroidError as error:
        raise ClcentroidError(
            f"{data.source}: attribute {quoted(target.name)} is {target.type} in the model "
            f"and {given.type} here ({error})"
        ) from None
    if target.is_nominal and (lost := (matched < 0) & ~is_missing(column)).any():
        labels = _distinct_texts(given, column[lost])[0]
        unseen.append(f"{listed(labels, 4)} of {quoted(target.name)}")
    return matched


def _distinct_texts(attribute: Attribute, column: Column) -> tuple[list[str], Column]:
    """Those that occur, and each row's place among them, or -1."""
    if attribute.is_nominal:
        used = np.flatnonzero(np.bincount(column[column >= 0], minlength=attribute.num_values))
        places = np.full(attribute.num_values + 1, MISSING_CODE)
        places[used] = np.arange(len(used))
        return [attribute.values[code] for code in used], places.take(column)
    distinct = format_column(attribute, column).dictionary_encode()
    return distinct.dictionary.to_pylist(), distinct.indices.fill_null(-1).to_numpy()


def _positions(
    texts: Iterable[str], known: Collection[str], *normalisers: Callable[[str], Hashable]
) -> list[int]:
    """Of each text in `known`, or else of the only one that is like it, or else -1."""
    texts, exact = list(texts), {text: position for position, text in enumerate(known)}
    positions = [exact.get(text, MISSING_CODE) for text in texts]
    for key in normalisers:
        if MISSING_CODE in positions:
            keys = list(map(key, known))
            counts = Counter(keys)
            alike = {k: place for place, k in enumerate(keys) if k is not None and counts[k] == 1}
            positions = [
                alike.get(key(text), MISSING_CODE) if position < 0 else position
                for text, position in zip(texts, positions, strict=True)
            ]
    return positions


def _spelling(text: str) -> str:
    """What remains of a name or a label in a CSV file: no padding, and one form of accents."""
    return unicodedata.normalize("NFC", text.strip())


def _words(name: str) -> str:
    """Other programs change a name's case, and what parts its words."""
    return re.sub(r"[\s_.]+", " ", _spelling(name).casefold())


def _number_with_point(text: str) -> float | None:
    """So that 1.0 finds 1, while 01 does not."""
    return None if text[:1] == "0" and text[1:2].isdigit() else to_number(text)


def _truth(text: str) -> str | None:
    """Python, R and spreadsheets each capitalise these in their own way."""
    return text.lower() if text.lower() in ("true", "false") else None
