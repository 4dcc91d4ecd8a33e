from pathlib import Path

import pandas as pd
import pytest
from helpers import cells, written

import clcentroid
from clcentroid import ClcentroidError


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
