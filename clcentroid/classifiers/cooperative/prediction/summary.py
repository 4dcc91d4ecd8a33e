"""What a model says about itself: its prototypes in the data's units, and the relevance."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats, Ints, ratio
from clcentroid.classifiers.centroid.text import THE_REST, prototype_table
from clcentroid.classifiers.persistence.state import State
from clcentroid.data.columns.attribute import MISSING_CODE
from clcentroid.data.columns.weka_numbers import trimmed
from clcentroid.data.table.bags_of_words import bags_of
from clcentroid.data.table.instances import Instances

_WIDE = 200  # attributes, beyond which the text gives only these numbers of them:
_COLUMNS, _HIGHEST, _RELEVANT = 5, 6, 20
_COMPARED = 2000  # the most relevant attributes, among which the highest are sought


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
            notes["deviation"] = [f"{float(f'{one:.4g}'):.12g}" for one in second]  # 4 digits
        if header.num_attributes > _WIDE or bags_of(header):
            return self._wide_text(header, name, notes)
        ranking, prototypes = self.ranking(header), self.prototypes(header)
        order = [prototypes.index_of(one) for one in (*ranking, header.class_attribute.name)]
        table = prototype_table(name, prototypes.select(order), notes)
        return f"{table}\nRelevance\n{_relevance_lines(ranking.items())}"

    def arrays(self) -> dict[str, NDArray[Any]]:
        # By attribute, because like values then lie together and compress well.
        return {"typical": self.values.T, "cover": self.cover, "relevance": self.relevance}

    def _wide_text(self, header: Instances, name: str, notes: dict[str, list[str]]) -> str:
        """Only the most relevant attributes, and those that set each prototype apart."""
        ranking = list(self.ranking(header).items())
        leading = [header.index_of(attribute) for attribute, _ in ranking[:_COLUMNS]]
        shown = [*leading, header.index_of(header.class_attribute.name)]
        prototypes = replace(self, values=self.values[:, shown]).prototypes(header.select(shown))
        text = prototype_table(name, prototypes, notes)
        if len(ranking) > len(leading):
            text += f"The {_COLUMNS} most relevant of {len(ranking):,} attributes are shown. "
            text += f"{THE_REST}\n"
        if high := "".join(self._high_lines(header)):
            text += f"\nHigher than in the other prototypes\n{high}"
        lines = ranking[:_RELEVANT]
        if rest := [share for _, share in ranking[_RELEVANT:]]:
            lines.append((f"in {len(rest):,} more attributes", sum(rest)))
        return f"{text}\nRelevance\n{_relevance_lines(lines)}"

    def _high_lines(self, header: Instances) -> Iterator[str]:
        """Of the relevant numeric attributes, those in which each prototype is most above usual."""
        is_numeric = np.array([attribute.type == "numeric" for attribute in header.attributes])
        ranked = np.argsort(-self.relevance, kind="stable")
        ranked = ranked[(is_numeric & (self.relevance > 0))[ranked]][:_COMPARED]
        values = self.values[:, ranked]
        with np.errstate(all="ignore"):
            weights = self.cover[:, :1] * ~np.isnan(values)
            gaps = np.nan_to_num(values - np.nansum(weights * values, axis=0) / weights.sum(axis=0))
            merits = np.nan_to_num(gaps / np.abs(gaps).max(axis=0))
        for number, own in enumerate(merits * self.relevance[ranked], 1):
            best = np.argsort(-own, kind="stable")[: min(np.count_nonzero(own > 0), _HIGHEST)]
            if names := [header.attributes[index].name for index in ranked[best]]:
                yield f"{number:7}  {', '.join(names)}\n"


def _relevance_lines(shares: Iterable[tuple[str, float]]) -> str:
    return "".join(f"{share:7.1%}  {attribute}\n" for attribute, share in shares)


def stored_summary(state: State, header: Instances, views: Ints) -> Summary:
    attributes, count = header.num_attributes, len(views)
    values = state.numbers("typical", attributes, count, gaps=True).T
    cover, relevance = state.numbers("cover", count, 2), state.numbers("relevance", attributes)
    summary = Summary(values, views, cover, relevance)
    labels = np.array([a.num_values if a.is_nominal else np.inf for a in header.attributes])
    if (values >= labels).any() or (values[:, labels < np.inf] < 0).any():
        raise ValueError("a prototype's description is out of range")
    return summary
