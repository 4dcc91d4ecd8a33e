"""Expressions from an attribute's value to a position. A label is given as its index."""

import sys

from clcentroid.classifiers.description import ABSENT, Curve, Lookup
from clcentroid.export.sql.dialects import Dialect
from clcentroid.export.sql.stages import bisected

_HUGE = 1e300


def position(dialect: Dialect, one: Curve | Lookup, value: str) -> str:
    """NULL adds no line."""
    if isinstance(one, Curve):
        return _on_curve(dialect, one, value)
    *known, missing = ("NULL" if p == ABSENT else dialect.number(p) for p in one.positions)
    if one.edges is None:
        edges = list(map(str, range(len(known) - 1)))
    else:
        edges = list(map(dialect.boundary, one.edges))
    changes = [place for place in range(len(edges)) if known[place] != known[place + 1]]
    if not changes and set(known) <= {missing}:
        return missing  # PostgreSQL takes a CASE of nothing but NULLs for text
    tests = [f"{value} <= {edges[place]}" for place in changes]
    inside = bisected(tests, [known[place] for place in [*changes, -1]])
    return f"CASE WHEN {value} IS NULL THEN {missing} ELSE {inside} END"


def _on_curve(dialect: Dialect, curve: Curve, value: str) -> str:
    knots, (least, most) = curve.knots.tolist(), curve.bounds
    ends = [_value_at(knots, least), *knots[1:-1], _value_at(knots, most)]
    spans = [
        _within(dialect, value, span, knots, max(map(abs, ends[span : span + 2])) > _HUGE)
        for span in range(len(knots) - 1)
    ]
    inside = bisected([f"{value} < {dialect.boundary(knot)}" for knot in knots[1:-1]], spans)
    missing = "NULL" if curve.missing is None else dialect.number(curve.missing)
    return (
        f"CASE WHEN {value} IS NULL THEN {missing}"
        f" WHEN {value} < {dialect.boundary(ends[0])} THEN {dialect.number(least)}"
        f" WHEN {value} > {dialect.boundary(ends[-1])} THEN {dialect.number(most)}"
        f"\n    ELSE {inside} END"
    )


def _value_at(knots: list[float], position: float) -> float:
    if position in range(len(knots)):
        return knots[int(position)]
    span = min(max(int(position), 0), len(knots) - 2)
    low, high = knots[span] / 2, knots[span + 1] / 2
    value = 2 * (low + (position - span) * (high - low))
    return min(max(value, -sys.float_info.max), sys.float_info.max)


def _within(dialect: Dialect, value: str, span: int, knots: list[float], is_huge: bool) -> str:
    """PostgreSQL fails on overflow and underflow, so no quotient may be huge or all but 0."""
    low, high = knots[span : span + 2]
    if is_huge:
        value, low, high = f"({value} + 1) / 8", low / 8, high / 8
    width = dialect.number(high - low)
    return f"({value} - {dialect.boundary(low)} + {width}) / {width} + {dialect.number(span - 1)}"
