"""What a model is made of: its leading segments, its shapes and interactions, or its tree."""

import textwrap
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator

from clcentroid.arrays import Floats, Mask
from clcentroid.core.classifier import Classifier
from clcentroid.core.protocols import offers, required_shapes, rules_of
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.table.instances import Instances
from clcentroid.display import shortened
from clcentroid.errors import ClcentroidError, require
from clcentroid.inspection.profile import Distribution
from clcentroid.inspection.shapes import Shape
from clcentroid.inspection.text import effect_unit
from clcentroid.inspection.trees import Node
from clcentroid.inspection.wording import MISSING, count_text, counted, share_text, value_text
from clcentroid.plots import canvas, rows

_MOST_ATTRIBUTES = 30
_CELL, _LETTERS = 0.8, 13  # a table's cell: its inches, and the letters in each of its two lines
_MOST_MARKS = 12  # labels along one attribute
_MOST_SHAPES, _MOST_LABELS, _MOST_PAIRS, _BARS = 9, 15, 3, 24
_NOTABLE = 0.01  # the share of missing numbers from which their effect is drawn
_WRAP, _MOST_TESTS = 30, 12  # of a tree: the letters on a box's line, and the tests that are named
_LINE, _GAP = 0.15, 0.45  # inches: of a box's line, and between the boxes' columns


class _Scale(NamedTuple):
    """One attribute, with its range laid from 0 to 1."""

    attribute: Attribute
    values: Floats  # of each segment
    heights: Floats  # of those; NaN where it has no value
    marks: dict[float, str]  # texts by height


def profiles(
    model: Classifier,
    data: Instances | None = None,
    *,
    attributes: rows.Chosen = None,
    ax: Axes | None = None,
) -> Figure:
    """A line across the attributes for each segment that `show` lists; a shaded table for many.

    Each attribute spans the range of `data`, or without that the prototypes' own.
    A numeric class comes last, like another attribute.
    """
    header, target = rows.trained_header(model), model.header.class_attribute
    if (segments := rows.segments_of(model)) is None:
        others = "cooperative with max_centroids above 0, single and stepwise"
        raise ClcentroidError(f"{model.name} has no prototypes; {others} have")
    leading = segments.leading[segments.weights[segments.leading] > 0]
    shown, values = [segments[one] for one in leading], segments.values[leading]
    table = header if data is None else rows.rows_like(header, data)
    indices, note = _profiled_attributes(model, attributes)
    indices += [header.index_of(target.name)] * target.is_numeric
    scales = [_scale(header.attributes[i], values[:, i], table.values(i)) for i in indices]
    # Segments × attributes: those that `show` names, where the typical value bears it out.
    named = [{trait.attribute.name for trait in segment.usual_traits()} for segment in shown]
    is_apart = np.array([[scale.attribute.name in own for scale in scales] for own in named])

    names = canvas.plain_names([scale.attribute.name for scale in scales])
    labels, below = list(map(rows.label, shown)), 0.7 * canvas.inches(names)
    span = f"spans the range of the {'prototypes' if data is None else 'data'}"
    if len(shown) <= len(canvas.DASHES):
        ax = canvas.axes(ax, max(6.4, 1.5 + 0.5 * len(names)), 4.6 + below)
        _draw_lines(ax, scales, is_apart, labels, target, segments.outcomes[leading])
        key = f"Each attribute {span}. Large dots set a segment apart"
    else:
        width = 1 + canvas.inches(labels) + max(_CELL * len(names), 4.5)
        tall = 0.22 + 0.14 * max(label.count("\n") for label in labels)
        _draw_table(ax := canvas.axes(ax, width, 1.4 + tall * len(shown) + below), scales, is_apart)
        ax.set_yticks(range(len(shown)), labels, fontsize=8)
        key = f"Shades darken as an attribute {span}. Frames set a segment apart"
    canvas.label_ticks(ax.xaxis, names, slanted=True)
    title = f"Typical values of the segments of {canvas.plain(model.name)}"
    return canvas.finished(ax, title, rows.selection_note(segments), note, key)


