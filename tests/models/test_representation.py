"""Every model that has a `Description` answers as that does, for a table and for one row."""

import numpy as np
import pytest
from helpers import ROOT

import clcentroid
from clcentroid import Attribute, Instances
from clcentroid.scoring import ABSENT, Curve, Description, Largest, Lookup, Number, Sum
from clcentroid.scoring.batch import BatchPredictor
from clcentroid.scoring.inputs import Positions
from clcentroid.scoring.one_row import RowPredictor

ATTRIBUTES = [Attribute("x"), Attribute("kind", "nominal", ("a", "b")), Attribute("y")]
ROWS = Instances(ATTRIBUTES, [[-9, -2, -1, 1, 5, 99, np.nan], [0, 1, -1, 0, 1, -1, 0], np.zeros(7)])


@pytest.fixture
def additive():
    """x counts threefold from -4 to 8, and as 1 if it is missing. The label b adds 10."""
    curve = Curve(0, np.array([0.0, 2.0]), missing=0.5, limits=(-2, 4))
    lookup = Lookup(1, 2, np.array([0.0, 1.0, ABSENT]))
    table = np.array([[0.0], [6.0], [0.0], [10.0]])
    return Sum([curve, lookup], table, [Largest(np.array([0]))], np.array([100.0]))


def test_a_curve_goes_on_to_its_limits(additive):
    description = Description(ROWS.header(), additive, Number(least=90))
    found = BatchPredictor(description).numbers(ROWS)
    np.testing.assert_allclose(found, [90, 104, 97, 103, 125, 124, 103])


def test_an_additive_term_can_be_read_by_attribute(additive):
    positions = Positions(np.array([[0.0, 0], [0.5, 1], [1, ABSENT]]))
    assert additive.part(0, positions).tolist() == [[0, 3, 6]]
    assert additive.part(1, positions).tolist() == [[0, 10, 0]]


@pytest.mark.parametrize("name", ["single-v1", "stepwise-v1", "j48-v1", "cooperative-v1"])
def test_a_table_and_one_row_agree_with_the_model(name, penguins):
    model = clcentroid.load_model(ROOT / f"tests/models/saved/{name}.model")
    rows, description = penguins[3::17], model.export_description()
    expected = model.distributions_for_instances(rows)
    np.testing.assert_allclose(BatchPredictor(description).distributions(rows), expected, atol=1e-9)
    records, quick = rows.to_frame().to_dict("records"), RowPredictor(description)
    np.testing.assert_allclose([quick.distribution(row) for row in records], expected, atol=1e-9)
    assert [quick.answer(row) for row in records] == model.classify_instances(rows).tolist()
