"""The layers of a picture of regions: predictions, rows, centroids and the key to their colours."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.typing import ColorType
from scipy.ndimage import distance_transform_edt

from clcentroid.arrays import Floats
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute, Column
from clcentroid.inspection.segments import Segment
from clcentroid.plots import canvas
from clcentroid.plots.rows import label

CELLS = 400  # along each side

_MARKERS = "os^Dvp<"  # a prime number of them, so that they do not repeat with the colours
_MOST_LISTED = 12  # segments, in the legend
_CORNERS = (1, 1), (-1, -1), (1, -1), (-1, 1)  # of a star, for its number if others are near
_TINT = 0.25  # of a region, beside its class's full colour

Limits = tuple[float, float]


def cell_middles(limits: Limits) -> Floats:
    return limits[0] + (np.arange(CELLS) + 0.5) / CELLS * (limits[1] - limits[0])


class _Layers:
    def __init__(self, ax: Axes, target: Attribute, limits: Sequence[Limits]) -> None:
        self._ax, self._title, self._limits = ax, canvas.plain(target.name), limits
        self._star_entries: list[tuple[Artist, str]] = []

    def mark(self, centroids: Floats, classes: Column, numbered: Mapping[int, Segment]) -> None:
        """`numbered` has the leading segments, by their positions among the centroids."""
        colours, are_few = self._colours_of(classes), len(numbered) <= _MOST_LISTED
        is_numbered = np.isin(range(len(centroids)), list(numbered))
        self._ax.scatter(
            centroids[:, 0],
            centroids[:, 1],
            s=np.where(is_numbered, 260 if are_few else 130, 50),
            c=colours,
            marker="*",
            edgecolors="black",
            linewidths=np.where(is_numbered, 0.9, 0.3).tolist(),
            zorder=2.2,
        )
        spots = centroids[list(numbered)] / np.ptp(self._limits, axis=1)
        for rank, (place, segment) in enumerate(numbered.items()):
            crowd = (np.abs(spots[:rank] - spots[rank]) < [0.08, 0.04]).all(axis=1).sum()
            across, up = _CORNERS[crowd % len(_CORNERS)]
            self._ax.annotate(
                f"#{segment.number}",
                tuple(centroids[place]),
                (5 * across, 5 * up),
                textcoords="offset points",
                ha="left" if across > 0 else "right",
                va="bottom" if up > 0 else "top",
                fontsize=9 if are_few else 7,
                fontweight="bold",
                path_effects=[withStroke(linewidth=2.5, foreground="white")],
            )
        if are_few and canvas.has_room_beside(self._ax):
            self._star_entries = [
                (_star(tuple(colours[place])), label(segment))
                for place, segment in numbered.items()
            ]
        else:
            self._star_entries = [(_star("white"), "segments")]

    def _paint(self, colours: Floats) -> None:
        extent = (*self._limits[0], *self._limits[1])
        self._ax.imshow(
            colours, extent=extent, origin="lower", aspect="auto", interpolation="nearest"
        )

    def _colours_of(self, classes: Column) -> Floats:
        raise NotImplementedError


class ClassLayers(_Layers):
    """The class -1 is no answer in a region, and unknown in a row."""

    def __init__(
        self, ax: Axes, target: Attribute, drawn: Column, limits: Sequence[Limits]
    ) -> None:
        super().__init__(ax, target, limits)
        drawn = np.unique(drawn)
        self._names = [*canvas.plain_names(target.values), "class unknown"]
        self._drawn = np.sort(drawn % len(self._names))
        colours = canvas.class_colours(target.num_values, drawn)
        self._colours = np.vstack([colours, canvas.DARK_GREY])
        self._markers = [_MARKERS[code % len(_MARKERS)] for code in range(target.num_values)]
        self._markers.append("X")

    def fill(self, cells: Column) -> None:
        tints = 1 - _TINT * (1 - self._colours)
        tints[MISSING_CODE] = 1
        self._paint(tints[cells])
        across, up = map(cell_middles, self._limits)
        for code in np.unique(cells)[1:]:  # the first one's border is drawn by its neighbours
            self._ax.contour(across, up, cells == code, [0.5], colors="0.35", linewidths=0.6)

    def dot(self, points: Floats, classes: Column) -> None:
        codes, counts = np.unique(classes, return_counts=True)
        for code in codes[np.argsort(-counts, kind="stable")]:  # rare classes on top
            across, up = points[classes == code].T
            self._ax.scatter(
                across,
                up,
                s=16 if len(points) <= 1000 else 7,
                color=self._colours[code],
                marker=self._markers[code],
                linewidths=0,
                alpha=0.85,
                zorder=2.1,
            )

    def explain(self, cells: Column) -> None:
        """In a legend; and also within the regions, if colours are not enough."""
        entries: list[tuple[Artist, str]] = [
            (Line2D([], [], ls="", marker=self._markers[c], color=self._colours[c]), self._names[c])
            for c in self._drawn
        ]
        canvas.legend(self._ax, entries + self._star_entries, self._title)
        if len(self._drawn) > canvas.DISTINCT_COLOURS:
            for code in np.unique(cells[cells >= 0]):
                self._name_region(cells, code)

    def _colours_of(self, classes: Column) -> Floats:
        return self._colours[classes]

    def _name_region(self, cells: Column, code: int) -> None:
        depths = np.asarray(distance_transform_edt(np.pad(cells == code, 1)))[1:-1, 1:-1]
        row, column = np.unravel_index(depths.argmax(), depths.shape)
        # Only where the name fits, at about two cells for half a letter.
        if depths[row, column] >= 3 + 2 * len(self._names[code]):
            self._ax.text(
                cell_middles(self._limits[0])[column],
                cell_middles(self._limits[1])[row],
                self._names[code],
                ha="center",
                va="center",
                fontsize=9,
                path_effects=[withStroke(linewidth=2.5, foreground="white")],
            )


class NumberLayers(_Layers):
    """One colour scale serves all, so a row stands out as far as the prediction misses it."""

    def __init__(
        self, ax: Axes, target: Attribute, drawn: Column, limits: Sequence[Limits]
    ) -> None:
        super().__init__(ax, target, limits)
        self._colours = canvas.NumberColours(drawn)

    def fill(self, cells: Column) -> None:
        self._paint(np.where(np.isnan(cells)[..., None], 1, self._colours(cells)))

    def dot(self, points: Floats, classes: Column) -> None:
        are_few = len(points) <= 1000
        self._ax.scatter(
            points[:, 0],
            points[:, 1],
            s=20 if are_few else 8,
            c=self._colours(classes),
            edgecolors="white",
            linewidths=0.5 if are_few else 0.2,
            zorder=2.1,
        )

    def explain(self, cells: Column) -> None:
        self._colours.add_bar(self._ax, self._title)
        row = Line2D([], [], ls="", marker="o", color="black", mfc="white")
        canvas.legend(self._ax, [(row, "rows"), *self._star_entries])

    def _colours_of(self, classes: Column) -> Floats:
        return self._colours(classes)


def _star(colour: ColorType) -> Artist:
    return Line2D([], [], ls="", marker="*", ms=13, color="black", mfc=colour, mew=0.7)
