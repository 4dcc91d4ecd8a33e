"""Running independent tasks, in this process or in several."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from clcentroid.errors import ClcentroidError

Task = Callable[[], Any]
Runner = Callable[[Sequence[Task]], list[Any]]

_SHARED_BYTES = 1 << 14  # larger arrays reach the workers through one shared memory map


@contextmanager
def task_runner(jobs: int) -> Iterator[Runner]:
    """A function from tasks to their results, in order. With `jobs` -1, every core works."""
    if jobs == 1:
        yield lambda tasks: [task() for task in tasks]
        return

    import joblib
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    def run(tasks: Sequence[Task]) -> list[Any]:
        try:
            results = list(pool(joblib.delayed(_result_or_error)(task) for task in tasks))
        except TerminatedWorkerError as error:
            raise ClcentroidError(
                "a worker process died, perhaps for lack of memory; try fewer jobs"
            ) from error
        for result in results:
            if isinstance(result, ClcentroidError):
                raise result
        return results

    # These workers are spawned, not forked: a forked child hangs in OpenCL.
    with joblib.Parallel(
        jobs,
        backend="loky",
        initializer=_leave_interrupts_to_the_parent,
        max_nbytes=_SHARED_BYTES,
        batch_size=1,
        pre_dispatch="all",
    ) as pool:
        yield run


def _leave_interrupts_to_the_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _result_or_error(task: Task) -> Any:
    """Errors travel as results, so the first task's is reported, whichever worker is fastest."""
    try:
        return task()
    except ClcentroidError as error:
        return error
