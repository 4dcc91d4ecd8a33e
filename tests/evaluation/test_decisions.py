"""Thresholds, and the table of what follows from each."""

import numpy as np
import pytest

import clcentroid
from clcentroid import Attribute, Capabilities, Classifier, ClcentroidError, Evaluation, Instances


class Echo(Classifier):
    """Gives its attributes as the probabilities, or its first one as the number."""

    capabilities = Capabilities(numeric=True, weights=True, numeric_class=True)

    def _fit(self, data):
        pass

    def _distributions(self, data):
        return data.to_numpy()[:, :-1]

    def _predict_numbers(self, data):
        return data.values(0)


def scored(distributions, actual, labels, weights=None):
    attributes = [*(Attribute(f"p{n}") for n in labels), Attribute("class", "nominal", labels)]
    return Instances(attributes, [*np.transpose(distributions), actual], weights=weights)


def evaluated(data, *arguments, **keywords):
    evaluation = Evaluation(data, *arguments, **keywords)
    evaluation.test_model(Echo().build_classifier(data), data)
    return evaluation


def random_table(labels, rows=200):
    """With many ties, uneven weights and some unknown classes."""
    random = np.random.default_rng(len(labels))
    distributions = random.multinomial(10, np.ones(len(labels)) / len(labels), rows) / 10
    actual = (random.random((rows, 1)) > distributions.cumsum(axis=1)[:, :-1]).sum(axis=1)
    actual[::17] = -1
    return scored(distributions, actual, labels, random.integers(0, 4, rows))


def test_a_table_worked_out_by_hand():
    second = np.array([0.9, 0.6, 0.6, 0.2, 0.1])
    data = scored(np.c_[1 - second, second], [1, 1, 0, 0, 1], ("no", "yes"), [1, 1, 2, 3, 1])
    evaluation = evaluated(data, [[0, 1], [5, 0]])
    by_threshold = evaluation.decision_table(at=[0.95, 0.6]).to_numpy()
    np.testing.assert_allclose(by_threshold, [
        [0.95, 0, 0, 0, 0, np.nan, 0, np.nan, 15],
        [0.6, 0.5, 4, 2, 2, 0.5, 2 / 3, 4 / 3, 7],
    ])  # fmt: skip
    # The top quarter is the first row, and a third of each of the two that tie.
    (by_share,) = evaluation.decision_table(by="share", at=0.25).to_numpy()
    np.testing.assert_allclose(by_share, [0.25, 0.6, 2, 4 / 3, 2 / 3, 2 / 3, 4 / 9, 16 / 9, 9])


@pytest.mark.parametrize("by", ["threshold", "share"])
def test_weights_count_as_copies_in_any_order(by):
    data = random_table(("a", "b", "c"))
    rows = np.repeat(np.arange(len(data)), data.weights.astype(int))[::-1]
    copies = Instances(data.attributes, data[rows].columns)
    tables = [evaluated(table).decision_table("c", by).to_numpy() for table in (data, copies)]
    np.testing.assert_allclose(*tables)


def test_with_costs_the_table_has_the_cheapest_threshold():
    second = np.array([0.9, 0.262, 0.247, 0.21])
    evaluation = evaluated(scored(np.c_[1 - second, second], [1, 1, 0, 0], "ab"), [[0, 1], [5, 0]])
    table = evaluation.decision_table()
    assert table.values("threshold")[table.values("cost") == 0].tolist() == [0.26]


def test_numbers_are_ranked_by_their_predictions():
    data = Instances([Attribute("x"), Attribute("y")], [[4, 3, 2, 1], [6, 0, 2, 0]])
    (top,) = evaluated(data).decision_table(at=0.5).to_numpy()
    np.testing.assert_allclose(top, [0.5, 3, 2, 3.5, 3, 0.75, 1.5])
    with pytest.raises(ClcentroidError, match="needs a nominal class"):
        evaluated(data).decision_table(by="threshold")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "has 3 classes.*label='setosa'"),
        ({"label": "rose"}, "there is no class 'rose'"),
        ({"label": 0, "by": "rank"}, "by must be"),
        ({"label": 0, "at": [50]}, "thresholds must be numbers from 0 to 1"),
        ({"label": 0, "by": "share", "at": 0}, "shares must be numbers above 0"),
    ],
)
def test_a_table_without_meaning_is_refused(arguments, message):
    iris = clcentroid.load_example("iris")
    evaluation = Evaluation(iris)
    evaluation.test_model(clcentroid.create("j48").build_classifier(iris), iris)
    with pytest.raises(ClcentroidError, match=message):
        evaluation.decision_table(**arguments)
