"""A row's point in a `Sum`. Every input is a straight line piece by piece, so a row needs only each
input's piece, which Python's own loops in C find faster than NumPy can be called.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from math import isfinite
from operator import getitem, itemgetter, sub
from struct import Struct
from typing import Any, NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, offsets
from clcentroid.classifiers.description import Curve, Lookup, Sum

Values = dict[int, Any]  # by attribute: a number or NaN, or a label's index or -1; 0 if not there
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


def getter(keys: Sequence[Any]) -> Callable[[Any], tuple[Any, ...]]:
    """`itemgetter`, but a tuple for any number of keys."""
    return itemgetter(*keys) if len(keys) > 1 else lambda row: tuple(row[key] for key in keys)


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
