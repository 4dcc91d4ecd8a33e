"""Checks that a classifier behaves as all must, for plugin authors and for our own tests."""

import io
import logging
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.core.capabilities import Capabilities
from clcentroid.core.classifier import Classifier, gives_intervals, model_bytes, top_classes
from clcentroid.core.options import bases
from clcentroid.core.registry import create, read_model
from clcentroid.core.training import capabilities_of, predicts_numbers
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
    level = log.level
    log.setLevel(logging.ERROR)  # notices about this odd data would only confuse
    try:
        for title, check in _checks(model).items():
            try:
                check()
            except Exception as error:
                yield title, describe(error)
            else:
                yield title, ""
    finally:
        log.setLevel(level)


def _checks(model: Classifier) -> Checks:
    able = capabilities_of(model)
    has_types = able.numeric or able.nominal

    def declares_class() -> None:
        declared = type(model).capabilities  # one that a composite takes from its base may differ
        if isinstance(declared, Capabilities) and declared.numeric_class:
            _require(predicts_numbers(model), "a numeric class needs _predict_numbers")
        _require(able.class_kinds, "it declares none")

    checks: Checks = {
        "declares its attribute types": lambda: _require(has_types, "it declares none"),
        "declares its kinds of class": declares_class,
        "has a summary": lambda: _require(model.summary(), "the class has no docstring"),
    }
    trials = [_Trial(model)] if able.nominal_class else []
    trials += [_NumericTrial(model)] if able.numeric_class else []
    if len(trials) > 1:  # an option, such as a loss, may make sense for only one kind of class
        trials = [trial for trial in trials if not trial.is_ruled_out_by_options()] or trials
    for trial in trials:
        checks |= {trial.prefix + title: check for title, check in trial.checks().items()}
    return checks


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ClcentroidError(otherwise)


def _require_same(these: Floats, those: Floats, otherwise: str) -> None:
    tolerance = 1e-6 * np.abs(those).max(initial=1)
    _require(these.shape == those.shape and np.allclose(these, those, 0, tolerance), otherwise)


class _Trial:
    """The checks for a nominal class. Most of them hold for a numeric one too."""

    prefix = ""  # of the titles

    def __init__(self, model: Classifier) -> None:
        self.model, able = model, model.capabilities
        self.data, self.other = (self.sample(able.numeric, able.nominal, seed) for seed in (0, 1))

    def sample(self, numeric: bool, nominal: bool, seed: int = 0) -> Instances:
        """Three classes that the attributes tell apart well, though not perfectly."""
        random = np.random.default_rng(seed)
        classes = random.permutation(_ROWS) % 3
        columns: dict[Attribute, Column] = {}
        for n in range(2):
            if numeric:
                columns[Attribute(f"x{n}")] = 5.0 * (classes == n) + random.normal(size=_ROWS)
            if nominal:
                labels = np.where(random.random(_ROWS) < 0.9, (classes + n) % 3, 3)
                columns[Attribute(f"n{n}", "nominal", ("p", "q", "r", "s", "unused"))] = labels
        columns[Attribute("class", "nominal", ("a", "b", "c", "unused"))] = classes
        return Instances(list(columns), list(columns.values()))

    def with_missing(self, indices: list[int], share: float) -> Instances:
        attributes, columns = self.data.attributes, list(self.data.columns)
        for i in indices:
            is_lost = np.random.default_rng(i).random(_ROWS) < share
            columns[i] = np.where(is_lost, missing_column(attributes[i], _ROWS), columns[i])
        return Instances(attributes, columns)

    def doubled(self, heavy: float, light: float) -> Instances:
        """Every row with both classes, so that only the weights can decide."""
        twice = self.data[np.tile(np.arange(_ROWS), 2)]
        classes = np.repeat(sorted([heavy, light]), _ROWS)
        weights = np.where(classes == heavy, 10, 1)
        return Instances(twice.attributes, [*twice.columns[:-1], classes], weights=weights)

    def trained(self, data: Instances) -> Classifier:
        return self.model.make_copy().build_classifier(data)

    def is_ruled_out_by_options(self) -> bool:
        with suppress(Exception):  # the checks will report it
            usual = type(self.model)(**vars(self.model.run))
            return _refuses(self.model, self.data) and not _refuses(usual, self.data)
        return False

    def checks(self) -> Checks:
        able, data, last = self.model.capabilities, self.data, len(self.data.predictors)
        zeroed = [column * (index == last) for index, column in enumerate(data.columns)]
        awkward = {  # the rows to train on, and those to predict if they are others
            "class in the first column": [data.select([last, *range(last)])],
            "no attributes but the class": [data.select([last])],
            "constant attributes": [Instances(data.attributes, zeroed)],
            "some classes unknown": [self.with_missing([last], 0.3)],
            "no rows to predict": [data, data[:0]],
        }
        if able.numeric and able.nominal:
            awkward["numeric attributes alone"] = [self.sample(True, False)]
            awkward["nominal attributes alone"] = [self.sample(False, True)]
        if able.missing_values:
            some, every, half = (self.with_missing(data.predictors, p) for p in (0.3, 1, 0.5))
            awkward |= {"some values missing": [some], "all values missing": [every]}
            awkward["values missing only in tests"] = [data, half]
        return {
            "learns": self.learns,
            **{title: partial(self.answers, *tables) for title, tables in awkward.items()},
            **self.checks_of_the_class(),
            "no rows to train on": self.refuses_no_rows,
            "same seed, same model": self.repeats,
            "build_many equals separate fits": self.builds_many,
            "rows are predicted independently": self.ignores_other_rows,
            "describes itself": self.describes,
            "can be sent to another process": self.pickles,
            "can be saved and loaded": self.saves,
            **({"uses weights": self.uses_weights} if able.weights else {}),
        }

    def checks_of_the_class(self) -> Checks:
        data, first_of_each = self.data, np.unique(self.data.classes, return_index=True)[1]
        return {
            "one class": lambda: self.answers(data[data.classes == 1]),
            "one row per class": lambda: self.answers(data[first_of_each]),
        }

    def answers(self, train: Instances, test: Instances | None = None) -> Column:
        """Trains and predicts, and checks the form of the result."""
        model, test = self.trained(train), train if test is None else test
        shares = np.asarray(model.distributions_for_instances(test))
        is_in_shape = shares.shape == (len(test), train.num_classes)
        _require(is_in_shape, f"distributions of shape {shares.shape}")
        _require((shares >= 0).all(), "a probability is negative or NaN")
        sums = shares.sum(axis=1)
        _require((np.isclose(sums, 1) | (sums == 0)).all(), "probabilities do not sum to 1")
        agree = model.classify_instances(test) == top_classes(shares)
        _require(agree.all(), "a predicted class is not the most probable one")
        return top_classes(shares)

    def learns(self) -> None:
        right = np.mean(self.answers(self.data, self.other) == self.other.classes)
        _require(right > 0.5, f"only {right:.0%} right on easy data")

    def uses_weights(self) -> None:
        for heavy, light in (0, 1), (1, 0):
            agreeing = np.mean(self.answers(self.doubled(heavy, light)) == heavy)
            _require(agreeing > 0.7, "heavier rows do not prevail")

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
        if _gives_state(self.model):  # being savable is optional
            model = self.trained(self.data)
            loaded = read_model(io.BytesIO(model_bytes(model)), "its saved model")
            self.require_alike(loaded, model, "the loaded model predicts otherwise")
            is_same = str(loaded) == str(model) and loaded.measures() == model.measures()
            _require(is_same, "the loaded model describes itself otherwise")

    def require_alike(self, one: Classifier, other: Classifier, otherwise: str) -> None:
        _require_same(_outputs(one, self.other), _outputs(other, self.other), otherwise)


