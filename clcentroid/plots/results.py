"""Pictures of an evaluation: confusion matrix, ROC curves, predicted numbers and residuals."""

import math

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from clcentroid.arrays import Floats, ratio
from clcentroid.data.columns.values import trimmed
from clcentroid.errors import ClcentroidError, require
from clcentroid.evaluation.evaluation import Evaluation
from clcentroid.plots import canvas
from clcentroid.plots.rows import check_class_for

_MOST_NUMBERED = 40  # classes whose cells have room for their counts
_DASHES = ("-", "--", "-.")

_MANY_ROWS = 2000  # more are drawn fainter, and as pixels even in SVG


def confusion(evaluation: Evaluation, *, ax: Axes | None = None) -> Figure:
    """The counts, shaded by their share of the actual class. Classes without any are left out."""
    require(evaluation, Evaluation, "the evaluation")
    check_class_for("confusion", evaluation.header)
    matrix = evaluation.confusion_matrix
    used = np.flatnonzero(matrix.any(axis=0) | matrix.any(axis=1))
    if not len(used):
        raise ClcentroidError("no tested row has both a known class and a predicted one")
    matrix = matrix[np.ix_(used, used)]
    shares = np.nan_to_num(ratio(matrix, matrix.sum(axis=1, keepdims=True)))
    labels = canvas.plain_names(evaluation.header.class_attribute.values)
    names = [labels[code] for code in used]

    side, margin = float(np.clip(0.36 * len(used), 4, 11)), canvas.inches(names)
    is_slanted = margin > side / len(used)
    ax = canvas.axes(ax, side + 1.8 + margin, side + 1 + 0.7 * margin * is_slanted)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(
        image, ax=ax, shrink=0.7, label="share of the actual class", format=PercentFormatter(1)
    )
    if len(used) <= _MOST_NUMBERED:
        texts = {(i, j): trimmed(matrix[i, j], 1) for i, j in np.argwhere(matrix)}
        size = min(11, 100 * side / len(used) / max(3, *map(len, texts.values())))
        for (row, column), text in texts.items():
            colour = "white" if shares[row, column] > 0.55 else "black"
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=size)
    canvas.label_ticks(ax.xaxis, names, is_slanted)
    canvas.label_ticks(ax.yaxis, names)
    ax.set(xlabel="predicted", ylabel="actual")
    note = f"{evaluation.percent_correct:.1f}% of {trimmed(evaluation.num_instances, 1)} correct"
    if evaluation.unclassified:
        note += f", {trimmed(evaluation.unclassified, 1)} unclassified"
    return canvas.finished(ax, "Confusion matrix", note)


def roc(evaluation: Evaluation, *, ax: Axes | None = None) -> Figure:
    """A curve for each tested class against the rest, with its area."""
    require(evaluation, Evaluation, "the evaluation")
    check_class_for("roc", evaluation.header)
    target = evaluation.header.class_attribute
    areas = list(map(evaluation.area_under_roc, range(target.num_values)))
    codes = [code for code, area in enumerate(areas) if not math.isnan(area)]
    if not codes:
        raise ClcentroidError("ROC curves need tested rows of at least two known classes")

    ax = canvas.axes(ax, 5.6, 5.6)
    colours = canvas.class_colours(target.num_values, codes)
    names = canvas.plain_names(target.values)
    entries: list[tuple[Artist, str]] = []
    for number, code in enumerate(codes):
        curve = evaluation.threshold_curve(code)
        rates = curve.values("False Positive Rate"), curve.values("True Positive Rate")
        dashes = _DASHES[number // canvas.DISTINCT_COLOURS % len(_DASHES)]
        (line,) = ax.plot(*rates, color=colours[code], ls=dashes)
        entries.append((line, f"{names[code]} ({areas[code]:.3f})"))
    ax.plot([0, 1], [0, 1], color="0.6", ls=":", lw=1)
    ax.set(xlabel="false positive rate", ylabel="true positive rate")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    ax.grid(alpha=0.3)
    canvas.legend(ax, entries, f"{canvas.plain(target.name)} (area)", inside="lower right")
    return canvas.finished(ax, "ROC curves", "Each class against the rest")


def predicted(evaluation: Evaluation, *, ax: Axes | None = None) -> Figure:
    """Each tested row's predicted number against its actual one. The diagonal is no error."""
    actual, numbers = _pairs(evaluation, "predicted")
    name = canvas.plain(evaluation.header.class_attribute.name, 40)
    limits = canvas.limits_around(np.concatenate([actual, numbers]))
    ax = canvas.axes(ax, 5.8, 5.8)
    _dot(ax, actual, numbers)
    ax.plot(limits, limits, color="black", ls=":", lw=1)
    ax.set(xlabel=f"actual {name}", ylabel=f"predicted {name}", xlim=limits, ylim=limits)
    measures = (
        f"Correlation {evaluation.correlation_coefficient:.3f}, "
        f"root mean squared error {canvas.short_number(evaluation.root_mean_squared_error)}"
    )
    return canvas.finished(ax, "Predicted against actual", measures, _count(evaluation, actual))


def residuals(evaluation: Evaluation, *, ax: Axes | None = None) -> Figure:
    """Each tested row's actual minus its predicted number, against the predicted one."""
    actual, numbers = _pairs(evaluation, "residuals")
    name = canvas.plain(evaluation.header.class_attribute.name, 40)
    ax = canvas.axes(ax, height=4.8)
    _dot(ax, numbers, actual - numbers)
    ax.axhline(0, color="black", ls=":", lw=1)
    ax.set(xlabel=f"predicted {name}", ylabel="residual (actual minus predicted)")
    ax.set(xlim=canvas.limits_around(numbers))
    ax.set(ylim=canvas.limits_around(np.append(actual - numbers, 0)))
    measure = f"Mean absolute error {canvas.short_number(evaluation.mean_absolute_error)}"
    return canvas.finished(ax, "Residuals", measure, _count(evaluation, actual))


def _pairs(evaluation: Evaluation, picture: str) -> tuple[Floats, Floats]:
    """The actual and the predicted numbers of the rows that count in the measures."""
    require(evaluation, Evaluation, "the evaluation")
    check_class_for(picture, evaluation.header)
    tested = evaluation.predictions
    counts = np.isfinite(tested.actual - tested.predicted) & (tested.weights > 0)
    if not counts.any():
        raise ClcentroidError("no tested row has both a known number and a predicted one")
    return tested.actual[counts] * 1.0, tested.predicted[counts] * 1.0


def _dot(ax: Axes, across: Floats, up: Floats) -> None:
    are_many = len(across) > _MANY_ROWS
    size, opacity = (6, 0.25) if are_many else (16, 0.6)
    ax.scatter(across, up, s=size, alpha=opacity, linewidths=0, rasterized=are_many)
    ax.grid(alpha=0.3)


def _count(evaluation: Evaluation, shown: Floats) -> str:
    tested = len(evaluation.predictions.rows)
    return f"{len(shown):,} of {tested:,} rows are shown" if len(shown) < tested else ""
