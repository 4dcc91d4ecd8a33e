"""Running independent tasks: in this process, in several, or on a Dask cluster."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

from clcentroid.core.parallel.runner import Runner


@contextmanager
def task_runner(
    jobs: int = 1, scheduler: str | None = None, devices: Sequence[Mapping[str, str]] = ()
) -> Iterator[Runner]:
    """With `jobs` -1, every core works. For `devices`, see `Processes`."""
    runner = Runner()
    if scheduler is not None:
        from clcentroid.core.parallel.cluster import Cluster

        runner = Cluster(scheduler)
    elif jobs != 1:
        from clcentroid.core.parallel.processes import Processes

        runner = Processes(jobs, devices)
    with closing(runner):
        yield runner
