"""The rows that are read here give the same values in Weka 3.9."""

import pytest
from helpers import cells, loaded

from clcentroid import ClcentroidError
from clcentroid.data.io.arff.parser import parse_lines
from clcentroid.data.io.arff.reader import parse_bulk

HEADER = "@relation r\n@attribute a real\n@attribute b {x,'y,,z'}\n@attribute c real\n@data\n"


@pytest.mark.parametrize(
    ("row", "weight"),
    [
        *(("4,,x,6", 1), (",4,x,6", 1), ("4,x,6,,", 1), (" ,,4, ,x,,,6, ,", 1)),
        *((",,,\n4,x,6\n,", 1), ("4,,x,6,{2}", 2), ("4,x,6,,{2},,", 2)),
        *((",{0 4,2 6}", 1), ("{,0 4,, ,2 6,},,", 1), ("{0 4,1 x,2 6},,{2},", 2)),
    ],
)
def test_every_parser_passes_over_spare_commas(row, weight):
    header = loaded(HEADER)
    text = f"{row}\n"
    tables = loaded(HEADER + text), parse_lines(text, header.attributes)
    for data in (*tables, parse_bulk(text.encode(), header.attributes)):
        assert (cells(data), data.weights.tolist()) == ([["4", "x", "6"]], [weight])


def test_commas_in_quotes_stay():
    assert cells(loaded(HEADER + "4,,'y,,z',6,\n")) == [["4", "y,,z", "6"]]


def test_an_empty_field_is_missing_where_the_row_lacks_a_value():
    data = loaded(HEADER + "4,,x,6\n4,,6\n,x,6,\n4,x,,{2}\n")
    assert cells(data) == [["4", "x", "6"], ["4", "?", "6"], ["?", "x", "6"], ["4", "x", "?"]]
    assert data.weights.tolist() == [1, 1, 1, 2]


@pytest.mark.parametrize("row", ["4,,,6", ",4,,6", "4,x,", "4,,x,6,7", "4,x,6,,7"])
def test_a_row_in_doubt_is_refused(row):
    with pytest.raises(ClcentroidError, match="line 7: the row has"):
        loaded(f"{HEADER}1,x,3\n{row}\n")
