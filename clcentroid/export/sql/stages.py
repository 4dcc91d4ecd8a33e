"""A query as a chain of named stages, in expressions that stay shallow at any size.

These lead from `attributes`, with a column for each, to `scores`, with a row for each. In a join
the row's own stage comes first, and CROSS JOIN keeps SQLite from changing that order: it would
work the stage out again for each constant.
"""

from collections.abc import Iterable, Mapping, Sequence
from math import inf

import numpy as np
from numpy.typing import ArrayLike

from clcentroid.arrays import Floats
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError
from clcentroid.export.sql.dialects import ROW, Dialect
from clcentroid.scoring.dates import part_number
from clcentroid.scoring.inputs import Input
from clcentroid.scoring.links import Number, Shares, rounded
from clcentroid.scoring.model import Closeness, Description, Largest, Sum, Tree, least_tied

_BRANCHES = 16  # of a CASE
_ADDENDS = 32  # within one pair of brackets
_HUGE, _LEAST_WEIGHT = 1e300, 1e-200  # PostgreSQL fails on overflow and underflow


class Stages:
    """Each stage is read only once, since SQLite would work it out again for every reader."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._key = [ROW] * dialect.numbers_rows
        self.window = f"OVER (PARTITION BY {ROW})" if self._key else "OVER ()"  # of one input row
        self._parts: list[str] = []

    def __str__(self) -> str:
        return "WITH RECURSIVE\n" + ",\n".join(self._parts)

    def constants(self, name: str, columns: Sequence[str], kinds: str, lines: ArrayLike) -> None:
        """`kinds` has a letter for each column: i for integers, d for doubles, b for boundaries."""
        query = self.dialect.rows(kinds, np.asarray(lines, np.float64).tolist())
        self._add(name, columns, query)

    def add(
        self, name: str, columns: Mapping[str, object], source: str, groups: list[str] | None = None
    ) -> None:
        """Empty `groups` make one group of each input row."""
        query = self.select(columns.values(), source)
        if groups is not None and (keys := [*self._key, *groups]):
            query += f"\nGROUP BY {', '.join(keys)}"
        self._add(name, [*self._key, *columns], query)

    def select(self, columns: Iterable[object], source: str) -> str:
        listed = ",\n  ".join([*self._key, *map(str, columns)]) or "1"
        return f"SELECT {listed}" + f"\nFROM {source}" * bool(source)

    def _add(self, name: str, columns: Sequence[str], query: str) -> None:
        check_columns(self.dialect, len(columns), "a step of this model")
        names = f"({', '.join(columns)})" if columns else ""
        # Inlined, a stage's expressions would be copied into each of their uses.
        self._parts.append(f"{name}{names} AS MATERIALIZED (\n{query})")


def check_columns(dialect: Dialect, count: int, what: str) -> None:
    if count > dialect.most_columns:
        raise ClcentroidError(
            f"{what} needs {count:,} columns, but {dialect.title} allows {dialect.most_columns:,}"
        )


def bisected(tests: Sequence[str], values: Sequence[str]) -> str:
    """The value of the first test that holds, or else the last. Once one holds, all later do."""
    if not tests:
        return values[0]
    step = -(-len(values) // _BRANCHES)
    *groups, last = (
        bisected(tests[first : min(first + step, len(values)) - 1], values[first : first + step])
        for first in range(0, len(values), step)
    )
    branches = (f"WHEN {t} THEN {v}" for t, v in zip(tests[step - 1 :: step], groups, strict=True))
    return "CASE " + "\n    ".join(branches) + f"\n    ELSE {last} END"


def chosen(index: str, values: Sequence[str]) -> str:
    return bisected([f"{index} <= {place}" for place in range(len(values) - 1)], values)


def _total(addends: Sequence[str]) -> str:
    if len(addends) <= _ADDENDS:
        return " + ".join(addends)
    firsts = range(0, len(addends), _ADDENDS)
    return _total([f"({_total(addends[first : first + _ADDENDS])})" for first in firsts])


def add_scores(stages: Stages, model: Description) -> None:
    if isinstance(model.scores, Sum):
        _add_sum(stages, model.scores)
    else:
        _add_tree(stages, model.scores, model.header, skips_zeros=isinstance(model.link, Shares))


def class_of_owner(classes: Sequence[int]) -> str:
    return "owner" if classes[-1] == len(classes) - 1 else chosen("owner", [*map(str, classes)])


def add_answer(stages: Stages, model: Description) -> None:
    """The stage `answer`, whose `label` is a class's index, or a number per unit of exposure."""
    add_scores(stages, model)
    formula = stages.dialect.formula
    if isinstance(link := model.link, Number):
        scores = (f"sum(CASE owner WHEN {n} THEN score END)" for n in range(model.scores.count))
        number = link.numbers([rounded(formula(score), link.resolution) for score in scores])
        stages.add("answer", {"label": number}, "scores", [])
        return
    columns = {"owner": "owner", "score": "score", "top": f"max(score) {stages.window}"}
    stages.add("ranked", columns, "scores")
    tied = f"ranked WHERE score >= {least_tied(formula('top'))}"
    stages.add("answer", {"label": f"min({class_of_owner(model.classes)})"}, tied, [])


