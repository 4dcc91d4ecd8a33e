"""Predicting a single row from a dict, in microseconds.

Nothing is written to after it has been set up, so threads may share a scorer.
"""

from bisect import bisect_right
from collections.abc import Callable
from math import exp, isfinite
from operator import getitem, is_, sub
from struct import Struct
from typing import Any, NamedTuple
from weakref import finalize

import numpy as np

from clcentroid.arrays import Floats, Ints, offsets
from clcentroid.data.columns.attribute import MISSING_CODE
from clcentroid.data.interop.named import record_of
from clcentroid.scoring import (
    Closeness,
    Curve,
    Description,
    Largest,
    Lookup,
    Number,
    Softmax,
    Sum,
    Tree,
)
from clcentroid.scoring.row_reader import RowReader, Values, getter

MoreLines = Callable[[Values], dict[int, float]]  # lines of the table, with their factors

_WIDEST = 1e100  # within this factor of 1, the slopes of pieces are exact enough


class _Pieces(NamedTuple):
    """Of one input. The last is for a missing number: bisection takes NaN past infinity."""

    ends: Floats  # of all pieces but the last; a piece holds the values below its end
    anchors: Floats
    pairs: Ints  # each piece's place in the next two
    heights: Floats  # what a piece adds at its anchor
    slopes: Floats  # and for each unit beyond


class Points:
    def __init__(self, scores: Sum, more_lines: MoreLines | None) -> None:
        lines = scores.table.astype(np.float64)
        inputs = list(zip(scores.inputs, scores.first_lines, strict=True))
        inputs.sort(key=lambda pair: isinstance(pair[0], Lookup))
        parts = [_pieces(one, lines[first : first + one.lines]) for one, first in inputs]
        curves, width = sum(isinstance(one, Curve) for one in scores.inputs), lines.shape[1]
        firsts = offsets([len(part.heights) for part in parts])

        self._values = getter([one.attribute for one, _ in inputs])
        self._ends = [part.ends.tolist() for part in parts]
        self._anchors = [part.anchors.tolist() for part in parts[:curves]]
        self._pairs = [(f + part.pairs).tolist() for part, f in zip(parts, firsts, strict=True)]
        tables = [np.hstack([part.heights, part.slopes]) for part in parts]
        self._table = np.vstack([np.empty((0, 2 * width)), *tables])
        self._factors, self._sloping = [1.0, 0.0] * len(parts), slice(1, 2 * curves, 2)
        self._packed, self._shape = Struct(f"{2 * len(parts)}d").pack, (2 * len(parts), width)
        self._lines, self._more_lines = lines, more_lines

    def __call__(self, values: Values) -> Floats:
        own = self._values(values)
        pieces = list(map(bisect_right, self._ends, own))
        beyond = list(map(sub, own, map(getitem, self._anchors, pieces)))
        if not isfinite(sum(beyond)):  # such values lie on level pieces
            beyond = [amount if isfinite(amount) else 0.0 for amount in beyond]
        factors = self._factors.copy()
        factors[self._sloping] = beyond
        pairs = np.fromiter(map(getitem, self._pairs, pieces), np.intp, len(pieces))
        taken = self._table.take(pairs, 0).reshape(self._shape)
        point: Floats = np.frombuffer(self._packed(*factors)).dot(taken)  # quicker than np.array
        if self._more_lines and (more := self._more_lines(values)):
            point += np.dot(list(more.values()), self._lines.take(list(more), 0))
        return point


def has_plain_knots(scores: Sum) -> bool:
    curves = [one.knots for one in scores.inputs if isinstance(one, Curve)]
    return all(np.abs(k).max() < _WIDEST and np.diff(k).min() > 1 / _WIDEST for k in curves)


def _pieces(one: Curve | Lookup, table: Floats) -> _Pieces:
    if isinstance(one, Curve):
        return _curve_pieces(one, table)
    if one.edges is None:  # a missing label is -1, and comes first
        ends, positions = np.arange(len(one.positions) - 1.0), np.roll(one.positions, 1)
    else:
        ends = np.append(np.nextafter(one.edges, np.inf), np.inf)
        positions = one.positions
    distinct, pairs = np.unique(positions, return_inverse=True)
    lines = _lines_at(distinct.astype(np.float64), table) * (distinct >= 0)[:, None]
    return _Pieces(ends, np.empty(0), pairs, lines, np.zeros_like(lines))


