"""Gathers the sections that a model and its test rows can fill, and renders them."""

import os
from pathlib import Path
from typing import Any

import jinja2
from numpy.typing import ArrayLike

from clcentroid.core.classifier import Classifier
from clcentroid.core.flags import words_of
from clcentroid.core.protocols import HasSegments, rules_of
from clcentroid.data.table.names import Names
from clcentroid.display import shortened
from clcentroid.errors import ClcentroidError, require, silenced
from clcentroid.files import PathLike, atomic_write
from clcentroid.inspection import text, wording
from clcentroid.inspection.segments import Segments
from clcentroid.models.cooperative.monotone import promises
from clcentroid.report.effects import importance
from clcentroid.report.mistakes import mistakes
from clcentroid.report.panels import effects
from clcentroid.report.quality import drift, quality
from clcentroid.report.subject import Section, Subject, subject_of
from clcentroid.scoring.blas import one_blas_thread
from clcentroid.scoring.thresholds import GivenThreshold

_MORE_SEGMENTS = 60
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
    return _template().render(sections, subject=subject, about=_about(model))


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
    environment.filters.update(rows=wording.count_text)
    return environment.get_template("report.html")


@silenced("shifts", "labels")  # testing has told of them
def _sections(subject: Subject) -> dict[str, Any]:
    model, shares = subject.model, importance(subject)
    sections: dict[str, Any] = {
        "importance": shares and text.leading_shares(shares),
        "promises": promises(model),
        "effects": effects(subject, shares),
        "segments": _segments(own) if (own := _segments_of(model)) else None,
    }
    if tested := subject.tested:
        sections |= quality(subject, tested)
        sections["mistakes"] = mistakes(subject, tested, list(shares))
        sections["drift"] = subject.profile and drift(subject.profile, tested)
    return sections


def _segments_of(model: Classifier) -> Segments | None:
    return model.segments() if isinstance(model, HasSegments) else None


def _segments(segments: Segments) -> Section:
    leading, view = segments.leading.tolist(), segments.of_view(segments.view_order[0]).tolist()
    more = [index for index in view if index not in leading and segments.weights[index]]
    more = more[:_MORE_SEGMENTS]
    return {
        "leading": [segments[index] for index in leading],
        "more": [segments[index] for index in more],
        "all_rows": segments.all_rows(),
        "introduction": text.introduction(segments),
        "key": text.key(segments, leading + more, "The blue badge"),
        "rest": text.the_rest(segments, leading + more),
    }


def _about(model: Classifier) -> Section:
    rules = rules_of(model)
    lines = [] if rules is not None or _segments_of(model) else str(model).splitlines()
    if len(lines) > _TEXT_LINES:
        lines[_TEXT_LINES:] = [f"… and {len(lines) - _TEXT_LINES:,} more lines"]
    sizes = model.measures().items()
    return {
        "command": " ".join(words_of(model)),
        "size": ", ".join(f"{name.replace('_', ' ')}: {size:,g}" for name, size in sizes),
        "text": "\n".join(lines),
        "rules": rules,
    }
