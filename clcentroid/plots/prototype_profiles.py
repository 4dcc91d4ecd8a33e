"""A centroid model's prototypes, attribute by attribute."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from clcentroid.arrays import Floats, Ints
from clcentroid.classifiers.contract import Classifier
from clcentroid.classifiers.contract.protocols import HasPrototypes, HasRelevance
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.values import format_column
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError
from clcentroid.plots import canvas
from clcentroid.plots.rows import chosen_attributes, prototype_views, rows_like, trained_header

_MOST_ATTRIBUTES = 30
_MOST_LINES = 40
_MOST_MARKS = 12  # labels along one attribute


class _Scale(NamedTuple):
    """One attribute, with its range laid from 0 to 1."""

    heights: Floats  # of each prototype; NaN where it has no value
    marks: dict[float, str]  # texts by height


class _Bands(NamedTuple):
    """The groups of prototypes in a heat map: the classes or, for a numeric class, the views."""

    title: str
    names: list[str]
    codes: Ints  # of each prototype


def profiles(
    model: Classifier,
    data: Instances | None = None,
    *,
    attributes: Sequence[str | int] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A line across the attributes for each prototype; a heat map if lines would be too many.

    Each attribute spans the range of `data`, or without that the prototypes' own.
    A numeric class comes last, like another attribute.
    """
    header = trained_header(model)
    target = header.class_attribute
    if not isinstance(model, HasPrototypes):
        raise ClcentroidError(
            f"{model.name} has no prototypes; cooperative, single and stepwise have"
        )
    prototypes = model.prototypes()
    views = prototype_views(model, len(prototypes))
    bands = _bands(prototypes, views)
    order = np.lexsort((prototypes.classes, bands.codes))
    prototypes, bands = prototypes[order], bands._replace(codes=bands.codes[order])
    rows = header if data is None else rows_like(header, data)
    if attributes is None:
        indices, note = _leading_attributes(model)
    else:
        indices, note = chosen_attributes(header, attributes), ""
    indices = indices + [header.index_of(target.name)] * target.is_numeric
    scales = [_scale(header.attributes[i], prototypes.values(i), rows.values(i)) for i in indices]
    names = canvas.plain_names([header.attributes[index].name for index in indices])

    classes = len(np.unique(bands.codes))
    width, below = max(6.4, 1.5 + 0.5 * len(names)), 0.7 * canvas.inches(names)
    if len(prototypes) <= _MOST_LINES and classes <= canvas.DISTINCT_COLOURS:
        ax = canvas.axes(ax, width, 4.6 + below)
        _draw_lines(ax, prototypes, scales)
    else:
        width += canvas.inches(bands.names)
        ax = canvas.axes(ax, width, float(np.clip(0.3 * classes, 5, 12)) + below)
        _draw_heat_map(ax, prototypes, bands, scales)
    canvas.label_ticks(ax.xaxis, names, slanted=True)
    span = f"Each attribute spans the range of the {'prototypes' if data is None else 'data'}"
    title = f"The {len(prototypes)} prototypes of {canvas.plain(model.name)}"
    title += f", in {views.max()} views" if views.max(initial=1) > 1 else ""
    return canvas.finished(ax, title, span, note)


def _bands(prototypes: Instances, views: Ints) -> _Bands:
    if (target := prototypes.class_attribute).is_nominal:
        names = canvas.plain_names(target.values)
        return _Bands(canvas.plain(target.name), names, prototypes.classes)
    return _Bands("view", [str(view + 1) for view in range(views.max(initial=1))], views - 1)


def _leading_attributes(model: Classifier) -> tuple[list[int], str]:
    """And a note on how they were chosen."""
    indices, note = model.header.predictors, ""
    which = f"first {_MOST_ATTRIBUTES}"
    if isinstance(model, HasRelevance):
        indices, note = list(map(model.header.index_of, model.relevance())), "Most relevant first"
        which = f"{_MOST_ATTRIBUTES} most relevant"
    if len(indices) > _MOST_ATTRIBUTES:
        note = f"The {which} of {len(indices)} attributes"
    return indices[:_MOST_ATTRIBUTES], note


