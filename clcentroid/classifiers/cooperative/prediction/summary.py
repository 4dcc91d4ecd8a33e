"""What a model says about itself: its prototypes in the data's units, and the relevance."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats, Ints, ratio
from clcentroid.classifiers.centroid.text import prototype_table
from clcentroid.classifiers.persistence.state import State
from clcentroid.data.columns.attribute import MISSING_CODE
from clcentroid.data.columns.weka_numbers import trimmed
from clcentroid.data.table.instances import Instances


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

    def ranking(self, header: Instances) -> dict[str, float]:
        ranked = sorted(header.predictors, key=lambda index: -self.relevance[index])
        return {header.attributes[index].name: float(self.relevance[index]) for index in ranked}

    def text(self, header: Instances, name: str) -> str:
        weights, second = self.cover.T
        notes = {"view": [str(view + 1) for view in self.views]} if self.views.any() else {}
        notes["rows"] = [trimmed(weight, 1) for weight in weights]
        if header.class_attribute.is_nominal:
            notes["purity"] = ["-" if np.isnan(s) else f"{s:.1%}" for s in ratio(second, weights)]
        else:
            notes["deviation"] = [f"{deviation:.4g}" for deviation in second]
        ranking, prototypes = self.ranking(header), self.prototypes(header)
        order = [prototypes.index_of(one) for one in (*ranking, header.class_attribute.name)]
        lines = "".join(f"{share:7.1%}  {attribute}\n" for attribute, share in ranking.items())
        return f"{prototype_table(name, prototypes.select(order), notes)}\nRelevance\n{lines}"

    def arrays(self) -> dict[str, NDArray[Any]]:
        # By attribute, because like values then lie together and compress well.
        return {"typical": self.values.T, "cover": self.cover, "relevance": self.relevance}


def stored_summary(state: State, header: Instances, views: Ints) -> Summary:
    attributes, count = header.num_attributes, len(views)
    values = state.numbers("typical", attributes, count, gaps=True).T
    cover, relevance = state.numbers("cover", count, 2), state.numbers("relevance", attributes)
    summary = Summary(values, views, cover, relevance)
    labels = np.array([a.num_values if a.is_nominal else np.inf for a in header.attributes])
    if (values >= labels).any() or (values[:, labels < np.inf] < 0).any():
        raise ValueError("a prototype's description is out of range")
    return summary
