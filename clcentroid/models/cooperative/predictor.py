"""A trained `cooperative`: its scoring model, what it knows of its training rows, and its state."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats, Ints
from clcentroid.data.table.instances import Instances, result_table
from clcentroid.data.table.sparse import with_column
from clcentroid.errors import ClcentroidError
from clcentroid.inspection.contributions import ShapeParts, mean_parts_shape
from clcentroid.inspection.profile import Profile
from clcentroid.inspection.segments import Segments, stored_overall, stored_values
from clcentroid.inspection.shapes import ShapeRecord, Shapes, line_effects
from clcentroid.inspection.traits import Conditions, stored_conditions
from clcentroid.models.swarm.nearest import explanation_table
from clcentroid.scoring.batch import BatchPredictor, Device, resolution_of
from clcentroid.scoring.dates import PARTS, part_attribute
from clcentroid.scoring.inputs import ABSENT, Curve, Input, Lookup, SparseInputs, line_starts
from clcentroid.scoring.links import Number, Softmax
from clcentroid.scoring.model import Closeness, Description, Sum
from clcentroid.scoring.state import State

STATE_VERSION = 3

ERROR_LINK = Number(is_logarithmic=True)


class Stage(NamedTuple):
    """One size that was tried, with an estimate of its error on new rows: the share of their weight
    or, for a number, of the loss that a constant has on them.
    """

    centroids: int
    validation_error: float
    chosen: bool


class Checked(NamedTuple):
    """A committee member's held-out loss after so many steps, as a share of a constant's."""

    member: str
    step: int
    loss: float
    chosen: bool


@dataclass(frozen=True)
class PrototypeSummary:
    """The prototypes in the data's own units, and the attributes' relevance."""

    values: Floats  # prototypes × attributes, the class too; a label is its index
    views: Ints  # of each prototype, from 0
    cover: Floats  # prototypes × 2: the weight that each attracts, and of that the weight of its
    # class or, for a number, its standard deviation there
    relevance: Floats  # of each attribute
    conditions: Conditions | None = None  # that set the larger segments apart
    overall: Floats | None = None  # as in `Segments`

    def __post_init__(self) -> None:
        if (self.cover < 0).any():  # as a damaged file may have it
            raise ValueError("a prototype's weight is negative")

    def scaled(self, factor: float | Floats, is_nominal: bool) -> "PrototypeSummary":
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


class ErrorModel(NamedTuple):
    """How large a regression's errors are. Its class column holds the predicted number."""

    model: Sum  # of the logarithm of the absolute error, but for a constant
    quantiles: Floats  # of the held-out errors over that size, at even steps from 0 to 1

    def sizes(self, data: Instances, predicted: Floats, device: Device) -> Floats:
        table = with_predictions(data, predicted)
        return BatchPredictor(description_of(data, self.model, ERROR_LINK)).numbers(table, device)

    def at(self, *levels: float) -> Floats:
        return np.asarray(np.interp(levels, np.linspace(0, 1, len(self.quantiles)), self.quantiles))


def with_predictions(data: Instances, predicted: Floats) -> Instances:
    """A table without a class, in which the predictions stand in the class's place."""
    return with_column(data, data.index_of(data.class_attribute.name), predicted).with_class(None)


def description_of(
    header: Instances, model: Sum, scaling: Number | None, labels: Ints | None = None
) -> Description:
    """With `scaling` for a number, or else with the classes `labels` that occur in training."""
    if scaling is None:
        return Description(header.header(), model, Softmax(), labels)
    return Description(header.header(), model, replace(scaling, resolution=resolution_of(model)))


