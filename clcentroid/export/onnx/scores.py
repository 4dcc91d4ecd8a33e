"""From the attributes, each rows × 1 doubles with a label as its index, to rows × scores."""

from collections.abc import Mapping
from functools import partial, reduce
from itertools import pairwise

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.data.table.instances import Instances
from clcentroid.export.onnx.graph import Graph, Value
from clcentroid.scoring import Closeness, Curve, Largest, Lookup, Sum, Tree
from clcentroid.scoring.model import Term

_FEW_BOUNDS = 64  # that are each compared with the value; more are searched in two rounds


def constant_scores(graph: Graph, scores: Floats, any_input: Value) -> Value:
    return graph("Expand", scores[None].astype(np.float64), graph("Shape", any_input))


def sum_scores(graph: Graph, scores: Sum, values: Mapping[int, Value]) -> Value:
    add = partial(graph, "Add")
    point = reduce(
        add,
        (
            _line(graph, one, values[one.attribute], scores.table[first : first + one.lines])
            for one, first in zip(scores.inputs, scores.first_lines, strict=True)
        ),
    )
    parts = (
        _term(graph, term, graph.columns(point, first, term.width))
        for term, first in zip(scores.terms, scores.first_coordinates, strict=True)
    )
    return reduce(add, parts, graph.constant(scores.biases.astype(np.float64)))


def _line(graph: Graph, one: Curve | Lookup, value: Value, lines: Floats) -> Value:
    """Rows × coordinates. An absent input takes an added line of zeros."""
    is_missing = graph("IsNaN", value)
    value = graph("Where", is_missing, 0.0, value)
    last_span = max(one.lines - 2, 0)
    if isinstance(one, Curve):
        position = _on_curve(graph, one, value)
        position = graph("Where", is_missing, float(one.missing or 0), position)
        span = graph.clipped(graph("Floor", position), 0, last_span)
        share = graph("Sub", position, span)
        if one.missing is None:
            span = graph("Where", is_missing, float(one.lines), span)
    else:
        place = value if one.edges is None else _count_below(graph, one.edges, value)
        place = graph("Where", is_missing, len(one.positions) - 1.0, place)
        positions = np.where(one.positions < 0, one.lines, one.positions.astype(np.float64))
        position = graph("Gather", positions, graph.integers(place))
        span = graph("Floor", position)
        share = graph("Sub", position, span)
    table = graph.constant(
        np.pad(lines if lines.dtype.kind == "f" else lines * 1.0, ((0, 2), (0, 0)))
    )
    index = graph("Reshape", graph.integers(span), [-1])
    low = graph("Gather", table, index)
    if isinstance(one, Lookup) and not (one.positions % 1).any():
        return low
    rise = graph("Sub", graph("Gather", table, graph("Add", index, 1)), low)
    return graph("Add", low, graph("Mul", rise, share))


def _on_curve(graph: Graph, curve: Curve, value: Value) -> Value:
    knots = curve.knots.astype(np.float64)
    span = _count_below(graph, knots[1:-1], value)
    index = graph.integers(span)
    # Halves cannot overflow.
    above = graph("Sub", graph("Mul", value, 0.5), graph("Gather", knots / 2, index))
    share = graph("Div", above, graph("Gather", np.diff(knots / 2), index))
    return graph.clipped(graph("Add", span, share), *curve.bounds)


def _count_below(graph: Graph, bounds: Floats, value: Value) -> Value:
    """How many of the sorted bounds are less than the value."""

    def count(among: Value | Floats) -> Value:
        return graph("ReduceSum", graph.doubles(graph("Greater", value, among)), [1])

    if len(bounds) <= _FEW_BOUNDS:
        return count(np.append(bounds, np.inf))
    size = int(len(bounds) ** 0.5)
    padding = np.full(size - len(bounds) % size, np.inf)
    blocks = np.append(bounds, padding).reshape(-1, size)
    block = count(blocks[:, -1])
    within = count(graph("Gather", blocks, graph("Reshape", graph.integers(block), [-1])))
    return graph("Add", graph("Mul", block, float(size)), within)


def _term(graph: Graph, term: Term, point: Value) -> Value:
    if isinstance(term, Largest):
        return _largest(graph, point, term.owners)
    prototypes = graph.constant(term.prototypes.T * np.ones((), np.float16))
    squares = graph("ReduceSum", graph("Mul", point, point), [1])
    own_squares = graph("ReduceSum", graph("Mul", prototypes, prototypes), [0])
    products = graph("MatMul", point, graph("Mul", prototypes, -2.0))
    distances = graph("Max", graph("Add", graph("Add", products, own_squares), squares), 0.0)
    if not isinstance(term, Closeness):
        return graph("Mul", _largest(graph, graph("Neg", distances), term.owners), float(term.gain))
    closeness = graph("Div", 8.0, graph("Add", graph("Min", distances, float(term.FARTHEST)), 8.0))
    for _ in range(3):
        closeness = graph("Mul", closeness, closeness)
    is_owner = np.equal.outer(term.owners, range(term.owners[-1] + 1))
    totals = graph("MatMul", closeness, graph.doubles(graph.constant(is_owner)))
    return graph("Mul", graph("Log", totals), float(term.gain))


def _largest(graph: Graph, values: Value, owners: Ints) -> Value:
    """Of each owner's columns. Those with fewer repeat their last."""
    counts = np.bincount(owners)
    if counts.max() == 1:
        return values
    ends = counts.cumsum()[:, None]
    columns = np.minimum(ends - counts[:, None] + np.arange(counts.max()), ends - 1)
    return graph("ReduceMax", graph("Gather", values, columns, axis=1), [2], keepdims=0)


def tree_scores(graph: Graph, tree: Tree, header: Instances, values: Mapping[int, Value]) -> Value:
    """Level by level, the weight with which each row reaches each node."""
    attributes = graph("Concat", *(values[index] for index in tree.attributes), axis=1)
    parents, (relations, splits) = tree.parents, tree.branches(header)
    tested = np.searchsorted(tree.attributes, tree.attributes_tested[parents])
    weights, scores = "", []
    for above, level in pairwise(tree.levels):
        value = graph("Gather", attributes, tested[level], axis=1)
        split = graph.constant(splits[level])
        # By the order of RELATIONS: not above, above, equal, not equal.
        is_equal = graph("And", graph("Equal", value, split), relations[level] >= 2)
        is_above = graph("And", graph("Greater", value, split), relations[level] < 2)
        passes = graph("Xor", graph("Or", is_equal, is_above), np.isin(relations[level], (0, 3)))
        shares = tree.shares[level].astype(np.float64)
        factors = graph("Where", graph("IsNaN", value), shares, graph.doubles(passes))
        if weights:
            inherited = graph("Gather", weights, parents[level] - above.start, axis=1)
            factors = graph("Mul", factors, inherited)
        weights = factors
        if len(leaves := np.flatnonzero(tree.child_counts[level] == 0)):
            own = tree.scores[level.start + leaves].astype(np.float64)
            scores.append(graph("MatMul", graph("Gather", weights, leaves, axis=1), own))
    return reduce(partial(graph, "Add"), scores)
