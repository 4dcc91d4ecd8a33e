"""What test rows say of a model: its measures beside those of a blind guess, whether its
predictions come true, what follows from acting on them, and where it errs.

A measure with an interval is three numbers: the estimate, and the interval's ends.
"""

import numpy as np

from clcentroid.arrays import Floats, Ints, ratio
from clcentroid.core.classifier import Classifier, gives_intervals
from clcentroid.data.table.instances import records
from clcentroid.errors import ClcentroidError
from clcentroid.evaluation.groups import Groups
from clcentroid.evaluation.scores import unit_of
from clcentroid.inspection.contributions import reasons
from clcentroid.report.charts import Chart, number_axis, share_axis
from clcentroid.report.subject import Section, Subject, Tested

_FEW_ROWS = 20  # that differ from the commonest outcome
_STRICTER = 1.3  # than an interval of 95%, so that chance passes about once in 200 times
_MOST_CLASSES = 30
_EDGES = 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99
_LEAST_ROWS = 30  # of a group, if there are enough
_DOTS, _INTERVAL_ROWS = 1000, 20_000
_COVERAGES = 0.5, 0.8, 0.9, 0.95
_LOW_THRESHOLDS = 0.02, 0.01, 0.005, 0.002  # for a rare class
_CONFIDENCES = 0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99
_MOST_ROWS, _REASONS = 9, 3  # of the mistakes


def quality(subject: Subject, tested: Tested, important: list[str]) -> Section:
    others = len(tested.rows) - np.unique_counts(tested.actual).counts.max()
    mistakes = _mistakes(subject, tested, important)
    sections: Section = {"are_too_few": others < _FEW_ROWS, "mistakes": mistakes}
    if subject.target.is_numeric:
        sections["measures"] = _number_measures(tested)
        sections["calibration"] = _number_calibration(subject.model, tested)
        return sections | {"by_share": records(tested.evaluation.decision_table())}
    sections["measures"] = _class_measures(tested, subject.focus)
    sections["calibration"] = _class_calibration(tested, subject.focus)
    if subject.focus is not None:
        sections["by_threshold"] = _by_threshold(tested, subject.focus)
        sections["by_share"] = records(tested.evaluation.decision_table(subject.focus, "share"))
    elif subject.target.num_values > 1:
        sections["by_confidence"] = _by_confidence(tested)
    return sections


def _beats_guessing(tested: Tested, products: Floats) -> bool:
    """Whether predictions and outcomes go together beyond chance, by each row's part in their
    covariance. Accuracy cannot tell: for a rare class, a good model may never change its answer.
    """
    middle, lower, _ = tested.together.mean(products)[:, 0]
    return bool(middle - _STRICTER * (middle - lower) > 1e-12)


def _class_measures(tested: Tested, focus: int | None) -> Section:
    rows, actual, predicted = tested.together, tested.actual, tested.predicted
    matrix, distributions = tested.evaluation.confusion_matrix, tested.distributions
    sizes, answered = matrix.sum(axis=1), 1 - tested.evaluation.percent_unclassified / 100
    shares, recalls = sizes / sizes.sum(), ratio(matrix.diagonal(), sizes)
    mean = np.average(distributions, axis=0, weights=tested.weights)
    own = distributions[np.arange(len(actual)), actual] - mean[actual]
    code = focus if focus is not None and sizes[focus] else int(np.nanargmin(recalls))
    is_hit, is_flagged = actual == code, predicted == code
    return {
        "beats_guessing": _beats_guessing(tested, own - (distributions @ shares - mean @ shares)),
        "accuracy": rows.rate(predicted == actual)[:, 0] * answered,
        "balanced_accuracy": np.nanmean(recalls),
        "shares": shares,
        "classes": _by_class(matrix),
        "class_count": np.count_nonzero(sizes),
        "sizes": sizes,
        "code": code,  # the class in focus or else the hardest, which the rest is about
        "flagged": tested.mean(is_flagged),
        "recall": rows.among(is_hit).rate(is_flagged)[:, 0],
        "precision": rows.among(is_flagged).rate(is_hit)[:, 0],
        "area": rows.area_under_roc(distributions[:, code], is_hit)[:, 0],
    }


def _by_class(matrix: Floats) -> list[tuple[int, float, float, float, Floats]]:
    """The largest classes, the hardest first: their rows, recall, precision and wrong answers."""
    sizes, answers, right = matrix.sum(axis=1), matrix.sum(axis=0), matrix.diagonal()
    recalls, precisions, wrong = ratio(right, sizes), ratio(right, answers), matrix - np.diag(right)
    used = np.flatnonzero(sizes + answers)
    shown = used[np.argsort(-sizes[used], kind="stable")[:_MOST_CLASSES]]
    shown = shown[np.argsort(recalls[shown], kind="stable")]
    return [(code, sizes[code], recalls[code], precisions[code], wrong[code]) for code in shown]


