"""The test rows that the model gets most wrong, and what led it there."""

from typing import NamedTuple

import numpy as np

from clcentroid.data.columns.values import to_number
from clcentroid.data.table.instances import Instances
from clcentroid.display import shortened
from clcentroid.errors import ClcentroidError
from clcentroid.inspection.reasons import reasons
from clcentroid.inspection.wording import MISSING, number_text, share_text, value_text
from clcentroid.report.subject import Section, Subject, Tested

_MOST_ROWS, _REASONS = 9, 3


class Reason(NamedTuple):
    name: str
    value: str
    amount: float = 0  # its contribution, as a share of the largest that is shown
    effect: str = ""


def mistakes(subject: Subject, tested: Tested, important: list[str]) -> Section:
    actual, predicted = tested.actual, tested.predicted
    if subject.target.is_nominal:
        sizes = tested.confidences * (predicted != actual)
        if subject.focus is not None:
            sizes *= (predicted == subject.focus) | (actual == subject.focus)
    else:
        sizes = np.abs(predicted / 2 - actual / 2)
    worst = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    if subject.focus is not None:  # or all would be rows of the rarer class
        is_missed = actual[worst] == subject.focus
        ranks = np.where(is_missed, is_missed.cumsum(), (~is_missed).cumsum())
        worst = worst[ranks.argsort(kind="stable")]
    if not len(worst := worst[:_MOST_ROWS]):
        return {"worst": []}
    data = tested.data[tested.rows[worst]]
    try:
        table = reasons(subject.model, data, _REASONS, threshold=subject.threshold)
        found, has_reasons = _reasons(subject, table), True
    except ClcentroidError:  # this classifier, or a model of the first release, gives none
        found, has_reasons = _values(subject, tested.matched[worst], important[:_REASONS]), False
    listed = []
    for place, own in zip(worst, found, strict=True):
        if subject.target.is_nominal:
            said = f"{subject.label(predicted[place])} ({share_text(sizes[place])} sure)"
            real = subject.label(actual[place])
        else:
            pair = predicted[place], actual[place]
            said, real = (value_text(subject.target, a, 4, b) for a, b in (pair, pair[::-1]))
        row = int(tested.rows[place]) + 1  # as `predict` numbers it
        listed.append({"row": row, "predicted": said, "actual": real, "reasons": own})
    return {"worst": listed, "has_reasons": has_reasons}


def _reasons(subject: Subject, table: Instances) -> list[list[Reason]]:
    found: list[list[Reason]] = [[] for _ in range(len(table))]
    largest = max((np.abs(np.nan_to_num(one)).max() for one in table.columns[2::3]), default=0)
    for first in range(0, table.num_attributes, 3):
        for own, name, value, amount in zip(found, *table.columns[first : first + 3], strict=True):
            if name is None or not np.isfinite(amount):
                continue
            effect = "for" if amount > 0 else "against"
            if subject.target.is_numeric:
                effect = f"{'+' if amount > 0 else '−'}{number_text(abs(amount), 3)}"
            text = MISSING if value is None else shortened(value, 40)
            attribute = subject.model.header.attribute_by_name(name)
            if attribute.type == "numeric" and (number := to_number(text)) is not None:
                text = subject.value_text(attribute, number)
            own.append(Reason(shortened(name), text, amount / largest, effect))
    return found


def _values(subject: Subject, rows: Instances, names: list[str]) -> list[list[Reason]]:
    columns = [(rows.attribute_by_name(name), rows.values(name)) for name in names]
    return [
        [
            Reason(shortened(one.name), subject.value_text(one, values[row]))
            for one, values in columns
        ]
        for row in range(len(rows))
    ]
