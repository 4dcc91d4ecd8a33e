"""Weka's measures of a set of predictions. Every count is a sum of row weights."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, ratio, sum_by
from clcentroid.classifiers.contract.base import top_classes
from clcentroid.classifiers.contract.thresholds import Threshold
from clcentroid.data.table.costs import Costs
from clcentroid.evaluation.curves import Curve, f_measure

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


class Scores:
    def __init__(self, predictions: Predictions, costs: Costs | None) -> None:
        actual, weights, predicted = predictions.actual, predictions.weights, predictions.predicted
        self._labelled = Predictions._make(array[actual >= 0] for array in predictions)
        is_answered = (actual >= 0) & (predicted >= 0)
        answered = Predictions._make(array[is_answered] for array in predictions)

        classes = predictions.distributions.shape[1]
        cells = answered.actual * classes + predicted[is_answered]
        matrix = sum_by(cells, answered.weights, classes**2).reshape(classes, classes) * 1.0
        self.confusion_matrix = matrix
        self.num_instances = float(self._labelled.weights.sum())
        self.missing_class = float(weights[actual < 0].sum())
        self.unclassified = float(weights[(actual >= 0) & ~is_answered].sum())
        self.correct = float(matrix.trace())
        self.incorrect = float(matrix[~np.eye(classes, dtype=bool)].sum())
        self.error_rate = float(ratio(self.incorrect, self.num_instances))
        self.total_cost = math.nan if costs is None else float((costs * matrix).sum())
        if costs is not None:  # giving no answer costs as much as the worst one
            worst = np.append(costs.max(axis=1), 0)
            self.total_cost += float(weights[~is_answered] @ worst[actual[~is_answered]])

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

    def percent(self, weight: float) -> float:
        return float(ratio(100 * weight, self.num_instances))

    def curve(self, class_index: int) -> Curve:
        rows = self._labelled
        return Curve(rows.distributions[:, class_index], rows.actual == class_index, rows.weights)

    @cached_property
    def by_class(self) -> dict[str, Floats]:
        """Each measure for each class against the rest, in the order of Weka's table."""
        matrix = self.confusion_matrix
        hits, actual, said = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
        others, silent = _without_each(actual), _without_each(said)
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


def _errors(differences: Floats, weights: Floats) -> tuple[float, float]:
    """The mean absolute and the root mean squared error."""
    absolute, squared = (
        np.mean(np.abs(differences) ** power, axis=1) @ weights for power in (1, 2)
    )
    return float(ratio(absolute, weights.sum())), math.sqrt(ratio(squared, weights.sum()))


def _without_each(totals: Floats) -> Floats:
    """The sum of the others, exactly 0 where they all are."""
    sums: Floats = (1 - np.eye(len(totals))) @ totals
    return sums
