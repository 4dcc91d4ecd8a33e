"""Tasks in processes of this machine. They are spawned, as a forked child hangs in OpenCL."""

import os
import shutil
import signal
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import cache
from pathlib import Path
from typing import Any

import joblib
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from clcentroid.errors import ClcentroidError, describe, log
from clcentroid.parallel.runner import Reply, Runner, Task, work

_ATTEMPTS = 2
_THREAD_LIMITS = """OMP_NUM_THREADS OPENBLAS_NUM_THREADS MKL_NUM_THREADS VECLIB_MAXIMUM_THREADS
    POCL_MAX_PTHREAD_COUNT POCL_CPU_MAX_CU_COUNT"""


class Processes(Runner):
    """Each job has a process and a share of the cores, so one that dies takes no other with it.

    `devices` has, for each device that a job should have to itself, the environment variables
    that choose it. If there are any, tasks that use a device run only in those jobs.
    """

    def __init__(self, jobs: int, devices: Sequence[Mapping[str, str]]) -> None:
        cores = joblib.cpu_count()
        if jobs > cores:
            log.warning("this machine has %d cores, so only as many jobs run at once", cores)
        self.width = cores if jobs == -1 else min(jobs, cores)
        self._threads = dict.fromkeys(_THREAD_LIMITS.split(), str(cores // self.width))
        self._devices = devices
        self._pools: dict[int, ProcessPoolExecutor] = {}
        self._folder = tempfile.TemporaryDirectory(prefix="clcentroid-", ignore_cleanup_errors=True)
        self._files: dict[int, tuple[object, Path]] = {}  # by id; holding an object keeps it unique

    def as_completed(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
        waiting, deaths = dict(enumerate(tasks)), Counter[int]()
        running: dict[Future[Reply], tuple[int, int]] = {}
        while waiting or running:
            for job in sorted(set(range(self.width)) - {job for job, _ in running.values()}):
                index = next((i for i, task in waiting.items() if self._suits(task, job)), None)
                if index is not None:
                    running[self._start(waiting.pop(index), job)] = job, index
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, index = running.pop(future)
                if not isinstance(future.exception(), BrokenProcessPool):
                    yield index, future.result().opened()
                    continue
                self._pools.pop(job).shutdown(kill_workers=True)
                deaths[index] += 1
                if deaths[index] < _ATTEMPTS:
                    waiting = {index: tasks[index]} | waiting
                else:
                    cause = "a worker process died, perhaps for lack of memory; try fewer jobs"
                    yield index, ClcentroidError(cause)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.shutdown(kill_workers=True)
        self._folder.cleanup()

    def _suits(self, task: Task, job: int) -> bool:
        return not (task.uses_device and 0 < len(self._devices) <= job)

    def _start(self, task: Task, job: int) -> "Future[Reply]":
        if job not in self._pools:
            self._pools[job] = ProcessPoolExecutor(
                max_workers=1,
                env=self._threads | dict(self._devices[job] if job < len(self._devices) else {}),
                initializer=_follow_parent,
                initargs=(os.getpid(), self._folder.name),
            )
        future: Future[Reply] = Future()
        try:
            call = task.function, self._file_of(task.shared), task.arguments
            future = self._pools[job].submit(_work_on_file, *call)
        except BrokenProcessPool as error:  # it died while idle
            future.set_exception(error)
        return future

    def _file_of(self, shared: object) -> Path:
        if id(shared) not in self._files:
            path = Path(self._folder.name, str(len(self._files)))
            try:
                joblib.dump(shared, path)
            except OSError as error:
                raise ClcentroidError(
                    f"cannot write the jobs' data to {path.parent}: {describe(error)}"
                ) from error
            self._files[id(shared)] = shared, path
        return self._files[id(shared)][1]


def _work_on_file(function: Callable[..., Any], path: Path, arguments: tuple[Any, ...]) -> Reply:
    return work(function, _mapped(path), arguments)


@cache
def _mapped(path: Path) -> object:
    """Every process maps the same arrays, rather than copying them."""
    return joblib.load(path, mmap_mode="r")


def _follow_parent(parent: int, folder: str) -> None:
    """Leave signals to the parent. If it is killed, tidy up for it and follow it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere a process never learns of a new parent
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        threading.Thread(target=watch, daemon=True).start()
