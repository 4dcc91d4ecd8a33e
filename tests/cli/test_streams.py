"""Reading flags, streamed predictions, and what an interruption leaves behind."""

import csv
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import pandas as pd
import pytest
from helpers import cells, written

import clcentroid

PREDICT = ["predict", "-l", "m.model", "-T"]
COMMAND = [sys.executable, "-m", "clcentroid"]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


@pytest.fixture
def _model(cli):
    written("id,x,k,c\n" + "".join(f"00{n},{n},u,{'ab'[n > 4]}\n" for n in range(10)), "t.csv")
    assert cli("train", "j48", "-t", "t.csv", "-d", "m.model", "--ignore", "id").status == 0


@pytest.fixture
def _small_blocks(monkeypatch):
    monkeypatch.setattr("clcentroid.data.io.text.BLOCK_BYTES", 64)


pytestmark = pytest.mark.usefixtures("_model")


def test_an_ignored_column_is_not_learned_but_can_be_carried(cli):
    assert clcentroid.load_model("m.model").header.attribute_names() == ["x", "k", "c"]
    assert cli(*PREDICT, "t.csv", "-p", "id").out.splitlines()[1] == "1,a,a,1,000"
    listing = cli("evaluate", "j48", "-t", "t.csv", "--ignore", "1", "-p", "1", "-no-cv").out
    assert "(009)" in listing
    assert "@attribute id string" in cli("reduce", "-t", "t.csv", "--ignore", "id").out


@pytest.mark.usefixtures("_small_blocks")
def test_blocks_give_one_table_and_one_notice(cli):
    assert cli("train", "naive-bayes", "-t", "t.csv", "-d", "k.model", "--ignore", "id").status == 0
    written("c,k,x\n" + "".join(f"c{n},new{n},{n}\n" for n in range(40)), "new.csv")
    outcome = cli(*PREDICT, "new.csv")
    expected = [[str(n + 1), f"c{n}", "ab"[n > 4], "1"] for n in range(40)]
    assert [line.split(",") for line in outcome.out.splitlines()[1:]] == expected
    assert not outcome.err  # the tree does not test k
    assert cli("predict", "-l", "k.model", "-T", "new.csv").err.count("does not know") == 1
    assert cli(*PREDICT, "new.csv", "--output", "out.arff").status == 0
    assert cells(clcentroid.load("out.arff")) == expected


@pytest.mark.usefixtures("_small_blocks")
@pytest.mark.parametrize(
    "header", ["x,k\n", "@relation r\n@attribute x real\n@attribute k {u}\n@data\n"]
)
def test_a_bad_row_midway(cli, header):
    written(header + "1,u\n" * 200 + "oops,u\n", "new")
    outcome = cli(*PREDICT, "new")
    printed = len(outcome.out.splitlines()) - 1
    assert 100 < printed <= 200
    outcome.refused(f"line {201 + header.count(chr(10))}", f"{printed} rows were printed")
    written("old", "out.csv")
    cli(*PREDICT, "new", "--output", "out.csv").refused("out.csv was not written")
    assert Path("out.csv").read_text() == "old"


def test_memory_does_not_grow_with_the_file(cli, monkeypatch):
    monkeypatch.setattr("clcentroid.data.io.text.BLOCK_BYTES", 1 << 14)
    peaks = []
    for rows in (10_000, 30_000, 240_000):
        written("x,k\n" + "1,u\n" * rows, "new.csv")
        tracemalloc.start()
        assert cli(*PREDICT, "new.csv", "--output", "out.csv").status == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 2 * peaks[1]


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_standard_input(form):
    content = getattr(pd.DataFrame({"k": ["u"], "x": [9]}), f"to_{form}")(index=False)
    content = content.encode() if form == "csv" else content
    done = subprocess.run([*COMMAND, *PREDICT, "-"], input=content, capture_output=True)
    assert (done.stdout, done.stderr) == (b"row,actual,predicted,confidence\n1,?,b,1\n", b"")


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_an_interruption_leaves_the_old_file(name):
    written("old", "out.csv")
    with subprocess.Popen(
        [*COMMAND, *PREDICT, "-", "--output", "out.csv"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not list(Path().glob(".*.partial")):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(getattr(signal, name))
        assert process.wait() != 0
        assert b"Traceback" not in process.stderr.read()
    assert Path("out.csv").read_text() == "old"
    assert name == "SIGKILL" or not list(Path().glob(".*.partial"))


@posix
def test_a_full_disk_leaves_the_old_file():
    import resource

    written("old", "out.csv")
    done = subprocess.run(
        [*COMMAND, *PREDICT, "t.csv", "--output", "out.csv"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert "cannot write out.csv" in done.stderr
    assert Path("out.csv").read_text() == "old"
    assert not list(Path().glob(".*.partial"))


def test_labels_stay_text_in_listings_and_graphs(cli):
    written("n,k,c\n" + '=A1,"u,=2",&lt;\n=A1,v,"a""b"\n' * 4, "odd.csv")
    evaluate = ["evaluate", "j48", "-t", "odd.csv", "-no-cv"]
    listing = cli(*evaluate, "-classifications", "CSV -p 1-2").out
    rows = list(csv.reader(listing.strip().splitlines()[2:]))
    assert {len(row) for row in rows} == {7}
    assert not any(cell.startswith("=") for row in rows for cell in row)
    graph = cli(*evaluate, "-g").out
    assert 'label="&amp;lt; (4.0)"' in graph
    assert r'label="a\"b (4.0)"' in graph
