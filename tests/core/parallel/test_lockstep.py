import threading
from functools import partial

import pytest
from clcentroid.models.cooperative.training.sharing import run_in_lockstep


def count_down(start, log, ask):
    try:
        while start:
            start = ask(start)
    finally:
        log.append(start)


def test_the_questions_of_a_round_are_answered_together():
    rounds, ends = [], []

    def answer(questions):
        rounds.append(questions)
        return [question - 1 for question in questions]

    run_in_lockstep([partial(count_down, start, ends) for start in (2, 0, 3)], answer)
    assert (rounds, ends) == ([[2, 3], [1, 2], [1]], [0, 0, 0])


def fail(*_):
    raise ValueError("no good")


def interrupt(_):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("second", "answer", "error", "expected"),
    [(fail, list, ValueError, [5]), (id, interrupt, KeyboardInterrupt, [5, 7])],
)
def test_an_exception_ends_every_work(second, answer, error, expected):
    threads, ends = threading.active_count(), []
    with pytest.raises(error):
        run_in_lockstep(
            [partial(count_down, 5, ends), second, partial(count_down, 7, ends)], answer
        )
    assert (ends, threading.active_count()) == (expected, threads)