@dataclass(frozen=True)
class Predictor:
    description: Description
    summary: PrototypeSummary
    mean_parts: Floats  # of the training rows, from which contributions are measured
    errors: ErrorModel | None = None
    version1: State | None = None  # what it was converted from; such a model has no mean parts
    shapes: ShapeRecord | None = None  # earlier versions, `map` and `epochs` give none

    @property
    def model(self) -> Sum:
        assert isinstance(self.description.scores, Sum)
        return self.description.scores

    @property
    def labels(self) -> Ints:
        """The classes that occur in training; none for a numeric class."""
        return np.empty(0, np.intp) if self.description.labels is None else self.description.labels

    @property
    def scaling(self) -> Number | None:
        """From the number of about unit size that is learned, to a numeric class."""
        return link if isinstance(link := self.description.link, Number) else None

    @cached_property
    def batches(self) -> BatchPredictor:
        return BatchPredictor(self.description)

    def as_parts(self, effects: Floats) -> Floats:
        """As in `mean_parts`, where each of two classes has half of an effect."""
        return (effects / (2 if len(self.labels) == 2 else 1)).astype(np.float32)

    def shape_parts(self, profile: Profile | None) -> ShapeParts | None:
        """None where the contributions are the shapes anyway, or there are none."""
        if not (profile and self.shapes and self.model.views and len(self.model.table)):
            return None
        if "_shape_parts" not in vars(self):  # it takes longer than a few rows' contributions
            model, shapes = self.model, Shapes.of_model(self.description, self.shapes, profile, [])
            lines = line_effects(model, self.shapes.of_views)
            centres = [sum(shapes.of(n).centre for n in shapes.family(i)) for i in model.attributes]
            means = np.array(centres).reshape(-1, lines.shape[1]).T / (shapes.unit or 1)
            vars(self)["_shape_parts"] = ShapeParts(self.as_parts(lines), self.as_parts(means))
        found: ShapeParts = vars(self)["_shape_parts"]
        return found

    def intervals(self, data: Instances, coverage: float, device: Device) -> Floats:
        assert self.scaling is not None
        assert self.errors is not None
        predicted = self.batches.numbers(data, device)
        low, high = self.errors.at((1 - coverage) / 2, (1 + coverage) / 2)
        reach = np.outer(self.errors.sizes(data, predicted, device), [min(low, 0), max(high, 0)])
        intervals: Floats = predicted[:, None] + reach
        return intervals.clip(min=0 if self.scaling.is_logarithmic else self.scaling.least)

    def quantiles(self, data: Instances, levels: list[float], own: float, device: Device) -> Floats:
        """Around the predicted one, whose level is `own`. They cannot cross, as a row's size of
        error multiplies the same rising numbers for all.
        """
        assert self.scaling is not None
        assert self.errors is not None
        predicted, at = self.batches.numbers(data, device), self.errors.at
        reach = np.outer(self.errors.sizes(data, predicted, device), at(*levels) - at(own))
        return np.asarray(predicted[:, None] + reach).clip(min=self.scaling.least)

    def explain(self, data: Instances) -> Instances:
        if not self.model.views:
            raise ClcentroidError(
                "this model has no prototypes to explain by, as max_centroids is 0; ask for reasons"
            )
        views = slice(None)
        if self.summary.overall is not None:  # only the view that `show` lists
            views = slice(first := self.summary.segments(data).view_order[0], first + 1)
        blocks = (own for block in self.model.positions(data) for own in self.model.points(block))
        found = np.hstack([self._nearest(points, views) for points in blocks])
        if self.scaling is None:
            return explanation_table(found, self.labels[self.model.owners], data.class_attribute)
        columns = {"prototype": found[0] + 1, "distance": np.sqrt(found[1]).round(4)}
        return result_table("explanation", columns)

    def _nearest(self, points: Floats, views: slice) -> Floats:
        """The nearest prototypes of the best two classes, and then the squared distances to them,
        in the view that most favours the best. For a number, there is one prototype, from the view
        where its rows' numbers are most alike.
        """
        model, rows, by_view = self.model, np.arange(points.shape[1]), []
        scores = model.scores_at(points)
        if self.version1:  # which went by distance alone
            scores = scores - model.biases[:, None]
        pair = np.argsort(-scores, axis=0, kind="stable")[[0, min(1, len(scores) - 1)]]
        each = list(zip(model.by_view(points), model.first_prototypes, strict=True))
        for (view, own), first in each[views]:
            if self.scaling is None:
                (winners, near), (rivals, far) = (view.nearest(own, classes) for classes in pair)
                lead = np.subtract(*view.scores(own)[pair, rows])
                by_view.append([lead, first + winners, first + rivals, near, far])
            else:
                nearest, near = view.nearest(own)
                by_view.append([-self.summary.cover[first + nearest, 1], first + nearest, near])
        found = np.array(by_view)
        return found[found[:, 0].argmax(axis=0), 1:, rows].T


