"""Jobs and a real Dask cluster on loopback give what one process gives, whatever is killed."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
import pytest
from helpers import IRIS, PENGUINS, file_bytes

import clcentroid
from clcentroid import ClcentroidError, Evaluation
from clcentroid.core.parallel.jobs import task_runner
from clcentroid.core.parallel.runner import Task
from clcentroid.models.baselines.naive_bayes import NaiveBayes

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


def stored():
    if Path("runs.db").exists():
        with suppress(sqlite3.Error), closing(sqlite3.connect("runs.db")) as database:
            return database.execute("SELECT count(*) FROM runs").fetchone()[0]
    return 0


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

    tasks = [Task(slowly, Traced())] * 24
    with task_runner(scheduler=scheduler) as runner:
        for pause in (2.5, 0):  # every 2 seconds, Dask drops copies that no task waits for
            wait_for(lambda: len(set(runner.results(tasks))) == 2)
            time.sleep(pause)
    assert {file.read_text() for file in tmp_path.iterdir()} == {"x"}


def test_a_lost_client_leaves_no_data_on_the_cluster(scheduler):
    import distributed

    def held(dask_worker):
        return len(dask_worker.data), sorted(dask_worker.plugins)

    program = f"""if True:
        import os
        from clcentroid.core.parallel.jobs import task_runner
        from clcentroid.core.parallel.runner import Task
        with task_runner(scheduler={scheduler!r}) as runner:
            os._exit(sum(runner.results([Task(len, "abc")] * 2)))
    """
    with distributed.Client(scheduler, set_as_default=False) as client:
        empty = {worker: (0, plugins) for worker, (_, plugins) in client.run(held).items()}
        assert subprocess.run([sys.executable, "-c", program]).returncode == 6
        wait_for(lambda: client.run(held) == empty)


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
    assert {threads for _, threads in results} == {1}


def test_a_device_serves_one_task_at_a_time(tmp_path):
    def use(shared):
        (busy := tmp_path / os.environ["WHICH"]).mkdir()  # raises if another task has the card
        time.sleep(0.2)
        busy.rmdir()
        return os.environ["WHICH"]

    with task_runner(2, devices=[{"WHICH": "card"}]) as runner:
        assert runner.results([Task(use, None, (), True)] * 6) == ["card"] * 6


def test_each_job_has_its_own_device_and_ends_with_the_runner(tmp_path):
    def meet(shared):
        (tmp_path / os.environ["WHICH"]).touch()
        while len(list(tmp_path.glob("card*"))) < 2 and time.time() < shared:
            time.sleep(0.02)
        return os.environ["WHICH"], os.getpid()

    with task_runner(2, devices=[{"WHICH": "card0"}, {"WHICH": "card1"}]) as runner:
        workers = dict(runner.results([Task(meet, time.time() + 60, (), True)] * 2))
    assert sorted(workers) == ["card0", "card1"]
    assert not any(map(psutil.pid_exists, workers.values()))


def test_an_error_ends_the_other_jobs(recwarn):
    def refuse_or_wait(shared, seconds):
        time.sleep(seconds)
        raise ClcentroidError(f"after {seconds}")

    with pytest.raises(ClcentroidError, match=r"after 0$"), task_runner(2) as runner:
        runner.results([Task(refuse_or_wait, None, (seconds,)) for seconds in (0, 600, 600)])
    assert not recwarn.list


def test_two_threads_can_use_jobs(iris):
    def experiment(jobs):
        return timeless(clcentroid.compare(["j48"], [iris], runs=8, jobs=jobs))

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(experiment, [2, 2])) == [experiment(1)] * 2


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_an_interrupted_command_leaves_no_worker(monkeypatch, tmp_path, name):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    words = ["compare", "j48", "-t", PENGUINS, "--runs", "2000", "--store", "runs.db"]
    command = psutil.Popen(
        [sys.executable, "-m", "clcentroid", *words, "--jobs", "2"],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for(lambda: stored() > 20)
    family = command.children(recursive=True)
    os.killpg(command.pid, getattr(signal, name))
    assert command.communicate()[1] in ("clcentroid: interrupted\n", "clcentroid: terminated\n")
    wait_for(lambda: not any(p.is_running() and p.status() != "zombie" for p in family))
    assert not list(tmp_path.glob("clcentroid-*"))


def test_a_killed_command_resumes(process, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    words = ["compare", "j48", "-t", PENGUINS, "--runs", "150", "--measure", "kappa", "leaves"]

    first = psutil.Popen(
        [sys.executable, "-m", "clcentroid", *words, "--store", "runs.db", "--jobs", "2"]
    )
    wait_for(lambda: stored() > 3)
    family = [first, *first.children(recursive=True)]
    if sys.platform != "win32":  # whose pair of sockets, for signals, counts as a connection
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


def test_jobs_end_without_a_warning_of_leaked_semaphores(process):
    done = process("evaluate", "cooperative", "-t", IRIS, "-x", 2, "--epochs", 2, "--jobs", 2)
    assert "Correctly Classified" in done.out
    assert "leaked" not in done.err


def test_an_adaptive_cluster_without_a_worker(iris, caplog):
    import distributed

    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=0, **settings) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="200ms", wait_count=50)
        found = clcentroid.compare(["j48"], [iris], folds=2, scheduler=cluster.scheduler_address)
    assert timeless(found) == timeless(clcentroid.compare(["j48"], [iris], folds=2))
    assert "has no workers yet" in caplog.text


def test_a_worker_that_joins_later_is_checked_too(scheduler):
    with task_runner(scheduler=scheduler) as runner:
        runner._digest = "other"
        with pytest.raises(ClcentroidError, match="runs other code"):
            runner.results([Task(abs, 1)])
