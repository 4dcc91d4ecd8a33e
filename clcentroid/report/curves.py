"""Which attributes matter, and how the prediction follows each one: the model's own shape, or
else a partial dependence.
"""

from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.core.protocols import offers, relevance_of
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute, Column
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import with_column
from clcentroid.inspection.profile import Distribution
from clcentroid.inspection.shapes import Shapes
from clcentroid.report.subject import Subject

_TAIL = 0.01  # the share of rows that a chart leaves out at each end
_MOST_EFFECTS = (30, 8)  # usually, and for a table so wide that each takes long
_ROWS = (10, 400)  # the least and the most over which an effect is averaged
_CELLS = 2e5  # those rows × attributes
_ANSWERS_AT_ONCE = 2_000_000
_MOST_SHUFFLED = 300  # attributes
_STEPS, _MOST_LABELS = 25, 100


class Curve(NamedTuple):
    """`effects` and `margins` have a column for each class, or one for a number. They have a row
    for each of `values`, and a last for a missing value. What is not known is NaN.
    """

    distribution: Distribution
    values: Floats  # rising numbers, or labels' indices
    effects: Floats
    margins: Floats  # the band reaches so far to either side

    def at(self, points: Floats, output: int, is_margin: bool = False) -> Floats:
        column = (self.margins if is_margin else self.effects)[:, output]
        return np.where(np.isnan(points), column[-1], np.interp(points, self.values, column[:-1]))


def importance(subject: Subject) -> dict[str, float]:
    """The model's own relevance, or else how much shuffling each attribute changes predictions."""
    model, header = subject.model, subject.model.header
    if (shares := relevance_of(model)) is not None:
        return shares if any(shares.values()) else {}
    if subject.tested is None or len(header.predictors) > _MOST_SHUFFLED:
        return {}
    rows = subject.tested.sample(_ROWS[1])
    before, changes = model.distributions_for_instances(rows), {}
    for index in header.predictors:
        shuffled = with_column(rows, index, np.roll(rows.columns[index], 1))  # they are random
        change = np.abs(model.distributions_for_instances(shuffled) - before)
        changes[header.attributes[index].name] = float(np.nansum(change))
    ranked, total = sorted(changes, key=lambda name: -changes[name]), sum(changes.values())
    return {name: changes[name] / total for name in ranked} if 0 < total < np.inf else {}


def curves(subject: Subject, shares: dict[str, float]) -> tuple[list[Curve], int]:
    """Those of the most important attributes, and over how many rows they are averaged, if any."""
    if not (shares and (profile := subject.reference)):
        return [], 0
    count = int(np.clip(_CELLS / profile.header.num_attributes, *_ROWS))
    names = [name for name, share in shares.items() if share]
    if (shapes := subject.shapes) is not None:
        wholes = shares if subject.tested else names  # an unused one may yet go with the outcome
        names = [name for whole in wholes for name in shapes.family(whole)]
    leading = map(profile.of, names[: _MOST_EFFECTS[count < 100]])
    varied = [d for d in leading if len(subject.values_of(d.attribute.name)) + (d.missing > 0) > 1]
    if shapes is not None:
        return [_shape(subject, shapes, own) for own in varied], 0
    if subject.tested:
        rows = subject.tested.sample(count)
    elif offers(subject.model, "prototypes") and len(known := subject.model.prototypes()):
        rows = _made_up_rows(known, varied, count)
    else:
        return [], 0
    return [_partial_dependence(subject, rows, own) for own in varied], len(rows)


def shape_outputs(subject: Subject, shapes: Shapes) -> Floats:
    """The shapes' outputs × classes: what each is to each class."""
    if subject.target.is_numeric:
        return np.ones((1, 1))
    own = np.equal.outer(shapes.description.classes, range(subject.target.num_values)) * 1.0
    return np.diff(own, axis=0) if len(own) == 2 else own


def drawn_range(values: Floats, distribution: Distribution) -> Floats:
    """The ends of a chart, which are two of `values`."""
    with np.errstate(invalid="ignore"):  # test rows may hold infinity
        places = np.searchsorted(values, distribution.quantiles([_TAIL, 1 - _TAIL]))
    ends: Floats = values.take(places, mode="clip")
    return ends if ends[0] < ends[1] else values[[0, -1]]


def _shape(subject: Subject, shapes: Shapes, distribution: Distribution) -> Curve:
    own, outputs = shapes.of(distribution.attribute.name), shape_outputs(subject, shapes)
    values = own.values[:-1].astype(np.float64)
    return Curve(distribution, values, own.effects @ outputs, own.margins @ np.abs(outputs))


def _partial_dependence(subject: Subject, rows: Instances, distribution: Distribution) -> Curve:
    attribute, values = distribution.attribute, subject.values_of(distribution.attribute.name)
    if attribute.is_nominal:
        values = values[np.sort(np.argsort(-distribution.at, kind="stable")[:_MOST_LABELS])]
    elif len(values) > _STEPS and not subject.is_code(attribute.name):
        with np.errstate(invalid="ignore"):
            wanted = distribution.quantiles(np.linspace(_TAIL, 1 - _TAIL, _STEPS))
        low, high = drawn_range(values, distribution) / 2  # halves cannot overflow
        wanted = np.append(wanted, 2 * np.linspace(low, high, _STEPS // 2))  # for a long tail
        values = np.unique(values.take(np.searchsorted(values, wanted), mode="clip"))
    points, means = np.append(values, np.nan) if distribution.missing else values, []
    step = _ANSWERS_AT_ONCE // (len(rows) * (subject.target.num_values or 1)) + 1
    for some in np.split(_stored(attribute, points), range(step, len(points), step)):
        repeated = rows[np.tile(np.arange(len(rows)), len(some))]
        changed = with_column(repeated, rows.index_of(attribute.name), some.repeat(len(rows)))
        answers = np.nan_to_num(subject.model.distributions_for_instances(changed)) / len(rows)
        means.extend(answers.reshape(len(some), len(rows), -1).sum(axis=1))
    effects = np.array([*means, means[0] * np.nan][: len(values) + 1])
    return Curve(distribution, values, effects, effects * np.nan)


def _made_up_rows(prototypes: Instances, varied: list[Distribution], count: int) -> Instances:
    """The prototypes, by weight. A few lack the variety of real rows, so the fewer they are, the
    more of their values are drawn from the training rows' distribution instead.
    """
    random, weights = np.random.default_rng(0), prototypes.weights + 1e-300
    rows = prototypes[random.choice(len(weights), count, p=weights / weights.sum())]
    for own in varied:
        index, drawn = rows.index_of(own.attribute.name), own.quantiles(random.random(count))
        is_drawn = random.random(count) < 1.5 / len(prototypes)
        column = np.where(is_drawn, _stored(own.attribute, drawn), rows.columns[index])
        rows = with_column(rows, index, column)
    return rows


def _stored(attribute: Attribute, values: Floats) -> Column:
    if attribute.is_nominal:
        return np.nan_to_num(values, nan=MISSING_CODE).astype(np.int32)
    return values
