import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import Linear, Majority

import clcentroid
from clcentroid import Attribute, BaseOption, ClcentroidError, Composite, Instances
from clcentroid.core.catalogue import known_names
from clcentroid.core.conformance import findings

X = np.arange(8.0)[:, None]
LINE = Instances.from_arrays(X, 2 * X[:, 0] - 6, numeric_class=True)


def test_every_call_gives_numbers():
    clcentroid.register("linear", Linear)
    clcentroid.create("linear").build_classifier(LINE).save("m.model")
    model = pickle.loads(pickle.dumps(clcentroid.load_model("m.model")))
    for numbers in model.predict(LINE), model.classify_instances(pd.DataFrame({"x1": X[:, 0]})):
        assert numbers.dtype == np.float64
        assert numbers == pytest.approx(LINE.classes)
    np.testing.assert_array_equal(model.distributions_for_instances(X), model.predict(X)[:, None])
    assert model.classify_instance([0.25]) == pytest.approx(-5.5)
    assert model.distribution_for_instance(LINE[0]) == pytest.approx([-6])
    assert model.predict_interval([[1]])[0] == pytest.approx([-4, -4])


def test_training_gets_only_known_targets(caplog):
    class Spy(Linear):
        def _fit(self, data):
            self.seen = data.classes.tolist()

    data = Instances.from_arrays(X[:5], [-1, None, 0, -2.5, 9], weights=[1, 1, 1, 1, 0])
    assert Spy().build_classifier(data).seen == [-1, 0, -2.5]
    assert "missing in 1 of 5 rows, which are left out" in caplog.text
    with pytest.raises(ClcentroidError, match="no rows with a known class"):
        Spy().build_classifier(data[[1]])
    with pytest.raises(ClcentroidError, match="infinite value of 'class' in row 3"):
        Spy().build_classifier(Instances.from_arrays(X[:3], [1, None, -np.inf]))


@pytest.mark.parametrize("name", sorted(set(known_names()) - {"cooperative"}))
def test_the_others_name_what_to_use(name):
    model = clcentroid.create(name)
    if "base" in model.options:
        model = model.make_copy(base="cooperative")
    with pytest.raises(ClcentroidError, match=f"{name} needs a nominal one; use cooperative"):
        model.build_classifier(LINE)


def test_a_composite_that_copies_its_bases_capabilities_is_no_regressor():
    class Relay(Composite):
        """Written before there were regressors."""

        base = BaseOption("cooperative", "does the work")

        def __init__(self, **options):
            super().__init__(**options)
            self.capabilities = self.base.capabilities

    with pytest.raises(ClcentroidError, match="Relay needs a nominal one"):
        Relay().build_classifier(LINE)


def test_a_regressor_refuses_other_classes(iris):
    with pytest.raises(ClcentroidError, match=r"is nominal, but Linear needs a numeric.*--numeric"):
        Linear().build_classifier(iris)
    with pytest.raises(ClcentroidError, match="is date"):
        Linear().build_classifier(Instances([Attribute("day", "date")], [[0.0]]))
    with pytest.raises(ClcentroidError, match="cannot be the base of sads"):
        clcentroid.create("sads", base=Linear())


@pytest.mark.parametrize("coverage", [0, 1, 90, -0.1, np.nan, "0.9", True])
def test_a_wrong_coverage(coverage):
    with pytest.raises(ClcentroidError, match="coverage must be above 0 and below 1"):
        Linear().build_classifier(LINE).predict_interval(LINE, coverage)


def test_a_coverage_of_none_is_the_default():
    model = Linear().build_classifier(LINE)
    np.testing.assert_array_equal(model.predict_interval(LINE, None), model.predict_interval(LINE))


class Plain(Linear):
    """Without intervals."""

    _intervals = clcentroid.Classifier._intervals


def test_models_without_intervals(iris):
    with pytest.raises(ClcentroidError, match="not trained yet"):
        Linear().predict_interval(LINE)
    with pytest.raises(ClcentroidError, match="needs a numeric class, but 'species' is nominal"):
        Majority().build_classifier(iris).predict_interval(iris)
    with pytest.raises(ClcentroidError, match="Plain gives no prediction intervals"):
        Plain().build_classifier(LINE).predict_interval(LINE)


class Unfinished(Majority):
    capabilities = replace(Majority.capabilities, numeric_class=True)


class Unweighted(Linear):
    def _fit(self, data):
        super()._fit(Instances(data.attributes, data.columns, class_index=data.class_index))


class DropsNegatives(Linear):
    def _fit(self, data):
        super()._fit(data[data.classes >= 0])


class Overconfident(Linear):
    def _intervals(self, data, coverage):
        return super()._intervals(data, coverage / 3)


class Backwards(Linear):
    def _intervals(self, data, coverage):
        return super()._intervals(data, coverage)[:, ::-1]


class ForgetsErrors(Linear):
    def _set_state(self, state):
        super()._set_state(state)
        self.errors = self.errors / 2


class Standardising(Linear):
    def _predict_numbers(self, data):
        numbers = super()._predict_numbers(data)
        return numbers if self.errors.any() else numbers * np.nan

    errors = np.ones(1)


@pytest.mark.parametrize("regressor", [Linear, Plain])
def test_a_regressor_conforms(cli, regressor):
    clcentroid.register("mine", regressor)
    outcome = cli("check", "mine")
    assert outcome.status == 0, outcome.out
    assert "ok      numeric class: learns\n" in outcome.out
    assert ("prediction intervals" in outcome.out) == (regressor is Linear)


@pytest.mark.parametrize(
    ("regressor", "complaint"),
    [
        (Unfinished, "a numeric class needs _predict_numbers"),
        (Unweighted, "heavier rows do not prevail"),
        (DropsNegatives, "negative numbers: its error"),
        (Overconfident, "90% intervals hold only"),
        (Backwards, "runs backwards"),
        (ForgetsErrors, "the loaded model predicts otherwise"),
        (Standardising, "a constant: a prediction is infinite or NaN"),
    ],
)
def test_faults_are_found(regressor, complaint):
    clcentroid.register("faulty", regressor)
    with pytest.raises(ClcentroidError, match=complaint):
        clcentroid.check_classifier("faulty")


def test_a_kind_of_class_that_an_option_rules_out_is_not_checked():
    class Both(Linear):
        capabilities = replace(Linear.capabilities, nominal_class=True)
        picky = clcentroid.Option(False, "refuse labels")

        def _fit(self, data):
            if self.picky and data.class_attribute.is_nominal:
                raise ClcentroidError("no labels")
            super()._fit(data)

    assert {"learns", "numeric class: learns"} <= dict(findings(Both())).keys()
    titles = dict(findings(Both(picky=True)))
    assert "learns" not in titles
    assert "numeric class: learns" in titles
