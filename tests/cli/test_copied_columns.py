import csv
from datetime import date
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest
from helpers import cells, written

import clcentroid

NAMES = ["account", "event", "price", "joined", "mass", "kind"]
ROWS = [
    [
        f"{n:05}",
        str(10**18 + 7 * n + 1),
        f"{n}.50",
        f"2021-03-{n + 1:02}",
        f"{n % 5}.25",
        "ab"[n % 2],
    ]
    for n in range(24)
]
TYPES = ["numeric", "numeric", "numeric", "date yyyy-MM-dd", "numeric", "{a,b}"]
LINES = "".join(",".join(row) + "\n" for row in ROWS)
PSBML = ["--keep", "0.5", "-W", "naive-bayes", "--quiet"]


@pytest.fixture(params=["csv", "arff", "parquet"])
def source(request):
    if request.param == "csv":
        return written(f"{','.join(NAMES)}\n{LINES}", "in.csv")
    if request.param == "arff":
        header = "".join(f"@attribute {n} {t}\n" for n, t in zip(NAMES, TYPES, strict=True))
        return written(f"@relation r\n{header}@data\n{LINES}")
    kinds = str, int, Decimal, date.fromisoformat, float, str
    columns = [[kind(row[place]) for row in ROWS] for place, kind in enumerate(kinds)]
    pyarrow.parquet.write_table(pa.table(columns, NAMES), "in.parquet")
    return "in.parquet"


def rows_in(name):
    text = Path(name).read_text()
    lines = text.split("@data\n")[1].splitlines() if "@data" in text else text.splitlines()[1:]
    return list(csv.reader(lines))


@pytest.mark.parametrize("ignored", ["0", "1-4"])
def test_predict_copies_from_any_format_to_any(cli, source, ignored):
    cli("train", "j48", "-t", source, "-d", "m.model", "--ignore", ignored)
    for output in ("out.csv", "out.arff"):
        cli("predict", "-l", "m.model", "-T", source, "-p", "1-4", "--output", output)
        assert [row[4:] for row in rows_in(output)] == [row[:4] for row in ROWS]
    back = clcentroid.load("out.arff")
    assert [row[4:6] for row in cells(back)] == [row[:2] for row in ROWS]
    if ignored == "0":
        assert [attribute.type for attribute in back.attributes[6:]] == ["numeric", "date"]


@pytest.mark.parametrize("output", ["out.csv", "out.arff"])
def test_reduce_copies_whole_rows(cli, source, output):
    cli("reduce", "-t", source, "--ignore", "account", "--output", output, *PSBML)
    kept = rows_in(output)
    assert len(kept) == 12
    assert all(row in ROWS for row in kept)
    types = [attribute.type for attribute in clcentroid.load(output).attributes[1:]]
    assert types == ["numeric", "numeric", "date", "numeric", "nominal"]


@pytest.mark.parametrize("test", [False, True])
def test_evaluate_lists_them(cli, source, test):
    rows = ["-T", source] if test else ["-x", "2"]
    out = cli("evaluate", "j48", "-t", source, *rows, "-classifications", "CSV -p 1-4").out
    listed = sorted(line.split(",")[5:] for line in out.splitlines() if line[:1].isdigit())
    as_weka = source.endswith(".arff")
    assert listed == [[a, b, c.rstrip("0") if as_weka else c, d] for a, b, c, d, *_ in ROWS]


def test_a_spreadsheet_s_spellings(cli):
    rows = [
        [f"3/{n + 9}/21", f"-{n},50", ("NA", "", "?", "=A1")[n % 4], "ab"[n % 2]] for n in range(20)
    ]
    text = "day;sum;land;c\n" + "".join(";".join(row) + "\n" for row in rows)
    cli("train", "j48", "-t", written(text, "in.csv"), "-d", "m.model")
    cli("predict", "-l", "m.model", "-T", "in.csv", "-p", "1-3", "--output", "out.csv")
    guarded = [[cell.replace("=", "'=") for cell in row[:3]] for row in rows]
    assert [row[4:] for row in rows_in("out.csv")] == guarded
    cli("reduce", "-t", "in.csv", "--output", "out.arff", *PSBML)
    whole = cells(clcentroid.load("in.csv"))
    assert all(row in whole for row in cells(clcentroid.load("out.arff")))


def test_an_identifier_in_a_later_block_makes_the_column_a_string(cli, monkeypatch):
    monkeypatch.setattr("clcentroid.data.io.text.BLOCK_BYTES", 50)
    numbers = ["1"] * 30 + ["007"] + ["2"] * 30
    written("x,c\n" + "".join(f"{number},a\n" for number in numbers), "in.csv")
    cli("train", "j48", "-t", "in.csv", "-d", "m.model")
    cli("predict", "-l", "m.model", "-T", "in.csv", "-p", "x", "--output", "out.arff")
    assert [row[-1] for row in cells(clcentroid.load("out.arff"))] == numbers


def test_timestamps_keep_their_nanoseconds(cli):
    table = pa.table({"t": pa.array([10**6, 1], pa.timestamp("ns")), "c": ["a", "b"]})
    pyarrow.parquet.write_table(table, "in.parquet")
    cli("train", "j48", "-t", "in.parquet", "-d", "m.model")
    cli("predict", "-l", "m.model", "-T", "in.parquet", "-p", "t", "--output", "out.csv")
    assert [row[-1][17:] for row in rows_in("out.csv")] == ["00.001", "00.000000001"]


def test_sparse_rows(cli):
    header = "@relation r\n@attribute id numeric\n@attribute c {a,b}\n@data\n"
    written(header + "{0 1000000000000000001}\n{1 b}\n{0 ?}\n")
    cli("train", "j48", "-t", "data.arff", "-d", "m.model")
    cli("predict", "-l", "m.model", "-T", "data.arff", "-p", "id", "--output", "out.csv")
    assert [row[-1] for row in rows_in("out.csv")] == ["1000000000000000001", "0", "?"]
