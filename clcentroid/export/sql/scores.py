"""The stages from `attributes`, with a column for each, to `scores`, with a row for each.

In a join the row's own stage comes first, and CROSS JOIN keeps SQLite from changing that order:
it would work the stage out again for each constant.
"""

import sys

import numpy as np

from clcentroid.data.table.instances import Instances
from clcentroid.export.sql.dialects import Dialect
from clcentroid.export.sql.stages import Stages, bisected, chosen, total
from clcentroid.scoring import ABSENT, Closeness, Curve, Largest, Lookup, Nearest, Sum, Tree
from clcentroid.scoring.model import Term

_HUGE = 1e300

_LEAST_WEIGHT = 1e-200  # PostgreSQL fails on underflow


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


def add_sum(stages: Stages, scores: Sum) -> None:
    stages.constants("biases", ["biased", "bias"], "id", list(enumerate(scores.biases)))
    if not scores.inputs:
        stages.add("scores", {"owner": "biased", "score": "bias"}, "attributes CROSS JOIN biases")
        return
    _add_point(stages, scores)
    _add_members(stages, scores)
    parts = [_pooled(stages, term) for term in scores.terms]
    columns = {"owner": "owner", "part": chosen("term", parts)}
    stages.add("parts", columns, "nearness", ["term", "owner"])
    columns = {"owner": "owner", "score": "sum(part) + min(bias)"}
    stages.add("scores", columns, "parts CROSS JOIN biases WHERE biased = owner", ["owner"])


def _add_point(stages: Stages, scores: Sum) -> None:
    """Each input takes shares of two neighbouring lines of the table."""
    dialect, width = stages.dialect, scores.table.shape[1]
    lines = [
        (number, first, max(one.lines - 2, 0))
        for number, (one, first) in enumerate(zip(scores.inputs, scores.first_lines, strict=True))
    ]
    stages.constants("inputs", ["input", "first_line", "last_span"], "iii", lines)
    stages.constants("sides", ["side"], "i", [[0], [1]])
    table = np.column_stack([range(len(scores.table)), scores.table])
    stages.constants("lines", ["line", *(f"t{j}" for j in range(width))], "i" + "d" * width, table)

    places = [position(dialect, one, f"x{one.attribute}") for one in scores.inputs]
    place = f"CAST({chosen('input', places)} AS {dialect.double})"
    columns = {"first_line": "first_line", "last_span": "last_span", "place": place}
    stages.add("places", columns, "attributes CROSS JOIN inputs")
    span = (
        "CASE WHEN place >= last_span THEN last_span "
        "WHEN place >= 1 THEN CAST(floor(place) AS INTEGER) ELSE 0 END"
    )
    share = f"coalesce(1 - side + (2 * side - 1) * (place - {span}), 0)"
    columns = {"line": f"first_line + side + {span}", "share": share}
    stages.add("shares", columns, "places CROSS JOIN sides")
    columns = {f"z{j}": f"sum(share * t{j})" for j in range(width)}
    stages.add("point", columns, "shares CROSS JOIN lines WHERE lines.line = shares.line", [])


def _add_members(stages: Stages, scores: Sum) -> None:
    """A row for each prototype. For a `Largest`, one for each coordinate, with its number."""
    blocks, values = [], []
    for number, (term, first) in enumerate(
        zip(scores.terms, scores.first_coordinates, strict=True)
    ):
        point = [f"z{first + j}" for j in range(term.width)]
        if isinstance(term, Largest):
            own, value = np.arange(float(term.width))[:, None], chosen("c0", point)
        else:
            own = term.prototypes
            value = total([f"({z} - c{j}) * ({z} - c{j})" for j, z in enumerate(point)])
        if isinstance(term, Closeness):
            value = f"power(8 / (8 + {stages.dialect.least}({value}, {term.FARTHEST}.0)), 8)"
        blocks.append(np.column_stack([np.full(len(own), number), term.owners, own]))
        values.append(value)
    width = max(block.shape[1] for block in blocks)
    members = np.vstack([np.pad(b, ((0, 0), (0, width - b.shape[1]))) for b in blocks])
    names = ["term", "owner", *(f"c{j}" for j in range(width - 2))]
    stages.constants("members", names, "ii".ljust(width, "d"), members)
    columns = {"term": "term", "owner": "owner", "value": chosen("term", values)}
    stages.add("nearness", columns, "point CROSS JOIN members")


def _pooled(stages: Stages, term: Term) -> str:
    if isinstance(term, Largest):
        return "max(value)"
    if isinstance(term, Nearest):
        return f"{stages.dialect.number(-term.gain)} * min(value)"
    return f"{stages.dialect.number(term.gain)} * ln(sum(value))"


def add_tree(stages: Stages, tree: Tree, header: Instances, skips_zeros: bool) -> None:
    """The row walks down with its attributes, and with the value that its node tests."""
    is_listed = (tree.child_counts == 0)[:, None] & ((tree.scores != 0) | (not skips_zeros))
    leaves = np.column_stack([*np.nonzero(is_listed), tree.scores[is_listed]])
    stages.constants("leaves", ["leaf", "owner", "score"], "iid", leaves)
    if not tree.attributes:
        stages.add("scores", {"owner": "owner", "score": "score"}, "attributes CROSS JOIN leaves")
        return

    dialect, names = stages.dialect, [f"x{index}" for index in tree.attributes]
    stages.add(
        "numbers", {name: f"CAST({name} AS {dialect.double})" for name in names}, "attributes"
    )
    tested = np.searchsorted(tree.attributes, tree.attributes_tested)
    branches = tree.branches(header)
    nodes = np.column_stack([range(len(tested)), tree.parents, tested, *branches, tree.shares])
    columns = ["child", "parent", "tested", "test", "split", "share"]
    stages.constants("nodes", columns, "iiiibd", nodes[1:])
    start = {"node": "0", "weight": f"CAST(1 AS {dialect.double})", "value": names[tested[0]]}
    weight = "CASE WHEN value IS NULL THEN weight * share ELSE weight END"
    passes = chosen("test", [f"value {relation} split" for relation in tree.RELATIONS])
    stages.add_recursive(
        *("walk", start | {name: name for name in names}, "numbers"),
        ["child", weight, chosen("tested", names), *names],
        "walk CROSS JOIN nodes "
        f"WHERE parent = node AND weight > {_LEAST_WEIGHT} AND (value IS NULL OR {passes})",
    )
    sums = {"owner": "owner", "score": "sum(weight * score)"}
    stages.add("scores", sums, "walk CROSS JOIN leaves WHERE leaf = node", ["owner"])
