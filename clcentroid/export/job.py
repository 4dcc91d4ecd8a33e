"""What is to be exported, and the words that every target's header has in common."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, listed, quoted
from clcentroid.scoring.model import Description, Link, Sum, Tree
from clcentroid.scoring.thresholds import Threshold

_LABELS_SHOWN = 12
_TEXT_WIDTH = 96


@dataclass(frozen=True)
class Job:
    classifier: str
    description: Description
    threshold: Threshold | None

    @property
    def header(self) -> Instances:
        return self.description.header

    @property
    def scores(self) -> Sum | Tree:
        return self.description.scores

    @property
    def link(self) -> Link:
        return self.description.link

    @property
    def used(self) -> dict[int, Attribute]:
        return {index: self.header.attributes[index] for index in self.scores.attributes}

    @property
    def labels(self) -> list[str]:
        """Of the class, and of the attributes that are used."""
        attributes = self.header.class_attribute, *self.used.values()
        return [label for attribute in attributes for label in attribute.values]

    @property
    def title(self) -> str:
        target = self.header.class_attribute.name
        return f"A {self.classifier!r} model of {target!r}, exported by clcentroid."

    @property
    def decision(self) -> str:
        if self.threshold is None:
            return "the most probable class"
        label = self.header.class_attribute.values[self.threshold.code]
        return (
            f"the class {label!r} where its probability is at least {self.threshold.probability}, "
            "and elsewhere the most probable other class"
        )

    def about(self, index: int) -> str:
        """On one line, whatever the names hold."""
        attribute = self.header.attributes[index]
        if attribute.is_nominal:
            return f"{attribute.name!r}: a label, one of {listed(attribute.values, _LABELS_SHOWN)}"
        return f"{attribute.name!r}: a {'date' if attribute.type == 'date' else 'number'}"

    @staticmethod
    def wrapped(paragraph: str) -> list[str]:
        return textwrap.wrap(paragraph, _TEXT_WIDTH, break_on_hyphens=False)

    @staticmethod
    def refuse_nul(target: str, texts: Iterable[str]) -> None:
        for text in texts:
            if "\0" in text:
                raise ClcentroidError(f"{target} cannot hold the NUL character in {quoted(text)}")
