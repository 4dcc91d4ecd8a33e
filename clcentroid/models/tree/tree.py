"""A tree in flat arrays, and sending rows through it. Nothing here recurses."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcentroid import scoring
from clcentroid.arrays import Floats, Ints, members, sum_by
from clcentroid.data.columns.attribute import Attribute, is_missing
from clcentroid.data.table.instances import Instances

EPSILON = 1e-6  # C4.5's tolerance: smaller differences count as none
LEAF, THRESHOLD, EACH_LABEL, ONE_LABEL = range(4)


class Flow(NamedTuple):
    """Parts of rows at nodes. A row that misses a tested value is in several places at once."""

    rows: Ints
    nodes: Ints
    weights: Floats

    def where(self, kept: NDArray[Any]) -> "Flow":
        return Flow(self.rows[kept], self.nodes[kept], self.weights[kept])


def joined(flows: Iterable[Flow]) -> Flow:
    return Flow._make(map(np.concatenate, zip(*flows, strict=True)))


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

    def children(self, node: int) -> range:
        return range(self.first_children[node], self.first_children[node] + self.child_counts[node])

    def make_leaf(self, node: int) -> None:
        self.tests[node], self.child_counts[node] = LEAF, 0

    def raise_child(self, node: int, child: int) -> None:
        for name in ("tests", "attributes", "values", "first_children", "child_counts"):
            getattr(self, name)[node] = getattr(self, name)[child]

    def parents(self) -> Ints:
        """Of a compact tree. The root is its own parent."""
        return np.append(0, np.repeat(np.arange(len(self.tests)), self.child_counts))

    def compacted(self) -> "Tree":
        """Without the nodes that pruning cut off, and numbered level by level."""
        order = [0]
        for node in order:
            order += self.children(node)
        tree = Tree(*(getattr(self, field.name)[order] for field in fields(self)))
        tree.first_children = 1 + tree.child_counts.cumsum() - tree.child_counts
        tree.attributes[tree.tests == LEAF], tree.values[tree.tests == LEAF] = 0, 0
        return tree

    def check(self, attributes: Sequence[Attribute]) -> None:
        """Refuse arrays from a file that are not a compact tree over these attributes."""
        nodes = np.arange(len(self.tests))
        labels = np.array([attribute.num_values for attribute in attributes])[self.attributes]
        fans = np.choose(self.tests, [0, 2, labels, 2])
        is_tree = self.child_counts.sum() + 1 == len(nodes) and (self.parents() < nodes)[1:].all()
        if not (is_tree and (fans == self.child_counts).all()):
            raise ValueError("the nodes do not form a tree")
        is_label = (self.values >= 0) & (self.values < labels)
        fits = np.choose(self.tests, [True, labels == 0, labels > 0, is_label])
        if not (fits.all() and (self.counts >= 0).all() and (self.shares >= 0).all()):
            raise ValueError("a node does not fit its attribute")

    def step(self, values: Floats, flow: Flow) -> Flow:
        """Move parts that are at tests to the children. `values` is attributes × rows.

        Missing values are shared out as these rows' known values are.
        """
        nodes = flow.nodes
        tested = values[self.attributes[nodes], flow.rows]
        tests, limits = self.tests[nodes], self.values[nodes]
        by_label = np.where(tests == ONE_LABEL, tested != limits, tested)
        branches = np.where(tests == THRESHOLD, tested > limits, by_label)
        unknown = np.isnan(tested)
        if not unknown.any():
            return flow._replace(nodes=self.first_children[nodes] + branches.astype(np.intp))

        known, lost = flow.where(~unknown), flow.where(unknown)
        known_children = self.first_children[known.nodes] + branches[~unknown].astype(np.intp)
        origins, branches = members(self.child_counts[lost.nodes])
        copies = lost.where(origins)
        children = self.first_children[copies.nodes] + branches
        reached = sum_by(known_children, known.weights, len(self.tests))
        totals = sum_by(known.nodes, known.weights, len(self.tests))[copies.nodes]
        even = 1 / self.child_counts[copies.nodes]
        shares = np.where(totals > EPSILON, reached[children] / np.maximum(totals, EPSILON), even)
        shared = Flow(copies.rows, children, copies.weights * shares)
        kept = shared.where(shares > EPSILON)
        return joined([known._replace(nodes=known_children), kept])

    def arrivals(self, values: Floats, flow: Flow) -> Iterator[Flow]:
        """The parts that reach leaves, level by level."""
        while len(flow.rows):
            arrived = self.tests[flow.nodes] == LEAF
            if arrived.any():
                yield flow.where(arrived)
                flow = flow.where(~arrived)
            flow = self.step(values, flow)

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


def value_matrix(data: Instances) -> Floats:
    """Attributes × rows, NaN where missing. Tests need doubles: float32 would move thresholds."""
    values = np.empty((data.num_attributes, len(data)))
    for row, column in zip(values, data.columns, strict=True):
        row[:] = column
        row[is_missing(column)] = np.nan
    return values
