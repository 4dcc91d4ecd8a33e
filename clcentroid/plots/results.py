"""Pictures of an evaluation: its confusion matrix, and its ROC curves."""

import math

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from clcentroid.arrays import ratio
from clcentroid.data.columns.weka_numbers import trimmed
from clcentroid.errors import ClcentroidError, require
from clcentroid.evaluation.evaluation import Evaluation
from clcentroid.plots import canvas
from clcentroid.plots.rows import check_class_for

_MOST_NUMBERED = 40  # classes whose cells have room for their counts
_DASHES = ("-", "--", "-.")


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
