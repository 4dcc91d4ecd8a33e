"""Spreading the work of classifiers over jobs and devices."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager

from clcentroid.arrays import Ints
from clcentroid.core.classifier import Classifier
from clcentroid.core.options import RunSettings
from clcentroid.core.parallel.runner import Runner, Task
from clcentroid.data.table.instances import Instances
from clcentroid.threads import core_count, limited


@contextmanager
def runner_for(settings: RunSettings, uses_device: bool) -> Iterator[Runner]:
    """A GPU serves one job at a time, and the other jobs train on their own cores if they may."""
    devices = []
    if uses_device and _is_in_local_jobs(settings):
        from clcentroid.opencl.runtime.selection import DEVICE_VARIABLE, for_jobs

        devices = [{DEVICE_VARIABLE: own} for own in for_jobs(settings.device, core_count())]
    with limited(settings.jobs), task_runner(settings.jobs, settings.scheduler, devices) as runner:
        yield runner


def task_runner(
    jobs: int | None = None, scheduler: str | None = None, devices: Sequence[Mapping[str, str]] = ()
) -> AbstractContextManager[Runner]:
    """For `devices`, see `Processes`."""
    if scheduler is not None:
        from clcentroid.core.parallel.cluster import Cluster

        return closing(Cluster(scheduler))
    if jobs not in (None, 1):
        from clcentroid.core.parallel.processes import Processes

        return closing(Processes(jobs, devices))
    return closing(Runner())


def for_worker(model: Classifier, settings: RunSettings) -> Classifier:
    """An untrained copy that keeps to its worker, and to the device that `runner_for` gave that."""
    device = model.run.device
    if settings.device is not None:
        device = None if _is_in_local_jobs(settings) else settings.device
    return model.make_copy(**vars(RunSettings(device)))


def build_in_jobs(model: Classifier, data: Instances, row_sets: Sequence[Ints]) -> list[Classifier]:
    """A copy to try for each row set, side by side if the model's settings ask for that."""
    if len(row_sets) == 1 or not model.run.is_parallel:
        return model.build_many(data, row_sets, [model.seed] * len(row_sets), describe=False)
    copy = for_worker(model, model.run)
    with runner_for(model.run, model.uses_device) as runner:
        return runner.results(
            [Task(_build, data, (copy, rows), model.uses_device) for rows in row_sets]
        )


def _build(data: Instances, model: Classifier, rows: Ints) -> Classifier:
    return model.build_many(data, [rows], [model.seed], describe=False)[0]


def _is_in_local_jobs(settings: RunSettings) -> bool:
    return settings.is_parallel and settings.scheduler is None
