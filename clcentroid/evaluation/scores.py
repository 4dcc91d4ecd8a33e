"""A model's predictions, and Weka's measures of them. Every count is a sum of row weights.

Measures of no rows are refused, never reported.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, ratio, sum_by
from clcentroid.core.capabilities import labelled_rows, require_class
from clcentroid.core.classifier import Classifier, top_classes
from clcentroid.data.columns.attribute import is_missing
from clcentroid.data.columns.conversion import converted
from clcentroid.data.columns.values import format_column
from clcentroid.data.table.instances import Instances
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

    def decided_by(self, threshold: Threshold | None) -> "Predictions":
        if threshold is None:
            return self
        decisions = Decisions(*self)
        decisions.threshold = threshold
        return decisions


class Decisions(Predictions):
    """Predictions in which a threshold decides the class."""

    threshold: Threshold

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
    return predictions if mask.all() else type(predictions)._make(own[mask] for own in predictions)


def is_scored(predictions: AnyPredictions) -> Mask:
    return ~is_missing(predictions.actual) & (predictions.weights > 0)


def nothing_to_score(subject: str) -> ClcentroidError:
    return ClcentroidError(
        f"there is nothing to score: {subject} has a known class and a weight above 0"
    )


def require_scorable(data: Instances, header: Instances, may_lack_classes: bool = False) -> None:
    """Refuse test data of which no row would count, and say why."""
    if not len(data):
        raise ClcentroidError(f"{data.source} has no rows to test on")
    target, place = header.class_attribute, _class_place(data, header)
    if is_missing(given := data.columns[place]).all():
        if may_lack_classes:
            return
        cause = f"the class {quoted(target.name)} is missing in every row; "
        cause += "to predict such rows, give -p 0, or use clcentroid predict"
    elif is_missing((known := class_column(data, header)).classes).all():
        labels = format_column(data.attributes[place], given).drop_null().unique().to_pylist()
        cause = f"its classes are {listed(labels, 4)}, "
        cause += f"but the model's are {listed(target.values, 4)}"
    elif len(labelled_rows(known)):
        return
    else:
        cause = "every row with a known class has the weight 0"
    raise ClcentroidError(f"there is nothing to score in {data.source}: {cause}")


def class_column(data: Instances, header: Instances) -> Instances:
    """The rows' classes alone, as `header` declares them."""
    _class_place(data, header)
    require_class(column := match(data, Instances([header.class_attribute]), [0]))
    return column


def _class_place(data: Instances, header: Instances) -> int:
    target = header.class_attribute
    (place,) = places_of(Instances([target]), data.attribute_names())
    if place < 0:
        raise ClcentroidError(f"{data.source} lacks the class attribute {quoted(target.name)}")
    return place


def distributions_of(model: Classifier, data: Instances, header: Instances) -> Floats:
    """With a column for each of the header's labels, which the model may spell otherwise."""
    ours, theirs = header.class_attribute, model.header.class_attribute
    places = converted(theirs, np.arange(theirs.num_values, dtype=np.int32), ours).tolist()
    unknown = [
        label
        for label, place in zip(theirs.values, places, strict=True)
        if place < 0 or (label not in ours.codes and places.count(place) > 1)
    ]
    if unknown:
        raise ClcentroidError(
            f"the model has classes that this evaluation lacks: {listed(unknown)}"
        )
    distributions = np.zeros((len(data), ours.num_values))
    distributions[:, places] = model.distributions_for_instances(data)
    return distributions


def running_totals(scores: Floats, weights: Floats, **amounts: Any) -> dict[str, Floats]:
    """Each distinct score as a `threshold`, from the highest down, with the weighted amounts of the
    rows that reach it. The first entry is for no row.
    """
    negated, levels = np.unique(-scores, return_inverse=True)
    totals: dict[str, Floats] = {"threshold": np.append(scores.max(initial=0) + 1e-5, -negated)}
    for name, amount in amounts.items():
        totals[name] = np.append(0, sum_by(levels, weights * amount).cumsum())
    return totals


def curve_areas(scores: Floats, is_hit: Mask, weights: Floats) -> tuple[float, float]:
    """Under the ROC curve, and under that of precision by recall."""
    totals = running_totals(scores, weights, true=is_hit, false=~is_hit)
    true, false = totals["true"][::-1], totals["false"][::-1]
    roc = ratio((true[:-1] + true[1:]) / 2 @ -np.diff(false), true[0] * false[0])
    precisions = np.nan_to_num(ratio(true, true + false)[:-1])
    return float(roc), float(ratio(precisions @ -np.diff(true), true[0])) or math.nan


def f_measure(precision: Floats, recall: Floats) -> Floats:
    return np.where(precision + recall == 0, 0, ratio(2 * precision * recall, precision + recall))


class _Counts:
    """What both kinds of class have."""

    def __init__(self, is_known: Mask, is_answered: Mask, weights: Floats) -> None:
        self.num_instances = float(weights[is_known].sum())
        self.missing_class = float(weights[~is_known].sum())
        self.unclassified = float(weights[is_known & ~is_answered].sum())
        self.percent_unclassified = self.per_row(100 * self.unclassified)

    def per_row(self, total: float) -> float:
        return float(ratio(total, self.num_instances))


