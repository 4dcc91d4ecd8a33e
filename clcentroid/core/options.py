"""Options, declared once. Their flags, help, validation and saved form all follow from that."""

import inspect
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from numbers import Integral, Real
from operator import ge, gt, le, lt
from typing import Any, Generic, Self, TypeVar, overload

import numpy as np

from clcentroid.core import catalogue
from clcentroid.data.columns.values import to_number
from clcentroid.data.costs import cost_matrix, named_values
from clcentroid.data.table.groups import KeyAttribute, key_attribute
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.names import position_or_name
from clcentroid.defaults import fill_defaults
from clcentroid.errors import ClcentroidError, quoted, require, suggestion
from clcentroid.memory import size_in_bytes

Value = TypeVar("Value")
Model = TypeVar("Model", bound="Configurable")

GROUP_HELP = "validate on whole groups of rows, such as patients; this attribute is no predictor"
TIME_HELP = "validate on later rows than those trained on, by this attribute"

_BOUNDS = {"at least": ge, "above": gt, "at most": le, "below": lt}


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
        self._type: Any = type(default)
        bounds = zip(_BOUNDS, (minimum, above, maximum, below), strict=True)
        self._bounds = {word: bound for word, bound in bounds if bound is not None}

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, holder: None, owner: type) -> Self: ...
    @overload
    def __get__(self, holder: object, owner: type) -> Value: ...
    def __get__(self, holder: object, owner: type) -> Self | Value:
        return self if holder is None else vars(holder).get(self.name, self.default)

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
        limits = " and ".join(f"{word} {bound}" for word, bound in self._bounds.items())
        return kinds[self._type] + (f", {limits}" if limits else "")

    def validate(self, value: Any) -> Value:
        """`value` as a plain Python value of the option's type."""
        if hasattr(value, "dtype") and getattr(value, "ndim", None) == 0:
            value = value.item()  # NumPy's scalars
        if isinstance(value, str):
            value = next((word for word in self.choices if word.lower() == value.lower()), value)
        with suppress(TypeError, ValueError, OverflowError):
            if (converted := self._converted(value)) is not None:
                return converted
        raise ClcentroidError(f"option {self.name} must be {self.allowed}, not {value!r}")

    def parse(self, text: str) -> Value:
        """The value that a word on the command line stands for."""
        with suppress(ValueError):
            text = self._type(text)
        return self.validate(text)

    def _converted(self, value: Any) -> Value | None:
        """None if it is not allowed."""
        if isinstance(self.default, bool | str):
            is_allowed = isinstance(value, self._type) and value in (self.choices or [value])
        else:
            kind: Any = Integral if isinstance(self.default, int) else Real
            is_number = isinstance(value, kind) and not isinstance(value, bool)
            is_within = all(_BOUNDS[word](value, bound) for word, bound in self._bounds.items())
            is_allowed = is_number and is_within and abs(value) < math.inf
        return self._type(value) if is_allowed else None


class _TextOption(Option[str]):
    """It is kept as text, whatever form it is given in. Empty text, the default, is none."""

    def __init__(self, help: str) -> None:
        super().__init__("", help)


class CostsOption(_TextOption):
    """A cost matrix, from an array, a file or text. As it is kept, it needs no file."""

    def validate(self, value: Any) -> str:
        if value is None or (isinstance(value, str) and not value):
            return ""
        rows = [" ".join(map(repr, row)) for row in cost_matrix(value).tolist()]
        return f"[{'; '.join(rows)}]"


class ClassWeightOption(_TextOption):
    allowed = '"balanced", or labels with weights above 0, in a dict or as in yes=5,no=1'

    def _converted(self, value: Any) -> str | None:
        if isinstance(value, str) and value.lower() in ("", "balanced"):
            return value.lower()
        if not (isinstance(value, str) or hasattr(value, "items")):
            return None
        items = []
        for label, weight in named_values(value) if isinstance(value, str) else value.items():
            if label is None or not 0 < (to_number(str(weight)) or 0) < math.inf:
                return None
            item = f"{label}={weight}"
            items.append('"{}"'.format(item.replace('"', '""')) if {*item} & {*',"\r\n'} else item)
        return ",".join(items)


class BytesOption(Option[int]):
    allowed = "a whole number of bytes, or a size such as 16k"

    def __init__(self, help: str) -> None:
        super().__init__(0, f"{help}; 0: no limit", minimum=0)

    def _converted(self, value: Any) -> int | None:
        with suppress(ClcentroidError):
            value = size_in_bytes(value) if isinstance(value, str) else value
        return super()._converted(value)


class LevelsOption(Option[str]):
    """The numbers are kept as text, rising."""

    allowed = "a number above 0 and below 1, or a list of such"

    def _converted(self, value: Any) -> str | None:
        given = value.split(",") if isinstance(value, str) else np.ravel(value)
        levels = sorted({float(str(one)) for one in given})
        return ",".join(map(str, levels)) if levels and all(0 < n < 1 for n in levels) else None


class KeyOption(_TextOption):
    """Must be named `group` or `time`. `_fit` then gets a table with `row_keys`."""

    allowed = "an attribute's name"


class ColumnsOption(Option[str]):
    """May give columns by their positions, which only the user's own table can tell."""

    def by_names(self, value: str, data: Instances) -> str:
        raise NotImplementedError


