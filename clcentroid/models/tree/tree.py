"""A tree in flat arrays, grown and pruned by sending the training rows through it.

Nothing here recurses, so a tree may be of any depth.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from clcentroid import scoring
from clcentroid.arrays import Floats, Ints, members, offsets, sum_by
from clcentroid.data.columns.attribute import as_floats
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import check_room_to_train
from clcentroid.models.tree.splits import EACH_LABEL, EPSILON, LEAF, ONE_LABEL, THRESHOLD, Splitter
from clcentroid.scoring.state import State

_SLACK = 0.1 + EPSILON  # the simpler tree wins unless its estimate is worse by more than this


@dataclass
class Tree:
    """Node 0 is the root, and a node's children are consecutive."""

    tests: Ints  # LEAF, THRESHOLD, EACH_LABEL or ONE_LABEL
    attributes: Ints
    values: Floats  # the threshold, or the one label
    first_children: Ints
    child_counts: Ints
    shares: Floats  # of the parent's rows whose tested value is known
    counts: Floats  # nodes × classes: training weight

    @staticmethod
    def from_state(state: State, header: Instances) -> "Tree":
        """Refuses arrays that are not a compact tree over the header's attributes."""
        size = len(tests := state.indices("tests", None, below=4))
        attributes = state.indices("attributes", size, below=header.num_attributes)
        fans = state.indices("child_counts", size, below=size)
        values, shares = state.numbers("values", size), state.numbers("shares", size)
        counts = state.numbers("counts", size, header.num_classes)
        tree = Tree(tests, attributes, values, 1 + offsets(fans), fans, shares, counts)
        labels = np.array([attribute.num_values for attribute in header.attributes])[attributes]
        is_tree = fans.sum() + 1 == size and (tree.parents() < np.arange(size))[1:].all()
        if not (is_tree and (fans == np.choose(tests, [0, 2, labels, 2])).all()):
            raise ValueError("the nodes do not form a tree")
        fits = np.choose(tests, [True, labels == 0, labels > 0, (values >= 0) & (values < labels)])
        if not (fits.all() and (counts >= 0).all() and (shares >= 0).all()):
            raise ValueError("a node does not fit its attribute")
        return tree

    def children(self, node: int) -> Ints:
        return np.arange(self.child_counts[node]) + int(self.first_children[node])

    def parents(self) -> Ints:
        """Of a compact tree. The root is its own parent."""
        return np.append(0, np.repeat(np.arange(len(self.tests)), self.child_counts))

    def compacted(self) -> "Tree":
        """Without the nodes that pruning cut off, and numbered level by level."""
        order = [0]
        for node in order:
            order += self.children(node).tolist() if self.tests[node] != LEAF else []
        tree = Tree(*(array[order] for array in vars(self).values()))
        for array in tree.attributes, tree.values, tree.child_counts:
            array[tree.tests == LEAF] = 0
        tree.first_children = 1 + offsets(tree.child_counts)
        return tree

    def collapsed(self) -> "Tree":
        """With a leaf for each subtree that makes no fewer training errors than a leaf would."""
        as_leaf = self.counts.sum(axis=1) - self.counts.max(axis=1)
        as_subtree = np.where(self.tests == LEAF, as_leaf, 0).tolist()
        for node, parent in reversed(list(enumerate(self.parents().tolist()))[1:]):
            as_subtree[parent] += as_subtree[node]
        self.tests[as_subtree >= as_leaf - 1e-3] = LEAF
        return self.compacted()

    def for_scoring(self, laplace: bool) -> scoring.Tree:
        counts = self._answering_counts() + laplace
        values = np.where(self.tests == EACH_LABEL, -1, self.values)
        shares = counts / counts.sum(axis=1, keepdims=True)
        return scoring.Tree(self.child_counts, self.attributes, values, self.shares, shares)

    def labels(self) -> Ints:
        """For each node, the first of its heaviest classes."""
        counts = self._answering_counts()
        labels: Ints = np.argmax(counts >= counts.max(axis=1, keepdims=True) - EPSILON, axis=1)
        return labels

    def _answering_counts(self) -> Floats:
        """Each node's counts; for a leaf that no training row reached, its parent's."""
        is_empty = self.counts.sum(axis=1, keepdims=True) <= EPSILON
        return np.where(is_empty, self.counts[self.parents()], self.counts)


class _Flow(NamedTuple):
    """Parts of rows at nodes. A row that misses a tested value is in several places at once."""

    rows: Ints
    nodes: Ints
    weights: Floats

    def where(self, kept: Any) -> "_Flow":
        return _Flow(self.rows[kept], self.nodes[kept], self.weights[kept])


def _joined(*flows: _Flow) -> _Flow:
    return _Flow._make(map(np.concatenate, zip(*flows, strict=True)))


