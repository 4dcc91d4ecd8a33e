"""Weka's measures of predicted classes and numbers. Every count is a sum of row weights.

Measures of no rows are refused, never reported.
"""

import math
from collections import Counter
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, ratio, sum_by
from clcentroid.core.capabilities import labelled_rows, require_class
from clcentroid.core.classifier import top_classes
from clcentroid.data.columns.attribute import Attribute, is_missing
from clcentroid.data.columns.conversion import converted
from clcentroid.data.columns.values import format_column
from clcentroid.data.costs import Costs
from clcentroid.data.table.instances import Instances, result_table
from clcentroid.data.table.matching import match, places_of
from clcentroid.errors import ClcentroidError, listed, quoted
from clcentroid.scoring.thresholds import Threshold

_LEAST_PROBABILITY = 5e-324


class Predictions(NamedTuple):
    """One entry per tested row. A class of -1 is unknown, or no answer."""

    rows: Ints  # positions in the data that was given
    actual: Ints
    distributions: Floats
    weights: Floats
    priors: Floats  # what a model without attributes would have said; NaN without training data

    @property
    def predicted(self) -> Ints:
        return top_classes(self.distributions)


class Decisions(Predictions):
    """Predictions in which a threshold decides the class."""

    threshold: Threshold

    @staticmethod
    def of(predictions: Predictions, threshold: Threshold | None) -> Predictions:
        if threshold is None:
            return predictions
        decisions = Decisions(*predictions)
        decisions.threshold = threshold
        return decisions

    @property
    def predicted(self) -> Ints:
        return self.threshold.decide(self.distributions)


class NumericPredictions(NamedTuple):
    """One entry per tested row. NaN is an unknown class, or no answer."""

    rows: Ints  # positions in the data that was given
    actual: Floats
    predicted: Floats
    weights: Floats
    priors: Floats  # the mean of the training rows; NaN without training data

    @property
    def distributions(self) -> Floats:
        return self.predicted[:, None]


AnyPredictions = Predictions | NumericPredictions
_Some = TypeVar("_Some", Predictions, NumericPredictions)


def rows_where(mask: Mask, predictions: _Some) -> _Some:
    """Without a copy if that is all of them: with many classes, the arrays are large."""
    if mask.all():
        return predictions
    return type(predictions)._make(array[mask] for array in predictions)


def class_column(data: Instances, header: Instances) -> Instances:
    """The rows' classes alone, as `header` declares them."""
    _class_place(data, header)
    column = match(data, Instances([header.class_attribute]), [0])
    require_class(column)
    return column


def class_places(model: Attribute, evaluated: Attribute) -> list[int]:
    """For each of a model's labels, the evaluation's own, which may be spelled otherwise."""
    codes = np.arange(model.num_values, dtype=np.int32)
    places: list[int] = converted(model, codes, evaluated).tolist()
    claims = Counter(places)
    unknown = [
        label
        for label, place in zip(model.values, places, strict=True)
        if place < 0 or (claims[place] > 1 and label not in evaluated.codes)
    ]
    if unknown:
        raise ClcentroidError(
            f"the model has classes that this evaluation lacks: {listed(unknown)}"
        )
    return places


def scored_rows(predictions: AnyPredictions) -> int:
    return int(np.count_nonzero(~is_missing(predictions.actual) & (predictions.weights > 0)))


def nothing_to_score(subject: str) -> ClcentroidError:
    return ClcentroidError(
        f"there is nothing to score: {subject} has a known class and a weight above 0"
    )


def require_scorable(data: Instances, header: Instances, may_lack_classes: bool = False) -> None:
    """Refuse test data of which no row would count, and say why."""
    if not len(data):
        raise ClcentroidError(f"{data.source} has no rows to test on")
    target, place = header.class_attribute, _class_place(data, header)
    given, start = data.columns[place], f"there is nothing to score in {data.source}"
    if is_missing(given).all():
        if may_lack_classes:
            return
        raise ClcentroidError(
            f"{start}: the class {quoted(target.name)} is missing in every row; "
            "to predict such rows, give -p 0, or use clcentroid predict"
        )
    if data.attributes[place] == target:
        known = data.select([place]).with_class(0)
    elif is_missing((known := class_column(data, header)).classes).all():
        labels = format_column(data.attributes[place], given).drop_null().unique().to_pylist()
        raise ClcentroidError(
            f"{start}: its classes are {listed(labels, 4)}, "
            f"but the model's are {listed(target.values, 4)}"
        )
    if not len(labelled_rows(known)):
        raise ClcentroidError(f"{start}: every row with a known class has the weight 0")


def _class_place(data: Instances, header: Instances) -> int:
    target = header.class_attribute
    (place,) = places_of(Instances([target]), data.attribute_names())
    if place < 0:
        raise ClcentroidError(f"{data.source} lacks the class attribute {quoted(target.name)}")
    return place


