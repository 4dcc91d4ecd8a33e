"""Where a model predicts which class or number, with the rows and the centroids on top."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from clcentroid.arrays import Floats, Mask
from clcentroid.core.classifier import Classifier
from clcentroid.core.protocols import HasPrototypes, HasRelevance
from clcentroid.data.columns.attribute import Attribute, Column, is_missing
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import made_dense, nonzero_counts
from clcentroid.errors import ClcentroidError, quoted, silenced
from clcentroid.inspection.segments import Segment
from clcentroid.plots import canvas
from clcentroid.plots.planes import AttributePlane, Plane, Projection, SparsePlane
from clcentroid.plots.region_layers import CELLS, ClassLayers, Limits, NumberLayers, cell_middles
from clcentroid.plots.rows import (
    chosen_attributes,
    rows_like,
    segments_of,
    selection_note,
    trained_header,
)

_VALUES_AT_ONCE = 1 << 22
_MOST_ROWS = 3000
_MOST_STARS = 60  # beyond which only the leading segments get one
_MANY_RARE, _RARE_KEPT = 500, 100
_SLICES = 10  # of a numeric class, which a projection separates as if they were classes


@silenced("shifts")
def regions(
    model: Classifier,
    data: Instances,
    *,
    attributes: Sequence[str | int] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The decision regions of any trained model, with the rows of `data` and any centroids.

    For a numeric class, the predicted number is a shade.
    `attributes` gives the two axes. Without it, more than two attributes are projected.
    """
    header = trained_header(model)
    target = header.class_attribute
    random = np.random.default_rng(0)
    data = rows_like(header, data)
    rows = data[np.sort(random.permutation(len(data))[:_MOST_ROWS])]
    predicted = model.classify_instances(rows)
    axes = None if attributes is None else chosen_attributes(header, attributes)
    kept = _varied_attributes(model, rows, axes or [])
    plane = _plane(made_dense(rows.select(kept)), axes and list(map(kept.index, axes)), predicted)
    if left_out := header.num_attributes - len(kept):
        plane = SparsePlane(plane, header, kept)

    points = plane.locate(rows)
    prototypes, numbered, note = _stars(model)
    centroids = plane.locate(prototypes)
    limits = list(map(_limits, plane.axes, points.T, centroids.T))
    limits = [*limits, (-0.5, 0.5)][:2]  # a single attribute is drawn as a strip
    cells = _classified_cells(model, plane, limits)

    is_shown = _within(limits, points)
    notes = []
    if len(plane.axes) < len(header.predictors) and is_shown.any():
        beneath = _classified(model, plane, points[is_shown])
        fidelity = _fidelity(target, beneath, predicted[is_shown])
        notes.append(f"A plane through {len(kept) - 1} attributes: {fidelity}")
    if left_out:
        notes.append(f"On the plane, {left_out:,} more attributes have their usual value of 0")
    if (shown := is_shown.sum()) < len(data):
        notes.append(f"{shown:,} of {len(data):,} rows are shown")
    if (shown := _within(limits, centroids).sum()) < len(centroids):
        notes.append(f"{shown:,} of {len(centroids):,} centroids are shown")
    notes.append(note)

    ax = canvas.axes(ax, height=5.6 if len(plane.axes) == 2 else 3.5)
    layers = ClassLayers if target.is_nominal else NumberLayers
    # A shade far from the rows must not stretch the colour scale, but each region needs a colour.
    answers = cells[cells >= 0] if target.is_nominal else predicted
    picture = layers(
        ax, target, np.concatenate([answers, rows.classes, prototypes.classes]), limits
    )
    picture.fill(cells)
    is_discrete = [*(attribute.is_nominal for attribute in plane.axes), True][:2]
    picture.dot(points + is_discrete * random.uniform(-0.35, 0.35, points.shape), rows.classes)
    if len(prototypes):
        nudges = is_discrete * random.uniform(-0.15, 0.15, centroids.shape)
        picture.mark(centroids + nudges, prototypes.classes, numbered)
    picture.explain(cells)
    for axis, attribute in zip((ax.xaxis, ax.yaxis), [*plane.axes, None], strict=False):
        _describe_axis(axis, attribute)
    ax.set(xlim=limits[0], ylim=limits[1])
    title = "Decision regions" if target.is_nominal else "Predictions"
    return canvas.finished(ax, f"{title} of {canvas.plain(model.name)}", *notes)


def _stars(model: Classifier) -> tuple[Instances, dict[int, Segment], str]:
    """The prototypes to draw, the leading segments by their positions among those, and a note."""
    if not isinstance(model, HasPrototypes) or (segments := segments_of(model)) is None:
        return model.header, {}, ""
    drawn = np.arange(len(segments)) if len(segments) <= _MOST_STARS else np.sort(segments.leading)
    numbered = {int(np.searchsorted(drawn, one)): segments[one] for one in segments.leading}
    return model.prototypes()[drawn], numbered, selection_note(segments)


def _fidelity(target: Attribute, beneath: Column, predicted: Column) -> str:
    """How well the plane's predictions beneath the rows agree with those for the rows."""
    if target.is_nominal:
        same = np.mean(beneath == predicted)
        return f"{same:.0%} of the rows lie in the region of their predicted class"
    gap = canvas.short_number(np.abs(beneath - predicted).mean())
    return f"on average, a row's prediction is {gap} from the shade beneath it"


def _varied_attributes(model: Classifier, rows: Instances, axes: list[int]) -> list[int]:
    """With the class. Of many that are mostly 0, only the most relevant, or else the commonest."""
    counts = nonzero_counts(rows)
    rare = [index for index in rows.predictors if 4 * counts[index] < len(rows)]
    if len(rare) <= _MANY_RARE:
        return list(range(rows.num_attributes))
    shares = model.relevance() if isinstance(model, HasRelevance) else {}
    rare.sort(key=lambda index: (-shares.get(rows.attributes[index].name, 0), -counts[index]))
    left_out = set(rare[_RARE_KEPT:]).difference(axes)
    return [index for index in range(rows.num_attributes) if index not in left_out]


def _plane(rows: Instances, axes: list[int] | None, predicted: Column) -> Plane:
    if axes is None and len(rows.predictors) > 2:
        classes = np.where(is_missing(rows.classes), predicted, rows.classes)
        if rows.class_attribute.is_numeric:  # sliced inverse regression
            classes = np.searchsorted(np.sort(classes), classes) * _SLICES // len(classes)
        return Projection(rows, classes)
    indices = axes or rows.predictors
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
    return canvas.limits_around(every[(low - reach <= every) & (every <= high + reach)])


def _within(limits: Sequence[Limits], points: Floats) -> Mask:
    low, high = np.transpose(limits)
    inside: Mask = np.all((low <= points) & (points <= high), axis=1)
    return inside


def _classified_cells(model: Classifier, plane: Plane, limits: Sequence[Limits]) -> Column:
    points = np.column_stack([grid.ravel() for grid in np.meshgrid(*map(cell_middles, limits))])
    return _classified(model, plane, points).reshape(CELLS, CELLS)


def _classified(model: Classifier, plane: Plane, points: Floats) -> Column:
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