def state_of(predictor: Predictor) -> State:
    if predictor.version1:
        return predictor.version1
    arrays = _model_arrays(predictor.model) | predictor.summary.arrays()
    arrays["mean parts"] = predictor.mean_parts
    if not ((scaling := predictor.scaling) and (errors := predictor.errors)):
        return State({}, arrays | {"labels": predictor.labels}, version=STATE_VERSION)
    error_arrays = _model_arrays(errors.model) | {"quantiles": errors.quantiles}
    arrays |= {f"error {name}": array for name, array in error_arrays.items()}
    values = {name: getattr(scaling, name) for name in ("offset", "unit", "is_logarithmic")}
    values |= {"least": scaling.least} if scaling.least > -inf else {}
    values |= {} if scaling.exposure is None else {"exposure": scaling.exposure}
    # Under a key of its own, so that a release that would miss the floor fails on a pickle too.
    return State({"scaling": values}, arrays, version=STATE_VERSION)


def _model_arrays(model: Sum) -> dict[str, NDArray[Any]]:
    views, arrays = model.views, _input_arrays(model.inputs)
    prototypes = [np.empty(0, np.float16), *(view.prototypes for view in views)]
    if model.sparse:
        arrays |= {"sparse": model.sparse.attributes.astype(np.int32), "units": model.sparse.units}
    if model.date_parts:
        arrays["parts"] = np.array([PARTS.index(one.part) for one in model.inputs], np.int32)
    return arrays | {
        "table": model.table,
        "views": np.array([view.prototypes.shape for view in views], np.int32).reshape(-1, 2),
        "gains": np.array([view.gain for view in views]),
        "prototypes": np.concatenate(prototypes, axis=None),
        "classes": model.owners.astype(np.int32),
        "biases": model.biases,
    }


def _input_arrays(inputs: Sequence[Input]) -> dict[str, NDArray[Any]]:
    """A line of `inputs` for each, and their arrays one after another."""
    bounds: list[Floats] = [np.empty(0)]
    lines, places = [], [np.empty(0, np.float32)]
    for one in inputs:
        if isinstance(one, Curve):
            lines.append((one.attribute, one.lines, 0))
            bounds.append(one.knots)
        else:
            lines.append((one.attribute, one.lines, len(one.positions)))
            places.append(one.positions.astype(np.float32))
            bounds += [] if one.edges is None else [one.edges]
    return {
        "inputs": np.array(lines, np.int32).reshape(-1, 3),
        "bounds": np.concatenate(bounds),
        "places": np.concatenate(places),
    }


def stored_predictor(state: State, header: Instances) -> Predictor:
    """Of state version 2 or 3."""
    labels, scaling, errors = None, None, None
    if header.class_attribute.is_nominal:
        labels = state.indices("labels", None, below=header.num_classes)
        if not len(labels) or (np.diff(labels) <= 0).any():
            raise ValueError("the classes are not in order")
    else:
        scaling, errors = _stored_scaling(state, header), _stored_errors(state, header)
    model = _stored_model(state, header, 2 if labels is None else len(labels))
    means = state.numbers("mean parts", *mean_parts_shape(model))
    summary = PrototypeSummary(
        values=stored_values(state, "typical", header, len(model.owners)),
        views=model.view_numbers,
        cover=state.numbers("cover", len(model.owners), 2),
        relevance=state.numbers("relevance", header.num_attributes),
        conditions=stored_conditions(state, header),
        overall=stored_overall(state, "overall", header),
    )
    return Predictor(description_of(header, model, scaling, labels), summary, means, errors)


