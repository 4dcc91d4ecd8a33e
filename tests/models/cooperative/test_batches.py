"""When a batch of predictions goes to a device, and that nobody can tell from the answers."""

import multiprocessing
import subprocess
import sys

import numpy as np
import pytest
from helpers import DIABETES, PENGUINS
from models.cooperative.common import trained

import clcentroid
from clcentroid import ClcentroidError
from clcentroid.opencl.runtime import selection
from clcentroid.opencl.scoring import scores
from clcentroid.scoring import batch


@pytest.fixture(scope="module", params=[PENGUINS, DIABETES], ids=["labels", "numbers"])
def saved(request, tmp_path_factory):
    if selection.open_for_scoring(None) is None:
        pytest.skip("the device has no double precision")
    data, path = clcentroid.load(request.param), tmp_path_factory.mktemp("model") / "model"
    trained(data, effort="fast").save(path)
    return path, request.param


@pytest.fixture
def model(saved):
    return clcentroid.load_model(saved[0])


@pytest.fixture
def data(saved):
    return clcentroid.load(saved[1])


@pytest.fixture
def launches(monkeypatch):
    """The rows of each batch that goes to a device, in a process that has predicted nothing."""
    rows, real = [], scores.scores

    def counted(context, model, is_additive, columns):
        rows.append(len(columns[0]))
        return real(context, model, is_additive, columns)

    monkeypatch.setattr(scores, "scores", counted)
    monkeypatch.setattr(batch, "_contexts", {})
    monkeypatch.delenv("CLCENTROID_DEVICE", raising=False)
    return rows


def answers(model, data):
    found = [model.classify_instances(data), model.distributions_for_instances(data)]
    if data.class_attribute.is_numeric:
        found.append(model.predict_interval(data))
    return np.column_stack(found)


def fail(*_):
    raise ClcentroidError("the card fell out")


def opening_at(monkeypatch, products):
    monkeypatch.setattr(batch, "_OPENING_PRODUCTS", products)


def test_large_batches_go_to_the_device_once_they_have_cost_enough(
    model, data, launches, monkeypatch
):
    each = len(data) * scores.products(batch.device_buffers(model.export_description().scores))
    opening_at(monkeypatch, 2 * each + 1)
    for _ in range(2):
        model.predict(data)
        model.predict(data[: batch.LEAST_ROWS - 1])
    assert launches == []
    model.predict(data)
    model.predict(data[: batch.LEAST_ROWS - 1])
    assert launches == [len(data)]


def test_the_device_gives_numpy_s_answers(model, data, launches, monkeypatch):
    opening_at(monkeypatch, 0)
    by_numpy = np.vstack([answers(model, data[:200]), answers(model, data[200:])])
    assert launches == []
    np.testing.assert_array_equal(answers(model, data), by_numpy)
    assert launches


@pytest.mark.parametrize("named", [None, "0"])
@pytest.mark.parametrize("place", [(selection, "open_for_scoring"), (scores, "scores")])
def test_numpy_takes_over_from_a_driver_that_fails(
    model, data, launches, monkeypatch, caplog, place, named
):
    expected = model.predict(data)
    opening_at(monkeypatch, 0)
    monkeypatch.setattr(*place, fail)
    monkeypatch.setenv("CLCENTROID_DEVICE", named or "")
    for _ in range(2):
        np.testing.assert_array_equal(model.predict(data), expected)
    assert caplog.messages == ["predicting without a device: the card fell out"] * bool(named)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_keeps_away_from_its_parent_s_device(model, data, launches, monkeypatch):
    opening_at(monkeypatch, 0)
    expected = model.predict(data)
    assert launches
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(model.predict, [data]).get(60), expected)


@pytest.mark.parametrize(
    ("preparation", "starts"),
    [
        ("", False),
        ("batch._STARTING_PRODUCTS = 0", True),
        ("batch._STARTING_PRODUCTS, batch._LISTING = 0, 'import os; os._exit(134)'", False),
        ("batch._STARTING_PRODUCTS = batch._LISTING_SECONDS = 0", False),
    ],
    ids=["little work", "much work", "a driver aborts", "a driver hangs"],
)
@pytest.mark.parametrize("saved", [PENGUINS], indirect=True, ids=[""])
def test_a_new_process_starts_opencl_only_if_that_pays_and_is_safe(saved, preparation, starts):
    script = f"""
import sys, clcentroid
from clcentroid.scoring import batch
{preparation}
model, data = clcentroid.load_model(sys.argv[1]), clcentroid.load(sys.argv[2])
print(len([model.predict(data) for _ in range(4)]), "pyopencl" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script, *saved], capture_output=True, text=True)
    assert done.stdout == f"4 {starts}\n", done.stderr
