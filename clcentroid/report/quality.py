"""What test rows say of a model: its measures beside those of a blind guess, whether its
probabilities, numbers and intervals come true, and what follows from acting on them.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, ratio, sum_by
from clcentroid.core.classifier import gives_intervals
from clcentroid.data.table.instances import Instances
from clcentroid.display import shortened
from clcentroid.evaluation.decisions import SHARES
from clcentroid.evaluation.scores import NumericPredictions, NumericScores, weighted_mean
from clcentroid.inspection.wording import count_text, counted, number_text, share_text
from clcentroid.report.charts import Chart, amount_text, number_axis, rate_text, share_axis
from clcentroid.report.subject import Section, Subject, Tested

_MOST_CLASSES = 30
_EDGES = 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99
_LEAST_ROWS = 30  # of a group, if there are enough
_DOTS = 1000
_COVERAGES = 0.5, 0.8, 0.9, 0.95
_INTERVAL_ROWS = 20_000
_LOW_THRESHOLDS = 0.02, 0.01, 0.005, 0.002  # for a rare class
_CONFIDENCES = 0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99

_GROUP_MEASURES = {
    "actual": "Actual",
    "predicted": "Predicted",
    "bias": "Gap",
    "flagged": "Flagged",
    "recall": "Found",
    "false_positive_rate": "False alarms",
    "accuracy": "Accuracy",
    "precision": "Right",
    "area_under_roc": "AUC",
    "confidence": "Confidence",
    "mean_absolute_error": "Average error",
    "root_mean_squared_error": "Root mean squared error",
}

# Of a decision table, by name: the heading, and how to print the numbers.
Columns = dict[str, tuple[str, Callable[[float], str]]]

_OF_LOSS = {
    "mean_deviance": ("is the mean deviance", "It is the loss that the model was trained on."),
    "total_ratio": ("of the actual total is predicted", "It should be near 100%."),
    "pinball_loss": ("is the pinball loss", "It is the loss that the model was trained on."),
    "coverage_": ("of the rows are at or below the quantile {}", "The two should be about equal."),
}


class Figure(NamedTuple):
    value: str
    name: str
    interval: str
    meaning: str
    blind: str  # what a guess would reach


class Cell(NamedTuple):
    text: str
    remark: str  # in small letters, below
    is_marked: bool = False


class Table(NamedTuple):
    title: str
    explanation: str
    heading: list[str]
    rows: Sequence[Sequence[str | Cell]]
    marked: int | None = None  # the row that stands out


def quality(subject: Subject, tested: Tested) -> dict[str, Any]:
    """Four sections of the page."""
    sections: dict[str, Any] = {"groups": [_by_group(subject, table) for table in tested.groups]}
    if subject.target.is_numeric:
        return sections | {
            "measures": _number_measures(subject, tested),
            "calibration": _number_calibration(subject, tested),
            "decisions": [_by_highest(tested)],
        }
    return sections | {
        "measures": _class_measures(subject, tested),
        "calibration": _class_calibration(subject, tested),
        "decisions": _class_decisions(subject, tested),
    }


def _share_figure(estimate: Floats, name: str, meaning: str, blind: str) -> Figure:
    value, low, high = (share_text(one, 1) for one in estimate[:, 0])
    return Figure(value, name, f"{low} to {high}", meaning, blind)


def _class_measures(subject: Subject, tested: Tested) -> Section:
    rows, matrix = tested.together, tested.evaluation.confusion_matrix
    sizes, right = matrix.sum(axis=1), rows.rate(tested.predicted == tested.actual)
    right *= 1 - tested.evaluation.percent_unclassified / 100
    blind = f'Always answering "{subject.label(int(sizes.argmax()))}" would be right for '
    blind += f"{share_text(sizes.max() / sizes.sum(), 1)}."
    figures = [_share_figure(right, "of rows are predicted right", "Its accuracy.", blind)]
    if (code := subject.focus) is not None and sizes[code]:
        label = f'"{subject.label(code)}"'
        is_hit, is_flagged = tested.actual == code, tested.predicted == code
        figures.append(_share_figure(
            rows.among(is_hit).rate(is_flagged),
            f"of {label} are found",
            f"Of the rows that really are {label}, it finds this share (recall).",
            f"Picking as many rows blindly would find {rate_text(rows.average(is_flagged)[0])}.",
        ))  # fmt: skip
        if is_flagged.any():
            figures.append(_share_figure(
                rows.among(is_flagged).rate(is_hit),
                f"of answers {label} are right",
                f"When it answers {label}, it is right this often (precision).",
                f"A blind guess would be right for {rate_text(sizes[code] / sizes.sum())}.",
            ))  # fmt: skip
        if not is_hit.all():
            figures.append(_share_figure(
                rows.area_under_roc(tested.distributions[:, code], is_hit),
                "of pairs are ranked right",
                f"How often a row that is {label} gets a higher probability than one that is not "
                "(AUC).",
                "A coin would reach 50%.",
            ))  # fmt: skip
    elif (classes := np.count_nonzero(sizes)) > 1:
        recalls = ratio(matrix.diagonal(), sizes)
        mean, worst = share_text(float(np.nanmean(recalls)), 1), int(np.nanargmin(recalls))
        meaning = "Each class counts alike, however rare it is (balanced accuracy)."
        guess = f"A blind guess would find {share_text(1 / classes, 1)}."
        figures.append(Figure(mean, "of a class is found, on average", "", meaning, guess))
        found = rows.among(tested.actual == worst).rate(tested.predicted == worst)
        name = f'of "{subject.label(worst)}" is found'
        figures.append(_share_figure(found, name, "No class fares worse.", ""))
    summary = f"It is right for {figures[0].value} of {len(tested.rows):,} test rows. {blind}"
    if code is not None and tested.beats_guessing and right[1, 0] <= sizes.max() / sizes.sum():
        summary += " So its use lies in ranking the rows: see Decisions."
    return {"summary": summary, "figures": figures, "table": _by_class(subject, tested)}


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


def _number_measures(subject: Subject, tested: Tested) -> Section:
    actual, weights, gaps = tested.actual, tested.weights, np.abs(tested.predicted - tested.actual)
    means = np.full(len(actual), weighted_mean(actual, weights))
    predictions = NumericPredictions(tested.rows, actual, tested.predicted, weights, means)
    scores, blind_gaps = NumericScores(predictions), np.abs(actual - means)
    error, low, high = (amount_text(max(one, 0)) for one in tested.together.mean(gaps)[:, 0])
    blind = "Always answering their mean would be off by "
    blind += f"{amount_text(weighted_mean(blind_gaps, weights))}."
    half, most, blind_most, typical = (
        float(np.quantile(values, level, weights=weights, method="inverted_cdf"))
        for values, level in ((gaps, 0.5), (gaps, 0.9), (blind_gaps, 0.9), (actual, 0.5))
    )
    beside = f"a typical {shortened(subject.target.name, 30)} of {number_text(typical)}"
    meaning = f"That stands beside {beside} (the median)."
    if typical > 0 and actual.min() >= 0:
        meaning = (
            f"That is {rate_text(scores.mean_absolute_error / typical)} of {beside} (the median)."
        )
    figures = [
        Figure(error, "is the average error", f"{low} to {high}" * (len(gaps) > 1), meaning, blind),
        Figure(
            amount_text(most),
            "or less is the error of 9 in 10 rows",
            "",
            f"Half are within {amount_text(half)}.",
            f"For their mean, it would be {amount_text(blind_most)}.",
        ),
    ]
    if math.isfinite(left := scores.root_relative_squared_error / 100) and left < 1e100:
        root, name = amount_text(scores.root_mean_squared_error), "of the variation is explained"
        meaning = f"A perfect model explains 100% (R²). The root mean squared error is {root}."
        guess = "Always answering the mean explains 0%."
        figures.append(Figure(share_text(1 - left**2, 1), name, "", meaning, guess))
    for name, value in tested.evaluation.loss_measures.items():
        text, meaning = _OF_LOSS[(parts := name.partition("coverage_"))[1] or name]
        shown = share_text(value, 1) if parts[1] or name == "total_ratio" else amount_text(value)
        figures += [Figure(shown, text.format(parts[2]), "", meaning, "")] * math.isfinite(value)
    summary = f"On {len(actual):,} test rows it is off by {error} on average, beside {beside}."
    return {"summary": f"{summary} {blind}", "figures": figures}


def _by_group(subject: Subject, table: Instances) -> Section:
    """Three measures to a table, so that each fits a phone."""
    counts = (counted(round(rows), "row") for rows in table.columns[1])
    groups = list(map(Cell, map(shortened, table.columns[0]), counts))
    names, tables = table.attribute_names()[2::3], []
    for place, (title, explanation) in enumerate(_group_topics(subject)):
        own = names[3 * place :][:3]
        heading = [shortened(table.relationname, 24), *(_GROUP_MEASURES[name] for name in own)]
        columns = (_estimates(table, name, subject.target.is_nominal) for name in own)
        tables.append(Table(title, explanation, heading, list(zip(groups, *columns, strict=True))))
    return {"name": table.relationname, "tables": tables}


def _group_topics(subject: Subject) -> list[tuple[str, str]]:
    gap = '"Gap" is how much too high that is. It is marked where chance hardly explains it.'
    if subject.target.is_numeric:
        return [("Calibration", f'"Predicted" is the mean prediction, and {gap}'), ("Quality", "")]
    if subject.focus is None:
        return [("Quality", f'"Confidence" is the mean probability of the answers, and {gap}')]
    label = f'"{subject.label(subject.focus)}"'
    flags = f"The share that is predicted to be {label}: of all rows, of those that are "
    flags += '("Found"), and of those that are not ("False alarms").'
    ranks = "AUC is the share of pairs that are ranked right."
    return [
        ("Calibration", f'The rate of {label}, and its mean "Predicted" probability. {gap}'),
        ("Flags", flags),
        ("Quality", f'"Right" is the share of the flagged rows that are {label}. {ranks}'),
    ]


def _estimates(table: Instances, measure: str, are_shares: bool) -> list[Cell]:
    figures, cells = [table.values(measure + ending) for ending in ("", "_lower", "_upper")], []
    decimals = 1 + (np.nan_to_num(np.abs(figures)).max() < 0.05)
    for value, low, high in zip(*figures, strict=True):
        texts = [
            f"{100 * one:z.{decimals}f}" if are_shares else amount_text(one)
            for one in (value, low, high)
        ]
        text = "-" if np.isnan(value) else texts[0] + "%" * are_shares
        interval = (
            "" if np.isnan(low) else ("–" if are_shares and low >= 0 else " to ").join(texts[1:])
        )
        cells.append(Cell(text, interval, measure == "bias" and (low > 0 or high < 0)))
    return cells


def _class_calibration(subject: Subject, tested: Tested) -> Section:
    if subject.focus is None:
        said, came_true = tested.confidences, tested.predicted == tested.actual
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
        f"predictions are {amount_text(abs(bias))} too {'high' if bias > 0 else 'low'}."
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
        width = amount_text(np.average(high - low, weights=weights))
        rows.append([share_text(coverage), held, width])
    explanation = "The model can give a range for each row, which should hold a promised share."
    return Table("Ranges", explanation, ["Promised", "Really held", "Average width"], rows)


def _class_decisions(subject: Subject, tested: Tested) -> list[Table]:
    if subject.focus is None:
        return [_by_confidence(tested)] if subject.target.num_values > 1 else []
    label = f'"{subject.label(subject.focus)}"'
    evaluation, has_costs = tested.evaluation, tested.evaluation.cost_matrix is not None
    count = float(evaluation.confusion_matrix[subject.focus].sum())
    outcomes: Columns = {
        "rows": ("Rows", _whole),
        "true_positives": ("Hits", _whole),
        "precision": ("Right", share_text),
        "recall": ("Found", share_text),
    }
    by_threshold = evaluation.decision_table(subject.focus, "threshold")
    rare = [one for one in _LOW_THRESHOLDS if count < 5 * one * evaluation.num_instances]
    chosen = [subject.threshold.probability] if subject.threshold else []
    thresholds = sorted({*by_threshold.values("threshold"), *rare, *chosen}, reverse=True)
    at = [one for one in thresholds if one <= tested.distributions[:, subject.focus].max()]
    columns = _by_name(
        evaluation.decision_table(subject.focus, "threshold", thresholds[-len(at) - 1 :])
    )
    last = '"Cost" is that of all decisions, by the cost matrix. The marked line has the least.'
    if not has_costs:  # a row of another class that is taken for a third is no error here
        columns["cost"] = columns["false_positives"] + count - columns["true_positives"]
        last = f'"Errors" are the false alarms, plus the {label} that are missed. '
        last += "The marked line has the fewest."
    first = _table(
        "By threshold",
        f'Flag each row whose probability of {label} is at least this. "Hits" are the flagged rows '
        f'that really are {label}. "Right" is their share of the flagged rows (precision), and '
        f'"Found" their share of all {count_text(count)} {label} (recall). {last}',
        columns,
        {
            "threshold": ("At least", _threshold),
            **outcomes,
            "cost": ("Cost" if has_costs else "Errors", count_text),
        },
    )
    by_share = _by_name(evaluation.decision_table(subject.focus, "share"))
    rows, hits = (_whole(by_share[name][SHARES.index(0.1)]) for name in ("rows", "true_positives"))
    second = _table(
        "By share of rows",
        f"If you can act on only so many rows, take those most likely to be {label}. Acting on the "
        f'top {rows} reaches {hits} of the {count_text(count)} {label}. "Lift" is how many times '
        "that beats picking at random.",
        by_share,
        {"share": ("Top", share_text), **outcomes, "lift": ("Lift", _times)}
        | ({"cost": ("Cost", count_text)} if has_costs else {}),
    )
    return [first._replace(marked=int(columns["cost"].argmin())), second]


def _by_highest(tested: Tested) -> Table:
    table, explanation = _by_name(tested.evaluation.decision_table()), ""
    columns: Columns = {
        "share": ("Top", share_text),
        "mean_predicted": ("Mean predicted", amount_text),
        "mean_actual": ("Mean actual", amount_text),
    }
    if not np.isnan(table["recall"]).any():
        columns |= {"recall": ("Of the total", share_text), "lift": ("Lift", _times)}
        explanation = ' "Lift" says how many times their mean is that of all rows.'
    start = "If you can act on only so many rows, take those with the highest predictions."
    return _table("By share of rows", start + explanation, table, columns)


def _by_confidence(tested: Tested) -> Table:
    confidences, is_right = tested.confidences, tested.predicted == tested.actual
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


def _by_name(table: Instances) -> dict[str, Floats]:
    return dict(zip(table.attribute_names(), table.columns, strict=True))


def _table(title: str, explanation: str, table: dict[str, Floats], columns: Columns) -> Table:
    cells = [map(show, table[name]) for name, (_, show) in columns.items()]
    heading = [name for name, _ in columns.values()]
    return Table(title, explanation, heading, list(map(list, zip(*cells, strict=True))))


def _threshold(probability: float) -> str:
    return f"{100 * probability:.12g}%"


def _whole(rows: float) -> str:
    """A share may cut a row in two."""
    return count_text(round(rows) if rows > 3 else rows)


def _times(factor: float) -> str:
    return "-" if np.isnan(factor) else f"{factor:.1f}×"
