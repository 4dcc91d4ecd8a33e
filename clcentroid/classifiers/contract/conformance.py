"""Checks that a classifier keeps the contract, for plugin authors and for our own tests."""

import logging
import pickle
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.classifiers.contract.base import Classifier, check_savable, gives_state, top_classes
from clcentroid.classifiers.contract.loading import load_model
from clcentroid.classifiers.contract.registry import create
from clcentroid.data.columns.attribute import Attribute, Column, missing_column
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, describe, log

_ROWS = 90


def check_classifier(classifier: Classifier | str) -> None:
    """Raise a ClcentroidError that lists every way in which the classifier breaks the contract."""
    model = create(classifier) if isinstance(classifier, str) else classifier
    if failed := [f"\n  {check}: {problem}" for check, problem in findings(model) if problem]:
        raise ClcentroidError(f"{model.name} fails {len(failed)} checks:{''.join(failed)}")


def findings(model: Classifier) -> Iterator[tuple[str, str]]:
    """Each check's title, and its problem or "". Only declared capabilities are tried."""
    for title, check in _Checks(model).all().items():
        level, problem = log.level, ""
        log.setLevel(logging.ERROR)  # notices about this odd data would only confuse
        try:
            check()
        except Exception as error:
            problem = describe(error)
        finally:
            log.setLevel(level)
        yield title, problem


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ClcentroidError(otherwise)


def _require_same(these: Floats, those: Floats, otherwise: str) -> None:
    _require(these.shape == those.shape and np.allclose(these, those, rtol=0, atol=1e-6), otherwise)


def _sample(numeric: bool, nominal: bool, seed: int = 0) -> Instances:
    """Three classes that the attributes tell apart well, though not perfectly."""
    random = np.random.default_rng(seed)
    classes = random.permutation(_ROWS) % 3
    pairs: list[tuple[Attribute, Column]] = []
    for number in range(2):
        if numeric:
            signal = 5.0 * (classes == number)
            pairs.append((Attribute(f"x{number}"), signal + random.normal(size=_ROWS)))
        if nominal:
            labels = np.where(random.random(_ROWS) < 0.9, (classes + number) % 3, 3)
            values = ("p", "q", "r", "s", "unused")
            pairs.append((Attribute(f"n{number}", "nominal", values), labels))
    pairs.append((Attribute("class", "nominal", ("a", "b", "c", "unused")), classes))
    return Instances(*zip(*pairs, strict=True))


