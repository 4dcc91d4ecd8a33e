"""Limits on the cores, which change no model."""

import threading

import numpy as np
import pytest
from helpers import file_bytes

import clcentroid
from clcentroid import threads
from clcentroid.opencl.runtime.context import Context
from clcentroid.opencl.runtime.selection import choose
from clcentroid.sklearn import CooperativeClassifier


@pytest.mark.parametrize(
    ("variable", "jobs", "count"),
    [
        *[("", None, 8), ("3", None, 3), ("3,1", None, 3), ("0", None, 8), ("many", None, 8)],
        *[("", 2, 2), ("3", 5, 5), ("", 99, 8), ("1", -1, 8), ("", -3, 6), ("", -99, 1)],
    ],
)
def test_the_count_of_threads(monkeypatch, variable, jobs, count):
    monkeypatch.setattr(threads, "core_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    with threads.limited(jobs), threads.limited(None):
        assert threads.thread_count() == count


def test_threads_keep_the_order_and_start_no_others(monkeypatch):
    monkeypatch.setattr(threads, "core_count", lambda: 4)
    with threads.limited(4):
        found = list(threads.map_ahead(lambda item: (item, threads.thread_count()), range(20)))
    assert found == [(item, 1) for item in range(20)]


@pytest.fixture
def used(monkeypatch):
    """The compute units of each launch, and the threads that Python has started."""
    if choose("cpu", "gradient").handle.partition_max_sub_devices < 2:
        pytest.skip("this driver has one core, or cannot share them out")
    units, started = set(), []
    enqueue, start = Context.enqueue, threading.Thread.start
    monkeypatch.setattr(
        Context,
        "enqueue",
        lambda own, *rest: units.add(own.queue.device.max_compute_units) or enqueue(own, *rest),
    )
    monkeypatch.setattr(threading.Thread, "start", lambda own: started.append(own) or start(own))
    return units, started


def test_one_job_takes_one_core_and_gives_the_same_model(used):
    units, started = used
    points = np.random.default_rng(0).normal(size=(40_000, 6))
    data = clcentroid.Instances.from_arrays(points, points[:, 0] * points[:, 1] > points[:, 2])

    def trained(jobs):
        options = {"effort": "fast", "epochs": 1, "device": "cpu", "jobs": jobs}
        return file_bytes(clcentroid.create("cooperative", **options).build_classifier(data))

    alone = trained(1)
    assert (units, [one for one in started if "ThreadPool" in one.name]) == ({1}, [])
    assert trained(2) == alone
    assert units == {1, 2}
    assert any("ThreadPool" in one.name for one in started)


@pytest.mark.parametrize(("variable", "jobs"), [("1", None), ("", 1), ("", -1000)])
def test_an_estimator_and_a_swarm_keep_to_their_cores(used, monkeypatch, iris, variable, jobs):
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    estimator = CooperativeClassifier(n_jobs=jobs, device="cpu", effort="fast", epochs=1)
    estimator.fit(iris.to_numpy()[:, :-1], iris.classes)
    clcentroid.create("single", iterations=2, device="cpu", jobs=jobs).build_classifier(iris)
    assert used[0] == {1}
