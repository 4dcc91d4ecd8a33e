"""The option `monotone`: the attributes with which the prediction may only rise, or only fall."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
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
            pairs: Iterable[tuple[Any, Any]] = named_values(value or "")
        elif isinstance(value, Mapping) or hasattr(value, "items"):  # a pandas Series too
            pairs = ((f"[{k}]" if isinstance(k, Integral) else k, v) for k, v in value.items())
        elif isinstance(value, Iterable):
            pairs = ((None, direction) for direction in value)
        else:
            raise ClcentroidError(f"option {self.name} must be {self.allowed}, not {value!r}")
        return _text(pairs)

    def by_names(self, value: str, data: Instances) -> str:
        pairs, columns = named_values(value), data.given_names()
        names = [name for name, _ in pairs if name is not None]
        if pairs and not names:
            names = _listed_columns(len(pairs), data)
        elif len(names) == len(pairs):
            names = [_column_name(name, columns) for name in names]
        if len(names) < len(pairs) or names == [name for name, _ in pairs]:
            return value
        # A column that is not trained on may have the direction 0.
        signs = (sign for _, sign in pairs)
        return _text(pair for pair in zip(names, signs, strict=True) if _SIGNS[pair[1]])


def _listed_columns(count: int, data: Instances) -> list[str]:
    """The length of a list tells whether it skips the class, and the other unused columns."""
    columns, target = data.given_names(), data.class_attribute.name
    others = [name for name in columns if name != target]
    used = [a.name for a in data.attributes if a.name != target and (is_usable(a) or a.is_text)]
    for names in others, columns, used:
        if len(names) == count:
            return names
    raise _needs_names(len(others))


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


def _needs_names(count: int) -> ClcentroidError:
    return ClcentroidError(
        "monotone needs a name for each direction, such as debt=+,income=-, or else a "
        f"direction for each of the {count} attributes"
    )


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
    pairs, directions = named_values(option), dict[int, int]()
    indices = [_index(name, header) for name, _ in pairs if name is not None]
    if len(indices) < len(pairs):
        if indices or len(pairs) != len(header.predictors):
            raise _needs_names(len(header.predictors))
        indices = header.predictors
    for index, (_, sign) in zip(indices, pairs, strict=True):
        attribute = header.attributes[index]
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
    options = declared_options(type(model)).items()
    own = [getattr(model, name) for name, one in options if isinstance(one, MonotoneOption)]
    header, target = model.header, model.header.class_attribute
    directions = _directions(",".join(own), header)
    outcome = f"the predicted {shortened(target.name)}"
    if target.is_nominal:
        outcome = f'the probability of "{shortened(target.values[-1])}"'
    sentences = []
    for direction, wrong in (1, "falls"), (-1, "rises"):
        names = [
            shortened(header.attributes[i].name) for i, d in directions.items() if d == direction
        ]
        if names:
            sentences.append(f"As {' or '.join(names)} rises, {outcome} never {wrong}.")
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


def _index(name: str, header: Instances) -> int:
    known = {header.attributes[index].name.strip(): index for index in header.predictors}
    if name not in known and (number := re.fullmatch(r"\[(\d+)\]", name)):
        known = dict(zip(map(str, range(len(known))), header.predictors, strict=False)) | known
        name = number[1]
    if name in known:
        return known[name]
    if name == header.class_attribute.name or name in bags_of(header):
        role = "free text" if name in bags_of(header) else "the class"
        raise ClcentroidError(f"monotone needs a numeric attribute, but {quoted(name)} is {role}")
    raise ClcentroidError(
        f"monotone names {quoted(name)}, but no attribute of that name is trained on"
        f"{suggestion(name, known)}"
    )
