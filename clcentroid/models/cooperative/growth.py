"""Giving a model the inputs, knots, classes and views that more rows call for.

But for new classes, the grown model predicts as before.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, members
from clcentroid.data.table.instances import Instances
from clcentroid.inspection.profile import Distribution, Profile
from clcentroid.models.cooperative.encoding import (
    Granularity,
    InputEncoder,
    coded_columns,
    knot_count,
)
from clcentroid.scoring.model import Closeness, Curve, Input, Lookup, Sum

_MOST_KNOTS = 80
_OUTSIDE = 0.01  # the share of all rows beyond the outer knots that calls for more of them
_LEAST_LABEL_ROWS = 5  # among the new ones, for a slot of its own
_MOST_LABELS = 400
_MOST_ATTRIBUTES = 100  # a table with more was screened, so unused ones are no oversight
_RANK = 4
_SPREAD = 0.7


class _Lines(NamedTuple):
    input: Input
    lines: Floats  # its part of the table


def with_finer_inputs(
    model: Sum, data: Instances, profile: Profile, monotone: Mapping[int, int]
) -> Sum:
    """`profile` is of the earlier rows and `data` together."""
    table = model.table.astype(np.float64)
    *own, sparse_lines = np.split(table, model.starts[1:])
    parts = list(map(_Lines, model.inputs, own))
    wanted = knot_count(profile.rows, len({one.attribute for one in model.inputs}))
    for number, (one, lines) in enumerate(parts):
        distribution = profile.of(one.attribute)
        if isinstance(one, Curve):
            parts[number] = _with_knots(one, lines, distribution, wanted)
        elif one.edges is None and not is_curved(one):
            parts[number] = _with_slots(one, lines, data.columns[one.attribute])
    unused = _unused(model, data, monotone)
    parts += [_Lines(one, np.zeros((one.lines, table.shape[1]))) for one in unused]
    parts.sort(key=lambda part: not is_curved(part.input))
    table = np.vstack([*(part.lines for part in parts), sparse_lines])
    return replace(model, inputs=[part.input for part in parts], table=table)


def is_curved(one: Input) -> bool:
    """A target code is a lookup of positions on a curve."""
    return isinstance(one, Curve) or bool((one.positions % 1).any())


def with_additive_term(model: Sum) -> Sum:
    missing = sum(view.width for view in model.views) + len(model.biases) - model.table.shape[1]
    return model.with_views(model.views, np.pad(model.table, ((0, 0), (0, missing))))


def with_classes(
    model: Sum, kept: Ints, rows: Instances, classes: Ints, prior: Floats, spare: int
) -> tuple[Sum, Ints]:
    """Its classes become those numbered `kept` of all that `prior` has the log shares of. The
    others get prototypes at their rows. Also returns each prototype's earlier number, or -1.
    """
    added = np.setdiff1d(np.arange(len(prior)), kept)
    if not len(added):
        return model, np.arange(len(model.owners))
    most = max(spare // len(added) // len(model.views), 1)
    sizes = np.array([min(len(view.owners) // len(kept), most) for view in model.views])
    chosen = [np.flatnonzero(classes == one)[: sizes.max()] for one in added]
    points = _points(model, rows[np.concatenate([np.resize(own, sizes.max()) for own in chosen])])
    views, origins = [], []
    biases = np.full(len(prior), np.mean(model.biases - prior[kept])) + prior
    for (view, own), size, first in zip(
        model.by_view(points), sizes, model.first_prototypes, strict=True
    ):
        places = own.T.reshape(len(added), -1, view.width)
        places = (0.7 * places + 0.3 * places.mean(axis=1, keepdims=True))[:, :size]
        owners = np.append(kept[view.owners], added.repeat(size))
        order = np.argsort(owners, kind="stable")
        prototypes = np.vstack([view.prototypes, *places])
        views.append(Closeness(prototypes[order], owners[order], view.gain))
        origins.append(np.where(order < len(view.owners), first + order, -1))
    biases[kept] = model.biases
    coordinates, terms = np.hsplit(model.table, [sum(view.width for view in views)])
    additive = np.repeat(terms.mean(axis=1, keepdims=True), len(prior), 1) if terms.size else terms
    if terms.size:
        additive[:, kept] = terms
    table = np.hstack([coordinates, additive])
    return replace(model, biases=biases).with_views(views, table), np.concatenate(origins)


def with_views(
    model: Sum, count: int, per_class: int, gain: float, rows: Instances, seed: int
) -> Sum:
    """Random projections, in which all classes' prototypes start at the same places."""
    random, classes = np.random.default_rng(seed), len(model.biases)
    owners, slots = members(np.diff(model.starts))
    is_curve = np.array(list(map(is_curved, model.inputs)), bool)[owners, None]
    ramps = (slots / np.diff(model.starts)[owners] * 12**0.5)[:, None]
    directions = random.normal(size=(len(model.inputs), count * _RANK))[owners]
    table = np.where(is_curve, ramps * directions, random.normal(size=directions.shape))
    table = np.pad(table, ((0, len(model.table) - len(table)), (0, 0)))
    points = _points(replace(model, table=table), rows[:1000])
    table *= (scale := _SPREAD / (np.sqrt(points.var(axis=1).sum() / count) or 1))
    views = []
    for own in np.split(scale * points, count):
        places = own.T[random.integers(len(own.T), size=per_class)]
        owned = np.arange(classes).repeat(per_class)
        views.append(Closeness(np.tile(places, (classes, 1)), owned, gain))
    coordinates, additive = np.hsplit(model.table, [sum(view.width for view in model.views)])
    table = np.hstack([coordinates, table, additive])
    return model.with_views(model.views + views, table)