def _profiled_attributes(model: Classifier, chosen: rows.Chosen) -> tuple[list[int], str]:
    """And a note on those that are left out."""
    if chosen is not None:
        return rows.positions(model.header, chosen), ""
    every = model.header.predictors
    indices, which = every[:_MOST_ATTRIBUTES], "first {}"
    if offers(model, "relevance"):
        used = [name for name, share in model.relevance().items() if share] or every
        indices, which = rows.positions(model.header, used[:_MOST_ATTRIBUTES]), "{} most relevant"
    note = f"The {which.format(len(indices))} of {len(every)} attributes"
    return indices, note if len(indices) < len(every) else ""


def _scale(attribute: Attribute, values: Floats, others: Floats) -> _Scale:
    known = np.union1d(values, others)
    if not len(known := known[np.isfinite(known)]) or attribute.is_empty:
        return _Scale(attribute, values, values, {})
    if attribute.is_nominal:
        if len(known) > _MOST_MARKS:
            known = np.unique(np.nan_to_num(values, nan=known[0]))
        texts = canvas.plain_names([attribute.values[int(code)] for code in known], 12)
    else:
        known = np.unique(known[[0, -1]])
        texts = [value_text(attribute, a, 3, b) for a, b in zip(known, known[::-1], strict=True)]
        texts = [text[:10] if attribute.type == "date" else text for text in texts]
    levels = np.linspace(0, 1, len(known)) if len(known) > 1 else np.array([0.5])
    heights = np.where(np.isnan(values), np.nan, np.interp(values / 2, known / 2, levels))
    return _Scale(attribute, values, heights, dict(zip(levels, texts, strict=True)))


def _draw_lines(
    ax: Axes, scales: list[_Scale], is_apart: Mask, labels: list[str], of: Attribute, said: Floats
) -> None:
    """`said` is each segment's outcome, `of` the class."""
    colours, gap, entries = canvas.colours_for(ax, of, said)(said), -0.16, {}
    heights = np.nan_to_num([scale.heights for scale in scales], nan=gap).T
    for place, label in enumerate(labels):
        dashes = canvas.DASHES[place if of.is_numeric else (said[:place] == said[place]).sum()]
        entries[ax.plot(heights[place], ".", ls=dashes, c=colours[place], alpha=0.8)[0]] = label
    canvas.legend(ax, entries, canvas.plain(of.name))
    owners, places = np.nonzero(is_apart)
    ax.scatter(places, heights[is_apart], s=80, c=colours[owners], alpha=0.8, linewidths=0)
    ax.vlines(range(len(scales)), 0, 1, color="0.75", linewidth=0.8, zorder=1)
    for place, scale in enumerate(scales):
        for height, text in scale.marks.items():
            canvas.write(ax, text, (place, height), (0, -11 if height == 0 else 5), size=7.5)
    has_gaps = bool((heights == gap).any())
    ax.set_yticks([gap] * has_gaps, [MISSING] * has_gaps)
    ax.set(xlim=(-0.5, len(scales) - 0.5), ylim=(gap * has_gaps - 0.08, 1.08))
    ax.spines[["left", "right", "top"]].set_visible(False)


def _draw_table(ax: Axes, scales: list[_Scale], is_apart: Mask) -> None:
    heights = np.column_stack([scale.heights for scale in scales])
    heights[:, [scale.attribute.is_nominal for scale in scales]] = np.nan  # labels have no order
    shades = colormaps["Blues"].with_extremes(bad="0.96")
    down, across = (np.arange(count + 1) - 0.5 for count in heights.shape)
    ax.pcolormesh(across, down, heights, cmap=shades, vmin=-0.05, vmax=1.1, edgecolors="white")
    for (row, column), height in np.ndenumerate(heights):
        text = value_text(scales[column].attribute, float(scales[column].values[row]))
        text = textwrap.fill(shortened(text, 2 * _LETTERS), _LETTERS, max_lines=2, placeholder="…")
        ink = "white" if height > 0.6 else "black"
        ax.text(column, row, text, ha="center", va="center", size=7, color=ink, parse_math=False)
    for row, column in np.argwhere(is_apart) - [0.44, 0.46]:
        ax.add_patch(Rectangle((column, row), 0.92, 0.88, fill=False, ec="darkorange", lw=1.6))
    ax.invert_yaxis()
    ax.spines[:].set_visible(False)


