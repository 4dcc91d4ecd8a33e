"""The stages from `attributes`, with a column for each, to `scores`, with a row for each.

In a join the row's own stage comes first, and CROSS JOIN keeps SQLite from changing that order:
it would work the stage out again for each constant.
"""

import numpy as np

from clcentroid.classifiers.description import Closeness, Largest, Nearest, Sum, Tree
from clcentroid.classifiers.description.steps import Term
from clcentroid.data.table.instances import Instances
from clcentroid.export.sql.inputs import position
from clcentroid.export.sql.stages import Stages, chosen, total

_LEAST_WEIGHT = 1e-200  # PostgreSQL fails on underflow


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