def _scale(attribute: Attribute, values: Floats, others: Floats) -> _Scale:
    known = np.unique(np.concatenate([values, others]))
    known = known[~np.isnan(known)]
    if not len(known):
        return _Scale(values, {})
    if attribute.is_nominal:
        if len(known) > _MOST_MARKS:
            known = np.unique(np.nan_to_num(values, nan=known[0]))
        texts = canvas.plain_names([attribute.values[int(code)] for code in known], 12)
    else:
        known = np.unique(known[[0, -1]])
        texts = _distinct_numbers(known)
        if attribute.type == "date":
            texts = [canvas.plain(t[:10]) for t in format_column(attribute, known).to_pylist()]
    levels = np.linspace(0, 1, len(known)) if len(known) > 1 else np.array([0.5])
    heights = np.where(np.isnan(values), np.nan, np.interp(values / 2, known / 2, levels))
    return _Scale(heights, dict(zip(levels.tolist(), texts, strict=True)))


def _distinct_numbers(values: Floats) -> list[str]:
    """Short, but with the digits that tell them apart."""
    texts, digits = list(map(canvas.short_number, values)), 3
    while len(set(texts)) < len(texts):
        digits += 1
        texts = [f"{value:.{digits}g}" for value in values]
    return texts


def _draw_lines(ax: Axes, prototypes: Instances, scales: Sequence[_Scale]) -> None:
    colours = _explained_colours(ax, prototypes)
    heights = np.column_stack([scale.heights for scale in scales])
    gap = -0.16  # the height of a missing value
    for line, colour in zip(np.nan_to_num(heights, nan=gap), colours, strict=True):
        ax.plot(line, color=colour, marker="o", markersize=4, alpha=0.8)
    halo = [withStroke(linewidth=2.5, foreground="white")]
    for place, scale in enumerate(scales):
        ax.plot([place, place], [0, 1], color="0.75", linewidth=0.8, zorder=1)
        for height, text in scale.marks.items():
            ax.annotate(
                text,
                (place, height),
                (0, -11 if height == 0 else 5),
                textcoords="offset points",
                ha="center",
                fontsize=7.5,
                path_effects=halo,
            )
    has_gaps = bool(np.isnan(heights).any())
    ax.set_yticks([gap] * has_gaps, ["missing"] * has_gaps)
    ax.set(xlim=(-0.5, len(scales) - 0.5), ylim=(gap * has_gaps - 0.08, 1.08))
    ax.spines[["left", "right", "top"]].set_visible(False)


def _explained_colours(ax: Axes, prototypes: Instances) -> Floats:
    """Each prototype's colour, for which this adds the legend or the colour bar."""
    if (target := prototypes.class_attribute).is_numeric:
        shades = canvas.NumberColours(prototypes.classes)
        shades.add_bar(ax, canvas.plain(target.name))
        return shades(prototypes.classes)
    colours = canvas.class_colours(target.num_values, prototypes.classes)
    labels = canvas.plain_names(target.values)
    entries: list[tuple[Artist, str]] = [
        (Line2D([], [], color=tuple(colours[code]), marker="o", markersize=4), labels[code])
        for code in np.unique(prototypes.classes)
    ]
    canvas.legend(ax, entries, canvas.plain(target.name))
    return colours[prototypes.classes]


def _draw_heat_map(
    ax: Axes, prototypes: Instances, bands: _Bands, scales: Sequence[_Scale]
) -> None:
    """The bands are of equal height, which their prototypes share."""
    codes, counts = np.unique(bands.codes, return_counts=True)
    edges = np.concatenate([[0], np.repeat(1 / counts, counts).cumsum()]) - 0.5
    heights = np.column_stack([scale.heights for scale in scales])
    mesh = ax.pcolormesh(
        np.arange(len(scales) + 1) - 0.5,
        edges,
        heights,
        cmap=colormaps["viridis"].with_extremes(bad="0.85"),
        vmin=0,
        vmax=1,
        rasterized=True,
    )
    ax.hlines(np.arange(1, len(codes)) - 0.5, -0.5, len(scales) - 0.5, "white", linewidth=1.5)
    ax.invert_yaxis()
    ticks = [f"{bands.names[code]} ({count})" for code, count in zip(codes, counts, strict=True)]
    canvas.label_ticks(ax.yaxis, ticks)
    ax.set_ylabel(f"{bands.title} (prototypes)")
    has_labels = any(prototypes.attributes[index].is_nominal for index in prototypes.predictors)
    notes = ["labels are in their declared order"] if has_labels else []
    notes += ["grey is missing"] if np.isnan(heights).any() else []
    bar = ax.figure.colorbar(mesh, ax=ax, shrink=0.6, label="; ".join(notes))
    bar.set_ticks([0, 1], labels=["least", "greatest"])
