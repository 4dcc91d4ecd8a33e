"""Testing classifiers, with the names that Weka's Python wrapper uses."""

import math
from collections.abc import Callable
from functools import partialmethod
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clcentroid.arrays import Floats, Ints, ratio, sum_by
from clcentroid.core import capabilities
from clcentroid.core.capabilities import Capabilities, require_nominal_class, with_settled_class
from clcentroid.core.classifier import Classifier, capabilities_of
from clcentroid.core.composite import Prefitted, as_classifier, is_estimator
from clcentroid.core.options import key_of
from clcentroid.core.parallel.jobs import build_in_jobs
from clcentroid.core.protocols import offers
from clcentroid.data.checks import warn_about_leaks
from clcentroid.data.columns.attribute import is_missing, require_type
from clcentroid.data.costs import cost_matrix as checked_costs
from clcentroid.data.table.groups import KeyAttribute, key_attribute, keyed
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import as_table, table_for, with_class_of
from clcentroid.defaults import none_means_default
from clcentroid.display import html_paragraph
from clcentroid.errors import ClcentroidError, quoted, require, silenced
from clcentroid.evaluation import decisions, groups, reports, scores
from clcentroid.evaluation.folds import Fold, folds_of, split_of
from clcentroid.evaluation.scores import AnyPredictions, NumericPredictions, NumericScores, Scores
from clcentroid.files import PathLike
from clcentroid.scoring.thresholds import GivenThreshold, Threshold, sought_class, threshold_for


class _Total:
    """A read-only number: the scores' measure of the same name. It may need a `kind` of class."""

    def __init__(self, kind: str | None = None) -> None:
        self.kind = kind

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, evaluation: "Evaluation | None", owner: type) -> float:
        if evaluation is None:
            return self  # type: ignore[return-value]
        if self.kind == "numeric":
            require_type(evaluation.header.class_attribute, "numeric", self.name)
        found = evaluation._nominal(self.name) if self.kind == "nominal" else evaluation._scores()
        return float(getattr(found, self.name))


def _weighted(measure: str) -> Any:
    return property(lambda self: self._nominal(f"weighted_{measure}").weighted(measure))


