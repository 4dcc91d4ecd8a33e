"""Options that name columns: `group` and `time`, to validate by, and those that take positions."""

from typing import Any, TypeVar, cast

from clcentroid.classifiers.contract.options import Option, declared_options
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.keying import KeyAttribute, key_attribute
from clcentroid.errors import ClcentroidError

Model = TypeVar("Model")

GROUP_HELP = "validate on whole groups of rows, such as patients; this attribute is no predictor"
TIME_HELP = "validate on later rows than those trained on, by this attribute"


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
