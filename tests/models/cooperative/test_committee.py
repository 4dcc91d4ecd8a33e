"""A committee is averaged and distilled, which gives a small model that no seed changes much."""

from itertools import combinations

import numpy as np
import pytest
from helpers import accuracy
from models.cooperative.common import log_loss, size, trained
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression

import clcentroid
from clcentroid import Instances
from clcentroid.models.cooperative.training.committee import Member, weights_of
from clcentroid.models.cooperative.training.recipes import SHAPES
from clcentroid.models.cooperative.training.targets import Targets
from clcentroid.scoring.losses import Loss


def risks(rows, seed):
    """With the true probabilities."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 8))
    chances = expit(1.2 * x[:, 0] + np.abs(x[:, 1]) + 0.8 * (x[:, 2] > 0.5) - 0.5 * x[:, 3] - 2)
    return Instances.from_arrays(x, (random.random(rows) < chances) * 1), chances


def test_members_that_complement_each_other_share_the_weight(random):
    truth, (error, noise) = random.normal(size=2000), random.normal(size=(2, 2000))
    over, under, poor = (
        Member(SHAPES, 1, scores=np.array([0 * truth, truth + own]))
        for own in (error, -error, 5 * noise)
    )
    targets = Targets.of_numbers(Loss("squared"), truth, np.ones(2000))
    assert weights_of([poor, over, under], targets) == {over: 0.5, under: 0.5}


def test_seeds_agree_on_the_riskiest_rows_and_come_near_the_truth():
    (data, _), (new, chances) = risks(5000, 0), risks(4000, 1)
    models = [trained(data, seed=seed) for seed in (1, 2, 3)]
    tenths = [np.argsort(m.distributions_for_instances(new)[:, 1])[-400:] for m in models]
    assert min(np.isin(one, other).mean() for one, other in combinations(tenths, 2)) > 0.93
    least = -np.log(np.where(new.classes, chances, 1 - chances)).mean()
    assert max(log_loss(model, new) for model in models) < 1.02 * least
    assert max(map(size, models)) <= 12


def test_diabetes_gets_a_dozen_at_most_and_the_error_of_a_linear_model():
    data = clcentroid.load_example("diabetes")
    x, errors = np.column_stack([data.columns[index] for index in data.predictors]), []
    for is_test in (np.arange(len(data)) % 3 == fold for fold in range(3)):
        model, peer = trained(data[~is_test]), LinearRegression()
        peer.fit(x[~is_test], data.classes[~is_test])
        predicted = np.array([model.predict(data[is_test]), peer.predict(x[is_test])])
        errors.append(((predicted - data.classes[is_test]) ** 2).mean(axis=1))
        assert size(model) <= 12
    ours, theirs = np.sqrt(np.mean(errors, axis=0))
    assert ours < 1.02 * theirs


@pytest.mark.slow
def test_a_student_keeps_what_thousands_of_rare_attributes_tell(random):
    rows, width, each = 14_000, 8000, 30
    places, ends = random.integers(width, size=rows * each), np.arange(rows + 1) * each
    x = csr_array((np.ones(rows * each), places.astype(np.int32), ends.astype(np.int32)))
    x.sum_duplicates()
    effects = 3 * random.normal(size=width) * (random.random(width) < 0.1)
    y = (x @ (effects - effects.mean()) + random.logistic(size=rows) > 0) * 1
    data, peer = Instances.from_arrays(x, y), LogisticRegression(C=0.3).fit(x[:9000], y[:9000])
    assert accuracy(trained(data[:9000]), data[9000:]) > peer.score(x[9000:], y[9000:]) - 0.02
