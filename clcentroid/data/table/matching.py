"""Whatever a user gives as rows: as a table to train on, or fitted to a model's attributes.

Rows for a model first become a table (`table_for`), and `match` then puts that under the model's
header. Columns with names are matched by name. Only those without go by position.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import starmap
from typing import Any

import numpy as np
import pyarrow as pa

from clcentroid.data.columns.attribute import Attribute, Column, Pair, missing_column
from clcentroid.data.columns.conversion import Doubts, converted, is_stored_alike, name_positions
from clcentroid.data.columns.numbers import spelled_numbers
from clcentroid.data.columns.values import MISSING, bare_values, nulled
from clcentroid.data.interop.frames import as_labels, convert_for, text_column
from clcentroid.data.interop.named import NamedColumns, array_columns, default_names, named_columns
from clcentroid.data.table.headers import clipped, infinite_predictors
from clcentroid.data.table.instances import Instance, Instances
from clcentroid.data.table.sparse import Part, rebuilt, replaced
from clcentroid.data.table.words import bags_of, input_header, with_words
from clcentroid.errors import ClcentroidError, is_silenced, listed, log, quoted, suggestion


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


def _with_names(given: Any, role: str) -> NamedColumns:
    if (named := named_columns(given)) is None:
        raise ClcentroidError(
            f"{role} must be Instances or a table with named columns, not {type(given).__name__}; "
            "see clcentroid.load and Instances.from_arrays"
        )
    return named


def _with_first_values(data: Instances, header: Instances) -> Instances:
    """A column that was empty in training is read from a file as strings. This gives it a type."""
    places, typed = places_of(header, data.attribute_names()), {}
    for place, own in zip(places, header.attributes, strict=True):
        if own.is_empty and place >= 0 and data.attributes[place].type == "string":
            name, texts = data.attributes[place].name, pa.array(data.columns[place], pa.string())
            if (numbers := spelled_numbers(bare_values(texts))) is not None:
                typed[place] = Attribute(name), numbers
            else:
                typed[place] = text_column(name, nulled(texts, MISSING), data.source)
    return replaced(data, typed)


def meant_for(named: NamedColumns, *headers: Instances, with_class: bool = True) -> NamedColumns:
    """A table that is made of these keeps what the models need, such as every digit of a label."""
    targets: dict[int, Attribute] = {}
    for header in dict.fromkeys([*headers, *map(input_header, headers)]):
        wanted = range(header.num_attributes) if with_class else header.predictors
        needed = _needed(header, wanted)
        places = _places(header, named.names, needed)
        targets |= {places[i]: header.attributes[i] for i in needed if places[i] >= 0}
    return replace(named, targets=targets)


def table_for(given: Any, *headers: Instances, with_class: bool = True) -> Instances:
    """Rows for `match` to fit to each of the headers. A bare array has the first's predictors.

    Columns that no header has are not read, so they may hold anything.
    """
    if isinstance(given, Instances | Instance):
        return given.table if isinstance(given, Instance) else given
    if hasattr(type(given), "tocsr"):
        return Instances.from_arrays(given, names=input_names(headers[0]))
    named = meant_for(_named_for(given, headers[0]), *headers, with_class=with_class)
    plain = (p for p, own in named.targets.items() if own.type == "numeric" and not own.spelling)
    numbers, unread = named.numbers(plain), np.broadcast_to(np.nan, named.rows)

    def read(place: int, name: str) -> Pair:
        if (target := named.targets.get(place)) is None:
            return Attribute(name), unread
        if place not in numbers:
            return convert_for(target, name, named.column(place))
        return target if target.name == name else Attribute(name), numbers[place]

    pairs = list(starmap(read, enumerate(named.names)))
    return Instances([a for a, _ in pairs], [column for _, column in pairs], class_index=None)


def _named_for(given: Any, header: Instances) -> NamedColumns:
    """Columns go by position where the table or the model has no real names to match."""
    named = named_columns(given)
    if named is not None and any(isinstance(key, str) for key in named.keys):
        return named
    names = input_names(header)
    if named is None:
        is_empty = isinstance(given, list) and not given
        return array_columns(np.empty((0, len(names))) if is_empty else given).renamed(names)
    is_numbered = named.keys == list(range(len(named.keys)))  # as pandas numbers an array's columns
    if {*names} & {*named.names} or not (is_numbered or names == default_names(len(named.keys))):
        return named
    if not is_numbered:
        notice = "the model was trained without names of columns, so these go by position: %s"
        log.warning(notice, listed(named.names))
    return named.renamed(names)


def input_names(header: Instances) -> list[str]:
    """What the columns of a bare array stand for."""
    inputs = input_header(header)
    return [inputs.attributes[index].name for index in inputs.predictors]


def one_row(given: Any) -> Any:
    """A row, with or without names, as rows for `rows_to_predict`."""
    if isinstance(given, Instance):
        return given
    table = given if isinstance(given, Instances) else named_columns(given)
    if table is None:
        return named_columns([given]) or [list(given)]
    if (rows := len(table) if isinstance(table, Instances) else table.rows) != 1:
        raise ClcentroidError(f"this takes one row, not a table of {rows}")
    return table


def rows_to_predict(given: Any, header: Instances) -> Instances:
    """The rows under a model's attributes, with the class hidden. They may share their memory."""
    matched = clipped(match(table_for(given, header, with_class=False), header, header.predictors))
    # Only a model that was trained on infinity has a bound for it, and knows what it means.
    if infinite := [matched.attributes[index].name for index in infinite_predictors(matched)]:
        log.warning(
            f"{matched.source}: there are infinite values of {listed(infinite, 4)}, "
            "so those rows' predictions may mean little",
            extra={"topic": f"infinite values in {matched.source}"},
        )
    return matched


