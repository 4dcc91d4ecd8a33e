"""A predicted number's floor holds in every way that a model answers."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import clcentroid
from clcentroid import Attribute, Instances

FLOOR = 0.0


def with_floor(model, least):
    twin = pickle.loads(pickle.dumps(model))
    description = twin._predictor.description
    floored = replace(description, link=replace(description.link, least=least))
    twin._predictor = replace(twin._predictor, description=floored)
    return twin


@pytest.fixture(scope="module")
def case():
    """A model with a floor, some rows, and the same model without the floor."""
    a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
    data = Instances(list(map(Attribute, "aby")), [a, b, 1 + 2 * a - b + noise / 3])
    free = clcentroid.create("cooperative", effort="fast").build_classifier(data)
    assert 5 < (free.predict(data[:40]) < FLOOR).sum() < 35
    return with_floor(free, FLOOR), data[:40], free


def test_numbers_and_bounds_are_raised_to_it(case):
    model, rows, free = case
    expected = np.maximum(free.predict(rows), FLOOR)
    np.testing.assert_array_equal(model.predict(rows), expected)
    singles = [model.predict_one(row) for row in rows.to_frame().to_dict("records")]
    np.testing.assert_allclose(singles, expected, atol=1e-6)
    low, high = model.predict_interval(rows).T
    assert ((low >= FLOOR) & (low <= expected) & (expected <= high) & (low < high)).all()


def test_contributions_shrink_in_proportion(case):
    model, rows, free = case
    parts, unheld = model.contributions(rows)[:, 0], free.contributions(rows)[:, 0]
    np.testing.assert_allclose(parts.sum(axis=1), model.predict(rows), atol=1e-12)
    np.testing.assert_array_equal(parts[:, -1], unheld[:, -1])
    first, second = (parts / unheld)[:, :2].T
    np.testing.assert_allclose(first, second, atol=1e-5)


def test_it_is_stored_and_so_is_its_lack(case):
    model, rows, free = case
    for one in model, free:
        one.save("m.model")
        for opened in clcentroid.load_model("m.model"), pickle.loads(pickle.dumps(one)):
            np.testing.assert_array_equal(opened.predict(rows), one.predict(rows))


def test_an_export_has_it(run, case):
    model, rows, _ = case
    found = np.array(run(model, rows).predicted, float)
    np.testing.assert_allclose(found, model.predict(rows), atol=1e-6)
    assert found.min() == FLOOR
