"""The option `max_bytes`. tests/export compares the count with a compiled export."""

import re

import numpy as np
import pytest
from helpers import accuracy
from models.cooperative.common import assert_usable, chessboard, trained

import clcentroid
from clcentroid import Attribute, ClcentroidError, Instances
from clcentroid.export.c.constants import constant_bytes


def size(model):
    return constant_bytes(model.export_description())


def test_a_small_model_still_learns(random):
    data, unseen = chessboard(random, 1500), chessboard(random, 500)
    model = trained(data, max_bytes=600)
    assert 300 < size(model) <= 600 < size(trained(data, max_bytes="1M")) / 2
    assert accuracy(model, unseen) > 0.85
    assert_usable(model, unseen)


def test_a_limit_that_the_usual_model_keeps_changes_nothing(iris):
    models = [trained(iris, effort="fast", max_bytes=limit) for limit in (0, "64k")]
    np.testing.assert_array_equal(*(model.distributions_for_instances(iris) for model in models))


@pytest.mark.parametrize("options", [{"max_bytes": 250}, {"max_bytes": 700, "monotone": "bmi=+"}])
def test_a_numeric_class(options):
    data = clcentroid.load_example("diabetes")
    model = trained(data, effort="fast", **options)
    assert size(model) <= options["max_bytes"]
    assert np.corrcoef(model.predict(data), data.classes)[0, 1] > 0.6


def test_an_attribute_whose_labels_take_too_much_is_left_out(random):
    x, shop = random.normal(size=900), random.integers(0, 40, 900)
    shops = Attribute("shop", "nominal", tuple(f"a shop with the long name {i}" for i in range(40)))
    columns = [shop, x, (x + shop % 2 > 0.5) * 1]
    data = Instances([shops, Attribute("x"), Attribute("y", "nominal", ("a", "b"))], columns)
    model = trained(data, effort="fast", max_bytes=500)
    assert size(model) <= 500
    assert model.relevance() == {"x": 1, "shop": 0}


def test_too_few_bytes_are_refused_with_a_number_that_works(penguins):
    with pytest.raises(ClcentroidError, match=r"allow at least \d+") as refusal:
        trained(penguins, effort="fast", max_bytes=40)
    least = int(re.findall(r"\d+", str(refusal.value))[-1])
    assert size(trained(penguins, effort="fast", max_bytes=least)) <= least < 300


def test_a_model_without_attributes_keeps_the_limit_too(iris):
    with pytest.raises(ClcentroidError, match="at its smallest the model would take"):
        trained(iris[:50], max_bytes=2)


def test_an_update_keeps_the_limit_or_is_refused(iris):
    model = trained(iris[:100:2], effort="fast", max_bytes=220)
    assert size(model.update(iris[1:100:2])) <= 220
    renamed = iris[100:].to_frame().assign(**{iris.class_attribute.name: "a long label " * 20})
    with pytest.raises(ClcentroidError, match="max_bytes is 220"):
        model.update(renamed)


def test_the_value_is_a_size():
    assert clcentroid.create("cooperative", max_bytes="16 kB").max_bytes == 16384
    with pytest.raises(ClcentroidError, match="size such as 16k"):
        clcentroid.create("cooperative", max_bytes="small")