def shapes(model: Classifier, *, attributes: rows.Chosen = None, ax: Axes | None = None) -> Figure:
    """The shapes of these attributes, or of the most relevant, on one scale. Each has its band,
    and in grey the shares of the training rows. `ax` takes only the first.
    """
    rows.trained_header(model)
    found = required_shapes(model)
    wanted = found.names[:_MOST_SHAPES] if attributes is None else attributes
    shown = list(map(found.of, rows.positions(found.description.header, wanted)))
    colours = canvas.class_colours(shown[0].effects.shape[1])
    panels = canvas.panels(ax, len(shown), *((3.0, 3.0) if shown[1:] else (6.4, 4.4)))
    effects = np.concatenate([shape.effects for shape in shown[: len(panels)]], axis=None)
    low, high = canvas.limits_around(effects)  # wide bands would flatten all shapes
    for panel, shape in zip(panels, shown, strict=False):
        name = shape.attribute.name
        if shape.attribute.is_nominal:
            _draw_labels(panel, shape, colours)
        else:
            _draw_curve(panel, shape, found.profile.of(name), colours)
        panel.axhline(0, color="0.6", linewidth=0.6, zorder=1)
        panel.set_title(canvas.plain(name) + " (edited)" * (name in dict(found.edits)), loc="left")
        panel.set(ylim=(low - (high - low) / 4, high + (high - low) / 8))
        panel.spines[["right", "top"]].set_visible(False)
    figure, unit = panels[0].figure, canvas.plain(f"effect, in {effect_unit(found)}", 44)
    if ax is None:
        for panel in panels:
            panel.tick_params(labelleft=panel.get_position().x0 == panels[0].get_position().x0)
        figure.supylabel(unit, size=10)
        key = "Bands and whiskers are 95% intervals. Grey bars show where the training rows lie."
        figure.supxlabel(key, size=9, color="0.3")
    else:
        ax.set_ylabel(unit)
    if len(colours) > 1:
        names = zip(colours, canvas.plain_names(found.labels), strict=True)
        canvas.legend(panels[0], {Patch(color=colour): name for colour, name in names})
    return figure.figure


def _draw_labels(ax: Axes, shape: Shape, colours: Floats) -> None:
    count = np.count_nonzero(shape.shares)
    common = np.sort(np.argsort(-shape.shares, kind="stable")[: min(count, _MOST_LABELS)])
    for number, colour in enumerate(colours):
        places = np.arange(len(common)) + ((number + 0.5) / len(colours) - 0.5) / 2
        effects, margins = shape.effects[common, number], shape.margins[common, number]
        ax.errorbar(places, effects, margins, fmt="o", ms=5, color=colour)
    _draw_shares(ax, np.arange(len(common) + 1) - 0.5, shape.shares[common])
    names = canvas.plain_names([(*shape.attribute.values, MISSING)[row] for row in common], 16)
    canvas.label_ticks(ax.xaxis, names, slanted=len(names) * canvas.inches(names) > 2.4)
    ax.set_xlabel(canvas.count_note(len(common), int(count), "labels"), size=8)


