"""None for an argument means its default, so that a caller can pass on what it was not given."""

import dataclasses
import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def none_means_default(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    signature = inspect.signature(function)

    @wraps(function)
    def with_defaults(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        call = signature.bind(*arguments, **keywords)
        for name, value in call.arguments.items():
            parameter = signature.parameters[name]
            if value is None and parameter.default is not parameter.empty:
                call.arguments[name] = parameter.default
        return function(*call.args, **call.kwargs)

    return with_defaults


def fill_defaults(record: Any) -> None:
    """For the `__post_init__` of a dataclass, which may be frozen."""
    for field in dataclasses.fields(record):
        if getattr(record, field.name) is None and field.default is not dataclasses.MISSING:
            object.__setattr__(record, field.name, field.default)
