"""Pictures of a regression's evaluation: predicted against actual numbers, and the residuals."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from clcentroid.arrays import Floats
from clcentroid.errors import ClcentroidError, require
from clcentroid.evaluation.evaluation import Evaluation
from clcentroid.plots import canvas
from clcentroid.plots.rows import check_class_for

_MANY_ROWS = 2000  # more are drawn fainter, and as pixels even in SVG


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
