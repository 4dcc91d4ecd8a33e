"""Models of state version 1: one linear map, then the nearest prototype. They only predict."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from clcentroid import scoring as steps
from clcentroid.arrays import Floats, Ints, offsets
from clcentroid.data.columns.attribute import MISSING_CODE, Column
from clcentroid.data.table.instances import Instances
from clcentroid.models.cooperative.prediction.summary import Summary
from clcentroid.models.swarm.nearest import class_minima, explanation, stored_classes
from clcentroid.scoring.softmax import probabilities
from clcentroid.scoring.state import State

_LABEL_SIZE = 1.3  # of a label's input, beside a numeric input's deviation of 1
_LEAST_DISTANCE = 1e-5
_SCORES_AT_ONCE = 1 << 19

_Described = tuple[steps.Curve | steps.Lookup, Floats]  # an input, and its lines of the table


@dataclass(frozen=True)
class NumberCode:
    """A rising broken line: half the value's rank, half the value itself.

    A missing value takes the mean, and raises a second input if such gaps are common.
    """

    knots: Floats  # 2 × knots: values, and their inputs
    gap_share: Floats  # holds the share of missing values, or nothing

    @property
    def width(self) -> int:
        return 1 + len(self.gap_share)

    def encode(self, column: Column, out: Floats) -> None:
        out[0] = np.interp(column / 2, self.knots[0] / 2, self.knots[1])  # halves cannot overflow
        gaps = np.isnan(column)
        out[0, gaps] = 0
        if len(self.gap_share):
            out[1] = _LABEL_SIZE * (gaps - self.gap_share)

    def decode(self, inputs: Floats) -> Column:
        values = 2 * np.interp(inputs[:, 0], self.knots[1], self.knots[0] / 2)
        is_gap = (inputs[:, 1:] / _LABEL_SIZE + self.gap_share > 0.5).any(axis=1)
        return np.where(is_gap, np.nan, values)

    def described(self, index: int, mapping: Floats) -> Iterator[_Described]:
        """`mapping` has the map's lines for this code's inputs."""
        if self.knots.shape[1] > 1:
            yield steps.Curve(index, self.knots[0]), np.outer(self.knots[1], mapping[0])
        else:
            known = steps.Lookup(index, 1, np.array([0.0, steps.ABSENT]), np.empty(0))
            yield known, np.outer(self.knots[1], mapping[0])
        if len(self.gap_share):
            gaps = steps.Lookup(index, 2, np.arange(2.0), np.empty(0))
            yield gaps, np.outer(_LABEL_SIZE * (np.arange(2.0) - self.gap_share), mapping[1])


@dataclass(frozen=True)
class LabelCode:
    """A table of inputs. The last column serves for a missing or unseen label."""

    table: Floats  # inputs × (labels + 1)
    shown: Ints  # the codes that may stand for a prototype, commonest first

    @property
    def width(self) -> int:
        return len(self.table)

    def encode(self, column: Column, out: Floats) -> None:
        np.take(self.table.astype(out.dtype), column, axis=1, out=out, mode="wrap")

    def decode(self, inputs: Floats) -> Column:
        options = self.table[:, self.shown].astype(np.float64)
        nearest: Ints = ((options**2).sum(axis=0) - 2 * inputs @ options).argmin(axis=1)
        return self.shown[nearest]

    def described(self, index: int, mapping: Floats) -> Iterator[_Described]:
        lines = self.table.T.astype(np.float64) @ mapping
        yield steps.Lookup(index, len(lines), np.arange(float(len(lines)))), lines


class LinearPredictor:
    def __init__(self, state: State, header: Instances) -> None:
        self.state, self._codes = state, _stored_codes(state, header)
        widths = [code.width for code in self._codes.values()]
        self._width = sum(widths)
        self._spans = list(map(slice, offsets(widths), np.cumsum(widths)))
        self._labels, self._classes = stored_classes(state, header.num_classes)
        centroids = state.numbers("centroids", len(self._classes), self._width)
        self._map = state.numbers("map", self._width, None)
        self._mapped = centroids.astype(np.float64) @ self._map
        self._priors = state.numbers("priors", len(self._labels))
        self._power, self._bend = float(state.values["power"]), state.positive("bend")
        self._temperature = state.positive("temperature")

        values = np.full((len(centroids), header.num_attributes), np.nan)
        values[:, header.class_index] = self._labels[self._classes]
        for (index, code), span in zip(self._codes.items(), self._spans, strict=True):
            values[:, index] = code.decode(centroids[:, span])
        relevance = np.zeros(header.num_attributes)
        relevance[list(self._codes)] = state.numbers("relevance", len(self._codes))
        cover = state.numbers("cover", len(centroids), 2)
        self.summary = Summary(values, np.zeros(len(values), np.intp), cover, relevance)

    def distributions(self, data: Instances) -> Floats:
        """A softmax of the squared distances to some power, of which 0 stands for the logarithm."""
        distributions = np.zeros((len(data), data.num_classes))
        distributions[:, self._labels] = self._priors
        if self._width:
            distances = class_minima(self._distances(data), self._classes) + _LEAST_DISTANCE
            scores = distances**self._power if self._power else np.log(distances)
            gaps = (scores - scores.min(axis=1, keepdims=True)) ** self._bend
            distributions[:, self._labels] = probabilities(gaps, self._temperature)
        return distributions

    def explain(self, data: Instances) -> Instances:
        classes = self._labels[self._classes]
        return explanation(self._distances(data), classes, data.class_attribute)

    def described(self, header: Instances) -> steps.Description:
        if not self._width:
            constant = steps.Sum.constant(self._priors)
            return steps.Description(header, constant, steps.Shares(), self._labels)
        parts = zip(self._codes.items(), self._spans, strict=True)
        inputs, lines = zip(
            *(one for (i, code), span in parts for one in code.described(i, self._map[span])),
            strict=True,
        )
        terms = [steps.Nearest(self._mapped, self._classes)]
        biases = np.full(len(self._labels), -_LEAST_DISTANCE)
        link = steps.Power(self._power, self._bend, self._temperature)
        scores = steps.Sum(inputs, np.vstack(lines), terms, biases)
        return steps.Description(header, scores, link, self._labels)

    def _distances(self, data: Instances) -> Iterator[Floats]:
        """Squared, rows × centroids, for one block of rows after another."""
        step = max(_SCORES_AT_ONCE // max(len(self._classes), self._width), 16)
        for first in range(0, len(data), step):
            block = data[first : first + step]
            inputs = np.empty((self._width, len(block)))
            for (index, code), span in zip(self._codes.items(), self._spans, strict=True):
                code.encode(block.columns[index], inputs[span])
            points = inputs.T @ self._map
            distances = (self._mapped**2).sum(axis=1) - 2 * points @ self._mapped.T
            yield np.maximum(distances + (points**2).sum(axis=1, keepdims=True), 0)


def _stored_codes(state: State, header: Instances) -> dict[int, NumberCode | LabelCode]:
    codes: dict[int, NumberCode | LabelCode] = {}
    for index in header.predictors:
        attribute = header.attributes[index]
        if attribute.is_numeric and f"knots {index}" in state.arrays:
            knots = state.numbers(f"knots {index}", 2, None)
            codes[index] = NumberCode(knots, state.numbers(f"gap_share {index}", None))
        elif attribute.is_nominal and f"table {index}" in state.arrays:
            labels = attribute.num_values
            codes[index] = LabelCode(
                state.numbers(f"table {index}", None, labels + 1),
                state.indices(f"shown {index}", None, least=MISSING_CODE, below=labels),
            )
    return codes
