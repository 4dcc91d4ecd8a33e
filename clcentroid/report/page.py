"""Gathers the sections that a model and its test rows can fill, and renders them."""

import os
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from numpy.typing import ArrayLike

from clcentroid.core.classifier import Classifier
from clcentroid.core.flags import words_of
from clcentroid.core.protocols import HasSegments, rules_of
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.names import Names
from clcentroid.display import shortened
from clcentroid.errors import ClcentroidError, require, silenced
from clcentroid.files import PathLike, atomic_write
from clcentroid.inspection import text, wording
from clcentroid.inspection.drift import drift_table
from clcentroid.inspection.segments import Segments
from clcentroid.models.cooperative.monotone import promises
from clcentroid.report.charts import rate_text
from clcentroid.report.effects import importance
from clcentroid.report.mistakes import mistakes
from clcentroid.report.panels import effects
from clcentroid.report.quality import Cell, Table, quality
from clcentroid.report.subject import Section, Subject, subject_of
from clcentroid.scoring.blas import one_blas_thread
from clcentroid.scoring.thresholds import GivenThreshold

_MORE_SEGMENTS = 60
_RARE_BAR = 4  # times the highest rate is a full bar, unless that is over 100%
_DRIFTS, _DRIFT_WORDS, _MOST_DRIFTS = (0.1, 0.25), ("stable", "moderate", "large"), 30
_TEXT_LINES = 300


def html(
    model: Classifier,
    test: Any = None,
    *,
    label: int | str | None = None,
    cost_matrix: ArrayLike | PathLike | None = None,
    threshold: GivenThreshold | None = None,
    by: Names | None = None,
) -> str:
    """The page. With `test`, a table that has the class, it also says how good the model is.

    `label` is the class that effects and thresholds are about: by default the second of two.
    `cost_matrix` is as in `Evaluation`, and adds each threshold's cost. `threshold` decides the
    predicted class. `by` names attributes of `test`, for whose groups the results are given too.
    """
    with one_blas_thread():  # more only get in each other's way on such small blocks of rows
        subject = subject_of(model, test, label, cost_matrix, threshold, by)
        sections = _sections(subject)
    return _template().render(sections, subject=subject)


def save(model: Classifier, path: PathLike, test: Any = None, **options: Any) -> None:
    """Write `html`, with its options, to an .html file, atomically."""
    check_name(path)
    page = html(model, test, **options)
    with atomic_write(path) as stream:
        stream.write(page.encode(errors="backslashreplace"))


def check_name(path: PathLike) -> None:
    require(path, str | os.PathLike, "the report's file")
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ClcentroidError(f"cannot write {path}: a report's name must end in .html")


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("clcentroid.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(share=wording.share_text, counted=wording.counted, name=shortened)
    environment.filters.update(rows=wording.count_text, rate=rate_text)
    return environment.get_template("report.html")


@silenced("shifts", "labels")  # testing has told of them
def _sections(subject: Subject) -> dict[str, Any]:
    model, shares = subject.model, importance(subject)
    segments = model.segments() if isinstance(model, HasSegments) else None
    sections: dict[str, Any] = {
        "importance": shares and text.leading_shares(shares),
        "promises": promises(model),
        "effects": effects(subject, shares),
        "segments": _segments(subject, segments) if segments else None,
        "about": _about(model, segments),
    }
    if tested := subject.tested:
        sections |= quality(subject, tested)
        sections["mistakes"] = mistakes(subject, tested, list(shares))
        if subject.profile:
            sections["drift"] = _drift(subject, drift_table(subject.profile, tested.data))
    return sections


def _segments(subject: Subject, segments: Segments) -> Section:
    segments = segments.about(subject.focus)
    view = [i for i in segments.of_view(segments.view_order[0]).tolist() if segments.weights[i]]
    leading = [index for index in view if index in segments.leading]
    more = [index for index in view if index not in leading][:_MORE_SEGMENTS]
    if segments.overall is None or segments.cover is None:
        order = "The largest come first." * (segments.cover is not None)
    elif subject.target.is_numeric or segments.interest is not None:
        order = "They run from the highest outcome to the lowest."
    else:
        order = "They are listed class by class, the purest first."
    shown = [segments[index] for index in leading + more]
    highest = max((x for one in shown for x in (one.rate, one.base_rate) if x > 0), default=1)
    has_lift = segments.rules is not None and segments.interest is not None  # the cards say it all
    return {
        "shown": shown,
        "leading": len(leading),
        "are_rules": segments.rules is not None,
        "all_rows": segments.all_rows(),
        "order": order,
        "full": min(_RARE_BAR * highest, 1),  # the rate that fills a bar
        "key": "" if has_lift else text.key(segments, leading + more, "The blue badge"),
        "rest": text.the_rest(segments, leading + more),
    }


def _drift(subject: Subject, table: Instances) -> Section:
    rows: list[list[str | Cell]] = []
    moved = []
    for name, index, chance, where, then, now in zip(*table.columns, strict=True):
        level = int(np.searchsorted(_DRIFTS, index, side="right")) * bool(index > chance)
        word = "could be chance" if _DRIFTS[0] <= index <= chance else _DRIFT_WORDS[level]
        moved += [shortened(name)] * (level > 0)
        if len(rows) < _MOST_DRIFTS:
            shares = f"{rate_text(then)} of rows, now {rate_text(now)}"
            change = Cell(shortened(subject.ungrouped(name, where), 50), shares)
            rows.append([shortened(name), Cell(f"{index:.3f}", word, level > 0), change])
    heading = ["Attribute", "Index", "Largest change"]
    return {"table": Table("", "", heading, rows), "moved": moved, "count": len(table)}


def _about(model: Classifier, segments: Segments | None) -> Section:
    rules = rules_of(model)
    lines = [] if rules is not None or segments else str(model).splitlines()
    if len(lines) > _TEXT_LINES:
        lines[_TEXT_LINES:] = [f"… and {len(lines) - _TEXT_LINES:,} more lines"]
    sizes = model.measures().items()
    return {
        "command": " ".join(words_of(model)),
        "makeup": "" if segments is None else text.makeup(segments),
        "size": ", ".join(f"{name.replace('_', ' ')}: {size:,g}" for name, size in sizes),
        "text": "\n".join(lines),
        "rules": rules,
    }