class _NumericTrial(_Trial):
    prefix = "numeric class: "

    def sample(self, numeric: bool, nominal: bool, seed: int = 0) -> Instances:
        """Near 10, 20 or 30: above 0, so that a model of counts can be checked too."""
        labelled = super().sample(numeric, nominal, seed)
        noise = np.random.default_rng([seed, 1]).normal(size=_ROWS)
        return _with_numbers(labelled, 10.0 * (labelled.classes + 1) + noise)

    def checks_of_the_class(self) -> Checks:
        return {
            "a constant": self.keeps_a_constant,
            "one row": lambda: self.answers(self.data[:1]),
            "negative numbers": lambda: self.learns(shift=-20),
            **({"prediction intervals": self.covers} if gives_intervals(type(self.model)) else {}),
        }

    def answers(self, train: Instances, test: Instances | None = None) -> Column:
        model, test = self.trained(train), train if test is None else test
        numbers = model.predict(test)
        _require(numbers.shape == (len(test),), f"predictions of shape {numbers.shape}")
        _require(np.isfinite(numbers).all(), "a prediction is infinite or NaN")
        if gives_intervals(type(model)):
            bounds = model.predict_interval(test)
            _require(bounds.shape == (len(test), 2), f"intervals of shape {bounds.shape}")
            _require((bounds[:, 0] <= bounds[:, 1]).all(), "an interval is NaN or runs backwards")
        return numbers

    def learns(self, shift: float = 0) -> None:
        data = _with_numbers(self.data, self.data.classes + shift)
        actual = self.other.classes + shift
        if not (shift and _refuses(self.model, data)):  # as a model of counts may
            error = np.sqrt(np.mean((self.answers(data, self.other) - actual) ** 2)) / actual.std()
            _require(error < 0.8, f"its error on easy data is {error:.0%} of that of the mean")

    def uses_weights(self) -> None:
        for heavy, light in (10.0, 20.0), (20.0, 10.0):
            mean = self.answers(self.doubled(heavy, light)).mean()
            _require(abs(mean - heavy) < 3, "heavier rows do not prevail")

    def keeps_a_constant(self) -> None:
        numbers = self.answers(_with_numbers(self.data, np.full(_ROWS, 7.0)))
        _require(np.allclose(numbers, 7, rtol=0.05), "it predicts other numbers")

    def covers(self) -> None:
        model, actual = self.trained(self.data), self.other.classes
        narrow, wide = (model.predict_interval(self.other, share) for share in (0.5, 0.9))
        share = np.mean((wide[:, 0] <= actual) & (actual <= wide[:, 1]))
        _require(share > 0.7, f"90% intervals hold only {share:.0%} of new rows")
        _require(np.diff(narrow).sum() < np.diff(wide).sum(), "more coverage does not widen them")


def _with_numbers(data: Instances, targets: Column) -> Instances:
    return Instances([*data.attributes[:-1], Attribute("class")], [*data.columns[:-1], targets])


def _gives_state(model: Classifier) -> bool:
    is_implemented = type(model)._get_state is not Classifier._get_state
    return is_implemented and all(map(_gives_state, bases(model).values()))


def _outputs(model: Classifier, data: Instances) -> Floats:
    has_intervals = data.class_attribute.is_numeric and gives_intervals(type(model))
    bounds = [model.predict_interval(data)] if has_intervals else []
    return np.hstack([model.distributions_for_instances(data), *bounds])


def _refuses(model: Classifier, data: Instances) -> bool:
    with suppress(ClcentroidError):
        model.make_copy().build_classifier(data)
        return False
    return True
