"""However a driver says that its memory has run out, training goes on with less at a time."""

import gc
import weakref
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import TINY, accuracy, file_bytes

import clcentroid
from clcentroid.opencl.pso.iterations import StagedIteration
from clcentroid.opencl.runtime.bindings import cl
from clcentroid.opencl.runtime.context import Kernel
from clcentroid.opencl.runtime.selection import open_device

ROOM = 1 << 20  # bytes, for all buffers together
QUICK = {"effort": "fast", "epochs": 2}


def driver_error(name):
    record = cl._cl._ErrorRecord(msg="", code=getattr(cl.status_code, name), routine="a call")
    return cl.RuntimeError(record)


@pytest.fixture
def small_driver(monkeypatch):
    """Makes the driver fail at some stage, whenever the live buffers exceed ROOM."""
    sizes = {}

    def install(stage, code):
        def is_full():
            return sum(sizes.values()) > ROOM

        class Counted(cl.Buffer):
            def __init__(self, *arguments, **keywords):
                super().__init__(*arguments, **keywords)
                sizes[key := object()] = self.size
                weakref.finalize(self, sizes.pop, key)
                if stage == "allocation" and is_full():
                    raise driver_error(code)

        def failing(*arguments, **keywords):
            if not is_full():
                return real(*arguments, **keywords)
            if stage != "event":
                raise driver_error(code)
            return SimpleNamespace(command_execution_status=getattr(cl.status_code, code))

        monkeypatch.setattr(cl, "Buffer", Counted)
        calls = {"wait": (cl.CommandQueue, "finish"), "read": (cl, "enqueue_copy")}
        if stage == "wait":  # which comes only between launches
            context = open_device(None, "gradient", products=0)
            monkeypatch.setattr(context, "plan", replace(context.plan, unit_products=1))
        if stage != "allocation":
            real = getattr(*(call := calls.get(stage, (Kernel, "enqueue"))))
            monkeypatch.setattr(*call, failing)

    gc.disable()  # a failed attempt must free its buffers at once
    yield install
    gc.enable()


@pytest.fixture(scope="module")
def data():
    points = np.random.default_rng(0).normal(size=(20_000, 3))
    return clcentroid.Instances.from_arrays(points, np.where(points[:, 0] > 0, "a", "b"))


@pytest.mark.parametrize(
    ("stage", "code"),
    [
        ("allocation", "MEM_OBJECT_ALLOCATION_FAILURE"),
        ("allocation", "INVALID_BUFFER_SIZE"),
        ("launch", "OUT_OF_RESOURCES"),
        ("event", "MEM_OBJECT_ALLOCATION_FAILURE"),
        ("wait", "OUT_OF_HOST_MEMORY"),
        ("read", "EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST"),
    ],
)
def test_the_blocks_are_halved(small_driver, data, caplog, stage, code):
    caplog.set_level("INFO", "clcentroid")
    small_driver(stage, code)
    model = clcentroid.create("cooperative", **QUICK).build_classifier(data)
    assert "do not fit the device, so they go in" in caplog.text
    assert accuracy(model, data[:200]) > 0.95


def test_each_of_many_models_halves_as_it_would_alone(small_driver, data, caplog):
    caplog.set_level("INFO", "clcentroid")
    small_driver("launch", "OUT_OF_RESOURCES")
    base = clcentroid.create("cooperative", **QUICK)
    _, second = base.build_many(data, [slice(None)] * 2, [5, 1])
    assert "do not fit the device, so they go in" in caplog.text
    assert file_bytes(second) == file_bytes(base.build_classifier(data))


def test_another_failure_of_a_kernel_is_an_error(small_driver, data, caplog):
    caplog.set_level("INFO", "clcentroid")
    small_driver("event", "INVALID_COMMAND_QUEUE")
    with pytest.raises(clcentroid.ClcentroidError, match=r"failed: .*INVALID_COMMAND_QUEUE"):
        clcentroid.create("cooperative", **QUICK).build_classifier(data)
    assert "do not fit" not in caplog.text


def test_swarms_that_do_not_fit_together_give_the_same_model(iris, monkeypatch):
    monkeypatch.setenv("CLCENTROID_KERNEL_SHAPE", "group")
    model, start, refused = clcentroid.create("single", **TINY), StagedIteration.__init__, []

    def files():
        return list(map(file_bytes, model.build_many(iris, [slice(None)] * 3, range(3))))

    usual = files()

    def one_at_most(iteration, batch):
        if len(batch) > 1:
            refused.append(len(batch))
            raise driver_error("OUT_OF_RESOURCES")
        start(iteration, batch)

    monkeypatch.setattr(StagedIteration, "__init__", one_at_most)
    assert files() == usual
    assert refused
