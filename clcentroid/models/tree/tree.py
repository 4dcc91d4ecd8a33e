"""A tree in flat arrays. Nothing here or in `growing` recurses, so a tree may be of any depth."""

from dataclasses import dataclass

import numpy as np

from clcentroid import scoring
from clcentroid.arrays import Floats, Ints, offsets
from clcentroid.data.table.instances import Instances
from clcentroid.scoring.state import State

EPSILON = 1e-6  # C4.5's tolerance: smaller differences count as none
LEAF, THRESHOLD, EACH_LABEL, ONE_LABEL = range(4)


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
        return self.first_children[node] + np.arange(self.child_counts[node])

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
