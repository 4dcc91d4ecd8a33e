import io
import tempfile
from contextlib import closing, contextmanager

import numpy as np
import pandas as pd
import pytest

import clcentroid
from clcentroid import ClcentroidError
from clcentroid.core.parallel.processes import Processes
from clcentroid.core.parallel.runner import Task
from clcentroid.data.io.saving import write_arff
from clcentroid.data.io.streaming.storage import Budget

resource = pytest.importorskip("resource")

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 4)), columns=[*"abcd"])


@contextmanager
def refused_for_lack_of_room():
    """No file can grow beyond a few bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    folder = tempfile.gettempdir()
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(ClcentroidError) as error:
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert str(error.value).startswith(f"cannot write a temporary file in {folder}: ")
    assert "TMPDIR" in str(error.value)


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_training_in_blocks(monkeypatch, form):
    monkeypatch.setattr(Budget, "table_bytes", 40_000)
    getattr(FRAME, f"to_{form}")("data", index=False)
    model = clcentroid.create("cooperative")
    with refused_for_lack_of_room():
        model.build_from_file("data", "1G")


def test_parquet_from_a_pipe(monkeypatch):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(Pipe(FRAME.to_parquet()))))
    with refused_for_lack_of_room():
        clcentroid.load("-")


def test_the_rows_of_a_large_arff_file_wait_on_disk():
    notes = pd.DataFrame({"note": ["x" * 100_000] * 200, "class": "a"})
    with refused_for_lack_of_room():
        write_arff([clcentroid.Instances.from_frame(notes)], io.BytesIO())


def test_the_data_of_parallel_jobs():
    with closing(Processes(1, ())) as runner, refused_for_lack_of_room():
        list(runner.as_completed([Task(len, FRAME.to_numpy(), ())]))