class Scores(_Counts):
    def __init__(self, predictions: Predictions, costs: Floats | None) -> None:
        actual, weights, predicted = predictions.actual, predictions.weights, predictions.predicted
        is_answered = (actual >= 0) & (predicted >= 0)
        super().__init__(actual >= 0, is_answered, weights)
        self.labelled = rows_where(actual >= 0, predictions)
        answered = rows_where(is_answered, predictions)

        classes = predictions.distributions.shape[1]
        cells = answered.actual * classes + predicted[is_answered]
        matrix = sum_by(cells, answered.weights, classes**2).reshape(classes, classes)
        self.confusion_matrix, self.answered = matrix, float(matrix.sum())
        self.correct = float(matrix.trace())
        self.incorrect = float(matrix[~np.eye(classes, dtype=bool)].sum())
        self.percent_correct = self.per_row(100 * self.correct)
        self.percent_incorrect = self.per_row(100 * self.incorrect)
        self.error_rate = self.per_row(self.incorrect)
        chance = float(ratio(matrix.sum(axis=0) @ matrix.sum(axis=1), self.answered**2))
        self.kappa = (self.correct / self.answered - chance) / (1 - chance) if chance < 1 else 1.0

        self.total_cost = math.nan
        if costs is not None:  # giving no answer costs as much as the worst one
            worst = np.append(costs.max(axis=1), 0)[actual[~is_answered]]
            self.total_cost = float((costs * matrix).sum() + weights[~is_answered] @ worst)
        self.avg_cost = self.per_row(self.total_cost)

        truth = np.equal.outer(answered.actual, np.arange(classes))
        absolute, squared = _errors(answered.distributions - truth, answered.weights)
        self.mean_absolute_error, self.root_mean_squared_error = absolute, squared
        prior_absolute, prior_squared = _errors(answered.priors - truth, answered.weights)
        # Weka spreads the prior's absolute error over unclassified rows too.
        prior_absolute *= self.per_row(self.answered)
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

    @cached_property
    def by_class(self) -> dict[str, Floats]:
        """Each measure for each class against the rest, in the order of Weka's table."""
        matrix, (_, classes, distributions, weights, _) = self.confusion_matrix, self.labelled
        hits, actual, said = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
        rest = 1 - np.eye(len(matrix))  # unlike a subtraction, it gives exactly 0 for no others
        others, silent = rest @ actual, rest @ said
        precision, recall = ratio(hits, said), ratio(hits, actual)
        false_alarms, misses = said - hits, actual - hits
        agreement = hits * (others - false_alarms) - false_alarms * misses
        areas = [curve_areas(own, classes == n, weights) for n, own in enumerate(distributions.T)]
        return {
            "true_positive_rate": recall,
            "false_positive_rate": ratio(false_alarms, others),
            "precision": precision,
            "recall": recall,
            "f_measure": f_measure(precision, recall),
            "matthews_correlation": ratio(agreement, np.sqrt(actual * said * others * silent)),
            "area_under_roc": np.array(areas)[:, 0],
            "area_under_prc": np.array(areas)[:, 1],
        }

    def weighted(self, measure: str) -> float:
        sizes = self.confusion_matrix.sum(axis=1)
        return float(ratio(self.by_class[measure][sizes > 0] @ sizes[sizes > 0], sizes.sum()))


class NumericScores(_Counts):
    def __init__(self, predictions: NumericPredictions) -> None:
        is_answered = ~np.isnan(predictions.predicted)
        super().__init__(~np.isnan(predictions.actual), is_answered, predictions.weights)
        self.has_prior = not np.isnan(predictions.priors).any()

        answered = rows_where(is_scored(predictions) & is_answered, predictions)
        _, actual, predicted, weights, priors = answered
        self.correlation_coefficient = _correlation(actual, predicted, weights)
        absolute, squared = _errors(predicted - actual, weights)
        self.mean_absolute_error, self.root_mean_squared_error = absolute, squared
        self.error_rate = squared  # as in Weka
        # Weka spreads the prior's errors over unclassified rows too.
        share = self.per_row(weights.sum())
        of_prior = np.multiply(_errors(priors - actual, weights), [share, math.sqrt(share)])
        with np.errstate(divide="ignore", invalid="ignore"):
            relative = np.divide([100 * absolute, 100 * squared], of_prior)
        self.relative_absolute_error, self.root_relative_squared_error = relative.tolist()


def weighted_mean(values: Floats, weights: Floats) -> float:
    """NaN without any weight. Measured from the first value, so a constant's mean is exact."""
    if not weights.any():
        return math.nan
    return float(values[0] + np.average(values - values[0], weights=weights))


def _errors(differences: Floats, weights: Floats) -> tuple[float, float]:
    """The mean absolute and the root mean squared error. A row may have one for each class.

    `differences` is overwritten.
    """

    def mean(part: Floats) -> float:
        return float(ratio((part.mean(axis=1) if part.ndim > 1 else part) @ weights, weights.sum()))

    sizes = np.abs(differences, out=differences)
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
