import io
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cells, written

import clcentroid
from clcentroid import ClcentroidError
from clcentroid.data.io.loading import opened
from clcentroid.data.io.options import LoadOptions
from clcentroid.data.io.streaming.spool import Spool
from clcentroid.data.io.streaming.storage import OWN_BYTES, Budget
from clcentroid.data.table.joining import concatenate


def part(name, **columns):
    (path := Path("t", name)).parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(columns).to_parquet(path, index=False)


def test_parts_are_joined_in_order_and_by_name(caplog):
    part("part-10.parquet", k=["a"], x=[3.5])
    part("part-9", x=[1, 2], k=["b", "c"])
    part("part-11.parquet", x=[None], k=["a"])
    for name in "t/_SUCCESS", "t/.part-9.crc", "t/notes.txt":
        written("no data", name)
    data = clcentroid.load("t")
    assert cells(data) == [["1", "b"], ["2", "c"], ["3.5", "a"], ["?", "a"]]
    assert caplog.messages == ["t: files that are not Parquet are left out: 'notes.txt'"]


def test_the_names_of_partitions_become_columns():
    part("city=New%20York/0.parquet", x=[1], k=["a"])
    part("city=__HIVE_DEFAULT_PARTITION__/0.parquet", x=[2], k=["b"])
    data = clcentroid.load("t", "k")
    assert data.attribute_names() == ["x", "k", "city"]
    assert cells(data) == [["1", "a", "New York"], ["2", "b", "?"]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"y": [1], "k": ["a"]}, "not parts of one table, as only one of them has 'x', 'y'"),
        ({"x": ["one"], "k": ["a"]}, "'x' is numeric in .*1.parquet, but nominal in .*2.parquet"),
    ],
)
def test_parts_that_disagree(columns, message):
    part("1.parquet", x=[1], k=["a"])
    part("2.parquet", **columns)
    with pytest.raises(ClcentroidError, match=message):
        clcentroid.load("t")


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_a_link_to_a_subfolder_adds_no_rows():
    part("year=2024/0.parquet", x=[1], k=["a"])
    Path("t/latest").symlink_to("year=2024")
    Path("t/year=2024/up").symlink_to("..")
    assert cells(clcentroid.load("t")) == [["1", "a", "2024"]]


def test_a_pipe_that_claims_to_be_seekable_as_on_windows(monkeypatch):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            return 0

    content = pd.DataFrame({"x": [1], "k": ["a"]}).to_parquet()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(Pipe(content), 16)))
    assert cells(clcentroid.load("-")) == [["1", "a"]]


def test_a_damaged_part_is_not_skipped():
    part("1.parquet", x=[1], k=["a"])
    written("", "t/2.parquet")
    with pytest.raises(ClcentroidError, match=r"cannot read .*2.parquet as Parquet"):
        clcentroid.load("t")


def test_commands_take_a_folder_and_spare_its_parts(cli):
    part("1.parquet", x=[1, 2] * 3, k=["a", "b"] * 3)
    cli("train", "j48", "-t", "t", "-d", "t/1.parquet").refused("a part of the input folder")
    assert cli("train", "j48", "-t", "t", "-d", "m.model").status == 0
    assert cli("predict", "-l", "m.model", "-T", "t").out.splitlines()[-1] == "6,b,b,1"


def test_a_column_that_came_later_is_missing_before_and_is_not_the_class(caplog):
    part("1.parquet", x=[1], k=pd.Categorical(["b"], ["b", "a"]))
    part("2.parquet", x=[2], k=pd.Categorical(["c"], ["c", "b"]), note=["new"], size=[7])
    data = clcentroid.load("t")
    assert cells(data) == [["1", "b", "?", "?"], ["2", "c", "new", "7"]]
    assert data.class_attribute.name == "k"
    assert caplog.messages == ["t: some parts lack 'note', 'size', which is missing there"]


def test_long_numbers_as_labels_keep_their_digits():
    shops = [2**60, 2**60 + 1]
    part("1.parquet", shop=shops, k=["a", "b"])
    part("2.parquet", shop=[1.0, None], k=["a", "b"])
    data = clcentroid.load("t", nominal="shop")
    assert [row[0] for row in cells(data)] == [*map(str, shops), "1", "?"]
    assert cells(clcentroid.load("t/1.parquet", like=data.header())) == cells(data[:2])


def test_unlike_parts_give_the_same_blocks_on_disk_as_in_memory():
    for year in range(3):
        columns = {"x": np.arange(20_000.0), "k": ["a", f"b{year}"] * 10_000}
        part(f"year={year}/0.parquet", **columns | ({"note": ["p", "q"] * 10_000} if year else {}))
    written("", "t/_SUCCESS")
    options, small = LoadOptions("k"), Budget(OWN_BYTES + 2**22)
    with opened("t", options, whole=False) as table, closing(Spool(table, small, None)) as spool:
        spool.fill(lambda rows: None)
        spooled = concatenate([run for _, run in spool.runs()])
    whole = clcentroid.load("t", "k")
    assert spooled.attributes == whole.attributes
    np.testing.assert_array_equal(spooled.to_numpy(), whole.to_numpy())


@pytest.mark.slow
def test_periods_are_known_to_a_process_that_has_not_met_any():
    part("1.parquet", month=pd.period_range("2020-01", periods=2, freq="M"), k=["a", "b"])
    program = "import clcentroid; print(*clcentroid.load('t').attribute(0).values)"
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [
        b"2020-01",
        b"2020-02",
    ]
