"""Where a model predicts which class or number, with the rows and the centroids on top."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.ndimage import distance_transform_edt

from clcentroid.arrays import Floats, Mask
from clcentroid.core.classifier import Classifier
from clcentroid.core.protocols import offers, relevance_of
from clcentroid.data.columns.attribute import Attribute, Column, is_missing
from clcentroid.data.columns.sparse_columns import as_matrix
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import made_dense, nonzero_counts, sparse_table
from clcentroid.errors import ClcentroidError, quoted, silenced
from clcentroid.inspection.segments import Segment, Segments
from clcentroid.inspection.wording import number_text
from clcentroid.plots import canvas, rows
from clcentroid.scoring.encoding import Encoder

_CELLS = 400  # along each side
_VALUES_AT_ONCE = 1 << 22
_MOST_ROWS, _MANY_ROWS = 3000, 1000  # more than many are drawn smaller
_MOST_STARS = 60  # beyond which only the leading segments get one
_MOST_LISTED = 12  # segments, in the legend
_MANY_RARE, _RARE_KEPT = 500, 100
_MARKERS = "os^Dvp<"  # a prime number of them, so that they do not repeat with the colours
_CORNERS = (9, 9), (-9, -9), (9, -9), (-9, 9)  # of a star, for its number if others are near
_TINT = 0.25  # of a region, beside its class's full colour
_MAIN_AXES = 60  # among which the classes' directions are sought
_SHRINKAGE = 0.02  # added to each axis's variance, or a faint one could separate rows by chance
_SLICES = 10  # of a numeric class, which a projection separates as if they were classes


@silenced("shifts")
def regions(
    model: Classifier, data: Instances, *, attributes: rows.Chosen = None, ax: Axes | None = None
) -> Figure:
    """The decision regions of any trained model, with the rows of `data` and any centroids.

    For a numeric class, the predicted number is a shade.
    `attributes` gives the two axes. Without it, more than two attributes are projected.
    """
    header, random = rows.trained_header(model), np.random.default_rng(0)
    chosen = [] if attributes is None else rows.positions(header, attributes)
    target, data = header.class_attribute, rows.rows_like(header, data, chosen)
    sample = data[np.sort(random.permutation(len(data))[:_MOST_ROWS])]
    predicted = model.classify_instances(sample)
    plane = Plane(model, sample, chosen, predicted)
    stars, numbered = _stars(model, segments := rows.segments_of(model))
    points, centroids = plane.locate(sample), plane.locate(stars)
    limits = [*map(_limits, plane.axes, points.T, centroids.T), (-0.5, 0.5)][:2]  # or a strip
    sides = [np.linspace(low, high, 2 * _CELLS + 1)[1::2] for low, high in limits]  # cells' middles
    cells = plane.classify(np.dstack(np.meshgrid(*sides)).reshape(-1, 2)).reshape(_CELLS, -1)

    is_shown = _within(limits, points)
    notes = plane.notes(points[is_shown], predicted[is_shown])
    notes.append(canvas.count_note(is_shown.sum(), len(data), "rows"))
    notes.append(canvas.count_note(_within(limits, centroids).sum(), len(centroids), "centroids"))
    is_discrete = [*(attribute.is_nominal for attribute in plane.axes), True][:2]
    points = points + is_discrete * random.uniform(-0.35, 0.35, points.shape)
    centroids = centroids + is_discrete * random.uniform(-0.15, 0.15, centroids.shape)

    ax = canvas.axes(ax, height=5.6 if len(plane.axes) == 2 else 3.5)
    ax.set(xlim=limits[0], ylim=limits[1])
    # A shade far from the rows must not stretch the colour scale, but each region needs a colour.
    answers = cells[cells >= 0] if target.is_nominal else predicted
    drawn = np.concatenate([answers, sample.classes, stars.classes])
    colours, drawn = canvas.colours_for(ax, target, drawn), np.unique(drawn)
    shades = 1 - _TINT * (1 - colours(cells)) if target.is_nominal else colours(cells)
    shades[is_missing(cells)] = 1
    ax.imshow(shades, extent=ax.axis(), origin="lower", aspect="auto", interpolation="nearest")
    if target.is_nominal:
        names = [*canvas.plain_names(sample.class_attribute.values), "class unknown"]
        _draw_borders(ax, sides, cells, names if len(drawn) > canvas.DISTINCT_COLOURS else [])
        entries = _draw_classes(ax, points, sample.classes, colours, names, drawn)
    else:  # one colour scale serves all, so a row stands out as far as the prediction misses it
        size, edge = (20, 0.5) if len(points) <= _MANY_ROWS else (8, 0.2)
        x, y = points.T
        ax.scatter(x, y, size, colours(sample.classes), edgecolors="white", lw=edge, zorder=2.1)
        entries = {_key("o", "white", mec="black"): "rows"}
    if len(stars):
        entries |= _draw_stars(ax, centroids, colours(stars.classes), numbered)
    canvas.legend(ax, entries, canvas.plain(target.name) if target.is_nominal else None)
    _label_axes(ax, plane.axes)
    title = f"{'Decision regions' if target.is_nominal else 'Predictions'} of {model.name}"
    return canvas.finished(ax, canvas.plain(title, 50), *notes, rows.selection_note(segments))


def _stars(model: Classifier, segments: Segments | None) -> tuple[Instances, dict[int, Segment]]:
    """The prototypes to draw, and the leading segments by their positions among those."""
    if segments is None or not offers(model, "prototypes"):
        return model.header, {}
    drawn = np.arange(len(segments)) if len(segments) <= _MOST_STARS else np.sort(segments.leading)
    numbered = {int(np.searchsorted(drawn, one)): segments[one] for one in segments.leading}
    return (segments.typical_rows() if segments.rules else model.prototypes())[drawn], numbered


def _limits(attribute: Attribute, values: Floats, centroids: Floats) -> tuple[float, float]:
    """Wide enough for everything but far outliers, which would squeeze the rest into a corner."""
    if attribute.is_nominal:
        return -0.5, attribute.num_values - 0.5
    return canvas.limits_around(canvas.without_outliers(np.append(values, centroids), values, 1))


def _within(limits: list[tuple[float, float]], points: Floats) -> Mask:
    return np.asarray((points.clip(*np.transpose(limits)) == points).all(axis=1))


def _key(marker: str, colour: Any, **style: Any) -> Line2D:
    """For a legend."""
    return Line2D([], [], ls="", marker=marker, color=colour, **style)


def _draw_borders(ax: Axes, sides: list[Any], cells: Column, names: list[str]) -> None:
    """With `names`, where colours are too many to tell the regions apart."""
    for code in np.unique(cells)[1:]:  # the first one's border is drawn by its neighbours
        ax.contour(*sides, cells == code, [0.5], colors="0.35", linewidths=0.6)
    for code in np.unique(cells[cells >= 0]) if names else []:
        depths = np.asarray(distance_transform_edt(np.pad(cells == code, 1)))[1:-1, 1:-1]
        row, column = np.unravel_index(depths.argmax(), depths.shape)
        if depths[row, column] >= 3 + 2 * len(names[code]):  # half a letter takes two cells
            canvas.write(ax, names[code], (sides[0][column], sides[1][row]), va="center", size=9)


def _draw_classes(
    ax: Axes, points: Floats, of: Column, colours: canvas.Colours, names: list[str], drawn: Column
) -> dict[Line2D, str]:
    """The points are `of` these classes. An unknown one is -1, and so has the last name."""
    markers = [*np.resize(list(_MARKERS), len(names) - 1), "X"]
    style: dict[str, Any] = {"s": 16 if len(points) <= _MANY_ROWS else 7, "lw": 0, "zorder": 2.1}
    codes, counts = np.unique(of, return_counts=True)
    for code in codes[np.argsort(-counts, kind="stable")]:  # rare classes on top
        ax.scatter(*points[of == code].T, color=colours(code), marker=markers[code], **style)
    return {_key(markers[code], colours(code)): names[code] for code in np.sort(drawn % len(names))}


def _draw_stars(
    ax: Axes, centroids: Floats, colours: Floats, numbered: dict[int, Segment]
) -> dict[Line2D, str]:
    are_few, is_numbered = len(numbered) <= _MOST_LISTED, np.isin(range(len(colours)), [*numbered])
    sizes, (x, y) = np.where(is_numbered, 260 if are_few else 130, 50), centroids.T
    ax.scatter(x, y, sizes, colours, marker="*", edgecolors="black", lw=0.7, zorder=2.2)
    spots, size = ax.transLimits.transform(centroids[[*numbered]]), 9 if are_few else 7
    for rank, (place, segment) in enumerate(numbered.items()):
        crowd = (np.abs(spots[:rank] - spots[rank]) < [0.08, 0.04]).all(axis=1).sum()
        text, offset = f"#{segment.number}", _CORNERS[crowd % len(_CORNERS)]
        canvas.write(ax, text, (x[place], y[place]), offset, va="center", size=size, weight=700)
    listed = [(colours[place], rows.label(segment)) for place, segment in numbered.items()]
    if not (are_few and isinstance(ax.figure, canvas.OwnFigure)):
        listed = [(np.ones(3), "segments")]
    return {_key("*", colour, ms=13, mec="black", mew=0.7): name for colour, name in listed}


def _label_axes(ax: Axes, attributes: list[Attribute]) -> None:
    if len(attributes) == 1:
        ax.set_yticks([])
    for axis, attribute in zip((ax.xaxis, ax.yaxis), attributes, strict=False):
        axis.set_label_text(canvas.plain(attribute.name, 50))
        if names := canvas.plain_names(attribute.values, 20):
            is_crowded = len(names) * canvas.inches(names) > 4.5
            canvas.label_ticks(axis, names, slanted=is_crowded and axis is ax.xaxis)
        elif attribute.type == "date":
            canvas.date_ticks(axis)


class Plane:
    """A slice through a table: where a row lies, and what the model predicts at a point.

    Its axes are one or two `chosen` attributes, whose labels lie at 0, 1, 2..., or else a
    projection. What the axes leave open gets the value that is typical there, by a linear fit.
    """

    def __init__(self, model: Classifier, data: Instances, chosen: list[int], said: Column) -> None:
        if len(chosen) > 2:
            raise ClcentroidError(f"regions has two axes, and cannot show {len(chosen)} attributes")
        self._model, self._kept = model, _varied_attributes(model, data, chosen)
        self._left_out, table = data.num_attributes - len(self._kept), self._dense(data)
        used = [index for index in table.predictors if not table.attributes[index].is_empty]
        self._chosen = list(map(self._kept.index, chosen)) if chosen or len(used) > 2 else used
        self.axes = [table.attributes[index] for index in self._chosen]
        if empty := [one.name for one in self.axes if np.isnan(table.values(one.name)).all()]:
            raise ClcentroidError(f"attribute {quoted(empty[0])} has no values to plot")
        self._units = [canvas.DAY if attribute.type == "date" else 1 for attribute in self.axes]
        self._header, self._encoder = table.header(), Encoder.fit(table)
        centred = self._centred(table)
        if self._chosen:
            self._is_shown = np.isin(self._encoder.attributes, self._chosen)
            shown = centred[:, self._is_shown]
        else:
            self.axes = [Attribute("projection 1"), Attribute("projection 2")]
            # A rare label's 0/1 column would swamp the others if it were standardised too.
            spreads = np.where(self._encoder.labels < 0, centred.std(axis=0), 0.5)
            classes = np.where(is_missing(table.classes), said, table.classes)
            if table.class_attribute.is_numeric:  # sliced inverse regression
                classes = np.searchsorted(np.sort(classes), classes) * _SLICES // len(classes)
            self._projection = _discriminants(centred / spreads, classes) / spreads[:, None]
            shown = centred @ self._projection
        self._slopes = np.linalg.lstsq(shown, centred, rcond=1e-9)[0]

    def locate(self, data: Instances) -> Floats:
        """Rows × 2; NaN where a row has no place."""
        table, points = self._dense(data), np.zeros((len(data), 2))
        for axis, index in enumerate(self._chosen):
            points[:, axis] = table.values(index) / self._units[axis]
        return points if self._chosen else self._centred(table) @ self._projection

    def classify(self, points: Floats) -> Column:
        blocks = np.array_split(points, 1 + len(points) * self._slopes.shape[1] // _VALUES_AT_ONCE)
        return np.concatenate([self._model.classify_instances(self._rows_at(b)) for b in blocks])

    def notes(self, points: Floats, predicted: Column) -> list[str]:
        """How true the plane is to some rows: their `points`, and what is `predicted` for them."""
        notes, count = [], len(self._kept) - 1
        if len(self.axes) < count + self._left_out and len(points):
            same = np.mean((beneath := self.classify(points)) == predicted)
            agreement = f"{same:.0%} of the rows lie in the region of their predicted class"
            if self._header.class_attribute.is_numeric:
                gap = number_text(np.abs(beneath - predicted).mean(), 3)
                agreement = f"on average, a row's prediction is {gap} from the shade beneath it"
            notes.append(f"A plane through {count} attributes: {agreement}")
        if self._left_out:
            notes.append(f"On it, {self._left_out:,} more attributes have their usual value of 0")
        return notes

    def _rows_at(self, points: Floats) -> Instances:
        means, given = self._encoder.means, {}
        for axis, index in enumerate(self._chosen):
            given[index] = points[:, axis] * self._units[axis]
            if labels := self.axes[axis].num_values:
                given[index] = given[index].round().clip(0, labels - 1).astype(int)
        if given:  # as the linear fit takes them: encoded
            blank = np.broadcast_to(means, (len(points), len(means)))
            table = self._encoder.decode(blank, self._header, given)
            points = self._centred(table)[:, self._is_shown]
        table = self._encoder.decode(means + points @ self._slopes, self._header, given)
        if not self._left_out:
            return table
        header, zeros = self._model.header, as_matrix((len(points), self._left_out))
        dense = dict(zip(self._kept, table.columns, strict=True))
        return sparse_table(header.attributes, dense, zeros, class_index=header.class_index)

    def _dense(self, data: Instances) -> Instances:
        """The attributes that vary on the plane, without weights or infinities."""
        table = made_dense(data.select(self._kept))
        known = [np.where(np.isinf(c), np.nan, c) if c.dtype == float else c for c in table.columns]
        return Instances(table.attributes, known, class_index=table.class_index)

    def _centred(self, table: Instances) -> Floats:
        return self._encoder.encode(table) - self._encoder.means


def _varied_attributes(model: Classifier, data: Instances, axes: list[int]) -> list[int]:
    """With the class. Of many that are mostly 0, only the most relevant, or else the commonest."""
    counts = nonzero_counts(data)
    rare = [index for index in data.predictors if 4 * counts[index] < len(data)]
    shares = relevance_of(model) or {}
    rare.sort(key=lambda index: (-shares.get(data.attributes[index].name, 0), -counts[index]))
    left_out = set(rare[_RARE_KEPT:]) - set(axes) if len(rare) > _MANY_RARE else set()
    return [index for index in range(data.num_attributes) if index not in left_out]


def _discriminants(centred: Floats, classes: Column) -> Floats:
    """Coordinates × 2: Fisher's discriminants and, where those are too few, the directions of
    greatest remaining spread. The rows' spread along each is 1; it is zeros if there is no more.
    """
    directions = np.zeros((centred.shape[1], 2))
    if not centred.size:
        return directions
    _, spreads, main = np.linalg.svd(centred / np.sqrt(len(centred)), full_matrices=False)
    variances = spreads[spreads > 1e-6 * spreads[0]][:_MAIN_AXES] ** 2
    whitening = main[: len(variances)].T / np.sqrt(variances + _SHRINKAGE * variances.mean())
    members = np.equal.outer(np.unique(classes), classes)
    sums = members @ (centred @ whitening) / np.sqrt(members.sum(axis=1) * len(classes))[:, None]
    # The small second term orders the directions in which the classes' means do not differ.
    merit = sums.T @ sums + 1e-6 * np.diag(variances / variances[0])
    best = whitening @ np.linalg.eigh(merit).eigenvectors[:, :-3:-1]
    signs = np.sign(best[np.abs(best).argmax(axis=0), range(best.shape[1])])  # LAPACKs differ
    directions[:, : best.shape[1]] = best * signs / (centred @ best).std(axis=0)
    return directions
