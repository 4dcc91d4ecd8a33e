"""What every way of running tasks offers. This one runs them in line."""

import logging
from collections.abc import Callable, Iterator, Sequence
from logging.handlers import BufferingHandler
from typing import Any, NamedTuple

from clcentroid.errors import ClcentroidError, log


class Task(NamedTuple):
    """The call `function(shared, *arguments)`. A worker receives each `shared` object once."""

    function: Callable[..., Any]
    shared: Any
    arguments: tuple[Any, ...] = ()
    uses_device: bool = False

    def result_or_error(self, shared: object) -> Any:
        try:
            return self.function(shared, *self.arguments)
        except ClcentroidError as error:
            return error


class Runner:
    width = 1  # tasks that run at once

    def results(self, tasks: Sequence[Task]) -> list[Any]:
        """In order. Of several errors the first task's is raised, whichever worker is fastest."""
        done: dict[int, Any] = {}
        ordered: list[Any] = []
        for index, result in self.as_completed(tasks):
            done[index] = result
            while len(ordered) in done:
                if isinstance(result := done.pop(len(ordered)), ClcentroidError):
                    raise result
                ordered.append(result)
        return ordered

    def as_completed(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
        """Each task's position, with its result or with the ClcentroidError that ended it."""
        for index, task in enumerate(tasks):
            yield index, task.result_or_error(task.shared)

    def close(self) -> None:
        pass


class Reply(NamedTuple):
    """What a worker sends back."""

    result: Any
    notices: list[str]

    def opened(self) -> Any:
        for notice in self.notices:
            log.warning("%s", notice)
        return self.result


def work(task: Task, shared: object) -> Reply:
    """Carry out a task in a worker, whose notices the user would not see otherwise."""
    kept = BufferingHandler(capacity=10_000)
    kept.setLevel(logging.WARNING)
    log.addHandler(kept)
    try:
        result = task.result_or_error(shared)
    finally:
        log.removeHandler(kept)
    return Reply(result, list(dict.fromkeys(record.getMessage() for record in kept.buffer)))
