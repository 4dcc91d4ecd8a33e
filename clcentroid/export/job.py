"""What is to be exported, and the words that every target's header has in common."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

from clcentroid.data.columns.attribute import Attribute
from clcentroid.errors import ClcentroidError, listed, quoted
from clcentroid.scoring.model import Description
from clcentroid.scoring.thresholds import Threshold

_LABELS_SHOWN = 12
_TEXT_WIDTH = 96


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
