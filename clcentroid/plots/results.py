"""Pictures of how well a model did, in an evaluation or in training."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from clcentroid.arrays import Floats, ratio
from clcentroid.core.classifier import Classifier
from clcentroid.data.columns.attribute import Attribute, require_type
from clcentroid.data.columns.values import trimmed
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, require
from clcentroid.evaluation.evaluation import Evaluation
from clcentroid.inspection.wording import number_text
from clcentroid.plots import canvas

_MOST_NUMBERED = 40  # classes whose cells have room for their counts
_MANY_ROWS = 2000  # more are drawn fainter, and as pixels even in SVG
_OF_A_CONSTANT = "loss, as a share of a constant's"
_WHY_NONE = "its data left nothing to learn, or an earlier version saved it"


def check_class_for(picture: str, header: Instances) -> None:
    """Refuse a picture of results that is for the other kind of class."""
    target, subject = header.class_attribute, f"plot {picture}"
    if picture in ("confusion", "roc"):
        require_type(target, "nominal", subject, "; plot predicted or residuals instead")
    elif picture in ("predicted", "residuals"):
        require_type(target, "numeric", subject, "; plot confusion or roc instead")


def _target(evaluation: Evaluation, picture: str) -> Attribute:
    require(evaluation, Evaluation, "the evaluation")
    check_class_for(picture, evaluation.header)
    return evaluation.header.class_attribute


def confusion(evaluation: Evaluation, *, ax: Axes | None = None) -> Figure:
    """The counts, shaded by their share of the actual class. Classes without any are left out."""
    labels = canvas.plain_names(_target(evaluation, "confusion").values)
    matrix = evaluation.confusion_matrix
    if not len(used := np.flatnonzero(matrix.any(axis=0) | matrix.any(axis=1))):
        raise ClcentroidError("no tested row has both a known class and a predicted one")
    matrix, names = matrix[np.ix_(used, used)], [labels[code] for code in used]
    shares = np.nan_to_num(ratio(matrix, matrix.sum(axis=1, keepdims=True)))

    side, margin = float(np.clip(0.36 * len(used), 4, 11)), canvas.inches(names)
    is_slanted = margin > side / len(used)
    ax = canvas.axes(ax, side + 1.8 + margin, side + 1 + 0.7 * margin * is_slanted)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, shrink=0.7, format="{x:.0%}", label="share of the actual class")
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
    if not (codes := np.flatnonzero(~np.isnan(areas)).tolist()):
        raise ClcentroidError("ROC curves need tested rows of at least two known classes")
    ax, names, entries = canvas.axes(ax, 5.6, 5.6), canvas.plain_names(target.values), {}
    colours = canvas.class_colours(target.num_values, codes)
    for number, code in enumerate(codes):
        curve = evaluation.threshold_curve(code)
        rates = curve.values("False Positive Rate"), curve.values("True Positive Rate")
        dashes = canvas.DASHES[number // canvas.DISTINCT_COLOURS % len(canvas.DASHES)]
        (line,) = ax.plot(*rates, color=colours[code], ls=dashes)
        entries[line] = f"{names[code]} ({areas[code]:.3f})"
    ax.plot([0, 1], [0, 1], color="0.6", ls=":", lw=1)
    ax.set(xlabel="false positive rate", ylabel="true positive rate")
    ax.grid(alpha=0.3)
    canvas.legend(ax, entries, f"{canvas.plain(target.name)} (area)")
    return canvas.finished(ax, "ROC curves", "Each class against the rest")


def predicted(evaluation: Evaluation, *, ax: Axes | None = None) -> Figure:
    """Each tested row's predicted number against its actual one. The diagonal is no error."""
    name, actual, numbers, note = _numbers(evaluation, "predicted")
    limits = canvas.limits_around(np.append(actual, numbers))
    _dot(ax := canvas.axes(ax, 5.8, 5.8), actual, numbers)
    ax.plot(limits, limits, color="black", ls=":", lw=1)
    ax.set(xlabel=f"actual {name}", ylabel=f"predicted {name}", xlim=limits, ylim=limits)
    error = f"root mean squared error {number_text(evaluation.root_mean_squared_error, 3)}"
    measures = f"Correlation {evaluation.correlation_coefficient:.3f}, {error}"
    return canvas.finished(ax, "Predicted against actual", measures, note)


def residuals(evaluation: Evaluation, *, ax: Axes | None = None) -> Figure:
    """Each tested row's actual minus its predicted number, against the predicted one."""
    name, actual, numbers, note = _numbers(evaluation, "residuals")
    _dot(ax := canvas.axes(ax, height=4.8), numbers, actual - numbers)
    ax.axhline(0, color="black", ls=":", lw=1)
    ax.set(xlabel=f"predicted {name}", ylabel="residual (actual minus predicted)")
    measure = f"Mean absolute error {number_text(evaluation.mean_absolute_error, 3)}"
    return canvas.finished(ax, "Residuals", measure, note)


