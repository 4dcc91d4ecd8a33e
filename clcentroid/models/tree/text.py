"""A tree as Weka prints it: indented text, or a graph in the dot language."""

import math
import re
from collections.abc import Iterator

from clcentroid.data.columns.values import escape, java_text, trimmed
from clcentroid.data.table.instances import Instances
from clcentroid.errors import printable
from clcentroid.models.tree.tree import EACH_LABEL, EPSILON, LEAF, THRESHOLD, Tree, majority


class TreeText:
    def __init__(self, tree: Tree, header: Instances, binary: bool) -> None:
        self._tree, self._attributes = tree, header.attributes
        self._labels = header.class_attribute.values
        self._binary = binary  # with -B, Weka prints thresholds in full
        self._answers = tree.answering_counts()

    def indented(self, title: str) -> str:
        tree = self._tree
        lines = [
            f"{'|   ' * depth}{self._name(parent)} {self._branch(parent, node)}{self._ending(node)}"
            for node, parent, depth in self._walk()
        ]
        body = "\n" + "\n".join(map(printable, lines)) if lines else printable(self._ending(0))
        leaves = f"Number of Leaves  : \t{(tree.tests == LEAF).sum()}"
        size = f"Size of the tree : \t{len(tree.tests)}"
        return f"{title}\n{'-' * 18}\n{body}\n\n{leaves}\n\n{size}\n"

    def dot(self) -> str:
        numbers = {0: 0}
        lines = ["digraph J48Tree {", self._dot_node(0, 0)]
        for node, parent, _ in self._walk():
            number = numbers[node] = len(numbers)
            label = _dot_text(self._branch(parent, node))
            lines.append(f'N{numbers[parent]}->N{number} [label="{label}"]')
            lines.append(self._dot_node(node, number))
        return "\n".join([*lines, "}", ""])

    def _walk(self) -> Iterator[tuple[int, int, int]]:
        """(node, parent, depth) for all but the root, depth first."""
        waiting = [(0, 0, -1)]
        while waiting:
            node, parent, depth = waiting.pop()
            if node:
                yield node, parent, depth
            waiting += [(child, node, depth + 1) for child in reversed(self._tree.children(node))]

    def _name(self, node: int) -> str:
        return self._attributes[int(self._tree.attributes[node])].name

    def _branch(self, parent: int, node: int) -> str:
        tree = self._tree
        branch, value = node - tree.first_children[parent], float(tree.values[parent])
        if tree.tests[parent] == THRESHOLD:
            threshold = java_text(value) if self._binary else trimmed(value, 6)
            return f"{('<=', '>')[branch]} {threshold}"
        labels = self._attributes[tree.attributes[parent]].values
        if tree.tests[parent] == EACH_LABEL:
            return f"= {labels[branch]}"
        return f"{('=', '!=')[branch]} {labels[int(value)]}"

    def _ending(self, node: int) -> str:
        return f": {self._leaf(node)}" if self._tree.tests[node] == LEAF else ""

    def _leaf(self, node: int) -> str:
        counts, label = self._tree.counts[node], majority(self._answers[node])
        errors = counts.sum() - counts[label]
        weights = [counts.sum(), errors] if errors > EPSILON else [counts.sum()]
        shown = "/".join(java_text(math.floor(weight * 100 + 0.5) / 100) for weight in weights)
        return f"{self._labels[label]} ({shown})"

    def _dot_node(self, node: int, number: int) -> str:
        if self._tree.tests[node] == LEAF:
            return f'N{number} [label="{_dot_text(self._leaf(node))}" shape=box style=filled ]'
        return f'N{number} [label="{_dot_text(self._name(node))}" ]'


def _dot_text(text: str) -> str:
    """Graphviz would also read &lt; and its like."""
    return escape(re.sub(r"&(?=#?\w+;)", "&amp;", text))
