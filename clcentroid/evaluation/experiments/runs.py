"""One classifier on one split of one data set."""

import time
from dataclasses import dataclass, field

from clcentroid.core.capabilities import labelled_rows
from clcentroid.core.classifier import Classifier, is_savable, model_bytes
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.splits import stratified_split
from clcentroid.errors import ClcentroidError, describe, silenced
from clcentroid.evaluation.evaluation import Evaluation
from clcentroid.evaluation.folds import Fold, folds_of, split_of, strata_of
from clcentroid.evaluation.scores import nothing_to_score

Measures = dict[str, float]

# By the kind of class. The first is the main one, and is measured on the training rows too.
SCORES = {
    "nominal": (
        "percent_correct", "kappa", "root_mean_squared_error",
        "weighted_f_measure", "weighted_area_under_roc",
    ),
    "numeric": (
        "root_mean_squared_error", "mean_absolute_error", "correlation_coefficient",
        "relative_absolute_error", "root_relative_squared_error",
    ),
}  # fmt: skip


@dataclass(frozen=True)
class Split:
    """A fold of Weka's cross-validation or, with no folds, a split, stratified if it can be."""

    seed: int
    percentage: float = 0
    folds: int = 0
    fold: int = 0


class Splitter:
    """A data set that keeps its latest cross-validation, as the folds are asked for one by one."""

    def __init__(self, data: Instances) -> None:
        self.data = data
        self._latest: dict[tuple[int, int], list[Fold]] = {}

    def rows(self, split: Split) -> Fold:
        if split.folds:
            key = split.folds, split.seed
            folds = self._latest.get(key) or folds_of(self.data, *key)
            self._latest = {key: folds}
            return folds[split.fold]
        if self.data.row_keys:
            return split_of(self.data, split.percentage, split.seed)
        held_out = (100 - split.percentage) / 100
        train, test = stratified_split(strata_of(self.data), held_out, split.seed)
        if not len(test):
            raise ClcentroidError(f"splitting at {split.percentage:g}% leaves no test rows")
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

    @property
    def class_kind(self) -> str | None:
        """Told from the measures, as a store keeps nothing else. None if the run failed."""
        return next((k for k, names in SCORES.items() if self.measures.keys() >= {*names}), None)


def measure(splitter: Splitter, model: Classifier, split: Split) -> Measures:
    try:
        return _measure(model.make_copy(), *(splitter.data[rows] for rows in splitter.rows(split)))
    except Exception as error:  # whatever a plugin raises must not stop the other runs
        raise ClcentroidError(describe(error)) from error


@silenced()
def _measure(model: Classifier, train: Instances, test: Instances) -> Measures:
    if not len(labelled_rows(test)):
        raise nothing_to_score("no row that is held out")
    on_test, on_training = Evaluation(train), Evaluation(train)
    if model.uses_device:  # so that the first run's time leaves out finding and checking it
        from clcentroid.opencl.runtime.selection import warm_up

        warm_up(model.run.device)
    start = time.perf_counter()
    model.build_classifier(train)
    trained = time.perf_counter()
    on_test._predict(model, test)
    tested = time.perf_counter()
    on_training._predict(model, train)

    names = SCORES[train.class_attribute.type]
    measures = model.measures() | {name: getattr(on_test, name) for name in names}
    measures |= on_test.loss_measures | {
        f"training_{names[0]}": getattr(on_training, names[0]),
        "training_seconds": trained - start,
        "testing_seconds": tested - trained,
        "training_rows": len(train),
        "test_rows": len(test),
    }
    if is_savable(model):
        measures["model_bytes"] = len(model_bytes(model))
    return {name: float(value) for name, value in measures.items()}
