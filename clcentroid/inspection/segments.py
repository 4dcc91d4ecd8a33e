"""The segments of a model, and which of them a reader should see first.

A segment is a group of training rows: those that meet a rule, or else those around a prototype.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, members, ratio, sum_by
from clcentroid.data.columns.attribute import from_floats
from clcentroid.data.interop.objects import pandas
from clcentroid.data.table.instances import Instances
from clcentroid.inspection import traits, wording
from clcentroid.inspection.profile import Profile
from clcentroid.inspection.traits import Conditions, Contrast, Rule, Trait
from clcentroid.scoring.state import State

_MOST_WHOLE = 64  # segments of a view that is shown whole
_SHOWN, _MAIN = 10, 3  # of a larger one; in a short account
_CLEARLY_RARER = 0.45  # the share below which the first of two classes is the one of interest
_MOST_CLASSES = 27  # of which each gets its largest segment shown
_NOTABLE = 0.01  # the least share of a segment that is shown for its extreme number
_MOST_VALUES = 1000  # of a prototype, in JSON


class Segment(NamedTuple):
    """In words, but for the numbers. A cell is empty if the model's file does not say."""

    number: int  # as `explain` gives it, from 1
    share: str
    rows: str
    outcome: str
    traits: list[Trait]
    note: str = ""  # on the outcome, such as how it compares with all rows
    rate: float = np.nan  # of the class that `outcome` names, among its rows
    base_rate: float = np.nan  # and among all rows

    def usual_traits(self) -> list[Trait]:
        """Those that hold for most of its rows, where there is no room for their shares."""
        return [t for t in self.traits if isinstance(t, Contrast) or (t.shares or [1])[0] > 0.5]


