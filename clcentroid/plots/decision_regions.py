"""Where a model predicts which class, with the rows and the centroids on top."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from scipy.ndimage import distance_transform_edt

from clcentroid.arrays import Floats, Ints, Mask
from clcentroid.classifiers.contract import Classifier
from clcentroid.classifiers.contract.protocols import HasPrototypes
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, quoted
from clcentroid.plots import canvas
from clcentroid.plots.planes import AttributePlane, Plane, Projection
from clcentroid.plots.rows import chosen_attributes, rows_like, trained_header

_CELLS = 400  # along each side
_VALUES_AT_ONCE = 1 << 22
_MOST_ROWS = 3000
_MARKERS = "os^Dvp<"  # a prime number of them, so that they do not repeat with the colours
_TINT = 0.25  # of a region, beside its class's full colour

Limits = tuple[float, float]


def regions(
    model: Classifier,
    data: Instances,
    *,
    attributes: Sequence[str | int] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The decision regions of any trained model, with the rows of `data` and any centroids.

    `attributes` gives the two axes. Without it, more than two attributes are projected.
    """
    header = trained_header(model)
    random = np.random.default_rng(0)
    rows = rows_like(header, data)
    rows = rows[np.sort(random.permutation(len(rows))[:_MOST_ROWS])]
    predicted = model.classify_instances(rows)
    plane = _plane(rows, attributes, predicted)

    points = plane.locate(rows)
    prototypes = model.prototypes() if isinstance(model, HasPrototypes) else header
    centroids = plane.locate(prototypes)
    limits = list(map(_limits, plane.axes, points.T, centroids.T))
    limits = [*limits, (-0.5, 0.5)][:2]  # a single attribute is drawn as a strip
    cells = _classified_cells(model, plane, limits)

    is_shown = _within(limits, points)
    notes = []
    if len(plane.axes) < len(header.predictors) and is_shown.any():
        same = _classified(model, plane, points[is_shown]) == predicted[is_shown]
        notes.append(
            f"A plane through {len(header.predictors)} attributes: "
            f"{same.mean():.0%} of the rows lie in the region of their predicted class"
        )
    if (shown := is_shown.sum()) < len(data):
        notes.append(f"{shown:,} of {len(data):,} rows are shown")
    if (shown := _within(limits, centroids).sum()) < len(centroids):
        notes.append(f"{shown:,} of {len(centroids):,} centroids are shown")

    ax = canvas.axes(ax, height=5.6 if len(plane.axes) == 2 else 3.5)
    drawn = np.concatenate([cells[cells >= 0], rows.classes, prototypes.classes])
    picture = _Picture(ax, header.class_attribute, np.unique(drawn), limits)
    picture.fill(cells)
    is_discrete = [*(attribute.is_nominal for attribute in plane.axes), True][:2]
    picture.dot(points + is_discrete * random.uniform(-0.35, 0.35, points.shape), rows.classes)
    if len(prototypes):
        nudges = is_discrete * random.uniform(-0.15, 0.15, centroids.shape)
        picture.mark(centroids + nudges, prototypes.classes)
    picture.name_classes(cells, len(prototypes))
    for axis, attribute in zip((ax.xaxis, ax.yaxis), [*plane.axes, None], strict=False):
        _describe_axis(axis, attribute)
    ax.set(xlim=limits[0], ylim=limits[1])
    return canvas.finished(ax, f"Decision regions of {canvas.plain(model.name)}", *notes)


def _plane(rows: Instances, attributes: Sequence[str | int] | None, predicted: Ints) -> Plane:
    if attributes is None and len(rows.predictors) > 2:
        return Projection(rows, np.where(rows.classes >= 0, rows.classes, predicted))
    indices = rows.predictors if attributes is None else chosen_attributes(rows, attributes)
    if len(indices) > 2:
        raise ClcentroidError(f"regions has two axes, so it cannot show {len(indices)} attributes")
    for index in indices:
        if np.isnan(rows.values(index)).all():
            name = quoted(rows.attributes[index].name)
            raise ClcentroidError(f"{rows.source}: attribute {name} has no values to plot")
    return AttributePlane(rows, indices)


def _limits(attribute: Attribute, values: Floats, centroids: Floats) -> Limits:
    """Wide enough for everything but far outliers, which would squeeze the rest into a corner."""
    if attribute.is_nominal:
        return -0.5, attribute.num_values - 0.5
    low, high = np.nanpercentile(values, [1, 99], method="nearest")
    reach = high - low or np.inf
    every = np.concatenate([values, centroids])
    near = every[(low - reach <= every) & (every <= high + reach)]
    margin = 0.04 * np.ptp(near) or 0.04 * abs(near[0]) or 0.5
    return near.min() - margin, near.max() + margin


