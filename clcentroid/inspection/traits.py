"""What sets a segment apart: clauses that its rows meet, or else its prototype's values."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, sum_by
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute, Column
from clcentroid.data.table.instances import Instances
from clcentroid.display import shortened
from clcentroid.inspection.wording import MISSING, plain_value, value_text
from clcentroid.scoring.state import State

TRAITS = 3  # of each segment
LISTED = 4  # labels, which are still easy to read as a list
COMPARED = 2000  # the most relevant attributes, among which traits are sought

_EXACT = 12  # digits, as a clause's bounds are round numbers already


class Clause(NamedTuple):
    """A number must be over `low` and up to `high`, or equal to both. A label must be among the
    `codes`. Those may hold the code of a missing value, also for a number.

    The clauses of a *rule* define a segment. A *condition* only describes one, and has `shares`.
    """

    attribute: Attribute
    low: float = -inf
    high: float = inf
    codes: tuple[int, ...] = ()
    is_negated: bool = False  # never for a range
    shares: tuple[float, ...] = ()  # that meet it: of the segment's rows, and of all others

    @property
    def text(self) -> str:
        attribute, low, high, codes, is_negated, _ = self
        name, is_range = shortened(attribute.name), attribute.is_numeric and low < high
        if codes == (MISSING_CODE,) and not is_range:
            return f"{name} {'known' if is_negated else MISSING}"
        if attribute.text is not None and (low, high) in ((0, inf), (-inf, 0), (0, 0)):
            word = shortened(attribute.name.removeprefix(f"{attribute.text}:"))
            verb = "has" if high > 0 or is_negated else "lacks"
            return f'{shortened(attribute.text)} {verb} "{word}"'
        if is_range:
            ends = ("after" if attribute.type == "date" else "over", low), ("up to", high)
            parts = [f"{w} {value_text(attribute, x, _EXACT)}" for w, x in ends if abs(x) < inf]
            return f"{name} {', '.join(parts) or 'known'}" + (f" or {MISSING}" if codes else "")
        values = [np.nan if code < 0 else code for code in codes] or [low]
        *others, last = (value_text(attribute, value, _EXACT) for value in values)
        if is_negated and others:
            return f"{name} is neither {', '.join(others)} nor {last}"
        named = f"{', '.join(others)} or {last}" if others else last
        return f"{name} {'is not' if is_negated else 'is'} {named}"

    def holds(self, column: Column) -> Mask:
        """For a clause of a rule."""
        if self.attribute.is_nominal:
            return np.isin(column, self.codes, invert=self.is_negated, kind="sort")
        is_within: Mask = ((column > self.low) | (self.low == -inf)) & (column <= self.high)
        return is_within | np.isnan(column) if self.codes else is_within

    def cells(self) -> tuple[str, str, str]:
        here, elsewhere = [f"{share:.0%}" for share in self.shares] or ("", "")
        return self.text, here, elsewhere

    def to_dict(self) -> dict[str, Any]:
        attribute = self.attribute
        low, high = (plain_value(attribute, bound) for bound in (self.low, self.high))
        test: dict[str, Any] = {"over": low, "up_to": high}
        if self.shares:
            test = test if self.low < self.high else {"is_not" if self.is_negated else "is": low}
            test["share_here"], test["share_elsewhere"] = self.shares
        elif attribute.is_numeric:
            test["or_missing"] = bool(self.codes)
        else:
            labels = [None if code < 0 else attribute.values[code] for code in self.codes]
            test = {"not_in" if self.is_negated else "in": labels}
        return {"attribute": attribute.name, "text": self.text, **test}


class Contrast(NamedTuple):
    """For a model whose file holds no conditions."""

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
        here, elsewhere = (plain_value(self.attribute, value) for value in self[1:])
        values = {"value_here": here, "value_elsewhere": elsewhere}
        return {"attribute": self.attribute.name, "text": self.cells()[0], **values}


Trait = Clause | Contrast
Rule = Sequence[Clause]


def rule_numbers(rules: Sequence[Rule], data: Instances) -> Ints:
    """The rule that each row meets, from 0. -1 where it has a value that training never had."""
    numbers = np.full(len(data), -1)
    names = {clause.attribute.name for rule in rules for clause in rule}
    columns = {name: data.columns[data.index_of(name)] for name in names}
    for number, rule in enumerate(rules):
        are_met = [clause.holds(columns[clause.attribute.name]) for clause in rule]
        numbers[np.all(are_met, axis=0)] = number
    return numbers


def clause_values(clause: Clause, header: Instances) -> list[Any]:
    """For a file, which holds no infinity."""
    low, high = (bound if abs(bound) < inf else None for bound in (clause.low, clause.high))
    return [header.index_of(clause.attribute.name), low, high, clause.codes, clause.is_negated]


def stored_clause(values: list[Any], header: Instances) -> Clause:
    index, low, high, codes, is_negated = values
    attribute, codes = header.attributes[index], tuple(map(int, codes))
    are_known = all(MISSING_CODE <= code < attribute.num_values for code in codes)
    if index == header.class_index or not are_known or (attribute.is_nominal and not codes):
        raise ValueError("a segment's rule does not fit the attributes")
    bounds = float(-inf if low is None else low), float(inf if high is None else high)
    return Clause(attribute, *bounds, codes, bool(is_negated))


@dataclass(frozen=True)
class Conditions:
    """As a model stores them, each segment's strongest first."""

    owners: Ints  # prototypes, from 0
    attributes: Ints
    bounds: Floats  # 2 × conditions. Equal ones are a value or a label, and NaN is a missing one
    percents: Ints  # 2 × conditions: here and elsewhere. If the first is less, it is negated

    def of(self, prototype: int, header: Instances) -> list[Trait]:
        found: list[Trait] = []
        for place in np.flatnonzero(self.owners == prototype):
            attribute, percents = header.attributes[self.attributes[place]], self.percents[:, place]
            is_negated = bool(percents[0] < percents[1])
            shares = tuple(((100 - percents if is_negated else percents) / 100).tolist())
            low, high = self.bounds[:, place].tolist()
            codes = (MISSING_CODE,) if np.isnan(low) else (int(low),) if attribute.values else ()
            found.append(Clause(attribute, low, high, codes, is_negated, shares))
        return found

    def arrays(self) -> dict[str, Any]:
        whole = np.vstack([self.owners, self.attributes, self.percents]).astype(np.int32)
        is_open = np.isinf(self.bounds)  # a file holds no infinity
        return {"conditions": whole, "condition bounds": np.where(is_open, np.nan, self.bounds)}