def _curve_pieces(curve: Curve, table: Floats) -> _Pieces:
    """Level, then on to the first knot, from knot to knot, on from the last, level, and missing."""
    knots, (least, most), last = curve.knots, curve.bounds, curve.lines - 1
    widths = np.diff(knots)
    low, high = knots[0] + least * widths[0], knots[-1] + (most - last) * widths[-1]
    ends = np.array([low, *knots, high, np.inf])
    anchors = np.array([0, knots[0], *knots, 0, 0])
    heights = _lines_at(np.array([least, 0, *range(last + 1), most, curve.missing or 0]), table)
    heights[-1] *= curve.missing is not None
    between, level = np.diff(table, axis=0) / widths[:, None], np.zeros(table.shape[1])
    slopes = np.vstack([level, between[0], between, between[-1], level, level])
    return _Pieces(ends, anchors, np.arange(len(anchors)), heights, slopes)


def _lines_at(positions: Floats, table: Floats) -> Floats:
    """Between the table's lines, and straight on beyond them."""
    lower = np.floor(positions).clip(0, max(len(table) - 2, 0)).astype(np.intp)
    parts = (positions - lower)[:, None]
    lines: Floats = (1 - parts) * table[lower] + parts * table.take(lower + 1, 0, mode="clip")
    return lines


Scorer = Callable[[Values], Floats]


class SumScorer:
    """For the terms `Closeness` and `Largest`."""

    def __init__(self, scores: Sum, more_lines: MoreLines | None = None) -> None:
        self._points, self._biases = Points(scores, more_lines), scores.biases.astype(np.float64)
        terms = list(zip(scores.terms, scores.first_coordinates, strict=True))
        views = [(term, first) for term, first in terms if isinstance(term, Closeness)]
        self._views = _Views(views, scores.table.shape[1]) if views else None
        self._largest = [
            (slice(first, first + term.width), np.unique(term.owners, return_index=True)[1])
            for term, first in terms
            if isinstance(term, Largest)
        ]

    def __call__(self, values: Values) -> Floats:
        point = self._points(values)
        scores: Floats = self._biases + self._views.scores(point) if self._views else self._biases
        for span, starts in self._largest:
            own = point[span]
            scores = scores + (own if len(own) == len(starts) else np.maximum.reduceat(own, starts))
        return scores


class _Views:
    """All `Closeness` terms at once."""

    def __init__(self, views: list[tuple[Closeness, int]], width: int) -> None:
        blocks, spans = [], np.zeros((len(views), width))
        for number, (view, first) in enumerate(views):
            spans[number, first : first + view.width] = 1
            blocks.append(np.zeros((len(view.owners), width + len(views) + 1)))
            blocks[-1][:, first : first + view.width] = -2 * (own := view.prototypes.astype(float))
            blocks[-1][:, width + number] = 1
            blocks[-1][:, -1] = (own**2).sum(axis=1) + 8
        # Times a point, the squares of its lengths in the views, and 1, this gives 1 + d / 8.
        self._spans, self._slopes, self._one = spans, np.vstack(blocks) / 8, np.ones(1)
        self._farthest = np.full(len(self._slopes), 1 + Closeness.FARTHEST / 8)
        self._starts = np.flatnonzero(
            np.concatenate([np.diff(view.owners, prepend=-1) for view, _ in views])
        )
        self._gains = np.array([view.gain for view, _ in views])

    def scores(self, point: Floats) -> Floats:
        far = self._slopes.dot(np.concatenate((point, self._spans.dot(point * point), self._one)))
        np.minimum(far, self._farthest, out=far)
        far *= far
        far *= far
        far *= far
        totals = np.log(np.add.reduceat(np.reciprocal(far, out=far), self._starts))
        scores: Floats = self._gains.dot(totals.reshape(len(self._gains), -1))
        return scores


