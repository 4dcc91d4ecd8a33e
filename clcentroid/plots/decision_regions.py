"""Where a model predicts which class or number, with the rows and the centroids on top."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.ndimage import distance_transform_edt

from clcentroid.arrays import Floats, Mask
from clcentroid.core.classifier import Classifier
from clcentroid.core.protocols import HasPrototypes, HasRelevance
from clcentroid.data.columns.attribute import Attribute, Column, is_missing
from clcentroid.data.columns.sparse_columns import as_matrix
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import made_dense, nonzero_counts, sparse_table
from clcentroid.errors import ClcentroidError, quoted, silenced
from clcentroid.inspection.segments import Segment
from clcentroid.inspection.wording import number_text
from clcentroid.plots import canvas
from clcentroid.plots.rows import (
    chosen_attributes,
    label,
    rows_like,
    segments_of,
    selection_note,
    trained_header,
)
from clcentroid.scoring.encoding import Encoder

_CELLS = 400  # along each side
_MIDDLES = (np.arange(_CELLS) + 0.5) / _CELLS  # of the cells, as shares of a side
_VALUES_AT_ONCE = 1 << 22
_MOST_ROWS = 3000
_MANY_ROWS = 1000  # more are drawn smaller
_MOST_STARS = 60  # beyond which only the leading segments get one
_MOST_LISTED = 12  # segments, in the legend
_MANY_RARE, _RARE_KEPT = 500, 100
_MARKERS = "os^Dvp<"  # a prime number of them, so that they do not repeat with the colours
_CORNERS = (1, 1), (-1, -1), (1, -1), (-1, 1)  # of a star, for its number if others are near
_TINT = 0.25  # of a region, beside its class's full colour
_MAIN_AXES = 60  # among which the classes' directions are sought
_SHRINKAGE = 0.02  # added to each axis's variance, or a faint one could separate rows by chance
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
    target, random = header.class_attribute, np.random.default_rng(0)
    data = rows_like(header, data)
    rows = data[np.sort(random.permutation(len(data))[:_MOST_ROWS])]
    predicted = model.classify_instances(rows)
    chosen = [] if attributes is None else chosen_attributes(header, attributes)
    kept = _varied_attributes(model, rows, chosen)
    rows = made_dense(rows.select(kept))
    plane = Plane(rows, list(map(kept.index, chosen)), predicted)

    prototypes, numbered, selection = _stars(model)
    points, centroids = plane.locate(rows), plane.locate(prototypes.select(kept))
    limits = list(map(_limits, plane.axes, points.T, centroids.T))
    limits = [*limits, (-0.5, 0.5)][:2]  # a single attribute is drawn as a strip
    grids = np.meshgrid(*(low + _MIDDLES * (high - low) for low, high in limits))
    cells = _classified(model, plane, kept, np.dstack(grids).reshape(-1, 2)).reshape(_CELLS, -1)

    is_shown, notes = _within(limits, points), []
    if len(plane.axes) < len(header.predictors) and is_shown.any():
        beneath = _classified(model, plane, kept, points[is_shown])
        fidelity = _fidelity(target, beneath, predicted[is_shown])
        notes.append(f"A plane through {len(kept) - 1} attributes: {fidelity}")
    if left_out := header.num_attributes - len(kept):
        notes.append(f"On the plane, {left_out:,} more attributes have their usual value of 0")
    notes.append(canvas.count_note(is_shown.sum(), len(data), "rows"))
    notes.append(canvas.count_note(_within(limits, centroids).sum(), len(centroids), "centroids"))

    ax = canvas.axes(ax, height=5.6 if len(plane.axes) == 2 else 3.5)
    ax.set(xlim=limits[0], ylim=limits[1])
    is_discrete = [*(attribute.is_nominal for attribute in plane.axes), True][:2]
    points = points + is_discrete * random.uniform(-0.35, 0.35, points.shape)
    centroids = centroids + is_discrete * random.uniform(-0.15, 0.15, centroids.shape)
    # A shade far from the rows must not stretch the colour scale, but each region needs a colour.
    answers = cells[cells >= 0] if target.is_nominal else predicted
    drawn = np.concatenate([answers, rows.classes, prototypes.classes])
    colours = canvas.colours_for(ax, target, drawn)
    if target.is_nominal:
        entries = _draw_classes(ax, cells, points, rows, colours, np.unique(drawn))
    else:
        entries = _draw_numbers(ax, cells, points, rows, colours)
    if len(prototypes):
        entries += _draw_stars(ax, centroids, colours(prototypes.classes), numbered)
    canvas.legend(ax, entries, canvas.plain(target.name) if target.is_nominal else None)
    for axis, attribute in zip((ax.xaxis, ax.yaxis), [*plane.axes, None], strict=False):
        _label_axis(axis, attribute)
    title = "Decision regions" if target.is_nominal else "Predictions"
    return canvas.finished(ax, f"{title} of {canvas.plain(model.name)}", *notes, selection)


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


def _stars(model: Classifier) -> tuple[Instances, dict[int, Segment], str]:
    """The prototypes to draw, the leading segments by their positions among those, and a note."""
    if not isinstance(model, HasPrototypes) or (segments := segments_of(model)) is None:
        return model.header, {}, ""
    drawn = np.arange(len(segments)) if len(segments) <= _MOST_STARS else np.sort(segments.leading)
    numbered = {int(np.searchsorted(drawn, one)): segments[one] for one in segments.leading}
    stars = segments.typical_rows() if segments.rules else model.prototypes()
    return stars[drawn], numbered, selection_note(segments)


def _limits(attribute: Attribute, values: Floats, centroids: Floats) -> tuple[float, float]:
    """Wide enough for everything but far outliers, which would squeeze the rest into a corner."""
    if attribute.is_nominal:
        return -0.5, attribute.num_values - 0.5
    return canvas.limits_around(canvas.without_outliers(np.append(values, centroids), values, 1))


def _within(limits: Sequence[tuple[float, float]], points: Floats) -> Mask:
    low, high = np.transpose(limits)
    inside: Mask = np.all((low <= points) & (points <= high), axis=1)
    return inside


def _classified(model: Classifier, plane: "Plane", kept: list[int], points: Floats) -> Column:
    """The attributes that are not `kept` are 0 all over the plane."""
    header, answers = model.header, []
    for block in np.array_split(points, 1 + len(points) * plane.width // _VALUES_AT_ONCE):
        rows = plane.rows_at(block)
        if left_out := header.num_attributes - len(kept):
            dense = dict(zip(kept, rows.columns, strict=True))
            zeros = as_matrix((len(block), left_out))
            rows = sparse_table(header.attributes, dense, zeros, class_index=header.class_index)
        answers.append(model.classify_instances(rows))
    return np.concatenate(answers)


def _fidelity(target: Attribute, beneath: Column, predicted: Column) -> str:
    """How well the plane's predictions beneath the rows agree with those for the rows."""
    if target.is_nominal:
        same = np.mean(beneath == predicted)
        return f"{same:.0%} of the rows lie in the region of their predicted class"
    gap = number_text(np.abs(beneath - predicted).mean(), 3)
    return f"on average, a row's prediction is {gap} from the shade beneath it"


