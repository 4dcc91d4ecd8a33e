"""Tasks on an existing Dask cluster. This process only connects out; it listens on no port."""

import asyncio
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from typing import Any

from clcentroid.core.parallel.runner import Reply, Runner, Task, work
from clcentroid.errors import ClcentroidError, describe, log, needs_extra, quoted
from clcentroid.files import own_digest

with needs_extra("dask", "using a scheduler"):
    import distributed

_PATIENCE_SECONDS = 4
_GROWING_WIDTH = 8  # tasks to make for a cluster that adds workers only as tasks wait


class Cluster(Runner):
    """Dask itself repeats the tasks of a worker that dies."""

    def __init__(self, address: str) -> None:
        self._address, self._digest = address, own_digest()
        self._shared: dict[int, tuple[Any, ...]] = {}  # by id: the future, then what to hold on to
        with self._reporting("cannot reach"):
            with ThreadPoolExecutor(1) as thread:  # a notebook's own thread has a loop already
                thread.submit(asyncio.run, _greet(address)).result()
            self._client = distributed.Client(
                address, timeout=_PATIENCE_SECONDS, set_as_default=False
            )
        try:
            with self._reporting("lost"):
                self.width = max(self._awaited_width(), self._checked_workers())
        except BaseException:
            self.close()
            raise

    def as_completed(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
        with self._reporting("lost"):
            positions = {self._submit(task): index for index, task in enumerate(tasks)}
        for future in distributed.as_completed(list(positions), loop=self._client.loop):
            with self._reporting("lost"):
                try:
                    result = future.result().opened()
                except distributed.KilledWorker:
                    result = ClcentroidError("its workers kept dying, perhaps for lack of memory")
            yield positions.pop(future), result
            future.release()

    def close(self) -> None:
        self._client.close()

    def _awaited_width(self) -> int:
        """Returns once there is a worker. An adaptive cluster starts one only for a task."""
        if self._client.nthreads():
            return 1
        log.warning(
            f"the scheduler {self._address} has no workers yet, so this waits for one; unless the "
            f"cluster starts them itself, run: dask worker {self._address}"
        )
        self._client.submit(int, pure=False).result()
        return _GROWING_WIDTH

    def _checked_workers(self) -> int:
        versions = self._client.run(version, "clcentroid", on_error="return")
        for worker, theirs in versions.items():
            if theirs != version("clcentroid"):
                has = f"version {theirs}" if isinstance(theirs, str) else "none"
                raise ClcentroidError(
                    f"the worker {worker} needs clcentroid {version('clcentroid')}, but has {has}"
                )
        for worker, theirs in self._client.run(own_digest, on_error="return").items():
            if theirs != self._digest:
                raise _other_code(worker)
        return len(versions)

    def _submit(self, task: Task) -> Any:
        bare, ours = task._replace(shared=None), self._digest

        def run(shared: object) -> Reply:  # Dask would search plain arguments for tasks of its own
            if _worker_digest() != ours:  # it may have joined since the others were checked
                raise _other_code(distributed.get_worker().address)
            return work(bare, shared)

        return self._client.submit(run, self._future_of(task.shared), pure=False)

    def _future_of(self, shared: object) -> Any:
        """As a task's result, which unlike scattered data survives the loss of every worker."""
        if id(shared) not in self._shared:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                future = self._client.submit(lambda: shared, pure=False)
            # Dask drops a worker's copy, even a scattered one, when no task waits for it. These
            # wait for ever. A WorkerPlugin would keep the data too, but outlive a killed client.
            waiters = [
                self._client.submit(id, future, resources={"clcentroid-never": 1}, pure=False)
                for _ in range(self.width)
            ]
            self._shared[id(shared)] = future, shared, waiters
        return self._shared[id(shared)][0]

    @contextmanager
    def _reporting(self, fault: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, distributed.CancelledError) as error:
            cause = "no answer" if isinstance(error, OSError) else describe(error)
            raise ClcentroidError(
                f"{fault} the scheduler {quoted(self._address)}: {cause}"
            ) from error


@cache
def _worker_digest() -> str:
    return own_digest()


def _other_code(worker: str) -> ClcentroidError:
    return ClcentroidError(
        f"the worker {worker} runs other code of clcentroid than this process; "
        "install the same on both, and start them again"
    )


async def _greet(address: str) -> None:
    """A Client would wait for ever on a port that accepts a connection and says nothing."""
    arguments = distributed.Security().get_connection_args("client")
    async with distributed.rpc(address, connection_args=arguments) as peer:
        identity = await asyncio.wait_for(peer.identity(), _PATIENCE_SECONDS)
    if identity.get("type") != "Scheduler":
        raise ValueError(f"this is the address of a {identity.get('type')}")
