"""Pictures of how well a model did, in an evaluation or in training."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from clcentroid.arrays import Floats, Mask, ratio
from clcentroid.core.classifier import Classifier
from clcentroid.core.protocols import HasHistory
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.values import trimmed
from clcentroid.errors import ClcentroidError, require
from clcentroid.evaluation.evaluation import Evaluation
from clcentroid.inspection.wording import number_text
from clcentroid.plots import canvas
from clcentroid.plots.rows import check_class_for

_MOST_NUMBERED = 40  # classes whose cells have room for their counts
_DASHES = ("-", "--", "-.")
_MANY_ROWS = 2000  # more are drawn fainter, and as pixels even in SVG


def confusion(evaluation: Evaluation, *, ax: Axes | None = None) -> Figure:
    """The counts, shaded by their share of the actual class. Classes without any are left out."""
    target = _target(evaluation, "confusion")
    matrix = evaluation.confusion_matrix
    used = np.flatnonzero(matrix.any(axis=0) | matrix.any(axis=1))
    if not len(used):
        raise ClcentroidError("no tested row has both a known class and a predicted one")
    matrix = matrix[np.ix_(used, used)]
    shares = np.nan_to_num(ratio(matrix, matrix.sum(axis=1, keepdims=True)))
    labels = canvas.plain_names(target.values)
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
    target = _target(evaluation, "roc")
    areas = list(map(evaluation.area_under_roc, range(target.num_values)))
    codes = [code for code, area in enumerate(areas) if not math.isnan(area)]
    if not codes:
        raise ClcentroidError("ROC curves need tested rows of at least two known classes")

    ax = canvas.axes(ax, 5.6, 5.6)
    colours = canvas.class_colours(target.num_values, codes)
    names = canvas.plain_names(target.values)
    entries: canvas.Entries = []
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
    name = canvas.plain(_target(evaluation, "predicted").name, 40)
    actual, numbers, note = _pairs(evaluation)
    limits = canvas.limits_around(np.concatenate([actual, numbers]))
    ax = canvas.axes(ax, 5.8, 5.8)
    _dot(ax, actual, numbers)
    ax.plot(limits, limits, color="black", ls=":", lw=1)
    ax.set(xlabel=f"actual {name}", ylabel=f"predicted {name}", xlim=limits, ylim=limits)
    measures = (
        f"Correlation {evaluation.correlation_coefficient:.3f}, "
        f"root mean squared error {number_text(evaluation.root_mean_squared_error, 3)}"
    )
    return canvas.finished(ax, "Predicted against actual", measures, note)


def residuals(evaluation: Evaluation, *, ax: Axes | None = None) -> Figure:
    """Each tested row's actual minus its predicted number, against the predicted one."""
    name = canvas.plain(_target(evaluation, "residuals").name, 40)
    actual, numbers, note = _pairs(evaluation)
    ax = canvas.axes(ax, height=4.8)
    _dot(ax, numbers, actual - numbers)
    ax.axhline(0, color="black", ls=":", lw=1)
    ax.set(xlabel=f"predicted {name}", ylabel="residual (actual minus predicted)")
    ax.set(xlim=canvas.limits_around(numbers))
    ax.set(ylim=canvas.limits_around(np.append(actual - numbers, 0)))
    measure = f"Mean absolute error {number_text(evaluation.mean_absolute_error, 3)}"
    return canvas.finished(ax, "Residuals", measure, note)


def _target(evaluation: Evaluation, picture: str) -> Attribute:
    require(evaluation, Evaluation, "the evaluation")
    check_class_for(picture, evaluation.header)
    return evaluation.header.class_attribute


def _pairs(evaluation: Evaluation) -> tuple[Floats, Floats, str]:
    """The actual and the predicted numbers of the rows that count in the measures, and a note."""
    tested = evaluation.predictions
    counts = np.isfinite(tested.actual - tested.predicted) & (tested.weights > 0)
    if not counts.any():
        raise ClcentroidError("no tested row has both a known number and a predicted one")
    note = canvas.count_note(counts.sum(), len(counts), "rows")
    return tested.actual[counts] * 1.0, tested.predicted[counts] * 1.0, note


def _dot(ax: Axes, across: Floats, up: Floats) -> None:
    are_many = len(across) > _MANY_ROWS
    size, opacity = (6, 0.25) if are_many else (16, 0.6)
    ax.scatter(across, up, s=size, alpha=opacity, linewidths=0, rasterized=are_many)
    ax.grid(alpha=0.3)