def _numbers(evaluation: Evaluation, picture: str) -> tuple[str, Floats, Floats, str]:
    """The class's name, the actual and predicted numbers of the rows that count, and a note."""
    name, tested = canvas.plain(_target(evaluation, picture).name, 40), evaluation.predictions
    counts = np.isfinite(tested.actual - tested.predicted) & (tested.weights > 0)
    if not counts.any():
        raise ClcentroidError("no tested row has both a known number and a predicted one")
    note = canvas.count_note(counts.sum(), len(counts), "rows")
    return name, tested.actual[counts] * 1.0, tested.predicted[counts] * 1.0, note


def _dot(ax: Axes, across: Floats, up: Floats) -> None:
    size, opacity = (6, 0.25) if (are_many := len(across) > _MANY_ROWS) else (16, 0.6)
    ax.scatter(across, up, s=size, alpha=opacity, linewidths=0, rasterized=are_many)
    ax.grid(alpha=0.3)


def history(model: Classifier, *, ax: Axes | None = None) -> Figure:
    """The held-out error at each size of `cooperative` or `stepwise`, or each epoch of `psbml`."""
    require(model, Classifier, "the model (of an estimator, its model_)")
    if not hasattr(model, "history"):
        others = "cooperative, stepwise and psbml do"
        raise ClcentroidError(f"{model.name} keeps no training history; {others}")
    if not (records := model.history):
        raise ClcentroidError(f"this {model.name} model has no history: {_WHY_NONE}")
    columns = dict(zip(records[0]._fields, np.array(records, float).T, strict=True))
    steps = columns.pop(along := records[0]._fields[0])
    final = model.measures().get(along)  # where psbml names the chosen epoch
    chosen = steps[columns.pop("chosen", steps == final) > 0]
    known = {name.replace("_", " "): own for name, own in columns.items() if np.isfinite(own).any()}
    counts = [name for name in known if not name.endswith(" error")]

    ax, entries, note = canvas.axes(ax, height=4.4), {}, ""
    beside = ax.twinx() if 0 < len(counts) < len(known) else ax
    restarts = np.flatnonzero(np.diff(steps) <= 0) + 1  # of a search, where the line breaks
    for number, (name, values) in enumerate(known.items()):
        points = np.insert([steps, values], restarts, np.nan, axis=1)
        on, style = (beside, ".--") if name in counts else (ax, ".-")
        entries[on.plot(*points, style, color=f"C{number}", clip_on=False)[0]] = name
    if len(counts) < len(known):
        is_numeric = model.header.class_attribute.is_numeric
        _label_training(ax, along, _OF_A_CONSTANT if is_numeric else "error", steps)
    if counts:
        beside.set(ylim=(0, None), xlabel=along, ylabel=", ".join(counts))
    for step in chosen[:1]:
        entries[ax.axvline(step, color="black", ls=":", lw=1)] = f"chosen: {step:g}"
        if final not in (None, step):
            note = f"The final model keeps {final:g} of the {step:g} {along}"
    canvas.legend(ax, entries)
    return canvas.finished(ax, f"Training of {canvas.plain(model.name)}", note)


def loss(model: Classifier, *, ax: Axes | None = None) -> Figure:
    """The held-out loss by step, with a line for each member of the committee of `cooperative`."""
    require(model, Classifier, "the model (of an estimator, its model_)")
    if not (records := getattr(model, "loss_curve", None)):
        reason = f"cooperative keeps one, unless {_WHY_NONE}"
        raise ClcentroidError(f"this {model.name} model has no loss by step; {reason}")
    members, steps, losses, is_chosen = map(np.array, zip(*records, strict=True))
    ax, entries = canvas.axes(ax, height=4.4), {}
    for name in dict.fromkeys(members):
        entries[ax.plot(steps[members == name], losses[members == name], ".-")[0]] = name
    (rings,) = ax.plot(steps[is_chosen], losses[is_chosen], "o", ms=11, mfc="none", mec="black")
    _label_training(ax, "step", f"held-out {_OF_A_CONSTANT}", steps)
    canvas.legend(ax, entries | {rings: "chosen"}, "member")
    return canvas.finished(ax, "Loss of the committee's members")


def _label_training(ax: Axes, along: str, error: str, steps: Floats) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if steps.min() > 0 and len(set(np.diff(np.unique(steps)))) > 1:  # they grow by leaps
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlabel=along.replace("_", " "), ylabel=error, ylim=(0, max(1.05 * ax.dataLim.y1, 0.01)))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(alpha=0.3)