def _draw_classes(
    ax: Axes, cells: Column, points: Floats, rows: Instances, colours: canvas.Colours, drawn: Column
) -> canvas.Entries:
    """The class -1 is no answer in a region, and unknown in a row."""
    names = [*canvas.plain_names(rows.class_attribute.values), "class unknown"]
    markers = [*(_MARKERS[code % len(_MARKERS)] for code in range(len(names) - 1)), "X"]
    _paint(ax, 1 - _TINT * (1 - colours(cells)), is_blank=cells < 0)
    across, up = (low + _MIDDLES * (high - low) for low, high in (ax.get_xlim(), ax.get_ylim()))
    for code in np.unique(cells)[1:]:  # the first one's border is drawn by its neighbours
        ax.contour(across, up, cells == code, [0.5], colors="0.35", linewidths=0.6)
    if len(drawn) > canvas.DISTINCT_COLOURS:  # then the regions need their names
        for code in np.unique(cells[cells >= 0]):
            depths = np.asarray(distance_transform_edt(np.pad(cells == code, 1)))[1:-1, 1:-1]
            row, column = np.unravel_index(depths.argmax(), depths.shape)
            # Only where the name fits, at about two cells for half a letter.
            if depths[row, column] >= 3 + 2 * len(names[code]):
                canvas.write(ax, names[code], (across[column], up[row]), va="center", size=9)

    codes, counts = np.unique(rows.classes, return_counts=True)
    size = 16 if len(points) <= _MANY_ROWS else 7
    for code in codes[np.argsort(-counts, kind="stable")]:  # rare classes on top
        x, y = points[rows.classes == code].T
        ax.scatter(
            x, y, size, color=colours(code), marker=markers[code], lw=0, alpha=0.85, zorder=2.1
        )
    return [
        (Line2D([], [], ls="", marker=markers[code], color=tuple(colours(code))), names[code])
        for code in np.sort(drawn % len(names))
    ]


