"""The option `monotone`: the attributes with which the prediction may only rise, or only fall."""

import csv
import io
import re
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

from clcentroid.core.capabilities import is_usable
from clcentroid.core.classifier import Classifier
from clcentroid.core.options import ColumnsOption, declared_options
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.conversion import truth_values
from clcentroid.data.costs import named_values
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.words import bags_of
from clcentroid.display import shortened
from clcentroid.errors import ClcentroidError, is_first_notice, log, quoted, suggestion
from clcentroid.scoring.thresholds import seems_to_seek_first

_SIGNS = {"+": 1, "+1": 1, "1": 1, "-": -1, "-1": -1, "0": 0}


class MonotoneOption(ColumnsOption):
    """From text, a mapping, or a direction for every attribute. It is kept as text.

    A mapping's whole-number key, written [3], is a name if there is one, and else counts from 0.
    Training replaces positions by names.
    """

    def __init__(self, help: str) -> None:
        super().__init__("", help)

    @property
    def allowed(self) -> str:
        return "a dict of names and directions (1 or -1), a list of directions, or text"

    def validate(self, value: Any) -> str:
        if value is None or isinstance(value, str):
            return _text(named_values(value or ""))
        if hasattr(value, "items"):  # a mapping, or a pandas Series
            return _text((f"[{k}]" if isinstance(k, Integral) else k, v) for k, v in value.items())
        if isinstance(value, Iterable):
            return _text((None, direction) for direction in value)
        raise ClcentroidError(f"option {self.name} must be {self.allowed}, not {value!r}")

    def by_names(self, value: str, data: Instances) -> str:
        columns, target = data.given_names(), data.class_attribute.name
        others = [name for name in columns if name != target]
        used = [a.name for a in data.attributes if a.name != target and (is_usable(a) or a.is_text)]
        # The length of a list tells whether it skips the class, and the other unused columns.
        pairs = _named(value, columns, [others, columns, used])
        # A column that is not trained on may have the direction 0.
        return value if pairs == named_values(value) else _text(p for p in pairs if _SIGNS[p[1]])


def _named(option: str, columns: list[str], listings: list[list[str]]) -> list[tuple[str, str]]:
    """Names and directions. Positions count the `columns`, and a list stands for a listing."""
    pairs = named_values(option)
    named = [(_column_name(name, columns), sign) for name, sign in pairs if name is not None]
    if len(named) == len(pairs):
        return named
    for names in listings:
        if len(names) == len(pairs) and not named:
            return [(name, sign) for name, (_, sign) in zip(names, pairs, strict=True)]
    raise ClcentroidError(
        "monotone needs a name for each direction, such as debt=+,income=-, or else a "
        f"direction for each of the {len(listings[0])} attributes"
    )


def _column_name(name: str, columns: list[str]) -> str:
    if name in columns or not (number := re.fullmatch(r"\[(\d+)\]", name)):
        return name
    if number[1] in columns:
        return number[1]
    if int(number[1]) >= len(columns):
        raise ClcentroidError(
            f"monotone has the position {number[1]}, but the last column is {len(columns) - 1}"
        )
    return columns[int(number[1])]


def directions_of(option: str, header: Instances) -> dict[int, int]:
    """1 or -1, by the attribute's position; for labels, in the order of their indices.

    A notice says if they seem meant the other way.
    """
    directions, target = _directions(option, header), header.class_attribute
    if directions and seems_to_seek_first(target) and is_first_notice(target):
        log.warning(
            "monotone is about the probability of %s, the second of the two classes; "
            "if you mean %s, reverse each direction",
            *map(quoted, reversed(target.values)),
        )
    return {i: sign * _order(header.attributes[i]) for i, sign in directions.items()}


def _directions(option: str, header: Instances) -> dict[int, int]:
    """A position that is left is that of an earlier release's model, which counted predictors."""
    names = [header.attributes[index].name.strip() for index in header.predictors]
    known, directions = dict(zip(names, header.predictors, strict=True)), dict[int, int]()
    for name, sign in _named(option, names, [names]):
        if name not in known and name in (header.class_attribute.name, *bags_of(header)):
            role = f"{quoted(name)} is {'free text' if name in bags_of(header) else 'the class'}"
            raise ClcentroidError(f"monotone needs a numeric attribute, but {role}")
        if name not in known:
            raise ClcentroidError(
                f"monotone names {quoted(name)}, but no attribute of that name is trained on"
                f"{suggestion(name, known)}"
            )
        attribute = header.attributes[index := known[name]]
        if directions.setdefault(index, _SIGNS[sign]) != _SIGNS[sign]:
            raise ClcentroidError(f"monotone gives {quoted(attribute.name)} two directions")
        if _SIGNS[sign] and not _order(attribute):
            raise ClcentroidError(
                f"monotone cannot order the labels of {quoted(attribute.name)}, which is nominal; "
                "make it an ordered category or, if they are numbers, give --numeric "
                "(in Python, numeric=)"
            )
    if any(directions.values()) and (target := header.class_attribute).num_values > 2:
        raise ClcentroidError(
            f"monotone needs a numeric class or two classes, but {quoted(target.name)} has "
            f"{target.num_values}"
        )
    return {index: direction for index, direction in directions.items() if direction}


def _order(attribute: Attribute) -> int:
    """1 if its values rise as they are stored, -1 if they fall, and 0 if they have no order."""
    if attribute.is_numeric or attribute.is_ordered:
        return 1
    truths = truth_values(attribute.values)
    return 0 if truths is None else -1 if truths == [1, 0] else 1


def promises(model: Classifier) -> list[str]:
    """A sentence for each direction that a trained model is bound to."""
    if not isinstance(option := declared_options(type(model)).get("monotone"), MonotoneOption):
        return []
    header, target = model.header, model.header.class_attribute
    directions = _directions(getattr(model, option.name), header)
    outcome = f"the predicted {shortened(target.name)}"
    if target.is_nominal:
        outcome = f'the probability of "{shortened(target.values[-1])}"'
    sentences = []
    for direction, wrong in (1, "falls"), (-1, "rises"):
        if own := [header.attributes[i].name for i in directions if directions[i] == direction]:
            names = " or ".join(map(shortened, own))
            sentences.append(f"As {names} rises, {outcome} never {wrong}.")
    return sentences


def _text(pairs: Iterable[tuple[Any, Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(_item(name, direction) for name, direction in pairs)
    return text.getvalue().removesuffix("\r\n")


def _item(name: Any, direction: Any) -> str:
    sign = f"{direction:g}" if isinstance(direction, Real) else str(direction)
    if sign not in _SIGNS or isinstance(direction, bool):
        whose = "a direction" if name is None else f"the direction of {quoted(str(name))}"
        raise ClcentroidError(
            f"monotone: {whose} must be + or - (or 1, -1 or 0), as in debt=+, not {direction!r}"
        )
    sign = "0+-"[_SIGNS[sign]]
    return sign if name is None else f"{str(name).strip()}={sign}"
