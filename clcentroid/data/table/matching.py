"""Fitting other data to a model's attributes, by attribute and label names."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import starmap
from typing import Any

import numpy as np

from clcentroid.data.columns.attribute import Attribute, Column, missing_column
from clcentroid.data.columns.conversion import Doubts, converted, is_stored_alike
from clcentroid.data.columns.spellings import name_positions
from clcentroid.data.interop.frames import as_labels, convert_for
from clcentroid.data.interop.named import NamedColumns, default_names
from clcentroid.data.table.bags_of_words import bags_of, input_header, with_words
from clcentroid.data.table.bounds import infinite_predictors
from clcentroid.data.table.instances import Instances, check_names
from clcentroid.data.table.sparse import rebuilt
from clcentroid.errors import ClcentroidError, is_silenced, listed, log, quoted, suggestion


def match(data: Instances | NamedColumns, header: Instances, wanted: Collection[int]) -> Instances:
    """`data` under the attributes of `header`. Those not `wanted` are left missing."""
    needed = {index for index in wanted if not header.attributes[index].is_empty}
    if isinstance(data, Instances):
        data = _with_words(data, header)
    places = _needed_places(data, header, needed)
    rows = len(data) if isinstance(data, Instances) else data.rows
    doubts: dict[str, Doubts] = defaultdict(Doubts)
    numbers = {}
    if isinstance(data, NamedColumns):  # plain numbers come much faster all at once
        targets = ((places[index], header.attributes[index]) for index in needed)
        numbers = data.numbers(
            p for p, own in targets if own.type == "numeric" and not own.spelling
        )

    def part(index: int, target: Attribute) -> Any:
        if index not in needed:
            return missing_column(target, rows)
        if (place := places[index]) in numbers:
            return numbers[place]
        return _matched_column(data, place, target, doubts)

    parts = starmap(part, enumerate(header.attributes))
    if isinstance(data, Instances):
        matched = rebuilt(data, zip(header.attributes, parts, strict=True), header.class_index)
    else:
        matched = header._with_rows(list(parts), np.ones(rows))
        matched.source = data.source
    if not is_silenced("labels"):
        _warn_about_labels(data.source, header, doubts)
    return matched


def warn_about_infinity(data: Instances) -> None:
    """Only a model that was trained on it has a bound for it, and knows what it means."""
    if infinite := infinite_predictors(data):
        names = listed([data.attributes[index].name for index in infinite], 4)
        log.warning(
            f"{data.source}: there are infinite values of {names}, "
            "so those rows' predictions may mean little",
            extra={"topic": f"infinite values in {data.source}"},
        )


def places_of(header: Instances, names: Sequence[str]) -> list[int]:
    """For each of a model's attributes, the position in `names` that stands for it, or -1."""
    ours = header.attribute_names()
    if _are_numbered_differently(ours[: (count := len(header.predictors))], names[:count]):
        names = [*ours[:count], *names[count:]]
    places = name_positions(ours, names)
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


def _with_words(data: Instances, header: Instances) -> Instances:
    """A table without the text may have the counts already, as a model's prototypes do."""
    if data.attributes == header.attributes or not (bags := bags_of(header)):
        return data
    inputs = input_header(header)
    places = places_of(inputs, data.attribute_names())
    found = {places[inputs.index_of(name)]: words for name, words in bags.items()}
    found.pop(-1, None)
    return with_words(data, found) if found else data


def _needed_places(
    data: Instances | NamedColumns, header: Instances, needed: set[int]
) -> list[int]:
    check_names(names := data.attribute_names() if isinstance(data, Instances) else data.names)
    exact = {name: place for place, name in enumerate(names)}
    places = [exact.get(attribute.name, -1) for attribute in header.attributes]
    if all(places[index] >= 0 for index in needed):
        return places
    places = places_of(header, names)
    lacking = [header.attributes[index] for index in sorted(needed) if places[index] < 0]
    if absent := list(dict.fromkeys(attribute.text or attribute.name for attribute in lacking)):
        unused = set(names) - set(header.attribute_names())
        raise ClcentroidError(
            f"{data.source} lacks the attribute {listed(absent)}, which the model needs"
            f"{suggestion(absent[0], unused)}"
        )
    return places


def _matched_column(
    data: Instances | NamedColumns, place: int, target: Attribute, doubts: dict[str, Doubts]
) -> Column | int:
    """Or its `place`, if a table has it as it is needed. That keeps a sparse one sparse."""
    if isinstance(data, NamedColumns):
        given, column = pair = convert_for(target, data.names[place], data.column(place))
    elif is_stored_alike(given := data.attributes[place], target) and target.spelling != "%":
        return place
    else:
        pair = given, (column := data.columns[place])
        if target.is_nominal and given.is_numeric and given.name in data.remainders:
            pair = as_labels(given, column, data.remainders[given.name])
    if target.spelling == "%":
        _warn_about_fractions(data.source, given, column)
    try:
        return converted(*pair, target, doubts[target.name])
    except ClcentroidError as error:
        raise ClcentroidError(
            f"{data.source}: attribute {quoted(target.name)} is {target.type} in the model "
            f"and {given.type} here ({error})"
        ) from None


def _warn_about_fractions(source: str, given: Attribute, column: Column) -> None:
    """A spreadsheet shows 12%, but gives other programs 0.12."""
    is_plain = given.type == "numeric" and not given.spelling
    if is_plain and 0 < np.fmax.reduce(abs(column), initial=0) <= 1:
        log.warning(
            f"{source}: {quoted(given.name)} was in % in training, where 12% is 12, but has no "
            "value above 1 here; if these are fractions, multiply them by 100",
            extra={"topic": f"fractions in {given.name}"},
        )


def _warn_about_labels(source: str, header: Instances, doubts: dict[str, Doubts]) -> None:
    unknown = [
        f"{listed(own.unknown, 4)} of {quoted(name)}"
        for name, own in doubts.items()
        if own.unknown and header.attribute_by_name(name).other is None  # else usual in training
    ]
    guessed = [
        f"{quoted(label)} for {quoted(known)} of {quoted(name)}"
        for name, own in doubts.items()
        for label, known in own.guessed.items()
    ]
    for notice, cases in (
        ("labels that the model does not know count as missing", unknown),
        ("labels that differ only in case or a full stop are taken for the model's", guessed),
    ):
        if cases:
            shown = "; ".join(cases[:4]) + "; and more" * (len(cases) > 4)
            log.warning(f"{source}: {notice}: {shown}", extra={"topic": f"{notice} in {source}"})