def _draw_numbers(
    ax: Axes, cells: Column, points: Floats, rows: Instances, colours: canvas.Colours
) -> canvas.Entries:
    """One colour scale serves all, so a row stands out as far as the prediction misses it."""
    _paint(ax, colours(cells), is_blank=np.isnan(cells))
    size, edge = (20, 0.5) if len(points) <= _MANY_ROWS else (8, 0.2)
    x, y = points.T
    ax.scatter(x, y, size, colours(rows.classes), edgecolors="white", lw=edge, zorder=2.1)
    return [(Line2D([], [], ls="", marker="o", color="black", mfc="white"), "rows")]


def _paint(ax: Axes, colours: Floats, is_blank: Mask) -> None:
    pixels = np.where(is_blank[..., None], 1, colours)
    ax.imshow(pixels, extent=ax.axis(), origin="lower", aspect="auto", interpolation="nearest")


def _draw_stars(
    ax: Axes, centroids: Floats, colours: Floats, numbered: Mapping[int, Segment]
) -> canvas.Entries:
    are_few = len(numbered) <= _MOST_LISTED
    is_numbered = np.isin(range(len(centroids)), list(numbered))
    sizes = np.where(is_numbered, 260 if are_few else 130, 50)
    edges = np.where(is_numbered, 0.9, 0.3).tolist()
    x, y = centroids.T
    ax.scatter(x, y, sizes, colours, marker="*", edgecolors="black", linewidths=edges, zorder=2.2)
    spots = ax.transLimits.transform(centroids[list(numbered)])
    for rank, (place, segment) in enumerate(numbered.items()):
        crowd = (np.abs(spots[:rank] - spots[rank]) < [0.08, 0.04]).all(axis=1).sum()
        across, up = _CORNERS[crowd % len(_CORNERS)]
        canvas.write(
            ax,
            f"#{segment.number}",
            (x[place], y[place]),
            offset=(5 * across, 5 * up),
            ha="left" if across > 0 else "right",
            va="bottom" if up > 0 else "top",
            size=9 if are_few else 7,
            weight="bold",
        )
    listed = [(tuple(colours[place]), label(segment)) for place, segment in numbered.items()]
    if not (are_few and canvas.has_room_beside(ax)):
        listed = [((1, 1, 1), "segments")]
    return [
        (Line2D([], [], ls="", marker="*", ms=13, color="black", mfc=colour, mew=0.7), name)
        for colour, name in listed
    ]


def _label_axis(axis: Axis, attribute: Attribute | None) -> None:
    if attribute is None:
        axis.set_ticks([])
        return
    axis.set_label_text(canvas.plain(attribute.name, 50))
    if attribute.is_nominal:
        names = canvas.plain_names(attribute.values, 20)
        is_crowded = len(names) * canvas.inches(names) > 4.5
        canvas.label_ticks(axis, names, slanted=is_crowded and axis is axis.axes.xaxis)
    elif attribute.type == "date":
        canvas.date_ticks(axis)


