"""From a model's scores to what users ask for: distributions, numbers, intervals and reasons."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import with_column
from clcentroid.models.cooperative.prediction import contributions
from clcentroid.models.cooperative.prediction.scoring import Scoring
from clcentroid.models.cooperative.prediction.summary import Summary, stored_summary
from clcentroid.models.cooperative.prediction.views import Model, stored_model
from clcentroid.models.swarm.nearest import explanation_table
from clcentroid.scoring.softmax import probabilities
from clcentroid.scoring.state import State

STATE_VERSION = 3


class Scaling(NamedTuple):
    """Between a numeric class and the number of about unit size that is learned in its place."""

    offset: float
    unit: float
    is_logarithmic: bool  # the scores then give that number's logarithm
    least: float = -inf  # no prediction or bound is lower

    def numbers(self, scores: Floats) -> Floats:
        values = scores[1] - scores[0]
        numbers: Floats = np.exp(np.minimum(values, 30)) if self.is_logarithmic else values
        return np.maximum(self.offset + self.unit * numbers, self.least)

    def parts(self, parts: Floats) -> Floats:
        """Contributions to the scores' difference, the base value last, as ones to the number."""
        base = parts[..., -1:].copy()
        if self.is_logarithmic:  # each keeps its share of the way from the base to the number
            way = np.minimum(parts.sum(axis=-1, keepdims=True), 30) - base
            base = np.exp(base)
            parts *= base * np.divide(np.expm1(way), way, np.ones_like(way), where=way != 0)
        parts *= self.unit
        parts[..., -1:] = self.offset + self.unit * base
        way, room = parts[..., :-1].sum(axis=-1, keepdims=True), self.least - parts[..., -1:]
        is_held = way < np.minimum(room, 0)  # at the floor, each keeps its share of the way to it
        parts[..., :-1] *= np.divide(np.minimum(room, 0), way, np.ones_like(way), where=is_held)
        return parts


class ErrorModel(NamedTuple):
    """How large a regression's errors are. Its class column holds the predicted number."""

    model: Model  # of the logarithm of the absolute error, but for a constant
    quantiles: Floats  # of the held-out errors over that size, at even steps from 0 to 1

    def sizes(self, data: Instances, predicted: Floats, device: str | int | None) -> Floats:
        scores = Scoring(self.model).scores_of(with_predictions(data, predicted), device)
        return Scaling(0, 1, True).numbers(scores)