def _draw_curve(ax: Axes, shape: Shape, spread: Distribution, colours: Floats) -> None:
    attribute, values, notes = shape.attribute, shape.values[:-1] * 1.0, []
    unit = canvas.DAY if attribute.type == "date" else 1
    for own, reach, colour in zip(shape.effects.T, shape.margins.T, colours, strict=True):
        ax.plot(values / unit, own[:-1], color=colour, linewidth=2)
        low, high = (own - reach)[:-1], (own + reach)[:-1]
        ax.fill_between(values / unit, low, high, color=colour, alpha=0.15, linewidth=0)
        if spread.missing >= _NOTABLE:
            ax.axhline(own[-1], color=colour, ls="--", linewidth=1)
            notes = [f"Dashed: {MISSING}, in {share_text(spread.missing)} of the rows"]
    ends = spread.quantiles([0.005, 0.995])
    if len(values) > _MOST_LABELS and 0 < np.ptp(ends / 2) < np.ptp(values / 4):
        least, most = (value_text(attribute, end) for end in values[[0, -1]])
        notes.append(f"Cut short: it runs from {least} to {most}")
    else:
        ends = values[[0, -1]]
    edges, shares = spread.histogram(ends[0], ends[1], _BARS)
    _draw_shares(ax, edges / unit, shares)
    ax.xaxis.set_major_locator(MaxNLocator(4, integer=not (spread.values % 1).any()))
    if attribute.type == "date":
        canvas.date_ticks(ax.xaxis)
    ax.set_xlabel("\n".join(notes), size=8)


def _draw_shares(ax: Axes, edges: Floats, shares: Floats) -> None:
    heights, place = 0.14 * shares / (shares.max() or 1), ax.get_xaxis_transform()
    widths = np.diff(edges)
    ax.bar(edges[1:] - widths / 2, heights, 0.9 * widths, color="0.82", zorder=0, transform=place)
    ax.set_xlim(canvas.limits_around(edges))


def interactions(model: Classifier, *, ax: Axes | None = None) -> Figure:
    """What each of the strongest pairs adds to its two shapes. Grey cells have too few rows.

    Of more than two classes, the one that it changes most is shown. `ax` takes only the first pair.
    """
    rows.trained_header(model)
    found = required_shapes(model)
    if not len(pairs := found.interactions()[:_MOST_PAIRS]):
        why = "no pair of attributes stands out" if found.model.views else "it has no prototypes"
        raise ClcentroidError(f"this model has no interactions to plot, as {why}")
    panels = canvas.panels(ax, len(pairs), 5.4, 4.6)
    for panel, first, second, _, share in zip(panels, *pairs.columns, strict=False):
        table = found.interaction(first, second)
        effects, (across, up) = table.to_numpy()[:, 2:-1], table.attributes[:2]
        output = int((table.values("share") @ effects**2).argmax())
        grid = np.full((up.num_values, across.num_values), np.nan)
        grid[table.columns[1], table.columns[0]] = effects[:, output]
        reach, shades = np.abs(effects).max(), colormaps["RdBu_r"].with_extremes(bad="0.85")
        image = panel.imshow(grid, shades, vmin=-reach, vmax=reach, origin="lower", aspect="auto")
        panel.figure.colorbar(image, ax=panel, label=canvas.plain(effect_unit(found, output), 44))
        canvas.label_ticks(panel.xaxis, canvas.plain_names(across.values), slanted=True)
        canvas.label_ticks(panel.yaxis, canvas.plain_names(up.values))
        panel.set(xlabel=canvas.plain(first), ylabel=canvas.plain(second))
        panel.set_title(f"{share:.0%} of what the prototypes add", loc="left", size=10)
    return panels[0].figure.figure


def tree(model: Classifier, *, ax: Axes | None = None) -> Figure:
    """From the root on the left to the rules. Colours are classes, and lines as wide as shares."""
    require(model, Classifier, "the model")
    if (rules := rules_of(model)) is None:
        raise ClcentroidError(f"{model.name} has no tree to draw; j48, sads and mads have")
    nodes, target = rules.outline(), rules.header.class_attribute
    texts, widths = list(map(_node_text, nodes)), np.zeros(max(node.depth for node in nodes) + 1)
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


def _node_text(node: Node) -> str:
    rule, count = node.rule, count_text(node.rule.rows)
    lines = textwrap.wrap(" and ".join(rule.conditions) or "all", _WRAP, break_long_words=False)
    lines.append(f"{count} row{'s' * (count != '1')}, {rule.outcome}")
    lines += [f"{counted(node.hidden, 'rule')}, not drawn"] * bool(node.hidden)
    return "\n".join(canvas.plain(line, 3 * _WRAP) for line in lines)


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
