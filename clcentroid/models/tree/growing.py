"""Growing a full tree, and then collapsing and pruning it."""

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.data.table.instances import Instances
from clcentroid.models.tree.splits import Split, Splitter
from clcentroid.models.tree.tree import EPSILON, LEAF, Flow, Tree, joined

_SLACK = 0.1 + EPSILON  # the simpler tree wins unless its estimate is worse by more than this


class Rows:
    """The training rows, and their division among a node's children."""

    def __init__(self, data: Instances, values: Floats) -> None:
        self.values, self.classes, self.class_count = values, data.classes, data.num_classes
        known = np.flatnonzero(data.classes >= 0)
        self.at_root = Flow(known, np.zeros(len(known), np.intp), data.weights[known])

    def counts(self, flow: Flow) -> Floats:
        return sum_by(self.classes[flow.rows], flow.weights, self.class_count)

    def divide(self, tree: Tree, node: int, flow: Flow) -> Iterator[tuple[int, Flow]]:
        """Each child with its rows, after setting the children's counts and shares from them."""
        children = tree.children(node)
        span = slice(children.start, children.stop)
        moved = tree.step(self.values, flow)
        branches = moved.nodes - children.start
        cells = branches * self.class_count + self.classes[moved.rows]
        counts = sum_by(cells, moved.weights, len(children) * self.class_count)
        tree.counts[span] = counts.reshape(len(children), -1)
        sizes = sum_by(branches, moved.weights, len(children))
        tree.shares[span] = np.where(sizes > EPSILON, sizes / flow.weights.sum(), 0)

        order: Ints = np.argsort(branches, kind="stable")
        ends = np.bincount(branches, minlength=len(children)).cumsum().tolist()
        for child, start, end in zip(children, [0, *ends], ends, strict=False):
            if end > start:
                yield child, moved.where(order[start:end])


def grow(rows: Rows, splitter: Splitter) -> Tree:
    tree, size = _leaves(1, rows.class_count), 1
    tree.counts[0] = rows.counts(rows.at_root)
    waiting = [(0, rows.at_root)]
    while waiting:
        node, flow = waiting.pop()
        if split := splitter.best(flow.rows, flow.weights, tree.counts[node]):
            if size + split.branches > len(tree.tests):
                tree = _extended(tree, size + split.branches)
            _set_test(tree, node, split, first_child=size)
            size += split.branches
            waiting += rows.divide(tree, node, flow)
    return tree.compacted()


def _set_test(tree: Tree, node: int, split: Split, first_child: int) -> None:
    tree.tests[node], tree.attributes[node], tree.values[node], tree.child_counts[node] = split
    tree.first_children[node] = first_child


def _leaves(count: int, classes: int) -> Tree:
    return Tree(
        tests=np.full(count, LEAF, np.int8),
        attributes=np.zeros(count, np.intp),
        values=np.zeros(count),
        first_children=np.zeros(count, np.intp),
        child_counts=np.zeros(count, np.intp),
        shares=np.ones(count),
        counts=np.zeros((count, classes)),
    )


def _extended(tree: Tree, count: int) -> Tree:
    spare = _leaves(count, tree.counts.shape[1])
    return Tree(*map(np.concatenate, zip(vars(tree).values(), vars(spare).values(), strict=True)))


def collapse(tree: Tree) -> Tree:
    """Replace by a leaf each subtree that makes no fewer training errors than the leaf would."""
    as_leaf = tree.counts.sum(axis=1) - tree.counts.max(axis=1)
    as_subtree = np.where(tree.tests == LEAF, as_leaf, 0).tolist()
    for node, parent in reversed(list(enumerate(tree.parents().tolist()))[1:]):
        as_subtree[parent] += as_subtree[node]
    for node in np.flatnonzero(as_subtree >= as_leaf - 1e-3).tolist():
        tree.make_leaf(node)
    return tree.compacted()


def estimated_errors(counts: Floats, confidence: float) -> Floats:
    """For each row of class weights: the upper confidence limit of a leaf's errors."""
    sizes = counts.sum(axis=1)
    errors: Floats = sizes - counts.max(axis=1)
    if confidence > 0.5:
        return errors
    confidence = float(np.float32(confidence))
    z = NormalDist().inv_cdf(1 - confidence)
    n, at_least_one = np.maximum(sizes, EPSILON), np.maximum(errors, 1)

    rate = np.minimum((at_least_one + 0.5) / n, 1)
    margin = z * np.sqrt(rate * (1 - rate) / n + (z / (2 * n)) ** 2)
    wilson = (rate + z * z / (2 * n) + margin) / (1 + z * z / n)
    all_others = np.maximum(n - at_least_one, 0)
    extra = np.where(at_least_one + 0.5 >= n, all_others, n * wilson - at_least_one)
    without_errors = n * (1 - confidence ** (1 / n))
    extra = np.where(errors < 1, without_errors + errors * (extra - without_errors), extra)
    return np.where(sizes < EPSILON, 0, errors + extra)


def prune(tree: Tree, rows: Rows, confidence: float, raising: bool) -> Tree:
    """Children first: keep a node, make it a leaf, or put its heaviest child in its place."""
    estimates = np.zeros(len(tree.tests))  # of each finished subtree
    waiting = [(0, rows.at_root, False)] if tree.tests[0] != LEAF else []
    while waiting:
        node, flow, children_done = waiting.pop()
        children = slice(tree.children(node).start, tree.children(node).stop)
        if not children_done:
            waiting.append((node, flow, True))
            parts = list(rows.divide(tree, node, flow))
            waiting += [(child, part, False) for child, part in parts if tree.tests[child] != LEAF]
            estimates[children] = estimated_errors(tree.counts[children], confidence)
            continue

        as_leaf = estimated_errors(tree.counts[node, None], confidence)[0]
        as_subtree = estimates[children].sum()
        sizes = tree.counts[children].sum(axis=1)
        heaviest = children.start + int(np.flatnonzero(sizes >= sizes.max() - EPSILON)[-1])
        as_child = np.inf
        if raising and tree.tests[heaviest] != LEAF:
            as_child = _estimate_through(tree, heaviest, rows, flow, confidence)

        if as_leaf < min(as_subtree, as_child) + _SLACK:
            tree.make_leaf(node)
            estimates[node] = as_leaf
        elif as_child < as_subtree + _SLACK:
            tree.raise_child(node, heaviest)
            waiting.append((node, flow, False))
        else:
            estimates[node] = as_subtree
    return tree.compacted()


def _estimate_through(tree: Tree, child: int, rows: Rows, flow: Flow, confidence: float) -> float:
    """The estimate if all of a node's rows went through one child."""
    start = flow._replace(nodes=np.full(len(flow.rows), child))
    ends = joined(tree.arrivals(rows.values, start))
    leaves, places = np.unique(ends.nodes, return_inverse=True)
    cells = places * rows.class_count + rows.classes[ends.rows]
    counts = sum_by(cells, ends.weights, len(leaves) * rows.class_count)
    return float(estimated_errors(counts.reshape(len(leaves), -1), confidence).sum())