class Plane:
    """A slice through a table: where a row lies, and which row a point stands for.

    Its axes are one or two `chosen` attributes, whose labels lie at 0, 1, 2..., or else a
    projection. What the axes leave open gets the value that is typical there, by a linear fit.
    """

    def __init__(self, rows: Instances, chosen: list[int], predicted: Column) -> None:
        if not chosen and len(rows.predictors) <= 2:
            chosen = rows.predictors
        _check_axes(rows, chosen)
        self._header, self._chosen, self._encoder = rows.header(), chosen, Encoder.fit(rows)
        centred = self._centred(rows)
        self.width = centred.shape[1]
        if chosen:
            self.axes = [rows.attributes[index] for index in chosen]
            self._is_shown = np.isin(self._encoder.attributes, chosen)
            shown = centred[:, self._is_shown]
        else:
            self.axes = [Attribute("projection 1"), Attribute("projection 2")]
            # A rare label's 0/1 column would swamp the others if it were standardised too.
            spreads = np.where(self._encoder.labels < 0, centred.std(axis=0), 0.5)
            classes = np.where(is_missing(rows.classes), predicted, rows.classes)
            if rows.class_attribute.is_numeric:  # sliced inverse regression
                classes = np.searchsorted(np.sort(classes), classes) * _SLICES // len(classes)
            self._directions = _discriminants(centred / spreads, classes) / spreads[:, None]
            shown = centred @ self._directions
        self._units = [canvas.DAY if attribute.type == "date" else 1 for attribute in self.axes]
        self._slopes = np.linalg.lstsq(shown, centred, rcond=1e-9)[0]

    def locate(self, rows: Instances) -> Floats:
        """Rows × 2; NaN where a row has no place."""
        if not self._chosen:
            return np.asarray(self._centred(rows) @ self._directions)
        points = np.zeros((len(rows), 2))
        for axis, index in enumerate(self._chosen):
            points[:, axis] = rows.values(index) / self._units[axis]
        return points

    def rows_at(self, points: Floats) -> Instances:
        means, given = self._encoder.means, {}
        for axis, index in enumerate(self._chosen):
            given[index] = points[:, axis] * self._units[axis]
            if self.axes[axis].is_nominal:
                given[index] = given[index].round().clip(0, self.axes[axis].num_values - 1)
                given[index] = given[index].astype(int)
        if given:  # as the linear fit takes them: encoded
            blank = np.broadcast_to(means, (len(points), self.width))
            rows = self._encoder.decode(blank, self._header, given)
            points = self._centred(rows)[:, self._is_shown]
        return self._encoder.decode(means + points @ self._slopes, self._header, given)

    def _centred(self, rows: Instances) -> Floats:
        return self._encoder.encode(rows) - self._encoder.means


def _check_axes(rows: Instances, chosen: list[int]) -> None:
    if len(chosen) > 2:
        raise ClcentroidError(f"regions has two axes, so it cannot show {len(chosen)} attributes")
    for index in chosen:
        if np.isnan(rows.values(index)).all():
            name = quoted(rows.attributes[index].name)
            raise ClcentroidError(f"{rows.source}: attribute {name} has no values to plot")


def _discriminants(centred: Floats, classes: Column) -> Floats:
    """Coordinates × 2: Fisher's discriminants and, where those are too few, the directions of
    greatest remaining spread. The rows' spread along each is 1; it is zeros if there is no more.
    """
    directions = np.zeros((centred.shape[1], 2))
    if not centred.size:
        return directions
    _, spreads, main = np.linalg.svd(centred / np.sqrt(len(centred)), full_matrices=False)
    count = min(np.count_nonzero(spreads > 1e-6 * spreads[0]), _MAIN_AXES)
    variances = spreads[:count] ** 2
    scales = 1 / np.sqrt(variances + _SHRINKAGE * variances.mean())
    whitening = main[:count].T * scales

    members = np.equal.outer(np.unique(classes), classes)
    sums = members @ (centred @ whitening) / np.sqrt(members.sum(axis=1) * len(classes))[:, None]
    # The small second term orders the directions in which the classes' means do not differ.
    merit = sums.T @ sums + 1e-6 * np.diag(variances / variances[0])
    best = whitening @ np.linalg.eigh(merit).eigenvectors[:, :-3:-1]
    signs = np.sign(best[np.abs(best).argmax(axis=0), range(best.shape[1])])  # LAPACKs differ
    directions[:, : best.shape[1]] = best * signs / (centred @ best).std(axis=0)
    return directions
