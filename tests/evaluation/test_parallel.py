"""Jobs and a real Dask cluster on loopback give what one process gives, whatever is killed."""

import json
import os
import socket
import sqlite3
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
import pytest
from helpers import IRIS, PENGUINS, file_bytes

import clcentroid
from clcentroid import ClcentroidError, Evaluation
from clcentroid.classifiers.bayes.naive_bayes import NaiveBayes
from clcentroid.parallel import task_runner
from clcentroid.parallel.runner import Task

pytestmark = pytest.mark.slow

CLASSIFIERS = [
    "j48",
    "stepwise --particles 20 --iterations 10",
    "cooperative --max-centroids 6 --epochs 2",
    "psbml --grid 2 --epochs 2",
]


def timeless(comparison):
    assert not any(result.error for result in comparison.results)
    return [
        (r.data, r.classifier, r.run, {k: v for k, v in r.measures.items() if "seconds" not in k})
        for r in comparison.results
    ]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def fatal_once(marker):
    """A classifier that kills the first process to reach its second run."""

    class Fatal(NaiveBayes):
        def _fit(self, data):
            if self.seed == 2 and not marker.exists():
                marker.touch()
                os._exit(1)
            super()._fit(data)

    return Fatal()


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    file = folder / "scheduler.json"
    common = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", file]
    common += ["--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*words):
            process = psutil.Popen([sys.executable, "-m", "dask", *words, *common], cwd=folder)
            stack.callback(lambda: [p.kill() for p in [*process.children(True), process]])

        start("scheduler", "--port", "0")
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        start("worker", "--nworkers", "2", "--nthreads", "1")
        address = json.loads(file.read_text())["address"]
        import distributed

        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address


@pytest.fixture(params=["jobs", "dask"])
def parallel(request):
    if request.param == "jobs":
        return {"jobs": 2}
    return {"scheduler": request.getfixturevalue("scheduler")}


def test_experiments_are_identical(parallel):
    serial, spread = (
        clcentroid.compare(CLASSIFIERS, [IRIS, PENGUINS], runs=2, **how) for how in ({}, parallel)
    )
    assert timeless(serial) == timeless(spread)


@pytest.mark.parametrize("base", [{"base": "j48"}, {"base": "single", "base__particles": 9}])
def test_psbml_s_nodes_are_identical(parallel, penguins, base):
    serial, spread = (
        clcentroid.create("psbml", grid=3, epochs=2, **base, **how).build_classifier(penguins)
        for how in ({}, parallel)
    )
    assert file_bytes(serial) == file_bytes(spread)


def test_folds_are_identical_and_notices_arrive(parallel, iris, caplog):
    reports = []
    for how in ({}, parallel):
        caplog.clear()
        evaluation = Evaluation(iris)
        evaluation.crossvalidate_model(clcentroid.create("psbml", epochs=2, **how), iris, 3)
        reports.append(evaluation.summary())
        assert "the grid shrinks" in caplog.text
    assert reports[0] == reports[1]


def test_each_worker_receives_the_data_once(scheduler, tmp_path):
    class Traced:
        def __reduce__(self):
            return arrive, ()

    def arrive():
        with (tmp_path / str(os.getpid())).open("a") as file:
            file.write("x")
        return Traced()

    def slowly(shared):
        time.sleep(0.1)
        return os.getpid()

    tasks, workers = [Task(slowly, Traced())] * 8, set()
    with task_runner(scheduler=scheduler) as runner:
        for pause in (2.5, 0):  # Dask tidies every 2 seconds
            workers |= set(runner.results(tasks))
            time.sleep(pause)
    assert len(workers) == 2
    assert [(tmp_path / str(worker)).read_text() for worker in workers] == ["x", "x"]


def test_a_killed_worker_loses_nothing(parallel, iris, tmp_path):
    classifiers = {"bayes": fatal_once(tmp_path / "killed")}
    spread = clcentroid.compare(classifiers, [iris], runs=5, **parallel)
    assert (tmp_path / "killed").exists()
    assert timeless(spread) == timeless(clcentroid.compare(classifiers, [iris], runs=5))


def test_a_run_that_always_kills_its_worker_fails_alone(iris):
    class Deadly(NaiveBayes):
        def _fit(self, data):
            os._exit(1)

    results = clcentroid.compare([Deadly(), "j48"], [iris], runs=1, jobs=2).results
    assert "a worker process died" in results[0].error
    assert results[1].measures["percent_correct"] > 85


def test_jobs_share_out_the_cores_and_the_devices():
    def seen(shared):
        time.sleep(0.2)
        return os.environ.get("WHICH"), int(os.environ["POCL_MAX_PTHREAD_COUNT"])

    with task_runner(2, devices=[{"WHICH": "card"}]) as runner:
        results = runner.results([Task(seen, None, (), uses) for uses in (True, True, False)])
    assert [which for which, _ in results] == ["card", "card", None]
    assert 0 < 2 * results[0][1] <= os.cpu_count()


def test_a_killed_command_resumes(process, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    words = ["compare", "j48", "-t", PENGUINS, "--runs", "150", "--measure", "kappa", "leaves"]

    def stored():
        with suppress(sqlite3.Error), closing(sqlite3.connect("runs.db")) as database:
            return database.execute("SELECT count(*) FROM runs").fetchone()[0]
        return 0

    first = psutil.Popen(
        [sys.executable, "-m", "clcentroid", *words, "--store", "runs.db", "--jobs", "2"]
    )
    wait_for(lambda: Path("runs.db").exists() and stored() > 3)
    family = [first, *first.children(recursive=True)]
    assert not any(member.net_connections() for member in family)
    assert list(tmp_path.glob("clcentroid-*"))
    first.kill()
    first.wait()
    wait_for(lambda: not any(p.is_running() and p.status() != "zombie" for p in family))

    assert not list(tmp_path.glob("clcentroid-*"))

    before = stored()
    assert before < 150
    resumed = process(*words, "--store", "runs.db")
    assert f"{before} of 150 runs are in the store" in resumed.err
    assert (resumed.out, stored()) == (process(*words, "--no-store").out, 150)


@pytest.mark.parametrize("listens", [False, True])
def test_an_unreachable_scheduler(iris, listens):
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        if listens:
            mute.listen()
        with pytest.raises(ClcentroidError, match="cannot reach the scheduler"):
            clcentroid.compare(["j48"], [iris], scheduler=f"127.0.0.1:{mute.getsockname()[1]}")
