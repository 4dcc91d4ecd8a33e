"""Deciding for one class from a given probability on, instead of for the most probable class."""

import shlex
from collections.abc import Mapping
from numbers import Real
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute, require_type
from clcentroid.data.columns.values import to_number
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, listed, log, quoted

GivenThreshold = float | str | Mapping[str, float]  # 0.3, "yes=0.3" or {"yes": 0.3}

_USUALLY_SOUGHT = {"yes", "y", "true", "t", "1", "+1", "pos", "positive"}


class Threshold(NamedTuple):
    code: int  # of the class
    probability: float

    def decide(self, distributions: Floats) -> Ints:
        """Its class where that is probable enough, and elsewhere the likeliest of the others."""
        is_flagged = distributions[:, self.code] >= self.probability
        codes = np.where(is_flagged, self.code, likeliest_other(distributions, self.code))
        return np.where(distributions.any(axis=1), codes, MISSING_CODE)

    def text(self, header: Instances) -> str:
        label = header.class_attribute.values[self.code]
        return f"the threshold {self.probability} for {quoted(label)}"


def likeliest_other(distributions: Floats, code: int) -> Ints:
    others: Ints = np.where(np.arange(distributions.shape[1]) == code, -1, distributions).argmax(1)
    return others


def threshold_for(
    header: Instances, given: GivenThreshold | Threshold, default: int | None = None
) -> Threshold:
    """One that names no class is for the `default` class, or else for the second of two."""
    if isinstance(given, Threshold):
        return given
    require_type(target := header.class_attribute, "nominal", "a threshold")
    label, probability = _label_and_probability(given)
    is_number = isinstance(probability, Real) and not isinstance(probability, bool)
    if not (is_number and 0 <= probability <= 1):  # type: ignore[operator]
        raise ClcentroidError(
            f"a threshold must be a probability from 0 to 1, such as 0.3, not {probability!r}"
        )
    first = target.values[0]
    word = shlex.quote(f"{first}={probability}")
    naming = f"--threshold {word} (in Python, threshold={{{quoted(first)}: {probability}}})"
    code = sought_class(header, default if label is None else label, naming)
    return Threshold(code, float(probability))  # type: ignore[arg-type]


def sought_class(header: Instances, label: int | str | None, naming: str) -> int:
    """The class named, or else the second of two. `naming` shows how to name the first."""
    target = header.class_attribute
    if target.num_values < 2:
        raise ClcentroidError(f"there is nothing to decide: {quoted(target.name)} has one class")
    if label is not None:
        by_folded = {known.casefold(): known for known in target.values}  # True stands for true
        if isinstance(label, str) and len(by_folded) == target.num_values:
            label = by_folded.get(label.casefold(), label)
        return header.class_code(label)
    if target.num_values > 2:
        raise ClcentroidError(
            f"{quoted(target.name)} has {target.num_values} classes, {listed(target.values)}, "
            f"so name the one to decide for, as in {naming}"
        )
    if seems_to_seek_first(target):
        log.warning(
            "deciding for %s, the second of the two classes; for %s, give %s",
            quoted(target.values[1]),
            quoted(target.values[0]),
            naming,
            extra={"topic": "the class to decide for"},
        )
    return 1


def seems_to_seek_first(target: Attribute) -> bool:
    """Whether the first of two classes looks like the one of interest, as in {yes,no}."""
    labels = target.values
    return len(labels) == 2 and labels[0].casefold() in _USUALLY_SOUGHT and labels[1] != "2"


def _label_and_probability(given: GivenThreshold) -> tuple[str | None, object]:
    if isinstance(given, Mapping):
        if len(given) != 1:
            raise ClcentroidError(f"a threshold is for one class, not for {len(given)}")
        ((label, probability),) = given.items()
        return str(label), probability
    if not isinstance(given, str):
        return None, given
    name, equals, text = given.rpartition("=")
    return name if equals else None, text if to_number(text) is None else to_number(text)
