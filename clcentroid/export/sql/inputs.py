"""Expressions from an attribute's value to a position, or to a label's index."""

import sys
from collections.abc import Sequence

import numpy as np

from clcentroid.classifiers.description import ABSENT, Curve, Lookup
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.conversion import converted
from clcentroid.data.columns.values import to_number
from clcentroid.export.sql.dialects import Dialect
from clcentroid.export.sql.stages import bisected

_HUGE = 1e300
_LABELS_AT_ONCE = 16


def position(dialect: Dialect, one: Curve | Lookup, attribute: Attribute, value: str) -> str:
    """NULL adds no line."""
    if isinstance(one, Curve):
        return _on_curve(dialect, one, value)
    *known, missing = ("NULL" if p == ABSENT else dialect.number(p) for p in one.positions)
    if one.edges is None:
        return by_label(dialect, attribute, value, known, missing)
    changes = [place for place in range(len(one.edges)) if known[place] != known[place + 1]]
    tests = [f"{value} <= {dialect.boundary(one.edges[place])}" for place in changes]
    inside = bisected(tests, [known[place] for place in [*changes, -1]])
    return f"CASE WHEN {value} IS NULL THEN {missing} ELSE {inside} END"


def by_label(
    dialect: Dialect, attribute: Attribute, value: str, known: Sequence[str], missing: str
) -> str:
    """Many labels are found by bisection, if they are ASCII, whose order all encodings share."""
    answers = {text: known[code] for text, code in _spellings(dialect, attribute).items()}
    texts = sorted(text for text, answer in answers.items() if answer != missing)
    if not texts:
        return missing
    value = f"{value} COLLATE {dialect.collation}"
    step = _LABELS_AT_ONCE if all(map(str.isascii, texts)) else len(texts)
    groups = [texts[first : first + step] for first in range(0, len(texts), step)]

    def among(group: list[str]) -> str:
        branches = " ".join(f"WHEN {dialect.text(text)} THEN {answers[text]}" for text in group)
        return f"CASE {value} {branches} ELSE {missing} END"

    tests = [f"{value} <= ({dialect.text(group[-1])})" for group in groups[:-1]]
    return bisected(tests, list(map(among, groups)))


def _spellings(dialect: Dialect, attribute: Attribute) -> dict[str, int]:
    """The labels' indices, also by the text of a truth value or a number in a typed column."""
    others: dict[str, str] = {}
    for label in attribute.values:
        if label.lower() in ("false", "true"):
            others[dialect.truths[label.lower() == "true"]] = label
        elif (number := to_number(label)) is not None and abs(number) < 10**15:
            others |= {text: text for text in (repr(number), repr(number).removesuffix(".0"))}
    given = Attribute(attribute.name, "nominal", tuple(dict.fromkeys(others.values())))
    codes = converted(given, np.arange(given.num_values), attribute).tolist()
    found = {text: codes[given.codes[meant]] for text, meant in others.items()}
    return {text: code for text, code in found.items() if code >= 0} | attribute.codes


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
