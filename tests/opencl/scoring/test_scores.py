"""The scoring kernel against NumPy's scores, which are the definition."""

from dataclasses import replace

import numpy as np
import pytest
from kernel_problems import calendar_model, device_scores, model_and_rows

from clcentroid.opencl.runtime.selection import open_for_scoring
from clcentroid.opencl.scoring import known_answer, scores

MODELS = {
    "usual": {},
    "no additive term": {"is_additive": False},
    "no views": {"ranks": ()},
    "one class": {"classes": 1, "ranks": (1,)},
    "many classes": {"classes": 19, "ranks": (32, 3)},
    "far from every prototype": {"spread": 300},
    "one row": {"rows": 1},
}


@pytest.fixture(autouse=True)
def _needs_doubles(device):
    if not device.has_doubles:
        pytest.skip("the device has no double precision")


@pytest.mark.parametrize("changes", MODELS.values(), ids=MODELS.keys())
def test_every_shape_gives_numpy_s_scores_and_the_same_bits(context, changes):
    model, data = model_and_rows(**changes)
    found = device_scores(context, model, data)
    np.testing.assert_allclose(found, model.scores_of(data), rtol=1e-12, atol=1e-11)
    np.testing.assert_array_equal(found, device_scores(open_for_scoring(None), model, data))


def test_a_row_s_scores_do_not_depend_on_its_block(context, monkeypatch):
    model, data = model_and_rows(rows=700)
    whole = device_scores(context, model, data)
    np.testing.assert_array_equal(device_scores(context, model, data[::-3]), whole[:, ::-3])
    monkeypatch.setattr(scores, "_SCRATCH_CELLS", 1)
    np.testing.assert_array_equal(device_scores(context, model, data), whole)
    monkeypatch.setattr(context, "plan", replace(context.plan, launch_products=1))
    np.testing.assert_array_equal(device_scores(context, model, data[:40]), whole[:, :40])


def test_every_shape_gives_the_known_answer(context):
    known_answer.verify(context)


def test_the_parts_of_a_date_are_the_calendar_s(context):
    model, rows = calendar_model()
    for found in model.scores_of(rows), device_scores(context, model, rows):
        np.testing.assert_allclose(found[0], rows.classes, rtol=0, atol=1e-6)
