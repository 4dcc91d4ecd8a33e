"""What sets a segment apart: its rule, conditions that its rows meet, or its prototype's values."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats, Ints, Mask, sum_by
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute, Column
from clcentroid.data.table.instances import Instances
from clcentroid.display import shortened
from clcentroid.inspection.wording import MISSING, plain_value, value_text
from clcentroid.scoring.state import State

TRAITS = 3  # of each segment
LISTED = 4  # labels, which are still easy to read as a list
COMPARED = 2000  # the most relevant attributes, among which they are sought

_EXACT = 12  # digits, as a condition's bounds are round numbers already


class Condition(NamedTuple):
    """low < value <= high. Equal bounds are one value, and NaN is a missing one."""

    attribute: Attribute
    low: float
    high: float
    is_negated: bool
    here: float  # the share of the segment's rows that meet it
    elsewhere: float  # and that of all other rows

    def cells(self) -> tuple[str, str, str]:
        return self._words(), f"{self.here:.0%}", f"{self.elsewhere:.0%}"

    def to_dict(self) -> dict[str, Any]:
        low, high = (plain_value(self.attribute, bound) for bound in (self.low, self.high))
        test = {"is_not" if self.is_negated else "is": low}
        if self.low < self.high:
            test = {"over": low, "up_to": high}
        shares = {"share_here": self.here, "share_elsewhere": self.elsewhere}
        return {"attribute": self.attribute.name, "text": self._words(), **test, **shares}

    def _words(self) -> str:
        attribute, name = self.attribute, shortened(self.attribute.name)
        if np.isnan(self.low):
            return f"{name} {'known' if self.is_negated else MISSING}"
        if self.low < self.high:
            return _range_text(attribute, self.low, self.high)
        if attribute.text is not None and self.low == 0:
            return _word_text(attribute, self.is_negated)
        value = value_text(attribute, self.low, _EXACT)
        return f"{name} {'is not' if self.is_negated else 'is'} {value}"


class Clause(NamedTuple):
    """One attribute's part in a rule. A number must be over `low` and up to `high`, a label among
    the `codes`. Those may hold the code of a missing value, also for a number.
    """

    attribute: Attribute
    low: float = -inf
    high: float = inf
    codes: tuple[int, ...] = ()
    is_negated: bool = False  # the label must not be among them

    def holds(self, column: Column) -> Mask:
        if self.attribute.is_nominal:
            return np.isin(column, self.codes, invert=self.is_negated, kind="sort")
        is_within: Mask = ((column > self.low) | (self.low == -inf)) & (column <= self.high)
        return is_within | np.isnan(column) if self.codes else is_within

    def cells(self) -> tuple[str, str, str]:
        return self._words(), "", ""

    def to_dict(self) -> dict[str, Any]:
        attribute = self.attribute
        labels = [None if code < 0 else attribute.values[code] for code in self.codes]
        test: dict[str, Any] = {"not_in" if self.is_negated else "in": labels}
        if attribute.is_numeric:
            low, high = (plain_value(attribute, bound) for bound in (self.low, self.high))
            test = {"over": low, "up_to": high, "or_missing": bool(labels)}
        return {"attribute": attribute.name, "text": self._words(), **test}

    def _words(self) -> str:
        attribute, name = self.attribute, shortened(self.attribute.name)
        if attribute.is_nominal:
            labels = [MISSING if code < 0 else value_text(attribute, code) for code in self.codes]
            *others, last = labels
            if self.is_negated and others:
                return f"{name} is neither {', '.join(others)} nor {last}"
            named = f"{', '.join(others)} or {last}" if others else last
            return f"{name} {'is not' if self.is_negated else 'is'} {named}"
        if self.low >= self.high:
            return f"{name} {MISSING}"
        if attribute.text is not None and (self.low, self.high) in ((0, inf), (-inf, 0)):
            return _word_text(attribute, self.low == 0)
        return _range_text(attribute, self.low, self.high) + f" or {MISSING}" * len(self.codes)


Rule = Sequence[Clause]


def rule_numbers(rules: Sequence[Rule], data: Instances) -> Ints:
    """The rule that each row meets, from 0. -1 where it has a value that training never had."""
    numbers = np.full(len(data), -1)
    names = {clause.attribute.name for rule in rules for clause in rule}
    columns = {name: data.columns[data.index_of(name)] for name in names}
    for number, rule in enumerate(rules):
        is_met = np.ones(len(data), bool)
        for clause in rule:
            is_met &= clause.holds(columns[clause.attribute.name])
        numbers[is_met] = number
    return numbers


def rule_values(rule: Rule, header: Instances) -> list[Any]:
    """For a file, which holds no infinity."""
    return [
        [header.index_of(own.name), *(b if abs(b) < inf else None for b in (low, high)), *rest]
        for own, low, high, *rest in rule
    ]


def stored_rule(values: list[Any], header: Instances) -> Rule:
    rule = []
    for index, low, high, codes, is_negated in values:
        attribute, codes = header.attributes[index], tuple(map(int, codes))
        are_known = all(MISSING_CODE <= code < attribute.num_values for code in codes)
        if index == header.class_index or not are_known or (attribute.is_nominal and not codes):
            raise ValueError("a segment's rule does not fit the attributes")
        bounds = float(-inf if low is None else low), float(inf if high is None else high)
        rule.append(Clause(attribute, *bounds, codes, bool(is_negated)))
    return rule


def _range_text(attribute: Attribute, low: float, high: float) -> str:
    bounds = ("after" if attribute.type == "date" else "over", low), ("up to", high)
    parts = [f"{word} {value_text(attribute, b, _EXACT)}" for word, b in bounds if np.isfinite(b)]
    return f"{shortened(attribute.name)} {', '.join(parts) or 'known'}"


def _word_text(attribute: Attribute, is_present: bool) -> str:
    word = shortened(attribute.name.removeprefix(f"{attribute.text}:"))
    return f'{shortened(attribute.text or "")} {"has" if is_present else "lacks"} "{word}"'


class Contrast(NamedTuple):
    attribute: Attribute
    here: float  # the prototype's value
    elsewhere: float  # the mean, or the commonest label, of the view's other prototypes

    def cells(self) -> tuple[str, str, str]:
        pair = self.here, self.elsewhere
        here, elsewhere = (value_text(self.attribute, a, 3, b) for a, b in (pair, pair[::-1]))
        name = shortened(self.attribute.name)
        if self.attribute.is_numeric and not np.isnan(pair).any():
            name = f"{'higher' if self.here > self.elsewhere else 'lower'} {name}"
        return name, here, elsewhere

    def to_dict(self) -> dict[str, Any]:
        return {
            "attribute": self.attribute.name,
            "text": self.cells()[0],
            "value_here": plain_value(self.attribute, self.here),
            "value_elsewhere": plain_value(self.attribute, self.elsewhere),
        }


Trait = Clause | Condition | Contrast


@dataclass(frozen=True)
class Conditions:
    """As a model stores them, each segment's strongest first."""

    owners: Ints  # prototypes, from 0
    attributes: Ints
    bounds: Floats  # 2 × conditions
    percents: Ints  # 2 × conditions: here and elsewhere. If the first is less, it is negated

    def of(self, prototype: int, header: Instances) -> list[Trait]:
        found: list[Trait] = []
        for place in np.flatnonzero(self.owners == prototype):
            here, elsewhere = self.percents[:, place].tolist()
            if is_negated := here < elsewhere:
                here, elsewhere = 100 - here, 100 - elsewhere
            attribute = header.attributes[self.attributes[place]]
            low, high = self.bounds[:, place].tolist()
            found.append(Condition(attribute, low, high, is_negated, here / 100, elsewhere / 100))
        return found

    def arrays(self) -> dict[str, NDArray[Any]]:
        whole = np.vstack([self.owners, self.attributes, self.percents]).astype(np.int32)
        is_open = np.isinf(self.bounds)  # a file holds no infinity
        return {"conditions": whole, "condition bounds": np.where(is_open, np.nan, self.bounds)}


