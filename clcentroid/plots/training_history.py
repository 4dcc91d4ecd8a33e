"""How the errors went in training."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from clcentroid.arrays import Floats, Mask
from clcentroid.core.classifier import Classifier
from clcentroid.core.protocols import HasHistory
from clcentroid.errors import ClcentroidError, require
from clcentroid.plots import canvas

Entries = list[tuple[Artist, str]]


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
    columns = dict(zip(records[0]._fields, np.array(records, float).T, strict=True))
    along = records[0]._fields[0]
    steps = columns.pop(along)
    final = model.measures().get(along)  # where psbml names the epoch that it chose
    is_chosen = columns.pop("chosen", steps == final).astype(bool)
    known = {name: values for name, values in columns.items() if not np.isnan(values).all()}
    errors = {name: values for name, values in known.items() if name.endswith("_error")}
    counts = {name: values for name, values in known.items() if name not in errors}

    ax = canvas.axes(ax, height=4.4)
    entries = _draw_errors(ax, steps, errors, is_chosen) if errors else []
    if errors and model.header.class_attribute.is_numeric:
        ax.set_ylabel("loss, as a share of a constant's")
    if counts:
        entries += _draw_counts(ax.twinx() if errors else ax, steps, counts)
    note = ""
    if is_chosen.any():
        step = steps[is_chosen][0]
        if final not in (None, step):
            note = f"The final model keeps {final:g} of the {step:g} {_words(along)}"
        entries.append((ax.axvline(step, color="black", ls=":", lw=1), f"chosen: {step:g}"))
    _describe_steps(ax, along, steps)
    canvas.legend(ax, entries)
    return canvas.finished(ax, f"Training of {canvas.plain(model.name)}", note)


def _draw_errors(ax: Axes, steps: Floats, errors: dict[str, Floats], is_chosen: Mask) -> Entries:
    """A search that starts over gets a line of its own."""
    runs = np.split(np.arange(len(steps)), np.flatnonzero(np.diff(steps) <= 0) + 1)
    entries: Entries = []
    for name, values in errors.items():
        for number, run in enumerate(runs, start=1):
            (line,) = ax.plot(steps[run], values[run], marker="o", markersize=4, clip_on=False)
            entries.append((line, _words(name) + f", search {number}" * (len(runs) > 1)))
    last = list(errors.values())[-1]
    ax.plot(steps[is_chosen], last[is_chosen], "o", ms=11, mfc="none", mec="black", clip_on=False)
    ax.set_ylim(0, 1.08 * np.nanmax(list(errors.values())) or 0.01)
    ax.set_ylabel("error")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(alpha=0.3)
    return entries


def _draw_counts(ax: Axes, steps: Floats, counts: dict[str, Floats]) -> Entries:
    entries: Entries = []
    for number, (name, values) in enumerate(counts.items()):
        (line,) = ax.plot(steps, values, color=f"C{7 + number}", ls="--", marker=".")
        entries.append((line, _words(name)))
    ax.set_ylim(bottom=0)
    ax.set_ylabel(", ".join(map(_words, counts)))
    return entries


def _describe_steps(ax: Axes, name: str, steps: Floats) -> None:
    ax.set_xlabel(_words(name))
    distinct = np.unique(steps)
    if distinct[0] > 0 and len(np.unique(np.diff(distinct))) > 1:  # sizes that grow by leaps
        ax.set_xscale("log")
        room = (distinct[-1] / distinct[0]) ** 0.05  # that a label needs
        ticks = distinct[np.append(distinct[1:] > room * distinct[:-1], True)]
        ax.set_xticks(ticks, [f"{step:g}" for step in ticks])
        ax.set_xticks([], minor=True)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _words(field: str) -> str:
    return field.replace("_", " ")
