"""The segments of a model, and which of them a reader should see first."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, members, ratio, sum_by
from clcentroid.data.interop.objects import pandas
from clcentroid.data.table.instances import Instances
from clcentroid.display import shortened
from clcentroid.inspection import wording
from clcentroid.inspection.profile import Profile
from clcentroid.inspection.traits import Conditions, Trait, contrasts

_SHOWN = 10  # at first
_MOST_CLASSES = 27  # of which each gets its largest segment shown
_NOTABLE = 0.01  # the least share of a segment that is shown for its extreme number
_MOST_VALUES = 1000  # of a prototype, in JSON


class Segment(NamedTuple):
    """In words, but for the numbers. A cell is empty if the model's file does not say."""

    number: int  # as `explain` gives it: the prototype's row, from 1
    share: str
    rows: str
    outcome: str
    traits: list[Trait]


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
    overall: Floats | None = field(default=None, repr=False)  # see `moments`
    has_shapes: bool = False  # whether the model also has one for each attribute

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, prototype: int) -> Segment:
        """By its position in `prototypes()`, from 0."""
        target, outcome = self.header.class_attribute, self.outcomes[prototype]
        share, rows, words = "", "", wording.value_text(target, outcome)
        if self.cover is not None:
            weight, second = self.cover[prototype]
            share = wording.share_text(self.shares[prototype], 1)
            rows = wording.count_text(weight)
            if weight and target.is_nominal:
                words = wording.share_of_label(second / weight, words)
            elif weight:
                words = wording.spread_text(outcome, second)
        traits = self.conditions.of(prototype, self.header) if self.conditions else []
        traits = traits or self._contrasts[prototype]
        return Segment(int(prototype) + 1, share, rows, words, traits)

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
        """All prototypes, view by view, the largest first."""
        return np.concatenate(list(map(self.of_view, self.view_order)))

    @cached_property
    def leading(self) -> Ints:
        """Those to show first, which belong to one view."""
        return self._leading(self.view_order[0])

    def of_view(self, view: int) -> Ints:
        """The largest first."""
        own = np.flatnonzero(self.views == view)
        return own[np.argsort(-self.weights[own], kind="stable")]

    def all_rows(self) -> Segment | None:
        """To compare the segments with. Its number is 0."""
        if self.cover is None or not (total := self.weights[self.views == 0].sum()):
            return None
        target, outcome = self.header.class_attribute, ""
        if target.is_numeric:
            outcome = wording.spread_text(*self.moments())
        elif self.profile is not None:
            shares = self.profile.of(target.name).label_shares()
            if shares.max() >= 1 / 3:  # else no class stands for them
                label = wording.value_text(target, int(shares.argmax()))
                outcome = wording.share_of_label(shares.max(), label)
        return Segment(0, wording.share_text(1, 1), wording.count_text(total), outcome, [])

    def typical_row(self, prototype: int) -> list[tuple[str, str]]:
        """Names and values, the most relevant attribute first."""
        pairs = [(self.header.attributes[i], self.values[prototype, i]) for i in self._ranked]
        return [(shortened(a.name), wording.value_text(a, x)) for a, x in pairs if not a.is_empty]

    def to_dicts(self) -> list[dict[str, Any]]:
        """In the order of `show --all`."""
        attributes, target = self.header.attributes, self.header.class_attribute
        kept, leading, dicts = sorted(self._ranked[:_MOST_VALUES]), set(self.leading), []
        for index in self.order.tolist():
            weight, second = (np.nan, np.nan) if self.cover is None else self.cover[index]
            figures = {"rows": weight, "share": self.shares[index] + 0 * weight}
            if target.is_nominal:
                figures["purity"] = ratio(second, weight)
            else:
                figures["deviation"] = second if weight else np.nan
            dicts.append({
                "prototype": index + 1,
                "view": int(self.views[index]) + 1,
                "leading": index in leading,
                "outcome": wording.plain_value(target, self.outcomes[index]),
                **{name: float(x) if np.isfinite(x) else None for name, x in figures.items()},
                "traits": [trait.to_dict() for trait in self[index].traits],
                "values": {
                    attributes[i].name: wording.plain_value(attributes[i], self.values[index, i])
                    for i in kept
                },
            })  # fmt: skip
        return dicts

    def to_frame(self) -> Any:
        """`to_dicts` as a pandas frame, without the values, and with the traits as one text."""
        rows = self.to_dicts()
        for row in rows:
            row["traits"] = "; ".join(trait["text"] for trait in row["traits"])
        frame = pandas().DataFrame(rows or {"prototype": [], "values": []})
        return frame.drop(columns="values").set_index("prototype")

    @cached_property
    def _ranked(self) -> list[int]:
        return sorted(self.header.predictors, key=lambda index: -self.emphasis[index])

    @cached_property
    def _contrasts(self) -> dict[int, list[Trait]]:
        found: dict[int, list[Trait]] = {}
        for own in map(self.of_view, self.view_order):
            traits = contrasts(self.header, self.values[own], self.weights[own], self.emphasis)
            found |= zip(own.tolist(), traits, strict=True)
        return found

    def _leading(self, view: int) -> Ints:
        """The largest, but also those of rare classes, or with the lowest and highest number."""
        own = self.of_view(view)
        if len(own) <= _SHOWN + 2:  # these take no more room than saying that they are left out
            return own
        own = own[: max(np.count_nonzero(self.weights[own]), 1)]
        outcomes = self.outcomes[own]
        if self.header.class_attribute.is_nominal:
            sizes, ranks = np.unique(outcomes, return_counts=True)[1], np.empty(len(own))
            ranks[outcomes.argsort(kind="stable")] = members(sizes)[1]
            is_due = ranks < max(_SHOWN // (2 * len(sizes)), 1)
        else:
            notable = outcomes[: max(np.count_nonzero(self.shares[own] >= _NOTABLE), 1)]
            is_due = np.isin(range(len(own)), [notable.argmin(), notable.argmax()])
        count = np.clip(is_due.sum(), _SHOWN, _MOST_CLASSES)
        return own[np.sort(np.argsort(~is_due, kind="stable")[:count])]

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
