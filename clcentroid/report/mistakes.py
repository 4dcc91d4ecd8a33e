"""The test rows that the model gets most wrong, and what led it there."""

import numpy as np

from clcentroid.arrays import Ints
from clcentroid.errors import ClcentroidError
from clcentroid.inspection.reasons import reasons
from clcentroid.report.subject import Section, Subject, Tested
from clcentroid.scoring.thresholds import Threshold

_MOST_ROWS, _REASONS = 9, 3


def mistakes(
    subject: Subject, tested: Tested, threshold: Threshold | None, important: list[str]
) -> Section:
    """For each row's place among the tested ones, some attributes: their names, their values, and
    their contributions if the model gives any.
    """
    if not len(worst := _worst(subject, tested)):
        return {"rows": {}}
    data, found = tested.data[tested.rows[worst]], {}
    try:
        columns = reasons(subject.model, data, _REASONS, threshold=threshold).columns
        cells = np.column_stack(columns).reshape(len(worst), -1, 3).tolist()
    except ClcentroidError:  # this classifier, or a model of the first release, gives none
        cells = [[(name, None, 0) for name in important[:_REASONS]]] * len(worst)
    for place, row in zip(worst.tolist(), cells, strict=True):
        found[place] = [
            (name, _value(subject, tested, place, name, given), amount)
            for name, given, amount in row
            if np.isfinite(amount)
        ]
    largest = max((abs(amount) for row in found.values() for *_, amount in row), default=0)
    return {"rows": found, "largest": largest}


def _worst(subject: Subject, tested: Tested) -> Ints:
    actual, predicted, focus = tested.actual, tested.predicted, subject.focus
    sizes = np.abs(predicted / 2 - actual / 2)
    if subject.target.is_nominal:
        matters = focus is None or (predicted == focus) | (actual == focus)
        sizes = tested.confidences * (predicted != actual) * matters
    worst = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    if focus is not None:  # missed and false ones in turn, or all would be of the rarer class
        is_missed = actual[worst] == focus
        ranks = np.where(is_missed, is_missed.cumsum(), (~is_missed).cumsum())
        worst = worst[ranks.argsort(kind="stable")]
    return worst[:_MOST_ROWS]


def _value(subject: Subject, tested: Tested, place: int, name: str, given: str | None) -> str:
    """A label stays as it was `given`, since the model may not know it."""
    attribute = tested.matched.attribute_by_name(name)
    if given is not None and attribute.type != "numeric":
        return given
    return subject.value_text(attribute, tested.matched.values(name)[place])
