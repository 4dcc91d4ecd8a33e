"""The base class of classifiers that are built around another one."""

from typing import Any

from clcentroid.classifiers.contract import Classifier, Option, State
from clcentroid.classifiers.contract.base import predicts_numbers
from clcentroid.classifiers.contract.registry import create
from clcentroid.classifiers.external.wrapped import Wrapped, as_classifier, is_estimator
from clcentroid.errors import ClcentroidError, log


class BaseOption(Option[Any]):
    """The option `base`: a registry name, or a classifier to copy, ours or scikit-learn's."""

    def __init__(self, default: str, help: str) -> None:
        super().__init__(default, help, flag="-W")

    def validate(self, value: Any) -> Classifier:
        if isinstance(value, Classifier):
            return value.make_copy()
        if is_estimator(value):
            base = as_classifier(value)
            if isinstance(base, Wrapped):
                log.warning("a model around %s can be trained, but not saved", base.name)
            return base
        if not isinstance(value, str):
            raise ClcentroidError(f"option base must be a classifier or its name, not {value!r}")
        return create(value)


class Composite(Classifier):
    """A subclass declares `base = BaseOption(...)`. `base__x=...` sets the base's option x."""

    base: Any

    def __init__(self, **options: Any) -> None:
        names = [name for name in options if name.startswith("base__")]
        nested = {name.removeprefix("base__"): options.pop(name) for name in names}
        super().__init__(**{"base": type(self).base.default} | options)
        if nested:
            self.base = self.base.make_copy(**nested)
        self.uses_device = self.base.uses_device

    def _check_options(self) -> None:
        super()._check_options()
        if not (self.base.capabilities.nominal_class or predicts_numbers(type(self))):
            raise ClcentroidError(
                f"{self.base.name} predicts only numbers, so it cannot be the base of {self.name}"
            )
        self.base._check_options()

    def _new_base(self, **changes: Any) -> Classifier:
        """An untrained base that runs where and how this classifier does."""
        base: Classifier = self.base
        device = base.run.device if self.run.device is None else self.run.device
        return base.make_copy(**vars(self.run) | {"device": device} | changes)

    def _check_children(self, state: State) -> None:
        """For `_set_state`, if the children are bases that were trained on our attributes."""
        ours = set(self.header.attributes)
        for child in state.children.values():
            is_same_class = child.header.class_attribute == self.header.class_attribute
            if not (is_same_class and ours.issuperset(child.header.attributes)):
                raise ValueError("a base has other attributes")
