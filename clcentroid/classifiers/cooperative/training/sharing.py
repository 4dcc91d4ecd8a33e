"""Models on small tables train side by side, and share the gradient engine's launches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from clcentroid.classifiers.common.blas import one_blas_thread
from clcentroid.data.table.instances import Instances
from clcentroid.errors import NoRoomOnDeviceError
from clcentroid.parallel.lockstep import Ask, run_in_lockstep
from clcentroid.progress import progress_bar

_MOST_MODELS = 32
_MOST_CELLS = 1 << 18  # of a group's tables; one of this size keeps a device busy by itself

Model = TypeVar("Model")


def groups(pairs: Iterable[tuple[Model, Instances]]) -> Iterator[list[tuple[Model, Instances]]]:
    group: list[tuple[Model, Instances]] = []
    for pair in pairs:
        if group and not _is_small([*group, pair]):
            yield group
            group = []
        group.append(pair)
        if not _is_small(group):  # before the next large table is made
            yield group
            group = []
    if group:
        yield group


def learn_together(
    works: Sequence[Callable[[Ask | None], object]], device: str | int | None, progress: bool
) -> None:
    """A work asks with its fits and their monitor for their parameters, or else trains alone."""

    def train(calls: list[Any]) -> Sequence[object]:
        # Imported late, so that a saved model predicts where OpenCL is absent.
        from clcentroid.device.gradient.merging import train_together
        from clcentroid.device.runtime.selection import open_device

        bar.update()
        return train_together(open_device(device, "gradient"), calls)

    if len(works) > 1:
        bar = progress_bar(progress, f"{len(works)} models", " stages")
        with suppress(NoRoomOnDeviceError), bar, one_blas_thread():
            run_in_lockstep(works, train)
            return
    for work in works:
        work(None)


def _is_small(group: Sequence[tuple[object, Instances]]) -> bool:
    return (
        len(group) <= _MOST_MODELS
        and sum(len(table) * table.num_attributes for _, table in group) <= _MOST_CELLS
    )
