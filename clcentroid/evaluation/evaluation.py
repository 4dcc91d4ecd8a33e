"""Testing classifiers, with the names that Weka's Python wrapper uses."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clcentroid.arrays import Floats, Ints, ratio, sum_by
from clcentroid.classifiers.contract.base import Classifier
from clcentroid.classifiers.contract.capabilities import require_nominal_class
from clcentroid.classifiers.contract.jobs import build_in_jobs
from clcentroid.classifiers.external.wrapped import Prefitted, as_classifier, is_estimator
from clcentroid.data.table.costs import cost_matrix as checked_costs
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import match, places_of
from clcentroid.errors import ClcentroidError, listed, quoted, require
from clcentroid.evaluation.folds import Fold, cross_validation_folds, percentage_split
from clcentroid.evaluation.reports import statistics
from clcentroid.evaluation.scores import Predictions, Scores
from clcentroid.files import PathLike

_TOTALS = (
    "num_instances", "correct", "incorrect", "unclassified", "missing_class",
    "percent_correct", "percent_incorrect", "percent_unclassified", "kappa",
    "mean_absolute_error", "root_mean_squared_error",
    "relative_absolute_error", "root_relative_squared_error",
    "total_cost", "avg_cost", "kb_information", "sf_prior_entropy", "sf_scheme_entropy",
)  # fmt: skip


class _Measure:
    """A read-only number, computed from the scores; by default, the one of the same name."""

    def __init__(self, compute: Callable[[Scores], Any] | None = None) -> None:
        self._compute = compute

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, evaluation: "Evaluation | None", owner: type) -> float:
        if evaluation is None:
            return self  # type: ignore[return-value]
        scores = evaluation._scores()
        return float(self._compute(scores) if self._compute else getattr(scores, self._name))


def _per_class(measure: str) -> Callable[["Evaluation", int | str], float]:
    def method(self: "Evaluation", class_index: int | str) -> float:
        """For one class against the rest, given by index or label. NaN if undefined."""
        return float(self._scores().by_class[measure][self.header.class_code(class_index)])

    return method


def _weighted(measure: str) -> _Measure:
    return _Measure(lambda scores: scores.weighted(measure))


class Evaluation:
    """Pools the predictions of every test that it runs.

    `data` gives the classes, and its rows the prior that relative errors are measured against.
    `cost_matrix` is an array or the path of a cost file, with a row for each actual class.
    A classifier to test is one of ours, or any of scikit-learn's.
    """

    def __init__(self, data: Instances, cost_matrix: ArrayLike | PathLike | None = None) -> None:
        require_nominal_class(data)
        self.header = data.header()
        self.cost_matrix = (
            None if cost_matrix is None else checked_costs(cost_matrix, data.num_classes)
        )
        self._prior = _prior(data) if len(data) else np.full(data.num_classes, np.nan)
        self.folds: list[Predictions] = []  # one for each test set, in the order of testing
        self._cached: Scores | None = None

    def test_model(self, classifier: Classifier | Any, data: Instances) -> Ints:
        """Test a trained classifier, and return the index of each row's predicted label."""
        if is_estimator(classifier):
            classifier = Prefitted(classifier, self.header)
        require(classifier, Classifier, "the model to test")
        require(data, Instances, "the test data")
        if not len(data):
            raise ClcentroidError(f"{data.source} has no rows to test on")
        self._record([self._test(classifier, data, np.arange(len(data)), self._prior)])
        return self.folds[-1].predicted

    def crossvalidate_model(
        self, classifier: Classifier | Any, data: Instances, num_folds: int = 10, seed: int = 1
    ) -> None:
        """Train and test fresh copies on Weka's stratified folds for this seed."""
        require_nominal_class(data)
        self._run(classifier, data, cross_validation_folds(data.classes, num_folds, seed))

    def evaluate_train_test_split(
        self, classifier: Classifier | Any, data: Instances, percentage: float, seed: int | None = 1
    ) -> None:
        """Train a fresh copy on `percentage` of the rows; with no seed, on the first rows."""
        require_nominal_class(data)
        self._run(classifier, data, [percentage_split(len(data), percentage, seed)])

    num_instances = _Measure()
    correct = _Measure()
    incorrect = _Measure()
    unclassified = _Measure()
    missing_class = _Measure()
    percent_correct = _Measure(lambda scores: scores.percent(scores.correct))
    percent_incorrect = _Measure(lambda scores: scores.percent(scores.incorrect))
    percent_unclassified = _Measure(lambda scores: scores.percent(scores.unclassified))
    error_rate = _Measure(lambda scores: ratio(scores.incorrect, scores.num_instances))
    kappa = _Measure()
    mean_absolute_error = _Measure()
    root_mean_squared_error = _Measure()
    relative_absolute_error = _Measure()
    root_relative_squared_error = _Measure()
    total_cost = _Measure()
    avg_cost = _Measure(lambda scores: ratio(scores.total_cost, scores.num_instances))
    kb_information = _Measure()
    sf_prior_entropy = _Measure()
    sf_scheme_entropy = _Measure()

    true_positive_rate = _per_class("true_positive_rate")
    false_positive_rate = _per_class("false_positive_rate")
    precision = _per_class("precision")
    recall = _per_class("recall")
    f_measure = _per_class("f_measure")
    matthews_correlation_coefficient = _per_class("matthews_correlation")
    area_under_roc = _per_class("area_under_roc")
    area_under_prc = _per_class("area_under_prc")

    weighted_true_positive_rate = _weighted("true_positive_rate")
    weighted_false_positive_rate = _weighted("false_positive_rate")
    weighted_precision = _weighted("precision")
    weighted_recall = _weighted("recall")
    weighted_f_measure = _weighted("f_measure")
    weighted_matthews_correlation = _weighted("matthews_correlation")
    weighted_area_under_roc = _weighted("area_under_roc")
    weighted_area_under_prc = _weighted("area_under_prc")

    @property
    def confusion_matrix(self) -> Floats:
        """Row = actual class, column = predicted class."""
        return self._scores().confusion_matrix.copy()

    @property
    def predictions(self) -> Predictions:
        """Arrays `rows`, `actual`, `predicted`, `distributions` and `weights`, over all tests."""
        if not self.folds:
            raise ClcentroidError(
                "nothing has been tested yet; call test_model or crossvalidate_model"
            )
        return Predictions._make(map(np.concatenate, zip(*self.folds, strict=True)))

    def threshold_curve(self, class_index: int | str = 0) -> Instances:
        return self._scores().curve(self.header.class_code(class_index)).table()

    def summary(self, title: str = "", complexity: bool = False) -> str:
        return f"{title}\n{statistics.summary(self._scores(), complexity)}"

    def class_details(self, title: str = "=== Detailed Accuracy By Class ===\n") -> str:
        labels = self.header.class_attribute.values
        return f"{title}\n{statistics.class_details(self._scores(), labels)}"

    def matrix(self, title: str = "=== Confusion Matrix ===\n") -> str:
        labels = self.header.class_attribute.values
        return f"{title}\n{statistics.confusion_matrix(self.confusion_matrix, labels)}"

    def to_dict(self) -> dict[str, Any]:
        """Every measure as JSON values, with None for what is undefined."""
        scores, labels = self._scores(), self.header.class_attribute.values
        return {name: _plain(getattr(self, name)) for name in _TOTALS} | {
            "labels": list(labels),
            "confusion_matrix": scores.confusion_matrix.tolist(),
            "by_class": {
                label: {name: _plain(values[index]) for name, values in scores.by_class.items()}
                for index, label in enumerate(labels)
            },
            "weighted_average": {name: _plain(scores.weighted(name)) for name in scores.by_class},
        }

    def _run(self, classifier: Classifier, data: Instances, folds: list[Fold]) -> None:
        if is_estimator(classifier):
            classifier = as_classifier(classifier)
        require(classifier, Classifier, "the classifier, as clcentroid.create gives it,")
        models = build_in_jobs(classifier, data, [train for train, _ in folds])
        classes = self._class_column(data)
        self._record([
            self._test(model, data[test], test, _prior(classes[train]))
            for model, (train, test) in zip(models, folds, strict=True)
        ])  # fmt: skip

    def _test(self, model: Classifier, data: Instances, rows: Ints, prior: Floats) -> Predictions:
        ours, theirs = self.header.class_attribute, model.header.class_attribute
        if unknown := [label for label in theirs.values if label not in ours.codes]:
            raise ClcentroidError(
                f"the model has classes that this evaluation lacks: {listed(unknown)}"
            )
        distributions = np.zeros((len(data), ours.num_values))
        distributions[:, list(map(ours.index_of, theirs.values))] = (
            model.distributions_for_instances(data)
        )
        priors = np.broadcast_to(prior, distributions.shape)
        return Predictions(
            rows, self._class_column(data).classes, distributions, data.weights, priors
        )

    def _class_column(self, data: Instances) -> Instances:
        target = self.header.class_attribute
        if places_of(Instances([target]), data.attribute_names()) == [-1]:
            raise ClcentroidError(f"{data.source} lacks the class attribute {quoted(target.name)}")
        return match(data, Instances([target]), [0])

    def _record(self, folds: list[Predictions]) -> None:
        self.folds += folds
        self._cached = None

    def _scores(self) -> Scores:
        if self._cached is None:
            self._cached = Scores(self.predictions, self.cost_matrix)
        return self._cached


def _prior(data: Instances) -> Floats:
    known = data.classes >= 0
    counts: Floats = sum_by(data.classes[known], data.weights[known], data.num_classes) + 1.0
    return counts / float(counts.sum())


def _plain(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
