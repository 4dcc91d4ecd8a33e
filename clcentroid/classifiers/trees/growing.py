"""Growing a full tree."""

from collections.abc import Iterator

import numpy as np

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.classifiers.trees.splits import Split, Splitter
from clcentroid.classifiers.trees.tree import EPSILON, LEAF, Flow, Tree
from clcentroid.data.table.instances import Instances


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
        moved = tree.step(self.values, flow, relearn=True)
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
