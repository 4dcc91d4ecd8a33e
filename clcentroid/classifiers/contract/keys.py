"""The options `group` and `time`, of a classifier that validates itself while it trains."""

from typing import Any

from clcentroid.classifiers.contract.options import Option, declared_options
from clcentroid.data.table.keying import KeyAttribute, key_attribute
from clcentroid.errors import ClcentroidError

GROUP_HELP = "validate on whole groups of rows, such as patients; this attribute is no predictor"
TIME_HELP = "validate on later rows than those trained on, by this attribute"


class KeyOption(Option[str]):
    """Must be named `group` or `time`. `_fit` then gets a table with `row_keys`."""

    def __init__(self, help: str) -> None:
        super().__init__("", help)

    @property
    def allowed(self) -> str:
        return "an attribute's name"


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
