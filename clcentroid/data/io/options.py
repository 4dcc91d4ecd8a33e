"""What the user says about a file: its layout, its class, its columns' types, what to ignore."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Integral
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
from clcentroid.errors import ClcentroidError, quoted, require

Attributes = str | Sequence[str | int]  # a range such as "1,3-5,age"; or names and positions from 0

_SEPARATORS = [mark for mark in map(chr, range(1, 128)) if mark not in '"\r\n']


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
    text: Attributes = ()
    separator: str | None = None
    decimal: str | None = None
    header_line: int | None = None
    date_order: str | None = None
    encoding: str | None = None
    copied: CopiedColumns | None = None
    codes: dict[str, list[str]] = field(default_factory=dict)  # that a first reading found

    def __post_init__(self) -> None:
        fill_defaults(self)
        require(self.like, Instances | None, "like, such as a model's header,")
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if (mark := self.separator) not in (None, *_SEPARATORS):
            raise ClcentroidError(f"the separator must be one character or tab, not {mark!r}")
        if (order := self.date_order) not in (None, *ORDERS):
            raise ClcentroidError(f"the order of dates must be dmy, mdy or ymd, not {order!r}")
        if self.decimal not in (None, ".", ","):
            raise ClcentroidError(f"the decimal mark must be . or , not {self.decimal!r}")
        if not isinstance(line := self.header_line or 0, int | Integral) or line < 0:
            raise ClcentroidError(f"the header's line must be 0 or more, not {line!r}")
        try:
            "a".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, TypeError, ValueError):
            advice = "give one such as windows-1252 or shift_jis"
            raise ClcentroidError(f"unknown encoding {self.encoding!r}; {advice}") from None

    def model_attributes(self, names: Sequence[str]) -> dict[int, Attribute]:
        """By the position in `names` that stands for each."""
        if self.like is None:
            return {}
        inputs = input_header(with_empty_marked(self.like))
        pairs = zip(places_of(inputs, names), inputs.attributes, strict=True)
        return {place: own for place, own in pairs if place >= 0 and not own.is_empty}

    def roles(self, names: Sequence[str], source: str, usual_class: int | None = None) -> Roles:
        """Unless it is named, the class is `usual_class`, or the last attribute not ignored."""

        def positions(wanted: Attributes) -> set[int]:
            if isinstance(wanted, str):
                return set(attribute_range(wanted, names, source))
            several = wanted if isinstance(wanted, Iterable) else [wanted]
            return {find_as_spelled(names, one, source) for one in several}

        ignored, text = positions(self.ignore), positions(self.text)
        nominal, numeric = positions(self.nominal), positions(self.numeric)
        if both := (nominal & numeric) | (text & (nominal | numeric)):
            kinds = "text and another type" if min(both) in text else "nominal and numeric"
            raise ClcentroidError(f"{quoted(names[min(both)])} cannot be both {kinds}")
        if not (kept := [index for index in range(len(names)) if index not in ignored]):
            raise ClcentroidError(f"every attribute of {source} is ignored")
        target, like = usual_class if usual_class in kept else kept[-1], self.like
        if self.class_attribute is not None:
            target = find_as_spelled(names, self.class_attribute, source)
        elif like is not None and like.class_index is not None:
            target = names.index(own) if (own := like.class_attribute.name) in names else target
        if target in ignored | text:
            cause = f"the class {quoted(names[target])} cannot be"
            role = "ignored" if target in ignored else "text"
            advice = "choose another with -c (in Python, class_attribute)"
            raise ClcentroidError(f"{cause} {role}; {advice}")
        return Roles(target, ignored, nominal, numeric, text)

    def roles_in(self, data: Instances) -> Roles:
        return self.roles(data.attribute_names(), data.source, data.class_index)