def stored_conditions(state: State, header: Instances) -> Conditions | None:
    if "conditions" not in state.arrays:
        return None
    whole = state.indices("conditions", 4, None, below=2**31)
    bounds = state.numbers("condition bounds", 2, whole.shape[1], gaps=True)
    if (whole[1] >= header.num_attributes).any() or (whole[2:] > 100).any():
        raise ValueError("a segment's condition is out of range")
    for index, own in zip(whole[1], bounds.T, strict=True):
        attribute = header.attributes[index]
        if attribute.is_nominal and ((own < 0) | (own >= attribute.num_values)).any():
            raise ValueError("a segment's condition names no label")
    is_open = np.isnan(bounds) & ~np.isnan(bounds[::-1])
    bounds = np.where(is_open, [[-np.inf], [np.inf]], bounds)
    return Conditions(whole[0], whole[1], bounds, whole[2:])


def contrasts(
    header: Instances, values: Floats, weights: Floats, emphasis: Floats
) -> list[list[Trait]]:
    """For each prototype of one view. `emphasis` says how much each attribute counts."""
    ranked = np.argsort(-emphasis, kind="stable")[: min(np.count_nonzero(emphasis > 0), COMPARED)]
    attributes, values = [header.attributes[index] for index in ranked], values[:, ranked]
    weights = weights / (weights.max() or 1) + 1e-6  # one without rows must not vanish
    others, merits = _other_numbers(values, weights)
    for column, attribute in enumerate(attributes):
        if attribute.is_nominal:
            others[:, column], merits[:, column] = _other_labels(values[:, column], weights)
        elif attribute.text is not None:  # a word says more by its presence
            merits[values[:, column] < others[:, column], column] /= 2
    merits *= np.sqrt(emphasis[ranked])
    best = np.argsort(-merits, axis=1, kind="stable")[:, :TRAITS]
    return [
        [Contrast(attributes[c], values[row, c], others[row, c]) for c in own if merits[row, c] > 0]
        for row, own in enumerate(best)
    ]


def _other_numbers(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The other prototypes' means, and from 0 to 1 how far each value is from that."""
    is_known = ~np.isnan(values)
    masses = weights[:, None] * is_known
    with np.errstate(all="ignore"):
        parts = masses / len(values) * np.nan_to_num(values)  # whose sum cannot overflow
        others = (parts.sum(axis=0) - parts) / (masses.sum(axis=0) - masses) * len(values)
        gaps = np.nan_to_num(np.abs(values / 2 - others / 2), posinf=0)
        gaps[gaps < 1e-9 * np.abs(values)] = 0
        merits = np.nan_to_num(gaps / gaps.max(axis=0, initial=0))
    return others, np.where(is_known, merits, masses.sum(axis=0) / weights.sum())


def _other_labels(codes: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The other prototypes' commonest label, and if it is not the own, how rare the own is."""
    labels, places = np.unique(codes, return_inverse=True)
    masses = sum_by(places, weights) - weights[:, None] * (places[:, None] == range(len(labels)))
    commonest, own = masses.argmax(axis=1), masses[range(len(codes)), places]
    rarity = 1 - own / masses.sum(axis=1).clip(min=1e-12)
    return labels[commonest], np.where(commonest == places, 0, rarity)
