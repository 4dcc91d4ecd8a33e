"""A model attribute by attribute: its leading prototypes, its shapes, and its interactions."""

import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from clcentroid.arrays import Floats, Mask
from clcentroid.core.classifier import Classifier
from clcentroid.core.protocols import HasRelevance, required_shapes
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.table.instances import Instances
from clcentroid.display import shortened
from clcentroid.errors import ClcentroidError
from clcentroid.inspection.profile import Distribution
from clcentroid.inspection.segments import Segment
from clcentroid.inspection.shapes import Shape
from clcentroid.inspection.text import effect_unit
from clcentroid.inspection.wording import MISSING, value_text
from clcentroid.plots import canvas
from clcentroid.plots.rows import (
    chosen_attributes,
    label,
    rows_like,
    segments_of,
    selection_note,
    trained_header,
)

_MOST_ATTRIBUTES = 30
_MOST_LINES = 5
_CELL, _LETTERS = 0.8, 13  # a table's cell: its inches, and the letters in each of its two lines
_DASHES = "-", "--", ":", "-.", (0, (6, 1, 1, 1, 1, 1))
_UPRIGHT: dict[str, Any] = {"rotation": 90, "size": 8, "ha": "right", "va": "top"}
_MOST_MARKS = 12  # labels along one attribute
_MOST_SHAPES, _MOST_LABELS, _MOST_PAIRS = 9, 15, 3


class _Scale(NamedTuple):
    """One attribute, with its range laid from 0 to 1."""

    attribute: Attribute
    heights: Floats  # of each prototype; NaN where it has no value
    marks: dict[float, str]  # texts by height


