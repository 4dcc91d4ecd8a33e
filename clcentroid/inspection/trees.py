"""A tree for its readers: as Weka prints it, as rules in plain words, and as an outline to draw."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, ratio
from clcentroid.data.columns.values import escape, java_text, trimmed
from clcentroid.data.table.instances import Instances
from clcentroid.display import letters, printable, shortened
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


class _Branch(NamedTuple):
    """What sends a row on to a node. Those of siblings sort as the nodes do."""

    attribute: int
    relation: int
    value: float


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
        return self._rule([node := self._leaves[place]], self._paths[node])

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
        asked = {branch.attribute for leaf in leaves for branch in self._paths[leaf]}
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
        kept, parents = np.argsort(-self._weights, kind="stable")[:most], self.tree.parents
        below = np.isin(range(len(parents)), self._leaves) * 1  # how many rules
        for level in reversed(self.tree.levels[1:]):
            np.add.at(below, parents[level], below[level])
        outline: list[Node] = []
        waiting = [([0], 0)]
        while waiting:
            nodes, parent = waiting.pop()
            path, groups = self._paths[nodes[0]], []
            rule = self._rule(nodes, path[-1:])
            if len(nodes) > 1:
                words = f"{self._subject(path[-1].attribute)}: {len(nodes)} other labels"
                rule = rule._replace(conditions=[words])
            else:
                children = [int(n) for n in np.flatnonzero(below * (parents == nodes[0])) if n]
                if groups := [[child] for child in children if child in kept]:
                    groups += filter(None, [[child for child in children if child not in kept]])
            is_folded = not groups and (len(nodes) > 1 or self.tree.child_counts[nodes[0]] > 0)
            waiting += [(group, len(outline)) for group in reversed(groups)]
            outline.append(Node(parent, len(path), rule, int(below[nodes].sum() * is_folded)))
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
        lines = []
        for node in self._depth_first[1:]:
            *above, branch = self._paths[node]
            name = self.header.attributes[branch.attribute].name
            leaf = "" if self.tree.child_counts[node] else f": {self._weka_leaf(node)}"
            lines.append(printable(f"{'|   ' * len(above)}{name} {self._weka_test(branch)}{leaf}"))
        body = "\n" + "\n".join(lines) if lines else printable(f": {self._weka_leaf(0)}")
        leaves = f"Number of Leaves  : \t{np.count_nonzero(self.tree.child_counts == 0)}"
        size = f"Size of the tree : \t{len(self.counts)}"
        return f"{self.title}\n{'-' * 18}\n{body}\n\n{leaves}\n\n{size}\n"

    def dot(self) -> str:
        """As Weka's -g prints it, in the language of Graphviz."""
        parents, lines = np.argsort(self._depth_first)[self.tree.parents], ["digraph J48Tree {"]
        for number, node in enumerate(self._depth_first):
            if node:
                test = _dot_text(self._weka_test(self._paths[node][-1]))
                lines.append(f'N{parents[node]}->N{number} [label="{test}"]')
            if self.tree.child_counts[node]:
                text, style = self.header.attributes[self.tree.attributes_tested[node]].name, ""
            else:
                text, style = self._weka_leaf(node), "shape=box style=filled "
            lines.append(f'N{number} [label="{_dot_text(text)}" {style}]')
        return "\n".join([*lines, "}", ""])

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
    def _paths(self) -> list[list[_Branch]]:
        """From the root down to each node."""
        parents, paths = self.tree.parents, [list[_Branch]()]
        columns = parents, self.tree.attributes_tested[parents], *self.tree.branches(self.header)
        for parent, *branch in zip(*(column[1:].tolist() for column in columns), strict=True):
            paths.append([*paths[parent], _Branch(*branch)])
        return paths

    @cached_property
    def _depth_first(self) -> list[int]:
        return sorted(range(len(self._paths)), key=self._paths.__getitem__)

    def _rule(self, nodes: Sequence[int], path: Sequence[_Branch]) -> Rule:
        counts = self.counts[list(nodes)].sum(axis=0)
        label, rows = self.labels[nodes[0]] if len(nodes) == 1 else counts.argmax(), counts.sum()
        figures = map(float, (rows, ratio(rows, self._weights[0]), ratio(counts[label], rows)))
        return Rule(self._conditions(path), self.header.class_attribute.values[label], *figures)

    def _conditions(self, path: Sequence[_Branch]) -> list[str]:
        """Without those that another one implies."""
        words = []
        for index in dict.fromkeys(branch.attribute for branch in path):
            attribute, own = self.header.attributes[index], [b for b in path if b[0] == index]
            if attribute.is_numeric:
                low = max([b.value for b in own if b.relation == _ABOVE], default=-np.inf)
                high = min([b.value for b in own if b.relation == _AT_MOST], default=np.inf)
                words.append(Clause(attribute, low, high).text)
                continue
            verbs = ("says", "does not say") if index in self._names else ("is", "is not")
            for _, relation, label in [b for b in own if b.relation == _IS] or own:
                value = shortened(attribute.values[int(label)], 40)
                words.append(f"{self._subject(index)} {verbs[relation == _IS_NOT]} {value}")
        return words

    def _subject(self, index: int) -> str:
        return self._names.get(index) or shortened(self.header.attributes[index].name)

    @cached_property
    def _asking(self) -> dict[int, list[int]]:
        """For each base's attribute, the nodes to which it first sends rows on."""
        count = self.header.num_attributes
        found: dict[int, list[int]] = {i: [] for i in range(count - len(self.bases), count)}
        for node in range(1, len(self.counts) if found else 0):
            *earlier, index = (branch.attribute for branch in self._paths[node])
            if index in found and index not in earlier and self._weights[node]:
                found[index].append(node)
        return found

    @cached_property
    def _names(self) -> dict[int, str]:
        asking = self._asking
        order = sorted(asking, key=lambda index: -round(self._weights[asking[index]].sum(), 6))
        return {index: f"test {letters(place).upper()}" for place, index in enumerate(order)}

    def _test(self, index: int) -> BaseTest:
        base, nodes = self.bases[index - self.header.num_attributes], self._asking[index]
        # Of two classes, all tests give the rate of the same, whichever is rarer in their own rows.
        segments = base.segments and base.segments.about(int(self.counts[0].argmin()))
        where = " and ".join(self._conditions([_Branch(i, _IS, x) for i, x in base.conditions]))
        count = f"{every.rows} " if segments and (every := segments.all_rows()) else ""
        rows = f"the {count}rows where {where}" if where else f"all {count}rows"
        asked = share_text(self._rule(nodes, []).share)
        text = f"It was trained on {rows}. The tree uses it for {asked} of all rows"
        text += ", whether or not they are of that kind." if where else "."
        answers = [
            self._rule([node for node in nodes if self._paths[node][-1] == one], [one])
            for one in sorted({self._paths[node][-1] for node in nodes})
        ]
        name = self.header.attributes[index].name
        return BaseTest(self._names[index], name, text, answers, segments)

    def _weka_test(self, branch: _Branch) -> str:
        if (attribute := self.header.attributes[branch.attribute]).is_nominal:
            text = attribute.values[int(branch.value)]
        else:
            text = java_text(branch.value) if self.has_full_thresholds else trimmed(branch.value, 6)
        return f"{('<=', '>', '=', '!=')[branch.relation]} {text}"

    def _weka_leaf(self, node: int) -> str:
        counts, label = self.counts[node], self.labels[node]
        errors = counts.sum() - counts[label]
        weights = [counts.sum(), errors] if errors > _NO_ROWS else [counts.sum()]
        shown = "/".join(java_text(math.floor(weight * 100 + 0.5) / 100) for weight in weights)
        return f"{self.header.class_attribute.values[label]} ({shown})"


def _dot_text(text: str) -> str:
    """Graphviz would also read &lt; and its like."""
    return escape(re.sub(r"&(?=#?\w+;)", "&amp;", text))
