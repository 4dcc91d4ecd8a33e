"""The limit on BLAS's threads is lifted again, however threads overlap."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import ThreadpoolController

import clcentroid
from clcentroid import blas


@pytest.fixture
def counts():
    """Of the libraries that clcentroid limits, which start at 3 threads."""
    libraries = blas._libraries()
    with ThreadpoolController().limit(limits=3, user_api="blas"):
        yield lambda: {library.get_num_threads() for library in libraries}


def overlap(look):
    """Two threads enter, and leave in the same order. What each sees after each of the steps."""
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        limits = {thread: blas.one_blas_thread() for thread in (first, second)}
        steps = [(thread, limit.__enter__) for thread, limit in limits.items()]
        steps += [(t, lambda t=t: limits[t].__exit__(None, None, None)) for t in limits]
        for thread, step in steps:
            thread.submit(step).result()
            yield [one.submit(look).result() for one in limits]


class Shared:
    count = 3

    def get_num_threads(self):
        return self.count

    def set_num_threads(self, count):
        self.count = count


class ForEachThread(Shared, threading.local):
    """As MKL is."""


@pytest.mark.parametrize(
    ("kind", "seen"),
    [(Shared, [[1, 1], [1, 1], [1, 1], [3, 3]]), (ForEachThread, [[1, 3], [1, 1], [3, 1], [3, 3]])],
)
def test_a_thread_has_the_limit_until_it_leaves(monkeypatch, kind, seen):
    library = kind()
    monkeypatch.setattr(blas, "_libraries", lambda: [library])
    assert list(overlap(library.get_num_threads)) == seen


def test_an_error_lifts_the_limit(counts):
    def fail():
        with blas.one_blas_thread(), blas.one_blas_thread():
            raise KeyError(counts())

    with pytest.raises(KeyError, match=r"\{1\}"):
        fail()
    assert counts() == {3}


def test_training_and_predicting_from_threads(counts, iris):
    def trained(_):
        return clcentroid.create("cooperative", effort="fast").build_classifier(iris)

    with ThreadPoolExecutor(6) as pool:
        model, _ = pool.map(trained, range(2))
        assert counts() == {3}
        for ask in (model.predict, model.contributions, model.novelty):
            list(pool.map(ask, [iris] * 30))
            assert counts() == {3}