class TreeScorer:
    def __init__(self, tree: Tree, is_nominal: list[bool]) -> None:
        fields = tree.child_counts, tree.first_children, tree.attributes_tested, tree.values
        self._nodes = list(zip(*(field.tolist() for field in fields), strict=True))
        self._shares, self._scores, self._is_nominal = tree.shares.tolist(), tree.scores, is_nominal

    def __call__(self, values: Values) -> Floats:
        reached, leaves = [(0, 1.0)], []
        for node, weight in reached:  # which grows on the way
            count, first, attribute, limit = self._nodes[node]
            if not count:
                leaves.append(weight * self._scores[node])
                continue
            value, is_nominal = values[attribute], self._is_nominal[attribute]
            if value < 0 if is_nominal else value != value:
                reached += [(n, weight * self._shares[n]) for n in range(first, first + count)]
            elif is_nominal:
                reached.append((first + (value if limit < 0 else value != limit), weight))
            else:
                reached.append((first + (value > limit), weight))
        scores: Floats = sum(leaves[1:], leaves[0])
        return scores


class RowPredictor:
    """For a description without `Nearest` or `Power`.

    Its methods give None for a row that must go the way of tables.
    """

    def __init__(self, description: Description, more_lines: MoreLines | None = None) -> None:
        header, scores = description.header, description.scores
        self._reader, self._link = RowReader(header), description.link
        self._classes, self._class_count = description.classes, header.num_classes
        self.target = header.class_attribute
        self._scorer: Scorer | None = None
        if isinstance(scores, Tree):
            self._scorer = TreeScorer(scores, [one.is_nominal for one in header.attributes])
        elif has_plain_knots(scores):
            self._scorer = SumScorer(scores, more_lines)

    def answer(self, row: Any) -> Any:
        """The index of the label, or the number."""
        if (scores := self._scores(row)) is None:
            return None
        if isinstance(self._link, Number):
            return _number(scores.tolist(), self._link)
        listed = scores.tolist()
        has_answer = (best := max(listed)) > 0 or isinstance(self._link, Softmax)
        return self._classes[listed.index(best)] if has_answer else MISSING_CODE

    def distribution(self, row: Any) -> Floats | None:
        if (scores := self._scores(row)) is None:
            return None
        if isinstance(self._link, Number):
            return np.array([_number(scores.tolist(), self._link)])
        odds = np.exp(scores - max(scores.tolist())) if isinstance(self._link, Softmax) else scores
        distribution = np.zeros(self._class_count)
        distribution.put(self._classes, odds / (sum(odds.tolist()) or 1))
        return distribution

    def _scores(self, row: Any) -> Floats | None:
        if type(row) is not dict:  # other kinds may make up a value for a key that they lack
            if (record := record_of(row)) is None:
                return None
            row = dict(record)
        values = self._reader.values(row)
        return None if values is None or not self._scorer else self._scorer(values)


_KNOWN: dict[int, tuple[tuple[Any, ...], RowPredictor | None]] = {}  # by a model's id


def remembered(
    model: object, make: Callable[[], RowPredictor | None], row: Any
) -> RowPredictor | None:
    """For a row with names. Made anew once a field of the model is replaced, as in training."""
    fields, known = vars(model).values(), _KNOWN.get(id(model))
    if known and len(known[0]) == len(fields) and all(map(is_, known[0], fields)):
        return known[1]
    # A subclass may inherit a description, and yet predict in its own way.
    if not (hasattr(row, "keys") and type(model).__module__.startswith("clcentroid.")):
        return None
    if known is None:
        finalize(model, _KNOWN.pop, id(model), None)
    _KNOWN[id(model)] = known = tuple(fields), make()
    return known[1]


def _number(scores: list[float], link: Number) -> float:
    first, last = scores[0] if len(scores) > 1 else 0.0, scores[-1]
    step = link.resolution
    value = (round(last / step) - round(first / step)) * step if step else last - first
    if link.is_logarithmic:
        value = exp(min(value, link.LARGEST_LOGARITHM))
    return float(max(link.offset + link.unit * value, link.least))
