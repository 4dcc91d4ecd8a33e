"""Whether the stated probabilities, numbers and intervals come true."""

from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.core.classifier import gives_intervals
from clcentroid.display import shortened
from clcentroid.inspection.wording import count_text, number_text, share_text
from clcentroid.report.charts import Chart, number_axis, share_axis
from clcentroid.report.measures import Table
from clcentroid.report.subject import Subject, Tested

_EDGES = 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99
_LEAST_ROWS = 30  # of a group, if there are enough
_DOTS = 1000
_COVERAGES = 0.5, 0.8, 0.9, 0.95
_INTERVAL_ROWS = 20_000


class Calibration(NamedTuple):
    explanation: str
    chart: Chart
    table: Table | None


def calibration(subject: Subject, tested: Tested) -> Calibration:
    return (_of_classes if subject.target.is_nominal else _of_numbers)(subject, tested)


def _of_classes(subject: Subject, tested: Tested) -> Calibration:
    if subject.focus is None:
        said, came_true = tested.distributions.max(axis=1), tested.predicted == tested.actual
        titles, happening = ("Stated confidence", "Really right"), "the answer should be right"
    else:
        label = f'"{subject.label(subject.focus)}"'
        said, came_true = tested.distributions[:, subject.focus], tested.actual == subject.focus
        titles = f"Stated probability of {label}", f"Really {label}"
        happening = f"{label} should come true"
    groups = _joined(np.searchsorted(_EDGES, said, side="right"))
    sizes = sum_by(groups, tested.weights)
    stated, real = (sum_by(groups, tested.weights * one) / sizes for one in (said, came_true))
    axis = share_axis([stated, real])
    chart = Chart(axis, axis, *titles)
    chart.line([0, axis.high], [0, axis.high], "guide", "Perfect")
    chart.line(stated, real, "s0")
    chart.dots(stated, real, "s0", "A group of test rows")
    gap = 100 * float(np.average(np.abs(stated - real), weights=sizes))
    explanation = (
        f"When the model says 70%, {happening} in 7 of 10 such rows. Here the test rows are "
        f"grouped by what it said. On average, that is {gap:.1f} percentage points away from what "
        "happened."
    )
    rows = zip(stated, real, np.bincount(groups), strict=True)
    cells = [[share_text(a, 1), share_text(b, 1), count_text(count)] for a, b, count in rows]
    return Calibration(explanation, chart, Table("", "", ["It said", titles[1], "Rows"], cells))


def _joined(bins: Ints) -> Ints:
    """Numbered from 0, after small bins have joined their neighbours."""
    counts, least = np.bincount(bins), min(_LEAST_ROWS, max(len(bins) // 5, 1))
    groups, group, size = np.zeros(len(counts), np.intp), 0, 0
    for place, count in enumerate(counts):
        if size >= least and counts[place:].sum() >= least:
            group, size = group + 1, 0
        groups[place], size = group, size + count
    return groups[bins]


def _of_numbers(subject: Subject, tested: Tested) -> Calibration:
    predicted, actual, name = tested.predicted, tested.actual, shortened(subject.target.name, 30)
    ranks = np.searchsorted(np.sort(predicted), predicted)
    groups = _joined(ranks * 10 // len(ranks))
    shares = tested.weights / sum_by(groups, tested.weights)[groups]
    drawn = np.random.default_rng(0).permutation(len(actual))[:_DOTS]
    means = [sum_by(groups, shares * one) for one in (predicted, actual)]
    axis = number_axis(np.concatenate([predicted[drawn], actual[drawn], *means]))
    chart = Chart(axis, axis, f"Predicted {name}", f"Actual {name}")
    chart.dots(predicted[drawn], actual[drawn], "cloud", "A test row")
    chart.line([axis.low, axis.high], [axis.low, axis.high], "guide", "Perfect")
    chart.dots(means[0], means[1], "s1", "The mean of a group")
    bias = float(np.average(predicted - actual, weights=tested.weights))
    explanation = (
        "Rows above the diagonal are predicted too low, and rows below it too high. On average the "
        f"predictions are {number_text(abs(bias), 3)} too {'high' if bias > 0 else 'low'}."
    )
    explanation += f" {_DOTS:,} of the rows are drawn." * (len(drawn) < len(actual))
    has_intervals = gives_intervals(type(subject.model))
    return Calibration(explanation, chart, _intervals(subject, tested) if has_intervals else None)


def _intervals(subject: Subject, tested: Tested) -> Table:
    some = np.random.default_rng(0).permutation(len(tested.rows))[:_INTERVAL_ROWS]
    data, actual, rows = tested.data[tested.rows[some]], tested.actual[some], []

    def mean(values: Floats) -> float:
        return float(np.average(values, weights=tested.weights[some]))

    for coverage in _COVERAGES:
        low, high = subject.model.predict_interval(data, coverage).T
        held = share_text(mean((low <= actual) & (actual <= high)), 1)
        rows.append([share_text(coverage), held, number_text(mean(high - low), 3)])
    explanation = "The model can give a range for each row, which should hold a promised share."
    return Table("Ranges", explanation, ["Promised", "Really held", "Average width"], rows)