class ThresholdCurve:
    def __init__(self, scores: Floats, is_positive: Mask, weights: Floats) -> None:
        self.thresholds, levels = np.unique(scores, return_inverse=True)
        # The weight that scores at least each threshold, and then none.
        self.true, self.false = (
            np.append(sum_by(levels, weights * side)[::-1].cumsum()[::-1], 0.0)
            for side in (is_positive, ~is_positive)
        )

    @property
    def roc_area(self) -> float:
        pairs = (self.true[:-1] + self.true[1:]) / 2 @ -np.diff(self.false)
        return float(ratio(pairs, self.true[0] * self.false[0]))

    @property
    def prc_area(self) -> float:
        precisions = np.nan_to_num(ratio(self.true, self.true + self.false)[:-1])
        return float(ratio(precisions @ -np.diff(self.true), self.true[0])) or math.nan

    def table(self) -> Instances:
        """The columns of Weka's ThresholdCurve."""
        true, false = self.true, self.false
        precision, recall = ratio(true, true + false), ratio(true, true[0])
        size = ratio(true + false, true[0] + false[0])
        by_chance = size * true[0]
        columns = {
            "True Positives": true,
            "False Negatives": true[0] - true,
            "False Positives": false,
            "True Negatives": false[0] - false,
            "False Positive Rate": ratio(false, false[0]),
            "True Positive Rate": recall,
            "Precision": precision,
            "Recall": recall,
            "Fallout": ratio(false, true + false),
            "FMeasure": f_measure(precision, recall),
            "Sample Size": size,
            "Lift": ratio(true, by_chance * (by_chance >= 1)),
            "Threshold": np.append(self.thresholds, self.thresholds.max(initial=0) + 1e-5),
        }
        return result_table("ThresholdCurve", {name: own.round(6) for name, own in columns.items()})


def f_measure(precision: Floats, recall: Floats) -> Floats:
    return np.where(precision + recall == 0, 0, ratio(2 * precision * recall, precision + recall))


class _Counts:
    """What both kinds of class have."""

    def __init__(self, is_known: Mask, is_answered: Mask, weights: Floats) -> None:
        self.num_instances = float(weights[is_known].sum())
        self.missing_class = float(weights[~is_known].sum())
        self.unclassified = float(weights[is_known & ~is_answered].sum())
        self.percent_unclassified = self.percent(self.unclassified)

    def percent(self, weight: float) -> float:
        return float(ratio(100 * weight, self.num_instances))


class Scores(_Counts):
    def __init__(self, predictions: Predictions, costs: Costs | None) -> None:
        actual, weights, predicted = predictions.actual, predictions.weights, predictions.predicted
        is_answered = (actual >= 0) & (predicted >= 0)
        super().__init__(actual >= 0, is_answered, weights)
        self._labelled = rows_where(actual >= 0, predictions)
        answered = rows_where(is_answered, predictions)

        classes = predictions.distributions.shape[1]
        cells = answered.actual * classes + predicted[is_answered]
        matrix = sum_by(cells, answered.weights, classes**2).reshape(classes, classes) * 1.0
        self.confusion_matrix = matrix
        self.correct = float(matrix.trace())
        self.incorrect = float(matrix[~np.eye(classes, dtype=bool)].sum())
        self.percent_correct = self.percent(self.correct)
        self.percent_incorrect = self.percent(self.incorrect)
        self.error_rate = float(ratio(self.incorrect, self.num_instances))
        self.total_cost = math.nan if costs is None else float((costs * matrix).sum())
        if costs is not None:  # giving no answer costs as much as the worst one
            worst = np.append(costs.max(axis=1), 0)
            self.total_cost += float(weights[~is_answered] @ worst[actual[~is_answered]])
        self.avg_cost = float(ratio(self.total_cost, self.num_instances))

        self.answered = float(matrix.sum())
        chance = float(ratio(matrix.sum(axis=0) @ matrix.sum(axis=1), self.answered**2))
        self.kappa = (self.correct / self.answered - chance) / (1 - chance) if chance < 1 else 1.0

        truth = np.equal.outer(answered.actual, np.arange(classes))
        absolute, squared = _errors(answered.distributions - truth, answered.weights)
        self.mean_absolute_error, self.root_mean_squared_error = absolute, squared
        prior_absolute, prior_squared = _errors(answered.priors - truth, answered.weights)
        # Weka spreads the prior's absolute error over unclassified rows too.
        prior_absolute *= float(ratio(self.answered, self.num_instances))
        self.relative_absolute_error = float(ratio(100 * absolute, prior_absolute))
        self.root_relative_squared_error = float(ratio(100 * squared, prior_squared))

        said = np.maximum(answered.distributions[truth], _LEAST_PROBABILITY)
        prior = np.maximum(answered.priors[truth], _LEAST_PROBABILITY)
        with np.errstate(divide="ignore", invalid="ignore"):
            lost = np.log2(1 - prior) - np.log2(1 - said)
            gained = np.where(said >= prior, np.log2(said) - np.log2(prior), lost)
        self.kb_information = float(gained @ answered.weights)
        self.sf_prior_entropy = float(0 - np.log2(prior) @ answered.weights)
        self.sf_scheme_entropy = float(0 - np.log2(said) @ answered.weights)
        self.has_prior = not math.isnan(self.sf_prior_entropy)

    def curve(self, class_index: int) -> ThresholdCurve:
        _, actual, distributions, weights, _ = self._labelled
        return ThresholdCurve(distributions[:, class_index], actual == class_index, weights)

    @cached_property
    def by_class(self) -> dict[str, Floats]:
        """Each measure for each class against the rest, in the order of Weka's table."""
        matrix = self.confusion_matrix
        hits, actual, said = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
        rest = 1 - np.eye(len(matrix))  # unlike a subtraction, it gives exactly 0 for no others
        others, silent = rest @ actual, rest @ said
        precision, recall = ratio(hits, said), ratio(hits, actual)
        false_alarms, misses = said - hits, actual - hits
        agreement = hits * (others - false_alarms) - false_alarms * misses
        curves = list(map(self.curve, range(len(matrix))))
        return {
            "true_positive_rate": recall,
            "false_positive_rate": ratio(false_alarms, others),
            "precision": precision,
            "recall": recall,
            "f_measure": f_measure(precision, recall),
            "matthews_correlation": ratio(agreement, np.sqrt(actual * said * others * silent)),
            "area_under_roc": np.array([curve.roc_area for curve in curves]),
            "area_under_prc": np.array([curve.prc_area for curve in curves]),
        }

    def weighted(self, measure: str) -> float:
        sizes = self.confusion_matrix.sum(axis=1)
        return float(ratio(self.by_class[measure][sizes > 0] @ sizes[sizes > 0], sizes.sum()))