def answer_of(dialect: Dialect, base: Description, source: str = "") -> str:
    """A subquery for the row `given`, of any `source`. Its stages hide the outer ones."""
    stages, columns = Stages(dialect), {f"x{i}": f"given.x{i}" for i in base.scores.attributes}
    if source or not dialect.numbers_rows:
        stages.add("attributes", columns, f"{source} AS given" * dialect.numbers_rows)
    add_answer(stages, base)
    own_row = f" WHERE answers.{ROW} = given.{ROW}" * dialect.numbers_rows
    return f"(SELECT label FROM ({stages}\nSELECT * FROM answer) AS answers{own_row})"


def _add_sum(stages: Stages, scores: Sum) -> None:
    stages.constants("biases", ["biased", "bias"], "id", list(enumerate(scores.biases)))
    if not scores.inputs:
        stages.add("scores", {"owner": "biased", "score": "bias"}, "attributes CROSS JOIN biases")
        return
    _add_point(stages, scores)
    _add_parts(stages, scores)
    columns = {"owner": "owner", "score": "sum(part) + min(bias)"}
    stages.add("scores", columns, "parts CROSS JOIN biases WHERE biased = owner", ["owner"])


def _add_point(stages: Stages, scores: Sum) -> None:
    """Each input takes shares of two neighbouring lines of the table."""
    dialect, width = stages.dialect, scores.table.shape[1]
    lines = [(n, scores.starts[n], max(one.lines - 2, 0)) for n, one in enumerate(scores.inputs)]
    stages.constants("inputs", ["input", "first_line", "last_span"], "iii", lines)
    stages.constants("sides", ["side"], "i", [[0], [1]])
    table = np.column_stack([range(len(scores.table)), scores.table])
    stages.constants("lines", ["line", *(f"t{j}" for j in range(width))], "i" + "d" * width, table)

    source, end = "attributes", scores.attributes[-1] + 1
    if scores.date_parts:
        columns = {f"x{index}": f"x{index}" for index in scores.attributes}
        for number, (index, part) in enumerate(scores.date_parts, end):
            columns[f"x{number}"] = part_number(dialect.formula(f"x{index}"), part)
        stages.add(source := "dated", columns, "attributes")
    places = [_position(dialect, one, f"x{one.attribute}") for one in scores.unfolded(end).inputs]
    place = f"CAST({chosen('input', places)} AS {dialect.double})"
    columns = {"first_line": "first_line", "last_span": "last_span", "place": place}
    stages.add("places", columns, f"{source} CROSS JOIN inputs")
    span = (
        "CASE WHEN place >= last_span THEN last_span "
        "WHEN place >= 1 THEN CAST(floor(place) AS INTEGER) ELSE 0 END"
    )
    share = f"coalesce(1 - side + (2 * side - 1) * (place - {span}), 0)"
    columns = {"line": f"first_line + side + {span}", "share": share}
    stages.add("shares", columns, "places CROSS JOIN sides")
    columns = {f"z{j}": f"sum(share * t{j})" for j in range(width)}
    stages.add("point", columns, "shares CROSS JOIN lines WHERE lines.line = shares.line", [])


