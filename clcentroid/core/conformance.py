"""Checks that a classifier behaves as all must, for plugin authors and for our own tests."""

import io
import logging
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.core.capabilities import Capabilities
from clcentroid.core.classifier import (
    Classifier,
    bases,
    capabilities_of,
    gives_intervals,
    model_bytes,
    predicts_numbers,
    top_classes,
)
from clcentroid.core.registry import create, read_model
from clcentroid.data.columns.attribute import Attribute, Column, missing_column
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, describe, log

_ROWS = 90

Checks = dict[str, Callable[[], object]]  # by title


def check_classifier(classifier: Classifier | str) -> None:
    """Raise a ClcentroidError that lists every way in which the classifier misbehaves."""
    model = create(classifier) if isinstance(classifier, str) else classifier
    if failed := [f"\n  {check}: {problem}" for check, problem in findings(model) if problem]:
        raise ClcentroidError(f"{model.name} fails {len(failed)} checks:{''.join(failed)}")


def findings(model: Classifier) -> Iterator[tuple[str, str]]:
    """Each check's title, and its problem or "". Only declared capabilities are tried."""
    with _without_notices():
        checks = _declarations(model)
        for kind in _kinds_to_check(model):
            checks |= {kind.prefix + title: check for title, check in kind.all().items()}
    for title, check in checks.items():
        problem = ""
        try:
            with _without_notices():
                check()
        except Exception as error:
            problem = describe(error)
        yield title, problem


@contextmanager
def _without_notices() -> Iterator[None]:
    """About this odd data, they would only confuse."""
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def _declarations(model: Classifier) -> Checks:
    able = capabilities_of(model)

    def declares_class() -> None:
        declared = type(model).capabilities  # one that a composite takes from its base may differ
        if isinstance(declared, Capabilities) and declared.numeric_class:
            _require(predicts_numbers(type(model)), "a numeric class needs _predict_numbers")
        _require(able.class_kinds, "it declares none")

    return {
        "declares its attribute types": lambda: _require(
            able.numeric or able.nominal, "it declares none"
        ),
        "declares its kinds of class": declares_class,
        "has a summary": lambda: _require(model.summary(), "the class has no docstring"),
    }


def _kinds_to_check(model: Classifier) -> list["_Checks"]:
    """An option, such as a loss, may make sense for only one of the declared kinds of class."""
    able = capabilities_of(model)
    kinds: list[_Checks] = [_NominalChecks(model)] if able.nominal_class else []
    kinds += [_NumericChecks(model)] if able.numeric_class else []
    if len(kinds) == 1:
        return kinds
    return [kind for kind in kinds if not kind.is_ruled_out_by_options()] or kinds


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ClcentroidError(otherwise)


def _require_same(these: Floats, those: Floats, otherwise: str) -> None:
    tolerance = 1e-6 * np.abs(those).max(initial=1)
    _require(these.shape == those.shape and np.allclose(these, those, 0, tolerance), otherwise)


