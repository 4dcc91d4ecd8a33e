import numpy as np
import pytest
from helpers import loaded, written

from clcentroid import ClcentroidError
from clcentroid.data.io.loading import opened
from clcentroid.data.io.options import LoadOptions

ROWS = 300
# Two cells that alternate, and what they are read as.
COLUMNS = [
    (["1.25", "NA"], "numeric", [1.25, np.nan]),
    (["1,5", "-2"], "numeric", [1.5, -2]),
    (["1.234,5", "2"], "numeric", [1234.5, 2]),
    (["$4", "$5"], "numeric", [4, 5]),
    (["inf", "-inf"], "numeric", [np.inf, -np.inf]),
    (["", "?"], "numeric", [np.nan, np.nan]),
    (["b", "a"], "nominal", [1, 0]),
    (["0/1", "NA"], "nominal", [0, -1]),
    (["0:01", "0:02"], "date", [60_000, 120_000]),
    (["2 Jan 70", "-"], "date", [86_400_000, np.nan]),
]


def wide_csv(copies):
    names = ";".join(f"a{n}" for n in range(copies * len(COLUMNS)))
    rows = [";".join([texts[n] for texts, *_ in COLUMNS] * copies) + ";y\n" for n in (0, 1)]
    return f"{names};class\n" + "".join(rows) * (ROWS // 2)


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr("clcentroid.data.io.text.BLOCK_BYTES", 4000)


def test_columns_that_are_read_together_keep_their_own_types_and_marks():
    data = loaded(wide_csv(4), "t.csv")
    for index, (_, kind, values) in enumerate(COLUMNS * 4):
        assert data.attributes[index].type == kind
        np.testing.assert_array_equal(data.columns[index], values * (ROWS // 2))


def test_a_fault_is_placed_at_its_line_and_column():
    text = wide_csv(4)
    with pytest.raises(ClcentroidError, match=f"line {ROWS + 2}: 'a10' needs a number"):
        loaded(text + text.split("\n")[1].replace(";1.25", ";1.2x", 1), "t.csv")


@pytest.mark.parametrize(
    "header",
    [
        ",".join(f"a{n}" for n in range(800)),
        "".join(f"@attribute a{n} real\n" for n in range(800)) + "@data",
    ],
    ids=["csv", "arff"],
)
def test_blocks_of_long_rows_are_tall_unless_memory_is_short(header):
    path = written(f"{header}\n" + (",".join(["1.5"] * 800) + "\n") * 150, "data")

    def heights(reader_bytes):
        with opened(path, LoadOptions(), False, reader_bytes) as table:
            return [len(block) for block in table.blocks()]

    assert max(heights(np.inf)) >= 100
    assert max(short := heights(400_000)) < 20
    assert sum(short) == 150
