import numpy as np
import pytest
from export.cases import (
    HOSTILE,
    MAKERS,
    assert_agrees,
    case,
    described,
    with_exposure,
    with_quantiles,
)
from kernel_problems import calendar_model

from clcentroid import Instances
from clcentroid.scoring import Number

QUICK = "cooperative", "costs", "offset", "shapes", "constant-class", "version1", "j48", "mads"


@pytest.mark.parametrize(
    "name", [n if n in QUICK else pytest.param(n, marks=pytest.mark.slow) for n in MAKERS]
)
def test_agrees_with_predict(run, name):
    model, rows = case(name)
    assert_agrees(run(model, rows), model, rows)


@pytest.mark.parametrize(
    ("name", "threshold", "changes"),
    [
        ("j48", {HOSTILE[0]: 0.01}, True),
        pytest.param("single", {HOSTILE[6]: 0.9}, True, marks=pytest.mark.slow),
        pytest.param("stepwise", 0.55, True, marks=pytest.mark.slow),
        pytest.param("single", {HOSTILE[5]: 0.1}, False, marks=pytest.mark.slow),  # never seen
    ],
)
def test_decides_by_a_threshold_as_predict_does(run, name, threshold, changes):
    model, rows = case(name)
    rows = rows[np.r_[:40, -2:0]]
    expected = list(model.predict(rows, threshold=threshold))
    assert (expected != list(model.predict(rows))) == changes
    assert list(run(model, rows, threshold=threshold).predicted) == expected


def test_an_exposure_multiplies_the_number(run):
    model, rows = with_exposure()
    assert_agrees(run(model, rows), model, rows)


@pytest.mark.parametrize("exposure", [HOSTILE[0], pytest.param("", marks=pytest.mark.slow)])
def test_several_quantiles_come_in_order(run, exposure):
    model, rows = with_quantiles(exposure)
    assert_agrees(found := run(model, rows), model, rows)
    np.testing.assert_allclose(found.quantiles, model.predict_quantiles(rows), rtol=1e-6)


def test_a_wrong_exposure_gives_no_number(run):
    model, rows = with_quantiles(HOSTILE[0])
    sizes = np.array([0, -1, np.nan, np.inf, 1, 1])
    found = run(model, Instances(rows.attributes, [sizes, *rows[:6].columns[1:]], class_index=None))
    numbers = np.column_stack([np.array(found.predicted, float), found.quantiles])
    assert np.isnan(numbers[:4]).all()
    assert np.isfinite(numbers[4:]).all()


def test_the_parts_of_a_date_are_the_calendar_s(run):
    scores, rows = calendar_model()
    found = run(described(rows.attributes, scores, Number()), rows).predicted
    np.testing.assert_allclose(np.array(found, float), rows.classes, rtol=0, atol=1e-6)
