"""One classifier on one split of one data set."""

import time
from dataclasses import dataclass, field

from clcentroid.classifiers.contract.base import Classifier, is_savable, model_bytes
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.splits import stratified_split
from clcentroid.errors import ClcentroidError, describe
from clcentroid.evaluation.evaluation import Evaluation
from clcentroid.evaluation.folds import Fold, cross_validation_folds

Measures = dict[str, float]

_SCORES = (
    "percent_correct",
    "kappa",
    "root_mean_squared_error",
    "weighted_f_measure",
    "weighted_area_under_roc",
)
MEASURES = (  # and those of the model itself, such as "centroids"
    *_SCORES,
    *("training_percent_correct", "training_seconds", "testing_seconds", "model_bytes"),
    *("training_rows", "test_rows"),
)


@dataclass(frozen=True)
class Split:
    """A fold of Weka's cross-validation or, with no folds, a stratified split."""

    seed: int
    percentage: float = 0
    folds: int = 0
    fold: int = 0

    def rows(self, data: Instances) -> Fold:
        if self.folds:
            return cross_validation_folds(data.classes, self.folds, self.seed)[self.fold]
        train, test = stratified_split(data.classes, (100 - self.percentage) / 100, self.seed)
        if not len(test):
            raise ClcentroidError(f"splitting at {self.percentage:g}% leaves no test rows")
        return train, test


@dataclass(frozen=True)
class Result:
    """Of one run. `run` and `fold` count from 1. A failed run has an `error` and no measures."""

    data: str
    classifier: str
    run: int
    fold: int
    measures: Measures = field(default_factory=dict)
    error: str | None = None


def measure(data: Instances, model: Classifier, split: Split) -> Measures:
    try:
        return _measure(model.make_copy(), *(data[rows] for rows in split.rows(data)))
    except Exception as error:  # whatever a plugin raises must not stop the other runs
        raise ClcentroidError(describe(error)) from error


def _measure(model: Classifier, train: Instances, test: Instances) -> Measures:
    on_test, on_training = Evaluation(train), Evaluation(train)
    if model.uses_device:  # so that the first run's time leaves out finding and checking it
        from clcentroid.device.runtime.selection import warm_up

        warm_up(model.run.device)
    start = time.perf_counter()
    model.build_classifier(train)
    trained = time.perf_counter()
    on_test.test_model(model, test)
    tested = time.perf_counter()
    on_training.test_model(model, train)

    measures = model.measures() | {name: getattr(on_test, name) for name in _SCORES}
    measures |= {
        "training_percent_correct": on_training.percent_correct,
        "training_seconds": trained - start,
        "testing_seconds": tested - trained,
        "training_rows": len(train),
        "test_rows": len(test),
    }
    if is_savable(model):
        measures["model_bytes"] = len(model_bytes(model))
    return {name: float(value) for name, value in measures.items()}