def profiles(
    model: Classifier,
    data: Instances | None = None,
    *,
    attributes: Sequence[str | int] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A line across the attributes for each segment that `show` lists; a shaded table for many.

    Each attribute spans the range of `data`, or without that the prototypes' own.
    A numeric class comes last, like another attribute.
    """
    header = trained_header(model)
    target = header.class_attribute
    if (segments := segments_of(model)) is None:
        others = "cooperative with max_centroids above 0, single and stepwise"
        raise ClcentroidError(f"{model.name} has no prototypes; {others} have")
    leading = segments.leading[segments.weights[segments.leading] > 0]
    shown, values = [segments[one] for one in leading], segments.values[leading]
    rows = header if data is None else rows_like(header, data)
    if attributes is None:
        indices, note = _leading_attributes(model)
    else:
        indices, note = chosen_attributes(header, attributes), ""
    indices = indices + [header.index_of(target.name)] * target.is_numeric
    scales = [_scale(header.attributes[i], values[:, i], rows.values(i)) for i in indices]
    names = canvas.plain_names([scale.attribute.name for scale in scales])

    below, notes = 0.7 * canvas.inches(names), [selection_note(segments), note]
    span = f"spans the range of the {'prototypes' if data is None else 'data'}"
    if len(shown) <= _MOST_LINES:
        ax = canvas.axes(ax, max(6.4, 1.5 + 0.5 * len(names)), 4.6 + below)
        _draw_lines(ax, target, segments.outcomes[leading], shown, scales)
        notes.append(f"Each attribute {span}. Large dots set a segment apart")
    else:
        width = 1 + canvas.inches(list(map(label, shown))) + max(_CELL * len(names), 4.5)
        ax = canvas.axes(ax, width, 1.4 + 0.36 * len(shown) + below)
        _draw_table(ax, values[:, indices], shown, scales)
        notes.append(f"Shades darken as an attribute {span}. Frames set a segment apart")
    canvas.label_ticks(ax.xaxis, names, slanted=True)
    return canvas.finished(
        ax, f"Typical values of the segments of {canvas.plain(model.name)}", *notes
    )


def _leading_attributes(model: Classifier) -> tuple[list[int], str]:
    """And a note on how they were chosen."""
    every = model.header.predictors
    indices, note, which = every[:_MOST_ATTRIBUTES], "", "first {}"
    if isinstance(model, HasRelevance):
        shares = model.relevance()
        used = [name for name, share in shares.items() if share] or list(shares)
        indices = list(map(model.header.index_of, used[:_MOST_ATTRIBUTES]))
        note, which = "Most relevant first", "{} most relevant"
    if len(indices) < len(every):
        note = f"The {which.format(len(indices))} of {len(every)} attributes"
    return indices, note


def _scale(attribute: Attribute, values: Floats, others: Floats) -> _Scale:
    known = np.unique(np.concatenate([values, others]))
    known = known[~np.isnan(known)]
    if not len(known):
        return _Scale(attribute, values, {})
    if attribute.is_nominal:
        if len(known) > _MOST_MARKS:
            known = np.unique(np.nan_to_num(values, nan=known[0]))
        texts = canvas.plain_names([attribute.values[int(code)] for code in known], 12)
    else:
        known = np.unique(known[[0, -1]])
        texts = [value_text(attribute, a, 3, b) for a, b in zip(known, known[::-1], strict=True)]
        if attribute.type == "date":
            texts = [canvas.plain(text[:10]) for text in texts]
    levels = np.linspace(0, 1, len(known)) if len(known) > 1 else np.array([0.5])
    heights = np.where(np.isnan(values), np.nan, np.interp(values / 2, known / 2, levels))
    return _Scale(attribute, heights, dict(zip(levels.tolist(), texts, strict=True)))


def _apart(shown: list[Segment], scales: list[_Scale]) -> Mask:
    """Segments × attributes: those that `show` names, where the typical value bears it out."""
    named = [{trait.attribute.name for trait in segment.usual_traits()} for segment in shown]
    return np.array([[scale.attribute.name in own for scale in scales] for own in named])


def _draw_lines(
    ax: Axes, target: Attribute, outcomes: Floats, shown: list[Segment], scales: list[_Scale]
) -> None:
    colours = canvas.colours_for(ax, target, outcomes)(outcomes)
    heights = np.column_stack([scale.heights for scale in scales])
    gap = -0.16  # the height of a missing value
    placed = np.nan_to_num(heights, nan=gap)
    entries: canvas.Entries = []
    for place, segment in enumerate(shown):
        alike = place if target.is_numeric else (outcomes[:place] == outcomes[place]).sum()
        (line,) = ax.plot(placed[place], "o", ms=3, ls=_DASHES[alike], c=colours[place], alpha=0.8)
        entries.append((line, label(segment)))
    canvas.legend(ax, entries, canvas.plain(target.name))
    owners, places = np.nonzero(_apart(shown, scales))
    ax.scatter(places, placed[owners, places], s=80, c=colours[owners], alpha=0.8, linewidths=0)
    for place, scale in enumerate(scales):
        ax.plot([place, place], [0, 1], color="0.75", linewidth=0.8, zorder=1)
        for height, text in scale.marks.items():
            canvas.write(ax, text, (place, height), (0, -11 if height == 0 else 5), size=7.5)
    has_gaps = bool(np.isnan(heights).any())
    ax.set_yticks([gap] * has_gaps, ["missing"] * has_gaps)
    ax.set(xlim=(-0.5, len(scales) - 0.5), ylim=(gap * has_gaps - 0.08, 1.08))
    ax.spines[["left", "right", "top"]].set_visible(False)


def _draw_table(ax: Axes, values: Floats, shown: list[Segment], scales: list[_Scale]) -> None:
    """A label has no order, so it gets no shade."""
    heights = np.column_stack([scale.heights for scale in scales])
    heights[:, [scale.attribute.is_nominal for scale in scales]] = np.nan
    shades = colormaps["Blues"].with_extremes(bad="0.96")
    across, down = np.arange(len(scales) + 1) - 0.5, np.arange(len(shown) + 1) - 0.5
    ax.pcolormesh(across, down, heights, cmap=shades, vmin=-0.05, vmax=1.1, edgecolors="white")
    for (row, column), is_apart in np.ndenumerate(_apart(shown, scales)):
        text = value_text(scales[column].attribute, float(values[row, column]))
        lines = textwrap.wrap(shortened(text, 2 * _LETTERS), _LETTERS, max_lines=2, placeholder="…")
        text, ink = "\n".join(lines), "white" if heights[row, column] > 0.6 else "black"
        ax.text(column, row, text, ha="center", va="center", size=7, color=ink, parse_math=False)
        if is_apart:
            corner = column - 0.46, row - 0.44
            ax.add_patch(Rectangle(corner, 0.92, 0.88, fill=False, ec="darkorange", lw=1.6))
    ax.invert_yaxis()
    ax.set_yticks(range(len(shown)), list(map(label, shown)), fontsize=8)
    ax.spines[:].set_visible(False)


def shapes(
    model: Classifier, *, attributes: Sequence[str | int] | None = None, ax: Axes | None = None
) -> Figure:
    """The shapes of these attributes, or of the most relevant, on one scale. Each has its band,
    and in grey the shares of the training rows. `ax` takes only the first.
    """
    trained_header(model)
    found = required_shapes(model)
    wanted = found.names[:_MOST_SHAPES] if attributes is None else attributes
    shown = [found.of(index) for index in chosen_attributes(found.description.header, wanted)]
    colours = canvas.class_colours(shown[0].effects.shape[1])
    panels = canvas.panels(ax, len(shown), 4.2, 3.2)
    for panel, shape in zip(panels, shown, strict=False):
        panel.sharey(panels[0])
        _draw_shape(panel, shape, found.profile.of(shape.attribute.name), colours)
        is_edited = shape.attribute.name in dict(found.edits)
        panel.set_title(
            canvas.plain(shape.attribute.name, 40) + " (edited)" * is_edited, loc="left"
        )
    effects = np.concatenate([shape.effects for shape in shown[: len(panels)]], axis=None)
    low, high = canvas.limits_around(effects)  # a wide band would flatten them all
    panels[0].set_ylim(low - (high - low) / 8, high + (high - low) / 8)
    for panel in panels[::3]:
        panel.set_ylabel(canvas.plain(effect_unit(found), 44))
    if len(colours) > 1:
        marks = [Rectangle((0, 0), 1, 1, color=colour) for colour in colours]
        canvas.legend(panels[0], list(zip(marks, canvas.plain_names(found.labels), strict=True)))
    return panels[0].figure.figure


def _draw_shape(ax: Axes, shape: Shape, spread: Distribution, colours: Floats) -> None:
    """Labels and the missing value are dots, and numbers a line."""
    attribute, values, effects, margins, shares, _ = shape
    dots = np.flatnonzero(shares[-1:]) + len(values) - 1
    if attribute.is_nominal:
        common = np.argsort(-shares, kind="stable")[: min(np.count_nonzero(shares), _MOST_LABELS)]
        dots, places = np.sort(common), np.arange(len(common)) * 1.0
        names = canvas.plain_names([(*attribute.values, MISSING)[row] for row in dots], 16)
        canvas.label_ticks(ax.xaxis, names, slanted=sum(map(len, names)) > 32)
        ax.set_xlabel(canvas.count_note(len(dots), int((shares > 0).sum()), "labels"), size=8)
        middles, heights, width = places, shares[dots], 0.8
    else:
        known = values[:-1] / (unit := canvas.DAY if attribute.type == "date" else 1)
        ends = spread.quantiles([0.005, 0.995]) / unit
        if has_tails := len(known) > _MOST_LABELS and 0 < np.ptp(ends / 2) < np.ptp(known / 4):
            low, high = (value_text(attribute, end) for end in values[[0, -2]])
            ax.set_xlabel(f"Cut short: in all, it runs from {low} to {high}", size=8)
        for own, reach, colour in zip(effects[:-1].T, margins[:-1].T, colours, strict=True):
            ax.plot(known, own, color=colour)
            ax.fill_between(known, own - reach, own + reach, color=colour, alpha=0.2, linewidth=0)
        # The rows of a shape lie at quantiles, so its shares are spread out before they are binned.
        edges = np.linspace(*canvas.limits_around(ends if has_tails else known), 31)
        between = np.concatenate([known[:1], known[:-1] / 2 + known[1:] / 2, known[-1:]])
        heights = np.diff(np.interp(edges, between, np.append(0, shares[:-1].cumsum())))
        # Then they are all the values that there are. A date has few knots in any case.
        if len(known) <= _MOST_LABELS and attribute.type != "date":
            heights = np.histogram(known, edges, weights=shares[:-1])[0]
        width, places = edges[1] - edges[0], np.repeat(1.1 * edges[-1] - 0.1 * edges[0], len(dots))
        middles = np.append(edges[:-1] + width / 2, places)
        heights = np.append(heights, shares[dots])
        ax.set_xlim(edges[0], max([edges[-1], *(places + width)]))
        if attribute.type == "date":
            canvas.date_ticks(ax.xaxis)
        else:
            ax.xaxis.set_major_locator(MaxNLocator(5, integer=not (known % 1).any()))
        for place in places:
            ax.text(place, 0.98, MISSING, transform=ax.get_xaxis_transform(), **_UPRIGHT)
    for number, colour in enumerate(colours):
        shifted = places + ((number + 0.5) / len(colours) - 0.5) * width / 2
        ax.errorbar(shifted, effects[dots, number], margins[dots, number], fmt="o", ms=4, c=colour)
    heights = 0.2 * heights / heights.max()
    ax.bar(middles, heights, width, color="0.85", zorder=0, transform=ax.get_xaxis_transform())
    ax.axhline(0, color="0.6", linewidth=0.6, zorder=1)


def interactions(model: Classifier, *, ax: Axes | None = None) -> Figure:
    """What each of the strongest pairs adds to its two shapes. Grey cells have too few rows.

    Of more than two classes, the one that it changes most is shown. `ax` takes only the first pair.
    """
    trained_header(model)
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
