"""What a model says about itself: its prototypes in the data's units, and the relevance."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats, Ints
from clcentroid.data.columns.attribute import MISSING_CODE
from clcentroid.data.table.instances import Instances
from clcentroid.inspection.profile import Profile
from clcentroid.inspection.segments import Segments
from clcentroid.inspection.traits import Conditions, stored_conditions
from clcentroid.scoring.state import State


class Stage(NamedTuple):
    """One size that was tried. The error is a share of the held-out rows' weight or, for a number,
    of the loss that a constant has on them.
    """

    centroids: int
    validation_error: float
    chosen: bool


@dataclass(frozen=True)
class Summary:
    values: Floats  # prototypes × attributes, the class too; a label is its index
    views: Ints  # of each prototype, from 0
    cover: Floats  # prototypes × 2: the weight that each attracts, and of that the weight of its
    # class or, for a number, its standard deviation there
    relevance: Floats  # of each attribute
    conditions: Conditions | None = None  # that set the larger segments apart
    overall: Floats | None = None  # a numeric class's mean and standard deviation in all rows

    def __post_init__(self) -> None:
        if (self.cover < 0).any():  # as a damaged file may have it
            raise ValueError("a prototype's weight is negative")

    def prototypes(self, header: Instances) -> Instances:
        columns = [
            np.nan_to_num(values, nan=MISSING_CODE).astype(np.int32) if a.is_nominal else values
            for a, values in zip(header.attributes, self.values.T, strict=True)
        ]
        return Instances(
            header.attributes,
            columns,
            weights=self.cover[:, 0],
            class_index=header.class_index,
            relationname="prototypes",
        )

    def scaled(self, factor: float | Floats, is_nominal: bool) -> "Summary":
        """As if each prototype had attracted so many times its rows."""
        weights, second = self.cover.T
        cover = np.column_stack([weights * factor, second * factor if is_nominal else second])
        return replace(self, cover=cover)

    def ranking(self, header: Instances) -> dict[str, float]:
        ranked = sorted(header.predictors, key=lambda index: -self.relevance[index])
        return {header.attributes[index].name: float(self.relevance[index]) for index in ranked}

    def segments(self, header: Instances, profile: Profile | None = None) -> Segments:
        figures = self.values, self.views, self.cover, self.relevance
        return Segments(header, *figures, self.conditions, profile, self.overall)

    def arrays(self) -> dict[str, NDArray[Any]]:
        # By attribute, because like values then lie together and compress well.
        arrays = {"typical": self.values.T, "cover": self.cover, "relevance": self.relevance}
        arrays |= {} if self.overall is None else {"overall": self.overall}
        return arrays | (self.conditions.arrays() if self.conditions else {})


def stored_summary(state: State, header: Instances, views: Ints) -> Summary:
    attributes, count = header.num_attributes, len(views)
    values = state.numbers("typical", attributes, count, gaps=True).T
    cover, relevance = state.numbers("cover", count, 2), state.numbers("relevance", attributes)
    overall = state.numbers("overall", 2) if "overall" in state.arrays else None
    summary = Summary(values, views, cover, relevance, stored_conditions(state, header), overall)
    labels = np.array([a.num_values if a.is_nominal else np.inf for a in header.attributes])
    if (values >= labels).any() or (values[:, labels < np.inf] < 0).any():
        raise ValueError("a prototype's description is out of range")
    return summary