class Evaluation:
    """Pools the predictions of every test that it runs.

    `data` gives the class, and its rows the prior that relative errors are measured against.
    `cost_matrix` is an array or the path of a cost file, with a row for each actual class.
    `threshold` decides the predicted class, as in `Classifier.predict`.
    A classifier to test is one of ours, or any of scikit-learn's.
    """

    # Older pickles lack these.
    _threshold: Threshold | None = None
    _loss_sums: tuple[dict[str, tuple[float, float]], ...] = ()  # of each test
    _rows = 0  # of the table that was last tested or split
    _unsettled: Instances | None = None  # data whose class gets its type from the first classifier

    def __init__(
        self,
        data: Instances,
        cost_matrix: ArrayLike | PathLike | None = None,
        threshold: GivenThreshold | Threshold | None = None,
    ) -> None:
        capabilities.require_class(data := as_table(data, "the data"))
        if cost_matrix is not None or threshold is not None:
            data = with_settled_class(data, Capabilities())
        self._unsettled = data if data.class_attribute.is_guessed else None
        self.header, self._prior, self.cost_matrix = data.header(), _prior(data), None
        if cost_matrix is not None:
            require_nominal_class(data, "a cost matrix")
            self.cost_matrix = checked_costs(cost_matrix, data.num_classes)
        self._threshold = None if threshold is None else threshold_for(self.header, threshold)
        self.folds: list[Any] = []  # the predictions for each test set, in the order of testing
        self._cached: Scores | NumericScores | None = None

    def test_model(self, classifier: Any, data: Instances) -> NDArray[Any]:
        """Test a trained classifier, and return each row's predicted label index or number.

        Rows without any class are predicted all the same, but give no measures.
        """
        if is_estimator(classifier):
            from sklearn.base import is_regressor

            self._settle_class(_only(is_regressor(classifier)))
            data, classifier = table_for(data, self.header), Prefitted(classifier, self.header)
        else:
            require(classifier, Classifier, "the model to test")
            self._settle_class(_only(classifier.header.class_attribute.is_numeric))
            data = table_for(data, classifier.header, self.header)
        if not any(scores.is_scored(fold).any() for fold in self.folds):
            scores.require_scorable(data, self.header, may_lack_classes=True)
        self._predict(classifier, data)
        return np.array(self.folds[-1].predicted)

    @none_means_default
    def crossvalidate_model(
        self,
        classifier: Any,
        data: Instances,
        num_folds: int = 10,
        seed: int = 1,
        *,
        group: str | int | None = None,
        time: str | int | None = None,
    ) -> None:
        """Train and test fresh copies on Weka's folds for this seed.

        With `group`, an attribute, each group's rows are in one fold. With `time`, each fold is
        predicted from earlier rows only. A classifier's own option `group` or `time` does the same.
        """
        key = key_attribute(group, time)
        self._validate(classifier, data, key, lambda table: folds_of(table, num_folds, seed))

    def evaluate_train_test_split(
        self,
        classifier: Any,
        data: Instances,
        percentage: float,
        seed: int | None = 1,
        *,
        group: str | int | None = None,
        time: str | int | None = None,
    ) -> None:
        """Train a fresh copy on `percentage` of the rows; with no seed, on the first rows.

        With `group`, an attribute, those are whole groups, and with `time` the earliest rows.
        """
        key = key_attribute(group, time)
        self._validate(classifier, data, key, lambda table: [split_of(table, percentage, seed)])

    num_instances = _Total()
    correct = _Total("nominal")
    incorrect = _Total("nominal")
    unclassified = _Total()
    missing_class = _Total()
    percent_correct = _Total("nominal")
    percent_incorrect = _Total("nominal")
    percent_unclassified = _Total()
    error_rate = _Total()
    correlation_coefficient = _Total("numeric")
    kappa = _Total("nominal")
    mean_absolute_error = _Total()
    root_mean_squared_error = _Total()
    relative_absolute_error = _Total()
    root_relative_squared_error = _Total()
    total_cost = _Total("nominal")
    avg_cost = _Total("nominal")
    kb_information = _Total("nominal")
    sf_prior_entropy = _Total("nominal")
    sf_scheme_entropy = _Total("nominal")

    def _of_class(self, measure: str, class_index: int | str) -> float:
        """For one class against the rest, given by index or label. NaN if undefined."""
        return float(self._nominal(measure).by_class[measure][self.header.class_code(class_index)])

    true_positive_rate = partialmethod(_of_class, "true_positive_rate")
    false_positive_rate = partialmethod(_of_class, "false_positive_rate")
    precision = partialmethod(_of_class, "precision")
    recall = partialmethod(_of_class, "recall")
    f_measure = partialmethod(_of_class, "f_measure")
    matthews_correlation_coefficient = partialmethod(_of_class, "matthews_correlation")
    area_under_roc = partialmethod(_of_class, "area_under_roc")
    area_under_prc = partialmethod(_of_class, "area_under_prc")

    weighted_true_positive_rate = _weighted("true_positive_rate")
    weighted_false_positive_rate = _weighted("false_positive_rate")
    weighted_precision = _weighted("precision")
    weighted_recall = _weighted("recall")
    weighted_f_measure = _weighted("f_measure")
    weighted_matthews_correlation = _weighted("matthews_correlation")
    weighted_area_under_roc = _weighted("area_under_roc")
    weighted_area_under_prc = _weighted("area_under_prc")

    @property
    def loss_measures(self) -> dict[str, float]:
        """Those that suit the model's loss: `mean_deviance` and `total_ratio`, or `pinball_loss`
        and for each quantile Q `coverage_Q`. Empty for other losses.
        """
        self._scores()
        tests = self._loss_sums if len(self._loss_sums) == len(self.folds) else ({},)
        names = [name for name in tests[0] if all(name in own for own in tests)]
        return {name: float(ratio(*np.sum([own[name] for own in tests], 0))) for name in names}

    @property
    def confusion_matrix(self) -> Floats:
        """Row = actual class, column = predicted class."""
        return self._nominal("a confusion matrix").confusion_matrix.copy()

    @property
    def predictions(self) -> AnyPredictions:
        """Arrays `rows`, `actual`, `predicted`, `distributions` and `weights`, over all tests."""
        if not self.folds:
            raise ClcentroidError(
                "nothing has been tested yet; call test_model or crossvalidate_model"
            )
        arrays = map(np.concatenate, zip(*self.folds, strict=True))
        if self.header.class_attribute.is_numeric:
            return NumericPredictions._make(arrays)
        return scores.Predictions._make(arrays).decided_by(self._threshold)

    def threshold_curve(self, class_index: int | str = 0) -> Instances:
        labelled = self._nominal("a threshold curve").labelled
        return decisions.threshold_curve(labelled, self.header.class_code(class_index))

    def decision_table(
        self, label: int | str | None = None, by: str | None = None, at: ArrayLike | None = None
    ) -> Instances:
        """Precision, recall, lift and cost of deciding for a class, by threshold or top share.

        The class is `label`, or else that of the evaluation's threshold, or the second of two.
        `by` is "threshold", or "share" for the rows that score highest; `at` lists the values.
        A numeric class has only shares, of the rows with the highest predicted numbers.
        """
        if by not in (None, "threshold", "share"):
            raise ClcentroidError(f"by must be 'threshold' or 'share', not {by!r}")
        if by == "threshold" or label is not None:
            require_nominal_class(self.header, "a decision by label or threshold")
        if isinstance(pooled := self._pooled(), NumericPredictions):
            return decisions.number_decisions(pooled, at)
        code = self._sought(label)
        return decisions.class_decisions(pooled, code, self.cost_matrix, by or "threshold", at)

    def group_table(self, data: Any, by: str | int, label: int | str | None = None) -> Instances:
        """Quality, calibration and the rate of flags for each group, with intervals of 95%.

        `data` has the tested rows in their order, and `by` is its attribute that forms the groups.
        The flagged class is as in `decision_table`, but more than two classes need none.
        """
        pooled, pair = self._pooled(), groups.column_of(data, by, self.header)
        if label is not None:
            require_nominal_class(self.header, "a label")
        if pooled.rows.max() >= (rows := len(pair[1])) or rows != (self._rows or rows):
            raise ClcentroidError(f"these {rows:,} rows are not the table that was tested")
        if np.bincount(pooled.rows).max() > 1:
            raise ClcentroidError("groups need an evaluation that has run a single test")
        has_flags = label is not None or self._threshold or self.header.num_classes == 2
        return groups.group_table(pooled, self._sought(label) if has_flags else None, *pair)

    def summary(self, title: str = "", complexity: bool = False) -> str:
        return f"{title}\n{reports.summary(self._scores(), complexity, self.loss_measures)}"

    def class_details(self, title: str = "=== Detailed Accuracy By Class ===\n") -> str:
        labels = self.header.class_attribute.values
        return f"{title}\n{reports.class_details(self._nominal('the table by class'), labels)}"

    def matrix(self, title: str = "=== Confusion Matrix ===\n") -> str:
        labels = self.header.class_attribute.values
        return f"{title}\n{reports.confusion_matrix(self.confusion_matrix, labels)}"

    def to_dict(self) -> dict[str, Any]:
        """Every measure as JSON values, with None for what is undefined."""
        found, target = self._scores(), self.header.class_attribute
        results: dict[str, Any] = {
            name: json_number(getattr(found, name))
            for name, total in vars(Evaluation).items()
            if isinstance(total, _Total) and total.kind in (None, target.type)
        }
        del results["error_rate"]  # it repeats another
        if isinstance(found, NumericScores):
            return results | {name: json_number(own) for name, own in self.loss_measures.items()}
        return results | {
            "labels": list(target.values),
            "confusion_matrix": found.confusion_matrix.tolist(),
            "by_class": {
                label: {name: json_number(own[code]) for name, own in found.by_class.items()}
                for code, label in enumerate(target.values)
            },
            "weighted_average": {n: json_number(found.weighted(n)) for n in found.by_class},
        }

    def to_frame(self, part: str = "measures") -> Any:
        """As a pandas frame: "measures", "classes", "confusion", "decisions" or "predictions"."""
        parts = "measures", "classes", "confusion", "decisions", "predictions"
        reports.check_choice(part, parts, "part")
        if part == "decisions":
            return self.decision_table().to_frame()
        if part == "predictions":
            sizes = [len(fold.rows) for fold in self.folds]
            return reports.predictions_frame(self.predictions, sizes, self.header.class_attribute)
        if part != "measures":
            require_nominal_class(self.header, f"the frame {part!r}")
        return reports.results_frame(self.to_dict(), part)

    def _repr_html_(self) -> str:
        title = f"Evaluation of {quoted(self.header.class_attribute.name)}"
        title += f", with {self._threshold.text(self.header)}" if self._threshold else ""
        try:
            return reports.results_html(self.to_dict(), title)
        except ClcentroidError as error:
            return html_paragraph(f"{title}: {error}")

    def __setstate__(self, fields: dict[str, Any]) -> None:
        """The scores are worked out again, as an older pickle may lack some."""
        vars(self).update(fields, _cached=None)

    def _sought(self, label: int | str | None) -> int:
        if label is None and self._threshold:
            label = self._threshold.code
        return sought_class(self.header, label, f"label={self.header.class_attribute.values[0]!r}")

    def _settle_class(self, able: Capabilities) -> None:
        if self._unsettled is not None:
            data, self._unsettled = with_settled_class(self._unsettled, able), None
            self.header, self._prior = data.header(), _prior(data)

    def _predict(self, classifier: Classifier, data: Instances) -> None:
        """`test_model`, whatever the rows' classes are."""
        if not len(data):
            raise ClcentroidError(f"{data.source} has no rows to test on")
        self.folds.append(self._test(classifier, data, np.arange(len(data)), self._prior))
        self._rows, self._cached = len(data), None

    def _validate(
        self, given: Any, data: Instances, key: KeyAttribute | None, cut: Callable[..., list[Fold]]
    ) -> None:
        """Train and test a copy of the classifier on each fold that `cut` makes of the data."""
        classifier = as_classifier(given) if is_estimator(given) else given
        require(classifier, Classifier, "the classifier, as clcentroid.create gives it,")
        self._settle_class(capabilities_of(classifier))
        kind = _only(self.header.class_attribute.is_numeric)
        data = with_settled_class(with_class_of(data, self.header, "the data"), kind)
        capabilities.require_class(data)
        folds = cut(data := keyed(data, key or key_of(classifier)))
        tested = np.concatenate([test for _, test in folds])
        labelled = capabilities.labelled_rows(data)
        if len(labelled) and not np.isin(tested, labelled).any():  # with none, training says so
            raise scores.nothing_to_score(f"no row that is held out of {data.source}")
        warn_about_leaks(data)
        models = build_in_jobs(classifier, data, [train for train, _ in folds])
        classes = scores.class_column(data, self.header)
        with silenced():  # some of the rows that are held out always differ from the others
            self.folds += [
                self._test(model, data[test], test, _prior(classes[train]))
                for model, (train, test) in zip(models, folds, strict=True)
            ]
        self._rows, self._cached = len(data), None

    def _test(self, model: Classifier, data: Instances, rows: Ints, prior: Floats) -> Any:
        ours, theirs = self.header.class_attribute, model.header.class_attribute
        if ours.type != theirs.type:
            raise ClcentroidError(
                f"the model's class is {theirs.type}, but this evaluation's is {ours.type}; "
                "load the data with like=model.header"
            )
        actual, weights = scores.class_column(data, self.header).classes, data.weights
        if ours.is_nominal:
            said = scores.distributions_of(model, data, self.header)
            priors = np.broadcast_to(prior, said.shape)
            found = scores.Predictions(rows, actual, said, weights, priors)
            return found.decided_by(self._threshold)
        said = model.classify_instances(data)
        if offers(model, "loss_sums"):
            self._loss_sums += (model.loss_sums(data, actual),)
        return NumericPredictions(rows, actual, said, weights, np.broadcast_to(prior, len(data)))

    def _pooled(self) -> AnyPredictions:
        pooled = self.folds[0] if len(self.folds) == 1 else self.predictions
        if not scores.is_scored(pooled).any():
            raise scores.nothing_to_score("no tested row")
        return pooled

    def _scores(self) -> Scores | NumericScores:
        if self._cached is None:
            if isinstance(pooled := self._pooled(), NumericPredictions):
                self._cached = NumericScores(pooled)
            else:
                self._cached = Scores(pooled, self.cost_matrix)
        return self._cached

    def _nominal(self, purpose: str) -> Scores:
        require_nominal_class(self.header, purpose)
        return cast(Scores, self._scores())


def _only(numbers: bool) -> Capabilities:
    return Capabilities(nominal_class=not numbers, numeric_class=numbers)


def _prior(data: Instances) -> Floats:
    """What a model without attributes would say: the classes' shares, or the mean."""
    known = ~is_missing(data.classes)
    if data.class_attribute.is_numeric:
        return np.array([scores.weighted_mean(data.classes[known], data.weights[known])])
    counts = sum_by(data.classes[known], data.weights[known], data.num_classes) + 1.0
    return ratio(counts, counts.sum() if len(data) else 0)


def json_number(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
