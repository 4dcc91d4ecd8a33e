import numpy as np
import pytest
from helpers import Majority

import clcentroid
from clcentroid import Capabilities, Classifier, ClcentroidError, State
from clcentroid.core.catalogue import known_names


def small(name):
    model = clcentroid.create(name)
    if "base" in model.options:
        return model.make_copy(base=small(model.base.name))
    tiny = {"particles": 30, "iterations": 15, "overstep": 2, "epochs": 2}
    return model.make_copy(**{key: tiny[key] for key in tiny.keys() & model.options.keys()})


# Costly ones are checked by default in a quicker form.
QUICK = {
    "cooperative": {"effort": "fast"},
    "mads": {"base": "naive-bayes"},
    "psbml": {"base": "naive-bayes", "grid": 2},
}


@pytest.mark.parametrize("name", known_names())
def test_every_built_in_conforms(name):
    clcentroid.check_classifier(small(name).make_copy(**QUICK.get(name, {})))


@pytest.mark.slow
@pytest.mark.parametrize("name", QUICK)
def test_the_costly_ones_conform_as_they_come(name):
    clcentroid.check_classifier(small(name))


def test_cross_fitting_conforms():
    clcentroid.check_classifier(clcentroid.create("mads", base="j48", cross_fit=3))


class Means(Classifier):
    """The nearest class mean."""

    capabilities = Capabilities(numeric=True)

    def _fit(self, data):
        self.labels = np.unique(data.classes)
        self.means = np.array(
            [self.points(data[data.classes == c]).mean(axis=0) for c in self.labels]
        )

    def _classify(self, data):
        return self.labels[
            ((self.points(data)[:, None] - self.means) ** 2).sum(axis=2).argmin(axis=1)
        ]

    def _get_state(self):
        return State(arrays={"labels": self.labels, "means": self.means})

    def _set_state(self, state):
        self.labels, self.means = state.arrays["labels"], state.arrays["means"]

    def points(self, data):
        return data.to_numpy()[:, data.predictors]


class Unseeded(Means):
    def _fit(self, data):
        super()._fit(data)
        self.means += np.random.default_rng().normal(0, 3, self.means.shape)


class Forgetful(Means):
    def _set_state(self, state):
        self.labels, self.means = state.arrays["labels"], state.arrays["means"][::-1]


class Nosy(Means):
    def points(self, data):
        points = super().points(data)
        return points - 9 * points[:1] if (data.classes < 0).all() and len(data) else points


class ClassLast(Means):
    def points(self, data):
        return data.to_numpy()[:, :-1] + np.zeros(
            int(data.class_index > 0 or data.num_attributes == 1) or 9
        )


class Boastful(Means):
    capabilities = Capabilities(numeric=True, weights=True)


class Unnormalised(Means):
    def _distributions(self, data):
        return 2 * super()._distributions(data)


def test_the_command(cli):
    clcentroid.register("means", Means)
    clcentroid.register("boastful", Boastful)
    assert cli("check", "means").status == 0
    outcome = cli("check", "boastful")
    outcome.refused("boastful fails")
    assert "ok      learns\n" in outcome.out


@pytest.mark.parametrize(
    ("classifier", "complaint"),
    [
        (Majority, "learns: only 33% right"),
        (Unseeded, "same seed, same model"),
        (Forgetful, "the loaded model predicts otherwise"),
        (Nosy, "rows are predicted independently"),
        (ClassLast, "class in the first column: ValueError"),
        (Boastful, "heavier rows do not prevail"),
        (Unnormalised, "do not sum to 1"),
    ],
)
def test_faults_are_found(classifier, complaint):
    clcentroid.register("faulty", classifier)
    with pytest.raises(ClcentroidError, match=complaint):
        clcentroid.check_classifier("faulty")
