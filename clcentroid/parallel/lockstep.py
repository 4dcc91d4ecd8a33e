"""Ordinary functions that each pause at a question, so that all questions are answered at once.

Each has a thread for its stack, but only one runs at a time, and always in the same order.
"""

from collections.abc import Callable, Sequence
from queue import SimpleQueue
from threading import Thread
from typing import Any

Ask = Callable[[Any], Any]

_FINISHED, _ABANDONED = object(), object()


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