class Grower:
    def __init__(self, data: Instances) -> None:
        check_room_to_train(data, 12 * len(data) * data.num_attributes)  # each value, and its rank
        self.values = np.empty((data.num_attributes, len(data)))  # float32 would move thresholds
        for line, column in zip(self.values, data.columns, strict=True):
            line[:] = as_floats(column)
        self._classes, self._class_count = data.classes, data.num_classes
        known = np.flatnonzero(data.classes >= 0)
        self._at_root = _Flow(known, 0 * known, data.weights[known])

    def grow(self, splitter: Splitter) -> Tree:
        attributes, firsts, fans = np.zeros((3, 1), np.intp)
        counts = self._counts(self._at_root, self._at_root.nodes, 1)
        tests = np.full(1, LEAF, np.int8)
        tree = Tree(tests, attributes, np.zeros(1), firsts, fans, np.ones(1), counts)
        size, waiting = 1, [(0, self._at_root)]
        while waiting:
            node, flow = waiting.pop()
            if split := splitter.best(flow.rows, flow.weights, tree.counts[node]):
                tree.tests[node], tree.attributes[node], tree.values[node], branches = split
                tree.first_children[node], tree.child_counts[node] = size, branches
                size += branches
                while size > len(tree.tests):  # twice the room, filled with empty leaves
                    tree = Tree(*(np.append(a, np.zeros_like(a), 0) for a in vars(tree).values()))
                waiting += self._divide(tree, node, flow)
        return tree.compacted()

    def prune(self, tree: Tree, confidence: float, raising: bool) -> Tree:
        """Children first: keep a node, make it a leaf, or put its heaviest child in its place."""
        estimates = np.zeros(len(tree.tests))  # of each finished subtree
        waiting = [(0, self._at_root, False)] if tree.tests[0] != LEAF else []
        while waiting:
            node, flow, children_done = waiting.pop()
            children = tree.children(node)
            if not children_done:
                waiting.append((node, flow, True))
                parts = self._divide(tree, node, flow)
                waiting += [(own, part, False) for own, part in parts if tree.tests[own] != LEAF]
                estimates[children] = estimated_errors(tree.counts[children], confidence)
                continue

            as_leaf = estimated_errors(tree.counts[node, None], confidence)[0]
            as_subtree, as_child = estimates[children].sum(), np.inf
            sizes = tree.counts[children].sum(axis=1)
            heaviest = children[sizes >= sizes.max() - EPSILON][-1]
            if raising and tree.tests[heaviest] != LEAF:
                through = flow._replace(nodes=np.full(len(flow.rows), heaviest))
                as_child = estimated_errors(self._leaf_counts(tree, through), confidence).sum()

            if as_leaf < min(as_subtree, as_child) + _SLACK:
                tree.tests[node], estimates[node] = LEAF, as_leaf
            elif as_child < as_subtree + _SLACK:
                for name in ("tests", "attributes", "values", "first_children", "child_counts"):
                    getattr(tree, name)[node] = getattr(tree, name)[heaviest]
                waiting.append((node, flow, False))
            else:
                estimates[node] = as_subtree
        return tree.compacted()

    def _counts(self, flow: _Flow, places: Ints, count: int) -> Floats:
        """Places × classes."""
        cells = places * self._class_count + self._classes[flow.rows]
        return sum_by(cells, flow.weights, count * self._class_count).reshape(count, -1)

    def _divide(self, tree: Tree, node: int, flow: _Flow) -> list[tuple[int, _Flow]]:
        """Each child with its rows, after setting the children's counts and shares from them."""
        children, moved = tree.children(node), self._step(tree, flow)
        branches = moved.nodes - children[0]
        tree.counts[children] = self._counts(moved, branches, len(children))
        sizes = sum_by(branches, moved.weights, len(children))
        tree.shares[children] = np.where(sizes > EPSILON, sizes / flow.weights.sum(), 0)
        parts = np.split(np.argsort(branches, kind="stable"), np.bincount(branches).cumsum()[:-1])
        return [(children[n], moved.where(part)) for n, part in enumerate(parts) if len(part)]

    def _leaf_counts(self, tree: Tree, flow: _Flow) -> Floats:
        """Of each leaf that some of these parts reach."""
        arrivals = []
        while len(flow.rows):
            if (arrived := tree.tests[flow.nodes] == LEAF).any():
                arrivals.append(flow.where(arrived))
                flow = flow.where(~arrived)
            flow = self._step(tree, flow)
        leaves, places = np.unique((ends := _joined(*arrivals)).nodes, return_inverse=True)
        return self._counts(ends, places, len(leaves))

    def _step(self, tree: Tree, flow: _Flow) -> _Flow:
        """Move parts on to the children. Missing values are shared out as the known ones are."""
        tested = self.values[tree.attributes[flow.nodes], flow.rows]
        tests, limits = tree.tests[flow.nodes], tree.values[flow.nodes]
        by_label = np.where(tests == ONE_LABEL, tested != limits, tested)
        branches = np.where(tests == THRESHOLD, tested > limits, by_label)
        if not (unknown := np.isnan(tested)).any():
            return flow._replace(nodes=tree.first_children[flow.nodes] + branches.astype(np.intp))

        known, lost = flow.where(~unknown), flow.where(unknown)
        known_children = tree.first_children[known.nodes] + branches[~unknown].astype(np.intp)
        origins, branches = members(tree.child_counts[lost.nodes])
        copies = lost.where(origins)
        children = tree.first_children[copies.nodes] + branches
        reached = sum_by(known_children, known.weights, len(tree.tests))
        totals = sum_by(known.nodes, known.weights, len(tree.tests))[copies.nodes]
        even = 1 / tree.child_counts[copies.nodes]
        shares = np.where(totals > EPSILON, reached[children] / np.maximum(totals, EPSILON), even)
        shared = _Flow(copies.rows, children, copies.weights * shares)
        return _joined(known._replace(nodes=known_children), shared.where(shares > EPSILON))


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
