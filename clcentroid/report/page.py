"""Gathers the figures that a model and its test rows give. The templates put them into words."""

import math
import os
import shlex
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from numpy.typing import ArrayLike

from clcentroid.blas import one_blas_thread
from clcentroid.core.capabilities import require_nominal_class
from clcentroid.core.classifier import Classifier
from clcentroid.core.flags import words_of
from clcentroid.core.protocols import rules_of, segments_of
from clcentroid.data.table.instances import Instances, records
from clcentroid.data.table.names import Names
from clcentroid.display import shortened
from clcentroid.errors import ClcentroidError, require, silenced
from clcentroid.files import PathLike, atomic_write
from clcentroid.inspection import text, wording
from clcentroid.inspection.drift import drift_table
from clcentroid.inspection.segments import Segments
from clcentroid.models.cooperative.monotone import promises
from clcentroid.report import charts
from clcentroid.report.effects import effects, importance
from clcentroid.report.quality import quality
from clcentroid.report.subject import Section, Subject, Tested
from clcentroid.scoring.thresholds import GivenThreshold, sought_class, threshold_for

_MORE_SEGMENTS = 60
_RARE_BAR = 4  # times the highest rate is a full bar, unless that is over 100%
_DRIFTS = 0.1, 0.25  # from which a stability index is moderate, and large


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
    require(model, Classifier, "the model (of an estimator, its model_)")
    names = [] if by is None else [by] if isinstance(by, str | int) else list(by)
    given = {"cost matrix": cost_matrix, "threshold": threshold, "table by group": names or None}
    if test is None and (needs := [name for name, value in given.items() if value is not None]):
        raise ClcentroidError(f"a {needs[0]} needs test rows; give -T (in Python, test)")
    focus = _named_class(model.header, label, has_default=threshold is None)
    rule = None if threshold is None else threshold_for(model.header, threshold, focus)
    focus = rule.code if rule and focus is None else focus

    with one_blas_thread():  # more only get in each other's way on such small blocks of rows
        tested, groups = None, []
        if test is not None:
            tested = Tested(model, test, cost_matrix, rule)
            groups = [tested.evaluation.group_table(test, name, focus) for name in names]
        sections = _sections(Subject(model, focus, tested))
    return _template().render(sections, groups={own.relationname: records(own) for own in groups})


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


def _named_class(header: Instances, label: int | str | None, has_default: bool) -> int | None:
    if label is None and not (has_default and header.class_attribute.num_values == 2):
        return None
    require_nominal_class(header, "a report about one label")
    first = header.class_attribute.values[0]
    naming = f"--label {shlex.quote(shortened(first))} (in Python, label={first[:60]!r})"
    return sought_class(header, label, naming)


def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("clcentroid.report")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters.update(name=shortened, counted=wording.counted, rows=wording.count_text)
    pages.filters.update(number=wording.number_text, share=wording.share_text)
    pages.filters.update(amount=charts.amount_text, rate=charts.rate_text)
    pages.tests["finite"], pages.globals["value_text"] = math.isfinite, wording.value_text
    return pages.get_template("report.html")


@silenced("shifts", "labels")  # testing has told of them
def _sections(subject: Subject) -> Section:
    model, tested, shares = subject.model, subject.tested, importance(subject)
    segments, rules = segments_of(model), rules_of(model)
    sections: Section = {
        "subject": subject,
        "importance": shares and text.leading_shares(shares),
        "promises": promises(model),
        "effects": effects(subject, shares),
        "segments": segments and _segments(segments.about(subject.focus)),
        "command": " ".join(words_of(model)),
        "makeup": "" if segments is None else text.makeup(segments),
        "rules": rules,
        "lines": [] if rules is not None or segments else str(model).splitlines(),
    }
    if tested:
        sections |= quality(subject, tested, list(shares))
    if tested and subject.profile:
        sections["drift"] = drift = records(drift_table(subject.profile, tested.data))
        for row in drift:
            row["level"] = np.searchsorted(_DRIFTS, row["psi"], side="right")
            row["has_moved"] = row["level"] and row["psi"] > row["chance"]
    return sections


def _segments(segments: Segments) -> Section:
    """Those of the leading view that have rows."""
    view = [i for i in segments.of_view(segments.view_order[0]).tolist() if segments.weights[i]]
    leading = [index for index in view if index in segments.leading]
    indices = leading + [index for index in view if index not in leading][:_MORE_SEGMENTS]
    shown = [segments[index] for index in indices]
    highest = max((x for one in shown for x in (one.rate, one.base_rate) if x > 0), default=1)
    return {
        "all": segments,
        "shown": shown,
        "leading": len(leading),
        "full": min(_RARE_BAR * highest, 1),  # the rate that fills a bar
        "key": text.key(segments, indices, "The blue badge"),
        "rest": text.the_rest(segments, indices),
    }
