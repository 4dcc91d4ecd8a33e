import numpy as np
import pandas as pd
import pytest
from helpers import Majority

import clcentroid
from clcentroid import ClcentroidError, memory
from clcentroid.data import limits
from clcentroid.data.io import loading, parquet
from clcentroid.data.io.streaming import storage


@pytest.mark.parametrize(
    ("size", "expected"),
    [("1G", 1 << 30), ("512 MB", 1 << 29), ("1.5GiB", 3 << 29), (2048, 2048), (2e9, 2 * 10**9)],
)
def test_sizes(size, expected):
    assert memory.size_in_bytes(size) == expected


@pytest.mark.parametrize("size", ["", "-1G", "1X", "1,5G", None, float("inf"), "9" * 400])
def test_what_is_no_size(size):
    with pytest.raises(ClcentroidError, match="a size such as 1G"):
        memory.size_in_bytes(size)


def test_a_container_is_limited_by_its_parents(tmp_path):
    files = {
        "proc/self/cgroup": "0::/outer/inner\n",
        "sys/fs/cgroup/outer/memory.max": "1000\n",
        "sys/fs/cgroup/outer/inner/memory.max": "max\n",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert list(memory._container_limits(tmp_path)) == [1000]


def test_a_budget_keeps_to_the_machine(monkeypatch, caplog):
    monkeypatch.setattr(storage, "memory_limit", lambda: 1 << 30)
    assert storage.Budget.of("8G") == storage.Budget.of("1G")
    assert caplog.messages == ["there is only 1 GB of memory, so training keeps to that"]


def test_a_table_that_cannot_fit_is_refused_from_its_first_rows(cli, monkeypatch):
    pd.DataFrame(np.zeros((50_000, 2)), columns=["x", "y"]).to_parquet("t.parquet")
    monkeypatch.setattr(limits, "memory_limit", lambda: 1 << 20)
    monkeypatch.setattr(parquet, "_CELLS_AT_ONCE", 1000)
    read, measure = [], loading.table_bytes
    monkeypatch.setattr(
        loading, "table_bytes", lambda part: read.append(len(part)) or measure(part)
    )
    outcome = cli("train", "cooperative", "-t", "t.parquet", "-d", "m.model")
    outcome.refused("about 2.3 MB of memory", "only 1 MB", "--memory SIZE")
    assert sum(read) == 500


def test_running_out_of_memory_names_the_remedy(iris):
    class Greedy(Majority):
        def _fit(self, data):
            np.empty(1 << 58)

    with pytest.raises(clcentroid.ClcentroidError, match="--memory") as raised:
        Greedy().build_classifier(iris)
    assert isinstance(raised.value, MemoryError)


@pytest.mark.parametrize("name", ["single", "stepwise", "svm", "j48"])
def test_a_fit_that_cannot_fit_is_refused(monkeypatch, iris, name):
    monkeypatch.setattr(limits, "memory_limit", lambda: 12_000)
    with pytest.raises(ClcentroidError, match=r"would take about .* KB.*or cooperative"):
        clcentroid.create(name).build_classifier(iris)


def test_an_identifier_is_blamed_for_its_columns(monkeypatch):
    data = clcentroid.Instances.from_arrays([[f"id{n}"] for n in range(1000)], np.arange(1000) % 2)
    monkeypatch.setattr(limits, "memory_limit", lambda: 10 << 20)
    with pytest.raises(ClcentroidError, match=r"15.3 MB.*--ignore identifiers"):
        clcentroid.create("single").build_classifier(data)