def _stored_scaling(state: State, header: Instances) -> Number:
    values = state.values["scaling"] if state.version > 2 else state.values
    offset, unit, least = map(float, (values["offset"], values["unit"], values.get("least", -inf)))
    numeric = {index: index for index in header.predictors if header.attributes[index].is_numeric}
    exposure = numeric[values["exposure"]] if "exposure" in values else None
    if not (np.isfinite([offset, unit]).all() and least < inf):
        raise ValueError("the class's scale is wrong")
    return Number(offset, unit, bool(values["is_logarithmic"]), least=least, exposure=exposure)


def _stored_errors(state: State, header: Instances) -> ErrorModel:
    own = State({}, {n.removeprefix("error "): a for n, a in state.arrays.items() if "error " in n})
    if not len(quantiles := own.numbers("quantiles", None)):
        raise ValueError("the class's scale is wrong")
    return ErrorModel(_stored_model(own, with_predictions(header, np.empty(0)), 2), quantiles)


def _stored_model(state: State, header: Instances, class_count: int) -> Sum:
    inputs, sparse = _stored_inputs(state, header), _stored_sparse_inputs(state, header)
    slots = int(line_starts(inputs)[-1]) + (len(sparse.attributes) if sparse else 0)
    sizes, ranks = state.indices("views", None, 2, least=1, below=2**20).astype(np.int64).T
    table = state.numbers("table", slots, None)
    classes = state.indices("classes", int(sizes.sum()), below=class_count)
    parts = zip(
        np.split(state.numbers("prototypes", int(sizes @ ranks)), (sizes * ranks).cumsum())[:-1],
        np.split(classes, sizes.cumsum())[:-1],
        state.numbers("gains", len(sizes)).tolist(),
        strict=True,
    )
    views = [Closeness(flat.reshape(len(own), -1), own, gain) for flat, own, gain in parts]
    if table.shape[1] - ranks.sum() not in (0 if views else class_count, class_count):
        raise ValueError("the table does not fit the views")
    for view in views:
        if (np.diff(view.owners) < 0).any() or len(np.unique(view.owners)) < class_count:
            raise ValueError("the prototypes' classes are not in order")
    return Sum.of_views(inputs, table, views, state.numbers("biases", class_count), sparse)


def _stored_inputs(state: State, header: Instances) -> list[Input]:
    bounds, places = state.numbers("bounds", None), state.numbers("places", None)
    inputs: list[Input] = []
    lines = state.indices("inputs", None, 3, below=2**31).tolist()
    has_parts = "parts" in state.arrays
    parts = state.indices("parts", None, below=len(PARTS)) if has_parts else [0] * len(lines)
    for (index, slots, size), part in zip(lines, map(PARTS.__getitem__, parts), strict=True):
        whole = header.attributes[index]
        attribute = part_attribute(whole, part) if part else whole
        wanted = 0 if attribute.is_nominal else size - 2 if size else slots
        own_bounds, bounds = np.split(bounds, [wanted])
        own_places, places = np.split(places, [size])
        if not (
            index != header.class_index
            and (whole.type == "date" or not part)
            and (len(own_bounds), len(own_places)) == (wanted, size)
            and (attribute.is_numeric or size == attribute.num_values + 1)
            and 0 <= own_places.max(initial=0) <= slots - 1
        ):
            raise ValueError("an input does not fit its attribute")
        edges = own_bounds if attribute.is_numeric else None
        one = Lookup(index, slots, own_places, edges) if size else stored_curve(index, own_bounds)
        inputs.append(replace(one, part=part) if part else one)
    return inputs


def stored_curve(attribute: int, knots: Floats) -> Input:
    """A stored curve may have a single knot, and then only tells that a value is there."""
    if len(knots) == 1:
        return Lookup(attribute, 1, np.array([0.0, ABSENT]), np.empty(0))
    return Curve(attribute, knots)


def _stored_sparse_inputs(state: State, header: Instances) -> SparseInputs | None:
    if "sparse" not in state.arrays:
        return None
    attributes = state.indices("sparse", None, below=header.num_attributes)
    units = state.numbers("units", len(attributes))
    if header.class_index in attributes or (units <= 0).any():
        raise ValueError("a sparse input does not fit its attribute")
    return SparseInputs(attributes, units)