class _Checks:
    def __init__(self, model: Classifier) -> None:
        self.model, able = model, model.capabilities
        self.data = _sample(able.numeric, able.nominal)
        self.other = _sample(able.numeric, able.nominal, seed=1)

    def all(self) -> dict[str, Callable[[], object]]:
        able, data = self.model.capabilities, self.data
        first_of_each = np.unique(data.classes, return_index=True)[1]
        last, has_types = data.num_attributes - 1, able.numeric or able.nominal
        constant = self.changed(lambda index, column: column * (index == last))
        checks: dict[str, Callable[[], object]] = {
            "declares its attribute types": lambda: _require(has_types, "it declares none"),
            "has a summary": lambda: _require(self.model.summary(), "the class has no docstring"),
            "learns": self.learns,
            "class in the first column": lambda: self.answers(data.select([last, *range(last)])),
            "no attributes but the class": lambda: self.answers(data.select([last])),
            "constant attributes": lambda: self.answers(constant),
            "one class": lambda: self.answers(data[data.classes == 1]),
            "one row per class": lambda: self.answers(data[first_of_each]),
            "some classes unknown": lambda: self.answers(self.with_missing([last], 0.3)),
            "no rows to train on": self.refuses_no_rows,
            "no rows to predict": lambda: self.answers(data, data[:0]),
            "same seed, same model": self.repeats,
            "build_many equals separate fits": self.builds_many,
            "rows are predicted independently": self.ignores_other_rows,
            "describes itself": self.describes,
            "can be sent to another process": self.pickles,
            "can be saved and loaded": self.saves,
        }
        if able.numeric and able.nominal:
            checks["numeric attributes alone"] = lambda: self.answers(_sample(True, False))
            checks["nominal attributes alone"] = lambda: self.answers(_sample(False, True))
        if able.missing_values:
            some, every, half = (self.with_missing(data.predictors, p) for p in (0.3, 1, 0.5))
            checks["some values missing"] = lambda: self.answers(some)
            checks["all values missing"] = lambda: self.answers(every)
            checks["values missing only in tests"] = lambda: self.answers(data, half)
        if able.weights:
            checks["uses weights"] = self.uses_weights
        return checks

    def trained(self, data: Instances) -> Classifier:
        return self.model.make_copy().build_classifier(data)

    def answers(self, train: Instances, test: Instances | None = None) -> Floats:
        test = train if test is None else test
        model = self.trained(train)
        shares = np.asarray(model.distributions_for_instances(test))
        wanted_shape = len(test), train.num_classes
        _require(shares.shape == wanted_shape, f"distributions of shape {shares.shape}")
        _require((shares >= 0).all(), "a probability is negative or NaN")
        sums = shares.sum(axis=1)
        _require((np.isclose(sums, 1) | (sums == 0)).all(), "probabilities do not sum to 1")
        agree = model.classify_instances(test) == top_classes(shares)
        _require(agree.all(), "a predicted class is not the most probable one")
        return shares

    def changed(self, change: Callable[[int, Column], Column]) -> Instances:
        columns = [change(index, column) for index, column in enumerate(self.data.columns)]
        return Instances(self.data.attributes, columns)

    def with_missing(self, indices: list[int], share: float) -> Instances:
        def blank(index: int, column: Column) -> Column:
            lost = (np.random.default_rng(index).random(_ROWS) < share) & (index in indices)
            return np.where(lost, missing_column(self.data.attributes[index], _ROWS), column)

        return self.changed(blank)

    def learns(self) -> None:
        right = np.mean(top_classes(self.answers(self.data, self.other)) == self.other.classes)
        _require(right > 0.5, f"only {right:.0%} right on easy data")

    def refuses_no_rows(self) -> None:
        for data in self.data[:0], self.with_missing([self.data.num_attributes - 1], 1):
            try:
                self.trained(data)
            except ClcentroidError:
                continue
            raise ClcentroidError("it trains without any labelled row")

    def repeats(self) -> None:
        before = self.data.to_numpy()
        again = self.trained(self.other).build_classifier(self.data)
        self.require_alike(again, self.trained(self.data), "a second fit gives another model")
        _require(repr(again) == repr(self.model), "training changes the options")
        _require((before == self.data.to_numpy()).all(), "training changes the data")

    def builds_many(self) -> None:
        row_sets, seeds = [np.arange(60), np.arange(20, _ROWS, 2)], [5, 6]
        models = self.model.build_many(self.data, row_sets, seeds)
        for model, rows, seed in zip(models, row_sets, seeds, strict=True):
            alone = self.model.make_copy(seed=seed).build_classifier(self.data[rows])
            self.require_alike(model, alone, "a model of a batch differs from one built alone")

    def ignores_other_rows(self) -> None:
        model, some = self.trained(self.data), [7, 3, 3, 50]
        whole = model.distributions_for_instances(self.other)
        part = model.distributions_for_instances(self.other[some])
        _require_same(part, whole[some], "a row's result depends on the others")
        alone = model.distribution_for_instance(self.other[7])
        _require_same(alone, whole[7], "a row alone gets another result")

    def describes(self) -> None:
        model = self.trained(self.data)
        _require(str(model).strip() and str(self.model.make_copy()).strip(), "its text is empty")
        _require(np.isfinite(list(model.measures().values())).all(), "a measure is not a number")

    def pickles(self) -> None:
        model = self.trained(self.data)
        self.require_alike(pickle.loads(pickle.dumps(model)), model, "the copy predicts otherwise")

    def saves(self) -> None:
        if not gives_state(self.model):
            return  # being savable is optional
        check_savable(self.model)
        model = self.trained(self.data)
        with tempfile.TemporaryDirectory() as folder:
            model.save(Path(folder, "model"))
            loaded = load_model(Path(folder, "model"))
        self.require_alike(loaded, model, "the loaded model predicts otherwise")
        is_same = str(loaded) == str(model) and loaded.measures() == model.measures()
        _require(is_same, "the loaded model describes itself otherwise")

    def uses_weights(self) -> None:
        """Every row appears with two classes, so only the weights can decide."""
        twice = self.data[np.tile(np.arange(_ROWS), 2)]
        classes = np.repeat([0, 1], _ROWS)
        for heavy in (0, 1):
            weights = np.where(classes == heavy, 10, 1)
            data = Instances(twice.attributes, [*twice.columns[:-1], classes], weights=weights)
            agreeing = np.mean(top_classes(self.answers(data)) == heavy)
            _require(agreeing > 0.7, "heavier rows do not prevail")

    def require_alike(self, one: Classifier, other: Classifier, otherwise: str) -> None:
        these, those = (model.distributions_for_instances(self.other) for model in (one, other))
        _require_same(these, those, otherwise)