@dataclass(frozen=True, eq=False)
class Segments:
    header: Instances
    values: Floats = field(repr=False)  # prototypes × attributes, the class too
    views: Ints = field(repr=False)  # of each prototype, from 0
    # Prototypes × 2: the weight of each one's rows, and of that the weight of its class or, for
    # a number, its standard deviation there.
    cover: Floats | None = field(repr=False)
    emphasis: Floats = field(repr=False)  # how much each attribute counts
    conditions: Conditions | None = field(default=None, repr=False)
    profile: Profile | None = field(default=None, repr=False)
    # Each class's share of all rows, or a number's mean and deviation. Earlier files lack it.
    overall: Floats | None = field(default=None, repr=False)
    has_shapes: bool = False  # whether the model also has one for each attribute
    rules: Sequence[Rule] | None = field(default=None, repr=False)  # unless they have prototypes
    prototypes: "Segments | None" = field(default=None, repr=False)  # beside rules
    are_positions: bool = False  # whether `values` are a swarm's, and say nothing of the rows
    label: int | None = None  # of two classes, the one of interest, unless it is the rarer
    exposure: str = ""  # the attribute, per unit of which a number is given
    predate_edits: bool = False  # whether a shape was edited after the rows were shared out

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: int) -> Segment:
        """By its number less 1."""
        target, outcome = self.header.class_attribute, self.outcomes[index]
        words, number = wording.value_text(target, outcome), int(index) + 1
        if self.rules is not None:
            found: list[Trait] = list(self.rules[index])
        else:
            found = self.conditions.of(index, self.header) if self.conditions else []
            found = found if found or self.overall is not None else self._contrasts[index]
        if self.cover is None:
            return Segment(number, "", "", words, found)
        (weight, second), note, rate, base = self.cover[index], "", np.nan, np.nan
        if weight and target.is_numeric:
            words = wording.spread_text(outcome, second)
        elif weight and self.overall is None:
            words = wording.share_of_label(second / weight, words)
        elif weight and self.overall is not None:
            code = int(outcome) if self.interest is None else self.interest
            rate, base = float(self.rates[index]), float(self.overall[code])
            note = f"{wording.share_text(base, _decimals(base))} of all"
            if self.rules is not None:
                note = f"{rate / base:.1f}×" if base else ""
            elif self.interest is not None:
                note = f"predicts {words}"
            words = wording.share_of_label(rate, wording.value_text(target, code), _decimals(base))
        sizes = wording.share_text(self.shares[index], 1), wording.count_text(weight)
        return Segment(number, *sizes, words, found, note, rate, base)

    def about(self, label: int | None) -> "Segments":
        """With the rates and the order of this one of two classes. They keep their numbers."""
        return replace(self, label=label)

    @property
    def interest(self) -> int | None:
        """Of two classes, the one whose rate is given."""
        if self.overall is None or self.header.class_attribute.num_values != 2:
            return None
        return int(self.overall[0] >= _CLEARLY_RARER) if self.label is None else self.label

    @cached_property
    def rates(self) -> Floats:
        """Of the class of interest, or else of each one's own. NaN without rows."""
        assert self.cover is not None
        purity = ratio(self.cover[:, 1], self.cover[:, 0]).clip(0, 1)
        if self.interest is None:
            return purity
        return np.where(self.outcomes == self.interest, purity, 1 - purity)

    @property
    def outcomes(self) -> Floats:
        """Each one's label index, or its rows' mean number."""
        return self.values[:, self.header.class_index]

    @property
    def weights(self) -> Floats:
        return np.ones(len(self)) if self.cover is None else self.cover[:, 0]

    @cached_property
    def shares(self) -> Floats:
        """Of all rows. Each view's add up to 1."""
        return np.nan_to_num(ratio(self.weights, sum_by(self.views, self.weights)[self.views]))

    @cached_property
    def view_order(self) -> list[int]:
        """First the view whose leading segments explain most of the outcome."""
        views = np.unique(self.views).tolist() or [0]  # no segments make one empty view
        if len(views) == 1 or self.cover is None:
            return list(views)
        gains = self._gains()
        return sorted(views, key=lambda view: -round(gains[self._leading(view)].sum(), 9))

    @cached_property
    def order(self) -> Ints:
        """All segments, view by view."""
        return np.concatenate(list(map(self.of_view, self.view_order)))

    @cached_property
    def leading(self) -> Ints:
        """Those to show first, which belong to one view."""
        return self._leading(self.view_order[0])

    @property
    def main(self) -> list[int]:
        """For a short account: the leading ones that are the largest of all, or of their class."""
        leading = self.leading[self.weights[self.leading] > 0]
        by_size = leading[np.argsort(-self.weights[leading], kind="stable")]
        firsts = by_size[np.unique(self.outcomes[by_size], return_index=True)[1]]
        return [int(one) for one in leading if one in by_size[:_MAIN] or one in firsts]

    def of_view(self, view: int) -> Ints:
        """By outcome, the highest first, and class by class. Without `overall`, by size."""
        own = self._by_size(view)
        if self.overall is None or self.cover is None:
            return own
        keys = [-self.outcomes[own]]
        if self.header.class_attribute.is_nominal:
            keys = [-self.rates[own], *[self.outcomes[own]] * (self.interest is None)]
        return own[np.lexsort(keys)]

    def all_rows(self) -> Segment | None:
        """To compare the segments with. Its number is 0."""
        if self.cover is None or not (total := self.weights[self.views == 0].sum()):
            return None
        target, outcome = self.header.class_attribute, ""
        if target.is_numeric:
            outcome = wording.spread_text(*self.moments())
        elif self.overall is not None and (code := self.interest) is not None:
            base, label = float(self.overall[code]), wording.value_text(target, code)
            outcome = wording.share_of_label(base, label, _decimals(base))
        elif self.profile is not None and self.overall is None:
            shares = self.profile.of(target.name).label_shares()
            if shares.max() >= 1 / 3:  # else no class stands for them
                label = wording.value_text(target, int(shares.argmax()))
                outcome = wording.share_of_label(shares.max(), label)
        return Segment(0, wording.share_text(1, 1), wording.count_text(total), outcome, [])

    def typical_rows(self) -> Instances:
        """`values` as a table, in which each row has its segment's weight."""
        attributes, index = self.header.attributes, self.header.class_index
        columns = list(map(from_floats, attributes, self.values.T))
        return Instances(
            attributes, columns, weights=self.weights, class_index=index, relationname="prototypes"
        )

    def to_dicts(self) -> list[dict[str, Any]]:
        """In the order of `show --all`."""
        target, leading, dicts = self.header.class_attribute, set(self.leading), []
        kept = {i: self.header.attributes[i] for i in sorted(self.ranked[:_MOST_VALUES])}
        for index in self.order.tolist():
            segment, values = self[index], self.values[index]
            weight, second = (np.nan, np.nan) if self.cover is None else self.cover[index]
            figures = {"rows": weight, "share": self.shares[index] + 0 * weight}
            if target.is_nominal:
                figures["purity"] = ratio(second, weight)
            else:
                figures["deviation"] = second if weight else np.nan
            if target.is_nominal and self.overall is not None:
                figures |= {"rate": segment.rate, "base_rate": segment.base_rate}
            row: dict[str, Any] = {self._key: index + 1, "view": int(self.views[index]) + 1}
            row |= {"before_edits": True} if self.predate_edits else {}
            row["leading"] = index in leading
            row["outcome"] = wording.plain_value(target, self.outcomes[index])
            row |= {name: float(x) if np.isfinite(x) else None for name, x in figures.items()}
            row["traits"] = [trait.to_dict() for trait in segment.traits]
            row["values"] = {a.name: wording.plain_value(a, values[i]) for i, a in kept.items()}
            dicts.append(row)
        return dicts

    def to_frame(self) -> Any:
        """`to_dicts` as a pandas frame, without the values, and with the traits as one text."""
        rows = self.to_dicts()
        for row in rows:
            row["traits"] = "; ".join(trait["text"] for trait in row["traits"])
        frame = pandas().DataFrame(rows or {self._key: [], "values": []})
        return frame.drop(columns="values").set_index(self._key)

    def added_to(self, state: State) -> State:
        """Of one view, with `cover` and `overall`."""
        arrays = {"values": self.values.T, "cover": self.cover, "overall": self.overall}
        own = {f"segment {name}": array for name, array in arrays.items() if array is not None}
        own |= self.conditions.arrays() if self.conditions else {}
        rules = [[traits.clause_values(c, self.header) for c in rule] for rule in self.rules or []]
        values = state.values | ({"segment rules": rules} if rules else {})
        return replace(state, values=values, arrays=state.arrays | own)

    @property
    def _key(self) -> str:
        return "prototype" if self.rules is None else "segment"

    def _by_size(self, view: int) -> Ints:
        own = np.flatnonzero(self.views == view)
        return own[np.argsort(-self.weights[own], kind="stable")]

    @cached_property
    def ranked(self) -> list[int]:
        """The predictors, the most relevant first."""
        return sorted(self.header.predictors, key=lambda index: -self.emphasis[index])

    @cached_property
    def _contrasts(self) -> dict[int, list[Trait]]:
        found: dict[int, list[Trait]] = {}
        for own in map(self.of_view, self.view_order):
            each = traits.contrasts(self.header, self.values[own], self.weights[own], self.emphasis)
            found |= zip(own.tolist(), each, strict=True)
        return found

    def _leading(self, view: int) -> Ints:
        """All, as `explain` may name any. Of too many the largest, but also those of rare classes,
        or with the lowest and highest number.
        """
        every = self.of_view(view)
        if len(every) <= (_SHOWN + 2 if self.overall is None else _MOST_WHOLE):
            return every
        own = self._by_size(view)[: max(np.count_nonzero(self.weights[every]), 1)]
        outcomes = self.outcomes[own]
        if self.header.class_attribute.is_nominal:
            sizes, ranks = np.unique(outcomes, return_counts=True)[1], np.empty(len(own))
            ranks[outcomes.argsort(kind="stable")] = members(sizes)[1]
            is_due = ranks < max(_SHOWN // (2 * len(sizes)), 1)
        else:
            notable = outcomes[: max(np.count_nonzero(self.shares[own] >= _NOTABLE), 1)]
            is_due = np.isin(range(len(own)), [notable.argmin(), notable.argmax()])
        count = np.clip(is_due.sum(), _SHOWN, _MOST_CLASSES)
        return every[np.isin(every, own[np.argsort(~is_due, kind="stable")[:count]])]

    def _gains(self) -> Floats:
        """By how much knowing each segment lowers the squared error of a guess."""
        assert self.cover is not None
        with np.errstate(all="ignore"):
            if self.header.class_attribute.is_numeric:
                mean, deviation = self.moments()
                gains = ((self.outcomes - mean) / deviation) ** 2
            else:
                priors = sum_by(np.unique(self.outcomes, return_inverse=True)[1], self.shares)
                purity, chance = self.cover[:, 1] / self.weights, (priors / priors.sum()) ** 2
                gains = purity**2 + (1 - purity) ** 2 / max(len(priors) - 1, 1) - chance.sum()
            return np.where(np.isfinite(gains), self.shares * gains, 0)

    def moments(self) -> tuple[float, float]:
        """The mean and standard deviation of a numeric class in all rows."""
        assert self.cover is not None
        if self.overall is not None:
            return float(self.overall[0]), float(self.overall[1])
        own = self.views == self.views[0]
        shares, means = self.shares[own], self.outcomes[own]
        mean = means[0] + shares @ (means - means[0])
        parts = np.sqrt(shares) * np.hypot(means - mean, self.cover[own, 1])
        return float(mean), float(np.hypot.reduce(parts))


def stored_segments(state: State, header: Instances, emphasis: Floats) -> Segments | None:
    """From `Segments.added_to`."""
    if "segment values" not in state.arrays:
        return None
    values = stored_values(state, "segment values", header, None)
    cover = state.numbers("segment cover", len(values), 2).clip(min=0)
    views, overall = np.zeros(len(cover), np.intp), stored_overall(state, "segment overall", header)
    found = Segments(header, values, views, cover, emphasis, overall=overall)
    if "segment rules" not in state.values:
        return replace(found, conditions=traits.stored_conditions(state, header))
    rules = [[traits.stored_clause(c, header) for c in r] for r in state.values["segment rules"]]
    if len(rules) != len(values):
        raise ValueError("the rules do not fit the segments")
    return replace(found, rules=rules)


def stored_values(state: State, name: str, header: Instances, count: int | None) -> Floats:
    values = state.numbers(name, header.num_attributes, count, gaps=True).T
    traits.check_labels(header, np.arange(header.num_attributes), values, "a typical value")
    if np.isnan(values[:, header.class_index]).any():
        raise ValueError("a prototype has no outcome")
    return values


def stored_overall(state: State, name: str, header: Instances) -> Floats | None:
    size = header.class_attribute.num_values or 2
    return state.numbers(name, size) if name in state.arrays else None


def _decimals(base_rate: float) -> int:
    """Of a percentage, so that a rare class's rates can be told apart."""
    return int(base_rate < 0.1) + int(base_rate < 0.01)
