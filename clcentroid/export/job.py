"""What is to be exported, and what all targets have in common: formulas, and the header's words."""

import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from clcentroid.data.columns.attribute import Attribute
from clcentroid.errors import ClcentroidError, listed, quoted
from clcentroid.scoring.model import Description
from clcentroid.scoring.thresholds import Threshold

_LABELS_SHOWN = 12
_TEXT_WIDTH = 96
_ARITHMETIC = {np.add: "({} + {})", np.subtract: "({} - {})", np.negative: "(-{})"}
_ARITHMETIC |= {np.multiply: "({} * {})", np.divide: "({} / {})", np.floor: "floor({})"}


@dataclass(eq=False)
class Formula(NDArrayOperatorsMixin):
    """A stand-in for an array. What NumPy computes from it is written down, in C or in SQL."""

    functions: Mapping[Any, str]  # the language's template for each ufunc
    literal: Callable[[float], str]
    text: str

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **_: Any) -> "Formula":
        texts = (one if isinstance(one, Formula) else self.literal(float(one)) for one in operands)
        template = {**_ARITHMETIC, **self.functions}[ufunc]
        return Formula(self.functions, self.literal, template.format(*texts))

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, kw_only=True)
class Job(Description):
    classifier: str
    threshold: Threshold | None

    @property
    def used(self) -> dict[int, Attribute]:
        return {index: self.header.attributes[index] for index in self.attributes}

    @property
    def decision(self) -> str:
        if self.threshold is None:
            return "the most probable class"
        label = self.header.class_attribute.values[self.threshold.code]
        return (
            f"the class {label!r} where its probability is at least {self.threshold.probability}, "
            "and elsewhere the most probable other class"
        )

    def quantiles_at(self, number: Any, spread: Any) -> list[Any]:
        """Adding 0 times the number keeps them missing where it is, which a maximum may not."""
        found = [number + spread * steps for _, steps in self.quantiles]
        least = getattr(self.link, "least", -np.inf)
        return [np.maximum(one, least) + number * 0 for one in found] if least > -np.inf else found

    def about(self, index: int) -> str:
        """On one line, whatever the names hold."""
        attribute = self.header.attributes[index]
        if attribute.is_nominal:
            return f"{attribute.name!r}: a label, one of {listed(attribute.values, _LABELS_SHOWN)}"
        if index == self.exposure:
            return f"{attribute.name!r}: the exposure, a factor; unless above 0, there is no result"
        return f"{attribute.name!r}: a {'date' if attribute.type == 'date' else 'number'}"

    def comment(self, *parts: str | Iterable[str]) -> str:
        """The header: a title, then these paragraphs and indented lists."""
        target = self.header.class_attribute.name
        blocks = [f"A {self.classifier!r} model of {target!r}, exported by clcentroid."]
        for part in *parts, f"It also gives {', '.join(dict(self.quantiles))}." * bool(self.spread):
            if isinstance(part, str):
                blocks.append(textwrap.fill(part, _TEXT_WIDTH, break_on_hyphens=False))
            else:
                blocks.append("\n".join(f"    {line}" for line in part))
        return "\n\n".join(filter(None, blocks))

    def refuse_nul(self, target: str, *names: str) -> None:
        """In these names, and in the labels of the class and of the attributes that are used."""
        attributes = self.header.class_attribute, *self.used.values()
        for text in (*names, *(label for attribute in attributes for label in attribute.values)):
            if "\0" in text:
                raise ClcentroidError(f"{target} cannot hold the NUL character in {quoted(text)}")
