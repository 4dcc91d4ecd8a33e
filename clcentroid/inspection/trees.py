"""A tree for its readers: as Weka prints it, as rules in plain words, and as an outline to draw."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, ratio
from clcentroid.data.columns.values import escape, java_text, trimmed
from clcentroid.data.table.instances import Instances
from clcentroid.display import printable, shortened
from clcentroid.inspection.segments import Segments
from clcentroid.inspection.traits import Clause
from clcentroid.inspection.wording import count_text, counted, share_of_label, share_text
from clcentroid.scoring import Tree

_SHOWN = 12  # rules, at first
_NO_ROWS = 1e-6
_AT_MOST, _ABOVE, _IS, _IS_NOT = range(4)  # as in `Tree.RELATIONS`


class Base(NamedTuple):
    """A model whose prediction the tree tests."""

    classifier: str
    conditions: Sequence[tuple[int, int]]  # the attributes and labels of its training rows
    segments: Segments | None


class Rule(NamedTuple):
    """The training rows that meet some conditions."""

    conditions: list[str]
    label: str
    rows: float  # their weight
    share: float  # of all rows
    purity: float  # the share of them that have the label

    @property
    def outcome(self) -> str:
        return share_of_label(self.purity, shortened(self.label, 40))

    def table_rows(self) -> list[list[str]]:
        """One for each condition. Only the first has the figures."""
        first, *others = self.conditions or [""]
        figures = [share_text(self.share, 1), count_text(self.rows), self.outcome]
        return [[*figures, first], *(["", "", "", f"and {other}"] for other in others)]


class BaseTest(NamedTuple):
    name: str  # in the rules, such as "test A"
    attribute: str  # in Weka's text, such as "stepwise[sex=female]"
    text: str  # which rows it was trained on, and which it is asked about
    answers: list[Rule]  # how it parts those that it is asked about
    segments: Segments | None  # of those that it was trained on

    @property
    def title(self) -> str:
        return f"{self.name[0].upper()}{self.name[1:]}: {shortened(self.attribute, 200)}"


class Node(NamedTuple):
    """Of an outline."""

    parent: int  # its place in the outline; the root is its own
    depth: int
    rule: Rule  # with only the last condition
    hidden: int  # the rules that it stands for, unless it is one or they are shown


@dataclass(frozen=True, eq=False)
class Rules:
    """A rule for each leaf that training rows reached, the largest first."""

    header: Instances  # its last attributes are the predictions of `bases`
    tree: Tree = field(repr=False)
    counts: Floats = field(repr=False)  # nodes × classes: the training weight
    labels: Ints = field(repr=False)  # of each node
    title: str
    has_full_thresholds: bool  # in Weka's text, as with -B
    bases: Sequence[Base] = field(default=(), repr=False)

    def __len__(self) -> int:
        return len(self._leaves)

    def __getitem__(self, place: int) -> Rule:
        node = self._leaves[place]
        return self._rule([node], self._conditions(self._path(node)))

    @cached_property
    def leading(self) -> list[int]:
        """Those to show first: the largest, and each class's largest."""
        if len(self) <= _SHOWN + 2:
            return list(range(len(self)))
        firsts = np.sort(np.unique(self.labels[self._leaves], return_index=True)[1])[: 2 * _SHOWN]
        ranked = dict.fromkeys([*firsts.tolist(), *range(_SHOWN)])
        return sorted(list(ranked)[: max(_SHOWN, len(firsts))])

    def tests(self, shown: Sequence[int] | None = None) -> list[BaseTest]:
        """The bases that these rules ask, or all; first the one that most rows meet."""
        leaves = self._leaves if shown is None else self._leaves[list(shown)]
        asked = {self._tested(node) for leaf in leaves for node in self._path(leaf)}
        return [self._test(index) for index in self._names if index in asked]

    def introduction(self) -> str:
        if len(self.counts) == 1:
            return "The tree tests nothing, and gives every row the same class."
        text = (
            f"The tree has {counted(len(self), 'rule')}, of which a row meets at most one. If it "
            "lacks a tested value, it is shared among the rules that it might meet."
        )
        if self.bases:
            text += (
                ' A test, such as "test A", is the class that a base model'
                f" ({self.bases[0].classifier}) predicts from the row's numeric attributes."
            )
        return text

    @property
    def headings(self) -> list[str]:
        """For `Rule.table_rows`."""
        return ["share", "rows", shortened(self.header.class_attribute.name, 24), "if"]

    def table_rows(self, shown: Sequence[int]) -> list[list[str]]:
        """The headings, these rules with their numbers, and all rows to compare them with."""
        listed = [(str(place + 1), self[place]) for place in shown if len(self) > 1]
        rows = [["#", *self.headings]]
        for number, rule in [*listed, ("all", self._rule([0], []))]:
            rows += [[number * (not n), *cells] for n, cells in enumerate(rule.table_rows())]
        return rows

    def key(self, shown: Sequence[int]) -> str:
        """How to read the table, and what it leaves out."""
        text = (
            f'"{shortened(self.header.class_attribute.name)}" gives a rule\'s class, and how many '
            "of its training rows have it; among new rows, expect fewer."
        )
        if np.count_nonzero(self.tree.child_counts == 0) > len(self):
            text += " A row that meets no rule gets the main class of the rows that went as far."
        if left := len(self) - len(shown):
            share = 1 - self._weights[self._leaves[list(shown)]].sum() / self._weights[0]
            text += f" Not shown: {counted(left, 'more rule')}"
            text += f", with {share_text(share, 1)} of the rows."
        return text

    def outline(self, most: int = 30) -> list[Node]:
        """About so many of the largest nodes, depth first. Smaller branches are folded into one."""
        kept = set(np.argsort(-self._weights, kind="stable")[:most].tolist())
        below = np.isin(range(len(self._weights)), self._leaves) * 1
        for level in reversed(self.tree.levels[1:]):
            np.add.at(below, self._parents[level], below[level])
        outline: list[Node] = []
        waiting = [([0], 0, 0)]
        while waiting:
            nodes, parent, depth = waiting.pop()
            words = self._conditions(nodes[:depth]) if len(nodes) == 1 else []
            children = [n for n in self._children(nodes[0]) if below[n] and len(nodes) == 1]
            groups = [[child] for child in children if child in kept]
            if groups and (rest := [child for child in children if child not in kept]):
                groups.append(rest)
            if len(nodes) > 1:
                words = [f"{self._subject(self._tested(nodes[0]))}: {len(nodes)} other labels"]
            is_folded = not groups and bool(children or len(nodes) > 1)
            waiting += [(group, len(outline), depth + 1) for group in reversed(groups)]
            hidden = int(below[nodes].sum()) * is_folded
            outline.append(Node(parent, depth, self._rule(nodes, words), hidden))
        return outline

    def to_dict(self) -> dict[str, Any]:
        """For JSON."""
        tests = [
            {"name": test.name, "attribute": test.attribute, "text": test.text}
            | {"answers": [answer._asdict() for answer in test.answers]}
            for test in self.tests()
        ]
        return {"rules": [self[place]._asdict() for place in range(len(self))], "tests": tests}

    def indented(self) -> str:
        """As Weka prints it."""
        lines = [
            f"{'|   ' * depth}{self._name(self._parents[node])} {self._branch(node)}"
            + (f": {self._leaf(node)}" if not self._children(node) else "")
            for node, depth in self._walk()
        ]
        body = "\n" + "\n".join(map(printable, lines)) if lines else printable(f": {self._leaf(0)}")
        leaves = f"Number of Leaves  : \t{np.count_nonzero(self.tree.child_counts == 0)}"
        size = f"Size of the tree : \t{len(self.counts)}"
        return f"{self.title}\n{'-' * 18}\n{body}\n\n{leaves}\n\n{size}\n"

    def dot(self) -> str:
        """As Weka's -g prints it, in the language of Graphviz."""
        numbers = {0: 0}
        lines = ["digraph J48Tree {", self._dot_node(0, 0)]
        for node, _ in self._walk():
            number = numbers[node] = len(numbers)
            label = _dot_text(self._branch(node))
            lines.append(f'N{numbers[self._parents[node]]}->N{number} [label="{label}"]')
            lines.append(self._dot_node(node, number))
        return "\n".join([*lines, "}", ""])

    # The nodes

    @cached_property
    def _weights(self) -> Floats:
        weights: Floats = self.counts.sum(axis=1)
        return weights

    @cached_property
    def _leaves(self) -> Ints:
        is_reached = self._weights > _NO_ROWS * min(self._weights[0], 1)
        leaves = np.flatnonzero((self.tree.child_counts == 0) & is_reached)
        return leaves[np.argsort(-self._weights[leaves], kind="stable")]

    @cached_property
    def _parents(self) -> Ints:
        return self.tree.parents

    @cached_property
    def _firsts(self) -> Ints:
        return self.tree.first_children

    @cached_property
    def _branches(self) -> list[tuple[int, float]]:
        return list(zip(*(part.tolist() for part in self.tree.branches(self.header)), strict=True))

    def _children(self, node: int) -> range:
        return range(self._firsts[node], self._firsts[node] + self.tree.child_counts[node])

    def _tested(self, node: int) -> int:
        """The attribute that sends a row on to it."""
        return int(self.tree.attributes_tested[self._parents[node]])

    def _path(self, node: int) -> list[int]:
        """The nodes from below the root down to this one."""
        path = []
        while node:
            path.append(node)
            node = self._parents[node]
        return path[::-1]

    def _walk(self) -> Iterator[tuple[int, int]]:
        """All nodes but the root, depth first, with their depths from 0."""
        waiting = [(0, -1)]
        while waiting:
            node, depth = waiting.pop()
            if node:
                yield node, depth
            waiting += [(child, depth + 1) for child in reversed(self._children(node))]

    # Plain words

    def _rule(self, nodes: Sequence[int], conditions: list[str]) -> Rule:
        counts = self.counts[list(nodes)].sum(axis=0)
        label, rows = self.labels[nodes[0]] if len(nodes) == 1 else counts.argmax(), counts.sum()
        figures = map(float, (rows, ratio(rows, self._weights[0]), ratio(counts[label], rows)))
        return Rule(conditions, self.header.class_attribute.values[label], *figures)

    def _conditions(self, path: Sequence[int]) -> list[str]:
        """Without those that a later one implies."""
        found: dict[int, list[tuple[int, float]]] = {}
        for node in path:
            found.setdefault(self._tested(node), []).append(self._branches[node])
        return [words for index, own in found.items() for words in self._words(index, own)]

    def _words(self, index: int, branches: list[tuple[int, float]]) -> list[str]:
        attribute = self.header.attributes[index]
        if attribute.is_nominal:
            own = [branch for branch in branches if branch[0] == _IS] or branches
            verbs = ("says", "does not say") if index in self._names else ("is", "is not")
            return [
                f"{self._subject(index)} {verbs[relation == _IS_NOT]} "
                + shortened(attribute.values[int(label)], 40)
                for relation, label in own
            ]
        low = max([value for relation, value in branches if relation == _ABOVE], default=-np.inf)
        high = min([value for relation, value in branches if relation == _AT_MOST], default=np.inf)
        return [Clause(attribute, low, high).cells()[0]]

    def _subject(self, index: int) -> str:
        return self._names.get(index) or shortened(self.header.attributes[index].name)

    @cached_property
    def _asking(self) -> dict[int, list[int]]:
        """For each base's attribute, the nodes to which it first sends rows on."""
        count = self.header.num_attributes
        found: dict[int, list[int]] = {i: [] for i in range(count - len(self.bases), count)}
        for node in range(1, len(self.counts) if found else 0):
            if (index := self._tested(node)) in found and self._weights[node]:
                found[index] += [node] * (index not in map(self._tested, self._path(node)[:-1]))
        return found

    @cached_property
    def _names(self) -> dict[int, str]:
        asking = self._asking
        order = sorted(asking, key=lambda index: -round(self._weights[asking[index]].sum(), 6))
        return {index: f"test {_letters(place)}" for place, index in enumerate(order)}

    def _test(self, index: int) -> BaseTest:
        base, nodes = self.bases[index - self.header.num_attributes], self._asking[index]
        # Of two classes, all tests give the rate of the same, whichever is rarer in their own rows.
        segments = base.segments and base.segments.about(int(self.counts[0].argmin()))
        conditions = [self._words(i, [(_IS, label)])[0] for i, label in base.conditions]
        count = f"{every.rows} " if segments and (every := segments.all_rows()) else ""
        where = " and ".join(conditions)
        rows = f"the {count}rows where {where}" if where else f"all {count}rows"
        asked = share_text(self._rule(nodes, []).share)
        text = f"It was trained on {rows}. The tree uses it for {asked} of all rows"
        text += ", whether or not they are of that kind." if conditions else "."
        answers = [
            self._rule([n for n in nodes if self._branches[n] == one], self._words(index, [one]))
            for one in sorted({self._branches[node] for node in nodes})
        ]
        name = self.header.attributes[index].name
        return BaseTest(self._names[index], name, text, answers, segments)

    # Weka's words

    def _name(self, node: int) -> str:
        return self.header.attributes[int(self.tree.attributes_tested[node])].name

    def _branch(self, node: int) -> str:
        relation, value = self._branches[node]
        if relation in (_AT_MOST, _ABOVE):
            text = java_text(value) if self.has_full_thresholds else trimmed(value, 6)
        else:
            text = self.header.attributes[self._tested(node)].values[int(value)]
        return f"{('<=', '>', '=', '!=')[relation]} {text}"

    def _leaf(self, node: int) -> str:
        counts, label = self.counts[node], self.labels[node]
        errors = counts.sum() - counts[label]
        weights = [counts.sum(), errors] if errors > _NO_ROWS else [counts.sum()]
        shown = "/".join(java_text(math.floor(weight * 100 + 0.5) / 100) for weight in weights)
        return f"{self.header.class_attribute.values[label]} ({shown})"

    def _dot_node(self, node: int, number: int) -> str:
        if not self._children(node):
            return f'N{number} [label="{_dot_text(self._leaf(node))}" shape=box style=filled ]'
        return f'N{number} [label="{_dot_text(self._name(node))}" ]'


def _letters(place: int) -> str:
    """A to Z, then AA."""
    return (_letters(place // 26 - 1) if place >= 26 else "") + chr(ord("A") + place % 26)


def _dot_text(text: str) -> str:
    """Graphviz would also read &lt; and its like."""
    return escape(re.sub(r"&(?=#?\w+;)", "&amp;", text))