class _Checks(ABC):
    """What holds for any kind of class."""

    prefix = ""  # of the titles

    def __init__(self, model: Classifier) -> None:
        self.model, able = model, model.capabilities
        self.data = self.sample(able.numeric, able.nominal)
        self.other = self.sample(able.numeric, able.nominal, seed=1)

    def sample(self, numeric: bool, nominal: bool, seed: int = 0) -> Instances:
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

    @abstractmethod
    def awkward_classes(self) -> Checks: ...

    @abstractmethod
    def answers(self, train: Instances, test: Instances | None = None) -> Floats:
        """Trains and predicts, and checks the form of the result."""

    @abstractmethod
    def learns(self) -> None: ...

    @abstractmethod
    def uses_weights(self) -> None: ...

    def is_ruled_out_by_options(self) -> bool:
        with suppress(Exception):  # the checks will report it
            usual = type(self.model)(**vars(self.model.run))
            return _refuses(self.model, self.data) and not _refuses(usual, self.data)
        return False

    def all(self) -> Checks:
        able, data = self.model.capabilities, self.data
        last = data.num_attributes - 1
        constant = self.changed(lambda index, column: column * (index == last))
        checks: Checks = {
            "learns": self.learns,
            "class in the first column": lambda: self.answers(data.select([last, *range(last)])),
            "no attributes but the class": lambda: self.answers(data.select([last])),
            "constant attributes": lambda: self.answers(constant),
            **self.awkward_classes(),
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
            checks["numeric attributes alone"] = lambda: self.answers(self.sample(True, False))
            checks["nominal attributes alone"] = lambda: self.answers(self.sample(False, True))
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

    def changed(self, change: Callable[[int, Column], Column]) -> Instances:
        columns = [change(index, column) for index, column in enumerate(self.data.columns)]
        return Instances(self.data.attributes, columns)

    def with_missing(self, indices: list[int], share: float) -> Instances:
        def blank(index: int, column: Column) -> Column:
            lost = (np.random.default_rng(index).random(_ROWS) < share) & (index in indices)
            return np.where(lost, missing_column(self.data.attributes[index], _ROWS), column)

        return self.changed(blank)

    def doubled(self, heavy: float, light: float) -> Instances:
        """Every row with both classes, so that only the weights can decide."""
        twice = self.data[np.tile(np.arange(_ROWS), 2)]
        classes = np.repeat(sorted([heavy, light]), _ROWS)
        weights = np.where(classes == heavy, 10, 1)
        return Instances(twice.attributes, [*twice.columns[:-1], classes], weights=weights)

    def refuses_no_rows(self) -> None:
        for data in self.data[:0], self.with_missing([self.data.num_attributes - 1], 1):
            _require(_refuses(self.model, data), "it trains without any labelled row")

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
        whole, part = _outputs(model, self.other), _outputs(model, self.other[some])
        _require_same(part, whole[some], "a row's result depends on the others")
        alone = model.distribution_for_instance(self.other[7])
        among_all = model.distributions_for_instances(self.other)[7]
        _require_same(alone, among_all, "a row alone gets another result")

    def describes(self) -> None:
        model = self.trained(self.data)
        _require(str(model).strip() and str(self.model.make_copy()).strip(), "its text is empty")
        _require(np.isfinite(list(model.measures().values())).all(), "a measure is not a number")

    def pickles(self) -> None:
        model = self.trained(self.data)
        self.require_alike(pickle.loads(pickle.dumps(model)), model, "the copy predicts otherwise")

    def saves(self) -> None:
        if not _gives_state(self.model):
            return  # being savable is optional
        model = self.trained(self.data)
        loaded = read_model(io.BytesIO(model_bytes(model)), "its saved model")
        self.require_alike(loaded, model, "the loaded model predicts otherwise")
        is_same = str(loaded) == str(model) and loaded.measures() == model.measures()
        _require(is_same, "the loaded model describes itself otherwise")

    def require_alike(self, one: Classifier, other: Classifier, otherwise: str) -> None:
        _require_same(_outputs(one, self.other), _outputs(other, self.other), otherwise)


class _NominalChecks(_Checks):
    def awkward_classes(self) -> Checks:
        data, first_of_each = self.data, np.unique(self.data.classes, return_index=True)[1]
        return {
            "one class": lambda: self.answers(data[data.classes == 1]),
            "one row per class": lambda: self.answers(data[first_of_each]),
        }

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

    def learns(self) -> None:
        right = np.mean(top_classes(self.answers(self.data, self.other)) == self.other.classes)
        _require(right > 0.5, f"only {right:.0%} right on easy data")

    def uses_weights(self) -> None:
        for heavy, light in (0, 1), (1, 0):
            agreeing = np.mean(top_classes(self.answers(self.doubled(heavy, light))) == heavy)
            _require(agreeing > 0.7, "heavier rows do not prevail")


class _NumericChecks(_Checks):
    prefix = "numeric class: "

    def sample(self, numeric: bool, nominal: bool, seed: int = 0) -> Instances:
        """Near 10, 20 or 30: above 0, so that a model of counts can be checked too."""
        labelled = super().sample(numeric, nominal, seed)
        noise = np.random.default_rng([seed, 1]).normal(size=_ROWS)
        targets = 10.0 * (labelled.classes + 1) + noise
        attributes = *labelled.attributes[:-1], Attribute("class")
        return Instances(attributes, [*labelled.columns[:-1], targets])

    def awkward_classes(self) -> Checks:
        checks: Checks = {
            "a constant": self.keeps_a_constant,
            "one row": lambda: self.answers(self.data[:1]),
            "negative numbers": self.learns_negatives,
        }
        if gives_intervals(type(self.model)):
            checks["prediction intervals"] = self.covers
        return checks

    def answers(self, train: Instances, test: Instances | None = None) -> Floats:
        test = train if test is None else test
        model = self.trained(train)
        numbers = model.predict(test)
        _require(numbers.shape == (len(test),), f"predictions of shape {numbers.shape}")
        _require(np.isfinite(numbers).all(), "a prediction is infinite or NaN")
        if gives_intervals(type(model)):
            bounds = model.predict_interval(test)
            _require(bounds.shape == (len(test), 2), f"intervals of shape {bounds.shape}")
            _require((bounds[:, 0] <= bounds[:, 1]).all(), "an interval is NaN or runs backwards")
        return numbers

    def with_targets(self, targets: Column) -> Instances:
        return Instances(self.data.attributes, [*self.data.columns[:-1], targets])

    def learns(self) -> None:
        self.require_close(self.answers(self.data, self.other))

    def learns_negatives(self) -> None:
        data = self.with_targets(self.data.classes - 20)
        if not _refuses(self.model, data):  # as a model of counts may
            self.require_close(self.answers(data, self.other) + 20)

    def require_close(self, numbers: Floats) -> None:
        actual = self.other.classes
        error = np.sqrt(np.mean((numbers - actual) ** 2)) / actual.std()
        _require(error < 0.8, f"its error on easy data is {error:.0%} of that of the mean")

    def keeps_a_constant(self) -> None:
        numbers = self.answers(self.with_targets(np.full(_ROWS, 7.0)))
        _require(np.allclose(numbers, 7, rtol=0.05), "it predicts other numbers")

    def covers(self) -> None:
        model, actual = self.trained(self.data), self.other.classes
        narrow, wide = (model.predict_interval(self.other, share) for share in (0.5, 0.9))
        share = np.mean((wide[:, 0] <= actual) & (actual <= wide[:, 1]))
        _require(share > 0.7, f"90% intervals hold only {share:.0%} of new rows")
        _require(np.diff(narrow).sum() < np.diff(wide).sum(), "more coverage does not widen them")

    def uses_weights(self) -> None:
        for heavy, light in (10.0, 20.0), (20.0, 10.0):
            mean = self.answers(self.doubled(heavy, light)).mean()
            _require(abs(mean - heavy) < 3, "heavier rows do not prevail")


def _gives_state(model: Classifier) -> bool:
    is_implemented = type(model)._get_state is not Classifier._get_state
    return is_implemented and all(map(_gives_state, bases(model).values()))


def _outputs(model: Classifier, data: Instances) -> Floats:
    has_intervals = data.class_attribute.is_numeric and gives_intervals(type(model))
    bounds = [model.predict_interval(data)] if has_intervals else []
    return np.hstack([model.distributions_for_instances(data), *bounds])


def _refuses(model: Classifier, data: Instances) -> bool:
    try:
        model.make_copy().build_classifier(data)
    except ClcentroidError:
        return True
    return False