def _points(model: Sum, rows: Instances) -> Floats:
    return np.hstack(list(model.points_of(rows)))


def _with_knots(curve: Curve, lines: Floats, values: Distribution, wanted: int) -> _Lines:
    """Where the knots are far too few, or leave out many rows."""
    below, above = values.ranks(curve.knots[[0, -1]])
    knots = np.unique(values.quantiles(np.linspace(0, 1, wanted + 1)))
    if 2 * curve.lines > len(knots):
        is_low, is_high = knots < curve.knots[0], knots > curve.knots[-1]
        knots = knots[is_low & (below > _OUTSIDE) | is_high & (above < 1 - _OUTSIDE)]
    knots = np.union1d(curve.knots, knots)
    if len(knots) > _MOST_KNOTS:
        return _Lines(curve, lines)
    places, slots = curve.locate(knots), np.arange(curve.lines)
    lines = np.column_stack([np.interp(places, slots, column) for column in lines.T])
    return _Lines(replace(curve, knots=knots), lines)


def _with_slots(lookup: Lookup, lines: Floats, column: Ints) -> _Lines:
    """For the labels, and missing values, that are now common and have no slot to themselves."""
    counts = np.bincount(column % len(lookup.positions), minlength=len(lookup.positions))
    places = lookup.positions.astype(np.intp)
    is_shared = (places < 0) | (np.bincount(places + 1)[places + 1] > 1)
    least = _LEAST_LABEL_ROWS if len(places) > 16 else 2
    labels = np.flatnonzero(is_shared & (counts >= least))
    labels = labels[np.argsort(-counts[labels], kind="stable")][: max(_MOST_LABELS - len(lines), 0)]
    added = lines[places[labels]] * (places[labels] >= 0)[:, None]
    places[labels] = len(lines) + np.arange(len(labels))
    grown = replace(lookup, lines=len(lines) + len(labels), positions=places * 1.0)
    return _Lines(grown, np.vstack([lines, added]))


def _unused(model: Sum, data: Instances, monotone: Mapping[int, int]) -> list[Input]:
    """Inputs for attributes that did not vary before, or had no missing values."""
    if model.sparse is not None or len(data.predictors) > _MOST_ATTRIBUTES:
        return []
    rows, zeros = np.arange(len(data)), np.zeros(len(data))
    granularity = Granularity(has_number_codes=False)
    encoder = InputEncoder(
        zeros, np.empty((0, len(data))), zeros + 1, rows, rows % 2, monotone, granularity
    )
    known = set(map(_kind, model.inputs))
    inputs = encoder.encode(list(coded_columns(data, data.predictors))).inputs
    return [one for one in inputs if _kind(one) not in known]


def _kind(one: Input) -> tuple[int, type, bool]:
    return one.attribute, type(one), is_curved(one)