def stored_conditions(state: State, header: Instances) -> Conditions | None:
    if "conditions" not in state.arrays:
        return None
    whole = state.indices("conditions", 4, None, below=2**31)
    bounds = state.numbers("condition bounds", 2, whole.shape[1], gaps=True)
    is_open = np.isnan(bounds) & ~np.isnan(bounds[::-1])
    bounds = np.where(is_open, [[-np.inf], [np.inf]], bounds)
    if (whole[1] >= header.num_attributes).any() or (whole[2:] > 100).any():
        raise ValueError("a segment's condition is out of range")
    check_labels(header, whole[1], bounds, "a segment's condition")
    return Conditions(whole[0], whole[1], bounds, whole[2:])


def check_labels(header: Instances, attributes: Ints, values: Floats, whose: str) -> None:
    """Stored values, with an attribute for each column. NaN is a missing one."""
    counts = np.array([own.num_values if own.is_nominal else -1 for own in header.attributes])
    if ((counts[attributes] >= 0) & ((values < 0) | (values >= counts[attributes]))).any():
        raise ValueError(f"{whose} names no label")


def most_relevant(relevance: Floats) -> Ints:
    """The attributes that count at all, the most relevant first."""
    return np.argsort(-relevance, kind="stable")[: np.count_nonzero(relevance > 0)]


def contrasts(
    header: Instances, values: Floats, weights: Floats, emphasis: Floats
) -> list[list[Trait]]:
    """For each prototype of one view. `emphasis` says how much each attribute counts."""
    ranked = most_relevant(emphasis)[:COMPARED]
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