def _within(limits: Sequence[Limits], points: Floats) -> Mask:
    low, high = np.transpose(limits)
    inside: Mask = np.all((low <= points) & (points <= high), axis=1)
    return inside


def _middles(limits: Limits) -> Floats:
    return limits[0] + (np.arange(_CELLS) + 0.5) * (limits[1] - limits[0]) / _CELLS


def _classified_cells(model: Classifier, plane: Plane, limits: Sequence[Limits]) -> Ints:
    points = np.column_stack([grid.ravel() for grid in np.meshgrid(*map(_middles, limits))])
    return _classified(model, plane, points).reshape(_CELLS, _CELLS)


def _classified(model: Classifier, plane: Plane, points: Floats) -> Ints:
    blocks = np.array_split(points, 1 + len(points) * plane.width // _VALUES_AT_ONCE)
    return np.concatenate([model.classify_instances(plane.rows_at(block)) for block in blocks])


def _describe_axis(axis: Axis, attribute: Attribute | None) -> None:
    if attribute is None:
        axis.set_ticks([])
        return
    axis.set_label_text(canvas.plain(attribute.name, 50))
    if attribute.is_nominal:
        names = canvas.plain_names(attribute.values, 20)
        is_crowded = len(names) * canvas.inches(names) > 4.5
        canvas.label_ticks(axis, names, slanted=is_crowded and axis is axis.axes.xaxis)
    elif attribute.type == "date":
        locator = AutoDateLocator()  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


class _Picture:
    """The layers of the drawing. The class -1 is no answer in a region, and unknown in a row."""

    def __init__(self, ax: Axes, target: Attribute, drawn: Ints, limits: Sequence[Limits]) -> None:
        self._ax, self._title, self._limits = ax, canvas.plain(target.name), limits
        self._names = [*canvas.plain_names(target.values), "class unknown"]
        self._drawn = np.sort(drawn % len(self._names))
        colours = canvas.class_colours(target.num_values, drawn)
        self._colours = np.vstack([colours, canvas.DARK_GREY])
        self._markers = [_MARKERS[code % len(_MARKERS)] for code in range(target.num_values)]
        self._markers.append("X")

    def fill(self, cells: Ints) -> None:
        tints = 1 - _TINT * (1 - self._colours)
        tints[MISSING_CODE] = 1
        extent = (*self._limits[0], *self._limits[1])
        self._ax.imshow(
            tints[cells], extent=extent, origin="lower", aspect="auto", interpolation="nearest"
        )
        across, up = map(_middles, self._limits)
        for code in np.unique(cells)[1:]:  # the first one's border is drawn by its neighbours
            self._ax.contour(across, up, cells == code, [0.5], colors="0.35", linewidths=0.6)

    def dot(self, points: Floats, classes: Ints) -> None:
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

    def mark(self, centroids: Floats, classes: Ints) -> None:
        are_few = len(centroids) <= 60
        self._ax.scatter(
            centroids[:, 0],
            centroids[:, 1],
            s=260 if are_few else 40,
            c=self._colours[classes],
            marker="*",
            edgecolors="black",
            linewidths=0.9 if are_few else 0.3,
            zorder=2.2,
        )

    def name_classes(self, cells: Ints, centroids: int) -> None:
        """In a legend; and also within the regions, if colours are not enough."""
        entries: list[tuple[Artist, str]] = [
            (Line2D([], [], ls="", marker=self._markers[c], color=self._colours[c]), self._names[c])
            for c in self._drawn
        ]
        if centroids:
            star = Line2D([], [], ls="", marker="*", ms=13, color="black", mfc="white")
            entries.append((star, f"centroids ({centroids})"))
        canvas.legend(self._ax, entries, self._title)
        if len(self._drawn) > canvas.DISTINCT_COLOURS:
            for code in np.unique(cells[cells >= 0]):
                self._name_region(cells, code)

    def _name_region(self, cells: Ints, code: int) -> None:
        depths = np.asarray(distance_transform_edt(np.pad(cells == code, 1)))[1:-1, 1:-1]
        row, column = np.unravel_index(depths.argmax(), depths.shape)
        # Only where the name fits, at about two cells for half a letter.
        if depths[row, column] >= 3 + 2 * len(self._names[code]):
            self._ax.text(
                _middles(self._limits[0])[column],
                _middles(self._limits[1])[row],
                self._names[code],
                ha="center",
                va="center",
                fontsize=9,
                path_effects=[withStroke(linewidth=2.5, foreground="white")],
            )
