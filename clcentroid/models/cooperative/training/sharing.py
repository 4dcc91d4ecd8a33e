"""Models on small tables train side by side, and share the gradient engine's launches.

Each has a thread for its stack, but only one runs at a time, and always in the same order.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from clcentroid.data.table.instances import Instances
from clcentroid.display import progress_bar
from clcentroid.errors import NoRoomOnDeviceError
from clcentroid.scoring.blas import one_blas_thread

Ask = Callable[[Any], Any]

_FINISHED, _ABANDONED = object(), object()

_MOST_MODELS = 32
_MOST_CELLS = 1 << 18  # of a group's tables; one of this size keeps a device busy by itself

Item = TypeVar("Item")


def run_in_lockstep(
    works: Sequence[Callable[[Ask], object]], answer: Callable[[list[Any]], Sequence[Any]]
) -> None:
    """Each work gets a function to ask with. An exception anywhere ends them all."""
    workers: list[_Worker] = []
    try:
        workers.extend(map(_Worker, works))
        waiting: dict[_Worker, Any] = dict.fromkeys(workers)
        while waiting:
            asked = {worker: worker.resume(reply) for worker, reply in waiting.items()}
            asked = {worker: one for worker, one in asked.items() if one is not _FINISHED}
            replies = answer(list(asked.values())) if asked else []
            waiting = dict(zip(asked, replies, strict=True))
    finally:
        for worker in workers:
            worker.close()


class _Worker:
    def __init__(self, work: Callable[[Ask], object]) -> None:
        self._replies: SimpleQueue[Any] = SimpleQueue()
        self._questions: SimpleQueue[Any] = SimpleQueue()
        self._thread = Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    def resume(self, reply: Any) -> Any:
        self._replies.put(reply)
        if isinstance(question := self._questions.get(), BaseException):
            raise question
        return question

    def close(self) -> None:
        self._replies.put(_ABANDONED)
        self._thread.join()

    def _run(self, work: Callable[[Ask], object]) -> None:
        try:
            self._wait()
            work(self._ask)
            self._questions.put(_FINISHED)
        except BaseException as error:
            self._questions.put(error)

    def _ask(self, question: Any) -> Any:
        self._questions.put(question)
        return self._wait()

    def _wait(self) -> Any:
        if (reply := self._replies.get()) is _ABANDONED:
            raise GeneratorExit
        return reply


def groups(pairs: Iterable[tuple[Item, Instances]]) -> Iterator[list[tuple[Item, Instances]]]:
    group: list[tuple[Item, Instances]] = []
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
        from clcentroid.opencl.gradient.merging import train_together
        from clcentroid.opencl.runtime.selection import open_device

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
