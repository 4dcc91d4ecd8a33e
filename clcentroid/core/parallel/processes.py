"""Tasks in joblib's worker processes. They are spawned, as a forked child hangs in OpenCL."""

import atexit
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing, suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import joblib
from tqdm import tqdm

from clcentroid.core.parallel.runner import Reply, Runner, Task, work
from clcentroid.errors import ClcentroidError, log
from clcentroid.files import writing_temporary_files
from clcentroid.threads import cores_for

Devices = Sequence[Mapping[str, str]]  # for each, the environment variables that choose it

_DIED = "a worker process died, perhaps for lack of memory; try fewer jobs"
_POOL_LOCK = threading.RLock()  # joblib has one pool for the whole program


class Processes(Runner):
    """Each job gets a core and, if there are `devices`, one of them."""

    def __init__(self, jobs: int, devices: Devices) -> None:
        if jobs > (cores := joblib.cpu_count()):  # which knows a container's quota
            log.warning("this machine has %d cores, so only as many jobs run at once", cores)
        self.width, self._devices = min(cores_for(jobs), cores), devices
        self._files: dict[int, tuple[object, Path]] = {}  # by id; holding an object keeps it unique
        self._idle: Any = None  # the last call, if its workers are still there
        with writing_temporary_files():
            self._folder = tempfile.mkdtemp(prefix="clcentroid-")
        self._cleanup = ExitStack()
        self._cleanup.enter_context(_POOL_LOCK)
        self._cleanup.callback(shutil.rmtree, self._folder, ignore_errors=True)
        self._cleanup.callback(self._stop_workers)

    def as_completed(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
        left = {i: task._replace(shared=self._file_of(task.shared)) for i, task in enumerate(tasks)}
        devices = self._devices
        if 0 < len(devices) < self.width:  # tasks that need a device go first, in fewer jobs
            on_device = {i: left.pop(i) for i, task in enumerate(tasks) if task.uses_device}
            yield from self._run(on_device, len(devices), devices)
            devices = ()
        yield from self._run(left, self.width, devices)

    def close(self) -> None:
        with warnings.catch_warnings(action="ignore"):  # joblib warns when tasks are cancelled
            self._cleanup.close()

    def _run(self, left: dict[int, Task], jobs: int, devices: Devices) -> Iterator[tuple[int, Any]]:
        """A worker's death ends all running tasks. Each is repeated alone, to find the cause."""
        interrupted: list[int] = []
        while left:
            alone = bool(interrupted)
            batch = [interrupted.pop(0)] if alone else list(left)
            try:
                parallel, self._idle = self._parallel(jobs, devices), None
                replies = parallel([joblib.delayed(_work_on_file)(i, left[i]) for i in batch])
                for index, reply in self._cleanup.enter_context(closing(replies)):
                    del left[index]
                    yield index, reply.opened()
                self._idle = parallel
            except BrokenExecutor:
                if alone:
                    del left[batch[0]]
                    yield batch[0], ClcentroidError(_DIED)
                else:
                    interrupted = list(left)[:jobs]

    def _parallel(self, jobs: int, devices: Devices) -> Any:
        with joblib.parallel_config(
            "loky",
            inner_max_num_threads=1,
            initializer=_prepare_worker,
            initargs=(os.getpid(), self._folder, devices),
        ):
            return joblib.Parallel(
                max(jobs, 2),  # joblib would run a single job in this process
                pre_dispatch=jobs,
                batch_size=1,
                return_as="generator_unordered",
                max_nbytes=None,
            )

    def _stop_workers(self) -> None:
        """joblib keeps idle workers, with their device memory, until a task raises."""
        if self._idle is not None:
            with suppress(SystemExit):
                list(self._idle([joblib.delayed(sys.exit)()]))

    def _file_of(self, shared: object) -> Path:
        if id(shared) not in self._files:
            path = Path(self._folder, str(len(self._files)))
            with writing_temporary_files():
                joblib.dump(shared, path)
            self._files[id(shared)] = shared, path
        return self._files[id(shared)][1]


def _work_on_file(index: int, task: Task) -> tuple[int, Reply]:
    return index, work(task, _mapped(task.shared))


@cache
def _mapped(path: Path) -> object:
    """Every process maps the same arrays, rather than copying them. But Windows removes no file
    that is mapped, so there the rows would stay on the disk.
    """
    return joblib.load(path, mmap_mode=None if sys.platform == "win32" else "r")


def _prepare_worker(parent: int, folder: str, devices: Devices) -> None:
    os.environ["POCL_MAX_PTHREAD_COUNT"] = os.environ["POCL_CPU_MAX_CU_COUNT"] = "1"
    if devices:
        os.environ.update(devices[_claim_number(folder) % len(devices)])
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed worker would leak
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # signals are left to the parent
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_exit_with, args=(parent, folder), daemon=True).start()


def _claim_number(folder: str) -> int:
    """The lowest that no other worker has."""
    for number in count():
        with suppress(FileExistsError):
            (claim := Path(folder, f"worker-{number}")).mkdir()
            break
    atexit.register(shutil.rmtree, claim, ignore_errors=True)
    return number


def _exit_with(parent: int, folder: str) -> None:
    """If the parent is killed, tidy up for it."""
    if sys.platform == "win32":  # where a process never learns of a new parent
        import psutil

        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
    else:
        while os.getppid() == parent:
            time.sleep(0.2)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)
