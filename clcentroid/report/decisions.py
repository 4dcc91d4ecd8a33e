"""What follows from acting on the predictions: above a threshold, or on a top share of rows."""

from collections.abc import Callable, Mapping

import numpy as np

from clcentroid.data.table.instances import Instances
from clcentroid.inspection.wording import count_text, number_text, share_text
from clcentroid.report.measures import Table
from clcentroid.report.subject import Subject, Tested

_CONFIDENCES = 0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99

Columns = Mapping[str, tuple[str, Callable[[float], str]]]  # by name: heading, and how to print


def decision_tables(subject: Subject, tested: Tested) -> list[Table]:
    if subject.target.is_numeric:
        return [_of_numbers(tested)]
    if subject.focus is None:
        return [_by_confidence(tested)] if subject.target.num_values > 1 else []
    label, has_costs = (
        f'"{subject.label(subject.focus)}"',
        tested.evaluation.cost_matrix is not None,
    )
    outcomes: Columns = {
        "precision": ("Right", share_text),
        "recall": ("Found", share_text),
        "lift": ("Lift", _times),
        **({"cost": ("Cost", number_text)} if has_costs else {"cost": ("Errors", _whole)}),
    }
    by_threshold = tested.evaluation.decision_table(subject.focus, "threshold")
    first = _table(
        "By threshold",
        f"Flag each row whose probability of {label} is at least this. "
        f'"Right" is the share of the flagged rows that really are {label} (precision). "Found" is '
        f'the share of all {label} rows that are flagged (recall). "Lift" is how many times that '
        "beats picking at random. The marked line has the "
        f"{'least cost' if has_costs else 'fewest errors'} on these rows.",
        by_threshold,
        {"threshold": ("At least", _threshold), "share": ("Flagged", share_text), **outcomes},
    )
    second = _table(
        "By share of rows",
        f"If you can act on only so many rows, take those most likely to be {label}.",
        tested.evaluation.decision_table(subject.focus, "share"),
        {"share": ("Top", share_text), "rows": ("Rows", _whole), **outcomes},
    )
    return [first._replace(marked=int(by_threshold.values("cost").argmin())), second]


def _of_numbers(tested: Tested) -> Table:
    table, explanation = tested.evaluation.decision_table(), ""
    columns: dict[str, tuple[str, Callable[[float], str]]] = {
        "share": ("Top", share_text),
        "mean_predicted": ("Mean predicted", number_text),
        "mean_actual": ("Mean actual", number_text),
    }
    if not np.isnan(table.values("recall")).any():
        columns |= {"recall": ("Of the total", share_text), "lift": ("Lift", _times)}
        explanation = ' "Lift" says how many times their mean is that of all rows.'
    start = "If you can act on only so many rows, take those with the highest predictions."
    return _table("By share of rows", start + explanation, table, columns)


def _by_confidence(tested: Tested) -> Table:
    confidences, is_right = tested.distributions.max(axis=1), tested.predicted == tested.actual
    rows = []
    for least in _CONFIDENCES:
        if (weights := tested.weights * (confidences >= least)).any():
            shares = weights.sum() / tested.weights.sum(), np.average(is_right, weights=weights)
            cells = [share_text(float(share), 1) for share in shares]
            rows.append([_threshold(least) if least else "any", *cells])
    explanation = (
        "Accept an answer if the model is at least this sure, and have a person check the rest."
    )
    return Table("By confidence", explanation, ["At least", "Accepted", "Of those, right"], rows)


def _table(title: str, explanation: str, table: Instances, columns: Columns) -> Table:
    cells = [map(show, table.values(name)) for name, (_, show) in columns.items()]
    heading = [name for name, _ in columns.values()]
    return Table(title, explanation, heading, list(map(list, zip(*cells, strict=True))))


def _threshold(probability: float) -> str:
    return f"{100 * probability:.12g}%"


def _whole(rows: float) -> str:
    """A share may cut a row in two."""
    return count_text(round(rows) if rows > 3 else rows)


def _times(factor: float) -> str:
    return "-" if np.isnan(factor) else f"{factor:.1f}×"
