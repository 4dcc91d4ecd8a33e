"""Whatever a user gives as rows: as a table to train on, or fitted to a model's attributes.

Columns with names are matched to a model's by name. Only those without go by position.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np
import pyarrow as pa

from clcentroid.data.columns.attribute import Attribute, Column, missing_column
from clcentroid.data.columns.conversion import Doubts, converted, is_stored_alike, name_positions
from clcentroid.data.columns.numbers import spelled_numbers
from clcentroid.data.columns.values import MISSING, bare_values, nulled
from clcentroid.data.interop.frames import as_labels, column_names, convert_for, text_column
from clcentroid.data.interop.named import (
    NamedColumns,
    array_columns,
    default_names,
    named_columns,
    record_of,
)
from clcentroid.data.table.headers import clipped, infinite_predictors
from clcentroid.data.table.instances import Instance, Instances, check_names
from clcentroid.data.table.sparse import Part, rebuilt
from clcentroid.data.table.words import bags_of, input_header, with_words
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


def as_table(given: Any, role: str, numeric_class: bool | None = None) -> Instances:
    """A table to train on or to keep. Unless it is ours already, its last column is the class."""
    if isinstance(given, Instances):
        return given
    return Instances.from_frame(_with_names(given, role), numeric_class=numeric_class)


def with_class_of(given: Any, header: Instances, role: str) -> Instances:
    """A table to train on. Unless it is ours already, its class is the one of `header`."""
    if isinstance(given, Instances):
        return _with_first_values(given, header)
    named, target = _with_names(given, role), header.class_attribute
    (place,) = places_of(Instances([target]), named.names)
    name = target.name if place < 0 else named.names[place]
    return Instances.from_frame(meant_for(named, header), name, numeric_class=target.is_numeric)


def meant_for(named: NamedColumns, header: Instances) -> NamedColumns:
    """A table that is made of these keeps what the model needs, such as every digit of a label."""
    return replace(named, targets=partial(_targets, named, header))


def table_for(given: Any, *headers: Instances) -> Instances:
    """Rows for `match` to fit to each of the headers. A bare array has the first's predictors.

    Columns that no header has are not read, so they may hold anything.
    """
    if isinstance(given, Instances):
        return given
    if isinstance(given, Instance):
        return given.table
    if hasattr(type(given), "tocsr"):
        return Instances.from_arrays(given, names=input_names(headers[0]))
    named = _named_for(given, headers[0])
    targets, unread = _targets(named, *headers), np.broadcast_to(np.nan, named.rows)
    pairs = [
        convert_for(targets[place], name, named.column(place))
        if place in targets
        else (Attribute(name), unread)
        for place, name in enumerate(named.names)
    ]
    return Instances([a for a, _ in pairs], [column for _, column in pairs], class_index=None)


def rows_to_predict(given: Any, header: Instances) -> Instances:
    """The rows under a model's attributes, with the class hidden. They may share their memory."""
    if isinstance(given, Instances | Instance) or hasattr(type(given), "tocsr"):
        rows: Instances | NamedColumns = table_for(given, header)
    elif bags_of(header):  # words are counted in a table
        rows = table_for(given, header.select(header.predictors))
    else:
        rows = _named_for(given, header)
    warn_about_infinity(matched := clipped(match(rows, header, header.predictors)))
    return matched


def one_row(given: Any) -> Any:
    """A row, with or without names, as rows for `rows_to_predict`."""
    if isinstance(given, Instance):
        return given
    table = given if isinstance(given, Instances) else named_columns(given)
    if table is None:
        return [given if record_of(given) is not None else list(given)]
    if (rows := len(table) if isinstance(table, Instances) else table.rows) != 1:
        raise ClcentroidError(f"this takes one row, not a table of {rows}")
    return table


def input_names(header: Instances) -> list[str]:
    """What the columns of a bare array stand for."""
    inputs = input_header(header)
    return [inputs.attributes[index].name for index in inputs.predictors]


def _with_first_values(data: Instances, header: Instances) -> Instances:
    """A column that was empty in training is read from a file as strings. This gives it a type."""
    pairs = zip(places_of(header, data.attribute_names()), header.attributes, strict=True)
    unread = {at for at, own in pairs if own.is_empty and data.attributes[at].type == "string"}

    def part(place: int, attribute: Attribute) -> Part:
        if place not in unread:
            return attribute, place
        texts = pa.array(data.columns[place], pa.string())
        if (numbers := spelled_numbers(bare_values(texts))) is not None:
            return Attribute(attribute.name), numbers
        return text_column(attribute.name, nulled(texts, MISSING), data.source)

    parts = starmap(part, enumerate(data.attributes))
    return rebuilt(data, parts, data.class_index) if unread else data


def _targets(named: NamedColumns, *headers: Instances) -> dict[int, Attribute]:
    return {
        place: attribute
        for header in dict.fromkeys([*headers, *map(input_header, headers)])
        for place, attribute in zip(places_of(header, named.names), header.attributes, strict=True)
        if not attribute.is_empty
    }


def _with_names(given: Any, role: str) -> NamedColumns:
    if (named := named_columns(given)) is None:
        raise ClcentroidError(
            f"{role} must be Instances or a table with named columns, not {type(given).__name__}; "
            "see clcentroid.load and Instances.from_arrays"
        )
    return named


def _named_for(given: Any, header: Instances) -> NamedColumns:
    named = named_columns(given)
    if named is not None and any(isinstance(key, str) for key in named.keys):
        return named
    names = input_names(header)
    if named is None:
        is_empty = isinstance(given, list) and not given
        named = array_columns(np.empty((0, len(names))) if is_empty else given)
    elif not _goes_by_position(named, names):
        return named
    return replace(named, keys=column_names(names, len(named.keys)))


def _goes_by_position(named: NamedColumns, names: Sequence[str]) -> bool:
    """Where the table or the model has no real names to match."""
    if not {*names}.isdisjoint(named.names):
        return False
    if named.keys == list(range(len(named.keys))):  # as pandas numbers an array's columns
        return True
    if names != default_names(len(named.keys)):
        return False
    log.warning(
        "the model was trained without names of columns, so these go by position: %s",
        listed(named.names),
    )
    return True
