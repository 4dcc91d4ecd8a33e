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
from clcentroid.data.table.bounds import clipped
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import Part, attributes_where, is_sparse, rebuilt
from clcentroid.errors import ClcentroidError, is_silenced, listed, log, quoted, suggestion


def match(data: Instances, header: Instances, wanted: Collection[int]) -> Instances:
    """`data` under the attributes of `header`. Those not `wanted` are left missing."""
    wanted = [index for index in wanted if not header.attributes[index].is_empty]
    if data.attributes != header.attributes and (bags := bags_of(header)):
        data = _with_words(data, header, bags)
    is_same, is_wanted = data.attributes == header.attributes, set(wanted)
    places = range(header.num_attributes) if is_same else _needed_places(data, header, wanted)
    doubts: dict[str, Doubts] = defaultdict(Doubts)

    def part(index: int, target: Attribute) -> Part:
        if index not in is_wanted:
            return target, missing_column(target, len(data))
        if target.spelling == "%":
            _warn_about_fractions(data, places[index])
        if is_same or is_stored_alike(data.attributes[places[index]], target):
            return target, places[index]
        column = _matched_column(data, places[index], target, own := doubts[target.name])
        if target.other is not None:  # such labels were usual in training too
            own.unknown.clear()
        return target, column

    matched = rebuilt(data, starmap(part, enumerate(header.attributes)), header.class_index)
    if not is_silenced("labels"):
        _warn_about_labels(data.source, doubts)
    return matched


def warn_about_infinity(data: Instances) -> None:
    """Only a model that was trained on it has a bound for it, and knows what it means."""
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


def _with_words(data: Instances, header: Instances, bags: dict[str, list[Attribute]]) -> Instances:
    """A table without the text may have the counts already, as a model's prototypes do."""
    inputs = input_header(header)
    places = places_of(inputs, data.attribute_names())
    found = {places[inputs.index_of(name)]: words for name, words in bags.items()}
    found.pop(-1, None)
    return with_words(data, found) if found else data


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


def _matched_column(data: Instances, place: int, target: Attribute, doubts: Doubts) -> Column:
    given = data.attributes[place]
    try:
        if target.is_nominal and given.name in data.remainders and given.is_numeric:
            exact = as_labels(given, data.columns[place], data.remainders[given.name])
            return converted(*exact, target, doubts)
        return converted(given, data.columns[place], target, doubts)
    except ClcentroidError as error:
        raise ClcentroidError(
            f"{data.source}: attribute {quoted(target.name)} is {target.type} in the model "
            f"and {given.type} here ({error})"
        ) from None


def _warn_about_fractions(data: Instances, place: int) -> None:
    """A spreadsheet shows 12%, but gives other programs 0.12."""
    given, column = data.attributes[place], data.columns[place]
    if (
        given.type == "numeric"
        and not given.spelling
        and 0 < np.fmax.reduce(abs(column), initial=0) <= 1
    ):
        log.warning(
            "%s: %s was in %% in training, where 12%% is 12, but has no value above 1 here; "
            "if these are fractions, multiply them by 100",
            *(data.source, quoted(given.name)),
            extra={"topic": f"fractions in {given.name}"},
        )


def _warn_about_labels(source: str, doubts: dict[str, Doubts]) -> None:
    unknown = [f"{listed(d.unknown, 4)} of {quoted(n)}" for n, d in doubts.items() if d.unknown]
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
            log.warning(
                "%s: %s: %s",
                *(source, notice, "; ".join(cases[:4]) + "; and more" * (len(cases) > 4)),
                extra={"topic": f"{notice} in {source}"},
            )


def match_frame(named: NamedColumns, header: Instances) -> Instances | None:
    """What `match` makes of the frame's table, with the class hidden. It may share its memory.

    Plain numbers, and categories that are the attribute's labels, need no conversion.
    None unless it is pandas', and has each attribute under exactly its name.
    """
    if (frame := named.frame) is None:
        return None
    position_of = {name: position for position, name in enumerate(named.names)}
    used = [i for i in header.predictors if not header.attributes[i].is_empty]
    positions = {i: position_of.get(header.attributes[i].name, -1) for i in used}
    if not positions or -1 in positions.values() or len(position_of) < len(named.names):
        return None

    kinds, has_text_names = frame.dtypes.tolist(), named.has_text_names
    columns: dict[int, Column] = {}
    numbers, others, may_be_infinite = {}, {}, False
    for index, position in positions.items():
        attribute, kind = header.attributes[index], kinds[position]
        is_plain = attribute.type == "numeric" and not attribute.spelling
        if is_plain and isinstance(kind, np.dtype) and kind.kind in "fiu":
            numbers[index] = position
            continue
        series = frame[attribute.name] if has_text_names else named.column(position)  # faster
        if attribute.is_nominal and _labels(kind) == attribute.values:
            columns[index] = series.array.codes.astype(np.int32)
        else:
            others[index] = convert_for(attribute, attribute.name, series)
            may_be_infinite |= attribute.is_numeric
    if numbers:
        block = _part(frame, list(numbers.values())).to_numpy(np.float64)
        columns.update(zip(numbers, block.T, strict=True))
        may_be_infinite |= bool(np.isinf(block).any())
    if others:
        table = Instances(*zip(*others.values(), strict=True), class_index=None)
        matched = match(table, header.select(list(others)), range(len(others)))
        columns.update(zip(others, matched.columns, strict=True))
    filled = [
        columns[index] if index in columns else missing_column(attribute, len(frame))
        for index, attribute in enumerate(header.attributes)
    ]
    table = header._with_rows(filled, np.ones(len(frame)))
    table.source = "the data"
    if may_be_infinite:
        warn_about_infinity(clipped(table))
    return table


def _labels(kind: Any) -> tuple[Any, ...] | None:
    return tuple(kind.categories.tolist()) if hasattr(kind, "categories") else None


def _part(frame: Any, positions: list[Any]) -> Any:
    return frame if positions == list(range(frame.shape[1])) else frame.take(positions, axis=1)
