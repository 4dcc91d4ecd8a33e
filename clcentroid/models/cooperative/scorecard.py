"""A model of shapes alone as a scorecard: whole points for each range or label."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, ratio, sum_by
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.table.instances import Instances, result_table
from clcentroid.data.table.matching import rows_to_predict
from clcentroid.display import fitted_lines, heading, shortened, terminal_width
from clcentroid.errors import ClcentroidError, quoted
from clcentroid.inspection.shapes import Shape, Shapes
from clcentroid.inspection.text import edits_text, prose
from clcentroid.inspection.wording import MISSING, number_text, range_texts, share_text
from clcentroid.scoring.dates import with_parts
from clcentroid.scoring.inputs import Lookup
from clcentroid.scoring.thresholds import sought_class

_LEAST_GAIN = 0.01**2  # of a further range, in squared log odds


class _Part(NamedTuple):
    """An attribute's ranges or labels, and last the missing value."""

    lookup: Lookup
    texts: list[str]
    points: Ints
    shares: Floats


@dataclass(frozen=True, repr=False)
class Scorecard:
    """A row's score is `base_points` plus its points. A higher one makes `label` less likely."""

    label: str
    base_score: float  # stands for `base_odds` to 1 against the label
    base_odds: float
    double: float  # so many more points double those odds
    base_points: int
    rounding: float  # the root mean square by which a score differs from the model's, estimated
    _shapes: Shapes
    _parts: dict[str, _Part]

    @property
    def table(self) -> Instances:
        """Of attribute, value, points and share."""
        rows: list[tuple[Any, ...]] = [("(base points)", None, self.base_points, 1.0)]
        for name, part in self._parts.items():
            rows += [(name, *row) for row in zip(*part[1:], strict=True)]
        names, columns = ["attribute", "value", "points", "share"], zip(*rows, strict=True)
        return result_table("scorecard", dict(zip(names, columns, strict=True)), names[:2])

    def scores(self, data: Instances) -> Ints:
        header, parts = self._shapes.description.header, self._shapes.date_parts
        given = header.without(range(header.num_attributes - len(parts), header.num_attributes))
        rows = with_parts(rows_to_predict(data, given if parts else header), parts)
        scores = np.full(len(rows), self.base_points)
        for lookup, _, points, _ in self._parts.values():
            scores += points[lookup.locate(rows.columns[lookup.attribute]).astype(np.intp)]
        return scores

    def probabilities(self, data: Instances) -> Floats:
        """Of `label`, as the scores give them."""
        doublings = ((self.scores(data) - self.base_score) / self.double).clip(max=500)
        return np.asarray(1 / (1 + self.base_odds * 2**doublings))

    def __repr__(self) -> str:
        width, target = terminal_width(), self._shapes.description.header.class_attribute
        scale = map(number_text, (self.base_score, self.base_odds, self.double))
        lines = heading("Scorecard", width)
        lines += prose(
            "A row's score is the base points, plus its points for each attribute. A score of {} "
            'stands for odds of {} to 1 against {name} being "{label}", and {} more points double '
            "them.".format(*scale, name=shortened(target.name), label=shortened(self.label)),
            width,
        )
        rows, earlier = [["attribute", "value", "points", "rows"]], None
        for name, text, points, share in zip(*self.table.columns, strict=True):
            cells = [text or "", f"{points:.0f}", share_text(share, 1) * (text is not None)]
            rows.append([shortened(name) * (name != earlier), *cells])
            earlier = name
        # The loss is flat at the model's scores, and its curvature is the variance of the class.
        cost = self._shapes.record.noise / 4 * (self.rounding * math.log(2) / self.double) ** 2
        lines += [*fitted_lines(rows, "<<>>", width), ""]
        lines += prose(
            f"Ranges and whole points move a score by about {self.rounding:.1f} points from the "
            f"model's (root mean square), which adds about {cost:.4f} to the log loss. A label "
            f'that is not listed counts as "(other)" or, without that, as {MISSING}. '
            + edits_text(self._shapes),
            width,
        )
        return "\n".join(lines)