def history(model: Classifier, *, ax: Axes | None = None) -> Figure:
    """The held-out error at each size of `cooperative` or `stepwise`, or each epoch of `psbml`."""
    require(model, Classifier, "the model (of an estimator, its model_)")
    if not isinstance(model, HasHistory):
        raise ClcentroidError(
            f"{model.name} keeps no training history; cooperative, stepwise and psbml do"
        )
    if not (records := model.history):
        raise ClcentroidError(
            f"this {model.name} model has no history: its data left nothing to search, "
            "or an earlier version saved it"
        )
    along, *others = (field.replace("_", " ") for field in records[0]._fields)
    steps, *lines = np.array(records, float).T
    columns = dict(zip(others, lines, strict=True))
    final = model.measures().get(records[0]._fields[0])  # where psbml names the chosen epoch
    is_chosen = columns.pop("chosen", steps == final).astype(bool)
    known = {name: values for name, values in columns.items() if not np.isnan(values).all()}
    errors = {name: values for name, values in known.items() if name.endswith(" error")}
    counts = {name: values for name, values in known.items() if name not in errors}

    ax = canvas.axes(ax, height=4.4)
    entries = _draw_errors(ax, steps, errors, is_chosen) if errors else []
    if errors and model.header.class_attribute.is_numeric:
        ax.set_ylabel("loss, as a share of a constant's")
    if counts:
        beside = ax.twinx() if errors else ax
        for number, (name, values) in enumerate(counts.items()):
            entries.append((beside.plot(steps, values, f".--C{7 + number}")[0], name))
        beside.set(ylim=(0, None), ylabel=", ".join(counts))
    note = ""
    if is_chosen.any():
        step = steps[is_chosen][0]
        if final not in (None, step):
            note = f"The final model keeps {final:g} of the {step:g} {along}"
        entries.append((ax.axvline(step, color="black", ls=":", lw=1), f"chosen: {step:g}"))
    _label_steps(ax, along, steps)
    canvas.legend(ax, entries)
    return canvas.finished(ax, f"Training of {canvas.plain(model.name)}", note)


def loss(model: Classifier, *, ax: Axes | None = None) -> Figure:
    """The held-out loss by step, with a line for each member of the committee of `cooperative`."""
    require(model, Classifier, "the model (of an estimator, its model_)")
    if not (records := getattr(model, "loss_curve", None)):
        raise ClcentroidError(
            f"this {model.name} model has no loss by step; cooperative keeps one, unless its data "
            "left nothing to learn, or an earlier version saved it"
        )
    members, steps, losses, is_chosen = map(np.array, zip(*records, strict=True))
    ax = canvas.axes(ax, height=4.4)
    entries: canvas.Entries = []
    for name in dict.fromkeys(members):
        (line,) = ax.plot(steps[members == name], losses[members == name], ".-")
        entries.append((line, canvas.plain(name)))
    (rings,) = ax.plot(steps[is_chosen], losses[is_chosen], "o", ms=11, mfc="none", mec="black")
    ax.set(xlabel="step", xscale="log", ylabel="held-out loss, as a share of a constant's")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(alpha=0.3)
    canvas.legend(ax, [*entries, (rings, "chosen")], "member")
    return canvas.finished(ax, "Loss of the committee's members")


def _draw_errors(
    ax: Axes, steps: Floats, errors: dict[str, Floats], is_chosen: Mask
) -> canvas.Entries:
    """A search that starts over gets a line of its own."""
    runs = np.split(np.arange(len(steps)), np.flatnonzero(np.diff(steps) <= 0) + 1)
    entries: canvas.Entries = []
    for name, values in errors.items():
        for number, run in enumerate(runs, start=1):
            (line,) = ax.plot(steps[run], values[run], marker="o", markersize=4, clip_on=False)
            entries.append((line, name + f", search {number}" * (len(runs) > 1)))
    last = list(errors.values())[-1]
    ax.plot(steps[is_chosen], last[is_chosen], "o", ms=11, mfc="none", mec="black", clip_on=False)
    ax.set_ylim(0, 1.08 * np.nanmax(list(errors.values())) or 0.01)
    ax.set_ylabel("error")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(alpha=0.3)
    return entries


def _label_steps(ax: Axes, name: str, steps: Floats) -> None:
    ax.set_xlabel(name)
    distinct = np.unique(steps)
    if distinct[0] > 0 and len(np.unique(np.diff(distinct))) > 1:  # sizes that grow by leaps
        ax.set_xscale("log")
        room = (distinct[-1] / distinct[0]) ** 0.05  # that a label needs
        ticks = distinct[np.append(distinct[1:] > room * distinct[:-1], True)]
        ax.set_xticks(ticks, [f"{step:g}" for step in ticks])
        ax.set_xticks([], minor=True)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
