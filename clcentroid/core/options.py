"""Options, declared once. Their flags, help, validation and saved form all follow from that."""

import inspect
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral, Real
from operator import ge, gt, le, lt
from typing import Any, Generic, Self, TypeVar, cast, overload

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
Model = TypeVar("Model")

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
        limits = " and ".join(f"{word} {bound}" for word, bound in self._bounds.items())
        return kinds[self._type] + (f", {limits}" if limits else "")

    def validate(self, value: Any) -> Value:
        """`value` as a plain Python value of the option's type."""
        if hasattr(value, "dtype") and getattr(value, "ndim", None) == 0:
            value = value.item()  # NumPy's scalars
        if isinstance(value, str):
            value = next((word for word in self.choices if word.lower() == value.lower()), value)
        if not self._accepts(value):
            raise ClcentroidError(f"option {self.name} must be {self.allowed}, not {value!r}")
        converted: Value = self._type(value)
        return converted

    def parse(self, text: str) -> Value:
        """The value that a word on the command line stands for."""
        try:
            value = self._type(text)
        except ValueError:
            value = text
        return self.validate(value)

    def _accepts(self, value: Any) -> bool:
        if isinstance(self.default, bool | str):
            return isinstance(value, self._type) and value in (self.choices or [value])
        kind: Any = Integral if isinstance(self.default, int) else Real
        if isinstance(value, bool) or not isinstance(value, kind):
            return False
        is_within = all(_BOUNDS[word](value, bound) for word, bound in self._bounds.items())
        return is_within and bool(abs(value) < math.inf)


class CostsOption(Option[str]):
    """A cost matrix, from an array, a file or text. It is kept as text, which needs no file."""

    def __init__(self, help: str) -> None:
        super().__init__("", help)

    def validate(self, value: Any) -> str:
        if value is None or (isinstance(value, str) and not value):
            return ""
        rows = [" ".join(map(repr, row)) for row in cost_matrix(value).tolist()]
        return f"[{'; '.join(rows)}]"


class ClassWeightOption(Option[str]):
    """From a mapping or text. It is kept as text."""

    def __init__(self, help: str) -> None:
        super().__init__("", help)

    @property
    def allowed(self) -> str:
        return '"balanced", or labels with weights above 0, in a dict or as in yes=5,no=1'

    def validate(self, value: Any) -> str:
        if isinstance(value, str) and value.lower() in ("", "balanced"):
            return value.lower()
        pairs = named_values(value) if isinstance(value, str) else [(None, "")]
        items = []
        for label, weight in value.items() if hasattr(value, "items") else pairs:
            if label is None or not 0 < (to_number(str(weight)) or 0) < math.inf:
                raise ClcentroidError(f"option {self.name} must be {self.allowed}, not {value!r}")
            item = f"{label}={weight}"
            items.append('"{}"'.format(item.replace('"', '""')) if {*item} & {*',"\r\n'} else item)
        return ",".join(items)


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


class KeyOption(Option[str]):
    """Must be named `group` or `time`. `_fit` then gets a table with `row_keys`."""

    def __init__(self, help: str) -> None:
        super().__init__("", help)

    @property
    def allowed(self) -> str:
        return "an attribute's name"


class ColumnsOption(Option[str]):
    """May give columns by their positions, which only the user's own table can tell."""

    def by_names(self, value: str, data: Instances) -> str:
        raise NotImplementedError


class AttributeOption(ColumnsOption):
    """An attribute other than the class, by its name or its position from 1."""

    def __init__(self, help: str) -> None:
        super().__init__("", help)

    def by_names(self, value: str, data: Instances) -> str:
        if not value:
            return value
        columns, wanted = data.given_names(), position_or_name(value)  # ignored ones count too
        if isinstance(wanted, int) and value not in columns and wanted < len(columns):
            value = columns[wanted]
        if (name := data.attribute_by_name(value).name) == data.class_attribute.name:
            raise ClcentroidError(f"the class {quoted(name)} cannot be the {self.name} too")
        return name


class LevelsOption(Option[str]):
    """One or more numbers between 0 and 1. They are kept as text, rising."""

    @property
    def allowed(self) -> str:
        return "a number above 0 and below 1, or a list of such"

    def validate(self, value: Any) -> str:
        with suppress(TypeError, ValueError):
            given = value.split(",") if isinstance(value, str) else np.ravel(value)
            levels = sorted({float(str(one)) for one in given})
            if levels and all(0 < level < 1 for level in levels):
                return ",".join(map(str, levels))
        raise ClcentroidError(f"option {self.name} must be {self.allowed}, not {value!r}")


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
    """Takes the options that its class declares, and the run-time settings, as keywords."""

    def __init__(
        self,
        *,
        device: str | int | None = None,
        progress: bool = False,
        jobs: int | None = None,
        scheduler: str | None = None,
        **options: Any,
    ) -> None:
        self.run = RunSettings(device, progress, jobs, scheduler)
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


def with_named_columns(model: Model, data: Instances) -> Model:
    """The classifier itself or, if its or its bases' options have positions, a copy with names."""
    changes = {}
    for name, option in declared_options(type(model)).items():
        value = getattr(model, name)
        if isinstance(option, ColumnsOption):
            if (named := option.by_names(value, data)) != value:
                changes[name] = named
        elif (base := with_named_columns(value, data)) is not value:
            changes[name] = base
    return cast(Model, cast(Any, model).make_copy(**changes)) if changes else model


def key_options(classifier: type) -> list[str]:
    options = declared_options(classifier)
    return [name for name, option in options.items() if isinstance(option, KeyOption)]


def key_of(model: Any) -> KeyAttribute | None:
    """What the classifier, or else one of its bases, is to validate by."""
    own = {name: getattr(model, name) for name in key_options(type(model))}
    keys = [key_attribute(own.get("group"), own.get("time"))]
    values = (getattr(model, name) for name in declared_options(type(model)))
    keys += [key_of(base) for base in values if declared_options(type(base))]
    if len(asked := set(filter(None, keys))) > 1:
        raise ClcentroidError("a classifier and its bases must validate by the same group or time")
    return asked.pop() if asked else None


def set_key(model: Any, kind: str, name: str) -> None:
    """Of the classifier and its bases, as far as they have the option."""
    if kind in key_options(type(model)):
        setattr(model, kind, name)
    for option in declared_options(type(model)):
        set_key(getattr(model, option), kind, name)
