"""What test rows say of a model: its measures beside those of a blind guess, whether its
probabilities, numbers and intervals come true, and what follows from acting on them.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from clcentroid.arrays import Ints, ratio, sum_by
from clcentroid.core.classifier import gives_intervals
from clcentroid.data.table.instances import Instances
from clcentroid.display import shortened
from clcentroid.evaluation.scores import NumericPredictions, NumericScores, weighted_mean
from clcentroid.inspection.wording import count_text, number_text, share_text
from clcentroid.report.charts import Chart, number_axis, share_axis
from clcentroid.report.subject import Section, Subject, Tested

_MOST_CLASSES = 30
_EDGES = 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99
_LEAST_ROWS = 30  # of a group, if there are enough
_DOTS = 1000
_COVERAGES = 0.5, 0.8, 0.9, 0.95
_INTERVAL_ROWS = 20_000
_CONFIDENCES = 0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99

# Of a decision table, by name: the heading, and how to print the numbers.
Columns = dict[str, tuple[str, Callable[[float], str]]]


class Figure(NamedTuple):
    value: str
    name: str
    meaning: str


class Table(NamedTuple):
    title: str
    explanation: str
    heading: list[str]
    rows: list[list[str]]
    marked: int | None = None  # the row that stands out


def quality(subject: Subject, tested: Tested) -> dict[str, Any]:
    """Three sections of the page."""
    if subject.target.is_numeric:
        return {
            "measures": _number_measures(tested),
            "calibration": _number_calibration(subject, tested),
            "decisions": [_by_highest(tested)],
        }
    return {
        "measures": _class_measures(subject, tested),
        "calibration": _class_calibration(subject, tested),
        "decisions": _class_decisions(subject, tested),
    }


def _class_measures(subject: Subject, tested: Tested) -> Section:
    evaluation, matrix = tested.evaluation, tested.evaluation.confusion_matrix
    right, sizes = evaluation.percent_correct / 100, matrix.sum(axis=1)
    blind = f'Always answering "{subject.label(int(sizes.argmax()))}" would be right for '
    blind += f"{share_text(sizes.max() / sizes.sum(), 1)}."
    low, high = _wilson_interval(right, len(tested.rows) ** 2 / (tested.weights**2).sum())
    chance = f"On other rows like these, expect {share_text(low, 1)} to {share_text(high, 1)}."
    figures = [Figure(share_text(right, 1), "of rows are predicted right", f"{blind} {chance}")]
    if (code := subject.focus) is not None and sizes[code]:
        label, area = f'"{subject.label(code)}"', evaluation.area_under_roc(code)
        found = f"Of the rows that really are {label}, it finds this share (recall)."
        figures.append(Figure(share_text(evaluation.recall(code)), f"of {label} are found", found))
        if matrix[:, code].any():
            precision = share_text(evaluation.precision(code))
            meaning = f"When it answers {label}, it is right this often (precision)."
            figures.append(Figure(precision, f"of answers {label} are right", meaning))
        if not math.isnan(area):
            meaning = (
                f"How often a row that is {label} gets a higher probability than one that is not "
                "(AUC). A coin would reach 50%."
            )
            figures.append(Figure(share_text(area, 1), "of pairs are ranked right", meaning))
    elif np.count_nonzero(sizes) > 1:
        recalls = ratio(matrix.diagonal(), sizes)
        mean, worst = float(np.nanmean(recalls)), int(np.nanargmin(recalls))
        meaning = "Each class counts alike, however rare it is (balanced accuracy)."
        figures.append(Figure(share_text(mean, 1), "of a class is found, on average", meaning))
        name = f'of "{subject.label(worst)}" is found'
        figures.append(Figure(share_text(recalls[worst], 1), name, "No class fares worse."))
    summary = f"It is right for {share_text(right, 1)} of {len(tested.rows):,} test rows. {blind}"
    return {"summary": summary, "figures": figures, "table": _by_class(subject, tested)}


def _wilson_interval(share: float, rows: float) -> tuple[float, float]:
    """Which holds the true share 19 times in 20."""
    pull = 1.96**2 / rows
    reach = math.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4)
    return (share + pull / 2 - reach) / (1 + pull), (share + pull / 2 + reach) / (1 + pull)


def _by_class(subject: Subject, tested: Tested) -> Table:
    matrix = tested.evaluation.confusion_matrix
    sizes, answers, rows = matrix.sum(axis=1), matrix.sum(axis=0), []
    recalls, precisions = ratio(matrix.diagonal(), sizes), ratio(matrix.diagonal(), answers)
    used = np.flatnonzero(sizes + answers)
    shown = used[np.argsort(-sizes[used], kind="stable")[:_MOST_CLASSES]]
    for code in shown[np.argsort(recalls[shown], kind="stable")]:
        wrong = np.where(np.arange(len(sizes)) == code, 0, matrix[code])
        taken_for = f"{subject.label(int(wrong.argmax()))} ({count_text(wrong.max())})"
        shares = share_text(recalls[code]), share_text(precisions[code])
        rows.append([subject.label(code), count_text(sizes[code]), *shares])
        rows[-1].append(taken_for if wrong.any() else "-")
    explanation = (
        'The hardest comes first. "Found" is the share of its rows that the model recognises. '
        '"Right" is how often the model is right when it gives that answer.'
    )
    if len(shown) < len(used):
        explanation += f" These are the {len(shown)} largest of {len(used):,} classes."
    heading = [shortened(subject.target.name, 24), "Rows", "Found", "Right", "Most often taken for"]
    return Table("Class by class", explanation, heading, rows)


def _number_measures(tested: Tested) -> Section:
    actual, weights = tested.actual, tested.weights
    means = np.full(len(actual), weighted_mean(actual, weights))
    predictions = NumericPredictions(tested.rows, actual, tested.predicted, weights, means)
    scores = NumericScores(predictions)
    error = number_text(scores.mean_absolute_error, 3)
    blind = "Always answering their mean would be off by "
    blind += f"{number_text(weighted_mean(np.abs(actual - means), weights), 3)}."
    gaps = np.abs(tested.predicted - actual)
    half, most = np.quantile(gaps, [0.5, 0.9], weights=weights, method="inverted_cdf")
    spread = f"Half are within {number_text(half, 3)}."
    figures = [
        Figure(error, "is the average error", f"{blind} (Mean absolute error.)"),
        Figure(number_text(most, 3), "or less is the error of 9 in 10 rows", spread),
    ]
    if math.isfinite(left := scores.root_relative_squared_error / 100) and left < 1e100:
        meaning = "Always answering the mean explains 0%, and a perfect model 100% (R²). "
        root = number_text(scores.root_mean_squared_error, 3)
        meaning += f"The root mean squared error is {root}."
        figures.append(Figure(share_text(1 - left**2, 1), "of the variation is explained", meaning))
    summary = f"On {len(actual):,} test rows it is off by {error} on average. {blind}"
    return {"summary": summary, "figures": figures}


def _class_calibration(subject: Subject, tested: Tested) -> Section:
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
    table = Table("", "", ["It said", titles[1], "Rows"], cells)
    return {"explanation": explanation, "chart": chart, "table": table}


def _number_calibration(subject: Subject, tested: Tested) -> Section:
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
    table = _intervals(subject, tested) if gives_intervals(type(subject.model)) else None
    return {"explanation": explanation, "chart": chart, "table": table}


def _joined(bins: Ints) -> Ints:
    """Numbered from 0, after small bins have joined their neighbours."""
    counts, least = np.bincount(bins), min(_LEAST_ROWS, max(len(bins) // 5, 1))
    groups, group, size = np.zeros(len(counts), np.intp), 0, 0
    for place, count in enumerate(counts):
        if size >= least and counts[place:].sum() >= least:
            group, size = group + 1, 0
        groups[place], size = group, size + count
    return groups[bins]


def _intervals(subject: Subject, tested: Tested) -> Table:
    some = np.random.default_rng(0).permutation(len(tested.rows))[:_INTERVAL_ROWS]
    data, actual, rows = tested.data[tested.rows[some]], tested.actual[some], []
    weights = tested.weights[some]
    for coverage in _COVERAGES:
        low, high = subject.model.predict_interval(data, coverage).T
        held = share_text(np.average((low <= actual) & (actual <= high), weights=weights), 1)
        width = number_text(np.average(high - low, weights=weights), 3)
        rows.append([share_text(coverage), held, width])
    explanation = "The model can give a range for each row, which should hold a promised share."
    return Table("Ranges", explanation, ["Promised", "Really held", "Average width"], rows)


def _class_decisions(subject: Subject, tested: Tested) -> list[Table]:
    if subject.focus is None:
        return [_by_confidence(tested)] if subject.target.num_values > 1 else []
    label = f'"{subject.label(subject.focus)}"'
    has_costs = tested.evaluation.cost_matrix is not None
    outcomes: Columns = {
        "precision": ("Right", share_text),
        "recall": ("Found", share_text),
        "lift": ("Lift", _times),
        "cost": ("Cost", number_text) if has_costs else ("Errors", _whole),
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


def _by_highest(tested: Tested) -> Table:
    table, explanation = tested.evaluation.decision_table(), ""
    columns: Columns = {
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
