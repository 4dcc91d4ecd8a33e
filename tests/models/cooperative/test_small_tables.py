"""Tables with next to nothing to learn from, or with extreme values."""

import numpy as np
import pytest
from helpers import accuracy
from models.cooperative.common import assert_usable, size, trained

from clcentroid import Attribute, Instances

OPTIONS = [
    {},
    {"effort": "best", "epochs": 5},
    {"objective": "macro-f1", "epochs": 0},
    {"cost_matrix": "[0 1 1; 5 0 1; 1 1 0]", "map": "none"},
]


def test_thirty_rows(iris):
    assert accuracy(trained(iris[::5]), iris) > 0.9


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(
    "rows",
    [[0], [0, 1], [0, 200], [0, 1, 300], [0, 200, 300], [3, 339], [0, 1, 2, 300, 301]],
    ids=str,
)
def test_a_few_rows(penguins, rows, options):
    model = trained(penguins[rows], **options)
    assert_usable(model, penguins)
    assert set(model.prototypes().classes) == set(penguins.classes[rows])
    assert set(model.classify_instances(penguins)) <= set(penguins.classes[rows])


@pytest.mark.parametrize("rows", [[0, 100], [0, 1, 100], [0, 50, 100], [0, 1, 100, 101]], ids=str)
def test_a_few_rows_that_lie_apart_are_told_apart(iris, rows):
    assert accuracy(trained(iris[rows]), iris[rows]) == 1


@pytest.mark.parametrize("rows_each", [1, 5])
def test_many_tiny_classes_close_together(random, rows_each):
    classes = np.repeat(np.arange(12), rows_each)
    data = Instances.from_arrays(random.normal(classes, 0.02)[:, None], classes)
    assert accuracy(trained(data), data) == 1


def test_one_class(iris):
    model = trained(iris[50:100])
    assert (model.distributions_for_instances(iris) == [0, 1, 0]).all()
    assert (size(model), model.history) == (1, [])
    assert np.isnan(model.explain(iris).values("rival")).all()


@pytest.mark.parametrize("value", [7, np.nan])
def test_constant_attributes_leave_the_prior(value):
    data = Instances.from_arrays(np.full((40, 2), value), np.arange(40) % 4 == 0)
    model = trained(data)
    assert_usable(model, data)
    np.testing.assert_allclose(model.distributions_for_instances([[1, 2]]), [[0.75, 0.25]])
    assert set(model.relevance().values()) == {0}
    assert trained(data, cost_matrix="[0 1; 9 0]").classify_instance([1, 2]) == 1


def test_no_attribute_but_the_class():
    data = Instances([Attribute("c", "nominal", "ab")], [[0, 1, 1, 1]])
    assert_usable(model := trained(data), data)
    np.testing.assert_allclose(model.distributions_for_instances(data)[0], [0.25, 0.75])


def test_an_attribute_that_varies_in_one_row_only():
    data = Instances.from_arrays(np.eye(40, 1), np.arange(40) % 2)
    assert_usable(trained(data), data)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1e-300), (0, 4e307), (1e12, 1)])
def test_the_unit_of_an_attribute_does_not_matter(random, offset, unit):
    points = random.uniform(-4, 4, (200, 2))
    data = Instances.from_arrays(offset + unit * points, points.sum(axis=1) > 0)
    assert_usable(model := trained(data, effort="fast"), data)
    assert accuracy(model, data) > 0.95


@pytest.mark.parametrize("weights", [[1e-200], [1e200], [1e-9, 1, 1e9], [1e9] + [1] * 149], ids=len)
def test_extreme_weights(iris, weights):
    data = Instances(iris.attributes, iris.columns, weights=np.resize(weights, 150))
    assert_usable(model := trained(data, effort="fast"), data)
    assert np.average(model.classify_instances(data) == data.classes, weights=data.weights) > 0.9