def scorecard(
    shapes: Shapes,
    label: str | None,
    base_score: float,
    base_odds: float,
    double: float,
    ranges: int,
) -> Scorecard:
    header, model = shapes.description.header, shapes.model
    target, settings = header.class_attribute, (base_score, base_odds, double, ranges)
    if target.num_values != 2 or model.count != 2:
        has = "is numeric" if target.is_numeric else f"has {model.count} in training"
        raise ClcentroidError(f"a scorecard is for two classes, but {quoted(target.name)} {has}")
    if model.views:
        raise ClcentroidError(
            "a scorecard cannot show what prototypes add; train with --max-centroids 0 "
            "(in Python, max_centroids=0)"
        )
    if model.sparse:
        raise ClcentroidError("a scorecard cannot show words, or other sparse attributes")
    are_numbers = all(isinstance(one, Real) and abs(one) < 1e9 for one in settings)
    if not are_numbers or min(settings[1:]) <= 0:
        raise ClcentroidError(
            "a scorecard needs a number as its base score, and numbers above 0 as its base odds, "
            "its points to double them, and its ranges"
        )
    code = sought_class(header, label, f"--label (in Python, label={quoted(target.values[0])})")
    factor, parts, squares = (1 - 2 * code) * double / math.log(2), dict[str, _Part](), 0.0
    base = base_score - abs(factor) * math.log(base_odds) + factor * shapes.base
    for name in (name for name in shapes if header.index_of(name) in model.attributes):
        shape = shapes.of(name)
        part, errors = _part(header.index_of(name), shape, factor, int(ranges))
        base -= (mean := shape.shares @ errors)
        squares += float(shape.shares @ (errors - mean) ** 2)
        parts |= {name: part} if part.points.any() else {}
    rounding = math.sqrt(squares + (base - round(base)) ** 2)
    return Scorecard(target.values[code], *settings[:3], round(base), rounding, shapes, parts)


def _part(index: int, shape: Shape, factor: float, ranges: int) -> tuple[_Part, Floats]:
    """And by how many points it is off, at each of the shape's rows."""
    attribute, exact, edges = shape.attribute, factor * shape.effects[:, 0], None
    texts = [*map(shortened, attribute.values), MISSING]
    if attribute.is_numeric:
        cuts = _cuts(shape.effects[:-1, 0], shape.shares[:-1], ranges)
        edges = np.unique([_round_edge(attribute, *shape.values[c - 1 : c + 1]) for c in cuts])
        texts = [*range_texts(attribute, edges, 12), MISSING]
    lookup = Lookup(index, len(texts), np.arange(len(texts)) * 1.0, edges)
    groups, weights = lookup.locate(shape.values).astype(np.intp), shape.shares + 1e-12
    means = ratio(sum_by(groups, weights * exact, len(texts)), sum_by(groups, weights, len(texts)))
    points = np.nan_to_num(means).round().astype(np.int64)
    part = _Part(lookup, texts, points, sum_by(groups, shape.shares, len(texts)))
    return part, points[groups] - exact


def _cuts(effects: Floats, shares: Floats, ranges: int) -> list[int]:
    """The rows at which a new range begins: each in turn where it takes away most error."""
    masses, sums = (np.append(0, own.cumsum()) for own in (shares, shares * effects))
    cuts = np.array([0, len(effects)])
    while len(cuts) <= ranges and len(free := np.setdiff1d(range(len(effects)), cuts)):
        low, high = (cuts[np.searchsorted(cuts, free) + step] for step in (-1, 0))
        left, right, whole = (
            (sums[b] - sums[a]) ** 2 / (masses[b] - masses[a] + 1e-12)
            for a, b in ((low, free), (free, high), (low, high))
        )
        if (gains := left + right - whole).max() < _LEAST_GAIN:
            break
        cuts = np.union1d(cuts, free[gains.argmax()])
    return list(cuts[1:-1])


def _round_edge(attribute: Attribute, low: float, high: float) -> float:
    """Near the middle, with as few digits as may be. A date's is a whole day or second."""
    middle = low / 2 + high / 2
    if attribute.type == "date":
        step = 86_400_000 if high - low >= 86_400_000 else 1000
        return float(middle // step * step)
    if high - low == 1 and not low % 1:
        return float(low)
    rounded = [float(f"{middle:.{digits}g}") for digits in range(1, 11)]
    return next((edge for edge in rounded if abs(edge - middle) <= high / 5 - low / 5), rounded[-1])