@dataclass(frozen=True)
class Predictor:
    model: Model
    summary: Summary
    labels: Ints  # the classes that occur in training; none for a numeric class
    mean_parts: Floats  # of the training rows, from which contributions are measured
    scaling: Scaling | None = None
    errors: ErrorModel | None = None

    def distributions(self, data: Instances, device: str | int | None) -> Floats:
        scores = self._scoring.scores_of(data, device).T
        distributions = np.zeros((len(data), data.num_classes))
        distributions[:, self.labels] = probabilities(scores.max(axis=1, keepdims=True) - scores, 1)
        return distributions

    def classes(self, data: Instances, device: str | int | None) -> Ints:
        """The most probable of each of `distributions`."""
        classes: Ints = self.labels[self._scoring.scores_of(data, device).argmax(axis=0)]
        return classes.astype(np.intp, copy=False)

    def numbers(self, data: Instances, device: str | int | None) -> Floats:
        assert self.scaling is not None
        return self.scaling.numbers(self._scoring.scores_of(data, device))

    def intervals(self, data: Instances, coverage: float, device: str | int | None) -> Floats:
        assert self.scaling is not None
        assert self.errors is not None
        predicted, quantiles = self.numbers(data, device), self.errors.quantiles
        levels = np.linspace(0, 1, len(quantiles))
        low, high = np.interp([(1 - coverage) / 2, (1 + coverage) / 2], levels, quantiles)
        reach = np.outer(self.errors.sizes(data, predicted, device), [min(low, 0), max(high, 0)])
        intervals: Floats = predicted[:, None] + reach
        return intervals.clip(min=0 if self.scaling.is_logarithmic else self.scaling.least)

    def contributions(self, data: Instances, device: str | int | None) -> Floats:
        scores, model = self._scoring.scores_of(data, device), self.model
        if self.scaling is None:
            return contributions.class_parts(model, self.mean_parts, data, scores, self.labels)
        numbers = self.scaling.numbers(scores)
        return contributions.number_parts(model, self.mean_parts, data, numbers, self.scaling.parts)

    def explain(self, data: Instances) -> Instances:
        blocks = (self.model.points(positions) for positions in self.model.positions(data))
        reasons = self._class_reasons if self.scaling is None else self._number_reasons
        found = np.hstack([reasons(points) for block in blocks for points in block])
        if self.scaling is not None:
            attributes = [Attribute("prototype"), Attribute("distance")]
            columns = [found[0] + 1, np.sqrt(found[1]).round(4)]
            return Instances(attributes, columns, class_index=None, relationname="explanation")
        return explanation_table(found, self.labels[self.model.classes], data.class_attribute)

    @property
    def state(self) -> State:
        arrays = self.model.arrays() | self.summary.arrays() | {"mean parts": self.mean_parts}
        if self.scaling is None or self.errors is None:
            return State({}, arrays | {"labels": self.labels}, version=STATE_VERSION)
        errors = self.errors.model.arrays() | {"quantiles": self.errors.quantiles}
        arrays |= {f"error {name}": array for name, array in errors.items()}
        values = {name: value for name, value in self.scaling._asdict().items() if value != -inf}
        # Under a key of its own, so that a release that would miss the floor fails on a pickle too.
        return State({"scaling": values}, arrays, version=STATE_VERSION)

    @cached_property
    def _scoring(self) -> Scoring:
        return Scoring(self.model)

    def _class_reasons(self, points: Floats) -> Floats:
        """In the view that most favours the predicted class over the next: their nearest
        prototypes, and the squared distances to those.
        """
        scores, rows = self.model.scores_at(points), np.arange(points.shape[1])
        pair = np.argsort(-scores, axis=0, kind="stable")[[0, min(1, len(scores) - 1)]]
        found = []
        for (view, own), first in zip(self.model.by_view(points), self.model.firsts, strict=True):
            (winners, near), (rivals, far) = (view.nearest(own, classes) for classes in pair)
            lead = np.subtract(*view.scores(own)[pair, rows])
            found.append([lead, first + winners, first + rivals, near, far])
        return _of_best_view(np.array(found))

    def _number_reasons(self, points: Floats) -> Floats:
        """Of the views' nearest prototypes, the one whose rows are most alike in their numbers."""
        return _of_best_view(np.array(list(self._nearest_by_view(points))))

    def _nearest_by_view(self, points: Floats) -> Iterator[list[Floats]]:
        for (view, own), first in zip(self.model.by_view(points), self.model.firsts, strict=True):
            nearest, distances = view.nearest(own)
            yield [-self.summary.cover[first + nearest, 1], (first + nearest) * 1.0, distances]


def _of_best_view(found: Floats) -> Floats:
    """From views × fields × rows, the other fields of the view whose first field is largest."""
    best: Floats = found[found[:, 0].argmax(axis=0), 1:, np.arange(found.shape[2])].T
    return best


def with_predictions(data: Instances, predicted: Floats) -> Instances:
    """A table without a class, in which the predictions stand in the class's place."""
    return with_column(data, data.index_of(data.class_attribute.name), predicted).with_class(None)


def stored_predictor(state: State, header: Instances) -> Predictor:
    is_nominal = header.class_attribute.is_nominal
    labels = np.empty(0, np.intp)
    if is_nominal:
        labels = state.indices("labels", None, below=header.num_classes)
        if not len(labels) or (np.diff(labels) <= 0).any():
            raise ValueError("the classes are not in order")
    model = stored_model(state, header, len(labels) if is_nominal else 2)
    means = state.numbers("mean parts", *contributions.mean_parts_shape(model, not is_nominal))
    predictor = Predictor(model, stored_summary(state, header, model.view_numbers), labels, means)
    if is_nominal:
        return predictor

    values = state.values["scaling"] if state.version > 2 else state.values
    scaling = Scaling(
        float(values["offset"]),
        float(values["unit"]),
        bool(values["is_logarithmic"]),
        float(values.get("least", -inf)),
    )
    own = State({}, {n.removeprefix("error "): a for n, a in state.arrays.items() if "error " in n})
    error_model = stored_model(own, with_predictions(header, np.empty(0)), 2)
    errors = ErrorModel(error_model, own.numbers("quantiles", None))
    if not (len(errors.quantiles) and np.isfinite(scaling[:2]).all() and scaling.least < inf):
        raise ValueError("the class's scale is wrong")
    return replace(predictor, scaling=scaling, errors=errors)
