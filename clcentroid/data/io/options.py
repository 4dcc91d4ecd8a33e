"""What the user says about a file: its class, its columns' types, and those to ignore."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from clcentroid.data.checks import with_empty_marked
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.spelled_dates import ORDERS
from clcentroid.data.io.verbatim import CopiedColumns
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import places_of
from clcentroid.data.table.names import attribute_range, find_as_spelled
from clcentroid.data.table.words import input_header
from clcentroid.defaults import fill_defaults
from clcentroid.errors import ClcentroidError, quoted

Attributes = str | Sequence[str | int]  # a range such as "1,3-5,age"; or names and positions from 0


class LateCodesError(ClcentroidError):
    """A column that began with numbers or dates holds labels. Another reading can take it so."""

    def __init__(self, cause: str, codes: dict[str, list[str]] | None = None) -> None:
        super().__init__(cause)
        self.codes = codes or {}


class Roles(NamedTuple):
    """Positions in the file."""

    class_index: int
    ignored: set[int]
    nominal: set[int]
    numeric: set[int]
    text: set[int]


@dataclass(frozen=True)
class LoadOptions:
    """The arguments of `load`, and then two that are not the user's."""

    class_attribute: str | int | None = None
    like: Instances | None = None
    ignore: Attributes = ()
    nominal: Attributes = ()
    numeric: Attributes = ()
    separator: str | None = None
    decimal: str | None = None
    header_line: int | None = None
    text: Attributes = ()
    date_order: str | None = None
    encoding: str | None = None
    copied: CopiedColumns | None = None
    codes: dict[str, list[str]] = field(default_factory=dict)  # that a first reading found

    def __post_init__(self) -> None:
        fill_defaults(self)
        if self.date_order not in (None, *ORDERS):
            raise ClcentroidError(
                f"the order of dates must be dmy, mdy or ymd, not {self.date_order!r}"
            )
        if self.decimal not in (None, ".", ","):
            raise ClcentroidError(f"the decimal mark must be . or , not {self.decimal!r}")
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if (mark := self.separator) is not None and not (
            len(mark) == 1 and mark.isascii() and mark not in '"\r\n\0'
        ):
            raise ClcentroidError(f"the separator must be one character or tab, not {mark!r}")
        if self.header_line is not None and self.header_line < 0:
            raise ClcentroidError(f"the header's line must be 0 or more, not {self.header_line}")
        try:
            "a".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, TypeError, ValueError):
            raise ClcentroidError(
                f"unknown encoding {self.encoding!r}; give one such as windows-1252 or shift_jis"
            ) from None

    def model_attributes(self, names: Sequence[str]) -> dict[int, Attribute]:
        """By the position in `names` that stands for each."""
        if self.like is None:
            return {}
        inputs = input_header(with_empty_marked(self.like))
        pairs = zip(places_of(inputs, names), inputs.attributes, strict=True)
        return {place: own for place, own in pairs if place >= 0 and not own.is_empty}

    def roles(self, names: Sequence[str], source: str, usual_class: int | None = None) -> Roles:
        """Unless it is named, the class is `usual_class`, or the last attribute not ignored."""
        ignored, nominal, numeric, text = (
            _positions(wanted, names, source)
            for wanted in (self.ignore, self.nominal, self.numeric, self.text)
        )
        if both := nominal & numeric:
            raise ClcentroidError(f"{quoted(names[min(both)])} cannot be both nominal and numeric")
        if both := text & (nominal | numeric):
            raise ClcentroidError(
                f"{quoted(names[min(both)])} cannot be both text and another type"
            )
        kept = [index for index in range(len(names)) if index not in ignored]
        if not kept:
            raise ClcentroidError(f"every attribute of {source} is ignored")
        if self.class_attribute is not None:
            class_index = find_as_spelled(names, self.class_attribute, source)
        elif (target := self._model_class()) in names:
            class_index = names.index(str(target))
        else:
            class_index = usual_class if usual_class in kept else kept[-1]
        if class_index in ignored:
            raise ClcentroidError(f"the class {quoted(names[class_index])} cannot be ignored")
        if class_index in text:
            raise ClcentroidError(
                f"the class {quoted(names[class_index])} cannot be text; "
                "choose another with -c (in Python, class_attribute)"
            )
        return Roles(class_index, ignored, nominal, numeric, text)

    def roles_in(self, data: Instances) -> Roles:
        return self.roles(data.attribute_names(), data.source, data.class_index)

    def _model_class(self) -> str | None:
        if self.like is None or self.like.class_index is None:
            return None
        return self.like.class_attribute.name


def _positions(wanted: Attributes, names: Sequence[str], source: str) -> set[int]:
    if isinstance(wanted, str):
        return set(attribute_range(wanted, names, source))
    return {find_as_spelled(names, one, source) for one in wanted}
