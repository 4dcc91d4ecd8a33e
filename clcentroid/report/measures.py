"""How good the predictions are, in plain words and beside what a blind guess achieves."""

import math
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import ratio
from clcentroid.display import shortened
from clcentroid.evaluation.scores import NumericPredictions, NumericScores, weighted_mean
from clcentroid.inspection.wording import count_text, number_text, share_text
from clcentroid.report.subject import Subject, Tested

_MOST_CLASSES = 30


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


class Measures(NamedTuple):
    summary: str
    figures: list[Figure]
    table: Table | None


def measures(subject: Subject, tested: Tested) -> Measures:
    return (_of_classes if subject.target.is_nominal else _of_numbers)(subject, tested)


def _of_classes(subject: Subject, tested: Tested) -> Measures:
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
    return Measures(summary, figures, _by_class(subject, tested))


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


def _of_numbers(subject: Subject, tested: Tested) -> Measures:
    actual, weights = tested.actual, tested.weights
    means = np.full(len(actual), weighted_mean(actual, weights))
    scores = NumericScores(
        NumericPredictions(tested.rows, actual, tested.predicted, weights, means)
    )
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
        meaning += (
            f"The root mean squared error is {number_text(scores.root_mean_squared_error, 3)}."
        )
        figures.append(Figure(share_text(1 - left**2, 1), "of the variation is explained", meaning))
    summary = f"On {len(actual):,} test rows it is off by {error} on average. {blind}"
    return Measures(summary, figures, None)