def match(data: Instances, header: Instances, wanted: Collection[int]) -> Instances:
    """`data` under the attributes of `header`. Those not `wanted` are left missing."""
    data, needed = _with_words(data, header), _needed(header, wanted)
    places = _places(header, data.attribute_names(), needed)
    if lacking := [header.attributes[index] for index in sorted(needed) if places[index] < 0]:
        absent = list(dict.fromkeys(attribute.text or attribute.name for attribute in lacking))
        hint = suggestion(absent[0], set(data.attribute_names()) - set(header.attribute_names()))
        raise ClcentroidError(
            f"{data.source} lacks the attribute {listed(absent)}, which the model needs{hint}"
        )
    doubts: dict[str, Doubts] = defaultdict(Doubts)

    def part(index: int, target: Attribute) -> Part:
        if index in needed:
            return target, _matched_column(data, places[index], target, doubts)
        return target, missing_column(target, len(data))

    matched = rebuilt(data, starmap(part, enumerate(header.attributes)), header.class_index)
    if not is_silenced("labels"):
        _warn_about_labels(data.source, header, doubts)
    return matched


def places_of(header: Instances, names: Sequence[str]) -> list[int]:
    """For each of a model's attributes, the position in `names` that stands for it, or -1."""
    ours, count = header.attribute_names(), len(header.predictors)
    # An array's columns are x1, x2, ... here, but 0, 1, ... once pandas has held it.
    if {*ours[:1], *names[:1]} == {"x1", "0"}:
        numberings = [list(map(str, range(count))), default_names(count)]
        if sorted([ours[:count], [*names[:count]]]) == numberings:
            names = [*ours[:count], *names[count:]]
    places = name_positions(ours, names)
    claims = Counter(places)
    return [
        place if place >= 0 and (claims[place] == 1 or names[place] == name) else -1
        for name, place in zip(ours, places, strict=True)
    ]


def _needed(header: Instances, wanted: Collection[int]) -> set[int]:
    return {index for index in wanted if not header.attributes[index].is_empty}


def _places(header: Instances, names: Sequence[str], needed: set[int]) -> list[int]:
    """As `places_of`, without its slow search for other spellings unless one is `needed`."""
    exact = {name: place for place, name in enumerate(names)}
    places = [exact.get(attribute.name, -1) for attribute in header.attributes]
    return places if all(places[index] >= 0 for index in needed) else places_of(header, names)


def _with_words(data: Instances, header: Instances) -> Instances:
    """A table without the text may have the counts already, as a model's prototypes do."""
    if not (bags := bags_of(header)) or data.attributes == header.attributes:
        return data
    inputs = input_header(header)
    places = places_of(inputs, data.attribute_names())
    found = {places[inputs.index_of(name)]: words for name, words in bags.items()}
    found.pop(-1, None)
    return with_words(data, found) if found else data


def _matched_column(
    data: Instances, place: int, target: Attribute, doubts: dict[str, Doubts]
) -> Column | int:
    """Or its `place`, if the table has it as it is needed. That keeps a sparse one sparse."""
    given = data.attributes[place]
    is_unsure = target.spelling == "%" and given.type == "numeric" and not given.spelling
    # A spreadsheet shows 12%, but gives other programs 0.12.
    if is_unsure and 0 < np.fmax.reduce(abs(data.columns[place]), initial=0) <= 1:
        log.warning(
            f"{data.source}: {quoted(given.name)} was in % in training, where 12% is 12, but has "
            "no value above 1 here; if these are fractions, multiply them by 100",
            extra={"topic": f"fractions in {given.name}"},
        )
    if is_stored_alike(given, target):
        return place
    pair = given, data.columns[place]
    if target.is_nominal and given.is_numeric and given.name in data.remainders:
        pair = as_labels(*pair, data.remainders[given.name])
    try:
        return converted(*pair, target, doubts[target.name])
    except ClcentroidError as error:
        raise ClcentroidError(
            f"{data.source}: attribute {quoted(target.name)} is {target.type} in the model "
            f"and {given.type} here ({error})"
        ) from None


def _warn_about_labels(source: str, header: Instances, doubts: dict[str, Doubts]) -> None:
    unknown, guessed = [], []
    for name, own in doubts.items():
        if own.unknown and header.attribute_by_name(name).other is None:  # else usual in training
            unknown.append(f"{listed(own.unknown, 4)} of {quoted(name)}")
        for label, known in own.guessed.items():
            guessed.append(f"{quoted(label)} for {quoted(known)} of {quoted(name)}")
    for notice, cases in (
        ("labels that the model does not know count as missing", unknown),
        ("labels that differ only in case or a full stop are taken for the model's", guessed),
    ):
        if cases:
            shown = "; ".join(cases[:4]) + "; and more" * (len(cases) > 4)
            log.warning(f"{source}: {notice}: {shown}", extra={"topic": f"{notice} in {source}"})
