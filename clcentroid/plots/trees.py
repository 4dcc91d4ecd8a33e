"""A tree as boxes, from its root on the left to its rules on the right."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from clcentroid.core.classifier import Classifier
from clcentroid.core.protocols import rules_of
from clcentroid.errors import ClcentroidError, require
from clcentroid.inspection.trees import Node
from clcentroid.inspection.wording import count_text, counted
from clcentroid.plots import canvas

_LETTERS = 30  # of a condition, on one line
_LINE, _GAP = 0.15, 0.45  # inches: of text, and between the columns
_MOST_TESTS = 12  # that are named under the title


def tree(model: Classifier, *, ax: Axes | None = None) -> Figure:
    """Each box has the colour of its rows' class, and each line the width of their share."""
    require(model, Classifier, "the model")
    if (rules := rules_of(model)) is None:
        raise ClcentroidError(f"{model.name} has no tree to draw; j48, sads and mads have")
    nodes, target = rules.outline(), rules.header.class_attribute
    texts, widths = list(map(_text, nodes)), np.zeros(max(node.depth for node in nodes) + 1)
    for node, text in zip(nodes, texts, strict=True):
        widths[node.depth] = max(widths[node.depth], canvas.inches([text]) + _GAP)
    lefts, downs = [widths[: node.depth].sum() for node in nodes], _downs(nodes, texts)

    shown = " ".join(f"{words} " for node in nodes for words in node.rule.conditions)
    tests = [test for test in rules.tests() if f"{test.name} " in shown]
    notes = [f"{test.name}: {canvas.plain(test.attribute, 90)}" for test in tests[:_MOST_TESTS]]
    notes.append(canvas.count_note(len(notes), len(tests), "tests' names"))
    width, height = max(widths.sum(), canvas.inches(notes), 4), max(downs) + 0.4
    ax = canvas.axes(ax, width + 0.2, height + 0.5 + _LINE * len(notes))
    codes = [target.codes[node.rule.label] for node in nodes]
    colours, parents = canvas.class_colours(target.num_values, codes), {n.parent for n in nodes}
    for place, (node, text) in enumerate(zip(nodes, texts, strict=True)):
        if place:
            bend, start = lefts[place] - _GAP / 2, downs[node.parent]
            path = [lefts[node.parent], bend, bend, lefts[place]], [start] * 2 + [downs[place]] * 2
            ax.plot(*path, color="0.7", linewidth=0.6 + 6 * node.rule.share, solid_capstyle="butt")
        colour, is_end = colours[codes[place]], place not in parents
        box = {"boxstyle": "round,pad=0.35", "linestyle": "--" if node.hidden else "-"}
        style = box | {"facecolor": 1 - (1 - colour) * (0.35 if is_end else 0.08), "ec": colour}
        ax.text(lefts[place], downs[place], text, fontsize=8, va="center", bbox=style)
    ax.set(xlim=(-0.1, width), ylim=(height, 0))
    ax.set_axis_off()
    title = f"{model.name}: {counted(len(rules), 'rule')} for {canvas.plain(target.name)}"
    return canvas.finished(ax, title, *notes)


def _text(node: Node) -> str:
    rule, rows = node.rule, count_text(node.rule.rows)
    lines = textwrap.wrap(" and ".join(rule.conditions) or "all", _LETTERS, break_long_words=False)
    lines.append(f"{rows} row{'s' * (rows != '1')}, {rule.outcome}")
    lines += [f"{counted(node.hidden, 'rule')}, not drawn"] * bool(node.hidden)
    return "\n".join(canvas.plain(line, 3 * _LETTERS) for line in lines)


def _downs(nodes: list[Node], texts: list[str]) -> list[float]:
    """From the top. The ends lie one under the other, and any other box amid its children."""
    children: list[list[int]] = [[] for _ in nodes]
    for place, node in enumerate(nodes[1:], 1):
        children[node.parent].append(place)
    step = _LINE * (max(text.count("\n") for text in texts) + 1.7)
    downs = (step * (np.cumsum([not own for own in children]) - 0.5)).tolist()
    for place, own in reversed(list(enumerate(children))):
        downs[place] = (downs[own[0]] + downs[own[-1]]) / 2 if own else downs[place]
    return list(downs)