class NumericScores(_Counts):
    def __init__(self, predictions: NumericPredictions) -> None:
        is_known = ~np.isnan(predictions.actual)
        is_answered = is_known & ~np.isnan(predictions.predicted)
        super().__init__(is_known, is_answered, predictions.weights)
        self.has_prior = not np.isnan(predictions.priors).any()

        counts = is_answered & (predictions.weights > 0)
        _, actual, predicted, weights, priors = rows_where(counts, predictions)
        self.correlation_coefficient = _correlation(actual, predicted, weights)
        absolute, squared = _errors(predicted - actual, weights)
        self.mean_absolute_error, self.root_mean_squared_error = absolute, squared
        self.error_rate = squared  # as in Weka
        prior_absolute, prior_squared = _errors(priors - actual, weights)
        # Weka spreads the prior's errors over unclassified rows too.
        answered = float(ratio(weights.sum(), self.num_instances))
        prior_absolute *= answered
        prior_squared *= math.sqrt(answered)
        with np.errstate(divide="ignore", invalid="ignore"):
            self.relative_absolute_error = float(np.divide(100 * absolute, prior_absolute))
            self.root_relative_squared_error = float(np.divide(100 * squared, prior_squared))


def weighted_mean(values: Floats, weights: Floats) -> float:
    """NaN without any weight. Measured from the first value, so a constant's mean is exact."""
    if not weights.any():
        return math.nan
    return float(values[0] + np.average(values - values[0], weights=weights))


def _errors(differences: Floats, weights: Floats) -> tuple[float, float]:
    """The mean absolute and the root mean squared error. A row may have one for each class.

    `differences` is overwritten.
    """
    sizes = np.abs(differences, out=differences)

    def mean(part: Floats) -> float:
        return float(ratio((part.mean(axis=1) if part.ndim > 1 else part) @ weights, weights.sum()))

    sizes /= (unit := unit_of(sizes.max(initial=0, keepdims=True)))
    return unit * mean(sizes), unit * math.sqrt(mean(np.square(sizes, out=sizes)))


def unit_of(values: Floats) -> float:
    """A power of two by which to divide, exactly, so that squares neither overflow nor vanish."""
    return math.ldexp(0.5, math.frexp(np.abs(values).max(initial=0))[1])


def _correlation(these: Floats, those: Floats, weights: Floats) -> float:
    """Pearson's; as in Weka, 0 if either side is constant."""
    if not len(weights):
        return math.nan
    these, those = (values - weighted_mean(values, weights) for values in (these, those))
    these, those = these / unit_of(these), those / unit_of(those)
    spread = math.sqrt(these**2 @ weights) * math.sqrt(those**2 @ weights)
    return float(np.clip(these * those @ weights / spread, -1, 1)) if spread else 0.0