class AttributeOption(_TextOption, ColumnsOption):
    """An attribute other than the class, by its name or its position from 1."""

    def by_names(self, value: str, data: Instances) -> str:
        if not value:
            return value
        columns, wanted = data.given_names(), position_or_name(value)  # ignored ones count too
        if isinstance(wanted, int) and value not in columns and wanted < len(columns):
            value = columns[wanted]
        if (name := data.attribute_by_name(value).name) == data.class_attribute.name:
            raise ClcentroidError(f"the class {quoted(name)} cannot be the {self.name} too")
        return name


def declared_options(holder: type) -> dict[str, Option[Any]]:
    """A class's options by name, inherited ones first."""
    members: dict[str, object] = {}
    for parent in reversed(holder.__mro__):
        members |= vars(parent)
    return {name: member for name, member in members.items() if isinstance(member, Option)}


@dataclass(frozen=True)
class RunSettings:
    """How to run, as opposed to what to learn. They change no result and are never saved."""

    device: str | int | None = None
    progress: bool = False
    jobs: int | None = None  # the most cores, with a process on each where tasks are independent
    scheduler: str | None = None  # the address of a Dask cluster, to use in their place

    def __post_init__(self) -> None:
        fill_defaults(self)
        if not (self.jobs is None or (isinstance(self.jobs, Integral) and self.jobs)):
            raise ClcentroidError(
                f"jobs must be 1 or more, or -1 for all cores, -2 for all but 1, not {self.jobs!r}"
            )
        if self.scheduler is not None:
            require(self.scheduler, str, "the scheduler's address")
            if self.jobs not in (None, 1):
                raise ClcentroidError("jobs cannot be used with a scheduler, whose workers count")

    @property
    def is_parallel(self) -> bool:
        return self.jobs not in (None, 1) or self.scheduler is not None


class Configurable:
    """Takes as keywords the options that its class declares, and the fields of `RunSettings`."""

    def __init__(self, **options: Any) -> None:
        self.run = RunSettings(*(options.pop(field.name, None) for field in fields(RunSettings)))
        self._registered_as: str | None = None
        for name, value in options.items():
            self._set_option(name, value)

    @property
    def name(self) -> str:
        """The name in the registry, or else the class's."""
        return self._registered_as or catalogue.name_of(type(self)) or type(self).__name__

    @property
    def options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in declared_options(type(self))}

    @classmethod
    def summary(cls) -> str:
        """The first line of the class's own docstring."""
        return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]

    def make_copy(self, **changes: Any) -> Self:
        """An untrained copy with the same options and run-time settings, but for `changes`."""
        twin = type(self)(**vars(self.run) | self.options | changes)
        twin._registered_as = self._registered_as
        return twin

    def __repr__(self) -> str:
        declared = declared_options(type(self))
        changed = [f"{k}={v!r}" for k, v in self.options.items() if v != declared[k].default]
        return f"{type(self).__name__}({', '.join(changed)})"

    def _set_option(self, name: str, value: Any) -> None:
        if not isinstance(getattr(type(self), name, None), Option):
            declared = declared_options(type(self))
            hint = suggestion(name, declared) or f"; it has {', '.join(declared)}"
            if name == "text":
                hint = "; give text= to clcentroid.load or Instances.from_frame"
            raise ClcentroidError(f"{self.name} has no option {name!r}{hint}")
        setattr(self, name, value)

    def _check_options(self) -> None:
        """Override to refuse combinations of options that are each legal alone."""


def bases(model: Model) -> dict[str, Model]:
    """The options that are classifiers themselves."""
    values = model.options
    return {name: values[name] for name in values if isinstance(values[name], Configurable)}


def specification(model: Configurable) -> dict[str, Any]:
    """The name and all options, so that a later change of defaults alters no saved model."""
    options = model.options | {name: specification(base) for name, base in bases(model).items()}
    return {"name": model.name, "package": catalogue.provider(model.name), "options": options}


def with_named_columns(model: Model, data: Instances) -> Model:
    """The classifier itself or, if its or its bases' options have positions, a copy with names."""
    named: dict[str, Any] = {k: with_named_columns(base, data) for k, base in bases(model).items()}
    for name, option in declared_options(type(model)).items():
        if isinstance(option, ColumnsOption):
            named[name] = option.by_names(getattr(model, name), data)
    is_changed = any(value != getattr(model, name) for name, value in named.items())
    return model.make_copy(**named) if is_changed else model


def key_options(classifier: type) -> list[str]:
    options = declared_options(classifier)
    return [name for name, option in options.items() if isinstance(option, KeyOption)]


def key_of(model: Configurable) -> KeyAttribute | None:
    """What the classifier, or else one of its bases, is to validate by."""
    own = {name: getattr(model, name) for name in key_options(type(model))}
    keys = [key_attribute(own.get("group"), own.get("time")), *map(key_of, bases(model).values())]
    if len(asked := set(filter(None, keys))) > 1:
        raise ClcentroidError("a classifier and its bases must validate by the same group or time")
    return asked.pop() if asked else None


def set_key(model: Configurable, data: Instances) -> None:
    """To the name of the table's key. A position would not do later: it counts ignored columns."""
    if data.row_keys and data.row_keys.kind in key_options(type(model)):
        setattr(model, data.row_keys.kind, data.row_keys.name)
    for base in bases(model).values():
        set_key(base, data)