def _add_parts(stages: Stages, scores: Sum) -> None:
    """What each term adds to each score. It pools a value for each prototype or coordinate."""
    dialect, blocks, values, pools = stages.dialect, [], [], []
    coordinates = [f"z{j}" for j in range(scores.table.shape[1])]
    for number, (term, point) in enumerate(scores.by_term(coordinates)):
        if isinstance(term, Largest):
            own: Floats = np.arange(float(term.width))[:, None]
            value, pool = chosen("c0", point), "max(value)"
        else:
            own, gain = term.prototypes, dialect.number(term.gain)
            value = _total([f"({z} - c{j}) * ({z} - c{j})" for j, z in enumerate(point)])
            pool = f"-{gain} * min(value)"
        if isinstance(term, Closeness):
            value = f"power(8 / (8 + {dialect.least}({value}, {term.FARTHEST}.0)), 8)"
            pool = f"{gain} * ln(sum(value))"
        blocks.append(np.column_stack([np.full(len(own), number), term.owners, own]))
        values.append(value)
        pools.append(pool)
    width = max(block.shape[1] for block in blocks)
    members = np.vstack([np.pad(b, ((0, 0), (0, width - b.shape[1]))) for b in blocks])
    names = ["term", "owner", *(f"c{j}" for j in range(width - 2))]
    stages.constants("members", names, "ii".ljust(width, "d"), members)
    columns = {"term": "term", "owner": "owner", "value": chosen("term", values)}
    stages.add("nearness", columns, "point CROSS JOIN members")
    columns = {"owner": "owner", "part": chosen("term", pools)}
    stages.add("parts", columns, "nearness", ["term", "owner"])


def _position(dialect: Dialect, one: Input, value: str) -> str:
    """NULL adds no line."""
    ends, lines, shares, anchors, widths = one.pieces()

    def on_piece(piece: int) -> str:
        position, anchor, width = lines[piece] + shares[piece], anchors[piece], widths[piece]
        if width == inf:
            return "NULL" if lines[piece] == one.lines else dialect.number(position)
        # PostgreSQL fails on overflow and underflow, so no quotient may be huge or all but 0.
        is_huge = np.abs(ends[piece - 1 : piece + 1]).max() > _HUGE
        own, scale = (f"({value} + 1) / 8", 1 / 4) if is_huge else (value, 2)
        low, step = dialect.boundary(scale * anchor), dialect.number(scale * width)
        return f"({own} - {low} + {step}) / {step} + {dialect.number(position - 1)}"

    missing, *known = map(on_piece, range(len(ends)))
    if set(known) <= {missing}:
        return missing  # PostgreSQL takes a CASE of nothing but NULLs for text
    changes = [place for place in range(len(known) - 1) if known[place] != known[place + 1]]
    tests = [f"{value} <= {dialect.boundary(ends[place + 1])}" for place in changes]
    inside = bisected(tests, [known[place] for place in [*changes, -1]])
    return f"CASE WHEN {value} IS NULL THEN {missing} ELSE {inside} END"


def _add_tree(stages: Stages, tree: Tree, header: Instances, skips_zeros: bool) -> None:
    """The row walks down with its attributes, and with the value that its node tests."""
    dialect, source = stages.dialect, "attributes"
    names = [f"x{index}" if index >= 0 else f"answer{-index}" for index in tree.tested]
    if tree.bases:
        values = [answer_of(dialect, tree.bases[i]) if i < 0 else f"x{i}" for i in tree.tested]
        stages.add(source := "asked", dict(zip(names, values, strict=True)), "attributes AS given")
    is_listed = (tree.child_counts == 0)[:, None] & ((tree.scores != 0) | (not skips_zeros))
    leaves = np.column_stack([*np.nonzero(is_listed), tree.scores[is_listed]])
    stages.constants("leaves", ["leaf", "owner", "score"], "iid", leaves)
    tested = np.searchsorted(tree.tested, tree.attributes_tested)
    branches = tree.branches(header)
    nodes = np.column_stack([range(len(tested)), tree.parents, tested, *branches, tree.shares])
    columns = ["child", "parent", "tested", "test", "split", "share"]
    stages.constants("nodes", columns, "iiiibd", nodes[1:])
    start = {"node": "0", "weight": "1", "value": names[tested[0]]} | {name: name for name in names}
    start |= {name: f"CAST({start[name]} AS {dialect.double})" for name in list(start)[1:]}
    weight = "CASE WHEN value IS NULL THEN weight * share ELSE weight END"
    passes = chosen("test", [f"value {relation} split" for relation in tree.RELATIONS])
    step = ["child", weight, chosen("tested", names), *names]
    then = stages.select(step, "walk CROSS JOIN nodes")
    then += f" WHERE parent = node AND weight > {_LEAST_WEIGHT} AND (value IS NULL OR {passes})"
    stages.add("walk", start, f"{source}\nUNION ALL\n{then}")
    sums = {"owner": "owner", "score": "sum(weight * score)"}
    stages.add("scores", sums, "walk CROSS JOIN leaves WHERE leaf = node", ["owner"])
