"""Which attributes matter, and how the prediction follows each one: the model's own shape, or
else a partial dependence.
"""

from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.core.protocols import HasPrototypes, HasRelevance
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute, Column, missing_column
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import with_column
from clcentroid.inspection.profile import Distribution, Profile
from clcentroid.inspection.shapes import Shapes
from clcentroid.report.subject import Subject

TAIL = 0.01  # the share of rows that a chart leaves out at each end

_MOST_EFFECTS = (30, 8)  # usually, and for a table so wide that each takes long
_ROWS = (10, 400)  # the least and the most over which an effect is averaged
_CELLS = 2e5  # those rows × attributes
_ANSWERS_AT_ONCE = 2e6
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
        found = np.interp(points, self.values, column[:-1])
        if self.distribution.attribute.is_nominal:
            found[~np.isin(points, self.values)] = np.nan
        return np.where(np.isnan(points), column[-1], found)


def importance(subject: Subject) -> dict[str, float]:
    """The model's own relevance, or else how much shuffling each attribute changes predictions."""
    model, header = subject.model, subject.model.header
    if isinstance(model, HasRelevance):
        shares = model.relevance()
        return shares if any(shares.values()) else {}
    if subject.tested is None or len(header.predictors) > _MOST_SHUFFLED:
        return {}
    rows = subject.sample(_ROWS[1])
    before, changes = model.distributions_for_instances(rows), {}
    for index in header.predictors:
        shuffled = with_column(rows, index, np.roll(rows.columns[index], 1))  # they are random
        change = np.abs(model.distributions_for_instances(shuffled) - before)
        changes[header.attributes[index].name] = float(np.nansum(change))
    ranked, total = sorted(changes, key=lambda name: -changes[name]), sum(changes.values())
    return {name: changes[name] / total for name in ranked} if 0 < total < np.inf else {}


def curves(subject: Subject, shares: dict[str, float]) -> list[Curve]:
    """Of the most important attributes, if there are rows or a profile to work them out with."""
    header, count = subject.model.header, averaged_rows(subject)
    shows_all = subject.tested and subject.shapes is not None  # an unused one may yet tell much
    names = [name for name, share in shares.items() if share or shows_all]
    if subject.shapes is not None:
        header = subject.shapes.description.header
        names = [name for one in names for name in subject.shapes.family(one)]
    indices = list(map(header.index_of, names[: _MOST_EFFECTS[count < 100]]))
    if not (indices and (profile := subject.reference)):
        return []
    varied = [
        own
        for own in map(profile.of, indices)
        if len(subject.values_of(own.attribute)) + (own.missing > 0) > 1
    ]
    if subject.shapes is not None:
        return [_shape(subject, subject.shapes, own) for own in varied]
    if subject.tested:
        rows = subject.sample(count)
    elif isinstance(subject.model, HasPrototypes):
        rows = _made_up_rows(subject.model.prototypes(), profile, indices, count)
    else:
        return []
    return [_partial_dependence(subject, rows, own) for own in varied]


def averaged_rows(subject: Subject) -> int:
    return int(np.clip(_CELLS / subject.model.header.num_attributes, *_ROWS))


def shape_outputs(subject: Subject, shapes: Shapes) -> Floats:
    """The shapes' outputs × classes: what each is to each class."""
    if subject.target.is_numeric:
        return np.ones((1, 1))
    own = np.equal.outer(shapes.description.classes, range(subject.target.num_values)) * 1.0
    return np.diff(own, axis=0) if len(own) == 2 else own


def _shape(subject: Subject, shapes: Shapes, distribution: Distribution) -> Curve:
    own, outputs = shapes.of(distribution.attribute.name), shape_outputs(subject, shapes)
    values = own.values[:-1].astype(np.float64)
    return Curve(distribution, values, own.effects @ outputs, own.margins @ np.abs(outputs))


def _partial_dependence(subject: Subject, rows: Instances, distribution: Distribution) -> Curve:
    attribute, values = distribution.attribute, subject.values_of(distribution.attribute)
    if attribute.is_nominal:
        common = np.argsort(-distribution.at, kind="stable")[:_MOST_LABELS]
        values = distribution.values[np.sort(common)]
    elif len(values) > _STEPS and not subject.is_code(attribute):
        with np.errstate(invalid="ignore"):  # test rows may hold infinity
            inner = distribution.quantiles(np.linspace(TAIL, 1 - TAIL, _STEPS))
        low, high = drawn_range(values, distribution)
        parts = np.linspace(0, 1, _STEPS // 2)  # so that a long tail has points too
        wanted = np.append(inner, low * (1 - parts) + high * parts)
        values = np.unique(values[np.searchsorted(values, wanted).clip(max=len(values) - 1)])
    points = np.append(values, np.nan) if distribution.missing else values
    means = np.full((len(values) + 1, subject.target.num_values or 1), np.nan)
    step = int(_ANSWERS_AT_ONCE / len(rows) / means.shape[1]) + 1
    for first in range(0, len(points), step):
        some = _stored(attribute, points[first : first + step])
        repeated = rows[np.tile(np.arange(len(rows)), len(some))]
        answers = subject.model.distributions_for_instances(
            with_column(repeated, rows.index_of(attribute.name), some.repeat(len(rows)))
        )
        answers = (np.nan_to_num(answers) / len(rows)).reshape(len(some), len(rows), -1)
        means[first : first + len(some)] = answers.sum(axis=1)
    return Curve(distribution, values, means, means * np.nan)


def drawn_range(values: Floats, distribution: Distribution) -> Floats:
    """The ends of a chart, which are two of `values`."""
    with np.errstate(invalid="ignore"):
        places = np.searchsorted(values, distribution.quantiles([TAIL, 1 - TAIL]))
    ends: Floats = values[places.clip(max=len(values) - 1)]
    return ends if ends[0] < ends[1] else values[[0, -1]]


def _made_up_rows(
    prototypes: Instances, profile: Profile, indices: list[int], count: int
) -> Instances:
    """The prototypes, by weight. A few lack the variety of real rows, so the fewer they are, the
    more of their values are drawn from the training rows' distribution instead.
    """
    random = np.random.default_rng(0)
    if not len(prototypes):  # all that matters is then drawn
        blank = [missing_column(attribute, 1) for attribute in prototypes.attributes]
        prototypes = Instances(prototypes.attributes, blank, class_index=prototypes.class_index)
    weights = prototypes.weights / (prototypes.weights.max() or 1) + 1e-9
    rows = prototypes[random.choice(len(weights), count, p=weights / weights.sum())]
    columns = list(rows.columns)
    for index in indices:
        distribution, levels = profile.of(index), random.random(count)
        if distribution.is_empty:
            continue
        drawn = distribution.quantiles(levels)
        if distribution.attribute.is_nominal:
            drawn = distribution.values[np.searchsorted(distribution.below, levels, "right") - 1]
        is_drawn = random.random(count) < 1.5 / len(prototypes)
        columns[index] = np.where(is_drawn, _stored(distribution.attribute, drawn), columns[index])
    return Instances(rows.attributes, columns, class_index=rows.class_index)


def _stored(attribute: Attribute, values: Floats) -> Column:
    if attribute.is_nominal:
        return np.nan_to_num(values, nan=MISSING_CODE).astype(np.int32)
    return values
