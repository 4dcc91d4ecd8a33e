"""A table's attributes as coordinates: min-max scaling, one-hot labels and mean imputation."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from clcentroid.arrays import Floats
from clcentroid.data.columns.attribute import MISSING_CODE, Column, missing_column
from clcentroid.data.table.headers import with_labels
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import check_room_to_train
from clcentroid.scoring.state import State

FAR = 1e6  # in training ranges; keeps distances finite for any value
_WORKING_BYTES = 16  # for each coordinate of each row: the least that any training takes


@dataclass(frozen=True)
class Encoder:
    """A numeric attribute is scaled by its training range; a nominal one has a 0/1 coordinate for
    each label seen in training. A missing value or another label takes the training mean.

    An attribute that is constant in training tells nothing, and has no coordinate.

    Unless `scaled`, numbers stay as they are, constant attributes are kept, and a label that
    training did not see is all zeros. That is what scikit-learn's estimators expect.
    """

    attributes: NDArray[np.int32]  # of each coordinate, ascending
    labels: NDArray[np.int32]  # of each coordinate; -1 for a numeric attribute
    means: Floats  # of each coordinate
    ranges: Floats  # of each attribute: least and greatest value, or NaN
    scaled: bool = True

    @staticmethod
    def fit(data: Instances, scaled: bool = True) -> "Encoder":
        ranges = np.full((data.num_attributes, 2), np.nan)
        attributes: list[int] = []
        labels: list[int] = []
        means: list[float] = []
        for index in data.predictors:
            column = data.columns[index]
            is_nominal = data.attributes[index].is_nominal
            known = column >= 0 if is_nominal else ~np.isnan(column)
            column, weights = column[known], data.weights[known]
            if len(column):
                ranges[index] = column.min(), column.max()
            low, high = ranges[index]
            if scaled and not low / 2 < high / 2:
                continue
            if is_nominal:
                shares = np.bincount(column, weights) / weights.sum()
                labels += np.flatnonzero(shares).tolist()
                means += shares[shares > 0].tolist()
            else:
                labels.append(MISSING_CODE)
                values = _scaled(column, low, high) if scaled else column
                means.append((values * weights).sum() / (weights.sum() or 1))
            attributes += [index] * (len(labels) - len(attributes))
        advice = "each label is a column, so --ignore identifiers, " * (
            len(means) > 2 * data.num_attributes
        )
        check_room_to_train(data, _WORKING_BYTES * len(means) * len(data), advice)
        coordinates = np.array(attributes, np.int32), np.array(labels, np.int32), np.array(means)
        return Encoder(*coordinates, ranges, scaled)

    def encode(self, data: Instances, dtype: DTypeLike = np.float64) -> Floats:
        """Rows × coordinates."""
        points = np.empty((len(self.means), len(data)), dtype)
        for index, span in self.spans().items():
            column = data.columns[index]
            if data.attributes[index].is_nominal:
                matches = self.labels[span, None] == column
                known = matches.any(axis=0) if self.scaled else column >= 0
                points[span] = np.where(known, matches, self.means[span, None])
            else:
                values = _scaled(column, *self.ranges[index]) if self.scaled else column
                points[span] = np.where(np.isnan(values), self.means[span], values)
        return points.T

    def decode(self, points: Floats, header: Instances, given: Mapping[int, Column]) -> Instances:
        """Rows in the data's own units, with the `given` columns. Of labels, the largest wins."""
        spans = self.spans()
        columns = [missing_column(attribute, len(points)) for attribute in header.attributes]
        for index in header.predictors:
            low, high = self.ranges[index]
            is_nominal = header.attributes[index].is_nominal
            if index not in spans:
                constant = int(np.nan_to_num(low, nan=MISSING_CODE)) if is_nominal else low
                columns[index] = np.full(len(points), constant)
            elif is_nominal:
                columns[index] = self.labels[spans[index]][points[:, spans[index]].argmax(axis=1)]
            else:
                share = points[:, spans[index].start].astype(np.float64)
                columns[index] = low * (1 - share) + high * share
        columns = [given.get(index, column) for index, column in enumerate(columns)]
        return Instances(header.attributes, columns, class_index=header.class_index)

    def with_header(self, header: Instances) -> tuple["Encoder", Instances]:
        """Both with only the labels that have a coordinate."""
        spans = self.spans()
        kept = with_labels(header, {index: self.labels[span] for index, span in spans.items()})
        labels, ranges = self.labels.copy(), self.ranges.copy()
        for index, (old, new) in enumerate(zip(header.attributes, kept.attributes, strict=True)):
            if old.values != new.values:
                labels[spans.get(index, slice(0))] = range(new.num_values)
                ranges[index] = (0, new.num_values - 1) if new.values else np.nan
        return replace(self, labels=labels, ranges=ranges), kept

    def names(self, header: Instances) -> list[str]:
        """Of the coordinates."""
        pairs = zip(map(header.attribute, self.attributes), self.labels, strict=True)
        return [a.name if label < 0 else f"{a.name} = {a.values[label]}" for a, label in pairs]

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {f"cube_{name}": array for name, array in vars(self).items() if name != "scaled"}

    @staticmethod
    def from_state(state: State, header: Instances) -> "Encoder":
        count = header.num_attributes
        attributes = state.indices("cube_attributes", None, below=count)
        label_counts = np.array([attribute.num_values for attribute in header.attributes])
        labels = state.indices("cube_labels", len(attributes), least=-1, below=label_counts.max())
        ranges = state.numbers("cube_ranges", count, 2, gaps=True)
        is_nominal = np.array([attribute.is_nominal for attribute in header.attributes])
        if not (
            (np.diff(attributes) >= ~is_nominal[attributes[1:]]).all()
            and header.class_index not in attributes
            and ((labels >= 0) == is_nominal[attributes]).all()
            and (labels < label_counts[attributes]).all()
            and (ranges[attributes, 0] < ranges[attributes, 1]).all()
            and not (is_nominal & ((ranges[:, 0] < 0) | (ranges[:, 0] >= label_counts))).any()
        ):
            raise ValueError("the coordinates do not fit the attributes")
        return Encoder(attributes, labels, state.numbers("cube_means", len(attributes)), ranges)

    def spans(self) -> dict[int, slice]:
        indices, starts, counts = np.unique(self.attributes, return_index=True, return_counts=True)
        spans = map(slice, starts.tolist(), (starts + counts).tolist())
        return dict(zip(indices.tolist(), spans, strict=True))


def _scaled(column: Column, low: float, high: float) -> NDArray[np.float64]:
    with np.errstate(over="ignore"):  # halves, as the widest ranges exceed the largest float
        scaled: NDArray[np.float64] = (column / 2 - low / 2) / (high / 2 - low / 2)
    return scaled.clip(-FAR, FAR)