def _number_measures(tested: Tested) -> Section:
    def quantile(values: Floats, level: float) -> float:
        return float(np.quantile(values, level, weights=tested.weights, method="inverted_cdf"))

    actual, predicted = tested.actual, tested.predicted
    errors, blind_errors = np.abs(predicted - actual), np.abs(actual - tested.mean(actual))
    unit = unit_of(np.append(errors, blind_errors))
    left, whole = (tested.mean((own / unit) ** 2) for own in (errors, blind_errors))
    real, said = ((own - tested.mean(own)) / unit for own in (actual, predicted))
    return {
        "beats_guessing": left < whole and _beats_guessing(tested, real * said),
        "error": tested.together.mean(errors)[:, 0].clip(min=0),
        "bias": tested.mean(predicted - actual),
        "blind_error": tested.mean(blind_errors),
        "half": quantile(errors, 0.5),
        "most": quantile(errors, 0.9),
        "blind_most": quantile(blind_errors, 0.9),
        "typical": quantile(actual, 0.5),
        "explained": 1 - ratio(left, whole),
    }


def _class_calibration(tested: Tested, focus: int | None) -> Section:
    said, came_true = tested.confidences, tested.predicted == tested.actual
    if focus is not None:
        said, came_true = tested.distributions[:, focus], tested.actual == focus
    groups = Groups(_joined(np.searchsorted(_EDGES, said, side="right")), tested.weights)
    means = groups.average(said), groups.average(came_true)
    return {
        "chart": Chart(axis := share_axis(means), axis),
        "means": means,
        "rows": np.bincount(groups.codes),
        "gap": np.average(np.abs(means[0] - means[1]), weights=groups.totals),
    }


def _number_calibration(model: Classifier, tested: Tested) -> Section:
    predicted, actual = tested.predicted, tested.actual
    deciles = np.searchsorted(np.sort(predicted), predicted) * 10 // len(predicted)
    groups = Groups(_joined(deciles), tested.weights)
    means = groups.mean(predicted)[0], groups.mean(actual)[0]
    some = np.random.default_rng(0).permutation(len(actual))[:_INTERVAL_ROWS]
    dots, ranges = (predicted[some[:_DOTS]], actual[some[:_DOTS]]), []
    for coverage in _COVERAGES if gives_intervals(type(model)) else ():
        low, high = model.predict_interval(tested.data[tested.rows[some]], coverage).T
        holds = (low <= actual[some]) & (actual[some] <= high)
        ranges.append([coverage, *np.average([holds, high - low], 1, tested.weights[some])])
    chart = Chart(axis := number_axis(np.hstack([dots, means])), axis)
    return {"chart": chart, "means": means, "dots": dots, "ranges": ranges}


def _joined(bins: Ints) -> Ints:
    """Numbered from 0, after small bins have joined their neighbours."""
    counts, least = np.bincount(bins), min(_LEAST_ROWS, max(len(bins) // 5, 1))
    groups, group, size = np.zeros(len(counts), np.intp), 0, 0
    for place, count in enumerate(counts):
        if size >= least and counts[place:].sum() >= least:
            group, size = group + 1, 0
        groups[place], size = group, size + count
    return groups[bins]


def _by_threshold(tested: Tested, focus: int) -> list[Section]:
    """Of the thresholds that flag no row, only the lowest."""
    evaluation, highest = tested.evaluation, tested.distributions[:, focus].max()
    count = evaluation.confusion_matrix[focus].sum()
    usual = evaluation.decision_table(focus).values("threshold")
    rare = [one for one in _LOW_THRESHOLDS if count < 5 * one * evaluation.num_instances]
    every = np.unique([*usual, *rare, tested.threshold.probability if tested.threshold else 0.5])
    at = every[: np.searchsorted(every, highest, side="right") + 1]
    rows = records(evaluation.decision_table(focus, "threshold", at[::-1]))
    if evaluation.cost_matrix is None:  # taking another class for a third is no error here
        for row in rows:
            row["cost"] = row["false_positives"] + count - row["true_positives"]
    return rows


def _by_confidence(tested: Tested) -> list[tuple[float, float, float]]:
    """For each least confidence the share of the rows that reach it, and their accuracy."""
    is_right, found = tested.predicted == tested.actual, []
    for least in _CONFIDENCES:
        if (is_sure := tested.confidences >= least).any():
            accuracy = tested.together.among(is_sure).average(is_right)[0]
            found.append((least, tested.mean(is_sure), accuracy))
    return found


def _mistakes(subject: Subject, tested: Tested, important: list[str]) -> Section:
    """For the place of each of the worst rows, some attributes: their names, their values, and
    their contributions if the model gives any.
    """
    if not len(worst := _worst(subject, tested)):
        return {"rows": {}}
    data, found = tested.data[tested.rows[worst]], {}
    try:
        columns = reasons(subject.model, data, _REASONS, threshold=tested.threshold).columns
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
