"""Options, declared once. Their flags, help, validation and saved form all follow from that."""

import math
from collections.abc import Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any, Generic, Self, TypeVar, overload

from clcentroid.data.table.costs import cost_matrix
from clcentroid.errors import ClcentroidError
from clcentroid.memory import size_in_bytes

Value = TypeVar("Value")


class Option(Generic[Value]):
    """A class attribute of a classifier. The default's type is the option's type.

    `minimum` and `maximum` are allowed values themselves; `above` and `below` are not. `flag`
    adds a short flag, such as "-C", to the long one that the attribute's name gives.
    """

    def __init__(
        self,
        default: Value,
        help: str,
        *,
        flag: str | None = None,
        choices: Sequence[str] = (),
        minimum: float | None = None,
        maximum: float | None = None,
        above: float | None = None,
        below: float | None = None,
    ) -> None:
        self.name = ""
        self.default, self.help, self.choices = default, help, tuple(choices)
        self._flag = flag
        self._bounds = {"at least": minimum, "above": above, "at most": maximum, "below": below}

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, holder: None, owner: type) -> Self: ...
    @overload
    def __get__(self, holder: object, owner: type) -> Value: ...
    def __get__(self, holder: object, owner: type) -> Self | Value:
        if holder is None:
            return self
        value: Value = vars(holder).get(self.name, self.default)
        return value

    def __set__(self, holder: object, value: Value | None) -> None:
        vars(holder)[self.name] = self.validate(self.default if value is None else value)

    @property
    def flags(self) -> tuple[str, ...]:
        """Long form last. An option that is on by default has the flag that turns it off."""
        long = ("--no-" if self.default is True else "--") + self.name.replace("_", "-")
        return (self._flag, long) if self._flag else (long,)

    @property
    def is_switch(self) -> bool:
        return isinstance(self.default, bool)

    @property
    def allowed(self) -> str:
        """The legal values, in words."""
        if self.choices:
            return "one of " + ", ".join(self.choices)
        kinds = {bool: "True or False", int: "a whole number", float: "a number", str: "text"}
        limits = [f"{word} {bound}" for word, bound in self._bounds.items() if bound is not None]
        return ", ".join([kinds[type(self.default)], *filter(None, [" and ".join(limits)])])

    def validate(self, value: Any) -> Value:
        """`value` as a plain Python value of the option's type."""
        if hasattr(value, "dtype") and getattr(value, "ndim", None) == 0:
            value = value.item()  # NumPy's scalars
        if isinstance(value, str):
            value = next((word for word in self.choices if word.lower() == value.lower()), value)
        if not self._accepts(value):
            raise ClcentroidError(f"option {self.name} must be {self.allowed}, not {value!r}")
        convert: Any = type(self.default)
        converted: Value = convert(value)
        return converted

    def parse(self, text: str) -> Value:
        """The value that a word on the command line stands for."""
        convert: Any = type(self.default)
        try:
            value = convert(text)
        except ValueError:
            value = text
        return self.validate(value)

    def _accepts(self, value: Any) -> bool:
        if isinstance(self.default, bool | str):
            return isinstance(value, type(self.default)) and value in (self.choices or [value])
        kind = Integral if isinstance(self.default, int) else Real
        if isinstance(value, bool) or not isinstance(value, kind):
            return False
        least, above, most, below = self._bounds.values()
        low, high = -math.inf if above is None else above, math.inf if below is None else below
        number: Any = value
        return (
            low < number < high
            and (least is None or number >= least)
            and (most is None or number <= most)
        )


class CostsOption(Option[str]):
    """A cost matrix, from an array, a file or text. It is kept as text, which needs no file."""

    def __init__(self, help: str) -> None:
        super().__init__("", help)

    def validate(self, value: Any) -> str:
        if value is None or (isinstance(value, str) and not value):
            return ""
        rows = [" ".join(map(repr, row)) for row in cost_matrix(value).tolist()]
        return f"[{'; '.join(rows)}]"


class BytesOption(Option[int]):
    """A number of bytes, or a size such as "16k". Its default, 0, means no limit."""

    def __init__(self, help: str) -> None:
        super().__init__(0, f"{help}; 0: no limit", minimum=0)

    @property
    def allowed(self) -> str:
        return "a whole number of bytes, or a size such as 16k"

    def validate(self, value: Any) -> int:
        if isinstance(value, str):
            with suppress(ClcentroidError):
                value = size_in_bytes(value)
        return super().validate(value)


def declared_options(holder: type) -> dict[str, Option[Any]]:
    """A class's options by name, inherited ones first."""
    names = {name: None for parent in reversed(holder.__mro__) for name in vars(parent)}
    members = {name: getattr(holder, name, None) for name in names}
    return {name: member for name, member in members.items() if isinstance(member, Option)}
