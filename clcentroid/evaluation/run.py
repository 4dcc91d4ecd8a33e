"""One run of Weka's command line: a model on all training rows, its tests, and the report."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from clcentroid.core.capabilities import check_class, is_usable, with_settled_class
from clcentroid.core.classifier import Classifier, capabilities_of, specification
from clcentroid.data.columns.values import trimmed
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import match
from clcentroid.data.table.splits import RowKeys
from clcentroid.errors import quoted, silenced
from clcentroid.evaluation.evaluation import Evaluation, json_number
from clcentroid.evaluation.reports import statistics
from clcentroid.evaluation.reports.statistics import decisions_text
from clcentroid.evaluation.scorable import require_scorable
from clcentroid.scoring.thresholds import Threshold

_CROSS_VALIDATION = "cross-validation"


@dataclass(frozen=True)
class TimedTest:
    kind: str  # training data, test data, test split or cross-validation
    evaluation: Evaluation
    seconds: float

    @property
    def where(self) -> str:
        return f"{'under' if self.kind == _CROSS_VALIDATION else 'on'} {self.kind}"


@dataclass
class EvaluationRun:
    """The main test is on `test`, else on a split, else by folds, else on the training data."""

    model: Classifier  # already trained if there is no `train`
    train: Instances | None
    test: Instances | None = None
    folds: int | None = 10
    percentage: float | None = None
    seed: int | None = 1
    costs: str | None = None
    threshold: Threshold | None = None
    decisions: bool = False  # whether the main test gets the tables by threshold and by share
    sought: int | None = None  # the class of those tables
    tests: list[TimedTest] = field(default_factory=list, init=False)
    build_seconds: float | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        # Faults in the class, the costs or the test data should show before any training.
        if self.train is not None:
            self.train = with_settled_class(self.train, capabilities_of(self.model))
        check_class(self.reference, capabilities_of(self.model), self.model.name)
        self._costs = Evaluation(self.reference, self.costs).cost_matrix
        if self.test is not None:
            attributes = enumerate(self.reference.attributes)
            wanted = [index for index, a in attributes if is_usable(a) or a.is_text]
            match(self.test.header(), self.reference, wanted)

    def trained_model(self) -> Classifier:
        if self.train is not None and self.build_seconds is None:
            start = time.perf_counter()
            self.model.build_classifier(self.train)
            self.build_seconds = time.perf_counter() - start
        return self.model

    def run(self, with_model: bool, on_training: bool, scores: bool = True) -> None:
        """Trains on all rows only if something needs that model. Without `scores`, only the
        predictions are wanted, so the test data needs no known classes.
        """
        if self.test is not None:
            if scores:
                require_scorable(self.test, self.reference)
            self._test("test data", Evaluation._predict, self.trained_model(), self.test)
        elif self.percentage is not None:
            arguments = self.model, self.reference, self.percentage, self.seed
            self._test("test split", Evaluation.evaluate_train_test_split, *arguments)
        elif self.folds is not None:
            arguments = self.model, self.reference, self.folds, self.seed or 0
            self._test(_CROSS_VALIDATION, Evaluation.crossvalidate_model, *arguments)
        if on_training and self.train is not None:
            self._test_on_training_data()
        if with_model:
            self.trained_model()
        if self.decisions:
            self.main_test()

    def main_test(self) -> TimedTest:
        if not self.tests:
            self._test_on_training_data()
        return self.tests[0]

    def report(
        self, options: Sequence[str], with_model: bool, with_details: bool, with_information: bool
    ) -> str:
        text, is_nominal = "", self.reference.class_attribute.is_nominal
        if with_model:
            if options:
                text += f"\nOptions: {' '.join(options)} \n"
            text += f"\n=== Classifier model (full training set) ===\n\n{self.model}\n"
            text += f"\nTime taken to build model: {trimmed(self.build_seconds or 0, 2)} seconds\n"
        if self._costs is not None:
            text += f"\n=== Evaluation Cost Matrix ===\n\n{statistics.cost_matrix(self._costs)}"
        if self.threshold:
            text += f"\nClasses are predicted with {self.threshold.text(self.reference)}.\n"
        for test in reversed(self.tests):
            work, title = f"test model on {test.kind}", f"=== Error on {test.kind} ===\n"
            if test.kind == _CROSS_VALIDATION:
                name = "Stratified cross-validation" if is_nominal else "Cross-validation"
                work, title = "perform cross-validation", f"\n=== {name} ===\n"
            if keys := self._keys_of(test):
                name = (
                    "Cross-validation" if test.kind == _CROSS_VALIDATION else "Error on test split"
                )
                title = f"\n=== {name} by {keys.kind} {quoted(keys.name)} ===\n"
            text += f"\nTime taken to {work}: {trimmed(test.seconds, 2)} seconds\n\n"
            text += test.evaluation.summary(title, with_information)
            if is_nominal and with_details:
                text += f"\n\n{test.evaluation.class_details()}"
            if is_nominal:
                text += f"\n\n{test.evaluation.matrix()}"
        for by, table in self._decision_tables().items():
            text += f"\n\n{decisions_text(self._decisions_title(by), table)}"
        return text

    def to_dict(self, with_model: bool) -> dict[str, Any]:
        result: dict[str, Any] = {"classifier": specification(self.model)}
        if with_model:
            result["model"] = {
                "text": str(self.model),
                "measures": self.model.measures(),
                "seconds": self.build_seconds,
            }
        for test in reversed(self.tests):
            key = test.kind.replace(" ", "_").replace("-", "_")
            result[key] = test.evaluation.to_dict() | {"seconds": test.seconds}
            if keys := self._keys_of(test):
                result[key][keys.kind] = keys.name
            if test is self.tests[0] and self.decisions:
                result[key]["decisions"] = self._decisions_as_json()
        if self.threshold:
            label = self.reference.class_attribute.values[self.threshold.code]
            result["threshold"] = {"label": label, "probability": self.threshold.probability}
        return result

    @property
    def reference(self) -> Instances:
        """The table that declares the class."""
        return self.model.header if self.train is None else self.train

    def _keys_of(self, test: TimedTest) -> RowKeys | None:
        return self.reference.row_keys if test.kind in (_CROSS_VALIDATION, "test split") else None

    def _decision_tables(self) -> dict[str, Instances]:
        if not self.decisions:
            return {}
        kinds = ["share"] if self.sought is None else ["threshold", "share"]
        return {by: self.main_test().evaluation.decision_table(self.sought, by) for by in kinds}

    def _decisions_title(self, by: str) -> str:
        target, where = self.reference.class_attribute, self.main_test().where
        if self.sought is None:
            return f"Rows with the highest predicted {quoted(target.name)} {where}"
        cut = "threshold" if by == "threshold" else "top share of rows"
        return f"Deciding for {quoted(target.values[self.sought])} {where}, by {cut}"

    def _decisions_as_json(self) -> dict[str, Any]:
        labels = self.reference.class_attribute.values
        return {"label": None if self.sought is None else labels[self.sought]} | {
            f"by_{by}": [
                dict(zip(table.attribute_names(), map(json_number, row), strict=True))
                for row in table.to_numpy()
            ]
            for by, table in self._decision_tables().items()
        }

    @silenced()
    def _test_on_training_data(self) -> None:
        self._test("training data", Evaluation.test_model, self.trained_model(), self.reference)

    def _test(self, kind: str, method: Callable[..., object], *arguments: object) -> None:
        evaluation = Evaluation(self.reference, self._costs, self.threshold)
        start = time.perf_counter()
        method(evaluation, *arguments)
        self.tests.append(TimedTest(kind, evaluation, time.perf_counter() - start))
